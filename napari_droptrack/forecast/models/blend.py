"""The default model."""

from typing import ClassVar

import numpy as np
import torch
from torch import nn

from napari_droptrack.forecast.data.library import Library, complete, to_length
from napari_droptrack.forecast.models.deviation import ITERATIONS, DeviationNetwork
from napari_droptrack.forecast.models.predictor import as_tensor, folds
from napari_droptrack.forecast.models.whole_case import WholeCaseModel
from napari_droptrack.support.devices import SeededWeights
from napari_droptrack.support.progress import Progress, Work

NETWORK_SHARE = 0.3  # of the default model's forecast; the whole-case model gives the rest


class Blend(nn.Module):
    """The whole-case model, and a GRU for each fold of the cases."""

    predicts_blocks: ClassVar[bool] = False

    def __init__(self, library: Library) -> None:
        super().__init__()
        self.library = library
        self.folds = folds(len(library.cases), 5)
        self.cases = complete(library.prepared)
        self.conditions = library.prepare_conditions(library.conditions)
        sizes = (*self.cases.shape[1:], self.conditions.shape[1])
        with SeededWeights(library.settings.seed):
            self.networks = [DeviationNetwork(*sizes) for _ in self.folds]
        self.members = nn.ModuleList(self.networks)

    def fit(self, validation: np.ndarray) -> Work[None]:
        """Needs no early stopping, so validation cases are trained on like any other."""
        total = len(self.folds) * ITERATIONS
        for index, (network, out) in enumerate(zip(self.networks, self.folds, strict=True)):
            cases = as_tensor(self.cases[~out])
            conditions = as_tensor(self.conditions[~out])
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
        inputs = as_tensor(prefixes), as_tensor(conditions)
        recurrent = torch.stack([network(*inputs) for network in self.networks]).mean(dim=0).numpy()
        return to_length(whole + NETWORK_SHARE * (recurrent - whole), horizon)

    @torch.no_grad()
    def left_out(self, observed: int) -> np.ndarray:
        prefixes = self.library.prefixes(observed)
        forecasts = self._whole_case(prefixes).left_out()
        for network, out in zip(self.networks, self.folds, strict=True):
            recurrent = network(as_tensor(prefixes[out]), as_tensor(self.conditions[out])).numpy()
            forecasts[out] += NETWORK_SHARE * (recurrent - forecasts[out])
        return forecasts
