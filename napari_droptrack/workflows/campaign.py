"""Analyse many inputs into a folder each and compare them. A bad input does not stop the rest."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from napari_droptrack.io.files import safe_name
from napari_droptrack.io.projects import load_project
from napari_droptrack.io.writing import check_destination
from napari_droptrack.plots.figures import FORMATS
from napari_droptrack.results import wording
from napari_droptrack.results.study import Entry, Study
from napari_droptrack.support.errors import InputError, user_message
from napari_droptrack.support.progress import Mapper, Progress, Work, finish
from napari_droptrack.workflows import comparing
from napari_droptrack.workflows.export import PROJECT
from napari_droptrack.workflows.jobs import Job


class Task(NamedTuple):
    job: Job
    path: Path  # the input
    name: str  # by which a table of conditions knows it
    folder: Path  # for its results


class Outcome(NamedTuple):
    log_line: str
    error: str | None = None


def campaign_steps(
    job: Job,
    paths: Sequence[Path],
    out: Path,
    overwrite: bool,
    mapper: Mapper = map,
    conditions: comparing.Conditions | None = None,
) -> Work[Study]:
    """Analyse each input, but skip those already done in the same way unless `overwrite` is set.

    `mapper` is like `map`, and may share the inputs among workers. The study that is returned has
    an entry for each input, with the `error` of any that failed.
    """
    tasks = _plan_tasks(job, paths, out, overwrite)
    inputs = {task.folder.name: task.name for task in tasks}
    conditions = comparing.match_conditions(conditions, inputs) if conditions else {}

    yield Progress("Analysing", 0, len(tasks))
    outcomes = iter(mapper(partial(_analyse_one, overwrite), tasks))
    entries: list[Entry] = []
    for task in tasks:
        try:
            outcome = next(outcomes)
        except InputError as error:  # the mapper raises this when a worker crashes
            outcome = Outcome(f"{task.folder.name}: failed", f"{task.path}: {error}")
        entries.append(_load_entry(task.folder, outcome.error))
        yield Progress("Analysing", len(entries), len(tasks), log_line=outcome.log_line)

    yield Progress("Comparing", 0, 0)
    study = Study(entries, conditions)
    formats = FORMATS if "figures" in job.extras.also else ["png"]
    comparing.export_comparison(study, out, overwrite=True, style=job.extras.style, formats=formats)
    return study


def _plan_tasks(job: Job, paths: Sequence[Path], out: Path, overwrite: bool) -> list[Task]:
    """Pair each input with its output folder, and check that all outputs may be written."""
    paths = list(dict.fromkeys(path.resolve() for path in paths))
    out = out.resolve()
    tasks = []
    taken: set[str] = set()
    for path, stem in zip(paths, _folder_names(paths), strict=True):
        for number, (series, part) in enumerate(job.per_series(path).items()):
            folder = safe_name(f"{stem[:50]}_{series}") if series else stem
            folder = f"{folder[:90]}_{number}" if folder.casefold() in taken else folder
            taken.add(folder.casefold())
            tasks.append(Task(part, path, series or path.name, out / folder))
    to_do = [one for one in tasks if overwrite or not one.job.is_finished(one.path, one.folder)]
    for task in to_do:
        task.job.check(task.path, task.folder, overwrite)
    is_resumed = len(to_do) < len(tasks)
    check_destination(out, comparing.FILES, overwrite or is_resumed)
    return tasks


def _folder_names(paths: Sequence[Path]) -> list[str]:
    """Name each folder after its input, and lengthen a name only if it would clash."""
    names = [safe_name(path.name if path.is_dir() else path.stem) for path in paths]
    for longer_name in (_name_with_parent, _name_with_hash):
        uses = Counter(name.casefold() for name in (*names, *comparing.FILES))
        names = [
            safe_name(longer_name(path)) if uses[name.casefold()] > 1 else name
            for name, path in zip(names, paths, strict=True)
        ]
    return names


def _name_with_parent(path: Path) -> str:
    return f"{path.parent.name}_{path.name}"


def _name_with_hash(path: Path) -> str:
    return f"{path.name[:60]}_{hashlib.sha256(bytes(path)).hexdigest()[:8]}"


def _analyse_one(overwrite: bool, task: Task) -> Outcome:
    job, path, _, folder = task
    try:
        if not overwrite and job.is_finished(path, folder):
            return Outcome(f"{folder.name} (done earlier)")
        result = finish(job.steps(path, folder, overwrite))
        said = [
            f"{result.verdict.level}.",
            f"{wording.answer(result)}.",
            *wording.remarks(result)[1:],
        ]
        return Outcome(f"{folder.name}: {' '.join(said)}")
    except Exception as error:  # one bad input must not stop the others
        cause = user_message(error) or repr(error)
        if path.name not in cause:
            cause = f"{path}: {cause}"
        return Outcome(f"{folder.name}: failed", cause)


def _load_entry(folder: Path, error: str | None) -> Entry:
    if error is not None:
        return Entry.failed(folder.name, error)
    try:
        return Entry.of(folder.name, load_project(folder / PROJECT))
    except InputError as reason:  # it was finished earlier, but its project has gone since
        return Entry.failed(folder.name, str(reason))
