"""Prediction intervals from the errors made on whole cases that the model had not seen.

The half-width is the typical error at that lead time and feature, times a quantile of how far each
case strays relative to the *other* cases' typical error.
"""

from typing import NamedTuple

import numpy as np

from napari_droptrack.support.errors import InputError

FLOOR = 0.03  # of a feature's overall error: the least that is typical at any lead time
NO_ERROR = 1e-14  # a mean square below which a feature is constant
NEARBY = 5  # errors are pooled over the lead times within one part in this many
COVERAGE_FOLDS = 8


class Band(NamedTuple):
    half_width: np.ndarray  # (horizon, features)
    coverage: np.ndarray  # per feature, on cases left out of both the model and this calibration
    cases: int


def calibrate(
    errors: np.ndarray, shares: np.ndarray, horizon: int, level: float, whole_trajectory: bool
) -> Band:
    """`errors` is (cases, lead times, features), and NaN where a case has ended."""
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
    counts = _nearby_sum(running)
    floor = FLOOR**2 * np.nanmean(errors**2, axis=(0, 1)) + NO_ERROR
    constant = floor <= 2 * NO_ERROR
    typical = np.sqrt(squares.sum(axis=0) / counts.sum(axis=0) + floor)
    others = np.maximum(squares.sum(axis=0) - squares, 0) / (counts.sum(axis=0) - counts)
    scores = (errors / np.sqrt(others + floor))[:, :horizon]
    if whole_trajectory:
        scores = np.nanmax(scores, axis=1, keepdims=True)

    def factor(known: np.ndarray) -> np.ndarray:
        if whole_trajectory:
            rank = int(np.ceil(level * (len(known) + 1) - 1e-9))
            return np.sort(known[:, 0], axis=0)[min(rank, len(known)) - 1]
        factors = np.zeros(len(shares))
        for group in (shares, ~shares):
            if (erring := group & ~constant).any():  # a constant feature says nothing
                factors[erring] = np.nanquantile(known[..., erring], level)
        return factors

    covered = np.empty(scores.shape)
    fold = np.arange(cases) % min(cases, COVERAGE_FOLDS)
    for out in np.unique(fold)[:, None] == fold:
        covered[out] = (scores[out] <= factor(scores[~out])) | constant
    coverage = np.mean(covered, axis=(0, 1), where=~np.isnan(scores))
    # Past the lead times that were seen, errors are taken to grow as a random walk's do.
    lead = np.arange(horizon)
    growth = np.sqrt(np.maximum((lead + 1) / len(typical), 1))[:, None]
    half_width = typical[np.minimum(lead, len(typical) - 1)] * growth * factor(scores)
    return Band(half_width, coverage, cases)


def _nearby_sum(values: np.ndarray) -> np.ndarray:
    """Sum over the lead times near each."""
    lead = np.arange(values.shape[1])
    reach = -(-lead // NEARBY)
    total = np.pad(values.cumsum(axis=1), ((0, 0), (1, 0), (0, 0)))
    return total[:, np.minimum(lead + reach + 1, len(lead))] - total[:, lead - reach]


def interval_score(
    lower: np.ndarray, upper: np.ndarray, truth: np.ndarray, level: float
) -> np.ndarray:
    """Width plus a penalty for each miss (Winkler's score). Lower is better."""
    miss = np.maximum(lower - truth, 0) + np.maximum(truth - upper, 0)
    return upper - lower + 2 / (1 - level) * miss
