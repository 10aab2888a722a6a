"""Keep a slug's outline off the lines of its channel's walls.

Where a slug's rim merges with a wall's line, the steepest edge is the far side of that line, and
between the two there is no edge at all. But the wall goes on past both ends of the slug, so its
near side can be measured there and drawn through.

A slug is a long drop that fills a channel. Points are complex, x + iy. In a slug's own frame the
real axis is its long one, and the wall in question lies on the positive imaginary side.
"""

from typing import NamedTuple

import numpy as np

from napari_droptrack.outlines import ellipses, geometry
from napari_droptrack.segmentation.details.isophotes import Lit, is_in_view, light_at, outward_at
from napari_droptrack.support.compiling import compiled, contiguous

MIN_ASPECT = 1.3  # a rounder drop does not show which way its channel runs
MIN_HALF_WIDTH_PX = 6.0
# Lengths are in the slug's half-widths, unless their names say otherwise.
STATIONS = np.array([0.0, 0.35, 0.7])  # the wall is sought this far past either tip
NEAREST, FARTHEST = 0.65, 1.45  # and between these distances from the axis
PROFILE_SAMPLES = 48
MIN_CONTRAST_OF_RIM = 0.4  # a fainter line does not draw the outline away from the rim
MAX_RESIDUAL_PX, MAX_RESIDUAL = 0.5, 0.02  # the stations lie within this sum of a straight line
MAX_SLANT = 0.12  # of that line to the axis
MIN_OVERHANG = 2.0  # a wall goes on this far past either tip, as the rims of a foam do not
LENGTH_SAMPLES = 40
MAX_SHARE_BROKEN = 0.05
MAX_GAP = 0.35  # a side that is further from the wall is not drawn to it
GAP_SAMPLES = 5
MAX_ANGLE_OF_SIDE = 0.3  # to the axis, in radians; a steeper part of the outline is a cap


class Wall(NamedTuple):
    """The near side of a wall's line, at `offset + slant * x`. The offset is NaN without one."""

    offset: float
    slant: float
    light: float  # on that side, which is half-way down into the line


class View(NamedTuple):
    """A picture as one side of a slug sees it."""

    lit: Lit
    centre: complex
    axis: complex


def within_walls(
    outlines: np.ndarray, grey: np.ndarray, batch_index: np.ndarray, dark_edge: np.ndarray
) -> np.ndarray:
    """The outlines, with the sides that lie along a wall moved onto its near side.

    Each outline is in its own of the (n, height, width) grey pictures.
    """
    fitted = ellipses.fit(outlines[:, ::5])
    rows = np.flatnonzero(2 * ellipses.stretch(fitted) > np.log(MIN_ASPECT))
    if len(rows) == 0:
        return outlines
    centres = geometry.to_complex(fitted[rows, ellipses.CENTRE])
    # (e1, e2) points at twice the long axis's angle from y.
    axes = 1j * np.sqrt(fitted[rows, ellipses.E1] - 1j * fitted[rows, ellipses.E2])
    slugs = contiguous(geometry.to_complex(outlines[rows]), complex)
    signs = np.where(dark_edge[rows], 1.0, -1.0)
    moved = _move_all(slugs, centres, axes / np.abs(axes), signs, grey, batch_index[rows])
    outlines = outlines.copy()
    outlines[rows[moved]] = geometry.resample(geometry.to_points(slugs[moved]))
    return outlines


@compiled
def _move_all(
    slugs: np.ndarray,
    centres: np.ndarray,
    axes: np.ndarray,
    signs: np.ndarray,
    grey: np.ndarray,
    batch_index: np.ndarray,
) -> np.ndarray:
    """Move both sides of each slug in place, and return whether either lay along a wall."""
    moved = np.zeros(len(slugs), np.bool_)
    for row in range(len(slugs)):
        lit, centre = Lit(grey[batch_index[row]], signs[row]), centres[row]
        for axis in (axes[row], -axes[row]):
            points = (slugs[row] - centre) * axis.conjugate()
            if _move_side(points, View(lit, centre, axis)):
                slugs[row] = centre + axis * points
                moved[row] = True
    return moved


@compiled
def _light(view: View, point: complex) -> float:
    """The light at a point of the slug's own frame, or NaN out of view."""
    in_picture = view.centre + view.axis * point
    return light_at(view.lit, in_picture) if is_in_view(view.lit, in_picture) else np.nan


