"""The default model: a weighted mean of small GRUs and of the regression in `whole_case`.

A case is one simulation run: its drop count, interfacial area and size shares at each step. The
`training_set` holds the finished cases. `prefixes` are the observed steps of cases to forecast,
scaled, as (cases, steps, features).
"""

from typing import ClassVar

import numpy as np
import torch
from torch import nn

from napari_droptrack.forecast.data.training_set import TrainingSet, folds, truncate_or_repeat_last
from napari_droptrack.forecast.models.deviation import ITERATIONS, DeviationNetwork
from napari_droptrack.forecast.models.predictor import as_tensor
from napari_droptrack.forecast.models.whole_case import WholeCaseModel
from napari_droptrack.support.devices import SeededWeights
from napari_droptrack.support.progress import Progress, Work

NETWORK_WEIGHT = 0.3  # the whole-case model has the rest of the weight
NETWORK_FOLDS = 5
ITERATIONS_PER_REPORT = 10
WHOLE_CASE_FOLDS = 10


class Blend(nn.Module):
    """The whole-case regression, and one GRU per fold, which trains on the cases outside it."""

    predicts_blocks: ClassVar[bool] = False  # it needs no fixed number of future steps to train on

    def __init__(self, training_set: TrainingSet) -> None:
        super().__init__()
        self.training_set = training_set
        self.folds = folds(len(training_set.cases), NETWORK_FOLDS)
        self.conditions = training_set.prepared_conditions
        steps = int(training_set.lengths.max())
        features, conditions = training_set.features.names, training_set.features.conditions
        with SeededWeights(training_set.settings.seed):
            self.networks = [DeviationNetwork(steps, features, conditions) for _ in self.folds]
        self.members = nn.ModuleList(self.networks)  # model files store the weights by this name

    def fit(self, validation: np.ndarray) -> Work[None]:
        """Train the GRUs. They need no early stopping, so they train on validation cases too."""
        total = len(self.folds) * ITERATIONS
        for index, (network, fold) in enumerate(zip(self.networks, self.folds, strict=True)):
            cases = as_tensor(self.training_set.extended_cases(~fold))
            conditions = as_tensor(self.conditions[~fold])
            losses = []
            for loss in network.fit(cases, conditions, self.training_set.settings.seed + index):
                losses.append(loss)
                if len(losses) % ITERATIONS_PER_REPORT == 0:
                    done = index * ITERATIONS + len(losses)
                    recent_loss = float(np.mean(losses[-ITERATIONS_PER_REPORT:]))
                    yield Progress(f"Network {index + 1}", done, total, recent_loss)

    def _whole_case(self, prefixes: np.ndarray, chosen: np.ndarray) -> WholeCaseModel:
        """Fit the whole-case model to the chosen cases. `prefixes` holds those of all cases."""
        training_set = self.training_set
        futures = training_set.extended_cases(chosen)[:, prefixes.shape[1] :]
        return WholeCaseModel(
            prefixes[chosen], futures, self.conditions[chosen], training_set.is_size_bin
        )

    @torch.no_grad()
    def predict(self, prefixes: np.ndarray, conditions: np.ndarray, horizon: int) -> np.ndarray:
        observed = prefixes.shape[1]
        if observed >= self.training_set.lengths.max():
            return truncate_or_repeat_last(prefixes[:, -1:], horizon)
        everything = np.ones(len(self.conditions), bool)
        known = self.training_set.prefixes(observed)
        whole = self._whole_case(known, everything).predict(prefixes, conditions)
        inputs = as_tensor(prefixes), as_tensor(conditions)
        recurrent = sum(network(*inputs).numpy() for network in self.networks) / len(self.networks)
        return truncate_or_repeat_last(whole + NETWORK_WEIGHT * (recurrent - whole), horizon)

    @torch.no_grad()
    def left_out(self, observed: int) -> np.ndarray:
        """Forecast each case from its first steps, by models that did not train on it."""
        prefixes = self.training_set.prefixes(observed)
        forecasts = np.empty_like(self.training_set.truth[:, observed:])
        for fold in folds(len(prefixes), WHOLE_CASE_FOLDS):
            whole = self._whole_case(prefixes, ~fold)
            forecasts[fold] = whole.predict(prefixes[fold], self.conditions[fold])
        for network, fold in zip(self.networks, self.folds, strict=True):
            recurrent = network(as_tensor(prefixes[fold]), as_tensor(self.conditions[fold])).numpy()
            forecasts[fold] += NETWORK_WEIGHT * (recurrent - forecasts[fold])
        return forecasts
