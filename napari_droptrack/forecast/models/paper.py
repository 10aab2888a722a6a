"""The mixer paper's networks, as a forecast model."""

from collections.abc import Iterator, Sequence
from typing import ClassVar

import numpy as np
import torch
from torch import nn

from napari_droptrack.forecast.data.library import Library
from napari_droptrack.forecast.data.windows import Windows, cut_windows
from napari_droptrack.forecast.models import training
from napari_droptrack.forecast.models.networks import BlockNetwork
from napari_droptrack.forecast.models.predictor import as_tensor, folds
from napari_droptrack.support.devices import SeededWeights
from napari_droptrack.support.progress import Progress, Work


class PaperNetwork(nn.Module):
    """One of the paper's networks, and a copy for each fold that serves only to calibrate it."""

    predicts_blocks: ClassVar[bool] = True

    def __init__(self, library: Library) -> None:
        super().__init__()
        self.library = library
        self.folds = folds(len(library.cases), 3)
        self.conditions = library.prepare_conditions(library.conditions)
        sizes = len(library.features.names), self.conditions.shape[1]
        with SeededWeights(library.settings.seed):
            self.networks = [
                BlockNetwork(library.settings, *sizes) for _ in range(1 + len(self.folds))
            ]
        self.members = nn.ModuleList(self.networks)

    def _windows(self, chosen: Sequence[int] | np.ndarray) -> Windows:
        cases = [self.library.prepared[i] for i in chosen]
        first = self.networks[0]
        stride = self.library.settings.stride
        return cut_windows(cases, self.conditions[chosen], first.window, first.block, stride)

    def epochs(
        self, validation: np.ndarray, member: int = 0, unseen: np.ndarray | None = None
    ) -> Iterator[tuple[float, float]]:
        """Train one network. It stops on validation cases, never on those that will judge it."""
        seen = np.ones_like(validation) if unseen is None else ~unseen
        stopping = validation & seen
        if not stopping.any() or not (seen & ~stopping).any():
            stopping = seen & (seen.cumsum() % 5 == 1)
        fitted, stopped = (self._windows(np.flatnonzero(s)) for s in (seen & ~stopping, stopping))
        return training.train(self.networks[member], fitted, stopped, self.library.settings)

    def fit(self, validation: np.ndarray) -> Work[None]:
        most = self.library.settings.epochs
        for member, unseen in enumerate([None, *self.folds]):
            stage = f"Calibration {member}" if member else "Training"
            for epoch, losses in enumerate(self.epochs(validation, member, unseen), start=1):
                yield Progress(stage, member * most + epoch, len(self.networks) * most, *losses)

    @torch.no_grad()
    def predict(self, prefixes: np.ndarray, conditions: np.ndarray, horizon: int) -> np.ndarray:
        return (
            self.networks[0].roll_out(as_tensor(prefixes), as_tensor(conditions), horizon).numpy()
        )

    @torch.no_grad()
    def left_out(self, observed: int) -> np.ndarray:
        prefixes = self.library.prefixes(observed)
        horizon = self.library.lengths.max() - observed
        forecasts = np.empty((len(prefixes), horizon, prefixes.shape[2]))
        for network, out in zip(self.networks[1:], self.folds, strict=True):
            inputs = as_tensor(prefixes[out]), as_tensor(self.conditions[out])
            forecasts[out] = network.roll_out(*inputs, horizon).numpy()
        return forecasts
