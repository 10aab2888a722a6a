"""The core of a thin-shelled double emulsion, whose rim the networks take for part of the host's.

Rays run inward from the host's edge. A core shows as a second dark rim, with the bright shell
before it and its own bright interior behind, at points that lie on one circle.
"""

from collections.abc import Iterator

import numpy as np

from napari_droptrack.outlines import ellipses, geometry
from napari_droptrack.segmentation.networks.tracing import Traces
from napari_droptrack.segmentation.pyramid import Pyramid, bilinear
from napari_droptrack.segmentation.stills.refinement import refine
from napari_droptrack.support.compiling import compiled, plain

SMALLEST_HOST = 12.0  # px of radius
LARGE = 24.0  # px of radius
BEYOND = 1.55  # times a large outline's radius: from there, an outer rim is sought
RAYS = 40
LEAD = 5  # steps before a ray's start
DEEPEST = 0.5  # of the way to the centre
DEEPEST_FROM_AFAR = 0.7
STEP = 0.4  # px
DISTINCT = 0.4  # of the depth of the host's own rim
ON_CIRCLE = 0.6  # the share of the rays
ALL_ROUND = 0.85  # likewise, for an outer rim that the networks did not see
SAME_RIM = 0.2  # mismatch of ellipses
SAME_FIT = 0.03
_CIRCLE = geometry.to_points(np.exp(2j * np.pi * np.arange(geometry.POINTS) / geometry.POINTS))


def with_cores(
    outlines: np.ndarray, traces: Traces, pyramid: Pyramid
) -> tuple[np.ndarray, np.ndarray]:
    """The outlines, with both rims of each thin shell, and the row that each came from."""
    origins = np.arange(len(outlines))
    hosts, shells, cores = _thin_shelled(outlines, pyramid)
    if not len(hosts):
        return outlines, origins
    rims = traces[np.tile(hosts, 2)]
    rims.slot[:] = 0
    rims.outlines = np.concatenate([shells, cores])
    # Two rims so close pull a trace between them, further than one snap can mend.
    for _ in range(2):
        rims.outlines = refine(rims, [pyramid]).outlines
    # The networks may have outlined either rim, or both. One fitted pair takes their place.
    fitted = ellipses.fit(rims.outlines)
    kept = ~np.any(ellipses.mismatch(ellipses.fit(outlines), fitted[:, None]) < SAME_RIM, axis=0)
    kept[hosts] = False
    first = ~np.any(np.triu(ellipses.mismatch(fitted, fitted[:, None]) < SAME_FIT, 1), axis=0)
    origins = np.append(origins[kept], np.tile(hosts, 2)[first])
    order = np.argsort(origins, kind="stable")
    return np.concatenate([outlines[kept], rims.outlines[first]])[order], origins[order]


