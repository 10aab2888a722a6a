"""Zoom to one outline, and mark it so that the droplet's rim stays visible."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from napari_droptrack.gui.common.viewer.placement import in_world
from napari_droptrack.gui.shapes.drawing.paths import screen_pixel

VIEW_DIAMETERS = 5  # The canvas spans this many of the outline's diameters.
MIN_VIEW_DIAMETERS = 1.6  # It spans at least this many, even if the picture is smaller.
MIN_VIEW_PX = 60  # At a closer zoom, a tiny outline would show nothing but single pixels.
DASHES = 16
DASH_POINTS = 7  # Each dash spans so many of the outline's points.


class View(NamedTuple):
    """Where the camera and the sliders stand."""

    center: tuple[float, ...]
    zoom: float
    point: tuple[float, ...]

    @classmethod
    def of(cls, viewer: Any) -> "View":
        camera = viewer.scene.camera
        return cls(tuple(camera.center), camera.zoom, tuple(viewer.dims.point))

    def restore(self, viewer: Any) -> None:
        if len(self.point) == viewer.dims.ndim:
            viewer.dims.point = self.point  # first, while few outlines are in view to be drawn
        viewer.scene.camera.center = self.center
        viewer.scene.camera.zoom = self.zoom


def zoom_to(viewer: Any, image: Any, outline: np.ndarray) -> None:
    """Centre the canvas on an outline of the image, with room around it."""
    points = np.array([in_world(image, point) for point in outline[::10]])
    low, high = points.min(axis=0), points.max(axis=0)
    diameter = (high - low).max()
    picture_size = np.ptp(image.extent.world[:, -2:], axis=0).max()
    span = max(VIEW_DIAMETERS * diameter, MIN_VIEW_PX * image.extent.step[-2:].min())
    span = max(min(span, picture_size), MIN_VIEW_DIAMETERS * diameter)
    camera = viewer.scene.camera
    camera.center = (*camera.center[:-2], *(low + high) / 2)
    camera.zoom = min(viewer.canvas.size) / span


def in_view(viewer: Any, image: Any, outlines: pd.DataFrame) -> np.ndarray:
    """Tell which rows of a table of outlines may show on the canvas."""
    position = (*viewer.dims.point[:-2], *viewer.scene.camera.center[-2:])
    y, x = image.world_to_data(position)[-2:]
    reach = np.hypot(*viewer.canvas.size) / 2 * screen_pixel(viewer, image)
    distances = np.hypot(outlines.y_px - y, outlines.x_px - x)
    return (distances < reach + outlines.length_px / 2).to_numpy()


def dashes(outline: np.ndarray) -> list[np.ndarray]:
    pieces = np.array_split(outline, DASHES)
    return [piece[:DASH_POINTS:3] for piece in pieces]


def corners(outline: np.ndarray, gap_px: float) -> list[np.ndarray]:
    """Return the four corners of a frame that keeps this gap from the outline."""
    low = outline.min(axis=0) - gap_px
    high = outline.max(axis=0) + gap_px
    arm = (high - low).min() / 5
    paths = []
    for y, arm_y in ((low[0], arm), (high[0], -arm)):
        for x, arm_x in ((low[1], arm), (high[1], -arm)):
            paths.append(np.array([(y + arm_y, x), (y, x), (y, x + arm_x)]))
    return paths
