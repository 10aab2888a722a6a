"""Read and write the file of one simulation run (a case).

It is a table of features or size classes over time, or holds the drops' volumes: as a list per
step, or with a row per drop. Among the features, ND is the drop count, IA the interfacial area, d32
the Sauter diameter, and B0, B1, … are the shares of the size bins.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from napari_droptrack.forecast.data import gaps
from napari_droptrack.forecast.data.cases import DROP_VOLUME, Case
from napari_droptrack.forecast.data.clock import MAX_OFFSET_STEPS
from napari_droptrack.io.cases import drops, unfinished
from napari_droptrack.io.cases.roles import (
    PLANAR_VOLUME_COLUMN,
    STEP_COLUMNS,
    TIME_COLUMNS,
    ColumnRoles,
    Roles,
    assign_roles,
    column_key,
)
from napari_droptrack.io.cases.size_classes import (
    holds_size_classes,
    read_size_classes,
    with_plain_headings,
)
from napari_droptrack.io.cases.tables import Table, read_table
from napari_droptrack.io.cases.times import are_clock_times, check_one_run, read_times
from napari_droptrack.io.files import reading, write_csv
from napari_droptrack.io.writing import PathLike, replacing
from napari_droptrack.support.errors import InputError

MAX_FEATURES = 200
MIN_POOL_SHARE = 0.95  # a body with this share of the total volume may be bulk liquid, not a drop
MIN_POOL_STEPS = 5  # fewer steps are no evidence of such a pool
_STANDARD_NAMES = {"nd": "ND", "ndrops": "ND", "ia": "IA", "d32": "d32"}
_NOT_FEATURES = (*TIME_COLUMNS, *STEP_COLUMNS, "", "index", "unnamed:0")


def read_case(path: PathLike, columns: ColumnRoles | None = None) -> Case:
    """Read one file as a case, and leave out with a note what the solver had not finished."""
    path = Path(path)
    with reading(path, "a table"):
        uncut_table = table = read_table(path)
        notes = []
        has_cut_line = unfinished.has_cut_line(table)
        if has_cut_line:
            notes.append(f"line {table.cells.index[-1]} looks half-written, and is left out")
            table = replace(table, cells=table.cells.iloc[:-1])
            if table.cells.empty:
                raise InputError("holds no whole line yet")
        columns = dict(columns or {})
        geometry = columns.pop("geometry", None)
        has_classes = columns.pop("classes", None) is None and holds_size_classes(table)
        table, roles = assign_roles(table if has_classes else with_plain_headings(table), columns)
        table = unfinished.without_planned_rows(table, roles.time)
        time, volume = roles.time, roles.volume
        row_per_drop = volume is not None and not table.cells[volume].str.startswith("[").any()
        is_replaced = unfinished.broken_rows_before_restarts(table, time, row_per_drop)
        if is_replaced.any():
            line = table.cells.index[is_replaced][0]
            notes.append(f"line {line} is broken, but a restart replaces it")
            table = replace(table, cells=table.cells[~is_replaced])
        units = _read_units(table, time)
        if has_classes:
            return read_size_classes(path.stem, table, roles, units, notes)
        if volume is None:
            return Case(path.stem, _read_features(table, roles), units=units, notes=tuple(notes))

        if row_per_drop:
            volumes, features = _group_drops_by_step(table, roles, volume)
            last_time = table.cells[time].iloc[-1]
            cut_in_last_step = has_cut_line and uncut_table.cells[time].iloc[-1] == last_time
            if len(volumes) > 1 and (cut_in_last_step or unfinished.has_cut_step(volumes)):
                notes.append(
                    f"the step at time {features.index[-1]:g} looks half-written, and is left out"
                )
                volumes, features = volumes[:-1], features.iloc[:-1]
            if _has_pool(volumes):
                notes.append(
                    f"one body, perhaps a pool, holds over {MIN_POOL_SHARE:.0%} of the volume and "
                    "counts as a drop"
                )
        else:
            cells = table.cells[volume]
            volumes = [drops.parse_volume_list(line, cell) for line, cell in cells.items()]
            features = _read_features(table, roles, only=("ND", "IA"))
        is_planar = geometry == "planar" or column_key(volume) == PLANAR_VOLUME_COLUMN
        if geometry == "axisymmetric":  # Basilisk sums r·dA, which is the volume per radian.
            volumes = [2 * np.pi * step for step in volumes]
            if "IA" in features:
                features["IA"] *= 2 * np.pi
        elif geometry is None and roles.is_2d_log:
            notes.append(
                "it is of a 2-D run, whose volumes are not those of its drops; give the columns "
                "geometry=planar or geometry=axisymmetric"
            )
        units = {name: unit for name, unit in units.items() if name in ("time", "IA")}
        if "IA" in features and roles.area and table.unit(roles.area):
            units["IA"] = table.unit(roles.area)
        length_unit = _length_unit(table.unit(volume), "[2²]" if is_planar else "[3³]")
        if not is_planar and _length_unit(table.unit(volume), "[2²]"):
            raise InputError(f"{volume} is an area; give each drop's Diameter or Volume")
        if roles.has_diameters:
            length_unit = _length_unit(table.unit(volume), "")
        elif table.unit(volume) and not length_unit:
            units[DROP_VOLUME] = table.unit(volume)
        name = re.sub(r"_G?Vol$", "", path.stem)  # a file of volumes may be called run1_Vol.csv
        case = Case(
            name,
            features,
            volumes,
            length_unit=length_unit,
            units=units,
            notes=tuple(notes),
            is_planar=is_planar,
        )
        _check_counts(case, path)
        # The count is derived from the volumes later. Only a lab's table of diameters keeps it.
        counts = {"ND": list(map(len, volumes))} if roles.has_diameters else {}
        case = replace(case, table=case.table.drop(columns="ND", errors="ignore").assign(**counts))
        return _add_area_from_other_file(case, path)


def _length_unit(volume_unit: str, power: str) -> str | None:
    """Return the length of which a unit is a power, such as "um" for "µm³", or None for "nL"."""
    cubed = re.fullmatch(rf"(?P<length>\w+?)\^?{power}", volume_unit)
    return re.sub("[µμ]", "u", cubed["length"]) if cubed else None


def _feature_name(column: str) -> str:
    """Return the standard spelling of ND, IA, d32 or a size bin, or else the column's name."""
    key = column_key(column)
    if re.fullmatch(r"b\d+", key):
        return key.upper()
    return _STANDARD_NAMES.get(key, " ".join(column.split()))


