"""Decide which columns of a case's table hold the time, the drops' volumes and their ids."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from napari_droptrack.forecast.data.features import name_key
from napari_droptrack.io.cases.tables import Table, as_numbers
from napari_droptrack.support.errors import InputError

TIME_COLUMNS = ("time", "t", "flow-time", "flowtime", "times", "timestamp", "datetime", "date")
STEP_COLUMNS = ("step", "timestep", "frame", "iteration")
_DROP_ID_COLUMNS = ("regionid", "id", "index", "drop", "label", "j", "tag")
_VOLUME_COLUMNS = ("volume", "volumes", "vol", "dropvolume")
# The Basilisk solver's usual table of drops has no header. Counted from 1, its columns 2, 3 and 4
# hold the time, the drop's id and its volume.
_BASILISK_COLUMNS = {"time": "2", "volume": "4"}
MAX_RESTART_ROW_SHARE = 0.2  # if more of the rows repeat a time, restarts cannot explain them

ColumnRoles = Mapping[str, str]  # time, volume, count or area: the file's name or number for it


class Roles(NamedTuple):
    time: str
    volume: str | None  # of single drops
    drop_id: str | None  # numbers the drops within each step


def parse_columns(text: str | None) -> ColumnRoles:
    """Parse the option that names columns, as in "time=2,volume=Volume"."""
    pairs = [part.partition("=") for part in (text or "").split(",") if part.strip()]
    columns = {role.strip().lower(): name.strip() for role, _, name in pairs}
    if not all(columns.values()) or set(columns) - {"time", "volume", "count", "area"}:
        raise InputError(
            f"cannot read {text!r}: give time=, volume=, count= or area= a column each"
        )
    return columns


def column_key(name: str) -> str:
    """Return a header's name for matching, without a unit, gnuplot's "2:" or ParaView's ":0".

    A capital T keeps its case, since it is usually a temperature and not the time.
    """
    if re.fullmatch(r"T *([(\[] *[°o]? *[KCF] *[)\]])?", name):
        return "T"
    return name_key(re.sub(r"^\d+:|(:0)? *([(\[].*[)\]])?$", "", name))


def assign_roles(table: Table, columns: ColumnRoles) -> tuple[Table, Roles]:
    """Find each role's column, from those that the user named or else from the table itself.

    In the returned table, the drop count is renamed to ND and the interfacial area to IA.
    """
    lone = _lone_column(table)
    if lone is not None and "time" not in columns:
        table = _with_step_column(replace(table, cells=table.cells[[lone]]), columns)
        columns = {}
    names = list(table.cells)
    if not table.has_header and not columns:
        if len(names) not in (6, 7) or not _counts_up_within_steps(table, "3"):
            raise InputError("has no header; name its columns by number, as in time=2,volume=4")
        columns = _BASILISK_COLUMNS
    chosen = _chosen_columns(names, columns)
    time = chosen.get("time") or _time_column(table)

    is_basilisk = not table.has_header and chosen == _BASILISK_COLUMNS
    drop_id = "3" if is_basilisk else _find_column(names, _DROP_ID_COLUMNS)
    if drop_id and not _holds_drop_ids(table, time, drop_id):
        drop_id = None
    volume_keys = (*_VOLUME_COLUMNS, "v") if drop_id else _VOLUME_COLUMNS  # v could be a speed
    volume = chosen.get("volume") or _find_column(names, volume_keys)
    if volume and "volume" not in chosen and not drop_id:
        # A column with one number per time is a feature, such as the total volume, and not drops.
        has_lists = table.cells[volume].str.startswith("[").any()
        if not has_lists and not _has_rows_of_drops(table, time, volume):
            volume = None

    new_names = {
        chosen[role]: name for role, name in (("count", "ND"), ("area", "IA")) if role in chosen
    }
    units = table.units | {new: table.unit(old) for old, new in new_names.items()}
    table = replace(table, cells=table.cells.rename(columns=new_names), units=units)
    return table, Roles(time, volume, drop_id)


def _chosen_columns(names: Sequence[str], columns: ColumnRoles) -> dict[str, str]:
    """Return the header's name for each column that the user gave by its name or number."""
    by_key = {str(number): name for number, name in enumerate(names, start=1)}
    by_key |= {name_key(name): name for name in names}
    for role, wanted in columns.items():
        if name_key(wanted) not in by_key:
            raise InputError(f"has no column {wanted!r} for {role}; it has {', '.join(names)}")
    return {role: by_key[name_key(wanted)] for role, wanted in columns.items()}


