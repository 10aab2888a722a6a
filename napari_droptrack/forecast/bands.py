"""Prediction intervals (bands) for a forecast, from cross-validated errors on the training runs.

    half-width = typical error at that lead time and feature × quantile × widening

A case is one training run, and a lead time is a number of steps into the forecast. A score is a
case's error divided by the typical (RMS) error of the other cases. A feature is one time series,
and a size bin is a feature that gives the share of the drops in one range of sizes.

- The quantile is that of Student's t. With more cases it moves towards the empirical quantile of
  the scores, if that is larger. A band for the whole trajectory takes the conformal quantile of
  each case's worst score instead.
- The widening grows with a run's distance ratio: its distance to the nearest training case, where 1
  is about as far as those lie from their own neighbours (see `trust.Neighbours`).
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from napari_droptrack.forecast.data.training_set import fold_masks, truncate_or_repeat_last
from napari_droptrack.support.errors import InputError

MIN_ERROR_SHARE = 0.03  # no lead time's typical error is below this share of the overall error
SMALL_SAMPLE_ERROR_SHARE = 0.55  # this / n is added in quadrature, as n cases may agree by chance
MIN_MEAN_SQUARE_ERROR = 1e-14  # a feature with a smaller error counts as constant
LEADS_PER_POOLED_STEP = 5  # errors at the lead time t are pooled over t ± t / 5
COVERAGE_FOLDS = 8
CASES_FOR_EQUAL_WEIGHT = 20  # with this many, the empirical quantile counts as much as Student's
VARIANCE_PER_DISTANCE_RATIO = 0.5  # the variance is multiplied by 1 + this × distance_ratio²
MAX_SCORED_LEADS = 100  # the quantile is taken over at most this many lead times
ROUNDING_TOLERANCE = 1e-9  # keeps a whole number with a rounding error from being rounded up


class Band(NamedTuple):
    half_width: np.ndarray  # (horizon, features), in the model's scaled units
    level: float
    whole_trajectory: bool  # whether the level holds for all steps at once
    coverage: np.ndarray  # the cross-validated share of values that it held, per feature
    cases: int  # how many it was calibrated on

    def widen(self, distance_ratio: np.ndarray) -> "Band":
        """Return the band for a run at this distance ratio."""
        return self._replace(half_width=self.half_width * widening_factor(distance_ratio))

    def until(self, horizon: int) -> "Band":
        """Cut or extend the band. Past the lead times that were seen, it grows as a random walk."""
        growth = np.sqrt(np.maximum(np.arange(1, horizon + 1) / len(self.half_width), 1))
        half_width = truncate_or_repeat_last(self.half_width, horizon) * growth[:, None]
        return self._replace(half_width=half_width)


def widening_factor(distance_ratio: np.ndarray) -> np.ndarray:
    """Return the factor by which the band grows for a case at this distance ratio."""
    return np.sqrt(1 + VARIANCE_PER_DISTANCE_RATIO * distance_ratio**2)


def calibrate(
    errors: np.ndarray, is_size_bin: np.ndarray, level: float, whole_trajectory: bool
) -> Band:
    """Return the band for `errors` of (cases, lead times, features), NaN where a case has ended.

    `is_size_bin` marks the size bins, whose scores are pooled apart from those of other features.
    """
    has_any_forecast = ~np.isnan(errors[:, 0, 0])
    errors = np.abs(errors[has_any_forecast])
    cases = len(errors)
    _check_level(level, cases, whole_trajectory)
    mean_square = np.nanmean(errors**2, axis=(0, 1))  # of each feature
    smallest_mean_square = MIN_ERROR_SHARE**2 * mean_square  # that any lead time is given
    has_error = smallest_mean_square > MIN_MEAN_SQUARE_ERROR
    is_running = ~np.isnan(errors[..., :1])  # (cases, lead times, 1)
    typical_error, scores = _typical_error_and_scores(errors, is_running, mean_square)
    if whole_trajectory:
        scores = np.nanmax(scores, axis=1, keepdims=True)  # each case's worst lead time
    stride = math.ceil(scores.shape[1] / MAX_SCORED_LEADS)
    scores = scores[:, ::stride]

    def quantile(sample: np.ndarray, degrees_of_freedom: np.ndarray | int) -> np.ndarray:
        """Return each feature's quantile of these scores, or 0 for a feature without error.

        With degrees of freedom by lead time, the result can be (lead times, features).
        """
        if whole_trajectory:
            return _conformal_quantile(sample.squeeze(axis=1), level) * has_error
        groups = [is_size_bin & has_error, ~is_size_bin & has_error]
        return _blended_quantile(sample, degrees_of_freedom, level, groups) * has_error

    # Measure the coverage by checking each fold's scores against the quantile of the other folds.
    is_covered = np.empty(scores.shape)
    for fold in fold_masks(cases, COVERAGE_FOLDS):
        limit = quantile(scores[~fold], degrees_of_freedom=cases - 1)
        is_covered[fold] = (scores[fold] <= limit) | ~has_error
    coverage = np.mean(is_covered, axis=(0, 1), where=~np.isnan(scores))

    cases_by_lead = is_running.sum(axis=0)
    half_width = typical_error * quantile(scores, degrees_of_freedom=cases_by_lead)
    return Band(half_width, level, whole_trajectory, coverage, cases)


def width_without_each(errors: np.ndarray, level: float) -> np.ndarray:
    """Return Student's interval from the other cases over that from all, for (cases, features)."""
    squares = errors**2 + MIN_MEAN_SQUARE_ERROR
    cases = np.count_nonzero(~np.isnan(errors[:, 0]))
    others = (1 - squares / np.nansum(squares, axis=0)) * cases / (cases - 1)
    with_fewer, with_all = stdtrit([cases - 1, cases], (1 + level) / 2)
    return np.nan_to_num(np.sqrt(others) * with_fewer / with_all, nan=1)


