"""Outlines at the level half-way between two phases, which suits simulated fields."""

from typing import Any

import numpy as np
from contourpy import contour_generator
from skimage.filters import threshold_otsu

from napari_droptrack.outlines import geometry
from napari_droptrack.segmentation.outcome import Segmentation

MIN_RADIUS_PX = 1.0


def segment(grey: np.ndarray, level: float | None = None, droplets: str = "auto") -> Segmentation:
    """Outline the "bright" or "dark" phase at a level.

    Without a level, Otsu's threshold tells the phases apart, and the outlines lie half-way between
    their plateaus.
    """
    if np.ptp(grey) == 0:
        return Segmentation.certain([])
    bright = grey > (threshold_otsu(grey.ravel()) if level is None else level)
    if droplets == "auto":  # the continuous phase covers most of the picture's border
        edge = np.concatenate([bright[0], bright[-1], bright[:, 0], bright[:, -1]])
        droplets = "dark" if edge.mean() > 0.5 else "bright"
    sign = 1 if droplets == "bright" else -1
    field = sign * grey  # higher in the droplets
    if level is None:
        inside = bright if droplets == "bright" else ~bright
        # Much of a small diffuse drop is interface, so its plateau is a high quantile.
        plateau = np.quantile(field[inside], 0.9)
        half_way = (plateau + np.median(field[~inside])) / 2
    else:
        half_way = sign * level
    found = Segmentation.certain(contours_above(field, float(half_way)))
    return found.only(geometry.radius(found.outlines) >= MIN_RADIUS_PX)


def contours_above(field: np.ndarray, level: float) -> list[np.ndarray]:
    """The outer boundary of each region above the level, by marching squares.

    A region that leaves the picture is closed along the picture's edge.
    """
    padded = np.pad(field.astype(float), 1, mode="edge")
    y, x = (np.clip(np.arange(-1, side + 1), -0.5, side - 0.5) for side in field.shape)
    regions: Any = contour_generator(x, y, padded, fill_type="OuterOffset").filled(level, np.inf)
    # A region's points are (x, y): first its outer boundary with the start repeated, then holes.
    boundaries = [points[: starts[1]] for points, starts in zip(*regions, strict=True)]
    return [boundary[:-1, ::-1] for boundary in boundaries]
