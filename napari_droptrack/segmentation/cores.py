"""The core of a thin-shelled double emulsion, whose rim the networks take for part of the host's.

Rays run inward from the host's edge. A core shows as a second dark rim, with the bright shell
before it and its own bright interior behind, at points that lie on one circle.
"""

import numpy as np

from napari_droptrack.outlines import geometry
from napari_droptrack.segmentation.pyramid import Pyramid, bilinear
from napari_droptrack.support.compiling import compiled, plain

SMALLEST_HOST = 12.0  # px of radius
RAYS = 40
DEEPEST = 0.5  # of the way to the centre
STEP = 0.4  # px
DISTINCT = 0.4  # of the depth of the host's own rim
ON_CIRCLE = 0.6  # the share of the rays
_CIRCLE = geometry.to_points(np.exp(2j * np.pi * np.arange(geometry.POINTS) / geometry.POINTS))


def thin_shelled(outlines: np.ndarray, pyramid: Pyramid) -> tuple[np.ndarray, np.ndarray]:
    """The rows of the outlines that hold such a core, and the cores' own outlines."""
    coarse = plain(outlines[:, :: geometry.POINTS // RAYS])
    edges = _second_edges(pyramid.levels[0], coarse, plain(geometry.centroid(coarse)))
    rows, cores = [], []
    for row in np.flatnonzero(np.isfinite(edges[..., 0]).mean(axis=1) >= ON_CIRCLE):
        centre, radius, share = _circle_through(edges[row][np.isfinite(edges[row, :, 0])])
        if share >= ON_CIRCLE and radius < geometry.radius(coarse[row]) - 1.5:
            rows.append(row)
            cores.append(centre + radius * _CIRCLE)
    return np.array(rows, int), np.reshape(cores, (-1, geometry.POINTS, 2)).astype(np.float32)


def _circle_through(points: np.ndarray) -> tuple[np.ndarray, float, float]:
    """Its centre and radius, and the share of all rays that it fits."""
    origin = points.mean(axis=0)
    points = points - origin
    terms = np.column_stack([2 * points, np.ones(len(points))])
    weights = np.ones(len(points))
    for _ in range(6):
        fitted = np.linalg.lstsq(terms * weights[:, None], (points**2).sum(axis=1) * weights)[0]
        radius = float(np.sqrt(max(fitted[2] + fitted[:2] @ fitted[:2], 0)))
        misses = np.abs(np.linalg.norm(points - fitted[:2], axis=1) - radius)
        weights = 1 / (1 + (misses / (0.2 + 2 * np.median(misses))) ** 2)
    return origin + fitted[:2], radius, np.count_nonzero(misses < 0.5 + 0.02 * radius) / RAYS


@compiled
def _second_edges(image: np.ndarray, outlines: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """(n, RAYS, 2), and NaN along a ray that meets no second rim."""
    edges = np.full(outlines.shape, np.nan)
    for row in range(len(outlines)):
        missed = 0
        for turn in range(RAYS):
            ray = turn * 7 % RAYS  # spread out, so that a plain drop is soon given up
            y, x = outlines[row, ray]
            reach = np.hypot(centres[row, 0] - y, centres[row, 1] - x)
            if reach < SMALLEST_HOST or missed > turn / 2 + 3:
                break
            step = max(STEP, reach / 200)
            down, across = (
                (centres[row, 0] - y) * step / reach,
                (centres[row, 1] - x) * step / reach,
            )
            profile = np.empty(int(DEEPEST * reach / step) + 6)
            for at in range(len(profile)):
                profile[at] = bilinear(image, y + (at - 5) * down, x + (at - 5) * across)
            depth = _second_edge(profile) - 5
            edges[row, ray, 0], edges[row, ray, 1] = y + depth * down, x + depth * across
            missed += np.isnan(depth)
    return edges


@compiled
def _second_edge(profile: np.ndarray) -> float:
    """Half-way down into the second valley, if the brightness climbs out of it again."""
    least = DISTINCT * (profile[:5].max() - profile[5:20].min())
    if not least > 0:
        return np.nan
    turns = np.zeros(4, np.int64)  # the start, the host's rim, the shell and the core's rim
    leg = 1
    turns[1] = 5
    for at in range(6, len(profile)):
        onward = (profile[at] - profile[turns[leg]]) * (1 if leg == 2 else -1)
        if onward > 0:
            turns[leg] = at
        elif onward < -least and leg < 3:
            leg += 1
            turns[leg] = at
        elif onward < -least:
            half_way = (profile[turns[2]] + profile[turns[3]]) / 2
            for fall in range(turns[2], turns[3]):
                if profile[fall] >= half_way > profile[fall + 1]:
                    return fall + (profile[fall] - half_way) / (profile[fall] - profile[fall + 1])
    return np.nan
