"""From pictures or outlines to a `Result`."""

import os
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from napari_droptrack.errors import InputError
from napari_droptrack.io.frames import Frames, array_frames
from napari_droptrack.io.models import load_shape_model, shipped_segmenter
from napari_droptrack.io.sources import open_frames
from napari_droptrack.outlines import geometry
from napari_droptrack.outlines.store import ContourStore
from napari_droptrack.progress import Progress, Work, finish
from napari_droptrack.segmentation import colour, labels, movies, pictures, threshold
from napari_droptrack.segmentation.found import Found
from napari_droptrack.tracking import repeats
from napari_droptrack.workflows.inspection import Inspector
from napari_droptrack.workflows.result import Result
from napari_droptrack.workflows.settings import AnalysisSettings
from napari_droptrack.workflows.source import Source
from napari_droptrack.workflows.tabulate import Collector, describing, nests

AHEAD_PIXELS, MOST_AHEAD = 10_000_000, 24  # decoded while the networks work


def analyze(source: Any, settings: AnalysisSettings | None = None, **changes: Any) -> Result:
    """Find, describe and track the droplets of an array, a file or a folder.

    Keywords are settings: `analyze("movie.mp4", pixel_size="0.65um", fps=2000)`.
    """
    return finish(analysing(source, (settings or AnalysisSettings()).changed(**changes)))


def describe(
    outlines: Sequence[np.ndarray], settings: AnalysisSettings | None = None, **changes: Any
) -> Result:
    """Measure and encode given outlines, each (k, 2) as y, x. Rows keep their order."""
    settings = (settings or AnalysisSettings()).changed(**changes)
    collector = Collector(ContourStore())
    collector.add(0, Found.certain(geometry.checked(outlines)), None)
    return finish(_finishing(collector, Source("outlines"), settings))


def opened(source: Any, settings: AnalysisSettings) -> AbstractContextManager[Frames]:
    """Frames that were opened by the caller stay open."""
    choice = settings.axis_choice
    if isinstance(source, Frames):
        return nullcontext(source)
    if isinstance(source, str | os.PathLike):
        return open_frames(source, choice, settings.folder_as)
    try:
        array = source if hasattr(source, "dtype") else np.asarray(source)
    except ValueError:
        raise InputError("the pictures of a stack must all have one size") from None
    return array_frames(array, choice)


def describing_drawn(
    drawn: Sequence[Found], frames: Frames, settings: AnalysisSettings
) -> Work[Result]:
    """Outlines that were drawn on each frame, with no picture behind them."""
    collector, shape = Collector(ContourStore()), frames.read(0).shape[:2]
    for frame, found in enumerate(drawn):
        collector.add(frame, found, None)
    source = Source(frames.name, None, shape, (), np.arange(len(drawn)), frames.calibration)
    return _finishing(collector, source, settings)


def analysing(source: Any, settings: AnalysisSettings) -> Work[Result]:
    # NumPy's matrices here are small, and its idle threads would only take cores from PyTorch.
    with opened(source, settings) as frames, threadpool_limits(1, "blas"):
        shape = frames.read(0).shape[:2]
        path = str(frames.path) if frames.path else None
        record = Source(
            frames.name, path, shape, tuple(frames.stills), calibration=frames.calibration
        )
        record.channel(settings)  # bad settings should fail now, not after the long part
        load_shape_model(settings.shape_model)
        collector, changes, areas = Collector(ContourStore()), [], []
        waiting: deque[tuple[np.ndarray, np.ndarray]] = deque()
        inspector = Inspector(frames)

        def greys(ahead: Iterator[tuple[np.ndarray, np.ndarray, float]]) -> Iterator[np.ndarray]:
            for picture, grey, change in ahead:
                waiting.append((picture, grey))
                changes.append(change)
                yield picture if settings.method == "labels" else grey

        with closing(_reading_ahead(frames, shape, settings)) as ahead:
            segmented = _segment(greys(ahead), settings, frames.is_movie)
            for frame, found in enumerate(segmented):
                picture, grey = waiting.popleft()
                collector.add(frame, found, picture)
                if settings.method != "labels":
                    inspector.look(frame, picture, grey, found)
                areas.append(geometry.signed_area(found.outlines[:, ::10]).sum())
                yield Progress("Finding droplets", frame + 1, len(frames))
    numbers = np.arange(len(frames))
    if frames.is_movie:
        numbers = repeats.picture_numbers(np.array(changes), np.array(areas))
    record = replace(
        record, pictures=numbers, notes=tuple(frames.notes), cautions=inspector.cautions
    )
    return (yield from _finishing(collector, record, settings))


def _finishing(collector: Collector, source: Source, settings: AnalysisSettings) -> Work[Result]:
    model, calibration = load_shape_model(settings.shape_model), source.calibrated(settings)
    found = yield from describing(collector.table, collector.store, calibration, model)
    # Bare outlines share no picture, so none of them lies inside another.
    pairs = nests(found if any(source.shape) else found[:0], collector.store)
    return Result(source, settings, collector.store, found, pairs, model)


def _segment(
    greys: Iterator[np.ndarray],
    settings: AnalysisSettings,
    is_movie: bool,
) -> Iterator[Found]:
    if settings.method == "labels":
        return map(labels.segment, greys)
    if settings.method == "threshold":
        return (threshold.segment(grey, settings.threshold, settings.droplets) for grey in greys)
    if is_movie:
        return movies.segment(shipped_segmenter(), greys)
    return (pictures.segment(shipped_segmenter(), grey) for grey in greys)


def _reading_ahead(
    frames: Frames, shape: tuple[int, ...], settings: AnalysisSettings
) -> Generator[tuple[np.ndarray, np.ndarray, float], None, None]:
    """Each picture, its grey version, and how much it differs from the one before."""
    samples = np.unique(np.linspace(0, len(frames) - 1, 4).astype(int)).tolist()
    axis = last = None
    if settings.method == "threshold" and settings.threshold is not None:
        axis = colour.AVERAGE  # the level is given in the file's own values
    elif frames.is_movie:
        axis = colour.contrast_axis([frames.read(index) for index in samples])

    def prepare(index: int) -> tuple[np.ndarray, np.ndarray, float]:
        nonlocal last
        picture = frames.read(index)
        grey = colour.to_grey(picture, colour.contrast_axis([picture]) if axis is None else axis)
        if not frames.is_movie:
            return picture, grey, 0.0
        if grey.shape != shape:
            raise InputError(
                f"{frames.name}: frame {index} is {grey.shape}, unlike frame 0: {shape}"
            )
        before, last = last, repeats.thumbnail(grey)
        return picture, grey, 0.0 if before is None else repeats.change(before, last)

    depth = int(np.clip(AHEAD_PIXELS // np.prod(shape), 1, MOST_AHEAD))
    with ThreadPoolExecutor(1) as reader:
        queue = deque(reader.submit(prepare, index) for index in range(min(depth, len(frames))))
        for index in range(depth, len(frames) + depth):
            if index < len(frames):
                queue.append(reader.submit(prepare, index))
            yield queue.popleft().result()
