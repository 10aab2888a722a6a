"""Recognise what a solver had not finished writing: at the end of a file, or before a restart."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from napari_droptrack.io.cases.tables import Table, as_numbers

RECENT_STEPS = 10  # this many rows or steps show how much a value usually changes
SUDDEN_CHANGE_RATIO = 3.0  # a sudden change exceeds the largest recent one by this factor


def has_cut_line(table: Table) -> bool:
    """Return whether the last line is only partly written.

    A whole last line often lacks its line end, so the cells themselves must show the cut.
    """
    last, before = table.cells.iloc[-1], table.cells.iloc[-RECENT_STEPS - 1 : -1]
    if any(cell.startswith("[") and not cell.endswith("]") for cell in last):
        return True
    if table.ends_line:
        return False
    if ((last == "") & (before != "").all()).any():
        return True
    column = last.index[last != ""][-1]
    return _is_cut_number(last[column], before[column].tolist())


def _is_cut_number(text: str, before: list[str]) -> bool:
    """Return whether a number is far from those before it, but would be near with more digits."""
    values = as_numbers(before)
    if len(values) == 0 or np.isnan(values).any():
        return False
    (value,) = as_numbers([text])
    if np.isnan(value):
        return not text.strip("+-.,0123456789eE")
    _, mark, exponent = before[-1].lower().partition("e")
    endings = [before[-1][len(text) :], mark + exponent, exponent[-1:]]
    endings += [digit * count for digit in "059" for count in range(1, 8)]
    completions = as_numbers([text + ending for ending in endings])
    change_if_completed = np.nanmin(np.abs(completions - values[-1]))
    recent_change = np.abs(np.diff(values)).max(initial=0)
    return abs(value - values[-1]) > SUDDEN_CHANGE_RATIO * max(recent_change, change_if_completed)


def broken_rows_before_restarts(table: Table, time: str, row_per_drop: bool) -> np.ndarray:
    """Mark the broken rows after which time starts over, as when a killed run was restarted."""
    cells = table.cells
    times = as_numbers(cells[time])
    replaced = np.zeros(len(times), bool)
    if (np.diff(times) > 0).all():
        return replaced
    broken = np.isnan(times) | cells.index.isin(list(table.overlong))
    for _, column in cells.items():
        if column.iloc[0].startswith("[") or column.iloc[-1].startswith("["):
            broken |= (column.str.startswith("[") != column.str.endswith("]")) | (column == "")
        else:
            is_number = np.isfinite(as_numbers(column))
            if is_number.mean() > 0.5:
                broken |= ~is_number
    stretches, _ = ndimage.label(broken)
    for (rows,) in ndimage.find_objects(stretches):
        if rows.start == 0 or rows.stop == len(times):
            continue
        before, first, after = times[rows.start - 1], times[rows.start], times[rows.stop]
        went_back = after < before
        is_written_again = before < first and after <= first
        step_goes_on = row_per_drop and after == first
        replaced[rows] = went_back or (is_written_again and not step_goes_on)
    return replaced


def has_cut_step(steps: Sequence[np.ndarray]) -> bool:
    """Return whether the last step's rows suddenly hold too few drops or too little volume."""
    recent = steps[-RECENT_STEPS - 2 :]
    if len(recent) < 4 or len(recent[-1]) >= len(recent[-2]):
        return False
    totals = np.array([step.sum() for step in recent])
    lost_volume = -np.diff(totals)
    if lost_volume[-1] > SUDDEN_CHANGE_RATIO * np.abs(lost_volume[:-1]).max() + 1e-3 * totals[-2]:
        return True
    # If one body of bulk liquid holds nearly all the volume, only the count shows the cut.
    lost_drops = -np.diff([len(step) for step in recent])
    return bool(lost_drops[-1] > SUDDEN_CHANGE_RATIO * (np.abs(lost_drops[:-1]).max() + 1))