def _thin_shelled(
    outlines: np.ndarray, pyramid: Pyramid
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows of the outlines that belong to such a drop, and the outlines of its two rims."""
    coarse = plain(outlines[:, :: geometry.POINTS // RAYS])
    centres = plain(geometry.centroid(coarse))
    radii = geometry.radius(coarse)
    pairs = {}
    # Of a large one the networks may trace the inner rim, or between the two.
    large = np.flatnonzero(radii > LARGE)
    for row, edges in _with_second_rims(coarse, centres, large, BEYOND, pyramid):
        (shell, outer, all_round), (core, inner, share) = map(_circle_through, edges)
        if all_round >= ALL_ROUND and share >= ON_CIRCLE and inner < outer - 1.5:
            pairs[row] = shell, core
    rest = np.setdiff1d(np.arange(len(coarse)), list(pairs)).astype(int)
    for row, edges in _with_second_rims(coarse, centres, rest, 1, pyramid):
        core, inner, share = _circle_through(edges[1])
        if share >= ON_CIRCLE and inner < radii[row] - 1.5:
            pairs[row] = outlines[row], core
    rims = np.reshape(list(pairs.values()), (-1, 2, geometry.POINTS, 2)).astype(np.float32)
    return np.array(list(pairs), int), rims[:, 0], rims[:, 1]


def _with_second_rims(
    outlines: np.ndarray, centres: np.ndarray, rows: np.ndarray, start: float, pyramid: Pyramid
) -> Iterator[tuple[int, np.ndarray]]:
    """Those rows for which most rays, from `start` times as far out, meet two edges; and these."""
    if len(rows):
        middles = centres[rows]
        starts = middles[:, None] + start * (outlines[rows] - middles[:, None])
        edges = _edges(pyramid.levels[0], starts, middles, start > 1)
        met = np.isfinite(edges[:, 1, :, 0])
        for index in np.flatnonzero(met.mean(axis=1) >= ON_CIRCLE):
            yield int(rows[index]), edges[index][:, met[index]]


def _circle_through(points: np.ndarray) -> tuple[np.ndarray, float, float]:
    """Its outline and radius, and the share of all rays that it fits."""
    origin = points.mean(axis=0)
    points = points - origin
    terms = np.column_stack([2 * points, np.ones(len(points))])
    weights = np.ones(len(points))
    for _ in range(6):
        fitted = np.linalg.lstsq(terms * weights[:, None], (points**2).sum(axis=1) * weights)[0]
        radius = float(np.sqrt(max(fitted[2] + fitted[:2] @ fitted[:2], 0)))
        misses = np.abs(np.linalg.norm(points - fitted[:2], axis=1) - radius)
        weights = 1 / (1 + (misses / (0.2 + 2 * np.median(misses))) ** 2)
    share = np.count_nonzero(misses < 0.5 + 0.02 * radius) / RAYS
    return origin + fitted[:2] + radius * _CIRCLE, radius, share


@compiled
def _edges(image: np.ndarray, starts: np.ndarray, centres: np.ndarray, afar: bool) -> np.ndarray:
    """(n, 2, RAYS, 2): each ray's first and second edge, and NaN unless it meets both."""
    edges = np.full((len(starts), 2, RAYS, 2), np.nan)
    for row in range(len(starts)):
        missed = 0
        for turn in range(RAYS):
            ray = turn * 7 % RAYS  # spread out, so that a plain drop is soon given up
            y, x = starts[row, ray]
            reach = np.hypot(centres[row, 0] - y, centres[row, 1] - x)
            if reach < SMALLEST_HOST or missed > turn / 2 + 3:
                break
            step = max(STEP, reach / 200)
            down, across = (
                (centres[row, 0] - y) * step / reach,
                (centres[row, 1] - x) * step / reach,
            )
            profile = np.empty(
                int((DEEPEST_FROM_AFAR if afar else DEEPEST) * reach / step) + LEAD + 1
            )
            for at in range(len(profile)):
                profile[at] = bilinear(image, y + (at - LEAD) * down, x + (at - LEAD) * across)
            rim = profile[LEAD:].min() if afar else profile[LEAD : 4 * LEAD].min()
            falls = _two_falls(profile, DISTINCT * (profile[:LEAD].max() - rim))
            for which, fall in enumerate(falls):
                edges[row, which, ray, 0] = y + (fall - LEAD) * down
                edges[row, which, ray, 1] = x + (fall - LEAD) * across
            missed += np.isnan(falls[1])
    return edges


@compiled
def _two_falls(profile: np.ndarray, least: float) -> tuple[float, float]:
    """Half-way down into each of the first two valleys, if the brightness climbs out of both."""
    turns = np.zeros(4, np.int64)  # outside, the host's rim, the shell and the core's rim
    leg = 0
    for at in range(1, len(profile) * (least > 0)):
        onward = (profile[at] - profile[turns[leg]]) * (-1 if leg % 2 else 1)
        if onward > 0:
            turns[leg] = at
        elif onward < -least and leg == 3:
            rim = profile[turns[1]]
            if profile[turns[2]] - rim < DISTINCT * (profile[at:].max() - rim):
                break  # a ripple within one broad rim, and no bright shell
            return _half_way(profile, turns[0], turns[1]), _half_way(profile, turns[2], turns[3])
        elif onward < -least:
            leg += 1
            turns[leg] = at
    return np.nan, np.nan


@compiled
def _half_way(profile: np.ndarray, top: int, bottom: int) -> float:
    level = (profile[top] + profile[bottom]) / 2
    at = top
    while profile[at + 1] >= level:
        at += 1
    return at + (profile[at] - level) / (profile[at] - profile[at + 1])
