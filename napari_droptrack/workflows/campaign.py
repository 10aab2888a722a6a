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

import pandas as pd

from napari_droptrack.io.files import plain, read_json, safe_name, write_csv
from napari_droptrack.io.models.container import SHIPPED
from napari_droptrack.io.pictures.recordings import files_of
from napari_droptrack.io.writing import check_destination, check_writable, filling
from napari_droptrack.plots import droplets, figures
from napari_droptrack.results.settings import AnalysisSettings
from napari_droptrack.results.wording import headline
from napari_droptrack.support.errors import InputError, expected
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
    fingerprint = _fingerprint(path, settings)  # of the input as it was read
    result = yield from analysing(path, settings)
    yield Progress("Writing", 0, 1)
    export(result, folder, overwrite, extra={"fingerprint": fingerprint})
    return result.summary


def _fingerprint(path: Path, settings: AnalysisSettings) -> dict[str, str]:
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
        "models": [zlib.crc32(file.read_bytes()) for file in models if file.is_file()],
    }
    return {name: hashlib.sha256(ascii(part).encode()).hexdigest() for name, part in parts.items()}


def _is_finished(path: Path, folder: Path, settings: AnalysisSettings) -> bool:
    """Raises InputError where the folder holds results that would now come out otherwise."""
    check_writable(folder)  # which also undoes a write that was killed half-way
    if not (summary := folder / "summary.json").exists():
        return False
    earlier = read_json(summary).get("fingerprint")
    for name, part in _fingerprint(path, settings).items():
        if not isinstance(earlier, dict) or earlier.get(name) != part:
            since = f", and the {name} changed since" if earlier else ""
            raise InputError(
                f"{folder} holds earlier results{since}; use --overwrite to replace them"
            )
    return True


def _job(settings: AnalysisSettings, overwrite: bool, places: tuple[Path, Path]) -> Outcome:
    path, folder = places
    try:
        if not overwrite and _is_finished(path, folder, settings):
            return Outcome(folder.name, read_json(folder / "summary.json"), resumed=True)
        return Outcome(
            folder.name, plain(finish(analysing_into(path, folder, settings, overwrite)))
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
) -> Work[list[Outcome]]:
    """Inputs that were finished earlier with the same settings are not analysed again."""
    paths = list(dict.fromkeys(path.resolve() for path in paths))
    out = out.resolve()
    jobs = [(path, out / name) for path, name in zip(paths, folder_names(paths), strict=True)]
    finished = [not overwrite and _is_finished(*job, settings) for job in jobs]
    for (path, folder), done in zip(jobs, finished, strict=True):
        if not done:
            check_destination(folder, RESULT_FILES, overwrite, [path])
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
