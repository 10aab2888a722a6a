"""Droplets as points with a radius, in a box of any number of dimensions.

Lengths are in pixels, or in the cells of a field, with the origin at the box's corner.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from napari_droptrack.support.columns import Columns

Direction = tuple[float, ...] | None  # a unit vector that no flow runs against, if one is known

POSITION_NOISE_PX = 2.0  # how far the centre of an outline may be off
MAX_PAIRS_WITHOUT_TREE = 1000  # comparing so few pairs is quicker than building a k-d tree
RADII_PER_LOG_SIZE = 6.0  # a factor of e in size counts as a distance of this many typical radii


@dataclass
class Sightings(Columns):
    """A table with a row for each droplet in each picture."""

    position: np.ndarray  # (n, ndim)
    radius: np.ndarray
    cut: np.ndarray  # whether the picture's edge cuts it, which shrinks it and moves its centre

    @staticmethod
    def empty(box: "Box") -> "Sightings":
        return Sightings(np.empty((0, len(box.size))), np.empty(0), np.empty(0, bool))


@dataclass(frozen=True)
class Box:
    """The view of a camera, or the domain of a simulation."""

    size: tuple[float, ...]
    periodic: tuple[bool, ...] = ()  # for each axis, whether opposite sides are joined

    @cached_property
    def periods(self) -> np.ndarray:
        """The size along each periodic axis, and 0 along the others."""
        return np.multiply(self.size, self.periodic or 0.0)

    def displacement(self, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        """The shortest way from start to end (the minimum-image convention)."""
        vectors = end - start
        if any(self.periodic):
            vectors = vectors - self.periods * np.round(vectors / self.size)
        return vectors

    def clearance(self, points: np.ndarray) -> np.ndarray:
        """Along each axis, the distance to the nearer side. It is infinite along a periodic one."""
        distances = np.minimum(points, self.size - points)
        return np.where(self.periodic, np.inf, distances) if any(self.periodic) else distances

    def nearest(self, points: np.ndarray, among: np.ndarray, count: int) -> np.ndarray:
        """For each point, the indices of up to `count` nearest neighbours, the nearest first."""
        if len(points) * len(among) <= MAX_PAIRS_WITHOUT_TREE:
            distances = length(self.displacement(points[:, None], among))
            return distances.argsort(axis=1, kind="stable")[:, :count]
        if any(self.periodic):
            # The second remainder catches a tiny negative number, which the first rounds up.
            among = np.where(self.periodic, among % self.size % self.size, among)
        periods = self.periods if any(self.periodic) else None
        tree = KDTree(among, balanced_tree=False, compact_nodes=False, boxsize=periods)
        _, indices = tree.query(points, min(count, len(among)))
        return indices.reshape(len(points), -1)

    def nearest_of_similar_size(self, drops: Sightings, among: Sightings, count: int) -> np.ndarray:
        """As `nearest`, but a difference in size counts as distance too."""
        typical = (among.radius**3).sum() / (among.radius**2).sum()  # the Sauter mean radius
        # The edge hides how large a cut droplet is, so it is taken to be typical and not tiny.
        radius = np.where(drops.cut, np.maximum(drops.radius, typical), drops.radius)
        scale = RADII_PER_LOG_SIZE * typical
        with_size = Box((*self.size, 1.0), (*self.periodic, False) if self.periodic else ())
        return with_size.nearest(
            np.column_stack([drops.position, scale * np.log(radius)]),
            np.column_stack([among.position, scale * np.log(among.radius)]),
            count,
        )


def dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The scalar product of vectors that lie along the last axis."""
    return np.einsum("...i,...i->...", first, second)


def length(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(dot(vectors, vectors))
