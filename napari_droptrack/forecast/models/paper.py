"""Train and run the LSTM and GRU networks of the mixer paper that docs/methods.md cites.

A case is one simulation run, and its history is its observed steps. `histories` and forecasts are
(cases, steps, features), scaled as the training set is. A rollout is a long forecast for which a
network is fed its own output. Masks such as `is_validation` and `fold` mark training cases.
"""

from collections.abc import Iterator
from itertools import compress
from typing import ClassVar

import numpy as np
import torch
from torch import nn

from napari_droptrack.forecast.data.training_set import TrainingSet, fold_masks
from napari_droptrack.forecast.models import training
from napari_droptrack.forecast.models.networks import BlockNetwork
from napari_droptrack.forecast.models.predictor import as_tensor
from napari_droptrack.support.devices import SeededWeights
from napari_droptrack.support.progress import Progress, Work

CALIBRATION_FOLDS = 3
SLOPE_STEPS = 5  # a rollout's initial slope is measured over this many steps


class PaperNetwork(nn.Module):
    """The network that forecasts, followed by one copy per cross-validation fold.

    Each copy trains without its fold, and its errors there calibrate the prediction interval.
    """

    predicts_blocks: ClassVar[bool] = True

    def __init__(self, training_set: TrainingSet) -> None:
        super().__init__()
        self.training_set = training_set
        self.folds = fold_masks(len(training_set.cases), CALIBRATION_FOLDS)
        self.conditions = training_set.scaled_conditions
        features, conditions = training_set.features.names, training_set.features.conditions
        with SeededWeights(training_set.settings.seed):
            self.networks = [
                BlockNetwork(training_set.settings, features, conditions)
                for _ in range(1 + len(self.folds))
            ]
        self.members = nn.ModuleList(self.networks)  # model files store the weights by this name

    def _cut_windows(self, is_chosen: np.ndarray) -> training.Windows:
        cases = list(compress(self.training_set.scaled_cases, is_chosen))
        network = self.networks[0]
        stride = self.training_set.settings.stride
        return training.cut_windows(
            cases, self.conditions[is_chosen], network.window, network.block, stride
        )

    def train_network(
        self, is_validation: np.ndarray, index: int = 0
    ) -> Iterator[tuple[float, float]]:
        """Train one of the `networks`, and yield each epoch's training and validation loss."""
        # A copy must not see its fold at all, not even for early stopping.
        is_usable = np.ones_like(is_validation) if index == 0 else ~self.folds[index - 1]
        is_for_stopping = is_validation & is_usable
        if not is_for_stopping.any() or not (is_usable & ~is_for_stopping).any():
            is_for_stopping = is_usable & (is_usable.cumsum() % 5 == 1)  # every fifth case
        return training.train(
            self.networks[index],
            self._cut_windows(is_usable & ~is_for_stopping),
            self._cut_windows(is_for_stopping),
            self.training_set.settings,
        )

    def fit(self, is_validation: np.ndarray) -> Work[None]:
        max_epochs = self.training_set.settings.epochs
        total = len(self.networks) * max_epochs
        for index in range(len(self.networks)):
            stage = f"Calibration {index}" if index else "Training"
            epochs = self.train_network(is_validation, index)
            for epoch, (loss, validation_loss) in enumerate(epochs, start=1):
                yield Progress(stage, index * max_epochs + epoch, total, loss, validation_loss)

    def predict(self, histories: np.ndarray, conditions: np.ndarray, horizon: int) -> np.ndarray:
        return self._roll_out(self.networks[0], histories, conditions, horizon)

    def left_out(self, observed_steps: int) -> np.ndarray:
        """Forecast each training case by the copy that did not train on it."""
        histories = self.training_set.histories(observed_steps)
        forecasts = np.empty_like(self.training_set.scaled_truth[:, observed_steps:])
        horizon = forecasts.shape[1]
        for copy, fold in zip(self.networks[1:], self.folds, strict=True):
            forecasts[fold] = self._roll_out(copy, histories[fold], self.conditions[fold], horizon)
        return forecasts

    @torch.no_grad()
    def _roll_out(
        self, network: BlockNetwork, histories: np.ndarray, conditions: np.ndarray, horizon: int
    ) -> np.ndarray:
        """Forecast with one network, and fade out its jump from the last observed step."""
        steps = max(horizon, network.block, SLOPE_STEPS + 1)
        rollout = network.roll_out(as_tensor(histories), as_tensor(conditions), steps).numpy()
        slope = (rollout[:, SLOPE_STEPS] - rollout[:, 0]) / SLOPE_STEPS
        one_step_back = rollout[:, 0] - slope
        jump = one_step_back - histories[:, -1]  # (cases, features)
        jump[:, self.training_set.is_size_bin] = 0  # the last value of a size share is mostly noise
        fading = (1 - np.arange(horizon) / network.block).clip(0)  # from 1 to 0 over one block
        return rollout[:, :horizon] - fading[:, None] * jump[:, None]
