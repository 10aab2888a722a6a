"""Bring features to about 0..1, using the training cases alone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

UNLIKE_MAGNITUDES = 4  # when typical cases differ by this factor, they differ by ratios


@dataclass(frozen=True)
class Scaler:
    knee: np.ndarray  # where a feature's scale turns logarithmic; infinite for a linear one
    low: np.ndarray
    span: np.ndarray

    @classmethod
    def of(cls, cases: Sequence[np.ndarray], unscaled: np.ndarray | None = None) -> "Scaler":
        """Fit to (steps, features) arrays, leaving the `unscaled` features as they are."""
        pooled = np.concatenate(cases)
        sizes = np.array([case.mean(axis=0) for case in cases])
        fixed = np.zeros(pooled.shape[1], bool) if unscaled is None else unscaled
        wide = (sizes.max(axis=0) > UNLIKE_MAGNITUDES * sizes.min(axis=0)) & (sizes.min(axis=0) > 0)
        knee = np.where(wide & (pooled.min(axis=0) >= 0) & ~fixed, sizes.min(axis=0) / 2, np.inf)
        bent = _bend(pooled, knee, np.arcsinh)
        low = bent.min(axis=0)
        span = np.ptp(bent, axis=0)
        span = np.where(span > 0, span, np.where(low == 0, 1, np.abs(low)))
        return cls(knee, np.where(fixed, 0, low), np.where(fixed, 1, span))

    def scale(self, values: np.ndarray) -> np.ndarray:
        return (_bend(values, self.knee, np.arcsinh) - self.low) / self.span

    def unscale(self, values: np.ndarray) -> np.ndarray:
        return _bend(values * self.span + self.low, self.knee, _bounded_sinh)


def _bounded_sinh(values: np.ndarray) -> np.ndarray:
    return np.sinh(values.clip(-50, 50))  # a band far out must stay finite


def _bend(values: np.ndarray, knee: np.ndarray, curve: Callable) -> np.ndarray:
    bent = np.array(values, float)
    curved = np.isfinite(knee)
    bent[..., curved] = knee[curved] * curve(bent[..., curved] / knee[curved])
    return bent
