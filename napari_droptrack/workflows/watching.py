"""Follow a simulation run as the solver writes it: a table of its drops, or its own fields."""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from napari_droptrack.forecast.data.cases import Case
from napari_droptrack.io.cases import tables
from napari_droptrack.io.cases.case_sets import (
    CaseFile,
    ListedCase,
    Paths,
    as_paths,
    read_with_roles,
)
from napari_droptrack.io.cases.conditions import attach_conditions
from napari_droptrack.io.fields.openfoam import is_case
from napari_droptrack.io.fields.series import Series
from napari_droptrack.io.fields.sources import field_names, holds_a_run, open_series
from napari_droptrack.io.files import files_in
from napari_droptrack.support.errors import InputError
from napari_droptrack.support.names import unused_name
from napari_droptrack.support.progress import Work, finish
from napari_droptrack.volumes.settings import VolumeSettings

if TYPE_CHECKING:  # These load torch, which tables do not need.
    from napari_droptrack.results.fields.result import Dispersion
    from napari_droptrack.workflows.surveying import Survey

POLL_INTERVAL_S = 0.5
MIN_LINES_TO_REFUSE = 3  # with fewer lines, a file may only be waiting for its first whole step


@dataclass(frozen=True, eq=False)
class SolverRun:
    """A solver's folder and what has been measured in it. It is a `CaseSource`."""

    path: Path
    settings: VolumeSettings
    survey: "Survey | None" = None
    on_disk: Any = None  # what `_on_disk` gave before the survey

    @property
    def has_changed(self) -> bool:
        return self.now_on_disk() not in (None, self.on_disk)

    def now_on_disk(self) -> Any:
        with suppress(InputError, OSError):  # The solver may be deleting or writing a time.
            return _on_disk(open_series(self.path, self.settings))
        return None

    def reading_steps(self) -> Work[tuple[Case, "SolverRun"]]:
        """Measure the times that are new, and return the whole case with a new record."""
        from napari_droptrack.workflows.surveying import survey_steps
        from napari_droptrack.workflows.volumes import case_of_survey

        series = open_series(self.path, self.settings)
        on_disk = _on_disk(series)
        survey = yield from survey_steps(series, self.settings, False, self.survey)
        return case_of_survey(survey, self.settings), replace(self, survey=survey, on_disk=on_disk)

    def read_again(self, case: Case) -> tuple[Case, "SolverRun"]:
        again, run = finish(self.reading_steps())
        if again.table.equals(case.table):  # A new object would pass for new training data.
            return case, run
        return replace(again, name=case.name, conditions=case.conditions), run


def _on_disk(series: Series) -> Any:
    """The times, and the size and age of the last one's files, which may still be growing."""
    statuses = [file.stat() for file in series.last_files if file.exists()]
    return series.times.tolist(), [(status.st_size, status.st_mtime_ns) for status in statuses]


def case_reading_steps(paths: Paths, columns: str | None) -> Work[list[ListedCase]]:
    """Read tables as `read_with_roles` does, and measure the drops of any solvers' folders."""
    given = as_paths(paths)
    runs = [path for path in given if holds_a_run(path) and not _holds_tables(path)]
    listed = read_with_roles([path for path in given if path not in runs], columns)
    for path in runs:
        case, run = yield from SolverRun(path, VolumeSettings()).reading_steps()
        name = unused_name(case.name, {other.case.name for other in listed})
        listed.append(ListedCase(replace(case, name=name), None, run))
    return listed


def _holds_tables(path: Path) -> bool:
    return path.is_dir() and not is_case(path) and bool(files_in(path, tables.SUFFIXES))


def source_of(run: "Dispersion") -> SolverRun | None:
    """Return what follows an analysed run from its last time on, if it lies in a solver's folder.

    A run with corrections gets none, since the new times would lack them.
    """
    from napari_droptrack.workflows.surveying import Survey

    path = run.source.path
    if path is None or run.edits or not holds_a_run(Path(path)):
        return None
    return SolverRun(Path(path), run.settings, Survey(run.source, run.findings.table, np.empty(0)))


def read_on_every_change(
    path: Path, columns: str | None, conditions: Path | None, settings: VolumeSettings
) -> Iterator[Case | InputError]:
    """Yield the case now and after every change, or the error if it cannot be read yet.

    Raises:
        InputError: If the input is missing, or has been written and is wrong from the start.
    """
    if holds_a_run(path):
        return _follow_fields(SolverRun(path, settings), conditions)
    if path.is_dir():
        raise InputError(f"{path} holds no solver's fields; name the file of one run")
    if settings != VolumeSettings():
        raise InputError(f"{path} is a table, so it takes no settings of a field")
    return _follow_table(path, columns, conditions)


def _follow_fields(run: SolverRun, conditions: Path | None) -> Iterator[Case | InputError]:
    latest, on_disk = None, run.now_on_disk()
    while True:
        try:
            case, run = finish(run.reading_steps())
        except InputError as error:
            is_unstarted = is_case(run.path) and not field_names(run.path, run.settings)
            if run.survey is None and not is_unstarted:
                raise
            run = replace(run, on_disk=on_disk)
            yield error
        else:
            if latest is None or not case.table.equals(latest.table):
                yield attach_conditions([case], conditions)[0] if conditions else case
            latest = case
        while (on_disk := run.now_on_disk()) in (None, run.on_disk):
            time.sleep(POLL_INTERVAL_S)


def _follow_table(
    path: Path, columns: str | None, conditions: Path | None
) -> Iterator[Case | InputError]:
    has_read = False
    while True:
        file = CaseFile.snapshot(path, {})
        try:
            (listed,) = read_with_roles(path, columns, conditions)
        except InputError as error:
            if not has_read and len(path.read_bytes().splitlines()) >= MIN_LINES_TO_REFUSE:
                raise
            yield error
        else:
            has_read = True
            yield listed.case
        while not file.has_changed:
            time.sleep(POLL_INTERVAL_S)
