"""Pair predicted droplets with observed ones. Positions are complex numbers, x + iy."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from napari_droptrack.outlines.geometry import to_points

CANDIDATES = 4  # the nearest droplets, among which a match is sought
SIZE_TOLERANCE = 0.3  # in the log of the radius
SIZE_NOISE = 0.5  # px
PLACE_NOISE = 2.0  # px
CUT_COST = 0.5  # of the size tolerance, where the edge may explain a change of size
CUT_SLACK = 3.0  # times the slack, since the edge shifts a droplet's centre

LARGE = 0.7  # of the largest radius: such droplets show the flow
STARTS = 2  # droplets, from each of which
SHIFTS_PER_START = 7  # shifts to the nearest others are tried
SHIFT_SLACK = 0.1  # of a shift's length
WELL_SUPPORTED = 0.6  # of the area that the best shift pairs up
CLEARLY_UNLIKE = 2.5  # times the difference in size under the best shift
LEAST_DIFFERENCE = 0.002  # in the log of the radius
CHANCE_AGREEMENT = 0.02  # likewise, of a single pair


class Sightings(NamedTuple):
    position: np.ndarray
    radius: np.ndarray
    cut: np.ndarray  # by the picture's edge, so that position and size are both off

    def take(self, rows: np.ndarray | slice) -> "Sightings":
        return Sightings(self.position[rows], self.radius[rows], self.cut[rows])


def nearest(points: np.ndarray, among: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Distances and indices, (len(points), at most count), in no set order."""
    if len(among) <= count:
        indices = np.broadcast_to(np.arange(len(among)), (len(points), len(among)))
        return np.abs(points[:, None] - among), indices
    tree = cKDTree(to_points(among), balanced_tree=False, compact_nodes=False)
    distances, indices = tree.query(to_points(points), count)
    return distances.reshape(-1, count), indices.reshape(-1, count)


def match(
    expected: Sightings, seen: Sightings, slack: np.ndarray, size_tolerance: float = SIZE_TOLERANCE
) -> tuple[np.ndarray, np.ndarray]:
    """Indices of the pairs, cheapest first. A pair may be a radius plus `slack` apart."""
    distance, column = nearest(expected.position, seen.position, CANDIDATES)
    was, now = expected.radius[:, None], seen.radius[column]
    was_cut, now_cut = expected.cut[:, None], seen.cut[column]
    cut = was_cut | now_cut
    larger = np.maximum(was, now)
    growth = np.log(now / was)
    may_be_the_edge = np.where(growth > 0, was_cut, now_cut)
    allowed = size_tolerance + SIZE_NOISE / larger
    unlike = np.where(may_be_the_edge, CUT_COST, np.abs(growth) / allowed)
    far = distance / (larger + PLACE_NOISE + slack[:, None] * np.where(cut, CUT_SLACK, 1))
    row, slot = np.nonzero((far < 1) & (unlike < 1))
    order = np.argsort((far**2 + unlike**2)[row, slot], kind="stable")
    row, column = row[order], column[row, slot][order]
    rows, columns = [row[:0]], [column[:0]]
    while len(row):
        best = _is_first(row, len(was)) & _is_first(column, len(seen.radius))
        rows.append(row[best])
        columns.append(column[best])
        free = unused(rows[-1], len(was))[row] & unused(columns[-1], len(seen.radius))[column]
        row, column = row[free], column[free]
    return np.concatenate(rows), np.concatenate(columns)


def unused(indices: np.ndarray, count: int) -> np.ndarray:
    mask = np.ones(count, bool)
    mask[indices] = False
    return mask


def _is_first(values: np.ndarray, count: int) -> np.ndarray:
    first = np.full(count, len(values))
    places = np.arange(len(values))
    np.minimum.at(first, values, places)
    return first[values] == places


def common_shift(pairs: Sequence[tuple[Sightings, Sightings]], direction: complex) -> complex:
    """The shift that best carries whole droplets from one picture to the next.

    A periodic train fits several shifts, a spacing apart. The shortest wins unless it runs against
    `direction`, or the small differences in size between droplets clearly favour another.
    """
    pairs = [(a.take(~a.cut), b.take(~b.cut)) for a, b in pairs if not (a.cut.all() or b.cut.all())]
    shifts = []
    for before, after in pairs[:2]:
        large = np.flatnonzero(before.radius > LARGE * before.radius.max())
        central = np.argsort(np.abs(before.position[large] - before.position[large].mean()))
        for start in before.position[large[central[:STARTS]]]:
            shifts += sorted(after.position - start, key=abs)[:SHIFTS_PER_START]
    shifts = [s for s in shifts if (s * np.conj(direction)).real > -1]
    if not shifts:
        return 0j
    support, unlike = np.array([_judge(shift, pairs) for shift in shifts]).T
    likely = np.flatnonzero(support >= WELL_SUPPORTED * support.max())
    likely = likely[unlike[likely] <= CLEARLY_UNLIKE * unlike[likely].min()]
    return complex(min((shifts[i] for i in likely), key=abs)) if support.max() else 0j


def _judge(shift: complex, pairs: Sequence[tuple[Sightings, Sightings]]) -> tuple[float, float]:
    """The area of droplets that a shift pairs up, and how much their sizes differ."""
    support = 0.0
    differences = []
    for before, after in pairs:
        moved = before._replace(position=before.position + shift)
        rows, columns = match(moved, after, np.full(len(moved.cut), SHIFT_SLACK * abs(shift)))
        support += (before.radius[rows] ** 2).sum()
        differences += np.abs(np.log(before.radius[rows] / after.radius[columns])).tolist()
    if not differences:
        return support, np.inf
    by_chance = CHANCE_AGREEMENT / len(differences) ** 2  # a few sizes can agree by chance
    return support, np.median(differences) + LEAST_DIFFERENCE + by_chance
