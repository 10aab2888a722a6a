"""Find the outlines in every frame of an input, and measure them while their pictures are there."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import cache, partial

import numpy as np

from napari_droptrack.contents.reading import Reader
from napari_droptrack.io.models.segmenter import ready_segmenter
from napari_droptrack.io.pictures.clips import Clip, read_clips
from napari_droptrack.io.pictures.frames import Frames
from napari_droptrack.measures import brightness
from napari_droptrack.outlines import geometry
from napari_droptrack.results.pictures.measuring.field_stops import FieldStops
from napari_droptrack.results.pictures.measuring.holders import Holders
from napari_droptrack.results.pictures.measuring.inspection import Inspector
from napari_droptrack.results.pictures.measuring.tabulate import Collector, measure_on_picture
from napari_droptrack.results.pictures.settings import AnalysisSettings
from napari_droptrack.results.pictures.source import Source
from napari_droptrack.segmentation import colour
from napari_droptrack.segmentation.attached import merging
from napari_droptrack.segmentation.attached.closing import Attached
from napari_droptrack.segmentation.attached.stage import AttachedDrops
from napari_droptrack.segmentation.confidence import DEFAULT_MIN_CONFIDENCE, LIKELY_CONFIDENCE
from napari_droptrack.segmentation.methods import METHODS, Frame, Method, Request
from napari_droptrack.segmentation.movies.shortcut import Shortcut
from napari_droptrack.segmentation.outcome import Run, Segmentation
from napari_droptrack.support.devices import chunks, in_threads, one_ahead
from napari_droptrack.support.progress import Progress, Work
from napari_droptrack.tracking import repeats

FRAMES_MEASURED_TOGETHER = 16  # they share a box around their outlines, which should be small


def outlining_steps(
    frames: Frames,
    first: np.ndarray,
    settings: AnalysisSettings,
    source: Source,
    collector: Collector,
    contents: Reader,
) -> Work[Source]:
    """Fill the collector with outlines, and return the source with what the frames showed.

    That is its notes, and its `exposures`: a converted video may repeat a picture in many frames.
    """
    method = METHODS[settings.method]
    load_segmenter = cache(partial(ready_segmenter, settings.segmenter))
    request = Request(load_segmenter, settings.threshold, settings.droplets)
    inspector = Inspector(len(frames), frames.stills)
    stops = FieldStops(len(frames), frames.is_movie)
    holders = Holders(collector)
    frame_changes, droplet_areas = np.zeros((2, len(frames)))
    last_cells = None
    fine_tuning_unused = 0

    with closing(one_ahead(_runs(frames, first, settings, request))) as runs:
        for clip, (_, index, found), held in runs:
            frame = clip.frames.start + index
            ids = collector.add_measured(frame, found, _measured(clip, index, found, frames))
            likely = found.confidence >= LIKELY_CONFIDENCE
            holders.add(ids, held)
            if method.photographic:
                _inspect(clip, frame, found, inspector, stops)
                # In a movie, unlikely outlines are skipped: their droplets show in other frames.
                # A silhouette hides whatever an attached drop holds.
                rows = (likely | (not frames.is_movie)) & ~np.isin(range(len(ids)), list(held))
                contents.take(ids[rows], found.outlines[rows], clip.batch, index[rows])
            if frames.is_movie:
                cells = clip.batch.cells
                before = cells[0] if last_cells is None else last_cells
                frame_changes[clip.frames] = repeats.changes(cells, before)
                last_cells = cells[-1]
                areas = geometry.signed_area(found.outlines[likely, ::10])
                np.add.at(droplet_areas, frame[likely], areas)
            fine_tuning_unused += found.fine_tuning_unused * len(clip.frames)
            yield Progress("Finding droplets", clip.frames.stop, len(frames))

    exposures = np.arange(len(frames))
    if frames.is_movie and not source.is_from_microscope:
        exposures = repeats.exposure_numbers(frame_changes, droplet_areas)
    models = {}
    if method.photographic:
        models = {"segmenter": load_segmenter().identity, "contents_model": contents.model.identity}
    notes = [*frames.notes, *stops.apply_to(collector)]
    cautions = (*inspector.cautions, *holders.settle())
    if fine_tuning_unused:
        notes.append(
            f"the shipped segmenter ran on {fine_tuning_unused} of {len(frames)} pictures, "
            "whose droplets are unlike those that were taught"
        )
    return replace(
        source,
        exposures=exposures,
        notes=tuple(notes),
        cautions=cautions,
        models=models,
        is_counter_taught=contents.model.is_taught,
        needle_px=holders.needle_px,
    )


def _runs(
    frames: Frames, first: np.ndarray, settings: AnalysisSettings, request: Request
) -> Generator[tuple[Clip, Run, dict[int, Attached]], None, None]:
    """Yield a few frames at a time, with their outlines, and the attached drops by their rows."""
    method = METHODS[settings.method]
    # A threshold is in the picture's values, so its colours must be averaged, and not rescaled.
    axis = colour.AVERAGE if method.uses_threshold and settings.threshold is not None else None
    takes_shortcut = frames.is_movie and method.has_shortcut and settings.reuse_outlines
    shortcut = Shortcut(request.load_segmenter(), first.shape[:2]) if takes_shortcut else None
    attached = AttachedDrops(settings.baseline, frames.is_movie)
    seeks_attached = method.photographic and settings.find_attached
    with closing(read_clips(frames, first, axis, may_round=takes_shortcut)) as clips:
        for clip in clips:
            drops = attached.find(clip.batch) if seeks_attached else []
            runs: Iterable[Run]
            if merging.show_nothing_else(drops, clip.batch):
                runs = [merging.empty_run(len(drops))]
            elif shortcut:
                runs = shortcut.segment(clip.batch)
            else:
                runs = _one_by_one(clip, method, request)
            for run in runs:
                part, rest = slice(run.length), slice(run.length, None)
                yield clip.part(part), *merging.with_attached(run, drops[part], clip.batch)
                clip, drops = clip.part(rest), drops[rest]


def _one_by_one(clip: Clip, method: Method, request: Request) -> Iterator[Run]:
    for index in range(len(clip.frames)):
        one = clip.part(slice(index, index + 1))  # so that its pyramid is not kept with the clip
        yield Run.of_one(method.segment(Frame(one.picture(0), one.batch[0]), request))


def _measured(
    clip: Clip, index: np.ndarray, found: Segmentation, frames: Frames
) -> dict[str, np.ndarray]:
    """The columns that need the pictures, in every channel."""
    channels = {
        name: clip.pictures if name == frames.channel else [read(frame) for frame in clip.frames]
        for name, read in frames.measured_channels.items()
    }

    def of_some(which: slice) -> dict[str, np.ndarray]:
        rows = (which.start <= index) & (index < which.stop)
        some, place = found.only(rows), index[rows] - which.start
        columns = measure_on_picture(some, clip.part(which).around(some.outlines, place))
        for name, pictures in channels.items():
            channel = clip._replace(pictures=pictures).part(which).around(some.outlines, place)
            columns |= brightness.measure_channel(some.outlines, channel, name)
        return columns

    parts = in_threads(of_some, chunks(len(clip.frames), FRAMES_MEASURED_TOGETHER))
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _inspect(
    clip: Clip, frame: np.ndarray, found: Segmentation, inspector: Inspector, stops: FieldStops
) -> None:
    """Show a clip's pictures to those that look for faults and for a field stop in a few."""
    is_shown = found.confidence >= DEFAULT_MIN_CONFIDENCE
    with_droplets = set(frame[is_shown].tolist())
    for index, number in enumerate(clip.frames):
        if inspector.is_due(number, number in with_droplets):
            outlines = found.outlines[is_shown & (frame == number)]
            inspector.inspect(number, clip.picture(index), clip.batch[index].levels[0], outlines)
        if stops.is_due(number):
            stops.inspect(number, clip.picture(index))
