"""Recognise what a solver had not finished writing: at the end of a file, or before a restart."""

from collections.abc import Sequence

import numpy as np

from napari_droptrack.io.cases.tables import Table, as_numbers

RECENT = 10  # rows or steps, that show how much a value usually changes
SUDDEN = 3.0  # times the most that it has lately changed


def has_cut_line(table: Table) -> bool:
    """A complete last line with no line end is ordinary, so the cells must show the cut."""
    last, before = table.cells.iloc[-1], table.cells.iloc[-RECENT - 1 : -1]
    if any(cell.startswith("[") and not cell.endswith("]") for cell in last):
        return True
    if table.ends_line:
        return False
    if ((last == "") & (before != "").all()).any():
        return True
    column = last.index[last != ""][-1]
    return _is_cut_number(last[column], before[column].tolist())


def _is_cut_number(text: str, before: list[str]) -> bool:
    """It is far from those before it, and would be near them with more digits."""
    values = as_numbers(before)
    if len(values) == 0 or np.isnan(values).any():
        return False
    if np.isnan(value := as_numbers([text])[0]):
        return not text.strip("+-.,0123456789eE")
    _, mark, exponent = before[-1].lower().partition("e")
    endings = [before[-1][len(text) :], mark + exponent, exponent[-1:]]
    endings += [digit * count for digit in "059" for count in range(1, 8)]
    nearest = np.nanmin(np.abs(as_numbers([text + ending for ending in endings]) - values[-1]))
    jump = abs(value - values[-1])
    return jump > SUDDEN * max(np.abs(np.diff(values)).max(initial=0), nearest)


def replaced_damage(table: Table, time: str, row_per_drop: bool) -> np.ndarray:
    """Broken rows after which time starts over, as when a killed or diverged run was restarted."""
    cells = table.cells
    times = as_numbers(cells[time])
    if (np.diff(times) > 0).all():
        return np.zeros(len(times), bool)
    broken = np.isnan(times) | cells.index.isin(list(table.overlong))
    for _, own in cells.items():
        if own.iloc[0].startswith("[") or own.iloc[-1].startswith("["):
            broken |= (own.str.startswith("[") != own.str.endswith("]")) | (own == "")
        elif np.isfinite(values := as_numbers(own)).mean() > 0.5:
            broken |= ~np.isfinite(values)
    replaced = np.zeros(len(times), bool)
    for start, stop in np.flatnonzero(np.diff(broken, prepend=False, append=False)).reshape(-1, 2):
        if start > 0 and stop < len(times):
            went_back = times[stop] < times[start - 1]
            is_written_again = times[start - 1] < times[start] >= times[stop]
            step_goes_on = row_per_drop and times[start] == times[stop]
            replaced[start:stop] = went_back or (is_written_again and not step_goes_on)
    return replaced


def has_cut_step(steps: Sequence[np.ndarray]) -> bool:
    """With a row per drop: whether the last step suddenly lacks drops, or their volume."""
    recent = steps[-RECENT - 2 :]
    if len(recent) < 4 or len(recent[-1]) >= len(recent[-2]):
        return False
    counts = np.diff([len(step) for step in recent])
    totals = np.array([step.sum() for step in recent])
    lost = -np.diff(totals)
    if lost[-1] > SUDDEN * np.abs(lost[:-1]).max() + 1e-3 * totals[-2]:
        return True
    # Beside a pool, the drops have next to no volume.
    return bool(-counts[-1] > SUDDEN * (np.abs(counts[:-1]).max() + 1))
