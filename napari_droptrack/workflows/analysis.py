"""Analyse pictures or outlines, and return a `Result`.

`Frames` reads the input, and a `Source` records what it was. A `Collector` gathers and measures
the outlines of each frame. They are then encoded and linked into tracks, which makes the findings.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from napari_droptrack.contents.reading import Reader
from napari_droptrack.io.examining import examine_outline
from napari_droptrack.io.models.contents import load_contents_model
from napari_droptrack.io.models.shape import load_shape_model
from napari_droptrack.io.pictures.frames import Frames
from napari_droptrack.io.pictures.sources import is_on_disk, opened
from napari_droptrack.measures import brightness
from napari_droptrack.outlines import geometry
from napari_droptrack.outlines.store import ContourStore
from napari_droptrack.results.pictures.findings import findings_steps
from napari_droptrack.results.pictures.keeping import check_same_pictures, keep_corrections
from napari_droptrack.results.pictures.measuring.assays import chosen_channels
from napari_droptrack.results.pictures.measuring.tabulate import Collector
from napari_droptrack.results.pictures.result import PictureResult
from napari_droptrack.results.pictures.settings import AnalysisSettings
from napari_droptrack.results.pictures.source import Source
from napari_droptrack.results.result import Result
from napari_droptrack.segmentation.methods import METHODS
from napari_droptrack.segmentation.outcome import Segmentation
from napari_droptrack.shape.model import ShapeModel
from napari_droptrack.support.errors import InputError
from napari_droptrack.support.progress import Work, finish
from napari_droptrack.workflows.channels import choosing_steps
from napari_droptrack.workflows.gaps import gap_filling_steps
from napari_droptrack.workflows.outlining import outlining_steps


def analyze(
    source: Any,
    settings: AnalysisSettings | None = None,
    *,
    keep: Result | None = None,
    **changes: Any,
) -> PictureResult:
    """Find, describe and track the droplets of a picture, a movie or a folder.

    Args:
        source: A path, or an array of (Y, X) or (T, Y, X), with perhaps a last axis of colours.
            For any other array, set `axes`. A list of paths is some of one folder's pictures.
        settings: The settings to start from. All have defaults.
        keep: An earlier result of the same pictures. Its corrections are kept, matched by place,
            and whatever was marked as right stays as it was. Its settings are not taken over.
        **changes: Single settings, as in `analyze("movie.mp4", pixel_size="0.65um", fps=2000)`.

    Returns:
        The result. Its figures are in pixels and frames unless the file or the settings give the
        pixel size and the capture rate. `summary["verdict"]` says how far to trust them.

    Raises:
        InputError: If the source or a setting cannot be used.
    """
    return finish(analysis_steps(source, (settings or AnalysisSettings()).changed(**changes), keep))


def describe(
    outlines: Sequence[np.ndarray], settings: AnalysisSettings | None = None, **changes: Any
) -> PictureResult:
    """Measure and encode outlines that you already have.

    Args:
        outlines: Closed polygons, each (k, 2) as y, x in pixels, running either way.
        settings, **changes: As for `analyze`.

    Returns:
        A result with a row per outline, in their order. With no picture behind them, none is cut
        by an edge or lies inside another, and `mean_intensity` is NaN.
    """
    settings = (settings or AnalysisSettings()).changed(**changes)
    collector = Collector(ContourStore())
    geometry.checked(outlines)
    collector.add(0, Segmentation.certain(outlines), None)
    model = load_shape_model(settings.shape_model)
    return finish(_result_steps(collector, Source("outlines"), settings, model))


def drawn_outline_steps(
    drawn: Sequence[Segmentation], frames: Frames, settings: AnalysisSettings
) -> Work[PictureResult]:
    """Measure and track outlines that were drawn on each frame, with no picture behind them."""
    collector = Collector(ContourStore())
    for frame, outlines in enumerate(drawn):
        collector.add(frame, outlines, None)
    shape = frames.read(0).shape[:2]
    exposures = np.arange(len(drawn))
    source = Source(frames.name, shape=shape, exposures=exposures, calibration=frames.calibration)
    return _result_steps(collector, source, settings, load_shape_model(settings.shape_model))


def analysis_steps(
    given: Any, settings: AnalysisSettings, keep: Result | None = None
) -> Work[PictureResult]:
    """Do as `analyze`, and yield progress after each frame."""
    if keep is not None and not isinstance(keep, PictureResult):
        raise InputError("keep takes a result of pictures, from analyze or load_project")
    with opened(given, settings) as frames:
        frames = yield from choosing_steps(frames, settings)
        frames = frames.as_labels() if settings.method == "labels" else frames
        first = frames.read(0)
        source = Source(
            name=frames.name,
            path=str(frames.path) if frames.path else None,
            shape=first.shape[:2],
            stills=tuple(frames.stills),
            calibration=frames.calibration,
            ticks=frames.ticks,
            as_stored=frames.as_stored,
            sizes=tuple(frames.sizes) if frames.stills else (),
            channels=tuple(frames.measured_channels),
            outlined=frames.channel,
        )
        # Now, and not after the long part. A needle has yet to be found, so any width stands in.
        replace(source, needle_px=1.0).check(settings)
        if keep is not None:
            check_same_pictures(keep.source, source, len(frames))
        if settings.first_frame >= len(frames):
            raise InputError(f"{frames.name} has no frame {settings.first_frame} to start from")
        channels = list(source.channels) or brightness.channels_of(first)
        chosen_channels(channels, settings)  # raises now if the assay's channel does not exist
        model = load_shape_model(settings.shape_model)
        collector = Collector(ContourStore())
        contents = Reader(load_contents_model(settings.contents_model), frames.is_movie)
        source = yield from outlining_steps(frames, first, settings, source, collector, contents)
        pictures = None if is_on_disk(given) else frames  # an array cannot be opened again later
        reader = contents if METHODS[settings.method].photographic else None
        result = yield from _result_steps(collector, source, settings, model, pictures, reader)
        result = yield from gap_filling_steps(result, frames)
    return result if keep is None else keep_corrections(result, keep)


def _result_steps(
    collector: Collector,
    source: Source,
    settings: AnalysisSettings,
    model: ShapeModel,
    pictures: Frames | None = None,
    contents: Reader | None = None,
) -> Work[PictureResult]:
    """Describe and link the outlines that were collected, and make a result of them."""
    findings = yield from findings_steps(collector, source, settings, model, contents)
    return PictureResult(
        replace(findings, pictures=pictures), settings, load_shape_model, examine=examine_outline
    )
