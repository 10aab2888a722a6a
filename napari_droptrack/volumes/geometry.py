"""What a field's domain stands for: a solid, a plane or a body of revolution, and its sides.

Positions are (z, y, x), also in a 2-D field. An isometry is a 4 × 4 matrix for (z, y, x, 1).
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

SOLID, PLANAR, AXISYMMETRIC = "3d", "planar", "axisymmetric"
AXES = "zyx"
ANGLE_TOLERANCE = 1e-2  # Unit vectors that differ by less than this are parallel.


class Plane(NamedTuple):
    normal: np.ndarray  # A unit vector that points out of the domain.
    offset: float

    @classmethod
    def across(cls, axis: int, at: float, sign: float) -> "Plane":
        """The plane at this coordinate, on the domain's low (-1) or high (+1) side."""
        return cls(sign * np.eye(3)[axis], float(sign * at))

    @property
    def axis(self) -> int:
        """The coordinate axis that is nearest to its normal."""
        return int(np.abs(self.normal).argmax())

    @property
    def reflection(self) -> np.ndarray:
        linear = np.eye(3) - 2 * np.outer(self.normal, self.normal)
        return isometry(linear, 2 * self.offset * self.normal)

    def depth(self, points: np.ndarray) -> np.ndarray:
        """Return how far the points lie from the plane, towards the domain."""
        return self.offset - points @ self.normal

    def __str__(self) -> str:
        if abs(self.normal[self.axis]) < 1 - ANGLE_TOLERANCE**2:
            return "an oblique plane"
        return f"{AXES[self.axis]} = {round(self.offset / self.normal[self.axis], 8) + 0:.4g}"


class Geometry(NamedTuple):
    kind: str = SOLID
    flat_axis: int | None = None  # The normal of a planar or an axisymmetric field.
    axis: Plane | None = None  # The axis of revolution is where this meets the field's plane.
    mirrors: tuple[Plane, ...] = ()  # The symmetry planes.
    cyclic: tuple[np.ndarray, ...] = ()  # For each pair of cyclic sides, the isometry between them.

    @classmethod
    def from_json(cls, record: Any) -> "Geometry":
        def plane(fields: Any) -> Plane:
            return Plane(np.array(fields[0]), fields[1])

        kind, flat_axis, axis, mirrors, cyclic = record
        planes = tuple(map(plane, mirrors))
        return cls(kind, flat_axis, axis and plane(axis), planes, tuple(map(np.array, cyclic)))

    @property
    def axes(self) -> list[int]:
        """The two or three axes along which the field varies."""
        return [axis for axis in range(3) if axis != self.flat_axis]

    @property
    def along(self) -> int:
        """The coordinate that runs along the axis of revolution."""
        assert self.axis is not None
        return next(axis for axis in self.axes if axis != self.axis.axis)

    @property
    def periods(self) -> np.ndarray:
        """The period along each of Z, Y and X, or 0 where the domain does not repeat along it."""
        periods = np.zeros(3)
        for step in self.cyclic:
            shift = np.abs(step[:3, 3])
            if turn_of(step) is None and shift.sum() < shift.max() * (1 + ANGLE_TOLERANCE):
                periods[shift.argmax()] = shift.max()
        return periods

    @property
    def suits_a_grid(self) -> bool:
        """Whether all its cyclic sides are opposite sides of a box."""
        return np.count_nonzero(self.periods) == len(self.cyclic)

    def weights(self, points: np.ndarray) -> np.ndarray:
        """Return the volume that a unit of a cell's size stands for, by Pappus's theorem."""
        if self.axis is None:
            return np.ones(len(points))
        return 2 * np.pi * self.axis.depth(points).clip(0)

    def outward(self, segments: np.ndarray) -> np.ndarray:
        """Return the normal of each (n, 2, 3) segment of a 2-D field, as long as the segment."""
        return np.cross(segments[:, 1] - segments[:, 0], np.eye(3)[self.flat_axis])

    @property
    def name(self) -> str:
        """A word or two, such as "planar" or "3-D, mirrored"."""
        sides = {"mirrored": self.mirrors, "periodic": self.cyclic}
        kind = "3-D" if self.kind == SOLID else self.kind
        return ", ".join([kind, *(word for word in sides if sides[word])])

    def __str__(self) -> str:
        return ", ".join(self._phrases())

    def _phrases(self) -> Iterator[str]:
        if self.kind == PLANAR:
            yield f"planar in {' and '.join(AXES[axis] for axis in self.axes[::-1])}"
        elif self.kind == AXISYMMETRIC:
            yield f"axisymmetric about the line along {AXES[self.along]} at {self.axis}"
        else:
            yield "3-D"
        if self.mirrors:
            yield f"mirrored in {' and '.join(map(str, self.mirrors))}"
        if self.periods.any():
            names = (AXES[axis] for axis in np.flatnonzero(self.periods)[::-1])
            yield f"periodic along {' and '.join(names)}"
        if not self.suits_a_grid:
            turns = (turn for turn in map(turn_of, self.cyclic) if turn is not None)
            angle = max(map(np.linalg.norm, turns), default=0)
            yield f"a cyclic sector of {np.degrees(angle):.4g}°" if angle else "obliquely periodic"


def isometry(linear: np.ndarray, shift: np.ndarray) -> np.ndarray:
    return np.block([[linear, shift[:, None]], [np.zeros(3), 1]])


def moved(points: np.ndarray, step: np.ndarray) -> np.ndarray:
    """Apply an isometry to (..., 3) points."""
    return points @ step[:3, :3].T + step[:3, 3]


def turn_of(step: np.ndarray) -> np.ndarray | None:
    """Return the rotation vector of an isometry between cyclic sides, or None if it only shifts."""
    turn = Rotation.from_matrix(step[:3, :3]).as_rotvec()
    return turn if np.linalg.norm(turn) > ANGLE_TOLERANCE else None
