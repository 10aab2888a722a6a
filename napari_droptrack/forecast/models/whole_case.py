"""Kernel ridge regression from the start of a case to the whole rest of it.

    future = mean case + carried deviation + Σᵢ wᵢ · (what those two left unexplained in case i)

The weights come from how alike the observed steps are. Several kernels are tried, and each feature
blends them by how well they predict left-out cases, which has a closed form.
"""

from itertools import product

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.distance import cdist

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
        self._futures = futures
        self._conditions = conditions
        self._shares = shares
        self._length = prefixes.shape[1] + futures.shape[1]
        remainder = futures - self._carried(prefixes)
        smooth = gaussian_filter1d(remainder, SHARE_SMOOTHING * self._length, 1, mode="nearest")
        self._remainder = np.where(shares, smooth, remainder)

        kernels, ridges = self._kernels(prefixes, conditions)
        self._inverses = np.linalg.inv(kernels + ridges[:, None, None] * np.eye(len(prefixes)))
        diagonals = np.diagonal(self._inverses, axis1=1, axis2=2)[..., None]
        self._left_out = np.eye(len(prefixes)) - self._inverses / diagonals  # (kernel, case, case)
        by_feature = self._remainder.transpose(2, 0, 1)
        gram = by_feature @ by_feature.transpose(0, 2, 1)
        miss = np.eye(len(prefixes)) - self._left_out
        errors = ((miss @ gram[:, None]) * miss).sum(axis=-1)  # (feature, kernel, case)
        errors[shares] = errors[shares].sum(axis=0)
        self._errors = errors + 1e-12

    def predict(self, prefixes: np.ndarray, conditions: np.ndarray) -> np.ndarray:
        weights = self._kernels(prefixes, conditions)[0] @ self._inverses
        return self._combine(prefixes, weights, self._errors.sum(axis=-1, keepdims=True))

    def left_out(self) -> np.ndarray:
        """The forecast of each training case by all the others."""
        others = self._errors.sum(axis=-1, keepdims=True) - self._errors
        return self._combine(self._prefixes, self._left_out, np.maximum(others, 1e-12))

    def _combine(self, prefixes: np.ndarray, weights: np.ndarray, errors: np.ndarray) -> np.ndarray:
        trust = (errors.min(axis=1, keepdims=True) / errors) ** (len(self._prefixes) / 2)
        trust /= trust.sum(axis=1, keepdims=True)
        blended = np.einsum("fkq,kqc->fqc", trust, weights, optimize=True)
        learned = (blended @ self._remainder.transpose(2, 0, 1)).transpose(1, 2, 0)
        return learned + self._carried(prefixes)

    def _carried(self, prefixes: np.ndarray) -> np.ndarray:
        """The last observed value, fading. The mean case's own part of it cancels out."""
        ahead = np.arange(1, self._futures.shape[1] + 1)[:, None] / self._length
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
            kernels.append(width**2 * np.exp(-distance / width**2) + 1e4)  # 1e4: a free mean
            ridges.append(ridge)
        return np.array(kernels), np.array(ridges)


def distances(
    prefixes: np.ndarray, known: np.ndarray, shares: np.ndarray, length: int
) -> tuple[np.ndarray, np.ndarray]:
    """Squared distances to the known cases, in the plain features and in the size shares.

    Recent steps count most. Each is scaled so that two known cases are 1 apart on average.
    """
    recency = np.exp(np.arange(-known.shape[1], 0) / (MEMORY * length))[:, None]
    a, b = (gaussian_filter1d(p, 0.01 * length, 1, mode="nearest") for p in (prefixes, known))
    variance = (b.var(axis=0) * recency).sum(axis=0)
    variance = np.where(shares, variance[shares].sum(), variance * (~shares).sum())
    weight = np.sqrt(recency / (2 * variance + 1e-9 * recency.sum()))

    def between(columns: np.ndarray) -> np.ndarray:
        flat = ((p * weight)[..., columns].reshape(len(p), -1) for p in (a, b))
        return cdist(*flat, "sqeuclidean")

    return between(~shares), between(shares)
