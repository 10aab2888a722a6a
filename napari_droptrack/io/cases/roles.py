"""Which column of a case holds what."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from napari_droptrack.forecast.data.features import name_key
from napari_droptrack.io.cases.tables import Table, as_numbers
from napari_droptrack.support.errors import InputError

TIMES = ("time", "t", "flow-time", "flowtime", "times", "timestamp", "datetime", "date")
STEPS = ("step", "timestep", "frame", "iteration")
_DROP_NUMBERS = ("regionid", "id", "index", "drop", "label", "j", "tag")
_VOLUMES = ("volume", "volumes", "vol", "dropvolume")
_BASILISK = {"time": "2", "volume": "4"}

ColumnRoles = Mapping[str, str]  # time, volume, count or area: the file's name or number for it


class Roles(NamedTuple):
    time: str
    volume: str | None  # of single drops
    number: str | None  # of each drop within its step


def parse_columns(text: str | None) -> ColumnRoles:
    """Read "time=2,volume=Volume"."""
    pairs = [part.partition("=") for part in (text or "").split(",") if part.strip()]
    columns = {role.strip().lower(): name.strip() for role, _, name in pairs}
    if not all(columns.values()) or set(columns) - {"time", "volume", "count", "area"}:
        raise InputError(
            f"cannot read {text!r}: give time=, volume=, count= or area= a column each"
        )
    return columns


def bare(name: str) -> str:
    """Without a unit in brackets, gnuplot's 2: before it, or ParaView's :0 after it.

    A capital T stays one: it is usually a temperature.
    """
    if re.fullmatch(r"T *([(\[] *[°o]? *[KCF] *[)\]])?", name):
        return "T"
    return name_key(re.sub(r"^\d+:|(:0)? *([(\[].*[)\]])?$", "", name))


def assigned(table: Table, columns: ColumnRoles) -> tuple[Table, Roles]:
    """The table with ND and IA so named, and its other roles."""
    if len(lone := _lone_column(table)) == 1 and "time" not in columns:
        table = _with_steps(replace(table, cells=table.cells[lone]), columns)
        columns = {}
    names = list(table.cells)
    if not table.has_header and not columns:
        if len(names) not in (6, 7) or not _counts_drops(table, "3"):
            raise InputError("has no header; name its columns by number, as in time=2,volume=4")
        columns = _BASILISK
    found = {}
    for role, wanted in columns.items():
        numbered = {str(number): name for number, name in enumerate(names, start=1)}
        if (name := (numbered | {name_key(n): n for n in names}).get(name_key(wanted))) is None:
            raise InputError(f"has no column {wanted!r} for {role}; it has {', '.join(names)}")
        found[role] = name

    def first(known: Sequence[str]) -> str | None:
        return next((name for key in known for name in names if bare(name) == key), None)

    days = first(["date"])
    order = [*TIMES, *STEPS, "T"]
    if days and not table.cells[days].is_unique:  # several steps in one day
        order.sort(key="date".__eq__)
    if (time := found.get("time") or first(order)) is None:
        raise InputError(
            f"has no time or step column among {', '.join(names)}; name it, as in time=1"
        )
    number = "3" if not table.has_header and found == _BASILISK else first(_DROP_NUMBERS)
    number = number if number and _numbers_drops(table, time, number) else None
    volume = found.get("volume") or first([*_VOLUMES, *["v"] * bool(number)])
    if volume and "volume" not in found and not number:
        # Once per time, a bare number is a feature such as a total volume, not one drop.
        lists = table.cells[volume].str.startswith("[").any()
        volume = volume if lists or _has_rows_of_drops(table, time, volume) else None
    renamed = {
        found[role]: name for role, name in (("count", "ND"), ("area", "IA")) if role in found
    }
    units = table.units | {name: table.unit(own) for own, name in renamed.items()}
    table = replace(table, cells=table.cells.rename(columns=renamed), units=units)
    return table, Roles(time, volume, number)


def _lone_column(table: Table) -> list[str]:
    """The one column of numbers, if there is no other and no time."""
    names = list(table.cells)
    if len(names) > 1 and (not table.has_header or {*map(bare, names)} & {*TIMES, *STEPS, "T"}):
        return []
    with_digits = [name for name in names if table.cells[name].str.contains(r"\d").any()]
    return names if len(names) == 1 else with_digits


def _with_steps(table: Table, columns: ColumnRoles) -> Table:
    """A lone column has a row per step. Whole numbers with no name are counts of drops."""
    (name,) = table.cells
    if bare(name) in (*TIMES, *STEPS, *_VOLUMES) or set(columns) - {"count", "area"}:
        raise InputError(f"has the one column {name}, but needs the times and what they belong to")
    if table.has_header and re.fullmatch(
        r"(?i)-?inf\w*|n/?a|(DIV|NAME|NUM|REF|VALUE)\b.*[!?]|.* [\d.]+", name
    ):
        raise InputError(f"{name!r} above its lone column is neither a name nor a number")
    lines = table.cells.index
    if len(lines) > 2 and (skips := np.diff(lines) > np.diff(lines).min()).any():
        raise InputError(f"line {lines[skips.argmax()] + 1} is empty, so a step may be missing")
    if "area" in columns:
        name = "IA"
    elif columns or bare(name) in ("count", "counts"):
        name = "ND"
    elif not table.has_header:
        if (table.numbers(name) % 1).any():
            raise InputError("has a lone column that holds no counts; write its name above it")
        name = "ND"
    cells = table.cells.set_axis([name], axis=1)
    cells.insert(0, "step", np.arange(len(cells)).astype(str))
    return replace(table, cells=cells, has_header=True)


def _numbers_drops(table: Table, time: str, column: str) -> bool:
    """The column tells apart rows of one time, and does not just count the file's rows."""
    cells = table.cells
    same_time = cells[time] == cells[time].shift()
    differs = cells[column] != cells[column].shift()
    if not table.holds_numbers(column) or cells[column].is_unique:
        return False
    if same_time.any():
        return bool(
            differs[same_time].any() and (same_time.mean() > 0.2 or _counts_drops(table, column))
        )
    return bare(column) in ("regionid", "3") or (bare(column) == "j" and not differs[1:].any())


def _has_rows_of_drops(table: Table, time: str, volume: str) -> bool:
    """Times repeat all along, or from where one drop has broken into parts."""
    repeats = (table.cells[time] == table.cells[time].shift()).to_numpy()
    if repeats.mean() > 0.2:
        return True
    rows = np.flatnonzero(repeats[2:])[:1] + 2
    parts = as_numbers(table.cells[volume])
    if (parts[rows] + parts[rows - 1] < 1.2 * parts[rows - 2]).any():
        return True
    # A restart writes much the same value again, and the drops of one step differ.
    unlike = np.abs(np.diff(parts))[repeats[1:]] > 0.1 * parts[1:][repeats[1:]]
    return bool(len(unlike) > 3 and unlike.mean() > 0.5)


def _counts_drops(table: Table, column: str) -> bool:
    """It rises by one from row to row, and starts over with each step."""
    index = as_numbers(table.cells[column])
    counts = (np.diff(index) == 1) | (index[1:] == index[0])
    return bool(index[0] % 1 == 0 and counts.sum() >= 0.95 * len(counts))
