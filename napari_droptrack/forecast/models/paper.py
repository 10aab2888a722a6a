"""The mixer paper's networks, as a forecast model."""

from collections.abc import Iterator
from itertools import compress
from typing import ClassVar

import numpy as np
import torch
from torch import nn

from napari_droptrack.forecast.data.training_set import TrainingSet, folds
from napari_droptrack.forecast.models import training
from napari_droptrack.forecast.models.networks import BlockNetwork
from napari_droptrack.forecast.models.predictor import as_tensor
from napari_droptrack.support.devices import SeededWeights
from napari_droptrack.support.progress import Progress, Work

CALIBRATION_FOLDS = 3
SLOPE_STEPS = 5  # a rollout's initial slope is measured over this many steps


class PaperNetwork(nn.Module):
    """One of the paper's networks, with a copy per fold whose errors calibrate the band."""

    predicts_blocks: ClassVar[bool] = True

    def __init__(self, training_set: TrainingSet) -> None:
        super().__init__()
        self.training_set = training_set
        self.folds = folds(len(training_set.cases), CALIBRATION_FOLDS)
        self.conditions = training_set.prepared_conditions
        features, conditions = training_set.features.names, training_set.features.conditions
        with SeededWeights(training_set.settings.seed):
            self.networks = [
                BlockNetwork(training_set.settings, features, conditions)
                for _ in range(1 + len(self.folds))
            ]
        self.members = nn.ModuleList(self.networks)  # model files store the weights by this name

    def _windows(self, chosen: np.ndarray) -> training.Windows:
        cases = list(compress(self.training_set.prepared, chosen))
        network = self.networks[0]
        stride = self.training_set.settings.stride
        return training.cut_windows(
            cases, self.conditions[chosen], network.window, network.block, stride
        )

    def epochs(
        self, validation: np.ndarray, member: int = 0, left_out: np.ndarray | None = None
    ) -> Iterator[tuple[float, float]]:
        """Train one network, and yield each epoch's training and validation loss.

        The `left_out` cases will calibrate the band, so they do not even serve for early stopping.
        """
        usable = np.ones_like(validation) if left_out is None else ~left_out
        for_stopping = validation & usable
        if not for_stopping.any() or not (usable & ~for_stopping).any():
            for_stopping = usable & (usable.cumsum() % 5 == 1)  # every fifth case
        return training.train(
            self.networks[member],
            self._windows(usable & ~for_stopping),
            self._windows(for_stopping),
            self.training_set.settings,
        )

    def fit(self, validation: np.ndarray) -> Work[None]:
        max_epochs = self.training_set.settings.epochs
        total = len(self.networks) * max_epochs
        for member, left_out in enumerate([None, *self.folds]):
            stage = f"Calibration {member}" if member else "Training"
            epochs = self.epochs(validation, member, left_out)
            for epoch, (loss, validation_loss) in enumerate(epochs, start=1):
                yield Progress(stage, member * max_epochs + epoch, total, loss, validation_loss)

    def predict(self, prefixes: np.ndarray, conditions: np.ndarray, horizon: int) -> np.ndarray:
        return self._roll_out(self.networks[0], prefixes, conditions, horizon)

    def left_out(self, observed: int) -> np.ndarray:
        prefixes = self.training_set.prefixes(observed)
        forecasts = np.empty_like(self.training_set.truth[:, observed:])
        horizon = forecasts.shape[1]
        for network, fold in zip(self.networks[1:], self.folds, strict=True):
            forecasts[fold] = self._roll_out(
                network, prefixes[fold], self.conditions[fold], horizon
            )
        return forecasts

    @torch.no_grad()
    def _roll_out(
        self, network: BlockNetwork, prefixes: np.ndarray, conditions: np.ndarray, horizon: int
    ) -> np.ndarray:
        """Forecast with one network, and fade out its jump from the last observed step."""
        steps = max(horizon, network.block, SLOPE_STEPS + 1)
        rollout = network.roll_out(as_tensor(prefixes), as_tensor(conditions), steps).numpy()
        slope = (rollout[:, SLOPE_STEPS] - rollout[:, 0]) / SLOPE_STEPS
        jump = rollout[:, 0] - slope - prefixes[:, -1]
        jump[:, self.training_set.is_size_bin] = 0  # the last value of a size share is mostly noise
        fading = (1 - np.arange(horizon) / network.block).clip(0)
        return rollout[:, :horizon] - fading[:, None] * jump[:, None]
