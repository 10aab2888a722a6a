"""The finished runs that a forecast model trains on, and keeps for comparison with new runs.

A case is one simulation run, as a (steps, features) array. Its history is the first steps, from
which the rest is forecast. Its conditions are fixed inputs, such as a stirring speed. The band is a
forecast's prediction interval.
"""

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
MAX_MISSING_SHARE = 0.1  # a run that lacks more than this share of the full length is a short one
MAX_LENGTH_MADS = 6  # and so is one that is this many deviations short of the median


def usual_length(lengths: np.ndarray) -> int:
    """Return the length of the shortest run of about full length, given the lengths of all runs."""
    # The full length is one that a quarter of the runs reach, but no less than the median.
    quarter = max(MIN_TRAINING_CASES, math.ceil(len(lengths) / 4))
    longest_quarter = np.sort(lengths)[-quarter:]
    full_length = max(median_high(lengths), longest_quarter.min())
    nearly_full = lengths[lengths >= (1 - MAX_MISSING_SHARE) * full_length]
    median = median_high(nearly_full)
    median_absolute_deviation = median_high(np.abs(nearly_full - median))
    finished = nearly_full[nearly_full >= median - MAX_LENGTH_MADS * median_absolute_deviation]
    return int(finished.min())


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
        self.conditions = conditions  # (cases, conditions)
        self.features = features
        self.settings = settings
        self.lengths = np.array([len(case) for case in cases])
        self.usual_length = usual_length(self.lengths)
        # Beyond this length too few cases are still running to calibrate a band.
        self.calibrated_length = int(np.sort(self.lengths)[-MIN_TRAINING_CASES])
        self.is_size_bin = features.mask(features.shares)
        self.scaler = Scaler.fit(cases, keep_unscaled=self.is_size_bin)
        self._condition_scaler = Scaler.fit(list(conditions[:, None]))  # as cases of one step

    def without_conditions(self) -> "TrainingSet":
        features = replace(self.features, conditions=[])
        no_conditions = np.empty((len(self.cases), 0))
        return TrainingSet(self.names, self.cases, no_conditions, features, self.settings)

    @cached_property
    def scaled_conditions(self) -> np.ndarray:
        return self.scale_conditions(self.conditions)

    def smooth_and_scale(self, values: np.ndarray) -> np.ndarray:
        """Smooth and scale one case, as the models take it. Size bins are not smoothed."""
        values = values.copy()
        settings = self.settings
        others = values[:, ~self.is_size_bin]
        values[:, ~self.is_size_bin] = smooth(others, settings.smoothing, settings.smoothing_window)
        return self.scaler.scale(values)

    def scale_conditions(self, conditions: np.ndarray) -> np.ndarray:
        """Scale operating conditions so that those of the training cases span -0.5 to 0.5."""
        return self._condition_scaler.scale(conditions) - 0.5

    def unscale_and_clip(
        self, scaled: np.ndarray, history: np.ndarray, is_band_edge: bool = False
    ) -> np.ndarray:
        """Bring a model's output to the case's units, and clip it to what is possible."""
        return self.features.clip_to_valid(self.scaler.unscale(scaled), history, is_band_edge)

    def resolve_last_step(self, until: int | None, observed_steps: int = 0) -> int:
        """Return the last step to forecast: `until`, or else the usual end of a run.

        A run that has passed that is forecast as far as the longest case, or else for one block.
        """
        longest = int(self.lengths.max())
        if until is not None:
            if not 0 <= until < MAX_FORECAST_STEPS:
                raise InputError(f"a forecast can reach step {MAX_FORECAST_STEPS - 1:,} at most")
            return until
        if observed_steps > longest:
            return observed_steps + (self.settings.block or 1) - 1
        if self.usual_length <= observed_steps < longest:
            return longest - 1
        return self.usual_length - 1

    @cached_property
    def scaled_cases(self) -> list[np.ndarray]:
        return [self.smooth_and_scale(case) for case in self.cases]

    @cached_property
    def scaled_truth(self) -> np.ndarray:
        """The unsmoothed cases as (cases, steps, features), scaled, with NaN after each ends."""
        return self.scaler.scale(pad_with_nan(self.cases))

    def histories(self, steps: int) -> np.ndarray:
        """Return (cases, steps, features): each case's first steps, smoothed without the rest."""
        return extend_short_cases(
            [self.smooth_and_scale(case[:steps]) for case in self.cases], steps
        )

    def full_length_cases(self, is_chosen: np.ndarray | None = None) -> np.ndarray:
        """Stack the chosen cases (or all), scaled, and extended to the length of the longest."""
        cases = self.scaled_cases
        if is_chosen is not None:
            cases = list(compress(cases, is_chosen))
        return extend_short_cases(cases, self.lengths.max())


def fold_masks(case_count: int, max_folds: int) -> list[np.ndarray]:
    """Return a mask of the left-out cases for each fold of a k-fold cross-validation."""
    folds = min(max_folds, case_count)
    return [np.arange(case_count) % folds == fold for fold in range(folds)]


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
    is_running = ~np.isnan(change)
    mean_change = np.nansum(change, axis=0) / np.maximum(is_running.sum(axis=0), 1)
    return padded[:, :1] + np.where(is_running, change, mean_change).cumsum(axis=1)


def truncate_or_repeat_last(values: np.ndarray, steps: int) -> np.ndarray:
    """Bring (..., steps, features) to a length, by cutting it or by repeating its last step."""
    rows = np.minimum(np.arange(steps), values.shape[-2] - 1)
    return values[..., rows, :]
