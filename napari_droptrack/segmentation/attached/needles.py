"""Tell whether a needle lies beyond the two ends of a drop's free edge.

Points are complex, x + iy, and gravity is taken to run down the picture.
"""

from typing import NamedTuple

import numpy as np

from napari_droptrack.outlines.lines import Line
from napari_droptrack.segmentation.attached.arcs import Ends, corners_of

MAX_NEEDLE_TILT_RAD = np.radians(15)
MAX_TAPER = 0.3  # a needle's two sides part by at most this many px per px
MIN_NEEDLE_PX = 7  # of its length must show
MIN_WIDTHS_TO_HOLDER = 0.25
STRAIGHT_PX = 0.4  # a straight side strays less from its line, and by a little more if it is long
STRAIGHT_LENGTHS = 0.003
MIN_BULGE = 1.1  # a drop that has no corner with its needle is this many times as wide


class Needle(NamedTuple):
    mouth: np.ndarray  # the two points at which the drop leaves it
    width: float


def needle_at(ends: Ends, span: int) -> Needle | None:
    """The needle whose straight sides begin beyond both ends, or have been taken for their arcs."""
    corners = corners_of(ends, span)
    line, width = Line.through(*corners), abs(corners[1] - corners[0])
    sides = [_side(end.outer, line, width, span) for end in ends]
    if (outer_width := _width_between(sides)) and line.tilt < 2 * MAX_NEEDLE_TILT_RAD:
        return Needle(corners, outer_width)

    # With no corner on one side or both, the needle is what stays straight from its far end on.
    paths = [np.append(side[::-1], end.inner) for side, end in zip(sides, ends, strict=True)]
    sides = [
        path[: _straight_length(path, abs(paths[0][0].real - paths[1][0].real))] for path in paths
    ]
    outer_width = _width_between(sides)
    if not outer_width or np.ptp(ends[0].inner.real) < MIN_BULGE * outer_width:
        return None
    # The straight runs end unevenly, so the mouth is put square to them.
    axis = sum((side[-1] - side[0]) / abs(side[-1] - side[0]) for side in sides)
    places = [(side / axis).real for side in sides]
    tip = min(place[-1] for place in places)
    mouth = [side[np.abs(place - tip).argmin()] for side, place in zip(sides, places, strict=True)]
    return Needle(np.array(mouth), outer_width)


def _side(outer: np.ndarray, mouth: Line, width: float, span: int) -> np.ndarray:
    """The part of an edge that may be a needle's side: past any shoulder, and before any holder."""
    points = mouth.to_frame(outer)
    depths = np.maximum.accumulate(-points.imag)
    start = np.clip(depths.max(initial=0) - MIN_NEEDLE_PX - 1, span / 2, 2 * span)
    rows = np.flatnonzero((depths > start) & (depths < 3 * span + max(width, 2 * MIN_NEEDLE_PX)))
    # At a holder the edge goes on, but no deeper.
    stalls = np.flatnonzero(depths[rows[span:]] - depths[rows[:-span]] < span / 2)
    if len(stalls) == 0:
        return outer[rows]
    is_long = stalls[0] > MIN_WIDTHS_TO_HOLDER * width  # or else it is a reflection, cut short
    return outer[rows[: stalls[0] - span // 2 if is_long else 0]]


def _straight_length(points: np.ndarray, width: float) -> int:
    """How many of these points lie on the upright line on which they begin."""
    count = max(int(0.15 * width), MIN_NEEDLE_PX)
    for _ in range(3):
        if count < MIN_NEEDLE_PX or np.ptp(points[:count].imag) < count / 2:
            return 0
        fitted = np.polyfit(points[:count].imag, points[:count].real, 1)
        count = int(np.argmax(np.abs(points.real - np.polyval(fitted, points.imag)) > STRAIGHT_PX))
    return count


def _width_between(sides: list[np.ndarray]) -> float | None:
    """The distance between two runs of points, if they are straight, upright and about parallel."""
    if min(map(len, sides)) < MIN_NEEDLE_PX:
        return None
    row, lines = np.mean([side.imag.mean() for side in sides]), []
    for side in sides:
        if np.ptp(side.imag) < len(side) / 2:
            return None
        lines.append(np.polyfit(side.imag - row, side.real, 1))
        strays = np.std(side.real - np.polyval(lines[-1], side.imag - row))
        if strays > STRAIGHT_PX + STRAIGHT_LENGTHS * len(side):
            return None
    slopes, places = np.transpose(lines)
    tilt = np.arctan(slopes.mean())
    is_needle = abs(tilt) < MAX_NEEDLE_TILT_RAD and np.ptp(slopes) < MAX_TAPER
    width = float(np.ptp(places) * np.cos(tilt))
    return width if is_needle and width > MIN_NEEDLE_PX / 2 else None
