"""The training cases, which every model keeps for calibration, baselines and its novelty check."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from napari_droptrack.forecast.data.features import Features
from napari_droptrack.forecast.data.scaling import Scaler
from napari_droptrack.forecast.data.smoothing import smooth
from napari_droptrack.forecast.settings import ForecastSettings


class Library:
    def __init__(
        self,
        names: Sequence[str],
        cases: Sequence[np.ndarray],
        conditions: np.ndarray,
        features: Features,
        settings: ForecastSettings,
    ) -> None:
        self.names = list(names)
        self.cases = list(cases)
        self.conditions = conditions
        self.features = features
        self.settings = settings
        self.lengths = np.array([len(case) for case in cases])
        self.shares = features.mask(features.shares)
        self.scaler = Scaler.of(cases, unscaled=self.shares)
        self._condition_scaler = Scaler.of(list(conditions[:, None]))

    def prepare(self, values: np.ndarray) -> np.ndarray:
        """Smooth and scale (steps, features), as the networks take it."""
        values = values.copy()
        settings = self.settings
        others = values[:, ~self.shares]
        values[:, ~self.shares] = smooth(others, settings.smoothing, settings.smoothing_window)
        return self.scaler.scale(values)

    def prepare_conditions(self, conditions: np.ndarray) -> np.ndarray:
        return self._condition_scaler.scale(conditions) - 0.5

    @cached_property
    def prepared(self) -> list[np.ndarray]:
        return [self.prepare(case) for case in self.cases]

    @cached_property
    def truth(self) -> np.ndarray:
        """(cases, steps, features), scaled, and NaN after a case has ended."""
        return self.scaler.scale(pad(self.cases))

    def prefixes(self, steps: int) -> np.ndarray:
        """How each case looked after `steps` steps. Shorter ones are completed."""
        return complete([self.prepare(case[:steps]) for case in self.cases], steps)


def pad(cases: Sequence[np.ndarray], steps: int = 0) -> np.ndarray:
    padded = np.full((len(cases), max(steps, *map(len, cases)), cases[0].shape[1]), np.nan)
    for row, case in zip(padded, cases, strict=True):
        row[: len(case)] = case
    return padded


def complete(cases: Sequence[np.ndarray], steps: int = 0) -> np.ndarray:
    """Stack cases of unequal length. One that ends early goes on as the others do on average."""
    padded = pad(cases, steps)
    change = np.diff(padded, axis=1, prepend=padded[:, :1])
    running = ~np.isnan(change)
    typical = np.nansum(change, axis=0) / np.maximum(running.sum(axis=0), 1)
    return padded[:, :1] + np.where(running, change, typical).cumsum(axis=1)


def to_length(values: np.ndarray, steps: int) -> np.ndarray:
    """Cut (..., steps, features) to a length, or hold its last step."""
    return values[..., np.minimum(np.arange(steps), values.shape[-2] - 1), :]
