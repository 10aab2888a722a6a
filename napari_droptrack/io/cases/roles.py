"""Decide which columns of a solver's table hold the time, the drops' volumes and their ids.

A table has either a row per step (one output time), or a row per drop. Both kinds can repeat a
time, since a restarted solver writes some steps again. A file without a header has the column
names "1", "2", and so on.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from napari_droptrack.forecast.data.features import name_key
from napari_droptrack.io.cases.tables import Table, as_numbers
from napari_droptrack.support.errors import InputError

TIME_COLUMNS = (
    "time",
    "t",
    "flow-time",
    "flowtime",
    "times",
    "timestamp",
    "datetime",
    "measurementdatetime",
    "measurementdateandtime",
    "date",
)
STEP_COLUMNS = ("step", "timestep", "frame", "iteration")
PLANAR_VOLUME_COLUMN = "volumeperdepth"
GEOMETRIES = ("3d", "planar", "axisymmetric")
_DIAMETER_COLUMNS = ("diameter", "dropdiameter", "dropletdiameter", "equivalentdiameter", "d")
_AREA_COLUMNS = ("ia", "area", "surfacearea")
_DROP_ID_COLUMNS = ("regionid", "id", "index", "drop", "label", "j", "tag")
_VOLUME_COLUMNS = ("volume", "volumes", "vol", "dropvolume", PLANAR_VOLUME_COLUMN)
# The Basilisk solver's usual table of drops has no header, and always the same columns.
_BASILISK_COLUMNS = {"time": "2", "volume": "4"}
_BASILISK_DROP_ID = "3"
_BASILISK_COLUMN_COUNTS = (6, 7)  # in 2-D and in 3-D
_TIME_KEYS = (*TIME_COLUMNS, *STEP_COLUMNS, "T")  # in order of preference
_STANDARD_NAMES = {"count": "ND", "area": "IA"}
# A first row like these is a broken value, and no header.
_BROKEN_VALUE = re.compile(
    r"-?inf\w*|n/?a"  # infinity, or N/A
    r"|(DIV|NAME|NUM|REF|VALUE)\b.*[!?]"  # a spreadsheet's error, without its #
    r"|.* [\d.]+",  # text and a number
    re.IGNORECASE,
)

MAX_RESTART_ROW_SHARE = 0.2  # if more of the rows repeat a time, restarts cannot explain them
MAX_RESTART_CHANGE = 0.1  # the share by which a value may differ when a restart writes it again
MIN_REPEATS_TO_JUDGE = 4  # fewer repeated times do not show whether their values tend to differ
MAX_BREAKUP_VOLUME_RATIO = 1.2  # two fragments hold at most this × the volume of their parent
MIN_COUNTING_SHARE = 0.95  # of the rows, in a column that numbers each step's drops

ColumnRoles = Mapping[str, str]  # time, volume, count or area: the file's name or number for it


class Roles(NamedTuple):
    """The name of the column that has each role."""

    time: str
    volume: str | None  # of single drops
    drop_id: str | None  # numbers the drops within each step
    is_2d_log: bool = False  # whether it is Basilisk's table of a planar or an axisymmetric run
    has_diameters: bool = False  # whether the column `volume` holds the drops' diameters instead
    area: str | None = None  # in a table with a row per drop


def parse_columns(text: str | None) -> ColumnRoles:
    """Parse the option that names columns, as in "time=2,volume=Volume"."""
    pairs = [part.partition("=") for part in (text or "").split(",") if part.strip()]
    columns = {role.strip().lower(): name.strip() for role, _, name in pairs}
    if columns.get("geometry", "3d") not in GEOMETRIES:
        raise InputError(f"cannot read {text!r}: geometry is one of {', '.join(GEOMETRIES)}")
    if columns.get("classes", "no") != "no":
        raise InputError(
            f"cannot read {text!r}: size classes are found, or with classes=no are not"
        )
    roles = {"time", "volume", "count", "area", "geometry", "classes"}
    if not all(columns.values()) or set(columns) - roles:
        raise InputError(
            f"cannot read {text!r}: give time=, volume=, count= or area= a column each"
        )
    return columns


def column_key(name: str) -> str:
    """Return a header's name for matching, without a unit, gnuplot's "2:" or ParaView's ":0".

    A capital T keeps its case, since it is usually a temperature and not the time.
    """
    if re.fullmatch(r"T *([(\[] *[°o]? *[KCF] *[)\]])?", name):  # such as T, T (K) or T [°C]
        return "T"
    return name_key(re.sub(r"^\d+:|(:0)? *([(\[].*[)\]])?$", "", name))


def assign_roles(table: Table, columns: ColumnRoles) -> tuple[Table, Roles]:
    """Find each role's column, from those that the user named or else from the table itself.

    In the returned table, the drop count is renamed to ND and the interfacial area to IA.
    """
    only_column = _find_only_column(table)
    if only_column is not None and "time" not in columns:
        table = _add_step_column(replace(table, cells=table.cells[[only_column]]), columns)
        columns = {}  # the column now has its standard name
    names = list(table.cells)
    if not table.has_header and not columns:
        has_basilisk_width = len(names) in _BASILISK_COLUMN_COUNTS
        if not (has_basilisk_width and _counts_up_within_steps(table, _BASILISK_DROP_ID)):
            raise InputError("has no header; name its columns by number, as in time=2,volume=4")
        columns = _BASILISK_COLUMNS
    chosen = _resolve_columns(names, columns)
    time = chosen.get("time") or _time_column(table)

    is_basilisk = not table.has_header and chosen == _BASILISK_COLUMNS
    drop_id = _BASILISK_DROP_ID if is_basilisk else _find_column(names, _DROP_ID_COLUMNS)
    if drop_id and not _holds_drop_ids(table, time, drop_id):
        drop_id = None
    volume = chosen.get("volume") or _volume_column(table, time, has_drop_ids=bool(drop_id))

    new_names = {chosen[role]: name for role, name in _STANDARD_NAMES.items() if role in chosen}
    units = table.units | {new: table.unit(old) for old, new in new_names.items()}
    table = replace(table, cells=table.cells.rename(columns=new_names), units=units)
    is_2d_log = (is_basilisk or drop_id == "j") and len(names) == _BASILISK_COLUMN_COUNTS[0]
    diameter = None if volume else _find_column(names, _DIAMETER_COLUMNS)
    if (
        diameter
        and diameter in table.cells
        and (drop_id or _has_rows_of_drops(table, time, diameter))
    ):
        # Beside a diameter, a plain "area" is that of the drop's outline in a picture.
        area = _find_column(list(table.cells), ["ia", "surfacearea"])
        return table, Roles(time, diameter, drop_id, has_diameters=True, area=area)
    area = _find_column(list(table.cells), _AREA_COLUMNS)
    return table, Roles(time, volume, drop_id, is_2d_log, area=area)


def _resolve_columns(names: Sequence[str], columns: ColumnRoles) -> dict[str, str]:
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
    keys = list(_TIME_KEYS)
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


def _volume_column(table: Table, time: str, has_drop_ids: bool) -> str | None:
    """Return the column that holds the volumes of single drops, if there is one."""
    names = list(table.cells)
    if has_drop_ids:
        return _find_column(names, (*_VOLUME_COLUMNS, "v"))  # without ids, v could be a speed
    volume = _find_column(names, _VOLUME_COLUMNS)
    if volume is None:
        return None
    # A column with one number per time is a feature, such as the total volume, and not drops.
    has_lists = table.cells[volume].str.startswith("[").any()
    return volume if has_lists or _has_rows_of_drops(table, time, volume) else None


def _find_only_column(table: Table) -> str | None:
    """Return the table's only column, or its only column of numbers if it has no time."""
    names = list(table.cells)
    if len(names) == 1:
        return names[0]
    if not table.has_header or _find_column(names, _TIME_KEYS):
        return None
    with_digits = [name for name in names if table.cells[name].str.contains(r"\d").any()]
    return with_digits[0] if len(with_digits) == 1 else None


