"""Write a result's tables, summary, pictures and project into a folder."""

from contextlib import suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from napari_droptrack.io.cases.case_sets import MOVIE_CASE
from napari_droptrack.io.cases.series import write_case
from napari_droptrack.io.exports import TABLES, write_tables
from napari_droptrack.io.files import write_json
from napari_droptrack.io.pictures.frames import Frames
from napari_droptrack.io.pictures.sources import pictures_of
from napari_droptrack.io.projects import save_project
from napari_droptrack.io.writing import PathLike, check_destination, filling
from napari_droptrack.plots import contents, droplets, figures
from napari_droptrack.results.cases import to_case
from napari_droptrack.results.result import Result
from napari_droptrack.shape import fourier
from napari_droptrack.support.errors import InputError

FILES = (
    *TABLES,
    MOVIE_CASE,
    *("overlay.png", "sizes.png", "contents.png", "assay.png"),
    *("analysis.droptrack", "settings.json", "summary.json"),
)


def export(
    result: Result,
    folder: PathLike,
    overwrite: bool = False,
    frames: Frames | None = None,
    extra: dict[str, Any] | None = None,
) -> None:
    """Write the files that `droptrack analyze` writes. Either all of them arrive, or none.

    Args:
        result: What to write.
        folder: Where. It is made if need be.
        overwrite: Whether earlier results there may be replaced. Other files are never touched.
        frames: The pictures, for the overlay. Default: the result's own file. The result of an
            array has none, and so gets no overlay.
        extra: More entries for summary.json.
    """
    check_destination(folder, FILES, overwrite, filter(None, [result.source.path]))
    with filling(folder, FILES, overwrite) as scratch:
        write_tables(result, scratch)
        if result.source.is_movie:
            write_case(to_case(result), scratch / MOVIE_CASE)
        if frames is not None:
            _write_overlay(result, frames, scratch / "overlay.png")
        elif path := result.source.path:
            # The figures are worth having, also when their pictures have gone or changed.
            with suppress(InputError), pictures_of(result.source, result.settings, path) as own:
                _write_overlay(result, own, scratch / "overlay.png")
        figures.save(partial(droplets.sizes, population=result.population), scratch / "sizes.png")
        summary = result.summary
        if summary.get("contents", {}).get("lambda"):
            figures.save(partial(contents.occupancy, summary=summary), scratch / "contents.png")
        if "assay" in summary:
            plot = partial(contents.signals, population=result.population, summary=summary)
            figures.save(plot, scratch / "assay.png")
        save_project(result, scratch / "analysis.droptrack", folder)
        write_json(asdict(result.settings), scratch / "settings.json")
        convention = {"descriptors": fourier.CONVENTION}
        write_json(result.summary | convention | (extra or {}), scratch / "summary.json")


def _write_overlay(result: Result, frames: Frames, path: Path) -> None:
    """Of the frame with the most counted droplets."""
    whole = result.sightings.frame[result.sightings.counted]
    frame = int(whole.mode()[0]) if len(whole) else 0
    picture = frames.read(frame)
    rows = result.rows(frame)
    title = f"{result.source.name}, frame {frame}"
    layers = (result.outlines(rows), result.fourier(rows), result.reconstruct(rows))
    shown = partial(droplets.overlay, picture=picture, layers=layers, title=title)
    figures.save(
        shown, path, size=(10, float(np.clip(10 * len(picture) / picture.shape[1], 2, 12)) + 0.8)
    )
