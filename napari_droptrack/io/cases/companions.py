"""The paper's files beside a file of volumes: its interfacial area, and its drop count."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from napari_droptrack.forecast.data.cases import Case
from napari_droptrack.forecast.data.clock import REACH
from napari_droptrack.io.cases.tables import read_table
from napari_droptrack.io.files import reading
from napari_droptrack.support.errors import InputError


def with_area(case: Case, path: Path, read: Callable[[Path], Case]) -> Case:
    files = (path.parent / folder / f"{case.name}_IA.csv" for folder in ("IA", "../IA"))
    if "IA" in case.table or (file := next(filter(Path.is_file, files), None)) is None:
        return case
    area = read(file)
    if "IA" not in area.table:
        raise InputError(f"its area file {file} has no IA column")
    reach = REACH * (case.time_step or 1)
    if area.times[0] > case.times[0] + reach:
        raise InputError(f"{file} has no IA at time {case.times[0]:g}")
    notes = (*case.notes, *(f"{file.name}: {note}" for note in area.notes))
    if (rows := int(np.searchsorted(case.times, area.times[-1] + reach))) < len(case):
        notes += (f"{file.name} ends at time {area.times[-1]:g}, so later volumes are left out",)
        case = case.head(rows)
    table = case.table.assign(IA=np.interp(case.times, area.times, area.table.IA))
    return replace(case, table=table, units={**area.units, **case.units}, notes=notes)


def counts_beside(case: Case, path: Path) -> np.ndarray | None:
    """The file has no times, so it serves only if it has a row for each of the case's."""
    for file in (path.parent / "Nd").glob("*_dnum*.csv"):
        if file.stem.rpartition("_dnum")[0] == case.name and not case.notes:
            with reading(file, "a table"):
                table = read_table(file)
                if len(table.cells) == len(case):
                    return table.numbers(table.cells.columns[-1])
    return None
