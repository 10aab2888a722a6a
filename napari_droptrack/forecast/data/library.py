"""The training cases, which every model keeps for calibration, baselines and its novelty check."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import compress
from statistics import median_high

import numpy as np

from napari_droptrack.forecast.data.cases import FEWEST_CASES
from napari_droptrack.forecast.data.features import Features
from napari_droptrack.forecast.data.scaling import Scaler
from napari_droptrack.forecast.data.smoothing import smooth
from napari_droptrack.forecast.settings import ForecastSettings
from napari_droptrack.support.errors import InputError

LONGEST_FORECAST = 100_000
UNFINISHED = 0.1  # the share of the usual length that a finished run may lack


def usual_length(lengths: np.ndarray) -> int:
    """That of the shortest finished run. Runs may end a little apart, if most of them do.

    A quarter of the runs, and at least three, are enough to show that the others stopped early.
    """
    witnesses = min(max(FEWEST_CASES, -(-len(lengths) // 4)), len(lengths))
    full = max(median_high(lengths), np.sort(lengths)[-witnesses])
    near = lengths[lengths >= (1 - UNFINISHED) * full]
    slack = 6 * median_high(np.abs(near - median_high(near)))
    return int(near[near >= median_high(near) - slack].min())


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
        self.usual_length = usual_length(self.lengths)
        self.calibrated_length = int(np.sort(self.lengths)[-FEWEST_CASES])  # that enough reach
        self.shares = features.mask(features.shares)
        self.scaler = Scaler.of(cases, unscaled=self.shares)
        self._condition_scaler = Scaler.of(list(conditions[:, None]))

    def without_conditions(self) -> "Library":
        features = replace(self.features, conditions=[])
        return Library(self.names, self.cases, self.conditions[:, :0], features, self.settings)

    def prepare(self, values: np.ndarray) -> np.ndarray:
        """Smooth and scale (steps, features), as the networks take it."""
        values = values.copy()
        settings = self.settings
        others = values[:, ~self.shares]
        values[:, ~self.shares] = smooth(others, settings.smoothing, settings.smoothing_window)
        return self.scaler.scale(values)

    def prepare_conditions(self, conditions: np.ndarray) -> np.ndarray:
        return self._condition_scaler.scale(conditions) - 0.5

    def physical(self, scaled: np.ndarray, observed: np.ndarray, bound: bool = False) -> np.ndarray:
        """A model's output, or a `bound` of it, as a case could have it."""
        return self.features.physical(self.scaler.unscale(scaled), observed, bound)

    def checked_horizon(self, until: int | None) -> int:
        if until is None:
            return self.usual_length - 1
        if not 0 <= until < LONGEST_FORECAST:
            raise InputError(f"a forecast can reach step {LONGEST_FORECAST - 1:,} at most")
        return until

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

    def completed(self, chosen: np.ndarray) -> np.ndarray:
        """The chosen cases at the full length. No other has a say in how a short one goes on."""
        return complete(list(compress(self.prepared, chosen)), self.lengths.max())


def pad(cases: Sequence[np.ndarray], steps: int = 0) -> np.ndarray:
    padded = np.full((len(cases), max(steps, *map(len, cases)), cases[0].shape[1]), np.nan)
    for row, case in zip(padded, cases, strict=True):
        row[: len(case)] = case
    return padded


def complete(cases: Sequence[np.ndarray], steps: int = 0) -> np.ndarray:
    """Stack cases of unequal length. One that ends early goes on as the others do on average."""
    padded = pad(cases, steps)
    if not np.isnan(padded[:, -1:]).any():
        return padded
    change = np.diff(padded, axis=1, prepend=padded[:, :1])
    running = ~np.isnan(change)
    typical = np.nansum(change, axis=0) / np.maximum(running.sum(axis=0), 1)
    return padded[:, :1] + np.where(running, change, typical).cumsum(axis=1)


def to_length(values: np.ndarray, steps: int) -> np.ndarray:
    """Cut (..., steps, features) to a length, or hold its last step."""
    return values[..., np.minimum(np.arange(steps), values.shape[-2] - 1), :]
