"""Droplets as points with a radius, in a box of two or three dimensions.

Lengths are in pixels, or in the cells of a field, with the origin at the box's corner.

Compiled loops take the same things as NumPy records, which cost nothing to pass. Their vectors
always have three components, so that pictures and fields share one compilation: a picture is a
box that is periodic along its third axis, where every droplet lies at 0.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from napari_droptrack.support.columns import Columns
from napari_droptrack.support.compiling import compiled

Direction = tuple[float, ...] | None  # a unit vector that no flow runs against, if one is known
Record = Any  # a row of a structured array; compiled code reads its fields as attributes
Vector = Any  # three numbers: a record's field or a tuple

POSITION_NOISE_PX = 2.0  # how far the centre of an outline may be off

NONE = -1  # in place of an index
AXES = 3
VECTOR = (float, AXES)
BOX = np.dtype([("size", VECTOR), ("periodic", np.uint8, AXES)], align=True)
SIGHTING = np.dtype([("position", VECTOR), ("radius", float), ("cut", bool)], align=True)


@dataclass
class Sightings(Columns):
    """A table with a row for each droplet in each picture."""

    position: np.ndarray  # (n, ndim)
    radius: np.ndarray
    cut: np.ndarray  # whether the picture's edge cuts it, which shrinks it and moves its centre

    @staticmethod
    def from_records(records: np.ndarray, ndim: int) -> "Sightings":
        return Sightings(records["position"][:, :ndim], records["radius"], records["cut"])

    def records(self) -> np.ndarray:
        records = np.zeros(len(self.radius), SIGHTING)
        records["position"][:, : self.position.shape[1]] = self.position
        records["radius"] = self.radius
        records["cut"] = self.cut
        return records


@dataclass(frozen=True)
class Box:
    """The view of a camera, or the domain of a simulation."""

    size: tuple[float, ...]
    periodic: tuple[bool, ...] = ()  # for each axis, whether opposite sides are joined

    @cached_property
    def record(self) -> Record:
        record = np.ones(1, BOX)[0]
        record["size"][: len(self.size)] = self.size
        record["periodic"][: len(self.size)] = self.periodic or False
        return record

    def displacement(self, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        """The shortest way from start to end (the minimum-image convention)."""
        vectors = end - start
        if any(self.periodic):
            periods = np.multiply(self.size, self.periodic)
            vectors = vectors - periods * np.round(vectors / self.size)
        return vectors


def length(vectors: np.ndarray) -> np.ndarray:
    """The lengths of vectors that lie along the last axis."""
    return np.sqrt(np.einsum("...i,...i->...", vectors, vectors))


@compiled
def displacement(box: Record, start: Vector, end: Vector) -> Vector:
    """As `Box.displacement`, for one pair of points."""

    def along(axis: int) -> float:
        difference, size = end[axis] - start[axis], box.size[axis]
        return difference - size * np.rint(difference / size) if box.periodic[axis] else difference

    return along(0), along(1), along(2)


@compiled
def dot(first: Vector, second: Vector) -> float:
    return first[0] * second[0] + first[1] * second[1] + first[2] * second[2]


@compiled
def norm(vector: Vector) -> float:
    return np.sqrt(vector[0] ** 2 + vector[1] ** 2 + vector[2] ** 2)


@compiled
def plus(start: Vector, factor: float, step: Vector) -> Vector:
    """Return start + factor × step."""
    return start[0] + factor * step[0], start[1] + factor * step[1], start[2] + factor * step[2]