def _add_step_column(table: Table, columns: ColumnRoles) -> Table:
    """Number the rows of a lone column as steps. Whole numbers with no name are drop counts."""
    (name,) = table.cells
    needs_others = column_key(name) in (*TIME_COLUMNS, *STEP_COLUMNS, *_VOLUME_COLUMNS)
    if needs_others or set(columns) - {"count", "area"}:
        raise InputError(f"has the one column {name}, but needs the times and what they belong to")
    if table.has_header and _BROKEN_VALUE.fullmatch(name):
        raise InputError(f"{name!r} above its lone column is neither a name nor a number")
    _check_no_row_is_missing(table)
    if "area" in columns:
        name = "IA"
    elif columns or column_key(name) in ("count", "counts"):
        name = "ND"
    elif not table.has_header:
        has_fractions = (table.numbers(name) % 1).any()
        if has_fractions:
            raise InputError("has a lone column that holds no counts; write its name above it")
        name = "ND"
    cells = table.cells.set_axis([name], axis=1)
    cells.insert(0, "step", np.arange(len(cells)).astype(str))
    return replace(table, cells=cells, has_header=True)


def _check_no_row_is_missing(table: Table) -> None:
    """Refuse a table whose rows are not evenly spaced among the file's lines."""
    lines = table.cells.index
    gaps = np.diff(lines)
    if len(gaps) > 1 and gaps.max() > gaps.min():
        row_before_gap = (gaps > gaps.min()).argmax()
        empty_line = lines[row_before_gap] + 1
        raise InputError(f"line {empty_line} is empty, so a step may be missing")


