"""Read cases: feature tables, lists of drop volumes, and tables with one row per drop."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from napari_droptrack.forecast.data.cases import Case
from napari_droptrack.io.cases import companions, drops, unfinished
from napari_droptrack.io.cases.roles import STEPS, TIMES, ColumnRoles, Roles, assigned, bare
from napari_droptrack.io.cases.tables import Table, read_table
from napari_droptrack.io.cases.times import are_clock_times, checked, read_times
from napari_droptrack.io.files import reading, write_csv
from napari_droptrack.io.writing import PathLike, replacing
from napari_droptrack.support.errors import InputError

MOST_FEATURES = 200
_STANDARD = {"nd": "ND", "ndrops": "ND", "ia": "IA", "d32": "d32"}
POOL = 0.95  # of the volume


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
        table, roles = assigned(table, columns or {})
        time, volume, _ = roles
        row_per_drop = volume is not None and not table.cells[volume].str.startswith("[").any()
        if (replaced := unfinished.replaced_damage(table, time, row_per_drop)).any():
            notes += (
                f"line {table.cells.index[replaced][0]} is broken, but a restart replaces it",
            )
            table = replace(table, cells=table.cells[~replaced])
        units = _units(table, time)
        if volume is None:
            features = _features(table, roles)
            return Case(path.stem, features, units=units, notes=notes)
        if not row_per_drop:
            volumes = [drops.volume_list(line, cell) for line, cell in table.cells[volume].items()]
            features = _features(table, roles, only=("ND", "IA"))
        else:
            volumes, features = _drops_by_step(table, roles, volume)
            is_cut = was_cut and whole.cells[time].iloc[-1] == table.cells[time].iloc[-1]
            if len(volumes) > 1 and (is_cut or unfinished.has_cut_step(volumes)):
                notes += (
                    f"the step at time {features.index[-1]:g} looks half-written, and is left out",
                )
                volumes, features = volumes[:-1], features.iloc[:-1]
            notes += _on_a_pool(volumes)
        cubed = re.fullmatch(r"(\w+?)\^?[3³]", table.unit(volume))
        length_unit = cubed[1].replace("µ", "u") if cubed else None
        units = {name: unit for name, unit in units.items() if name in ("time", "IA")}
        name = re.sub(r"_G?Vol$", "", path.stem)
        case = Case(name, features, volumes, length_unit=length_unit, units=units, notes=notes)
        return companions.with_area(_counted(case, path), path, read_case)


def _feature_name(column: str) -> str:
    key = bare(column)
    return (
        key.upper() if re.fullmatch(r"b\d+", key) else _STANDARD.get(key, " ".join(column.split()))
    )


def _units(table: Table, time: str) -> dict[str, str]:
    """Of `time`, and of the features whose names do not show theirs."""
    named = {_feature_name(column): column for column in table.cells if column != time}
    units = {name: table.unit(column) for name, column in named.items() if name[-1:] not in ")]"}
    units["time"] = "step" if bare(time) in STEPS else table.unit(time)
    if are_clock_times(table, time):
        units["time"] = "s"
    return {name: unit for name, unit in units.items() if unit}


def _features(table: Table, roles: Roles, only: Sequence[str] = ()) -> pd.DataFrame:
    times = checked(read_times(table, roles.time), table.cells.index, table, roles)
    features = {}
    for column in table.cells:
        key = bare(column)
        name = _feature_name(column)
        is_clock = column == roles.time or key in (*TIMES, *STEPS, "", "index", "unnamed:0")
        is_text = not table.holds_numbers(column) and not re.fullmatch(r"ND|IA|B\d+", name)
        if not (is_clock or is_text) and (name in only or not only):
            if name in features:
                raise InputError(f"has two columns for {name}")
            features[name] = table.numbers(column)
    if not (only or features):
        raise InputError(
            f"has no column of plain numbers beside the time: {', '.join(table.cells)}"
        )
    if len(features) > MOST_FEATURES:
        raise InputError(f"has {len(features)} features; it needs from 1 to {MOST_FEATURES}")
    return pd.DataFrame(features, index=times)


def _drops_by_step(
    table: Table, roles: Roles, volume: str
) -> tuple[list[np.ndarray], pd.DataFrame]:
    times = read_times(table, roles.time)
    lines = table.cells.index
    volumes = drops.positive(table.numbers(volume), lines)
    numbers = table.cells[roles.number].to_numpy() if roles.number else None
    starts = drops.listings(times, volumes, numbers)
    features = pd.DataFrame(index=checked(times[starts], lines[starts], table, roles))
    step = np.searchsorted(starts, np.arange(len(times)), "right")
    for column in (name for name in table.cells if bare(name) == "ia"):
        # A total stands on each of a step's rows, while the areas of single drops differ.
        areas = pd.Series(table.numbers(column)).groupby(step)
        features["IA"] = (areas.first() if areas.nunique().max() == 1 else areas.sum()).to_numpy()
    return np.split(volumes, starts[1:]), features


def _on_a_pool(volumes: list[np.ndarray]) -> tuple[str, ...]:
    shares = [step.max() / step.sum() for step in volumes if len(step) > 1]
    if len(shares) < 5 or np.median(shares) < POOL:
        return ()
    return (f"one body, perhaps a pool, holds over {POOL:.0%} of the volume and counts as a drop",)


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


def write_case(case: Case, path: Path) -> None:
    table = case.table.rename_axis("time").reset_index()
    if case.volumes is not None:
        column = f"Volume ({case.length_unit}3)" if case.length_unit else "Volume"
        table[column] = [f"[{' '.join(f'{v:.6g}' for v in step)}]" for step in case.volumes]
    with replacing(path) as scratch:
        write_csv(table, scratch)
