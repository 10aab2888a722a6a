"""Kernel ridge regression from the start of a case to the whole rest of it.

    future = mean case + carried deviation + Σᵢ wᵢ · (what those two left unexplained in case i)

The weights come from how alike the observed steps are.
"""

from itertools import product

import numpy as np
from scipy.ndimage import gaussian_filter1d, uniform_filter1d
from scipy.spatial.distance import cdist

from napari_droptrack.forecast.models.ridges import FREE_MEAN, Ridges

# Spans of time, as shares of a case's length.
MEMORY = 0.3
CARRY = 0.15
SHARE_CARRY = 0.03
SHARE_SMOOTHING = 0.012

_SHARE_WEIGHTS = (0.3, 3.0)
_WIDTHS = (0.7, 1.5)
_RIDGES = (0.03, 0.2, 1.0, 4.0)
_CONDITION_WEIGHTS = (0.0, 1.0, 8.0)


class WholeCaseModel:
    """Fitted for one number of observed steps, in milliseconds."""

    def __init__(
        self, prefixes: np.ndarray, futures: np.ndarray, conditions: np.ndarray, shares: np.ndarray
    ) -> None:
        self._prefixes = prefixes
        self._conditions = conditions
        self._shares = shares
        self._length = prefixes.shape[1] + futures.shape[1]
        remainder = futures - self._carried(prefixes)
        remainder[..., shares] = blurred(remainder[..., shares], SHARE_SMOOTHING * self._length)
        kernels, ridges = self._kernels(prefixes, conditions)
        self._ridge = Ridges(kernels, ridges, remainder, shares)

    def predict(self, prefixes: np.ndarray, conditions: np.ndarray) -> np.ndarray:
        learned = self._ridge.predict(self._kernels(prefixes, conditions)[0])
        return learned + self._carried(prefixes)

    def _carried(self, prefixes: np.ndarray) -> np.ndarray:
        """The last observed value, fading. The mean case's own part of it cancels out."""
        ahead = np.arange(1, self._length - prefixes.shape[1] + 1)[:, None] / self._length
        recent = prefixes[:, -max(1, round(0.02 * self._length)) :].mean(axis=1, keepdims=True)
        noisy = 0.7 * np.exp(-ahead / SHARE_CARRY) * recent
        return np.where(self._shares, noisy, np.exp(-ahead / CARRY) * prefixes[:, -1:])

    def _kernels(
        self, prefixes: np.ndarray, conditions: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        levels, shares = distances(prefixes, self._prefixes, self._shares, self._length)
        spread = 2 * self._conditions.var(axis=0) * conditions.shape[1] + 1e-12
        setting = (((conditions[:, None] - self._conditions) ** 2) / spread).sum(axis=-1)
        kernels = []
        ridges = []
        known = _CONDITION_WEIGHTS if conditions.size else (0.0,)
        for a, b, width, ridge in product(_SHARE_WEIGHTS, known, _WIDTHS, _RIDGES):
            distance = (levels + a * shares + b * setting) / (1 + a * self._shares.any() + b)
            kernels.append(width**2 * np.exp(-distance / width**2) + FREE_MEAN)
            ridges.append(ridge)
        return np.array(kernels), np.array(ridges)


def blurred(cases: np.ndarray, steps: float) -> np.ndarray:
    """Along time, by a Gaussian of this width. Past the ends, their values hold."""
    if steps < 5 or cases.size == 0:
        return gaussian_filter1d(cases, steps, 1, mode="nearest")
    for _ in range(3):  # nearly the same, at a cost that does not grow with the width
        cases = uniform_filter1d(cases, 2 * round(steps - 0.5) + 1, 1, mode="nearest")
    return cases


def distances(
    prefixes: np.ndarray,
    known: np.ndarray,
    shares: np.ndarray,
    length: int,
    least_spread: float = 0,
) -> tuple[np.ndarray, np.ndarray]:
    """Squared distances to the known cases, in the plain features and in the size shares.

    Recent steps count most. Each is scaled so that two known cases are 1 apart on average.
    """
    recency = np.exp(np.arange(-known.shape[1], 0) / (MEMORY * length))[:, None]
    b = blurred(known, 0.01 * length)
    a = b if prefixes is known else blurred(prefixes, 0.01 * length)
    variance = ((b.var(axis=0) + least_spread**2) * recency).sum(axis=0)
    variance = np.where(shares, variance[shares].sum(), variance * (~shares).sum())
    weight = np.sqrt(recency / (2 * variance + 1e-9 * recency.sum()))

    def between(columns: np.ndarray) -> np.ndarray:
        flat = ((p * weight)[..., columns].reshape(len(p), -1) for p in (a, b))
        return cdist(*flat, "sqeuclidean")

    return between(~shares), between(shares)