def _check_level(level: float, cases: int, whole_trajectory: bool) -> None:
    if not 0 < level < 1:
        raise InputError(f"the level must lie between 0 and 1, such as 0.95, not {level:g}")
    # The worst of n cases bounds a further case with a probability of only n / (n + 1).
    if whole_trajectory and level > cases / (cases + 1):
        reachable = np.floor(1000 * cases / (cases + 1)) / 1000  # rounded down to three digits
        needed_cases = math.ceil(level / (1 - level) - ROUNDING_TOLERANCE)
        raise InputError(
            f"with {cases} cases the highest level for a whole-trajectory band is {reachable:g} "
            f"({reachable:.1%}); {level:.1%} needs {needed_cases} cases"
        )


def _typical_error_and_scores(
    errors: np.ndarray, is_running: np.ndarray, mean_square: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the RMS error by lead time and feature, and each error over the other cases' RMS.

    The first is (lead times, features), and the second (cases, lead times, features).
    """
    squares = sum_over_nearby_leads(np.nan_to_num(errors) ** 2)
    counts = sum_over_nearby_leads(is_running)
    # A floor is added to every mean square, so that no band shrinks to nothing by chance.
    floor_share = MIN_ERROR_SHARE**2 + (SMALL_SAMPLE_ERROR_SHARE / len(errors)) ** 2
    floor = floor_share * mean_square + MIN_MEAN_SQUARE_ERROR
    total_squares, total_counts = squares.sum(axis=0), counts.sum(axis=0)
    typical_error = np.sqrt(total_squares / total_counts + floor)
    # Leave each case out in turn, by taking its part from the totals.
    others_mean_square = np.maximum(total_squares - squares, 0) / (total_counts - counts)
    return typical_error, errors / np.sqrt(others_mean_square + floor)


def _conformal_quantile(scores: np.ndarray, level: float) -> np.ndarray:
    """Return the ⌈level · (n + 1)⌉th smallest of n scores, for each feature."""
    rank = math.ceil(level * (len(scores) + 1) - ROUNDING_TOLERANCE)
    return np.sort(scores, axis=0)[min(rank, len(scores)) - 1]


def _blended_quantile(
    scores: np.ndarray, degrees_of_freedom: np.ndarray | int, level: float, groups: list[np.ndarray]
) -> np.ndarray:
    """Return Student's quantile, raised towards the empirical one of each group of features.

    `scores` is (cases, lead times, features), and each group is a mask over the features.
    """
    student = stdtrit(degrees_of_freedom, (1 + level) / 2)  # two-sided, as scores have no sign
    empirical = np.zeros(scores.shape[2])
    for group in groups:
        if group.any():
            empirical[group] = np.nanquantile(scores[..., group], level)
    weight = len(scores) / (len(scores) + CASES_FOR_EQUAL_WEIGHT)
    return student + weight * np.maximum(empirical - student, 0)


def sum_over_nearby_leads(values: np.ndarray) -> np.ndarray:
    """Return a moving sum along the lead times, whose window widens with the lead time."""
    lead = np.arange(values.shape[1])
    radius = np.maximum(np.ceil(lead / LEADS_PER_POOLED_STEP).astype(int), 1)
    starts = np.maximum(lead - radius, 0)
    stops = np.minimum(lead + radius + 1, len(lead))
    cumulative = np.insert(values.cumsum(axis=1), 0, 0, axis=1)  # the sum before each lead time
    return cumulative[:, stops] - cumulative[:, starts]


def interval_score(
    lower: np.ndarray, upper: np.ndarray, truth: np.ndarray, level: float
) -> np.ndarray:
    """Return Winkler's interval score: the width plus a penalty for a miss. Lower is better."""
    miss = np.maximum(lower - truth, 0) + np.maximum(truth - upper, 0)
    return upper - lower + 2 / (1 - level) * miss
