"""Analyse many inputs into a folder each, carrying on past bad ones, and compare them."""

import hashlib
import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from napari_droptrack.io.files import plain, read_json, safe_name
from napari_droptrack.io.models.container import SHIPPED
from napari_droptrack.io.pictures.recordings import files_of
from napari_droptrack.io.projects import load_project
from napari_droptrack.io.writing import check_destination, check_writable
from napari_droptrack.plots import figures
from napari_droptrack.results.settings import AnalysisSettings
from napari_droptrack.results.study import Entry, Study
from napari_droptrack.results.wording import headline
from napari_droptrack.support.errors import AlreadyThere, InputError, expected
from napari_droptrack.support.progress import Mapper, Progress, Work, finish
from napari_droptrack.workflows.analysis import analysing
from napari_droptrack.workflows.comparing import FILES, Conditions, export_comparison, matched
from napari_droptrack.workflows.export import PROJECT, Extras, exporting


class Outcome(NamedTuple):
    name: str
    summary: dict[str, Any]
    error: str | None = None
    resumed: bool = False

    @property
    def report(self) -> str:
        if self.error:
            return f"{self.name}: failed"
        return f"{self.name}{' (done earlier)' if self.resumed else ''}: {headline(self.summary)}"


def analysing_into(
    path: Path, folder: Path, settings: AnalysisSettings, overwrite: bool, extras: Extras = Extras()
) -> Work[dict[str, Any]]:
    """One input. Returns its summary."""
    check_destination(folder, extras.files(folder), overwrite, [path])
    fingerprint = _fingerprint(path, settings, extras)  # of the input as it was read
    result = yield from analysing(path, settings)
    yield from exporting(result, folder, overwrite, extras, {"fingerprint": fingerprint})
    return result.summary


def _fingerprint(path: Path, settings: AnalysisSettings, extras: Extras) -> dict[str, str]:
    """All that a result depends on."""
    files = [(file.name, file.stat()) for file in files_of(path) if file.is_file()]
    models = [
        *sorted(SHIPPED.glob("*.safetensors")),
        Path(settings.shape_model),
        Path(settings.segmenter),
        Path(settings.contents_model),
    ]
    parts = {
        "version of napari-droptrack": version("napari-droptrack"),
        "input": [(name, status.st_size, status.st_mtime_ns) for name, status in files],
        "settings": plain(asdict(settings)),
        "choice of exports": extras,
        "models": [zlib.crc32(file.read_bytes()) for file in models if file.is_file()],
    }
    return {name: hashlib.sha256(ascii(part).encode()).hexdigest() for name, part in parts.items()}


def _is_finished(path: Path, folder: Path, settings: AnalysisSettings, extras: Extras) -> bool:
    """Raises InputError where the folder holds results that would now come out otherwise."""
    check_writable(folder)  # which also undoes a write that was killed half-way
    if not (summary := folder / "summary.json").exists():
        return False
    earlier = read_json(summary).get("fingerprint")
    for name, part in _fingerprint(path, settings, extras).items():
        if not isinstance(earlier, dict) or earlier.get(name) != part:
            since = f", and the {name} changed since" if earlier else ""
            raise AlreadyThere(f"{folder} holds earlier results{since}")
    return True


def _job(
    settings: AnalysisSettings, extras: Extras, overwrite: bool, places: tuple[Path, Path]
) -> Outcome:
    path, folder = places
    try:
        if not overwrite and _is_finished(path, folder, settings, extras):
            return Outcome(folder.name, read_json(folder / "summary.json"), resumed=True)
        return Outcome(
            folder.name, plain(finish(analysing_into(path, folder, settings, overwrite, extras)))
        )
    except Exception as error:  # one input must not end the night's run
        cause = expected(error) or repr(error)
        return Outcome(folder.name, {}, cause if path.name in cause else f"{path}: {cause}")


def folder_names(paths: Sequence[Path]) -> list[str]:
    """Each input's stem, made longer only where two would share a folder."""
    names = [safe_name(path.name if path.is_dir() else path.stem) for path in paths]
    longer = (
        lambda path: f"{path.parent.name}_{path.name}",
        lambda path: f"{path.name[:60]}_{hashlib.sha256(bytes(path)).hexdigest()[:8]}",
    )
    for rename in longer:
        uses = Counter(name.casefold() for name in (*names, *FILES))
        names = [
            safe_name(rename(p)) if uses[n.casefold()] > 1 else n
            for n, p in zip(names, paths, strict=True)
        ]
    return names


def running(
    paths: Sequence[Path],
    out: Path,
    settings: AnalysisSettings,
    overwrite: bool,
    mapper: Mapper = map,
    extras: Extras = Extras(),
    conditions: Conditions | None = None,
) -> Work[list[Outcome]]:
    """Inputs that were finished earlier with the same settings are not analysed again."""
    paths = list(dict.fromkeys(path.resolve() for path in paths))
    out = out.resolve()
    jobs = [(path, out / name) for path, name in zip(paths, folder_names(paths), strict=True)]
    finished = [not overwrite and _is_finished(*job, settings, extras) for job in jobs]
    for (path, folder), done in zip(jobs, finished, strict=True):
        if not done:
            check_destination(folder, extras.files(folder), overwrite, [path])
    check_destination(out, FILES, overwrite or any(finished))  # a resumed campaign's own
    rows = (
        matched(conditions, {folder.name: path.name for path, folder in jobs}) if conditions else {}
    )
    outcomes = []
    yield Progress("Analysing", 0, len(jobs))
    pending = iter(mapper(partial(_job, settings, extras, overwrite), jobs))
    for path, folder in jobs:
        try:
            outcomes.append(next(pending))
        except InputError as error:
            outcomes.append(Outcome(folder.name, {}, f"{path}: {error}"))
        yield Progress("Analysing", len(outcomes), len(jobs), finished=outcomes[-1].report)
    entries: list[Entry] = []
    for outcome in outcomes:
        yield Progress("Comparing", len(entries), len(jobs))
        entries.append(_entry(out / outcome.name, outcome.error))
    formats = figures.FORMATS if "figures" in extras.also else ["png"]
    export_comparison(Study(entries, rows), out, True, style=extras.style, formats=formats)
    return outcomes


def _entry(folder: Path, failure: str | None) -> Entry:
    try:
        if failure is None:
            return Entry.of(folder.name, load_project(folder / PROJECT))
    except InputError as error:  # of a resumed input, whose project has gone since
        failure = str(error)
    return Entry.failed(folder.name, failure)
