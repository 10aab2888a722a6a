"""Let an outline follow the picture into tails, necks and corners, at the picture's resolution.

The tracer's coarse map cuts across these, which leaves a gap in the edge under the outline. A
detour is a path along the picture's edge that leaves the outline at a gap and comes back to it. It
takes the gap's place if it is shaped as a part of a drop is, and has plain ground beside it. A
needle or a wall leads out of the picture, and so gives none. Points are complex, x + iy.
"""

import numpy as np

from napari_droptrack.outlines import ellipses, geometry
from napari_droptrack.outlines.condensing import condensed
from napari_droptrack.outlines.ellipses import CENTRE, LOG_RADIUS
from napari_droptrack.segmentation.details.isophotes import (
    MIN_SLOPE_OF_EDGE,
    STEP_PX,
    Lit,
    Rim,
    follow,
    gaps_in,
    light_at,
    on_steepest_edge,
    outward_at,
    rim_of,
)
from napari_droptrack.support.compiling import compiled, contiguous

MIN_PERIMETER_PX = 40
MIN_SHARE_ON_EDGE = 0.6  # an outline with less is too unsure to start from
ISOPHOTE_OFFSETS_PX = (0.0, 1.0, 2.0)  # these are tried in turn, since a thin tail is pale
# A neighbour touches a gap within the sum of these two distances.
CONTACT_PX = 2.0
CONTACT_RADII = 0.15
MAX_ASPECT_OF_NEIGHBOUR = 2.0  # a longer outline at a gap may be the tail itself

# Lengths along a detour are compared with its chord, which is the width of its root.
MAX_FLARE = 0.7  # its two sides part by at most this many px per px; round a neighbour it is 2
# One that goes further in, or takes more of the area away, has gone through a broken rim.
MAX_INWARD_HALF_WIDTHS = 0.35
MAX_SHARE_LOST = 0.1
TURN_STEPS = 5  # its turns are measured over this many steps to either side
MAX_TURN_OUTWARD = 1.7  # in radians; a sharper turn is the cusp between two drops
MIN_TAIL_PX = 5.0
MIN_SLENDERNESS_OF_TAIL = 2.5  # its length over its mean width
MIN_CORNER_PX = 1.0  # a shallower corner changes nothing
MAX_TURN_INTO_CORNER = 0.5  # a corner goes on much as the outline did
MAX_ASPECT_OF_ROUND = 1.15  # a round drop may have a tail, but no corner

# The ground is read this far outside an edge, which is the sum of the two.
GROUND_PX = 3.0
GROUND_RADII = 0.05
MAX_GROUND_STEP = 0.15  # plain ground changes less over that distance, as a share of the contrast
MAX_SHARE_UNEVEN = 0.15


def with_detours(
    outlines: np.ndarray, grey: np.ndarray, batch_index: np.ndarray, dark_edge: np.ndarray
) -> dict[int, np.ndarray]:
    """By its row, each outline that has detours, with them. The largest come first.

    Each outline is in its own of the (n, height, width) grey pictures.
    """
    points = contiguous(geometry.to_complex(outlines), complex)
    signs = np.where(dark_edge, 1.0, -1.0)
    owners, starts, weakest = _find_gaps(points, grey, batch_index, signs)
    if len(owners) == 0:
        return {}
    fitted = ellipses.fit(outlines[:, ::5])
    is_open = ~_touch_neighbours(owners, outlines[owners, weakest], fitted, batch_index)
    is_round = 2 * ellipses.stretch(fitted) < np.log(MAX_ASPECT_OF_ROUND)
    owners, starts = owners[is_open], starts[is_open]

    changed = {}
    rows = np.unique(owners)
    for row in rows[np.argsort(-fitted[rows, LOG_RADIUS])].tolist():
        lit = Lit(grey[batch_index[row]], signs[row])
        whole = _spliced(points[row], starts[owners == row], lit, is_round[row])
        if len(whole):
            changed[row] = condensed([geometry.to_points(whole)])[0][0]
    return changed


def _touch_neighbours(
    owners: np.ndarray, places: np.ndarray, fitted: np.ndarray, batch_index: np.ndarray
) -> np.ndarray:
    """Whether each (y, x) place on its owner's outline lies at or in another compact outline."""
    grown = fitted.copy()
    grown[:, LOG_RADIUS] = np.log(CONTACT_PX + (1 + CONTACT_RADII) * np.exp(fitted[:, LOG_RADIUS]))
    dots = np.zeros((len(places), 5))  # ellipses of no size, which come after the others
    dots[:, CENTRE], dots[:, LOG_RADIUS] = places, -np.inf
    frames = np.append(batch_index, batch_index[owners])
    other, dot = ellipses.neighbours(np.vstack([grown, dots]), 1, frames)
    is_pair = (other < len(fitted)) & (dot >= len(fitted))
    other, dot = other[is_pair], dot[is_pair] - len(fitted)
    in_unit_disc = ellipses.to_unit(grown[other], places[dot, None])[:, 0]
    touches = (other != owners[dot]) & (np.hypot(*in_unit_disc.T) < 1)
    touches &= 2 * ellipses.stretch(fitted[other]) < np.log(MAX_ASPECT_OF_NEIGHBOUR)
    return np.isin(np.arange(len(places)), dot[touches])


