"""The default model."""

from typing import ClassVar

import numpy as np
import torch
from torch import nn

from napari_droptrack.forecast.data.library import Library, to_length
from napari_droptrack.forecast.models.deviation import ITERATIONS, DeviationNetwork
from napari_droptrack.forecast.models.predictor import as_tensor, folds
from napari_droptrack.forecast.models.whole_case import WholeCaseModel
from napari_droptrack.support.devices import SeededWeights
from napari_droptrack.support.progress import Progress, Work

NETWORK_SHARE = 0.3  # of the default model's forecast; the whole-case model gives the rest
WHOLE_CASE_FOLDS = 10


class Blend(nn.Module):
    """The whole-case model, and a GRU for each fold of the cases."""

    predicts_blocks: ClassVar[bool] = False

    def __init__(self, library: Library) -> None:
        super().__init__()
        self.library = library
        self.folds = folds(len(library.cases), 5)
        self.conditions = library.prepare_conditions(library.conditions)
        sizes = int(library.lengths.max()), len(library.shares), self.conditions.shape[1]
        with SeededWeights(library.settings.seed):
            self.networks = [DeviationNetwork(*sizes) for _ in self.folds]
        self.members = nn.ModuleList(self.networks)

    def fit(self, validation: np.ndarray) -> Work[None]:
        """Needs no early stopping, so validation cases are trained on like any other."""
        total = len(self.folds) * ITERATIONS
        for index, (network, out) in enumerate(zip(self.networks, self.folds, strict=True)):
            cases = as_tensor(self.library.completed(~out))
            conditions = as_tensor(self.conditions[~out])
            losses = []
            for loss in network.fit(cases, conditions, self.library.settings.seed + index):
                losses.append(loss)
                if len(losses) % 10 == 0:
                    done = index * ITERATIONS + len(losses)
                    yield Progress(
                        f"Network {index + 1}", done, total, float(np.mean(losses[-10:]))
                    )

    def _whole_case(self, prefixes: np.ndarray, chosen: np.ndarray) -> WholeCaseModel:
        """From the `prefixes` of all the training cases, fitted to the chosen ones."""
        library = self.library
        futures = library.completed(chosen)[:, prefixes.shape[1] :]
        return WholeCaseModel(prefixes[chosen], futures, self.conditions[chosen], library.shares)

    @torch.no_grad()
    def predict(self, prefixes: np.ndarray, conditions: np.ndarray, horizon: int) -> np.ndarray:
        observed = prefixes.shape[1]
        if observed >= self.library.lengths.max():
            return to_length(prefixes[:, -1:], horizon)
        everything = np.ones(len(self.conditions), bool)
        known = self.library.prefixes(observed)
        whole = self._whole_case(known, everything).predict(prefixes, conditions)
        inputs = as_tensor(prefixes), as_tensor(conditions)
        recurrent = sum(network(*inputs).numpy() for network in self.networks) / len(self.networks)
        return to_length(whole + NETWORK_SHARE * (recurrent - whole), horizon)

    @torch.no_grad()
    def left_out(self, observed: int) -> np.ndarray:
        prefixes = self.library.prefixes(observed)
        forecasts = np.empty_like(self.library.truth[:, observed:])
        for out in folds(len(prefixes), WHOLE_CASE_FOLDS):
            whole = self._whole_case(prefixes, ~out)
            forecasts[out] = whole.predict(prefixes[out], self.conditions[out])
        for network, out in zip(self.networks, self.folds, strict=True):
            recurrent = network(as_tensor(prefixes[out]), as_tensor(self.conditions[out])).numpy()
            forecasts[out] += NETWORK_SHARE * (recurrent - forecasts[out])
        return forecasts
