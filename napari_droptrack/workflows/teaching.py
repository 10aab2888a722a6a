"""Fine-tune ("teach") the segmenter on corrected outlines, and the contents counter on marks.

A mark is the user's count of what one droplet holds. Specks are contents too small for the counter,
and are found apart from it. Only in a reviewed area is the lack of an outline taken as background.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from napari_droptrack.contents import crops
from napari_droptrack.contents import teaching as contents_teaching
from napari_droptrack.contents.reading import ContentsModel
from napari_droptrack.io.models.contents import load_contents_model
from napari_droptrack.io.models.segmenter import load_segmenter, on_best_device
from napari_droptrack.io.pictures.sources import opened, reading_pictures
from napari_droptrack.io.projects import load_project
from napari_droptrack.io.writing import PathLike
from napari_droptrack.outlines import geometry
from napari_droptrack.results.census import object_ids
from napari_droptrack.results.edits import marks
from napari_droptrack.results.pictures.corrected import corrected_frames
from napari_droptrack.results.pictures.measuring.contents import count_specks
from napari_droptrack.results.pictures.result import PictureResult, of_pictures
from napari_droptrack.results.pictures.settings import AnalysisSettings
from napari_droptrack.results.result import Result
from napari_droptrack.segmentation import labels
from napari_droptrack.segmentation.networks.architecture import Segmenter
from napari_droptrack.segmentation.pyramid import Pyramid
from napari_droptrack.segmentation.teaching.fine_tuning import fine_tuning_steps, narrow_if_sparse
from napari_droptrack.segmentation.teaching.labelled import LabelledPicture, mask_around, mask_of
from napari_droptrack.support.errors import InputError
from napari_droptrack.support.progress import Progress, Work, finish
from napari_droptrack.workflows.export import project_path

MAX_FRAMES_PER_RESULT = 40
MAX_CROPS_PER_DROPLET = 6


def teach_segmenter(
    examples: Sequence[Any], start: PathLike = "default", seed: int = 0
) -> Segmenter:
    """Teach the segmenter your own droplets, in under a minute.

    Args:
        examples: Corrected results or their project files, and pairs of `(picture, outlines)`.
            A picture is an array or a path. Outlines are each (k, 2) as y, x, or a label image.
            Only the area between the outlines, or between a result's corrections, is taken as
            background. To declare a larger area as checked, give `(picture, outlines, polygon)`
            or use `Result.reviewed`.
        start: "default", or a taught file to go on from.
        seed: For every random choice.

    Returns:
        A segmenter for `save_segmenter`. Its `report` has the F1 score before and after, on a
        held-out fifth of the outlines. Unless `report.adopted`, it keeps the weights of `start`.
    """
    return finish(segmenter_teaching_steps(examples, start, seed))


def segmenter_teaching_steps(
    examples: Sequence[Any], start: PathLike = "default", seed: int = 0
) -> Work[Segmenter]:
    """`teach_segmenter`, as work that reports its progress."""
    segmenter = on_best_device(load_segmenter(start))
    pictures: list[LabelledPicture] = []
    for number, example in enumerate(_checked_list(examples)):
        yield Progress("Reading the corrections", number, len(examples))
        if isinstance(example, tuple | list):
            pictures.append(_labelled_pair(segmenter, *example))
        else:
            pictures += _labelled_frames(_as_result(example))
    return (yield from fine_tuning_steps(segmenter, pictures, seed))


def _checked_list(examples: Any) -> Sequence[Any]:
    if isinstance(examples, PictureResult | str | os.PathLike) or not len(examples):
        raise InputError("give a list of one or more examples")
    return examples


def _as_result(example: Any) -> PictureResult:
    if isinstance(example, Result):
        return of_pictures(example)
    if not isinstance(example, str | os.PathLike):
        raise InputError(
            f"an example is a result, a project or a pair, not {type(example).__name__}"
        )
    return of_pictures(load_project(project_path(Path(example))))


def _labelled_pair(
    segmenter: Segmenter, picture: Any, drawn: Any, region: Any = None
) -> LabelledPicture:
    """A picture with its outlines or label image, and perhaps the polygon that was reviewed."""
    with opened(picture, AnalysisSettings()) as frames:
        if len(frames) > 1:
            raise InputError(f"{frames.name}: give one picture with each set of outlines")
        pixels = frames.read(0)
    shape = pixels.shape[:2]
    is_label_image = getattr(drawn, "shape", None) == shape
    if is_label_image:
        outlines = labels.segment(np.asarray(drawn)).outlines
    else:
        outlines = geometry.checked(drawn)
    if not geometry.in_view(outlines, shape).any(axis=1).all():
        raise InputError("an outline lies outside its picture; give its points as y, x")
    if region is not None:
        reviewed = mask_of(geometry.checked([region]), shape)
        return LabelledPicture.cropped(pixels, outlines, reviewed)
    labelled = LabelledPicture.cropped(pixels, outlines, mask_around(outlines, shape))
    return narrow_if_sparse(labelled, segmenter)


def _labelled_frames(result: PictureResult) -> Iterator[LabelledPicture]:
    """The frames of a result that were corrected or reviewed the most."""
    frames = corrected_frames(result)
    if not frames:
        raise InputError(f"{result.source.name} has no corrections, and no reviewed picture")
    # Prefer reviewed and much-corrected frames: deleting one track touches many, but adds little.
    work_done = {
        frame: (len(edited.regions), len(edited.corrected) + len(edited.answered))
        for frame, edited in frames.items()
    }
    ranked = sorted(frames, key=work_done.__getitem__)
    with reading_pictures(result) as pictures:
        for frame in sorted(ranked[-MAX_FRAMES_PER_RESULT:]):
            picture = pictures.read(frame)
            reviewed = frames[frame].reviewed(picture.shape[:2])
            yield LabelledPicture.cropped(picture, frames[frame].outlines, reviewed)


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
        A model for `save_contents_model`. It learns only from the marked droplets. If that is
        no clear gain on marks that were held out, it counts as `start` does, and its
        `report.adopted` is false.
    """
    return finish(contents_teaching_steps(examples, start, seed))


