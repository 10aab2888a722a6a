"""Write a result's tables, summary, pictures and project into a folder."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from napari_droptrack.io.cases.case_sets import MOVIE_CASE
from napari_droptrack.io.cases.series import write_case
from napari_droptrack.io.exports import TABLES, write_tables
from napari_droptrack.io.files import read_json, write_json
from napari_droptrack.io.pictures.frames import Read
from napari_droptrack.io.pictures.sources import reading_pictures
from napari_droptrack.io.projects import save_project
from napari_droptrack.io.writing import PathLike, check_destination, filling
from napari_droptrack.plots import contents, droplets, figures, pictures, shapes
from napari_droptrack.plots.style import FigureStyle
from napari_droptrack.results.cases import to_case
from napari_droptrack.results.pictures.result import PictureResult
from napari_droptrack.shape import fourier
from napari_droptrack.support.errors import InputError
from napari_droptrack.support.progress import Progress, Work, finish

PROJECT = "analysis.droptrack"
FILES = (
    *TABLES,
    MOVIE_CASE,
    *("overlay.png", "sizes.png", "contents.png", "assay.png"),
    *(PROJECT, "settings.json", "summary.json"),
)
_FIGURES = ("sizes", "overlay", "time")
ALSO = {
    "labels": ["labels.tif"],
    "rois": ["rois.zip"],
    "movie": ["overlay.mp4"],
    "figures": [f"figure_{name}.{suffix}" for name in _FIGURES for suffix in figures.FORMATS],
    "report": ["report.html"],
}
RATES = {"movie": 30, "stills": 1}  # frames/s


class Extras(NamedTuple):
    also: tuple[str, ...] = ()
    style: FigureStyle = FigureStyle()

    @classmethod
    def of(cls, also: str | Iterable[str], style: FigureStyle | None = None) -> "Extras":
        names = also.replace(",", " ").split() if isinstance(also, str) else also
        if unknown := (wanted := {name.lower() for name in names}) - set(ALSO):
            raise InputError(f"there is no export {min(unknown)!r}; choose from {', '.join(ALSO)}")
        return cls(tuple(name for name in ALSO if name in wanted), style or FigureStyle())

    def files(self, folder: PathLike | None = None) -> list[str]:
        """All that an export replaces. A labels.tif of the user's own is not, unless asked for."""
        names = set(self.also)
        with suppress(InputError):
            names.update(read_json(Path(folder, "summary.json")).get("also", []) if folder else [])
        return [*FILES, *(file for name in ALSO if name in names for file in ALSO[name])]


class Drawing(NamedTuple):
    plot: figures.Plot
    caption: str
    aspect: float = 0.72  # height over width


def project_in(path: Path) -> Path:
    """Of a folder of results, or the path itself."""
    return path / PROJECT if path.is_dir() else path


def export(
    result: PictureResult,
    folder: PathLike,
    overwrite: bool = False,
    also: str | Iterable[str] = (),
    style: FigureStyle | None = None,
) -> None:
    """Write the files that `droptrack analyze` writes. Either all of them arrive, or none.

    Args:
        result: What to write. Its pictures are read again, for the overlay.
        folder: Where. It is made if need be.
        overwrite: Whether earlier results there may be replaced. Other files are never touched.
        also: Any of "labels", "rois", "movie", "figures" and "report".
        style: The figures' width, and the histogram's bins and axis.
    """
    finish(exporting(result, folder, overwrite, Extras.of(also, style)))


