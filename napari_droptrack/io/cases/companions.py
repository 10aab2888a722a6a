"""Read the files that the paper keeps beside a file of volumes: its area, and its drop count."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from napari_droptrack.forecast.data.cases import Case
from napari_droptrack.forecast.data.clock import MAX_OFFSET_STEPS
from napari_droptrack.io.cases.tables import read_table
from napari_droptrack.io.files import reading
from napari_droptrack.support.errors import InputError


def with_area(case: Case, path: Path, read: Callable[[Path], Case]) -> Case:
    """Add the interfacial area from any file IA/NAME_IA.csv, unless the case has one."""
    candidates = (path.parent / folder / f"{case.name}_IA.csv" for folder in ("IA", "../IA"))
    file = next(filter(Path.is_file, candidates), None)
    if file is None or "IA" in case.table:
        return case
    area = read(file)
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


def counts_beside(case: Case, path: Path) -> np.ndarray | None:
    """Return the drop counts in Nd/NAME_dnum*.csv, if there is such a file.

    It has no times, so it serves only if it has a row for each of the case's.
    """
    for file in (path.parent / "Nd").glob("*_dnum*.csv"):
        if file.stem.rpartition("_dnum")[0] == case.name and not case.notes:
            with reading(file, "a table"):
                table = read_table(file)
                if len(table.cells) == len(case):
                    return table.numbers(table.cells.columns[-1])
    return None