def contents_teaching_steps(
    examples: Sequence[Any], start: PathLike = "default", seed: int = 0
) -> Work[ContentsModel]:
    """`teach_contents`, as work that reports its progress."""
    model = load_contents_model(start)
    all_crops, tables = [], []
    for number, example in enumerate(_checked_list(examples)):
        yield Progress("Reading the marks", number, len(examples))
        given, counts = example if isinstance(example, tuple | list) else (example, {})
        for frame_crops, table in _marked_crops(_as_result(given), counts):
            all_crops.append(frame_crops)
            tables.append(table.assign(example=number))
    if not tables:
        raise InputError("no whole droplet is marked with what it holds")
    rows = pd.concat(tables)
    inputs = np.concatenate(all_crops)
    targets = rows.mark.to_numpy(int)
    droplets = rows.groupby(["example", "identity"]).ngroup().to_numpy()  # a number for each
    taught = yield from contents_teaching.teaching_steps(model, inputs, targets, droplets, seed)
    # Specks count as contents if most of the user's marks include them.
    heeds_specks = model.heeds_specks
    with_specks = rows[rows.specks > 0]
    if len(with_specks):
        heeds_specks = bool((with_specks.mark >= with_specks.specks).mean() >= 0.5)
    return replace(taught, heeds_specks=heeds_specks)


def _marked_crops(
    result: PictureResult, counts: Mapping[int, int]
) -> Iterator[tuple[np.ndarray, pd.DataFrame]]:
    """Yield the crops of the marked droplets with their rows, frame by frame."""
    if len(counts):
        result = result.with_counts(counts)
    rows = result.sightings
    rows = rows.assign(
        mark=rows.droplet.map(marks(result.edits)),
        identity=object_ids(rows),  # in a movie, one droplet has many rows
        specks=count_specks(rows, ~rows.border),
    )
    rows = rows[rows.mark.notna() & ~rows.border]
    shuffled = rows.sample(frac=1, random_state=0)
    rows = shuffled.groupby("identity").head(MAX_CROPS_PER_DROPLET)
    with reading_pictures(result) as pictures:
        for frame, in_frame in rows.groupby("frame"):
            outlines = result.findings.store[in_frame.droplet.to_numpy()][:, ::2]
            readable = crops.can_be_read(outlines)
            pyramid = Pyramid.of(pictures.read(frame))
            yield crops.cut(pyramid, outlines[readable]), in_frame[readable]
