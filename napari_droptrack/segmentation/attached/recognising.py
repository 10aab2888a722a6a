"""Find the free edges of drops among a silhouette's arcs, and the rig at which each one ends.

Points are complex, x + iy.
"""

from itertools import permutations
from typing import NamedTuple

import numpy as np

from napari_droptrack.outlines import geometry
from napari_droptrack.outlines.lines import Line
from napari_droptrack.segmentation.attached import reflections, surfaces
from napari_droptrack.segmentation.attached.arcs import Arc, arcs_of
from napari_droptrack.segmentation.attached.closing import Attached, Rig, closed
from napari_droptrack.segmentation.attached.needles import needle_at
from napari_droptrack.segmentation.attached.plausibility import (
    MIN_AREA_RATIO,
    is_at_rest,
    is_plausible,
    profile_misfit,
)
from napari_droptrack.segmentation.attached.silhouette import Levels, edges_of
from napari_droptrack.segmentation.attached.surfaces import Surface

MIN_BULGE_PX2 = 40.0  # between a free edge, or a half of one, and its chord
# The edge is cut at ever sharper corners only, until no ripple or speck of dust splits a drop's.
CORNERS_RAD = np.radians([5, 14, 30])
MAX_UNSEEN_SPANS = 2.0  # a whole edge is seen down to this height above its baseline
MIN_GAIN_IN_AREA = 1.05
MIRROR_GAIN = 2.0  # a drop and its reflection must explain an edge so many times better than a drop
MAX_ARCS = 8
MAX_FREE_DROPS = 2  # of about its size. Among more, it is one of a crowd that touches something
CLEARANCE_BLURS = 1.2  # nearer to the baseline than this, the edge is extrapolated
MAX_SHADED = 0.12  # and so is up to this share of the height, if the surface shades it


class Known(NamedTuple):
    """Baselines that do not come from the picture at hand."""

    given: Line | None = None  # by the user, running either way
    mirror: Line | None = None  # the last that a movie showed


def recognise(grey: np.ndarray, levels: Levels, known: Known) -> list[Attached]:
    """The attached drops of a picture, the largest first."""
    edges = edges_of(grey, levels)
    best: list[Attached] = []
    for corner_rad in CORNERS_RAD:
        arcs = [arc for edge in edges for arc in arcs_of(edge, grey.shape, corner_rad)]
        drops = _among(arcs, grey, levels, known)
        if drops and drops[0].rig.is_plain:
            return drops
        if drops and (not best or drops[0].area > MIN_GAIN_IN_AREA * best[0].area):
            best = drops
    return best


def _among(arcs: list[Arc], grey: np.ndarray, levels: Levels, known: Known) -> list[Attached]:
    areas = np.array([geometry.chord_area(arc.points) for arc in arcs])
    bulging = [row for row in np.argsort(-areas)[:MAX_ARCS] if areas[row] > MIN_BULGE_PX2]
    drops: list[Attached] = []
    # A needle that feeds a drop cuts its free edge in two.
    for rows in [*permutations(bulging, 2), *permutations(bulging, 1)]:
        sides = [arcs[row] for row in rows]
        is_taken = any(_is_part(side, drops) for side in sides)
        drop = None if is_taken else _as_drop(sides, grey, levels, known)
        if drop and known.given:
            drops.append(drop)
        elif drop:
            others = [row for row in bulging if row not in rows and not _is_part(arcs[row], drops)]
            if is_plausible(drop, areas[others].max(initial=0), grey, levels):
                drops.append(_without_reflection(drop) or drop)
    drops.sort(key=lambda drop: -drop.area)
    least = MIN_AREA_RATIO * drops[0].area if drops else np.inf
    free = [row for row in bulging if areas[row] > least and not _is_part(arcs[row], drops)]
    is_crowded = len(free) > MAX_FREE_DROPS and not known.given
    # A far smaller one may be a bump of the surface.
    return [] if is_crowded else [drop for drop in drops if drop.area >= least or is_at_rest(drop)]


def _is_part(arc: Arc, drops: list[Attached]) -> bool:
    """Whether it is of one of these drops, or of a reflection."""
    return any(drop.holds(arc.points[::8]).mean() > 0.5 for drop in drops)


