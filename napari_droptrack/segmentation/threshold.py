"""Contours at the half-way level between two phases: for simulation fields."""

from typing import Any

import numpy as np
from contourpy import contour_generator
from skimage.filters import threshold_otsu

from napari_droptrack.outlines import geometry
from napari_droptrack.segmentation.outcome import Segmentation

SMALLEST_RADIUS = 1.0  # px


def contours_above(field: np.ndarray, level: float) -> list[np.ndarray]:
    """The outer boundary of each region above the level, closed along the picture's edge."""
    edged = np.pad(field.astype(float), 1, mode="edge")
    y, x = (np.clip(np.arange(-1, side + 1), -0.5, side - 0.5) for side in field.shape)
    regions: Any = contour_generator(x, y, edged, fill_type="OuterOffset").filled(level, np.inf)
    return [points[: ends[1] - 1, ::-1] for points, ends in zip(*regions, strict=True)]


def segment(grey: np.ndarray, level: float | None = None, droplets: str = "auto") -> Segmentation:
    if np.ptp(grey) == 0:
        return Segmentation.certain(geometry.resample([]))
    bright = grey > (threshold_otsu(grey.ravel()) if level is None else level)
    if droplets == "auto":  # the continuous phase holds most of the picture's edge
        edge = np.concatenate([bright[0], bright[-1], bright[:, 0], bright[:, -1]])
        droplets = "dark" if edge.mean() > 0.5 else "bright"
    sign = 1 if droplets == "bright" else -1
    field = sign * grey
    inside = bright == (sign == 1)
    # Much of a small diffuse drop is interface, so its plateau is a high quantile, not a median.
    half_way = (
        (np.quantile(field[inside], 0.9) + np.median(field[~inside])) / 2
        if level is None
        else sign * level
    )
    outlines = geometry.resample(contours_above(field, float(half_way)))
    return Segmentation.certain(outlines[geometry.radius(outlines) >= SMALLEST_RADIUS])
