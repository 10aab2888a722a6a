"""Recognise what a solver had not finished writing: at the end of a file, or before a restart.

A line or a step (all the rows of one output time) is "cut" if only its start was written. A cell
may hold a list in brackets, such as the volumes of all the drops in a step.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import ndimage

from napari_droptrack.io.cases.tables import Table, as_numbers

RECENT_STEPS = 10  # this many rows or steps show how much a value usually changes
SUDDEN_CHANGE_RATIO = 3.0  # a sudden change exceeds the largest recent one by this factor
MIN_LOST_VOLUME_SHARE = 1e-3  # a smaller loss of volume does not show that a step is cut
MIN_STEPS_TO_JUDGE = 4  # the last step, and three before it that show the usual change
MAX_MISSING_DIGITS = 7  # a cut number is completed with up to this many digits


def has_cut_line(table: Table) -> bool:
    """Return whether the last line is only partly written.

    A whole last line often lacks its line end, so the cells themselves must show the cut.
    """
    last_row = table.cells.iloc[-1]
    rows_before = table.cells.iloc[-RECENT_STEPS - 1 : -1]
    if any(cell.startswith("[") and not cell.endswith("]") for cell in last_row):
        return True
    if table.ends_line:
        return False
    is_usually_filled = (rows_before != "").all()
    if (is_usually_filled & (last_row == "")).any():
        return True
    last_filled = last_row.index[last_row != ""][-1]
    return _is_cut_number(last_row[last_filled], rows_before[last_filled].tolist())


def _is_cut_number(text: str, before: list[str]) -> bool:
    """Return whether a number is far from those before it, but would be near with more digits."""
    values = as_numbers(before)
    if len(values) == 0 or np.isnan(values).any():
        return False
    (value,) = as_numbers([text])
    if np.isnan(value):
        return not text.strip("+-.,0123456789eE")  # the start of a number, such as "1.5e-"
    completions = _completions(text, previous=before[-1])
    change_if_completed = np.nanmin(np.abs(completions - values[-1]))
    recent_change = np.abs(np.diff(values)).max(initial=0)
    return abs(value - values[-1]) > SUDDEN_CHANGE_RATIO * max(recent_change, change_if_completed)


def _completions(text: str, previous: str) -> np.ndarray:
    """Return numbers of which `text` could be the start, given the number in the row before."""
    _, letter_e, exponent = previous.lower().partition("e")
    # It may lack the rest of the previous number, its exponent, or the exponent's last digit.
    endings = [previous[len(text) :], letter_e + exponent, exponent[-1:]]
    # Or it may lack any digits. Runs of 0, 5 and 9 give the lowest, a middle and the highest value.
    endings += [digit * count for digit in "059" for count in range(1, MAX_MISSING_DIGITS + 1)]
    return as_numbers([text + ending for ending in endings])


def broken_rows_before_restarts(table: Table, time: str, row_per_drop: bool) -> np.ndarray:
    """Mark the broken rows after which time starts over, as when a killed run was restarted.

    `time` names the column of times. `row_per_drop` says whether a step may have several rows.
    """
    times = as_numbers(table.cells[time])
    is_replaced = np.zeros(len(times), bool)
    if (np.diff(times) > 0).all():
        return is_replaced
    # Judge each stretch of broken rows by the times before it, at its start and after it.
    stretches, _ = ndimage.label(np.isnan(times) | _has_broken_cells(table))
    for (rows,) in ndimage.find_objects(stretches):
        if rows.start == 0 or rows.stop == len(times):
            continue
        before, first_broken, after = times[rows.start - 1], times[rows.start], times[rows.stop]
        went_back = after < before
        is_written_again = before < first_broken and after <= first_broken
        step_goes_on = row_per_drop and after == first_broken  # the next drop, and no restart
        is_replaced[rows] = went_back or (is_written_again and not step_goes_on)
    return is_replaced


def _has_broken_cells(table: Table) -> np.ndarray:
    """Mark the rows that have too many cells, or lack a whole list or number where one belongs."""
    is_broken = table.cells.index.isin(list(table.overlong))
    for _, column in table.cells.items():
        holds_lists = column.iloc[0].startswith("[") or column.iloc[-1].startswith("[")
        if holds_lists:
            has_one_bracket = column.str.startswith("[") != column.str.endswith("]")
            is_broken |= (has_one_bracket | (column == "")).to_numpy()
        else:
            is_number = np.isfinite(as_numbers(column))
            if is_number.mean() > 0.5:  # a column of numbers, not of text
                is_broken |= ~is_number
    return is_broken


def has_cut_step(steps: Sequence[np.ndarray]) -> bool:
    """Return whether the last step suddenly has too few drops or too little volume.

    `steps` holds an array of drop volumes for each step.
    """
    recent = steps[-(RECENT_STEPS + 2) :]  # these have RECENT_STEPS changes before the last one
    if len(recent) < MIN_STEPS_TO_JUDGE:
        return False
    counts = [len(step) for step in recent]
    if counts[-1] >= counts[-2]:
        return False
    volumes = [step.sum() for step in recent]
    lost_volume, usual_change = _last_loss_and_usual_change(volumes)
    if lost_volume > SUDDEN_CHANGE_RATIO * usual_change + MIN_LOST_VOLUME_SHARE * volumes[-2]:
        return True
    # If one body of bulk liquid holds nearly all the volume, only the count shows the cut.
    lost_drops, usual_change = _last_loss_and_usual_change(counts)
    # Even a count that has been steady may change by one.
    return bool(lost_drops > SUDDEN_CHANGE_RATIO * (usual_change + 1))


def _last_loss_and_usual_change(values: Sequence[float]) -> tuple[float, float]:
    """Return by how much the last value fell, and the largest change up or down before that."""
    changes = np.diff(values)
    return -changes[-1], np.abs(changes[:-1]).max()


def without_planned_rows(table: Table, time: str) -> Table:
    """Leave out the last rows if they have only their times, as a lab's sheet has beforehand."""
    is_filled = (table.cells.drop(columns=time) != "").any(axis=1).to_numpy()
    return replace(table, cells=table.cells.iloc[: len(is_filled) - is_filled[::-1].argmax()])