def _read_units(table: Table, time: str) -> dict[str, str]:
    """Return the stated units of `time`, and of the features whose names do not show theirs."""
    named = {_feature_name(column): column for column in table.cells if column != time}
    units = {name: table.unit(column) for name, column in named.items() if name[-1:] not in ")]"}
    units["time"] = "step" if column_key(time) in STEP_COLUMNS else table.unit(time)
    if are_clock_times(table, time):
        units["time"] = "s"
    return {name: unit for name, unit in units.items() if unit}


def _read_features(table: Table, roles: Roles, only: Sequence[str] = ()) -> pd.DataFrame:
    """Return the columns of numbers, or `only` some of them, indexed by time."""
    times = read_times(table, roles.time)
    check_one_run(times, table.cells.index, table, roles)
    features, columns = {}, {}
    for column in table.cells:
        name = _feature_name(column)
        is_time_or_index = column == roles.time or column_key(column) in _NOT_FEATURES
        is_text = not table.holds_numbers(column) and not re.fullmatch(r"ND|IA|B\d+", name)
        if is_time_or_index or is_text or (only and name not in only):
            continue
        if name in features:
            raise InputError(f"has two columns for {name}")
        features[name], columns[name] = table.numbers(column, may_be_blank=True), column
    if not (only or features):
        raise InputError(
            f"has no column of plain numbers beside the time: {', '.join(table.cells)}"
        )
    if len(features) > MAX_FEATURES:
        raise InputError(f"has {len(features)} features; it needs from 1 to {MAX_FEATURES}")
    values = pd.DataFrame(features, index=times)
    for name, is_wrong in zip(values, gaps.unexplained(values, is_whole=True).T, strict=True):
        if is_wrong.any():
            table.numbers(columns[name], may_be_blank=~is_wrong)  # which names the first such line
    return values


