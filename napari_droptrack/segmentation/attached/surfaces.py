"""Tell whether a surface lies beyond the two ends of a drop's free edge, and find its baseline.

Points are complex, x + iy, and gravity is taken to run down the picture.
"""

from typing import NamedTuple

import numpy as np

from napari_droptrack.outlines.lines import Line
from napari_droptrack.segmentation.attached import reflections
from napari_droptrack.segmentation.attached.arcs import Arc, End, Ends, corners_of
from napari_droptrack.segmentation.attached.silhouette import Levels, values_at

MAX_TILT_RAD = np.radians(45)
MAX_TILT_OF_UNSEEN_RAD = np.radians(5)  # of a surface that only a reflection shows
MAX_TILT_OF_ROUGH_RAD = np.radians(15)
FREE_WIDTHS = 3.0  # the space that is open above a sessile drop, in its widths
FLAT_PX = 0.8  # a point of a flat surface lies this near to its line
MIN_SHARE_FLAT = 0.6
MAX_LIFT_BLURS = 1.5  # blur fills the wedge under a drop, and lifts its corners by up to this
MIN_DARKENING = 0.05  # a surface is darker than the light behind the drop, by at least this share
MIN_SURFACE_WIDTHS = 1.5  # and it is this many times as wide as the drop, or as wide as the picture


class Surface(NamedTuple):
    baseline: Line
    error_px: float = 0.25  # the standard error of its height
    is_mirror: bool = False
    is_rough: bool = False  # or hidden behind a ledge: the line only joins the two corners
    is_unseen: bool = False  # only the drop's reflection shows it
    is_lower_edge: bool = False  # of the picture, which may as well cut a free drop


def surface_at(ends: Ends, arc: Arc, grey: np.ndarray, levels: Levels) -> Surface | None:
    """The surface beyond both ends of a free edge. `arc` is that edge, or a half of it."""
    line = Line.through(*corners_of(ends, arc.span))
    last_row = len(grey) - 1
    if min(len(end.outer) for end in ends) <= arc.span:
        on_edge = all(end.inner[0].imag > last_row - 2 - 2 * arc.span for end in ends)
        return Surface(Line(1j * (last_row + 0.5), -1), is_lower_edge=True) if on_edge else None
    width = np.ptp(line.to_frame(np.append(ends[0].inner, ends[1].inner)).real)
    above = _beside(line, width, np.linspace(0.3, FREE_WIDTHS, 200), grey)
    faces_a_wall = (above < levels.edge).any(axis=1).all()  # as in a channel
    if line.tilt > MAX_TILT_RAD or faces_a_wall:
        return None

    shows = _shows(ends, arc, line, width, grey, levels)
    is_upright = line.along.real < 0
    # A pedestal or a reflection may be all that is in view, and run out of the picture's foot.
    runs_out = not arc.edge.is_closed and min(end.outer[-1].imag for end in ends) > last_row - 2
    flat = _flat(ends, line, width, arc.span)
    if flat is None and is_upright and (shows or runs_out):  # then a short flat stretch is enough
        flat = _flat(ends, line, width / 5, arc.span)
    is_slide = is_upright and _is_lit(line, width, [0.25], grey, levels).all()  # it is thin
    lift = -line.to_frame(np.array(flat.origin)).imag if flat else np.inf
    if flat and (shows or runs_out or is_slide) and lift < 1 + MAX_LIFT_BLURS * arc.edge.blur_px:
        return _at_steepest(flat, width, arc, grey, levels)
    if line.tilt > MAX_TILT_OF_ROUGH_RAD:  # only a straight edge shows a surface that is steep
        return None

    mirror = reflections.mirror_line(ends, line, arc.span)
    if mirror and shows:
        return Surface(mirror, is_mirror=True)
    if not is_upright:
        return None
    if not shows and line.tilt < MAX_TILT_OF_UNSEEN_RAD:
        dim = None
        if (_beside(line, width, -np.linspace(0.03, 0.25, 8), grey) > levels.edge).all():  # no rod
            dim = reflections.under_dim_reflection(mirror or line, ends, arc, grey, levels)
        if baseline := mirror or dim:
            error_px = arc.edge.blur_px / 2 if baseline is line else Surface(line).error_px
            return Surface(baseline, error_px, is_mirror=True, is_unseen=dim is None)
    is_solid = not (arc.edge.is_closed or _is_lit(line, width, [0.05, 0.15], grey, levels).any())
    is_rough = is_solid and (shows or runs_out)
    return Surface(line, arc.edge.blur_px, is_rough=True) if is_rough else None


