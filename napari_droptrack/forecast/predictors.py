"""The two kinds of model. Both work in scaled units, and can forecast their own training cases
with networks that never saw them, which is what calibration needs.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from napari_droptrack.devices import seeded
from napari_droptrack.forecast import training
from napari_droptrack.forecast.deviation import ITERATIONS, DeviationNetwork
from napari_droptrack.forecast.library import Library, complete, to_length
from napari_droptrack.forecast.networks import BlockNetwork
from napari_droptrack.forecast.whole_case import WholeCaseModel
from napari_droptrack.forecast.windows import Windows, cut_windows
from napari_droptrack.progress import Progress, Work

NETWORK_SHARE = 0.3  # of the default model's forecast; the whole-case model gives the rest


def _tensor(values: np.ndarray) -> Tensor:
    return torch.tensor(values, dtype=torch.float32)


def _folds(cases: int, most: int) -> list[np.ndarray]:
    return [np.arange(cases) % min(most, cases) == fold for fold in range(min(most, cases))]


class Blend(nn.Module):
    """The default: the whole-case model, and a GRU for each fold of the cases."""

    def __init__(self, library: Library) -> None:
        super().__init__()
        self.library, self.folds = library, _folds(len(library.cases), 5)
        self.cases = complete(library.prepared)
        self.conditions = library.prepare_conditions(library.conditions)
        sizes = (*self.cases.shape[1:], self.conditions.shape[1])
        with seeded(library.settings.seed):
            self.networks = [DeviationNetwork(*sizes) for _ in self.folds]
        self.members = nn.ModuleList(self.networks)

    def fit(self, validation: np.ndarray) -> Work[None]:
        """Needs no early stopping, so validation cases are trained on like any other."""
        total = len(self.folds) * ITERATIONS
        for index, (network, out) in enumerate(zip(self.networks, self.folds, strict=True)):
            cases, conditions = _tensor(self.cases[~out]), _tensor(self.conditions[~out])
            losses = []
            for loss in network.fit(cases, conditions, self.library.settings.seed + index):
                losses.append(loss)
                if len(losses) % 10 == 0:
                    done = index * ITERATIONS + len(losses)
                    yield Progress(
                        f"Network {index + 1}", done, total, float(np.mean(losses[-10:]))
                    )

    def _whole_case(self, prefixes: np.ndarray) -> WholeCaseModel:
        futures = self.cases[:, prefixes.shape[1] :]
        return WholeCaseModel(prefixes, futures, self.conditions, self.library.shares)

    @torch.no_grad()
    def predict(self, prefixes: np.ndarray, conditions: np.ndarray, horizon: int) -> np.ndarray:
        observed = prefixes.shape[1]
        if observed >= self.cases.shape[1]:
            return to_length(prefixes[:, -1:], horizon)
        whole = self._whole_case(self.library.prefixes(observed)).predict(prefixes, conditions)
        inputs = _tensor(prefixes), _tensor(conditions)
        recurrent = torch.stack([network(*inputs) for network in self.networks]).mean(dim=0).numpy()
        return to_length(whole + NETWORK_SHARE * (recurrent - whole), horizon)

    @torch.no_grad()
    def left_out(self, observed: int) -> np.ndarray:
        prefixes = self.library.prefixes(observed)
        forecasts = self._whole_case(prefixes).left_out()
        for network, out in zip(self.networks, self.folds, strict=True):
            recurrent = network(_tensor(prefixes[out]), _tensor(self.conditions[out])).numpy()
            forecasts[out] += NETWORK_SHARE * (recurrent - forecasts[out])
        return forecasts


class PaperNetwork(nn.Module):
    """One of the paper's networks, and a copy for each fold that serves only to calibrate it."""

    def __init__(self, library: Library) -> None:
        super().__init__()
        self.library, self.folds = library, _folds(len(library.cases), 3)
        self.conditions = library.prepare_conditions(library.conditions)
        sizes = len(library.features.names), self.conditions.shape[1]
        with seeded(library.settings.seed):
            self.networks = [
                BlockNetwork(library.settings, *sizes) for _ in range(1 + len(self.folds))
            ]
        self.members = nn.ModuleList(self.networks)

    def _windows(self, chosen: Sequence[int] | np.ndarray) -> Windows:
        cases, first = [self.library.prepared[i] for i in chosen], self.networks[0]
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
        return self.networks[0].roll_out(_tensor(prefixes), _tensor(conditions), horizon).numpy()

    @torch.no_grad()
    def left_out(self, observed: int) -> np.ndarray:
        prefixes, horizon = self.library.prefixes(observed), self.library.lengths.max() - observed
        forecasts = np.empty((len(prefixes), horizon, prefixes.shape[2]))
        for network, out in zip(self.networks[1:], self.folds, strict=True):
            inputs = _tensor(prefixes[out]), _tensor(self.conditions[out])
            forecasts[out] = network.roll_out(*inputs, horizon).numpy()
        return forecasts
