"""Treat the edge of a field stop, or of a dark frame, as the edge of the picture.

A field stop is an aperture that leaves a lit field in a dark surround. An outline that it cuts gets
`border`, and each gets a new `fit_chance`: the chance that one of its size would not be cut.
"""

import numpy as np
import pandas as pd

from napari_droptrack.measures.field_of_view import FieldOfView, is_field_stop, lit_field
from napari_droptrack.outlines.store import ContourStore
from napari_droptrack.results.pictures.measuring.tabulate import Collector
from napari_droptrack.segmentation.confidence import LIKELY_CONFIDENCE

CONFIDENCE_OF_STOP = 0.0  # is given to an outline of the stop itself, so that it is filtered out
MAX_OUTLINES_EXAMINED = 1000  # to decide whether a lit field has a stop
OUTLINES_PER_BATCH = 5000


class FieldStops:
    """Looks for a lit field in every still, or in up to three frames of a movie.

    Whether that field has a stop is decided at the end, when all outlines are known.
    """

    def __init__(self, frames: int, is_movie: bool) -> None:
        self._frames = frames
        self._is_movie = is_movie
        self._fields: dict[range, FieldOfView] = {}  # under the frames that each holds for

    def is_due(self, frame: int) -> bool:
        # The first frame of a video is often a title, or black.
        inspected = (self._frames // 6, self._frames // 2, 5 * self._frames // 6)
        return not self._is_movie or (frame in inspected and not self._fields)

    def inspect(self, frame: int, picture: np.ndarray) -> None:
        if field := lit_field(picture):
            self._fields[range(self._frames) if self._is_movie else range(frame, frame + 1)] = field

    def apply_to(self, collector: Collector) -> list[str]:
        """Amend the outlines of each picture that has a stop, and return a note if any has."""
        if not self._fields:
            return []
        table = collector.table
        frames_with_stop = 0
        for frames, field in self._fields.items():
            rows = table[table.frame.between(frames[0], frames[-1])]
            if not has_stop(field, rows, collector.store):
                continue
            frames_with_stop += len(frames)
            for start in range(0, len(rows), OUTLINES_PER_BATCH):
                batch = rows[start : start + OUTLINES_PER_BATCH]
                ids = batch.droplet.to_numpy()
                collector.amend(ids, _changed_columns(field, batch, collector.store[ids]))
        if not frames_with_stop:
            return []
        where = (
            f"in {frames_with_stop} of {self._frames} pictures, "
            if frames_with_stop < self._frames
            else ""
        )
        return [f"{where}a dark surround limits the view, and droplets that it cuts do not count"]


def has_stop(field: FieldOfView, rows: pd.DataFrame, store: ContourStore) -> bool:
    """Tell from a sample of these rows of the findings whether the field has a stop."""
    rows = rows[(rows.confidence >= LIKELY_CONFIDENCE) | (rows.confidence == CONFIDENCE_OF_STOP)]
    if rows.empty:
        return False
    sample = rows.sample(min(len(rows), MAX_OUTLINES_EXAMINED), random_state=0)
    pictures = rows.frame.nunique() * len(sample) / len(rows)  # as many as the sample amounts to
    return is_field_stop(field, store[np.sort(sample.droplet)], pictures)


def _changed_columns(
    field: FieldOfView, rows: pd.DataFrame, outlines: np.ndarray
) -> dict[str, np.ndarray]:
    """The columns that a stop changes."""
    is_stop = field.is_filled_by(outlines)
    return {
        "border": rows.border.to_numpy() | field.touches(outlines) | is_stop,
        "fit_chance": field.fit_chance(outlines),
        "confidence": np.where(is_stop, CONFIDENCE_OF_STOP, rows.confidence),
    }
