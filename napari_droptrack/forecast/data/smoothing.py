"""The paper's three smoothers. They see only the steps that they are given."""

import numpy as np
import pandas as pd
from scipy.signal import savgol_filter


def smooth(values: np.ndarray, method: str, window: int) -> np.ndarray:
    """Smooth each column of (steps, features)."""
    window = min(window, len(values))
    if method == "none" or window < 3 or values.size == 0:
        return values
    if method == "moving-average":
        return pd.DataFrame(values).rolling(window, center=True, min_periods=1).mean().to_numpy()
    if method == "savitzky-golay":
        odd = window - 1 + window % 2
        return savgol_filter(values, odd, min(3, odd - 2), axis=0)
    from statsmodels.nonparametric.smoothers_lowess import lowess

    steps = np.arange(len(values))
    share = window / len(values)
    columns = [lowess(column, steps, share, it=0, return_sorted=False) for column in values.T]
    return np.column_stack(columns)
