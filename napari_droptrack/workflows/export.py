"""Write a result's tables, summary, pictures and project into a folder."""

from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from napari_droptrack.io.case_sets import MOVIE_CASE
from napari_droptrack.io.cases import write_case
from napari_droptrack.io.files import write_csv, write_json
from napari_droptrack.io.frames import Frames
from napari_droptrack.io.writing import PathLike, check_destination, filling
from napari_droptrack.plots import droplets, figures
from napari_droptrack.shape import fourier
from napari_droptrack.workflows.analysis import opened
from napari_droptrack.workflows.bridge import to_case
from napari_droptrack.workflows.projects import save_project
from napari_droptrack.workflows.result import Result

FILES = (
    *("droplets.csv", "descriptors.csv", "tracks.csv", "events.csv", "stills.csv", MOVIE_CASE),
    *("overlay.png", "sizes.png", "analysis.droptrack", "settings.json", "summary.json"),
)


def export(
    result: Result,
    folder: PathLike,
    overwrite: bool = False,
    frames: Frames | None = None,
    extra: dict[str, Any] | None = None,
) -> None:
    """The overlay needs the pictures: `frames`, or else the result's own file if it has one."""
    check_destination(folder, FILES, overwrite, filter(None, [result.source.path]))
    with filling(folder, FILES, overwrite) as scratch:
        write_csv(result.table, scratch / "droplets.csv")
        _write_descriptors(result, scratch / "descriptors.csv")
        if result.followed is not None:
            write_csv(result.tracks, scratch / "tracks.csv")
            write_csv(result.events, scratch / "events.csv")
        if result.source.stills:
            write_csv(result.stills, scratch / "stills.csv")
        if result.source.is_movie:
            write_case(to_case(result), scratch / MOVIE_CASE)
        if frames is not None or (result.source.path and Path(result.source.path).exists()):
            _write_overlay(result, frames or result.source.path, scratch / "overlay.png")
        figures.save(partial(droplets.sizes, population=result.population), scratch / "sizes.png")
        save_project(result, scratch / "analysis.droptrack", folder)
        write_json(asdict(result.settings), scratch / "settings.json")
        convention = {"descriptors": fourier.CONVENTION}
        write_json(result.summary | convention | (extra or {}), scratch / "summary.json")


def _write_descriptors(result: Result, path: Path) -> None:
    names = [
        f"c{n}_{part}_px"
        for n in fourier.orders(result.settings.harmonics)
        for part in ("re", "im")
    ]
    for start in range(0, max(len(result.kept), 1), 20_000):
        rows = slice(start, start + 20_000)
        values = np.ascontiguousarray(result.descriptors(rows)).view(float).round(4)
        table = pd.DataFrame(values, result.kept.droplet[rows], names)
        table.to_csv(path, mode="a", header=start == 0)


def _write_overlay(result: Result, pictures: Any, path: Path) -> None:
    """Of the frame with the most counted droplets."""
    whole = result.sightings.frame[result.sightings.counted]
    frame = int(whole.mode()[0]) if len(whole) else 0
    with opened(pictures, result.settings) as frames:
        picture = frames.read(frame)
    rows, title = result.rows(frame), f"{result.source.name}, frame {frame}"
    layers = (result.outlines(rows), result.fourier(rows), result.reconstruct(rows))
    shown = partial(droplets.overlay, picture=picture, layers=layers, title=title)
    figures.save(
        shown, path, size=(10, float(np.clip(10 * len(picture) / picture.shape[1], 2, 12)) + 0.8)
    )