def _holds_drop_ids(table: Table, time: str, column: str) -> bool:
    """Return whether a column tells apart rows of one time, and does not just count all rows."""
    cells = table.cells
    if not table.holds_numbers(column) or cells[column].is_unique:
        return False
    repeats_time = cells[time] == cells[time].shift()
    differs = cells[column] != cells[column].shift()
    if repeats_time.any():
        if not differs[repeats_time].any():
            return False
        too_many_for_restarts = bool(repeats_time.mean() > MAX_RESTART_ROW_SHARE)
        return too_many_for_restarts or _counts_up_within_steps(table, column)
    # With one drop at each time, only the name that ParaView or Basilisk gives the column can tell.
    key = column_key(column)
    if key == "j":  # Basilisk's name: a lone drop always has the same number
        return not differs[1:].any()
    return key in ("regionid", _BASILISK_DROP_ID)


def _has_rows_of_drops(table: Table, time: str, volume: str) -> bool:
    """Return whether repeated times come from several drops in a step, and not from restarts."""
    repeats_time = (table.cells[time] == table.cells[time].shift()).to_numpy()
    if repeats_time.mean() > MAX_RESTART_ROW_SHARE:
        return True
    volumes = as_numbers(table.cells[volume])
    repeating_rows = np.flatnonzero(repeats_time)
    with_two_rows_above = repeating_rows[repeating_rows >= 2]
    if len(with_two_rows_above):
        # Where one drop first breaks up, the two rows together hold no more than the row before.
        row = with_two_rows_above[0]
        parent, first_fragment, second_fragment = volumes[row - 2 : row + 1]
        if first_fragment + second_fragment < MAX_BREAKUP_VOLUME_RATIO * parent:
            return True
    # A restart writes much the same value again, while most drops of one step differ.
    changes = np.abs(np.diff(volumes)) > MAX_RESTART_CHANGE * volumes[1:]
    changes_at_repeats = changes[repeats_time[1:]]
    return bool(len(changes_at_repeats) >= MIN_REPEATS_TO_JUDGE and changes_at_repeats.mean() > 0.5)


def _counts_up_within_steps(table: Table, column: str) -> bool:
    """Return whether a column of whole numbers nearly always rises by one or starts over."""
    numbers = as_numbers(table.cells[column])
    is_whole = numbers[0] % 1 == 0
    rises_by_one = np.diff(numbers) == 1
    starts_over = numbers[1:] == numbers[0]
    counts_on = rises_by_one | starts_over
    return bool(is_whole and counts_on.sum() >= MIN_COUNTING_SHARE * len(counts_on))
