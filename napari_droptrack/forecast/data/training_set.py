"""The training cases, which a model keeps to calibrate its band and to judge new cases by."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import compress
from statistics import median_high

import numpy as np

from napari_droptrack.forecast.data.cases import MIN_TRAINING_CASES
from napari_droptrack.forecast.data.features import Features
from napari_droptrack.forecast.data.preprocessing import Scaler, smooth
from napari_droptrack.forecast.settings import ForecastSettings
from napari_droptrack.support.errors import InputError

MAX_FORECAST_STEPS = 100_000
MAX_MISSING_SHARE = 0.1  # a run that lacks more than this share of the full length is unfinished


def usual_length(lengths: np.ndarray) -> int:
    """Return the length of the shortest finished run.

    The full length is the longest that a quarter of the runs (and at least three) reach, but no
    less than the median. Of the runs that nearly reach it, those count as finished that end at most
    six median absolute deviations before their median.
    """
    quorum = min(max(MIN_TRAINING_CASES, math.ceil(len(lengths) / 4)), len(lengths))
    full_length = max(median_high(lengths), np.sort(lengths)[-quorum])
    nearly_full = lengths[lengths >= (1 - MAX_MISSING_SHARE) * full_length]
    median = median_high(nearly_full)
    deviation = median_high(np.abs(nearly_full - median))
    return int(nearly_full[nearly_full >= median - 6 * deviation].min())


class TrainingSet:
    """The training cases as (steps, features) arrays, with the scaling that is fitted to them."""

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
        # Beyond this length too few cases are still running to calibrate a band.
        self.calibrated_length = int(np.sort(self.lengths)[-MIN_TRAINING_CASES])
        self.is_size_bin = features.mask(features.shares)
        self.scaler = Scaler.of(cases, unscaled=self.is_size_bin)
        self._condition_scaler = Scaler.of(list(conditions[:, None]))

    def without_conditions(self) -> "TrainingSet":
        features = replace(self.features, conditions=[])
        return TrainingSet(self.names, self.cases, self.conditions[:, :0], features, self.settings)

    @cached_property
    def prepared_conditions(self) -> np.ndarray:
        return self.prepare_conditions(self.conditions)

    def prepare(self, values: np.ndarray) -> np.ndarray:
        """Smooth and scale (steps, features), as the networks take it."""
        values = values.copy()
        settings = self.settings
        others = values[:, ~self.is_size_bin]
        values[:, ~self.is_size_bin] = smooth(others, settings.smoothing, settings.smoothing_window)
        return self.scaler.scale(values)

    def prepare_conditions(self, conditions: np.ndarray) -> np.ndarray:
        """Scale operating conditions so that those of the training cases span -0.5 to 0.5."""
        return self._condition_scaler.scale(conditions) - 0.5

    def to_valid_values(
        self, scaled: np.ndarray, observed: np.ndarray, bound: bool = False
    ) -> np.ndarray:
        """Unscale a model's output, or a `bound` of it, and clip it to what is possible."""
        return self.features.to_valid_values(self.scaler.unscale(scaled), observed, bound)

    def checked_last_step(self, until: int | None) -> int:
        """Return the last step to forecast: `until`, or else the end of a finished run."""
        if until is None:
            return self.usual_length - 1
        if not 0 <= until < MAX_FORECAST_STEPS:
            raise InputError(f"a forecast can reach step {MAX_FORECAST_STEPS - 1:,} at most")
        return until

    @cached_property
    def prepared(self) -> list[np.ndarray]:
        return [self.prepare(case) for case in self.cases]

    @cached_property
    def truth(self) -> np.ndarray:
        """The unsmoothed cases as (cases, steps, features), scaled, with NaN after each ends."""
        return self.scaler.scale(pad_with_nan(self.cases))

    def prefixes(self, steps: int) -> np.ndarray:
        """Return the first `steps` steps of each case, prepared as if no more were known."""
        return extend_short_cases([self.prepare(case[:steps]) for case in self.cases], steps)

    def extended_cases(self, chosen: np.ndarray) -> np.ndarray:
        """Return the `chosen` cases, prepared, and extended to the longest by their mean change."""
        return extend_short_cases(list(compress(self.prepared, chosen)), self.lengths.max())


def folds(cases: int, max_folds: int) -> list[np.ndarray]:
    """Return a mask of the left-out cases for each fold of a k-fold cross-validation."""
    count = min(max_folds, cases)
    return [np.arange(cases) % count == fold for fold in range(count)]


def pad_with_nan(cases: Sequence[np.ndarray], steps: int = 0) -> np.ndarray:
    """Stack cases of unequal length into one array, at least `steps` long."""
    padded = np.full((len(cases), max(steps, *map(len, cases)), cases[0].shape[1]), np.nan)
    for row, case in zip(padded, cases, strict=True):
        row[: len(case)] = case
    return padded


def extend_short_cases(cases: Sequence[np.ndarray], steps: int = 0) -> np.ndarray:
    """Stack cases of unequal length. One that ends early goes on by the others' mean change."""
    padded = pad_with_nan(cases, steps)
    if not np.isnan(padded[:, -1:]).any():
        return padded
    change = np.diff(padded, axis=1, prepend=padded[:, :1])
    running = ~np.isnan(change)
    typical = np.nansum(change, axis=0) / np.maximum(running.sum(axis=0), 1)
    return padded[:, :1] + np.where(running, change, typical).cumsum(axis=1)


def truncate_or_repeat_last(values: np.ndarray, steps: int) -> np.ndarray:
    """Bring (..., steps, features) to a length, by cutting it or by repeating its last step."""
    return values[..., np.minimum(np.arange(steps), values.shape[-2] - 1), :]