@compiled
def _find_gaps(
    outlines: np.ndarray, grey: np.ndarray, batch_index: np.ndarray, signs: np.ndarray
) -> np.ndarray:
    """For all gaps, as (3, n): their outlines' rows, and the two points that `gaps_in` gives."""
    found = []
    for row, points in enumerate(outlines):
        if len(points) * abs(points[1] - points[0]) < MIN_PERIMETER_PX:
            continue
        rim = rim_of(points, Lit(grey[batch_index[row]], signs[row]))
        if (rim.slopes >= MIN_SLOPE_OF_EDGE).mean() > MIN_SHARE_ON_EDGE:
            for start, weakest in gaps_in(rim):
                found.append((row, start, weakest))
    gaps = np.empty((3, len(found)), np.int64)
    for index, gap in enumerate(found):
        gaps[0, index], gaps[1, index], gaps[2, index] = gap
    return gaps


@compiled
def _spliced(points: np.ndarray, starts: np.ndarray, lit: Lit, is_round: bool) -> np.ndarray:
    """The outline with a detour at each of these gaps that has one. It is empty if none has."""
    rim = rim_of(points, lit)
    whole = points[:0]
    done, end = starts[0], starts[0] + len(points)  # the points from `done` to `end` are left
    for start in starts:
        for offset_px in ISOPHOTE_OFFSETS_PX:
            path, landing = follow(rim, start, offset_px, lit)
            if not done <= start < landing <= end or _goes_round_neighbour(path):
                continue
            is_part = _is_tail_or_corner(path, points, start, landing, is_round)
            if is_part and _has_plain_ground(path, rim, lit):
                whole = np.concatenate((whole, points[done:start], on_steepest_edge(path, lit)))
                done = landing + 1
    rest = np.arange(done, end if len(whole) else done) % len(points)
    return np.concatenate((whole, points[rest]))


@compiled
def _goes_round_neighbour(path: np.ndarray) -> bool:
    """Whether a path flares out from its root, or has a cusp."""
    chord = abs(path[-1] - path[0]) + 3 * STEP_PX  # with room for where it happened to land
    for step in range(min(int(2 * chord / STEP_PX), len(path) // 2)):
        if abs(path[step] - path[-1 - step]) > chord + MAX_FLARE * step * STEP_PX:
            return True
    for at in range(TURN_STEPS, len(path) - TURN_STEPS):
        before, after = path[at] - path[at - TURN_STEPS], path[at + TURN_STEPS] - path[at]
        if np.angle(before * after.conjugate()) > MAX_TURN_OUTWARD:
            return True
    return False


@compiled
def _is_tail_or_corner(
    path: np.ndarray, points: np.ndarray, start: int, landing: int, is_round: bool
) -> bool:
    """Whether a path is shaped as either. Anything else on a drop's rim is more often dirt."""
    outline = np.column_stack((points.imag, points.real))
    outward = inward = 0.0
    for point in path:
        depth = geometry.depth_in(outline, point.imag, point.real)
        outward, inward = max(outward, -depth), max(inward, depth)
    whole, bulge = geometry.chord_area(points), geometry.chord_area(path)
    lost = geometry.chord_area(points[np.arange(start, landing + 1) % len(points)]) - bulge
    half_width = 2 * whole / geometry.length_of(outline)
    if inward > MAX_INWARD_HALF_WIDTHS * half_width or lost > MAX_SHARE_LOST * whole:
        return False
    if outward > MIN_TAIL_PX and outward**2 > MIN_SLENDERNESS_OF_TAIL * abs(bulge):
        return True

    root = min(int(abs(path[-1] - path[0]) / 4 / STEP_PX) + 3, len(path) // 2)
    leaving = (path[root] - path[0]) * (points[start - 1] - points[start - 3]).conjugate()
    ahead = landing % len(points) - len(points)  # a negative index, so that it wraps around
    returning = (path[-1] - path[-1 - root]) * (points[ahead + 3] - points[ahead + 1]).conjugate()
    is_bump = max(-np.angle(leaving), np.angle(returning)) > MAX_TURN_INTO_CORNER
    return not (is_round or is_bump) and max(outward, inward) > MIN_CORNER_PX


@compiled
def _has_plain_ground(path: np.ndarray, rim: Rim, lit: Lit) -> bool:
    """Whether the light outside the drop and its detour is smooth. In a texture it is not."""
    spacing = abs(rim.points[1] - rim.points[0])
    reach = GROUND_PX + GROUND_RADII * len(rim.points) * spacing / (2 * np.pi)
    on_edge = rim.points[rim.slopes >= MIN_SLOPE_OF_EDGE][:: int(reach / spacing) + 1]
    around = _light_beside(on_edge, reach, lit)
    contrast = 2 * np.median(around - _light_beside(on_edge, 0.0, lit)) if len(around) else 0.0
    for ground in (around, _light_beside(path[:: int(reach / STEP_PX)], reach, lit)):
        is_uneven = np.abs(np.diff(ground)) > MAX_GROUND_STEP * contrast
        if is_uneven.sum() > MAX_SHARE_UNEVEN * len(ground):
            return False
    return contrast > 0


@compiled
def _light_beside(line: np.ndarray, reach: float, lit: Lit) -> np.ndarray:
    """The light this far outside each point of a line, but for its ends."""
    inner = range(1, len(line) - 1)
    return np.array([light_at(lit, line[at] + reach * outward_at(line, at)) for at in inner])