def _group_drops_by_step(
    table: Table, roles: Roles, volume: str
) -> tuple[list[np.ndarray], pd.DataFrame]:
    """Group a table with a row per drop into each step's volumes, and a table of any areas."""
    times = read_times(table, roles.time)
    lines = table.cells.index
    volumes = table.numbers(volume)
    drops.check_positive(volumes, lines)
    if roles.has_diameters:
        volumes = np.pi / 6 * volumes**3
    drop_ids = table.cells[roles.drop_id].to_numpy() if roles.drop_id else None
    starts = drops.step_starts(times, volumes, drop_ids)
    check_one_run(times[starts], lines[starts], table, roles)
    features = pd.DataFrame(index=times[starts])
    step_of_row = np.searchsorted(starts, np.arange(len(times)), "right")
    if roles.area:
        areas = pd.Series(table.numbers(roles.area)).groupby(step_of_row)
        # A total is the same on each of a step's rows, while the areas of unlike drops differ.
        are_alike = pd.Series(volumes).groupby(step_of_row).nunique().max() == 1
        is_named_total = column_key(roles.area) == "ia"
        are_totals = areas.nunique().max() == 1 and (is_named_total or not are_alike)
        features["IA"] = (areas.first() if are_totals else areas.sum()).to_numpy()
    return np.split(volumes, starts[1:]), features


def _has_pool(volumes: list[np.ndarray]) -> bool:
    """Return whether one body holds nearly all the volume in most steps."""
    largest_shares = [step.max() / step.sum() for step in volumes if len(step) > 1]
    return len(largest_shares) >= MIN_POOL_STEPS and bool(
        np.median(largest_shares) >= MIN_POOL_SHARE
    )


def _check_counts(case: Case, path: Path) -> None:
    """Check the number of volumes at each step against any count, in the file or beside it."""
    counts = np.array([len(step) for step in case.volumes or []])
    stated_counts = (
        case.table["ND"].to_numpy()
        if "ND" in case.table
        else _read_counts_from_other_file(case, path)
    )
    if stated_counts is not None and (stated_counts != counts).any():
        step = (stated_counts != counts).argmax()
        raise InputError(
            f"step {step} lists {counts[step]} volumes, but its count is {stated_counts[step]:g}"
        )


def _add_area_from_other_file(case: Case, path: Path) -> Case:
    """Add any missing interfacial area from IA/NAME_IA.csv, as in the mixer paper's data set."""
    candidates = (path.parent / folder / f"{case.name}_IA.csv" for folder in ("IA", "../IA"))
    file = next(filter(Path.is_file, candidates), None)
    if file is None or "IA" in case.table:
        return case
    area = read_case(file)
    if "IA" not in area.table:
        raise InputError(f"its area file {file} has no IA column")
    tolerance = MAX_OFFSET_STEPS * (case.time_step or 1)
    if area.times[0] > case.times[0] + tolerance:
        raise InputError(f"{file} has no IA at time {case.times[0]:g}")
    notes = (*case.notes, *(f"{file.name}: {note}" for note in area.notes))
    rows = int(np.searchsorted(case.times, area.times[-1] + tolerance))
    if rows < len(case):
        notes += (f"{file.name} ends at time {area.times[-1]:g}, so later volumes are left out",)
        case = case.head(rows)
    table = case.table.assign(IA=np.interp(case.times, area.times, area.table.IA))
    return replace(case, table=table, units={**area.units, **case.units}, notes=notes)


def _read_counts_from_other_file(case: Case, path: Path) -> np.ndarray | None:
    """Return the drop counts from any Nd/NAME_dnum*.csv, as in the mixer paper's data set.

    That file has no times, so it is used only if it has as many rows as the case.
    """
    for file in (path.parent / "Nd").glob("*_dnum*.csv"):
        name, _, _ = file.stem.rpartition("_dnum")
        if name == case.name and not case.notes:
            with reading(file, "a table"):
                table = read_table(file)
                if len(table.cells) == len(case):
                    return table.numbers(table.cells.columns[-1])
    return None


def write_case(case: Case, path: Path) -> None:
    """Write a case as a CSV file that `read_case` reads, with any volumes as a list per step."""
    table = case.table.rename_axis("time").reset_index()
    if case.volumes is not None:
        column, power = ("Volume per depth", 2) if case.is_planar else ("Volume", 3)
        column += f" ({case.length_unit}{power})" if case.length_unit else ""
        steps = [" ".join(f"{volume:.6g}" for volume in step) for step in case.volumes]
        table[column] = [f"[{step}]" for step in steps]
    with replacing(path) as scratch:
        write_csv(table, scratch)