def _is_lit(
    line: Line, width: float, depths: list[float], grey: np.ndarray, levels: Levels
) -> np.ndarray:
    """Whether each of some points under a drop's middle is light. Depths are in its widths."""
    points = width * np.add.outer(-1j * np.array(depths), np.linspace(-0.2, 0.2, 5))
    return values_at(grey, line.to_picture(points.ravel())) > levels.edge


def given_surface(line: Line, grey: np.ndarray, levels: Levels) -> Surface:
    """The user's line. Drops stand on it, unless the picture is far lighter below it."""
    upright = line._replace(along=-line.along * np.copysign(1, line.along.real))
    y, x = np.ogrid[: len(grey) : 8, : grey.shape[1] : 8]
    is_above, is_light = upright.to_frame(x + 1j * y).imag > 0, grey[::8, ::8] > levels.edge
    above, below = ((is_light & side).sum() / max(side.sum(), 1) for side in (is_above, ~is_above))
    return Surface(upright._replace(along=-upright.along) if above < below / 2 else upright)


def _beside(line: Line, width: float, heights: np.ndarray, grey: np.ndarray) -> np.ndarray:
    """The brightness to either side of a drop, as (2, heights), at heights in its widths."""
    points = line.to_picture(width * np.add.outer([-0.6, 0.6], 1j * heights))
    return values_at(grey, points.ravel()).reshape(points.shape)


def _shows(
    ends: Ends, arc: Arc, line: Line, width: float, grey: np.ndarray, levels: Levels
) -> bool:
    """Whether anything beyond this line looks like a support."""
    far_ends = np.array([end.outer[-1] for end in ends])
    below = _beside(line, width, -np.linspace(0.1, 0.5, 9), grey).mean() - levels.dark
    if below > (1 - MIN_DARKENING) * np.median(arc.edge.ground[arc.rows]):
        return False
    is_wide = abs(far_ends[1] - far_ends[0]) > min(MIN_SURFACE_WIDTHS * width, grey.shape[1] - 5)
    return (is_wide and not arc.edge.is_closed) or all(_darkens(end, arc) for end in ends)


def _at_steepest(flat: Line, width: float, arc: Arc, grey: np.ndarray, levels: Levels) -> Surface:
    """The half-way level would lie too high, since what is out of focus dims the light above it."""
    places = width * np.outer([-1, 1], np.linspace(0.55, 0.8, 20))
    least = reflections.MIN_STEP * (levels.light - levels.dark)
    baseline = reflections.steepest_fall(flat, places, arc.edge.blur_px, grey, least) or flat
    moved = abs(flat.to_frame(np.array(baseline.origin)).imag)
    return Surface(baseline, float(np.clip(moved, 0.15, 1)))


def _darkens(end: End, arc: Arc) -> bool:
    beyond = np.median(end.outer_ground[arc.span : 5 * arc.span][-3 * arc.span :])
    nearest = arc.rows[np.abs(arc.points - end.inner[0]).argsort()[: 3 * arc.span]]
    return bool(beyond < (1 - MIN_DARKENING) * np.median(arc.edge.ground[nearest]))


def _flat(ends: Ends, line: Line, width: float, span: int) -> Line | None:
    """The straight line along which the edge goes on at both sides, if it does."""
    sides = [line.to_frame(end.outer[3 * span : 3 * span + int(width) + 10]) for end in ends]
    if min(map(len, sides)) < span:
        return None
    middles = [complex(np.median(side.real), np.median(side.imag)) for side in sides]
    if middles[1].real - middles[0].real < span:  # it does not lead outward
        return None
    fitted = np.polyfit(np.real(middles), np.imag(middles), 1)
    points = np.concatenate(sides)
    for tolerance in (3 * FLAT_PX, FLAT_PX):
        is_on = np.abs(points.imag - np.polyval(fitted, points.real)) < tolerance
        if min(side.mean() for side in np.split(is_on, [len(sides[0])])) < MIN_SHARE_FLAT:
            return None
        fitted = np.polyfit(points.real[is_on], points.imag[is_on], 1)
    x = np.array([-1, 1])
    return Line.through(*line.to_picture(x + 1j * np.polyval(fitted, x)))
