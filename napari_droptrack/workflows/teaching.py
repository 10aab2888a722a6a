"""Teach the segmenter from corrections, and the counter from marks."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from napari_droptrack.contents import crops
from napari_droptrack.contents import teaching as counting
from napari_droptrack.contents.reading import ContentsModel
from napari_droptrack.io.models.contents import load_contents_model
from napari_droptrack.io.models.segmenter import load_segmenter, placed
from napari_droptrack.io.pictures.sources import opened, reading_pictures
from napari_droptrack.io.projects import load_project
from napari_droptrack.io.writing import PathLike
from napari_droptrack.outlines import geometry
from napari_droptrack.results.edits import marks
from napari_droptrack.results.pictures.contents import specks_of
from napari_droptrack.results.pictures.corrected import corrected_frames
from napari_droptrack.results.pictures.result import PictureResult
from napari_droptrack.results.pictures.settings import AnalysisSettings
from napari_droptrack.segmentation import labels
from napari_droptrack.segmentation.networks.architecture import Segmenter
from napari_droptrack.segmentation.pyramid import Pyramid
from napari_droptrack.segmentation.teaching import fine_tuning as segmenting
from napari_droptrack.segmentation.teaching import labelled
from napari_droptrack.segmentation.teaching.labelled import Lesson
from napari_droptrack.support.errors import InputError
from napari_droptrack.support.progress import Progress, Work, finish
from napari_droptrack.workflows.export import project_in

MOST_FRAMES = 40  # of one result
MOST_SIGHTINGS = 6  # of one marked droplet


def teach_segmenter(
    examples: Sequence[Any], start: PathLike = "default", seed: int = 0
) -> Segmenter:
    """Teach the segmenter your own droplets, in under a minute.

    Args:
        examples: Corrected results or their project files, and pairs of `(picture, outlines)`.
            A picture is an array or a path. Outlines are each (k, 2) as y, x, or a label image.
            Only the ground between the outlines is taken as background, and in a result the
            ground between its corrections. To declare more, give `(picture, outlines, polygon)`
            or use `Result.reviewed`.
        start: "default", or a taught file to go on from.
        seed: For every random choice.

    Returns:
        A segmenter for `save_segmenter`. Its `report` has the F1 before and after, on a fifth of
        the outlines that it did not learn from. Unless `report.adopted`, it is that of `start`.
    """
    return finish(teaching_segmenter(examples, start, seed))


def teaching_segmenter(
    examples: Sequence[Any], start: PathLike = "default", seed: int = 0
) -> Work[Segmenter]:
    segmenter = placed(load_segmenter(start))
    gathered: list[Lesson] = []
    for number, example in enumerate(_listed(examples)):
        yield Progress("Reading the corrections", number, len(examples))
        if isinstance(example, tuple | list):
            gathered.append(_of_pair(segmenter, *example))
        else:
            gathered += _of_result(_result(example))
    return (yield from segmenting.teaching(segmenter, gathered, seed))


def _listed(examples: Any) -> Sequence[Any]:
    if isinstance(examples, PictureResult | str | os.PathLike) or not len(examples):
        raise InputError("give a list of one or more examples")
    return examples


def _result(example: Any) -> PictureResult:
    if isinstance(example, PictureResult):
        return example
    if not isinstance(example, str | os.PathLike):
        raise InputError(
            f"an example is a result, a project or a pair, not {type(example).__name__}"
        )
    return load_project(project_in(Path(example)))


def _of_pair(segmenter: Segmenter, picture: Any, drawn: Any, region: Any = None) -> Lesson:
    with opened(picture, AnalysisSettings()) as frames:
        if len(frames) > 1:
            raise InputError(f"{frames.name}: give one picture with each set of outlines")
        pixels = frames.read(0)
    shape = pixels.shape[:2]
    if getattr(drawn, "shape", None) == shape:
        outlines = labels.segment(np.asarray(drawn)).outlines
    else:
        outlines = geometry.checked(drawn)
    if not geometry.in_view(outlines, shape).any(axis=1).all():
        raise InputError("an outline lies outside its picture; give its points as y, x")
    if region is not None:
        return Lesson.cropped(pixels, outlines, labelled.mask_of(geometry.checked([region]), shape))
    lesson = Lesson.cropped(pixels, outlines, labelled.around(outlines, shape))
    return segmenting.unless_sparse(lesson, segmenter)


def _of_result(result: PictureResult) -> Iterator[Lesson]:
    frames = corrected_frames(result)
    if not frames:
        raise InputError(f"{result.source.name} has no corrections, and no reviewed picture")
    # Deleting one track touches all its frames, which say little each.
    ranked = sorted(frames, key=lambda n: (len(frames[n].regions), len(frames[n].corrections)))
    with reading_pictures(result) as pictures:
        for frame in sorted(ranked[-MOST_FRAMES:]):
            picture = pictures.read(frame)
            reviewed = frames[frame].reviewed(picture.shape[:2])
            yield Lesson.cropped(picture, frames[frame].outlines, reviewed)


def teach_contents(
    examples: Sequence[Any], start: PathLike = "default", seed: int = 0
) -> ContentsModel:
    """Teach the counter what your droplets hold, in a few seconds.

    Args:
        examples: Pairs of `(result, {droplet: count})`, or results and project files whose
            droplets are marked by `with_counts`. For full against empty, mark 1 and 0.
        start: "default", or a taught file to go on from.
        seed: For every random choice.

    Returns:
        A model for `save_contents_model`. It learns only from the marked droplets.
    """
    return finish(teaching_contents(examples, start, seed))


def teaching_contents(
    examples: Sequence[Any], start: PathLike = "default", seed: int = 0
) -> Work[ContentsModel]:
    model = load_contents_model(start)
    parts = []
    for number, example in enumerate(_listed(examples)):
        yield Progress("Reading the marks", number, len(examples))
        given, counts = example if isinstance(example, tuple | list) else (example, {})
        result = _result(given)
        parts += [(cut, own.assign(example=number)) for cut, own in _marked(result, counts)]
    if not parts:
        raise InputError("no whole droplet is marked with what it holds")
    rows = pd.concat(own for _, own in parts)
    which = rows.groupby(["example", "one"]).ngroup().to_numpy()
    cut = np.concatenate([own for own, _ in parts])
    taught = yield from counting.teaching(model, cut, rows.mark.to_numpy(int), which, seed)
    specked = rows[rows.specks > 0]
    are_meant = (specked.mark >= specked.specks).mean() >= 0.5
    return replace(taught, heeds_specks=bool(are_meant) if len(specked) else model.heeds_specks)


def _marked(
    result: PictureResult, counts: Mapping[int, int]
) -> Iterator[tuple[np.ndarray, pd.DataFrame]]:
    """Frame by frame, the crops of the marked droplets and their rows."""
    result = result.with_counts(counts) if len(counts) else result
    rows = result.sightings
    rows = rows.assign(
        mark=rows.droplet.map(marks(result.edits)),
        one=rows.get("track", rows.droplet),
        specks=specks_of(rows, ~rows.border),
    )
    rows = rows[rows.mark.notna() & ~rows.border].sample(frac=1, random_state=0)
    with reading_pictures(result) as pictures:
        for frame, own in rows.groupby("one").head(MOST_SIGHTINGS).groupby("frame"):
            outlines = result.findings.store[own.droplet.to_numpy()][:, ::2]
            legible = crops.can_be_read(outlines)
            yield crops.cut(Pyramid.of(pictures.read(frame)), outlines[legible]), own[legible]
