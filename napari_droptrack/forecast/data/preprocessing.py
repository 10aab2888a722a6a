"""Smooth and scale time series before a forecast model sees them.

A case is one simulation run, as a (steps, features) array.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.signal import savgol_filter

MAX_LINEAR_RATIO = 4  # a feature whose case means differ by a larger factor gets an arcsinh scale


def smooth(values: np.ndarray, method: str, window: int) -> np.ndarray:
    """Smooth each column of (steps, features) by a moving average, Savitzky-Golay or LOWESS."""
    window = min(window, len(values))
    if method == "none" or window < 3 or values.size == 0:
        return values
    if method == "moving-average":
        return pd.DataFrame(values).rolling(window, center=True, min_periods=1).mean().to_numpy()
    if method == "savitzky-golay":
        odd_window = window if window % 2 else window - 1
        return savgol_filter(values, odd_window, polyorder=min(3, odd_window - 2), axis=0)
    from statsmodels.nonparametric.smoothers_lowess import lowess

    steps = np.arange(len(values))
    fraction = window / len(values)
    columns = [lowess(column, steps, fraction, it=0, return_sorted=False) for column in values.T]
    return np.column_stack(columns)


@dataclass(frozen=True)
class Scaler:
    """Min-max scaling to 0..1, with one `knee`, `low` and `span` per feature.

    A positive feature that spans a wide range is first transformed to knee · arcsinh(x / knee),
    which is linear below the knee and logarithmic above it.
    """

    knee: np.ndarray  # infinite for a feature that is not transformed
    low: np.ndarray
    span: np.ndarray

    @classmethod
    def fit(cls, cases: Sequence[np.ndarray], keep_unscaled: np.ndarray | None = None) -> "Scaler":
        """Fit the scaling to these cases, except for the features marked in `keep_unscaled`."""
        pooled = np.concatenate(cases)
        if keep_unscaled is None:
            keep_unscaled = np.zeros(pooled.shape[1], bool)
        case_means = np.array([case.mean(axis=0) for case in cases])
        smallest, largest = case_means.min(axis=0), case_means.max(axis=0)
        is_positive = (smallest > 0) & (pooled.min(axis=0) >= 0)
        is_wide = largest > MAX_LINEAR_RATIO * smallest
        knee = np.where(is_positive & is_wide & ~keep_unscaled, smallest / 2, np.inf)
        transformed = _apply_with_knee(pooled, knee, np.arcsinh)
        low = transformed.min(axis=0)
        span = np.ptp(transformed, axis=0)
        span_if_constant = np.where(low == 0, 1, np.abs(low))
        span = np.where(span > 0, span, span_if_constant)
        return cls(knee, np.where(keep_unscaled, 0, low), np.where(keep_unscaled, 1, span))

    def scale(self, values: np.ndarray) -> np.ndarray:
        return (_apply_with_knee(values, self.knee, np.arcsinh) - self.low) / self.span

    def unscale(self, values: np.ndarray) -> np.ndarray:
        return _apply_with_knee(values * self.span + self.low, self.knee, _bounded_sinh)


def _bounded_sinh(values: np.ndarray) -> np.ndarray:
    return np.sinh(values.clip(-50, 50))  # the clip prevents an overflow


def _apply_with_knee(values: np.ndarray, knee: np.ndarray, function: Callable) -> np.ndarray:
    """Apply knee · function(value / knee) to the features that have a finite knee."""
    result = np.array(values, float)
    has_knee = np.isfinite(knee)
    result[..., has_knee] = knee[has_knee] * function(result[..., has_knee] / knee[has_knee])
    return result
