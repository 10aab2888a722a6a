"""Make a forecast's size shares agree with its quantities, as those of the training runs do.

    quantity ^ ±1 × Σᵢ wᵢ · shareᵢ = constant

Where volume is conserved, that holds for the drop count, with the bins' mean volumes as weights.
For shares of volume it holds for the Sauter diameter. The quantity and the weights are found from
the runs (cases) alone, by non-negative least squares. Only the shares are moved.
"""

from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.optimize import lsq_linear

from napari_droptrack.forecast.conservation import MAX_QUANTITIES, RECENT_STEPS
from napari_droptrack.forecast.data.training_set import TrainingSet

MAX_SCATTER = 0.12  # of the law's logarithm within a run. Wide bins make it inexact.
MAX_SCATTER_SHARE = 0.25  # and over that of its quantity's
MAX_ROWS_PER_CASE = 100
MIN_ROWS_PER_BIN = 5  # with fewer, any weights would fit
FITTING_ROUNDS = 4
MAX_RELATIVE_DOUBT = 1  # of a share, however small that is
CORRELATED_SHARE = 0.3  # of the bins, over which their errors go together
RECONCILING_ROUNDS = 20
MAX_LOG_STEP = 0.5  # of a share, in one of those rounds


class ShareLaw(NamedTuple):
    column: int  # of the quantity
    power: int
    bins: list[int]  # the columns of the size bins, from small to large
    weights: np.ndarray  # by size bin
    constants: np.ndarray  # the logarithm of the left side in each case
    scatter: float  # its standard deviation within a run
    unexplained: float  # that over the quantity's own

    @classmethod
    def of(cls, training_set: TrainingSet) -> "ShareLaw | None":
        """Return the law that explains the most of its quantity, if any holds."""
        features = training_set.features
        bins = [features.names.index(name) for name in features.shares]
        cases = [case[:: len(case) // MAX_ROWS_PER_CASE + 1] for case in training_set.cases]
        columns = np.flatnonzero(~training_set.is_size_bin)[:MAX_QUANTITIES].tolist()
        fits = [_fit(cases, column, power, bins) for column, power in product(columns, (1, -1))]
        laws = [fit for fit in fits if fit and fit.scatter < MAX_SCATTER]
        best = min(laws, key=lambda law: law.unexplained, default=None)
        return best if best and best.unexplained < MAX_SCATTER_SHARE else None

    def logarithms(self, values: np.ndarray) -> np.ndarray:
        """Return the left side at each of (steps, features), or NaN where there is no drop."""
        weighted = values[:, self.bins] @ self.weights
        return _log(weighted) + self.power * _log(values[:, self.column])

    def obeyed(self, values: np.ndarray, history: np.ndarray, doubts: np.ndarray) -> np.ndarray:
        """Return (steps, features) with the nearest shares that obey the law, by Gauss-Newton.

        A share moves as far as its `doubt` allows, until the law holds within its scatter.
        """
        values, bins = values.copy(), self.bins
        constant = self._constant_for(history, values)
        doubts = np.abs(doubts / (values + 1e-12))[:, bins].clip(max=MAX_RELATIVE_DOUBT)
        places = np.linspace(0, 1 / CORRELATED_SHARE, len(self.weights))
        correlation = np.exp(-np.abs(places - places[:, None]))
        for _ in range(RECONCILING_ROUNDS):
            excess = np.nan_to_num(self.logarithms(values) - constant)[:, None]
            excess -= excess.clip(-self.scatter, self.scatter)
            shares = values[:, bins]
            gradient = _normalised(shares * self.weights + 1e-300) - shares
            direction = (gradient * doubts) @ correlation * doubts
            variance = (direction * gradient).sum(axis=1, keepdims=True) + self.scatter**2 + 1e-6
            change = (direction * excess / variance).clip(-MAX_LOG_STEP, MAX_LOG_STEP)
            values[:, bins] = _normalised(shares * np.exp(-change))
        return values

    def _constant_for(self, history: np.ndarray, forecast: np.ndarray) -> float:
        """Return the constant that all cases share, or else that of the run's steps around now."""
        if self.constants.std() > self.scatter:
            for values in (history[-RECENT_STEPS:], forecast[:RECENT_STEPS]):
                logs = self.logarithms(values)
                if np.isfinite(logs).any():
                    return float(np.nanmean(logs))
        return float(np.median(self.constants))


def _log(values: np.ndarray) -> np.ndarray:
    return np.log(np.where(values > 0, values, np.nan))


def _normalised(rows: np.ndarray) -> np.ndarray:
    return rows / rows.sum(axis=1, keepdims=True)


def _fit(cases: list[np.ndarray], column: int, power: int, bins: list[int]) -> ShareLaw | None:
    """Fit the weights and each case's constant in turn (alternating least squares)."""
    rows = np.concatenate(cases)
    logs, shares = power * _log(rows[:, column]), rows[:, bins]
    is_usable = np.isfinite(logs) & shares.any(axis=1)
    if is_usable.sum() <= MIN_ROWS_PER_BIN * len(bins):
        return None
    case_of_row = np.repeat(np.arange(len(cases)), [len(case) for case in cases])
    _, case_of_row = np.unique(case_of_row[is_usable], return_inverse=True)
    logs, shares = logs[is_usable], shares[is_usable]

    def means(values: np.ndarray) -> np.ndarray:
        return np.bincount(case_of_row, values) / np.bincount(case_of_row)

    constants = np.full(case_of_row.max() + 1, logs.mean())
    for _ in range(FITTING_ROUNDS):
        terms = shares * np.exp(logs - constants[case_of_row])[:, None]
        sizes = terms.max(axis=0) + 1e-100  # The bins' weights span many decades.
        fit = lsq_linear(terms / sizes, np.ones(len(terms)), (0, np.inf), method="bvls")
        weights = fit.x.clip(0) / sizes
        sides = logs + np.log(shares @ weights + 1e-300)
        constants = means(sides)
    scatter = np.std(sides - constants[case_of_row]) + 1e-9
    variation = np.std(logs - means(logs)[case_of_row]) + 1e-9
    return ShareLaw(column, power, bins, weights, constants, scatter, scatter / variation)
