"""Analyse many inputs into a folder each, carrying on past bad ones, and compare them."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from napari_droptrack.io.files import files_in, plain, read_json, safe_name, write_csv
from napari_droptrack.io.pictures.readers import SUFFIXES
from napari_droptrack.io.writing import check_destination, filling
from napari_droptrack.plots import droplets, figures
from napari_droptrack.results.settings import AnalysisSettings
from napari_droptrack.results.wording import headline
from napari_droptrack.support.errors import InputError
from napari_droptrack.support.progress import Mapper, Progress, Work, finish
from napari_droptrack.workflows.analysis import analysing
from napari_droptrack.workflows.export import FILES as RESULT_FILES
from napari_droptrack.workflows.export import export

FILES = ("comparison.csv", "comparison.png")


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
    path: Path, folder: Path, settings: AnalysisSettings, overwrite: bool
) -> Work[dict[str, Any]]:
    """One input. Returns its summary."""
    check_destination(folder, RESULT_FILES, overwrite, [path])
    result = yield from analysing(path, settings)
    yield Progress("Writing", 0, 1)
    export(result, folder, overwrite, extra={"fingerprint": _fingerprint(path, settings)})
    return result.summary


def _fingerprint(path: Path, settings: AnalysisSettings) -> str:
    """Changes when the input or the settings do."""
    files = files_in(path, SUFFIXES) if path.is_dir() else [path]
    files += [Path(settings.shape_model), Path(settings.segmenter)]
    states = [
        (file.name, file.stat().st_size, file.stat().st_mtime_ns)
        for file in files
        if file.is_file()
    ]
    return hashlib.sha256(repr((states, plain(asdict(settings)))).encode()).hexdigest()


def _is_finished(path: Path, folder: Path, settings: AnalysisSettings) -> bool:
    summary = folder / "summary.json"
    return summary.exists() and read_json(summary).get("fingerprint") == _fingerprint(
        path, settings
    )


def _job(settings: AnalysisSettings, overwrite: bool, places: tuple[Path, Path]) -> Outcome:
    path, folder = places
    try:
        if not overwrite and _is_finished(path, folder, settings):
            return Outcome(folder.name, read_json(folder / "summary.json"), resumed=True)
        return Outcome(
            folder.name, plain(finish(analysing_into(path, folder, settings, overwrite)))
        )
    except Exception as error:  # one input must not end the night's run
        return Outcome(
            folder.name, {}, str(error) if isinstance(error, InputError) else f"{path}: {error!r}"
        )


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
) -> Work[list[Outcome]]:
    """Inputs that were finished earlier with the same settings are not analysed again."""
    paths = list(dict.fromkeys(path.resolve() for path in paths))
    out = out.resolve()
    jobs = [(path, out / name) for path, name in zip(paths, folder_names(paths), strict=True)]
    finished = [not overwrite and _is_finished(*job, settings) for job in jobs]
    for (path, folder), done in zip(jobs, finished, strict=True):
        check_destination(folder, RESULT_FILES, overwrite or done, [path])
    check_destination(out, FILES, overwrite or any(finished))  # a resumed campaign's own
    outcomes = []
    yield Progress("Analysing", 0, len(jobs))
    pending = iter(mapper(partial(_job, settings, overwrite), jobs))
    for path, folder in jobs:
        try:
            outcomes.append(next(pending))
        except InputError as error:
            outcomes.append(Outcome(folder.name, {}, f"{path}: {error}"))
        yield Progress("Analysing", len(outcomes), len(jobs), finished=outcomes[-1].report)
    table = comparison(outcomes)
    with filling(out, FILES, overwrite=True) as scratch:
        write_csv(table, scratch / "comparison.csv")
        size = (8, min(2 + 0.25 * len(table), 60))
        figures.save(partial(droplets.comparison, table=table), scratch / "comparison.png", size)
    return outcomes


def comparison(outcomes: Sequence[Outcome]) -> pd.DataFrame:
    rows = []
    for name, summary, error, _ in outcomes:
        row = {"input": name} | {
            key: summary.get(key) for key in ("frames", "count", "cut_by_edge", "satellites")
        }
        for group in (summary.get("sizes", {}), summary.get("flow", {})):
            row |= {key: value for key, value in group.items() if isinstance(value, int | float)}
        rows.append(row | {"error": error})
    return pd.DataFrame(rows)
