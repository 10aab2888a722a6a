"""Read cases: feature tables, lists of drop volumes, and tables with one row per drop."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from napari_droptrack.forecast.data import clock
from napari_droptrack.forecast.data.cases import Case
from napari_droptrack.forecast.data.features import name_key
from napari_droptrack.io.cases import companions, drops, unfinished
from napari_droptrack.io.cases.tables import Table, as_numbers, read_table
from napari_droptrack.io.files import reading, write_csv
from napari_droptrack.io.writing import PathLike, replacing
from napari_droptrack.support.errors import InputError

MOST_FEATURES = 200
_TIMES = ("time", "t", "flow-time", "flowtime", "times", "timestamp", "datetime", "date")
_STEPS = ("step", "timestep", "frame", "iteration")
_DROP_NUMBERS = ("regionid", "id", "index", "drop", "label")
_VOLUMES = ("volume", "volumes", "vol", "dropvolume")
_STANDARD = {"nd": "ND", "ndrops": "ND", "ia": "IA", "d32": "d32"}
_DATE = r"\d{4}-\d\d-\d\d"
_BASILISK = {"time": "2", "volume": "4"}

ColumnRoles = Mapping[str, str]  # time, volume, count or area: the file's name or number for it


def read_case(path: PathLike, columns: ColumnRoles | None = None) -> Case:
    path = Path(path)
    with reading(path, "a table"):
        whole = table = read_table(path)
        notes: tuple[str, ...] = ()
        if was_cut := unfinished.has_cut_line(whole):
            table = replace(whole, cells=whole.cells.iloc[:-1])
            notes = (f"line {whole.cells.index[-1]} looks half-written, and is left out",)
            if table.cells.empty:
                raise InputError("holds no whole line yet")
        table, time, volume = _mapped(table, columns or {})
        row_per_drop = volume is not None and not table.cells[volume].str.startswith("[").any()
        if (replaced := unfinished.replaced_damage(table, time, row_per_drop)).any():
            notes += (
                f"line {table.cells.index[replaced][0]} is broken, but a restart replaces it",
            )
            table = replace(table, cells=table.cells[~replaced])
        units = _units(table, time)
        if volume is None:
            features = _features(table, time, _ordered_times(table, time))
            return Case(path.stem, features, units=units, notes=notes)
        if not row_per_drop:
            volumes = [drops.volume_list(line, cell) for line, cell in table.cells[volume].items()]
            features = _features(table, time, _ordered_times(table, time), only=("ND", "IA"))
        else:
            volumes, features = _drops_by_step(table, time, volume)
            is_cut = was_cut and whole.cells[time].iloc[-1] == table.cells[time].iloc[-1]
            if len(volumes) > 1 and (is_cut or unfinished.has_cut_step(volumes)):
                notes += (
                    f"the step at time {features.index[-1]:g} looks half-written, and is left out",
                )
                volumes, features = volumes[:-1], features.iloc[:-1]
        cubed = re.fullmatch(r"(\w+?)\^?[3³]", table.unit(volume))
        length_unit = cubed[1].replace("µ", "u") if cubed else None
        units = {name: unit for name, unit in units.items() if name in ("time", "IA")}
        name = re.sub(r"_G?Vol$", "", path.stem)
        case = Case(name, features, volumes, length_unit=length_unit, units=units, notes=notes)
        return companions.with_area(_counted(case, path), path, read_case)


def _bare(name: str) -> str:
    """Without a unit in brackets. A capital T stays one: it is usually a temperature."""
    if re.fullmatch(r"T *([(\[] *[°o]? *[KCF] *[)\]])?", name):
        return "T"
    return name_key(re.sub(r"[(\[].*[)\]]$", "", name))


def _mapped(table: Table, columns: ColumnRoles) -> tuple[Table, str, str | None]:
    """The table with ND and IA so named, and its time and volume columns."""
    names = list(table.cells)
    if not table.has_header and not columns:
        if len(names) not in (6, 7) or not _counts_drops(table):
            raise InputError("has no header; name its columns by number, as in time=2,volume=4")
        columns = _BASILISK
    found = {}
    for role, wanted in columns.items():
        numbered = {str(number): name for number, name in enumerate(names, start=1)}
        if (name := (numbered | {name_key(n): n for n in names}).get(name_key(wanted))) is None:
            raise InputError(f"has no column {wanted!r} for {role}; it has {', '.join(names)}")
        found[role] = name

    def first(known: Sequence[str]) -> str | None:
        return next((name for key in known for name in names if _bare(name) == key), None)

    if (time := found.get("time") or first([*_TIMES, *_STEPS, "T"])) is None:
        raise InputError(
            f"has no time or step column among {', '.join(names)}; name it, as in time=1"
        )
    renamed = {
        found[role]: name for role, name in (("count", "ND"), ("area", "IA")) if role in found
    }
    units = table.units | {name: table.unit(own) for own, name in renamed.items()}
    table = replace(table, cells=table.cells.rename(columns=renamed), units=units)
    volume = found.get("volume") or first(_VOLUMES)
    if volume and "volume" not in found:
        # Once per time, a bare number is a feature such as a total volume, not one drop.
        lists = table.cells[volume].str.startswith("[").any()
        volume = volume if lists or _has_rows_of_drops(table, time, volume) else None
    return table, time, volume


def _has_rows_of_drops(table: Table, time: str, volume: str) -> bool:
    """Times repeat all along, or from where one drop has broken into parts."""
    repeats = (table.cells[time] == table.cells[time].shift()).to_numpy()
    if repeats.mean() > 0.2:
        return True
    rows = np.flatnonzero(repeats[2:])[:1] + 2
    parts = as_numbers(table.cells[volume])
    return bool((parts[rows] + parts[rows - 1] < 1.2 * parts[rows - 2]).any())


def _counts_drops(table: Table) -> bool:
    """Basilisk's third column numbers the drops of each iteration, and starts over with each."""
    index = as_numbers(table.cells["3"])
    counts = (np.diff(index) == 1) | (index[1:] == index[0])
    return bool(index[0] % 1 == 0 and counts.sum() >= 0.95 * len(counts))


