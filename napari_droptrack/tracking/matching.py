"""Pair predicted droplets with observed ones. Positions are complex numbers, x + iy."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist

from napari_droptrack.outlines.geometry import to_points
from napari_droptrack.support.compiling import compiled

CANDIDATES = 4  # the nearest droplets, among which a match is sought
FEW = 24  # so few are all candidates, which is quicker than choosing
SIZE_TOLERANCE = 0.3  # in the log of the radius
SIZE_NOISE = 0.5  # px
PLACE_NOISE = 2.0  # px
CUT_COST = 0.5  # of the size tolerance, where the edge may explain a change of size
TRAVEL_SLACK = 0.2  # of the predicted travel
CUT_SLACK = 3.0  # times that along the way, since the edge shifts a droplet's centre
PLAINLY_NEAREST = 0.25  # of the distance to the next droplet that fits; chance gives its square


class Sightings(NamedTuple):
    position: np.ndarray
    radius: np.ndarray
    cut: np.ndarray  # by the picture's edge, so that position and size are both off
    depth: np.ndarray = np.empty(0)  # across the picture's plane, for drops in 3-D

    def take(self, rows: np.ndarray | slice) -> "Sightings":
        depth = self.depth[rows] if len(self.depth) else self.depth
        return Sightings(self.position[rows], self.radius[rows], self.cut[rows], depth)

    @property
    def points(self) -> np.ndarray:
        flat = to_points(self.position)
        return np.column_stack([flat, self.depth]) if len(self.depth) else flat


class Pairs(NamedTuple):
    before: np.ndarray  # indices
    after: np.ndarray
    plain: np.ndarray  # alike, and far nearer than any rival: hardly by chance


def nearest(points: np.ndarray, among: np.ndarray, count: int) -> np.ndarray:
    """(len(points), count or more) indices that include the nearest. Both are (n, dimensions)."""
    if count == 1 and len(among) <= FEW:
        return cdist(points, among).argmin(axis=1)[:, None]
    if len(among) <= max(count, FEW):
        return np.arange(len(among))[None].repeat(len(points), axis=0)
    tree = cKDTree(among, balanced_tree=False, compact_nodes=False)
    return tree.query(points, count)[1].reshape(-1, count)


def match(
    before: Sightings,
    travel: np.ndarray,
    after: Sightings,
    reach: float = 1.0,
    size_tolerance: float = SIZE_TOLERANCE,
) -> Pairs:
    """Cheapest first. A droplet may miss its predicted place by `reach` radii, and some slack."""
    expected = before._replace(position=before.position + travel)
    candidates = (
        nearest(expected.points, after.points, CANDIDATES)
        if len(expected.cut)
        else np.empty((0, 1), int)
    )
    return Pairs(*_paired(*expected, travel, *after, candidates, reach, size_tolerance))


@compiled
def _paired(
    expected: np.ndarray,
    was: np.ndarray,
    was_cut: np.ndarray,
    was_depth: np.ndarray,
    travel: np.ndarray,
    seen: np.ndarray,
    now: np.ndarray,
    now_cut: np.ndarray,
    now_depth: np.ndarray,
    candidates: np.ndarray,
    reach: float,
    size_tolerance: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    count = candidates.shape[1]
    costs = np.empty(candidates.size)
    options = np.empty(candidates.size, np.int64)
    rival = np.full(len(expected), np.inf)  # how far the second nearest of a like size is
    found = 0
    for row in range(len(expected)):
        slack = TRAVEL_SLACK * abs(travel[row])
        heading = travel[row] / abs(travel[row]) if slack else 1 + 0j
        closest = np.inf
        for slot in range(count):
            other = candidates[row, slot]
            larger = max(was[row], now[other])
            growth = np.log(now[other] / was[row])
            unlike = abs(growth) / (size_tolerance + SIZE_NOISE / larger)
            if was_cut[row] if growth > 0 else now_cut[other]:
                unlike = CUT_COST
            if unlike >= 1:
                continue
            miss = (seen[other] - expected[row]) * heading.conjugate()
            if len(now_depth):
                miss = complex(miss.real, np.hypot(miss.imag, now_depth[other] - was_depth[row]))
            rival[row] = min(rival[row], max(closest, abs(miss)))
            closest = min(closest, abs(miss))
            across = reach * larger + PLACE_NOISE + slack
            along = across + (CUT_SLACK - 1) * slack * (was_cut[row] or now_cut[other])
            far = (miss.real / along) ** 2 + (miss.imag / across) ** 2
            if far < 1:
                costs[found] = far + unlike**2
                options[found] = row * count + slot
                found += 1

    partner = np.full(len(expected), -1)
    taken = np.zeros(len(seen), np.bool_)
    plain = np.zeros(len(expected), np.bool_)
    for cheapest in np.argsort(costs[:found], kind="mergesort"):
        row, slot = divmod(options[cheapest], count)
        other = candidates[row, slot]
        if partner[row] < 0 and not taken[other]:
            partner[row] = other
            taken[other] = True
            alike = abs(now[other] - was[row]) < 0.1 * was[row] + SIZE_NOISE
            plain[row] = alike and abs(seen[other] - expected[row]) < PLAINLY_NEAREST * rival[row]
    rows = np.flatnonzero(partner >= 0)
    return rows, partner[rows], plain[rows]


def unused(indices: np.ndarray, count: int) -> np.ndarray:
    mask = np.ones(count, bool)
    mask[indices] = False
    return mask
