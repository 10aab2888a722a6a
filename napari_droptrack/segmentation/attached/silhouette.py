"""Trace the edges of a picture's dark silhouette, to a fraction of a pixel.

Points are complex, x + iy. An edge runs as an outline does, so that −i times its tangent points
out of the dark.
"""

from typing import NamedTuple

import numpy as np
from contourpy import contour_generator
from scipy import ndimage

from napari_droptrack.outlines import geometry
from napari_droptrack.segmentation.pyramid import bilinear
from napari_droptrack.support.compiling import compiled, nth_smallest

# The edge is first traced at the rarest of these levels, as shares of the way from dark to light.
LEVELS = np.linspace(0.3, 0.55, 6)
MAX_EDGE_PER_GIRTH = 1.7  # the length of all edges in a plain picture, over its own perimeter
MIN_SHARE_SOLID = 0.4  # of its dark part, which is left by a morphological opening
MIN_LENGTH_PX = 40
REACH_BLURS = 1.2  # the light and the dark are read this far to either side, and a pixel more
NEIGHBOURS = 8  # and among so many points before and after, since a glint may lie near the edge
MAX_SHIFT_PX = 1.5  # per step, as a point moves to the half-way level
STEPS = 3


class Levels(NamedTuple):
    dark: float
    light: float
    edge: float  # a level between them that little of the picture has


class Edge(NamedTuple):
    points: np.ndarray  # about 1 px apart
    ground: np.ndarray  # the brightness outside each point, where the silhouette has 0
    is_closed: bool  # if not, both its ends lie on the picture's border
    blur_px: float  # the contrast over the steepest slope


def levels_of(cells: np.ndarray) -> Levels:
    """The levels of a picture, from a reduced version of it."""
    dark = float(cells.min())
    sample = cells[::2, ::2]
    light = float(np.median(sample[sample >= (dark + np.quantile(sample, 0.95)) / 2]))
    half_step = (LEVELS[1] - LEVELS[0]) / 2
    shares = (cells - dark) / (light - dark or 1)
    counts, _ = np.histogram(shares, len(LEVELS), (LEVELS[0] - half_step, LEVELS[-1] + half_step))
    rarest = LEVELS[ndimage.convolve1d(counts, [1, 2, 1]).argmin()]
    return Levels(dark, light, dark + (light - dark) * rarest)


def is_plain(cells: np.ndarray, levels: Levels) -> bool:
    """Whether a picture shows solid silhouettes with few edges, as a goniometer's does."""
    is_dark = cells < levels.edge
    length = sum(np.count_nonzero(np.diff(is_dark, axis=axis)) for axis in (0, 1))
    if not 0 < length < MAX_EDGE_PER_GIRTH * 2 * sum(cells.shape):
        return False
    return bool(ndimage.grey_opening(is_dark, 3).sum() > MIN_SHARE_SOLID * is_dark.sum())


def edges_of(grey: np.ndarray, levels: Levels) -> list[Edge]:
    """The outer edges of all that is dark. A glint within a drop has none."""
    edges = []
    # contourpy directs each line with the light on its left, which is against an outline.
    for line in contour_generator(z=grey).lines(levels.edge):
        points = np.asarray(line) @ [1, 1j]
        is_hole = points[0] == points[-1] and geometry.chord_area(points) > 0
        if len(points) > MIN_LENGTH_PX and not is_hole:
            edges.append(_measured(points[::-1], grey, levels))
    return edges


def _measured(points: np.ndarray, grey: np.ndarray, levels: Levels) -> Edge:
    is_closed = bool(points[0] == points[-1])
    points = evenly(points)
    outward = outward_of(points)
    rise = values_at(grey, points + outward / 2) - values_at(grey, points - outward / 2)
    blur_px = 1.0
    for _ in range(3):
        reach = (1 + REACH_BLURS * blur_px) * outward
        contrast = values_at(grey, points + reach) - values_at(grey, points - reach)
        # The drop is what the camera is focused on, so it has the sharpest edges.
        blur_px = float(np.quantile(contrast.clip(1e-9) / rise.clip(1e-9), 0.25))
    points, outside = on_half_level(grey, points, outward, blur_px)
    return Edge(points[: -1 if is_closed else None], outside - levels.dark, is_closed, blur_px)


def evenly(points: np.ndarray) -> np.ndarray:
    """The same line from end to end, with points about 1 px apart."""
    along = np.append(0.0, np.abs(np.diff(points)).cumsum())
    return np.interp(np.linspace(0, along[-1], round(along[-1]) + 1), along, points)


@compiled
def outward_of(points: np.ndarray) -> np.ndarray:
    """The unit normals of a line, from the chords between the points two before and two after."""
    rows = np.arange(len(points))
    chords = points[np.minimum(rows + 2, len(points) - 1)] - points[np.maximum(rows - 2, 0)]
    return -1j * chords / (np.abs(chords) + 1e-12)


@compiled
def on_half_level(
    grey: np.ndarray, points: np.ndarray, outward: np.ndarray, blur_px: float
) -> tuple[np.ndarray, np.ndarray]:
    """Move each point to half-way between the light and the dark beside it, as lamps are uneven.

    That light is returned too.
    """
    reach = (1 + REACH_BLURS * blur_px) * outward
    within, beyond = values_at(grey, points - reach), values_at(grey, points + reach)
    inside, outside = np.empty(len(points)), np.empty(len(points))
    for row in range(len(points)):
        inside[row] = within[max(row - NEIGHBOURS, 0) : row + NEIGHBOURS + 1].min()
        near = beyond[max(row - NEIGHBOURS // 2, 0) : row + NEIGHBOURS // 2 + 1]
        outside[row] = nth_smallest(near, len(near) // 2)
    half, slope = (inside + outside) / 2, np.maximum(outside - inside, 1e-9) / blur_px
    for _ in range(STEPS):
        shift = (half - values_at(grey, points)) / slope
        points = points + outward * np.clip(shift, -MAX_SHIFT_PX, MAX_SHIFT_PX)
    return points, outside


@compiled
def values_at(grey: np.ndarray, points: np.ndarray) -> np.ndarray:
    values = np.empty(len(points))
    for row, point in enumerate(points):
        values[row] = bilinear(grey, point.imag, point.real)
    return values
