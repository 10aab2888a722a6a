"""The default forecast model: a weighted mean of small GRUs and a kernel ridge regression.

A case is one simulation run, and its history is its observed steps. `histories` and forecasts are
(cases, steps, features), and `conditions` (fixed inputs, such as a stirring speed) are
(cases, conditions). All are scaled as the training set is.
"""

from functools import lru_cache
from typing import ClassVar

import numpy as np
import torch
from torch import nn

from napari_droptrack.forecast.data.training_set import (
    TrainingSet,
    fold_masks,
    truncate_or_repeat_last,
)
from napari_droptrack.forecast.models import weighing
from napari_droptrack.forecast.models.course import interpolate
from napari_droptrack.forecast.models.deviation import ITERATIONS, DeviationNetwork
from napari_droptrack.forecast.models.predictor import as_tensor
from napari_droptrack.forecast.models.whole_case import WholeCaseModel
from napari_droptrack.support.devices import SeededWeights
from napari_droptrack.support.progress import Progress, Work

NETWORK_WEIGHT = 0.3  # the regression has the rest of the weight
NETWORK_WEIGHT_CASES = 4  # against left-out errors, that weight counts as much as so many cases
NETWORK_FOLDS = 5
ITERATIONS_PER_REPORT = 10
REGRESSION_FOLDS = 10


class Blend(nn.Module):
    """The regression, and one GRU per cross-validation fold, trained on the cases outside it.

    Their shares are fixed, as in the model files of formats 1 and 2.
    """

    predicts_blocks: ClassVar[bool] = False  # it needs no fixed number of future steps to train on

    def __init__(self, training_set: TrainingSet) -> None:
        super().__init__()
        self.training_set = training_set
        self.folds = fold_masks(len(training_set.cases), NETWORK_FOLDS)
        self.conditions = training_set.scaled_conditions
        steps = int(training_set.lengths.max())
        features, conditions = training_set.features.names, training_set.features.conditions
        with SeededWeights(training_set.settings.seed):
            self.networks = [DeviationNetwork(steps, features, conditions) for _ in self.folds]
        self.members = nn.ModuleList(self.networks)  # model files store the weights by this name
        self._left_out_parts = lru_cache(2)(self._forecast_left_out)

    def fit(self, is_validation: np.ndarray) -> Work[None]:
        """Train the GRUs. They need no early stopping, so they train on validation cases too."""
        total = len(self.folds) * ITERATIONS
        for index, (network, fold) in enumerate(zip(self.networks, self.folds, strict=True)):
            cases = as_tensor(self.training_set.full_length_cases(~fold))
            conditions = as_tensor(self.conditions[~fold])
            losses = []
            for loss in network.fit(cases, conditions, self.training_set.settings.seed + index):
                losses.append(loss)
                if len(losses) % ITERATIONS_PER_REPORT == 0:
                    done = index * ITERATIONS + len(losses)
                    recent_loss = float(np.mean(losses[-ITERATIONS_PER_REPORT:]))
                    yield Progress(f"Network {index + 1}", done, total, recent_loss)

    def _fit_regression(self, histories: np.ndarray, is_chosen: np.ndarray) -> WholeCaseModel:
        """Fit the regression to the chosen training cases. `histories` holds those of all cases."""
        observed_steps = histories.shape[1]
        futures = self.training_set.full_length_cases(is_chosen)[:, observed_steps:]
        return WholeCaseModel(
            histories[is_chosen], futures, self.conditions[is_chosen], self.training_set.is_size_bin
        )

    def network_weight(self, observed_steps: int) -> np.ndarray:
        """The GRUs' share at each step after the observed ones. The regression has the rest."""
        return np.full((1, 1), NETWORK_WEIGHT)

    @torch.no_grad()
    def predict(self, histories: np.ndarray, conditions: np.ndarray, horizon: int) -> np.ndarray:
        """Forecast the next `horizon` steps. Past the longest training case, values stay level."""
        observed_steps = histories.shape[1]
        if observed_steps >= self.training_set.lengths.max():
            return truncate_or_repeat_last(histories[:, -1:], horizon)
        all_cases = np.ones(len(self.conditions), bool)
        regression = self._fit_regression(self.training_set.histories(observed_steps), all_cases)
        by_regression = regression.predict(histories, conditions)
        inputs = as_tensor(histories), as_tensor(conditions)
        by_gru = sum(network(*inputs).numpy() for network in self.networks) / len(self.networks)
        weight = self.network_weight(observed_steps)
        return truncate_or_repeat_last(by_regression + weight * (by_gru - by_regression), horizon)

    def left_out(self, observed_steps: int) -> np.ndarray:
        """Forecast each training case from its first steps, by models that did not train on it.

        The GRUs have their fixed share, since a fitted one would have seen the case.
        """
        by_regression, by_gru = self._left_out_parts(observed_steps)
        return by_regression + NETWORK_WEIGHT * (by_gru - by_regression)

    @torch.no_grad()
    def _forecast_left_out(self, observed_steps: int) -> np.ndarray:
        histories = self.training_set.histories(observed_steps)
        parts = np.empty((2, *self.training_set.scaled_truth[:, observed_steps:].shape))
        by_regression, by_gru = parts
        for fold in fold_masks(len(histories), REGRESSION_FOLDS):
            regression = self._fit_regression(histories, ~fold)
            by_regression[fold] = regression.predict(histories[fold], self.conditions[fold])
        for network, fold in zip(self.networks, self.folds, strict=True):
            by_gru[fold] = network(as_tensor(histories[fold]), as_tensor(self.conditions[fold]))
        return parts


class WeighedBlend(Blend):
    """The blend in which the GRUs have the share that they earn on left-out cases."""

    def __init__(self, training_set: TrainingSet) -> None:
        super().__init__(training_set)
        self._fitted_weights = lru_cache(4)(self._fit_weights)

    def network_weight(self, observed_steps: int) -> np.ndarray:
        return self._fitted_weights(observed_steps)

    def _fit_weights(self, observed_steps: int) -> np.ndarray:
        by_regression, by_gru = self._left_out_parts(observed_steps)
        steps = by_gru.shape[1]
        leads = weighing.chosen_leads(steps)
        errors = by_regression[:, leads] - self.training_set.scaled_truth[:, observed_steps + leads]
        weights, _ = weighing.of_correction(
            errors,
            by_gru[:, leads] - by_regression[:, leads],
            self.training_set.is_size_bin,
            NETWORK_WEIGHT,
            NETWORK_WEIGHT_CASES,
        )
        return interpolate(weights.new, leads, steps)
