"""Measure an outline that the user draws, as the analysis measured the others."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from napari_droptrack.contents.reading import Reader
from napari_droptrack.io.models.contents import load_contents_model
from napari_droptrack.io.pictures.sources import reading_pictures
from napari_droptrack.measures import brightness
from napari_droptrack.measures.field_of_view import lit_field
from napari_droptrack.measures.pictures import Pictures
from napari_droptrack.outlines import geometry
from napari_droptrack.results.pictures.measuring.field_stops import has_stop
from napari_droptrack.results.pictures.result import PictureResult
from napari_droptrack.segmentation import colour
from napari_droptrack.segmentation.batch import Batch
from napari_droptrack.segmentation.methods import METHODS
from napari_droptrack.support.errors import InputError
from napari_droptrack.support.progress import finish


def examine_outline(
    result: PictureResult, frame: int, outline: np.ndarray, picture: np.ndarray
) -> dict[str, Any]:
    """Return an outline's table columns: what it holds, its intensities, and if a stop cuts it.

    `outline` is (y, x) points in pixels. Columns are left out if the analysis has none such, or if
    the model or the file that they need cannot be opened.
    """
    columns: dict[str, np.ndarray] = {}
    were_contents_counted = "holding_odds" in result.findings.table
    if were_contents_counted:
        with suppress(InputError):
            reader = Reader(load_contents_model(result.settings.contents_model), is_movie=False)
            margin = 3 * geometry.radius(outline)
            corner = np.maximum(outline.min(axis=0) - margin, 0).astype(int)
            bottom, right = (outline.max(axis=0) + margin).astype(int)
            surroundings = colour.to_grey(picture[corner[0] : bottom, corner[1] : right])
            first = np.zeros(1, int)  # as its id, and as its picture's index
            reader.take(first, (outline - corner)[None], Batch(surroundings[None]), first)
            alone = pd.DataFrame({"track": [0], "exposure": [0]})
            columns |= finish(reader.reading_steps(alone)).dropna().to_dict("list")
    if result.source.channels:  # a colour is in `picture`, but these must be read from the file
        with suppress(InputError), reading_pictures(result) as frames:
            reads = frames.measured_channels.values()  # the result may know them by their numbers
            for name, read in zip(result.source.channels, reads, strict=False):
                columns |= brightness.measure_channel(
                    outline[None], Pictures.of(read(frame), outline[None]), name
                )
    row = {name: float(values[0]) for name, values in columns.items() if len(values)}
    return row | _against_stop(result, frame, outline, picture)


def _against_stop(
    result: PictureResult, frame: int, outline: np.ndarray, picture: np.ndarray
) -> dict[str, Any]:
    """Return the columns that a field stop (a dark surround) changes, if the picture has one."""
    field = lit_field(picture) if METHODS[result.settings.method].photographic else None
    # Whoever outlines the whole field says that it is a drop.
    if field is None or field.is_filled_by(outline[None])[0]:
        return {}
    table = result.findings.table
    rows = table if result.source.is_movie else table[table.frame == frame]
    if not has_stop(field, rows, result.findings.store):
        return {}
    row: dict[str, Any] = {"fit_chance": float(field.fit_chance(outline[None])[0])}
    if field.touches(outline[None])[0]:
        row["border"] = True
    return row