def _find_column(names: Sequence[str], keys: Sequence[str]) -> str | None:
    """Return the column that matches the earliest of these keys, if any does."""
    return next((name for key in keys for name in names if column_key(name) == key), None)


def _time_column(table: Table) -> str:
    names = list(table.cells)
    keys = [*TIME_COLUMNS, *STEP_COLUMNS, "T"]
    date = _find_column(names, ["date"])
    if date and not table.cells[date].is_unique:  # with several steps a day, it is the last resort
        keys.remove("date")
        keys.append("date")
    time = _find_column(names, keys)
    if time is None:
        raise InputError(
            f"has no time or step column among {', '.join(names)}; name it, as in time=1"
        )
    return time


def _lone_column(table: Table) -> str | None:
    """Return the table's only column, or its only column of numbers if it has no time."""
    names = list(table.cells)
    if len(names) == 1:
        return names[0]
    if not table.has_header or _find_column(names, [*TIME_COLUMNS, *STEP_COLUMNS, "T"]):
        return None
    with_digits = [name for name in names if table.cells[name].str.contains(r"\d").any()]
    return with_digits[0] if len(with_digits) == 1 else None


def _with_step_column(table: Table, columns: ColumnRoles) -> Table:
    """Number the rows of a lone column as steps. Whole numbers with no name are drop counts."""
    (name,) = table.cells
    needs_others = column_key(name) in (*TIME_COLUMNS, *STEP_COLUMNS, *_VOLUME_COLUMNS)
    if needs_others or set(columns) - {"count", "area"}:
        raise InputError(f"has the one column {name}, but needs the times and what they belong to")
    broken_value = r"(?i)-?inf\w*|n/?a|(DIV|NAME|NUM|REF|VALUE)\b.*[!?]|.* [\d.]+"
    if table.has_header and re.fullmatch(broken_value, name):
        raise InputError(f"{name!r} above its lone column is neither a name nor a number")
    lines = table.cells.index
    gaps = np.diff(lines)
    if len(gaps) > 1 and gaps.max() > gaps.min():
        empty_line = lines[(gaps > gaps.min()).argmax()] + 1
        raise InputError(f"line {empty_line} is empty, so a step may be missing")
    if "area" in columns:
        name = "IA"
    elif columns or column_key(name) in ("count", "counts"):
        name = "ND"
    elif not table.has_header:
        if (table.numbers(name) % 1).any():
            raise InputError("has a lone column that holds no counts; write its name above it")
        name = "ND"
    cells = table.cells.set_axis([name], axis=1)
    cells.insert(0, "step", np.arange(len(cells)).astype(str))
    return replace(table, cells=cells, has_header=True)


def _holds_drop_ids(table: Table, time: str, column: str) -> bool:
    """Return whether a column tells apart rows of one time, and does not just count all rows."""
    cells = table.cells
    if not table.holds_numbers(column) or cells[column].is_unique:
        return False
    same_time = cells[time] == cells[time].shift()
    differs = cells[column] != cells[column].shift()
    if same_time.any():
        if not differs[same_time].any():
            return False
        too_many_for_restarts = bool(same_time.mean() > MAX_RESTART_ROW_SHARE)
        return too_many_for_restarts or _counts_up_within_steps(table, column)
    # With one drop at each time, only the name that ParaView or Basilisk gives the column can tell.
    key = column_key(column)
    return key in ("regionid", "3") or (key == "j" and not differs[1:].any())


def _has_rows_of_drops(table: Table, time: str, volume: str) -> bool:
    """Return whether repeated times come from several drops in a step, and not from restarts."""
    same_time = (table.cells[time] == table.cells[time].shift()).to_numpy()
    if same_time.mean() > MAX_RESTART_ROW_SHARE:
        return True
    volumes = as_numbers(table.cells[volume])
    if same_time[2:].any():
        # Where one drop first breaks up, the two rows together hold no more than the row before.
        row = same_time[2:].argmax() + 2
        if volumes[row] + volumes[row - 1] < 1.2 * volumes[row - 2]:
            return True
    # A restart writes much the same value again, while the drops of one step differ.
    differs = (np.abs(np.diff(volumes)) > 0.1 * volumes[1:])[same_time[1:]]
    return bool(len(differs) > 3 and differs.mean() > 0.5)


def _counts_up_within_steps(table: Table, column: str) -> bool:
    """Return whether a column of whole numbers nearly always rises by one or starts over."""
    numbers = as_numbers(table.cells[column])
    fits = (np.diff(numbers) == 1) | (numbers[1:] == numbers[0])
    return bool(numbers[0] % 1 == 0 and fits.sum() >= 0.95 * len(fits))
