"""Tell whether a surface lies beyond the two ends of a drop's free edge, and find its baseline.

Points are complex, x + iy, and gravity is taken to run down the picture.
"""

from typing import NamedTuple

import numpy as np

from napari_droptrack.segmentation.attached.arcs import Arc, End, Ends, corner_of, corners_of
from napari_droptrack.segmentation.attached.lines import Line
from napari_droptrack.segmentation.attached.silhouette import Levels, values_at

MAX_TILT_RAD = np.radians(45)
MAX_TILT_OF_UNSEEN_RAD = np.radians(5)  # of a surface that only a reflection shows
MAX_TILT_OF_ROUGH_RAD = np.radians(15)
FREE_WIDTHS = 3.0  # the space that is open above a sessile drop, in its widths
FLAT_PX = 0.8  # a point of a flat surface lies this near to its line
MIN_SHARE_FLAT = 0.6
MAX_LIFT_BLURS = 1.5  # blur fills the wedge under a drop, and lifts its corners by up to this
MIRROR_PX = 0.5  # a reflection's distance from the baseline varies less from the drop's own
MIN_DARKENING = 0.05  # a surface is darker than the light behind the drop, by at least this share
MIN_SURFACE_WIDTHS = 1.5  # and it is this many times as wide as the drop, or as wide as the picture
MAX_SLANT_AT_MIRROR_RAD = np.radians(10)  # a drop that meets its reflection so has hardly a corner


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

    mirror = _mirror(ends, line, arc.span)
    if not _shows(ends, arc, line, width, grey, levels):
        is_level = mirror and mirror.tilt < MAX_TILT_OF_UNSEEN_RAD and mirror.along.real < 0
        return Surface(mirror, is_mirror=True, is_unseen=True) if mirror and is_level else None
    flat = _flat(ends, line, width, arc.span)
    if flat is None and line.along.real < 0:  # under a drop, a short flat stretch is enough
        flat = _flat(ends, line, width / 5, arc.span)
    if flat and line.to_frame(np.array(flat.origin)).imag > -1 - MAX_LIFT_BLURS * arc.edge.blur_px:
        return _at_steepest(flat, width, grey, arc.edge.blur_px, levels) or Surface(flat)
    if line.tilt > MAX_TILT_OF_ROUGH_RAD:  # only a straight edge shows a surface that is so steep
        return None
    if mirror:
        return Surface(mirror, is_mirror=True)
    reach_px = 3 * arc.edge.blur_px
    is_pale = _beside(line, width, np.array([-2 * reach_px / width]), grey).min() > levels.edge
    if is_pale and (horizon := _at_steepest(line, width, grey, reach_px, levels)):
        return horizon  # of a surface that is no part of the silhouette
    under = line.to_picture(width * np.add.outer([-0.05j, -0.15j], np.linspace(-0.2, 0.2, 5)))
    is_solid = not arc.edge.is_closed and values_at(grey, under.ravel()).max() < levels.edge
    if is_solid and line.along.real < 0:
        return Surface(line, arc.edge.blur_px, is_rough=True)
    return None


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
    # A pedestal or a reflection may be all that is in view, and run out of the picture's foot.
    if not arc.edge.is_closed and far_ends.imag.min() > len(grey) - 3 and line.along.real < 0:
        return True
    below = _beside(line, width, -np.linspace(0.1, 0.5, 9), grey).mean() - levels.dark
    if below > (1 - MIN_DARKENING) * np.median(arc.edge.ground[arc.rows]):
        return False
    is_wide = abs(far_ends[1] - far_ends[0]) > min(MIN_SURFACE_WIDTHS * width, grey.shape[1] - 5)
    return (is_wide and not arc.edge.is_closed) or all(_darkens(end, arc) for end in ends)


def _at_steepest(
    line: Line, width: float, grey: np.ndarray, reach_px: float, levels: Levels
) -> Surface | None:
    """The steepest fall near a line on both sides of the drop, if there is one.

    The half-way level would lie too high, since what is out of focus dims the light above it.
    """
    heights = np.arange(-1 - reach_px, 1 + reach_px, 0.1)
    along = width * np.outer([-1, 1], np.linspace(0.55, 0.8, 20))
    points = line.to_picture(np.add.outer(1j * heights, along))
    profiles = values_at(grey, points.ravel()).reshape(points.shape).mean(axis=2)  # (heights, 2)
    if (profiles[-1] - profiles[0]).min() < MIN_DARKENING * (levels.light - levels.dark):
        return None
    falls = profiles[10:] - profiles[:-10]  # over a pixel
    weights = (falls - 0.7 * falls.max(axis=0)).clip(0)
    shifts = heights[5:-5] @ weights / weights.sum(axis=0)
    baseline = Line.through(*line.to_picture(along.mean(axis=1) + 1j * shifts))
    return Surface(baseline, max(min(abs(shifts.mean()), 1), 0.15))


def _darkens(end: End, arc: Arc) -> bool:
    beyond = np.median(end.outer_ground[arc.span : 5 * arc.span][-3 * arc.span :])
    nearest = arc.rows[np.abs(arc.points - end.inner[0]).argsort()[: 3 * arc.span]]
    return bool(beyond < (1 - MIN_DARKENING) * np.median(arc.edge.ground[nearest]))


def _mirror(ends: Ends, line: Line, span: int) -> Line | None:
    """The line about which the edge is symmetric at both corners, if there is one."""
    on_axis = []
    for end in ends:
        path = line.to_frame(np.append(end.inner[: 4 * span][::-1], end.outer))
        corner = min(len(end.inner), 4 * span) + corner_of(end, span) - 1
        steps = np.arange(span, 3 * span)
        if not steps[-1] <= corner < len(path) - steps[-1]:
            return None
        own, reflected = path[corner - steps], path[corner + steps]
        if np.std(own - reflected.conj()) > MIRROR_PX:
            return None
        on_axis.append(complex(path[corner].real, (own + reflected).imag.mean() / 2))
    return Line.through(*line.to_picture(np.array(on_axis)))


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


def surface_by_its_shade(arc: Arc) -> Surface | None:
    """The mirror of a drop that meets it squarely. The ground darkens there, and stays so."""
    points, ground, span = arc.points, arc.edge.ground[arc.rows], arc.span
    top, contacts = points.imag.argmin(), []
    for side in (slice(top, None), slice(top, None, -1)):
        path, light = points[side], ground[side]
        if len(path) <= 4 * span:
            return None
        at = int(np.argmax(light[: -2 * span] - light[2 * span :])) + span
        above, below = light[at - span], light[at + span]
        if below > (1 - MIN_DARKENING) * above or light[at + span :].max() > (above + below) / 2:
            return None
        contacts.append(
            path[at - span + np.argmax(light[at - span :] < (above + below) / 2)] - 0.5j
        )
    baseline = Line.through(*contacts)
    is_level = baseline.tilt < MAX_TILT_OF_ROUGH_RAD
    return (
        Surface(baseline, is_mirror=True) if is_level and meets_squarely(points, baseline) else None
    )


def meets_squarely(edge: np.ndarray, line: Line) -> bool:
    """Whether an edge crosses a line at about a right angle, wherever it does."""
    points = line.to_frame(edge)
    rows = np.flatnonzero(np.diff(points.imag > 0))
    chords = points[np.minimum(rows + 5, len(points) - 1)] - points[np.maximum(rows - 4, 0)]
    return len(rows) > 1 and bool(
        np.mean(np.abs(chords.real) / (np.abs(chords) + 1e-9)) < MAX_SLANT_AT_MIRROR_RAD
    )
