"""The blanks that a table of features over time may have: no drop yet, or one missed value."""

import numpy as np
import pandas as pd


def _has_no_drop(table: pd.DataFrame) -> np.ndarray:
    """Mark the rows whose drop count is 0, as a column."""
    counts = [column for name, column in table.items() if str(name).casefold() == "nd"]
    return (counts[0].to_numpy() == 0 if counts else np.zeros(len(table), bool))[:, None]


def unexplained(table: pd.DataFrame, is_whole: bool) -> np.ndarray:
    """Mark the blanks that are neither. A missed value lies between two that are known.

    If the table is not the `whole` run, the value after its last row may still come.
    """
    is_missed = table.isna().to_numpy(bool) & ~_has_no_drop(table)
    is_alone = np.vstack([np.zeros(table.shape[1], bool), ~is_missed[:-1]])
    is_alone[-1] &= not is_whole
    return is_missed & ~is_alone


def filled(table: pd.DataFrame, times: np.ndarray) -> np.ndarray:
    """Return the values with 0 where there is no drop, and missed ones interpolated in time."""
    values = table.to_numpy(float, copy=True)
    values[np.isnan(values) & _has_no_drop(table)] = 0
    for column in values.T:
        is_missed = np.isnan(column)
        if is_missed.any():
            column[is_missed] = np.interp(times[is_missed], times[~is_missed], column[~is_missed])
    return values
