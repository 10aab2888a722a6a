"""Prediction intervals from the errors made on whole cases that the model had not seen.

The half-width is the typical error at that lead time and feature, times a quantile, times a
widening for how far the case lies from the training cases. With few cases the quantile is
Student's. With more, it turns to that of each case's errors over the *other* cases' typical error.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from napari_droptrack.support.errors import InputError

FLOOR = 0.03  # of a feature's overall error: the least that is typical at any lead time
FEW_FLOOR = 0.55  # likewise, over the number of cases, since a few may all agree by chance
NO_ERROR = 1e-14  # a mean square below which a feature is constant
NEARBY = 5  # errors are pooled over the lead times within one part in this many
COVERAGE_FOLDS = 8
TRUSTED_CASES = 20  # at which their own quantile counts as much as Student's
STRANGE = 0.5  # the variance that is added at a strangeness of 1
SCORED_LEADS = 100


class Band(NamedTuple):
    half_width: np.ndarray  # (horizon, features)
    level: float
    whole_trajectory: bool
    coverage: np.ndarray  # per feature, on cases left out of both the model and this calibration
    cases: int

    def widened(self, strangeness: np.ndarray, overshoot: np.ndarray | float = 0) -> "Band":
        return self._replace(half_width=self.half_width * widening(strangeness) + overshoot)


def widening(strangeness: np.ndarray) -> np.ndarray:
    return np.sqrt(1 + STRANGE * strangeness**2)


def calibrate(
    errors: np.ndarray, shares: np.ndarray, horizon: int, level: float, whole_trajectory: bool
) -> Band:
    """`errors` is (cases, lead times, features), and NaN where a case has ended.

    All its lead times count, so that no step's band depends on the `horizon`.
    """
    errors = np.abs(errors[~np.isnan(errors[:, 0, 0])])
    cases = len(errors)
    running = ~np.isnan(errors)
    if not 0 < level < 1:
        raise InputError(f"the level must lie between 0 and 1, such as 0.95, not {level:g}")
    if whole_trajectory and level > cases / (cases + 1):
        reachable = np.floor(1000 * cases / (cases + 1)) / 1000
        raise InputError(
            f"with {cases} cases the highest level for a whole-trajectory band is {reachable:g} "
            f"({reachable:.1%}); {level:.1%} needs {np.ceil(level / (1 - level) - 1e-9):.0f} cases"
        )
    squares = _nearby_sum(np.nan_to_num(errors) ** 2)
    counts = _nearby_sum(running[..., :1])
    overall = np.nanmean(errors**2, axis=(0, 1))
    erring = FLOOR**2 * overall > NO_ERROR
    floor = (FLOOR**2 + (FEW_FLOOR / cases) ** 2) * overall + NO_ERROR
    typical = np.sqrt(squares.sum(axis=0) / counts.sum(axis=0) + floor)
    others = np.maximum(squares.sum(axis=0) - squares, 0) / (counts.sum(axis=0) - counts)
    scores = errors / np.sqrt(others + floor)
    if whole_trajectory:
        scores = np.nanmax(scores, axis=1, keepdims=True)
    scores = scores[:, :: -(-scores.shape[1] // SCORED_LEADS)]

    def factor(known: np.ndarray, witnesses: np.ndarray | int) -> np.ndarray:
        if whole_trajectory:
            rank = int(np.ceil(level * (len(known) + 1) - 1e-9))
            return np.sort(known[:, 0], axis=0)[min(rank, len(known)) - 1] * erring
        return _quantile(known, witnesses, level, [shares & erring, ~shares & erring])

    covered = np.empty(scores.shape)
    fold = np.arange(cases) % min(cases, COVERAGE_FOLDS)
    for out in np.unique(fold)[:, None] == fold:
        covered[out] = (scores[out] <= factor(scores[~out], cases - 1)) | ~erring
    coverage = np.mean(covered, axis=(0, 1), where=~np.isnan(scores))
    half_width = typical * factor(scores, running[..., :1].sum(axis=0))
    # Past the lead times that were seen, errors are taken to grow as a random walk's do.
    lead = np.arange(horizon)
    growth = np.sqrt(np.maximum((lead + 1) / len(typical), 1))[:, None]
    half_width = half_width[np.minimum(lead, len(typical) - 1)] * growth
    return Band(half_width, level, whole_trajectory, coverage, cases)


def _quantile(
    scores: np.ndarray, witnesses: np.ndarray | int, level: float, groups: list[np.ndarray]
) -> np.ndarray:
    """For each feature, where the typical error comes from that many cases."""
    student = stdtrit(witnesses, (1 + level) / 2)
    seen = np.zeros(scores.shape[2])
    for group in (group for group in groups if group.any()):
        seen[group] = np.nanquantile(scores[..., group], level)
    trust = len(scores) / (len(scores) + TRUSTED_CASES)
    return (student + trust * np.maximum(seen - student, 0)) * np.any(groups, axis=0)


def _nearby_sum(values: np.ndarray) -> np.ndarray:
    """Sum over the lead times near each."""
    lead = np.arange(values.shape[1])
    reach = np.maximum(-(-lead // NEARBY), 1)
    total = np.pad(values.cumsum(axis=1), ((0, 0), (1, 0), (0, 0)))
    return total[:, np.minimum(lead + reach + 1, len(lead))] - total[:, (lead - reach).clip(0)]


def interval_score(
    lower: np.ndarray, upper: np.ndarray, truth: np.ndarray, level: float
) -> np.ndarray:
    """Width plus a penalty for each miss (Winkler's score). Lower is better."""
    miss = np.maximum(lower - truth, 0) + np.maximum(truth - upper, 0)
    return upper - lower + 2 / (1 - level) * miss