def exporting(
    result: PictureResult,
    folder: PathLike,
    overwrite: bool,
    extras: Extras,
    record: dict[str, Any] | None = None,
) -> Work[None]:
    """`record` has more entries for summary.json."""
    names = extras.files(folder)
    check_destination(folder, names, overwrite, filter(None, [result.source.path]))
    also = [name for name in extras.also if name != "movie" or result.source.frames > 1]
    with ExitStack() as stack:
        read = None
        # The numbers are worth having, also when their pictures have gone or changed.
        with suppress(*[InputError] * ("movie" not in also)):
            read = stack.enter_context(reading_pictures(result)).read
        scratch = stack.enter_context(filling(folder, names, overwrite))
        yield Progress("Writing the tables", 0, 0)
        write_tables(result, scratch)
        if result.source.is_movie:
            write_case(to_case(result), scratch / MOVIE_CASE)
        save_project(result, scratch / PROJECT, folder)
        write_json(asdict(result.settings), scratch / "settings.json")
        more = {"descriptors": fourier.CONVENTION, "also": also} | (record or {})
        write_json(result.summary | more, scratch / "summary.json")
        yield Progress("Drawing", 0, 0)
        _write_drawings(result, read, extras, scratch)
        yield from _writing_for_imagej(result, also, scratch)
        if read is not None and "movie" in also:
            yield from _filming(result, read, scratch / "overlay.mp4")


def _write_drawings(result: PictureResult, read: Read | None, extras: Extras, folder: Path) -> None:
    frame = pictures.fullest_frame(result)
    picture = None if read is None else read(frame)
    drawings = dict(_drawings(result, frame, picture, extras.style))
    for name in drawings.keys() & {"sizes", "contents", "assay"}:
        figures.save(drawings[name].plot, folder / f"{name}.png")
    if picture is not None:
        drawn = partial(pictures.reconstructions, result=result, frame=frame, picture=picture)
        size = (8, min(max(8 * drawings["overlay"].aspect, 2), 11) + 0.8)
        figures.save(drawn, folder / "overlay.png", size)
    printed = {}
    for name, (plot, caption, aspect) in drawings.items():
        for_paper = "figures" in extras.also and name in _FIGURES
        if for_paper or "report" in extras.also:
            files = figures.printed(
                plot, extras.style, aspect, figures.FORMATS if for_paper else ["png"]
            )
            printed[caption] = files["png"]
            for suffix in files if for_paper else ():
                (folder / f"figure_{name}.{suffix}").write_bytes(files[suffix])
    if "report" in extras.also:
        from napari_droptrack.plots.report import page

        (folder / "report.html").write_text(page(result, printed), "utf-8", "replace")


def _drawings(
    result: PictureResult, frame: int, picture: np.ndarray | None, style: FigureStyle
) -> Iterator[tuple[str, Drawing]]:
    summary = result.summary
    if picture is not None:
        plot = partial(pictures.overlay, result=result, frame=frame, picture=picture)
        caption = f"The outlines of frame {frame}. Dim ones are not counted."
        yield "overlay", Drawing(plot, caption, pictures.height_over_width(result, picture))
    yield (
        "sizes",
        Drawing(partial(droplets.sizes, result=result, style=style), "The distribution of sizes."),
    )
    if result.census.tracking is not None and summary["count"]:
        yield (
            "time",
            Drawing(
                partial(droplets.drift, result=result),
                "The course over time. Any shaded frames do not count.",
                1,
            ),
        )
    if summary.get("contents", {}).get("lambda"):
        yield "contents", Drawing(partial(contents.occupancy, summary=summary), "What they hold.")
    if "assay" in summary:
        plot = partial(contents.signals, population=result.population, summary=summary)
        yield "assay", Drawing(plot, "Positive and negative droplets.")
    model = result.model
    plot = partial(
        shapes.shape_map, table=result.table, decode=model.decode, landmarks=model.landmarks
    )
    yield "map", Drawing(plot, "Each outline's shape code, over the shapes that codes stand for.")


def _writing_for_imagej(result: PictureResult, also: list[str], folder: Path) -> Work[None]:
    if {"labels", "rois"} & set(also):
        from napari_droptrack.io import imagej

        for name, write in (("labels", imagej.write_labels), ("rois", imagej.write_rois)):
            if name in also:
                yield Progress(f"Writing the {name}", 0, 0)
                write(result, folder / ALSO[name][0])


def _filming(result: PictureResult, read: Read, path: Path) -> Work[None]:
    from napari_droptrack.io.movies import writing_movie
    from napari_droptrack.plots import filming

    count = len(result.source.span(result.settings))
    rate = RATES[result.summary["read_as"]]
    with closing(writing_movie(filming.frames(result, read), path, rate)) as written:
        for done in written:
            yield Progress("Writing the movie", done, count)
