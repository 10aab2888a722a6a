"""Weigh forecasts by their errors on left-out cases (stacking), at each lead time.

A case is one simulation run. Errors are (cases, lead times, features), and NaN after its end.
Besides the weights for a new case, each function gives every training case the weights that the
other cases choose, so that its error stays that of a new case.
"""

import math
from typing import NamedTuple

import numpy as np

from napari_droptrack.forecast.bands import sum_over_nearby_leads

MAX_LEADS = 96  # weights are fitted at no more lead times than this
POOLED_SHARE = 0.7  # of the evidence on one quantity, this comes from all the quantities
EVIDENCE_PER_CASE = 0.3  # a member's weight falls with its mean square error to this power × cases
MAX_CASES_OF_EVIDENCE = 10  # with more, one member would take all, and averaging would be lost
TINY = 1e-18


class Weights(NamedTuple):
    new: np.ndarray  # (..., lead times, features)
    left_out: np.ndarray  # (..., cases, lead times, features)


def chosen_leads(leads: int) -> np.ndarray:
    """Return the lead times at which to fit weights: all of a few, and most of the first."""
    spread = np.linspace(0, math.sqrt(leads - 1), MAX_LEADS) ** 2
    return np.arange(leads) if leads <= MAX_LEADS else np.unique(spread.round().astype(int))


def _evidence(products: np.ndarray, total: np.ndarray, is_size_bin: np.ndarray) -> np.ndarray:
    """Pool sums over nearby lead times, each relative to a `total`, over features of one kind."""
    relative = products / (total + TINY)
    quantities = relative[..., ~is_size_bin]
    if quantities.size:
        pooled = quantities.mean(axis=-1, keepdims=True)
        relative[..., ~is_size_bin] = quantities + POOLED_SHARE * (pooled - quantities)
    of_bins = products[..., is_size_bin].sum(axis=-1, keepdims=True)
    relative[..., is_size_bin] = of_bins / (total[..., is_size_bin].sum(-1, keepdims=True) + TINY)
    return relative


def among_members(errors: np.ndarray, is_size_bin: np.ndarray) -> Weights:
    """Weigh an ensemble's members, along the first axis, by their tempered likelihood."""
    squares = np.array([sum_over_nearby_leads(np.nan_to_num(member) ** 2) for member in errors])
    squares = _evidence(squares, squares.sum(axis=1).min(axis=0), is_size_bin)
    power = EVIDENCE_PER_CASE * min(errors.shape[1], MAX_CASES_OF_EVIDENCE)

    def weights(sums: np.ndarray) -> np.ndarray:
        likelihood = ((sums.min(axis=0) + TINY) / (sums + TINY)) ** power
        return likelihood / likelihood.sum(axis=0)

    total = squares.sum(axis=1)
    return Weights(weights(total), weights((total[:, None] - squares).clip(0)))


def of_correction(
    errors: np.ndarray, correction: np.ndarray, is_size_bin: np.ndarray, prior: float, cases: float
) -> tuple[Weights, np.ndarray]:
    """Find the w in 0..1 that minimises |errors + w · correction|², by ridge regression.

    The `prior` weight counts as much as so many `cases`. Also returns, for each feature, the share
    of the mean square error that the left-out weights leave.
    """
    correction = correction * ~np.isnan(errors)
    errors = np.nan_to_num(errors)
    total = sum_over_nearby_leads(errors**2).sum(axis=0)
    sums = np.array(
        [
            _evidence(sum_over_nearby_leads(products), total, is_size_bin)
            for products in (errors**2, -errors * correction, correction**2)
        ]
    )

    def weight(before: np.ndarray, cross: np.ndarray, square: np.ndarray) -> np.ndarray:
        penalty = cases / len(errors) * (before - cross**2 / (square + TINY)).clip(0) + TINY
        return ((cross + penalty * prior) / (square + penalty)).clip(0, 1)

    totals = sums.sum(axis=1)
    weights = Weights(weight(*totals), weight(*(totals[:, None] - sums)))
    before, cross, square = sums
    after = before - 2 * weights.left_out * cross + weights.left_out**2 * square
    return weights, (after.sum(axis=(0, 1)) + TINY) / (before.sum(axis=(0, 1)) + TINY)
