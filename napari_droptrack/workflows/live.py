"""The short path for control loops: one camera frame in, codes out, with no table and no napari."""

from typing import NamedTuple

import numpy as np

from napari_droptrack.io.models.segmenter import ready_segmenter
from napari_droptrack.io.models.shape import load_shape_model
from napari_droptrack.io.pictures.frames import array_frames
from napari_droptrack.io.writing import PathLike
from napari_droptrack.measures.droplets import against_edge
from napari_droptrack.outlines import geometry
from napari_droptrack.results.settings import AnalysisSettings, AxisChoice
from napari_droptrack.results.tabulate import UNFAMILIAR
from napari_droptrack.segmentation import colour, pictures
from napari_droptrack.segmentation.pyramid import Pyramid


class Reading(NamedTuple):
    contours: np.ndarray  # (n, 200, 2), y and x in pixels
    codes: np.ndarray  # (n, 2)
    reliable: np.ndarray  # whole, and of a shape that the model can represent


class ShapeSensor:
    """Holds the models, so that no call pays for loading them. Both are named as in `analyze`."""

    def __init__(self, shape_model: PathLike = "default", segmenter: PathLike = "default") -> None:
        self.model = load_shape_model(shape_model)
        self._segmenter = ready_segmenter(segmenter)

    def read(self, frame: np.ndarray) -> Reading:
        """The droplets of one grey or colour frame. It is searched whole, so crop it for speed."""
        picture = array_frames(frame, AxisChoice("YXS"[: frame.ndim])).read(0)
        found = pictures.segment(self._segmenter, Pyramid(colour.to_grey(picture)))
        contours = found.outlines[found.confidence >= AnalysisSettings.min_confidence]
        described = self.model.describe(contours)
        cut = against_edge(contours, picture)["border"]
        return Reading(contours, described.codes, ~cut & (described.error <= UNFAMILIAR))

    def encode(self, outline: np.ndarray) -> np.ndarray:
        """One (k, 2) outline to its two numbers."""
        return self.model.encode(geometry.checked([outline]))[0]

    def decode(self, code: np.ndarray) -> np.ndarray:
        """Two numbers to a (200, 2) outline of unit equal-area radius, around the origin."""
        return self.model.decode(np.reshape(code, (1, 2)))[0]
