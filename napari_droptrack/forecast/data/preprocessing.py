"""Smooth and scale a case's features, without looking at any step that is yet to be forecast."""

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
    share = window / len(values)
    columns = [lowess(column, steps, share, it=0, return_sorted=False) for column in values.T]
    return np.column_stack(columns)


@dataclass(frozen=True)
class Scaler:
    """Min-max scaling to 0..1, after an arcsinh transform of features that span a wide range."""

    knee: np.ndarray  # the value at which the transform turns logarithmic; infinite if it is linear
    low: np.ndarray
    span: np.ndarray

    @classmethod
    def of(cls, cases: Sequence[np.ndarray], unscaled: np.ndarray | None = None) -> "Scaler":
        """Fit to (steps, features) arrays, leaving the `unscaled` features as they are."""
        pooled = np.concatenate(cases)
        if unscaled is None:
            unscaled = np.zeros(pooled.shape[1], bool)
        case_means = np.array([case.mean(axis=0) for case in cases])
        smallest, largest = case_means.min(axis=0), case_means.max(axis=0)
        is_positive = (smallest > 0) & (pooled.min(axis=0) >= 0)
        is_wide = largest > MAX_LINEAR_RATIO * smallest
        knee = np.where(is_positive & is_wide & ~unscaled, smallest / 2, np.inf)
        transformed = _transform(pooled, knee, np.arcsinh)
        low = transformed.min(axis=0)
        span = np.ptp(transformed, axis=0)
        span_if_constant = np.where(low == 0, 1, np.abs(low))
        span = np.where(span > 0, span, span_if_constant)
        return cls(knee, np.where(unscaled, 0, low), np.where(unscaled, 1, span))

    def scale(self, values: np.ndarray) -> np.ndarray:
        return (_transform(values, self.knee, np.arcsinh) - self.low) / self.span

    def unscale(self, values: np.ndarray) -> np.ndarray:
        return _transform(values * self.span + self.low, self.knee, _bounded_sinh)


def _bounded_sinh(values: np.ndarray) -> np.ndarray:
    return np.sinh(values.clip(-50, 50))  # even a very wide band must stay finite


def _transform(values: np.ndarray, knee: np.ndarray, function: Callable) -> np.ndarray:
    """Apply knee · function(value / knee) to the features that have a finite knee."""
    result = np.array(values, float)
    has_knee = np.isfinite(knee)
    result[..., has_knee] = knee[has_knee] * function(result[..., has_knee] / knee[has_knee])
    return result