def _times(table: Table, column: str) -> np.ndarray:
    if table.cells[column].str.match(_DATE).all():
        dates = pd.to_datetime(table.cells[column], format="ISO8601", utc=True)
        return (dates - dates.min()).dt.total_seconds().to_numpy()
    return table.numbers(column)


def _ordered_times(table: Table, column: str) -> np.ndarray:
    return _checked(_times(table, column), table.cells.index)


def _checked(times: np.ndarray, lines: pd.Index) -> np.ndarray:
    if (row := clock.first_disorder(times)) is not None:
        before, after = times[row - 1 : row + 1]
        raise InputError(
            f"line {lines[row]}: time {'repeats' if after == before else 'runs backward'}, going "
            f"from {before:g} to {after:g}, and too often for restarts to explain it"
        )
    if (steps := np.count_nonzero(clock.standing(times))) > clock.MOST_STEPS:
        raise InputError(f"has {steps:,} steps; the limit is {clock.MOST_STEPS:,}")
    return times


def _feature_name(column: str) -> str:
    key = _bare(column)
    return (
        key.upper() if re.fullmatch(r"b\d+", key) else _STANDARD.get(key, " ".join(column.split()))
    )


def _units(table: Table, time: str) -> dict[str, str]:
    """Of `time`, and of the features whose names do not show theirs."""
    named = {_feature_name(column): column for column in table.cells if column != time}
    units = {name: table.unit(column) for name, column in named.items() if name[-1:] not in ")]"}
    units["time"] = "step" if _bare(time) in _STEPS else table.unit(time)
    if table.cells[time].str.match(_DATE).all():
        units["time"] = "s"
    return {name: unit for name, unit in units.items() if unit}


def _features(table: Table, time: str, times: np.ndarray, only: Sequence[str] = ()) -> pd.DataFrame:
    features = {}
    for column in table.cells:
        key = _bare(column)
        name = _feature_name(column)
        is_clock = column == time or key in (*_TIMES, *_STEPS, "", "index", "unnamed:0")
        is_text = not table.holds_numbers(column) and not re.fullmatch(r"ND|IA|B\d+", name)
        if not (is_clock or is_text) and (name in only or not only):
            if name in features:
                raise InputError(f"has two columns for {name}")
            features[name] = table.numbers(column)
    if not (only or 0 < len(features) <= MOST_FEATURES):
        raise InputError(f"has {len(features)} features; it needs from 1 to {MOST_FEATURES}")
    return pd.DataFrame(features, index=times)


def _drops_by_step(table: Table, time: str, volume: str) -> tuple[list[np.ndarray], pd.DataFrame]:
    times = _times(table, time)
    lines = table.cells.index
    volumes = drops.positive(table.numbers(volume), lines)
    numbered = [
        name for name in table.cells if _bare(name) in _DROP_NUMBERS and table.holds_numbers(name)
    ]
    numbered += ["3"] * (not table.has_header and (time, volume) == tuple(_BASILISK.values()))
    numbers = table.cells[numbered[0]].to_numpy() if numbered else None
    starts = drops.listings(times, volumes, numbers)
    features = pd.DataFrame(index=_checked(times[starts], lines[starts]))
    step = np.searchsorted(starts, np.arange(len(times)), "right")
    for column in (name for name in table.cells if _bare(name) == "ia"):
        # A total stands on each of a step's rows, while the areas of single drops differ.
        areas = pd.Series(table.numbers(column)).groupby(step)
        features["IA"] = (areas.first() if areas.nunique().max() == 1 else areas.sum()).to_numpy()
    return np.split(volumes, starts[1:]), features


def _counted(case: Case, path: Path) -> Case:
    """Check the volumes against any count, which then need not be kept."""
    counts = np.array([len(step) for step in case.volumes or []])
    listed = (
        case.table["ND"].to_numpy() if "ND" in case.table else companions.counts_beside(case, path)
    )
    if listed is not None and (listed != counts).any():
        step = (listed != counts).argmax()
        raise InputError(
            f"step {step} lists {counts[step]} volumes, but its count is {listed[step]:g}"
        )
    return replace(case, table=case.table.drop(columns="ND", errors="ignore"))


def parse_columns(text: str | None) -> ColumnRoles:
    """Read "time=2,volume=Volume"."""
    pairs = [part.partition("=") for part in (text or "").split(",") if part.strip()]
    columns = {role.strip().lower(): name.strip() for role, _, name in pairs}
    if not all(columns.values()) or set(columns) - {"time", "volume", "count", "area"}:
        raise InputError(
            f"cannot read {text!r}: give time=, volume=, count= or area= a column each"
        )
    return columns


def write_case(case: Case, path: Path) -> None:
    table = case.table.rename_axis("time").reset_index()
    if case.volumes is not None:
        column = f"Volume ({case.length_unit}3)" if case.length_unit else "Volume"
        table[column] = [f"[{' '.join(f'{v:.6g}' for v in step)}]" for step in case.volumes]
    with replacing(path) as scratch:
        write_csv(table, scratch)