@compiled
def _move_side(points: np.ndarray, view: View) -> bool:
    """Move the points of one side in place, if there is a wall, and return whether any moved."""
    half_width = np.ptp(points.imag) / 2
    if half_width < MIN_HALF_WIDTH_PX:
        return False
    wall = _find_wall(points, half_width, view)
    if np.isnan(wall.offset):
        return False
    gaps = wall.offset + wall.slant * points.real - points.imag
    is_drawn = gaps <= 0
    for index in np.flatnonzero((gaps > 0) & (gaps < MAX_GAP * half_width)):
        # From a cap the way to the wall runs along the rim, which is dark too.
        is_drawn[index] = outward_at(points, int(index)).imag > np.cos(MAX_ANGLE_OF_SIDE)
        for sample in range(GAP_SAMPLES):
            between = points[index] + 1j * gaps[index] * (sample + 0.5) / GAP_SAMPLES
            is_drawn[index] &= _light(view, between) < wall.light  # a neck has light beside it
    if not is_drawn.any():
        return False
    points += 1j * gaps * is_drawn

    # From either end of the contact the side follows the tangent to the cap, so that it is convex.
    for direction in (-1, 1):
        along = direction * points.real
        end = np.where(is_drawn, along, -np.inf).argmax()
        cap = np.flatnonzero((along > along[end]) & (points.imag > 0))
        if len(cap):
            falls = (points[end].imag - points.imag[cap]) / (along[cap] - along[end])
            for index in cap[along[cap] < along[cap[falls.argmin()]]]:
                on_tangent = points[end].imag - falls.min() * (along[index] - along[end])
                points[index] = complex(points[index].real, on_tangent)
    return True


@compiled
def _find_wall(points: np.ndarray, half_width: float, view: View) -> Wall:
    none = Wall(np.nan, np.nan, np.nan)
    rim = np.inf  # the lowest light in the slug's outer half
    for share in np.linspace(0.5, 1, PROFILE_SAMPLES // 2):
        rim = min(rim, _light(view, 1j * share * half_width))
    rear, front = points.real.min(), points.real.max()
    along = np.concatenate((rear - STATIONS * half_width, front + STATIONS * half_width))
    is_shown = [np.isfinite(_light(view, complex(x, FARTHEST * half_width))) for x in along]
    along = along[np.array(is_shown)]
    if len(along) < len(STATIONS):
        return none
    sides, middles, lights = np.empty((3, len(along)))
    for at in range(len(along)):
        sides[at], middles[at], lights[at] = _line_across(along[at], half_width, rim, view)
        if np.isnan(sides[at]):
            return none

    apart = along - along.mean()
    is_at_both_ends = along.min() < 0 < along.max()  # one end alone cannot tell the slant
    slant = (apart * sides).sum() / (apart**2).sum() if is_at_both_ends else 0.0
    wall = Wall(sides.mean() - slant * along.mean(), slant, lights.mean())
    residual = np.abs(sides - wall.offset - slant * along).max()
    if residual > MAX_RESIDUAL_PX + MAX_RESIDUAL * half_width or abs(slant) > MAX_SLANT:
        return none

    middle = wall.offset + np.median(middles - sides)
    overhang = MIN_OVERHANG * half_width
    broken = 0
    for x in np.linspace(rear - overhang, front + overhang, LENGTH_SAMPLES):
        on_line = complex(x, middle + slant * x)  # or a pixel off, since no wall is quite straight
        broken += min([_light(view, on_line + off) for off in (-1j, 0j, 1j)]) > wall.light
    return wall if broken <= MAX_SHARE_BROKEN * LENGTH_SAMPLES else none


@compiled
def _line_across(
    along: float, half_width: float, rim: float, view: View
) -> tuple[float, float, float]:
    """A dark line at one station: its near side, its middle, and the light on that side, or NaN."""
    across = np.linspace(NEAREST, FARTHEST, PROFILE_SAMPLES) * half_width
    profile = np.array([_light(view, complex(along, y)) for y in across])
    darkest = profile.argmin()
    brightest = profile[: darkest + 1].argmax()
    high, low = profile[brightest], profile[darkest]
    if not high - low > MIN_CONTRAST_OF_RIM * (high - rim) > 0:
        return np.nan, np.nan, np.nan
    half_way, sample = (high + low) / 2, brightest
    while profile[sample + 1] > half_way:
        sample += 1
    share = (profile[sample] - half_way) / (profile[sample] - profile[sample + 1])
    return across[sample] + share * (across[1] - across[0]), across[darkest], half_way
