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

SLOPE_STEPS = 5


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

    def predict(self, prefixes: np.ndarray, conditions: np.ndarray, horizon: int) -> np.ndarray:
        return _rolled_out(self.networks[0], prefixes, conditions, horizon, self.library.shares)

    def left_out(self, observed: int) -> np.ndarray:
        prefixes = self.library.prefixes(observed)
        forecasts = np.empty_like(self.library.truth[:, observed:])
        for network, out in zip(self.networks[1:], self.folds, strict=True):
            forecasts[out] = _rolled_out(
                network,
                prefixes[out],
                self.conditions[out],
                forecasts.shape[1],
                self.library.shares,
            )
        return forecasts


@torch.no_grad()
def _rolled_out(
    network: BlockNetwork,
    prefixes: np.ndarray,
    conditions: np.ndarray,
    horizon: int,
    shares: np.ndarray,
) -> np.ndarray:
    """Nothing ties a network to the last observed step, so its jump from there is faded out."""
    steps = max(horizon, network.block, SLOPE_STEPS + 1)
    rolled = network.roll_out(as_tensor(prefixes), as_tensor(conditions), steps).numpy()
    slope = (rolled[:, SLOPE_STEPS] - rolled[:, 0]) / SLOPE_STEPS
    jump = (rolled[:, 0] - slope - prefixes[:, -1]) * ~shares  # whose last value is mostly noise
    fading = (1 - np.arange(horizon) / network.block).clip(0)
    return rolled[:, :horizon] - fading[:, None] * jump[:, None]
