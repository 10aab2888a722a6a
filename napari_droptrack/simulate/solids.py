"""Synthetic 3-D fields with known drops. Places are (z, y, x), in cells."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

SAMPLES = 4  # per cell, each way


class Body(NamedTuple):
    """A shape of revolution. `meridian` is its section, as y, x with the axis along x."""

    centre: tuple[float, ...]
    meridian: np.ndarray
    axis: tuple[float, ...] = (1, 0, 0)

    @classmethod
    def spheroid(
        cls,
        centre: Iterable[float],
        radius: float,
        aspect: float = 1,
        axis: Iterable[float] = (1, 0, 0),
    ) -> "Body":
        """Of this equal-volume radius, and `aspect` times as long as wide."""
        turns = np.linspace(0, 2 * np.pi, 720, endpoint=False)
        section = np.column_stack([np.sin(turns), aspect * np.cos(turns)])
        return cls(tuple(centre), radius / np.cbrt(aspect) * section, tuple(axis))

    @property
    def volume(self) -> float:
        y, x = self.meridian.T
        return float(abs(y * np.abs(y) @ (np.roll(x, -1) - np.roll(x, 1))) * np.pi / 4)

    @property
    def area(self) -> float:
        edges = np.linalg.norm(np.roll(self.meridian, 1, 0) - self.meridian, axis=1)
        return float(np.pi * edges @ np.abs(self.meridian + np.roll(self.meridian, 1, 0))[:, 0] / 2)

    def depth(self, offsets: np.ndarray) -> np.ndarray:
        """How far within its surface each lies, along the ray from its centre."""
        distance = np.maximum(np.linalg.norm(offsets, axis=-1), 1e-9)
        cosines = offsets @ self.axis / np.linalg.norm(self.axis) / distance
        y, x = self.meridian.T
        radii = np.interp(
            np.arccos(cosines.clip(-1, 1)), np.arctan2(y, x), np.hypot(y, x), period=2 * np.pi
        )
        return radii - distance


def fractions(
    shape: tuple[int, ...], bodies: Iterable[Body], spacing: tuple[float, ...] = (1, 1, 1)
) -> np.ndarray:
    """Each cell's share within any of them. Cell centres lie at whole multiples of `spacing`."""
    field = np.zeros(shape, np.float32)
    fine = ((np.indices((SAMPLES,) * 3).reshape(3, -1).T + 0.5) / SAMPLES - 0.5) * spacing
    for body in bodies:
        reach = np.linalg.norm(body.meridian, axis=1).max() + max(spacing)
        low, high = (
            np.clip(np.add(body.centre, way * reach) / spacing + 0.5, 0, shape).astype(int)
            for way in (-1, 1)
        )
        offsets = np.moveaxis(np.mgrid[*map(slice, low, high)], 0, -1) * spacing - np.array(
            body.centre
        )
        depth = body.depth(offsets)
        shares = (depth > 0).astype(np.float32)
        cut = np.abs(depth) < 1.6 * max(spacing)
        shares[cut] = (body.depth(offsets[cut][:, None] + fine) > 0).mean(axis=1)
        box = field[*map(slice, low, high)]
        np.maximum(box, shares, out=box)
    return field


def dispersion(steps: int = 24, side: int = 48, seed: int = 0) -> Iterator[np.ndarray]:
    """Drops in a box that stretch and break in two, each when its size says."""
    rng = np.random.default_rng(seed)
    corners = np.array([(0.3, 0.3, 0.5), (0.7, 0.3, 0.5), (0.5, 0.72, 0.5)]) * side
    drops = [(place, side * rng.uniform(0.1, 0.13), 0, 0 * place) for place in corners]
    for step in range(steps):
        bodies, later = [], []
        for place, radius, born, velocity in drops:
            generation = 2 if radius < 0.075 * side else born > 0
            axis = np.array([(0, 0.15, 1), (0.2, 1, 0), (1, 0, 0)][generation])
            ripeness = (step - born) * (radius / side) ** 2 * 9 * (generation < 2)
            bodies.append(Body.spheroid(place, radius, 1 + 1.2 * min(ripeness, 1) ** 2, axis))
            if ripeness < 1:
                later.append((place + velocity, radius, born, 0.8 * velocity))
                continue
            share = rng.uniform(0.35, 0.65)
            for way, part in ((1, share), (-1, 1 - share)):
                own = radius * np.cbrt(part)
                later.append((place + way * axis * (own + 1), own, step + 1, way * axis * 0.5))
        drops = later
        yield fractions((side,) * 3, bodies)