def _as_drop(arcs: list[Arc], grey: np.ndarray, levels: Levels, known: Known) -> Attached | None:
    first, last = arcs[0], arcs[-1]
    sides = [arc.points for arc in arcs]
    may_hang = len(arcs) == 2 or not known.given
    needle = needle_at((first.stop, last.start), first.span) if may_hang else None
    if needle and first.edge.is_closed:  # a needle comes from beyond the picture
        return None
    if len(arcs) == 2 and not needle:
        return None
    edge = np.concatenate(sides)
    if len(arcs) == 1 and needle:
        surface = _glossy_surface(edge, first, grey, levels, known)
        if surface is None:
            return closed(sides, Rig(needle, None, first.edge.blur_px, 0.0))
        # It is a fed drop and its reflection, whose lowest point parts the two sides.
        sides = np.split(edge, [1 + edge.imag[1:].argmax()])[::-1]
    elif known.given:
        surface = surfaces.given_surface(known.given, grey, levels)
    else:
        by_corners = surfaces.surface_at((last.stop, first.start), first, grey, levels)
        glossy = _glossy_surface(edge, first, grey, levels, known)
        surface = by_corners if _overrules(by_corners, glossy, known, first) else glossy
    if surface is None:
        return None
    clearance = _clearance(arcs, surface.baseline)
    unseen = surface.baseline.to_frame(np.array([sides[0][0], sides[-1][-1]])).imag.max()
    is_plain = not surface.is_rough and unseen < MAX_UNSEEN_SPANS * first.span
    return closed(sides, Rig(needle, surface, first.edge.blur_px, clearance, is_plain))


def _without_reflection(drop: Attached) -> Attached | None:
    """The upper part, if the rest is its mirror image and the whole has no Young-Laplace profile.

    A drop near 90° shows no corner on a mirror, whose front edge then passes for the surface.
    """
    edge, rig = drop.sides[0], drop.rig
    if rig.needle or drop.is_on_lower_edge or (rig.surface and rig.surface.is_mirror):
        return None
    found = reflections.best_mirror(edge, rig.foot, rig.clearance_px + 2 * rig.blur_px)
    if found is None or MIRROR_GAIN * found[1] > (misfit := profile_misfit(drop)):
        return None
    upper = closed(
        [edge], rig._replace(surface=Surface(found[0], 1.0, is_mirror=True), is_plain=True)
    )
    return upper if upper and MIRROR_GAIN * profile_misfit(upper) < misfit else None


def _overrules(by_corners: Surface | None, glossy: Surface | None, known: Known, arc: Arc) -> bool:
    """A reflection's corners overrule a horizon elsewhere, which is then a far edge of the surface.

    They do not overrule a movie's mirror, which clearer corners showed.
    """
    if glossy is None:
        return True
    if not (by_corners and by_corners.is_mirror) or glossy.baseline is known.mirror:
        return False
    apart = glossy.baseline.to_frame(np.array(by_corners.baseline.origin)).imag
    return bool(abs(apart) > MAX_UNSEEN_SPANS * arc.span)


def _glossy_surface(
    edge: np.ndarray, arc: Arc, grey: np.ndarray, levels: Levels, known: Known
) -> Surface | None:
    """A drop that meets its reflection at a right angle shows no corner there."""
    if known.mirror and _is_square_to(known.mirror, edge, arc):
        return Surface(known.mirror, is_mirror=True)
    line = reflections.horizon(edge, arc, grey, levels)
    is_level = line and line.tilt < surfaces.MAX_TILT_OF_ROUGH_RAD
    return Surface(line, is_mirror=True) if line and is_level else None


def _is_square_to(mirror: Line, edge: np.ndarray, arc: Arc) -> bool:
    """Whether an edge would meet this line at about a right angle, if it went on a little."""
    onward = np.arange(1, MAX_UNSEEN_SPANS * 2 * arc.span) / arc.span
    start, stop = (end[0] + onward * (end[0] - end[arc.span]) for end in (edge, edge[::-1]))
    return reflections.meets_squarely(np.concatenate([start[::-1], edge, stop]), mirror)


def _clearance(arcs: list[Arc], baseline: Line) -> float:
    """The height below which the surface blurs or shades the edge, and so shifts it.

    Shade matters only where the ground is overexposed elsewhere, which eats into the drop.
    """
    heights = np.concatenate([baseline.to_frame(arc.points).imag for arc in arcs])
    ground = np.concatenate([arc.edge.ground[arc.rows] for arc in arcs])
    is_clipped = np.isclose(ground, ground.max(), 1e-3)
    shaded = heights[is_clipped].min() if is_clipped.mean() > 0.5 else 0
    return max(CLEARANCE_BLURS * arcs[0].edge.blur_px, min(shaded, MAX_SHADED * heights.max()))
