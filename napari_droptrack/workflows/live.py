"""Read one camera frame at a time for a control loop, with no tables and no napari."""

import threading
from typing import NamedTuple

import numpy as np

from napari_droptrack.io.models.segmenter import ready_segmenter
from napari_droptrack.io.models.shape import load_shape_model
from napari_droptrack.io.pictures.frames import array_frames
from napari_droptrack.io.writing import PathLike
from napari_droptrack.measures.droplets import measure_edge_cuts
from napari_droptrack.measures.field_of_view import FieldOfView, is_field_stop, lit_field
from napari_droptrack.outlines import geometry
from napari_droptrack.results.pictures.measuring.tabulate import MAX_SHAPE_ERROR_RADII
from napari_droptrack.results.pictures.settings import AxisChoice
from napari_droptrack.segmentation.confidence import DEFAULT_MIN_CONFIDENCE
from napari_droptrack.segmentation.movies.streams import Stream
from napari_droptrack.support.errors import InputError
from napari_droptrack.tracking.streams import StreamLinker

FRAMES_BETWEEN_STOP_SEARCHES = 50


class Reading(NamedTuple):
    contours: np.ndarray  # (n, 200, 2), y and x in pixels
    codes: np.ndarray  # (n, 2), each outline's shape as two numbers
    reliable: np.ndarray  # whether it is uncut by the edge, and the model can represent its shape
    tracks: np.ndarray  # an id that stays with each droplet, and is never used for another


class ShapeSensor:
    """Follows the droplets of one camera. Both models are named as in `analyze`."""

    def __init__(self, shape_model: PathLike = "default", segmenter: PathLike = "default") -> None:
        self.model = load_shape_model(shape_model)
        self._stream = Stream(ready_segmenter(segmenter))
        self._linker = StreamLinker()
        self._lock = threading.Lock()
        self._frames_read = 0
        self._field: FieldOfView | None = None  # while the camera is known to look through a stop

    def read(self, frame: np.ndarray, elapsed: float = 1) -> Reading:
        """The droplets of one grey or colour frame, which need not resemble the last.

        Args:
            frame: (Y, X), with perhaps a last axis of colours.
            elapsed: The frames since the last one that was read: more than 1 if you skipped some.
        """
        if not 0 < elapsed < np.inf:
            raise InputError(f"elapsed must be a positive number of frames, not {elapsed}")
        axes = "YXS"[: frame.ndim]  # S stands for the colour samples, if there are any
        picture = array_frames(frame, AxisChoice(axes)).read(0)  # which checks its size and type
        with self._lock:
            found = self._stream.segment(picture)
            cut = measure_edge_cuts(found.outlines, picture.shape)["border"]
            cut |= self._cut_by_stop(found.outlines, picture)
            if not self._stream.changed:  # the camera repeated its last picture
                elapsed = 0
            tracks = self._linker.link(found.outlines, cut, picture.shape, elapsed)
        confident = found.confidence >= DEFAULT_MIN_CONFIDENCE
        outlines = found.outlines[confident]
        described = self.model.describe(outlines)
        reliable = ~cut[confident] & (described.error <= MAX_SHAPE_ERROR_RADII)
        return Reading(outlines, described.codes, reliable, tracks[confident])

    def _cut_by_stop(self, outlines: np.ndarray, picture: np.ndarray) -> np.ndarray:
        """Mark the outlines that a field stop (a dark surround) cuts. It is sought now and then."""
        if self._field and self._field.shape != picture.shape[:2]:
            self._field = None
        if self._frames_read % FRAMES_BETWEEN_STOP_SEARCHES == 0:
            field = lit_field(picture)
            # A stop that was once seen to cut drops need not cut any in this frame.
            if field is None or self._field is not None or is_field_stop(field, outlines):
                self._field = field
        self._frames_read += 1
        if self._field is None:
            return np.zeros(len(outlines), bool)
        return self._field.touches(outlines) | self._field.is_filled_by(outlines)

    def encode(self, outline: np.ndarray) -> np.ndarray:
        """Return the two-number shape code of one (k, 2) outline."""
        return self.model.encode(geometry.checked([outline]))[0]

    def decode(self, code: np.ndarray) -> np.ndarray:
        """Return a code's (200, 2) outline, around the origin and of unit equal-area radius."""
        return self.model.decode(np.reshape(code, (1, 2)))[0]
