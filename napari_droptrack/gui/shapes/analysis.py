"""The work that analyses a layer: all of it, or one frame as a preview."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from napari.layers import Labels, Shapes

from napari_droptrack.gui.common.workspace.workspace import with_tables
from napari_droptrack.gui.shapes.reading import layers
from napari_droptrack.io.pictures.frames import Frames, OpenedWith
from napari_droptrack.results import edits
from napari_droptrack.results.pictures.settings import AnalysisSettings
from napari_droptrack.segmentation.outcome import Segmentation
from napari_droptrack.support.errors import InputError
from napari_droptrack.support.progress import Progress, Work

if TYPE_CHECKING:
    from napari_droptrack.results.pictures.result import PictureResult

# A preview has one frame, so a choice of frames does not apply to it.
ALL_FRAMES = {"first_frame": 0, "last_frame": None}
# Two outlines are of one object if their centres and diameters differ by less than this.
MAX_DIFFERENCE_DIAMETERS = 0.25

Layers = Sequence[Any]
Drawn = list[Segmentation] | None  # the outlines of each frame, if the layer is a Shapes layer


def of_layer(
    layer: Any, among: Layers, settings: AnalysisSettings, keep: "PictureResult | None" = None
) -> Work["PictureResult"]:
    """Return the work that analyses a layer, and keeps the corrections of `keep`.

    The layer is read now, on the GUI thread. Its other channels are sought `among` these.
    """
    frames, settings, drawn = _read(layer, among, settings)
    return _analysis_steps(frames, settings, drawn, keep)


def reads_same_pictures(
    layer: Any, among: Layers, settings: AnalysisSettings, result: "PictureResult"
) -> bool:
    """Tell whether a run on this layer would see the pictures in which the result was found."""
    if isinstance(layer, Shapes) or not layers.has_pictures(layer):
        return False
    frames, settings, _ = _read(layer, among, settings)
    if settings.axis_choice != result.settings.axis_choice or len(frames) != result.source.frames:
        return False
    earlier = result.findings.pictures
    if earlier is None or result.settings.method == "labels":
        return True
    # A camera puts new pictures into the same layer.
    return np.array_equal(earlier.read(0), frames.version(earlier.channel, 0), equal_nan=True)


def preview_of(
    layer: Any,
    among: Layers,
    settings: AnalysisSettings,
    frame: int,
    result: "PictureResult | None",
) -> Work["PictureResult"]:
    """Return the work that analyses one frame, and repeats on it the corrections of `result`."""
    frames, settings, drawn = _read(layer, among, settings)
    index = min(max(frame, 0), len(frames) - 1)
    frames = frames.as_labels() if settings.method == "labels" else frames
    if result is not None and result.source.outlined in frames.channels and frames.channel is None:
        frames = frames.choosing(result.source.outlined)
    single = frames.only(index)
    drawn = None if drawn is None else [drawn[index]]

    def work() -> Work["PictureResult"]:
        preview = yield from _analysis_steps(single, settings.changed(**ALL_FRAMES), drawn)
        if result is None or not result.edits:
            return preview
        return with_tables(_corrected_like(preview, result, index, single.read(0)))

    return work()


def _read(
    layer: Any, among: Layers, settings: AnalysisSettings
) -> tuple[Frames, AnalysisSettings, Drawn]:
    frames = layers.frames_of(layer, settings.axis_choice, among)
    if settings.series is None:  # each series of a file is opened as an input of its own
        settings = settings.changed(series=frames.opened_with and frames.opened_with.series)
    if frames.opened_with not in (None, OpenedWith.of(settings.axis_choice, settings.folder_as)):
        raise InputError(
            f"{layer.name} was opened with other axes, series or folder settings: open it again."
        )
    if isinstance(layer, Labels):
        settings = settings.changed(method="labels")
    drawn = layers.drawn_outlines(layer, len(frames)) if isinstance(layer, Shapes) else None
    return frames, settings, drawn


def _analysis_steps(
    frames: Frames, settings: AnalysisSettings, drawn: Drawn, keep: "PictureResult | None" = None
) -> Work["PictureResult"]:
    yield Progress("Loading the networks", 0, 0)
    from napari_droptrack.workflows import analysis

    if drawn is None:
        result = yield from analysis.analysis_steps(frames, settings, keep)
    else:
        result = yield from analysis.drawn_outline_steps(drawn, frames, settings)
    yield Progress("Measuring", 0, 0)
    return with_tables(result)


def _corrected_like(
    preview: "PictureResult", result: "PictureResult", frame: int, picture: np.ndarray
) -> "PictureResult":
    """Repeat on a preview the deletions and additions that were made on that frame of a result."""
    found = result.findings.table
    deleted = found[(found.frame == frame) & found.droplet.isin(edits.deleted(result.edits))]
    for outline in deleted.itertuples():
        if matches := _matching(preview.findings.table, outline):
            preview = preview.without(matches)
    sightings = result.sightings
    for outline in sightings[(sightings.frame == frame) & sightings.added].itertuples():
        if not _matching(preview.sightings, outline):
            contour = result.findings.store[np.array([outline.droplet])][0]
            preview = preview.adding(0, contour, picture)
    return preview


def _matching(table: pd.DataFrame, outline: Any) -> list[int]:
    """Return the ids in a table that have about this outline's place and size."""
    columns = ["y_px", "x_px", "diameter_px"]
    differences = (table[columns] - [getattr(outline, name) for name in columns]).abs()
    is_match = differences.max(axis=1) < MAX_DIFFERENCE_DIAMETERS * outline.diameter_px
    return table.droplet[is_match].tolist()
