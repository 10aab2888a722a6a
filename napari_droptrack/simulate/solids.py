"""Synthetic 3-D fields with known drops. Positions are (z, y, x), in cells."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

SAMPLES_PER_SIDE = 4  # A cut cell is sampled this many times along each axis.
_MAX_CUT_DEPTH_CELLS = 1.6  # The surface may cut a cell whose centre is nearer to it than this.
# The direction in which a drop of `dispersion` stretches, for each generation of fragments.
_STRETCH_AXES = ((0, 0.15, 1), (0.2, 1, 0), (1, 0, 0))


class Body(NamedTuple):
    """A shape of revolution about `axis`.

    `meridian` is its whole section through the axis, as (n, 2) points of (y, x) about the centre.
    In that section x runs along the axis, and y across it.
    """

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
        """Return a spheroid of this equal-volume radius that is `aspect` times as long as wide."""
        angles = np.linspace(0, 2 * np.pi, 720, endpoint=False)
        section = np.column_stack([np.sin(angles), aspect * np.cos(angles)])
        return cls(tuple(centre), radius / np.cbrt(aspect) * section, tuple(axis))

    @property
    def volume(self) -> float:
        """π ∫ y² dx, as the mean over the meridian's two halves."""
        y, x = self.meridian.T
        # y |y| changes sign with dx between the halves, so that they add up instead of cancelling.
        twice_dx = np.roll(x, -1) - np.roll(x, 1)
        return float(abs(y * np.abs(y) @ twice_dx) * np.pi / 4)

    @property
    def area(self) -> float:
        """2π ∫ y ds, as the mean over the meridian's two halves."""
        previous = np.roll(self.meridian, 1, axis=0)
        edge_lengths = np.linalg.norm(previous - self.meridian, axis=1)
        middles = np.abs(self.meridian + previous) / 2
        return float(np.pi * edge_lengths @ middles[:, 0])

    def depth(self, offsets: np.ndarray) -> np.ndarray:
        """Return how far inside the surface each point lies, along its ray from the centre.

        `offsets` are (..., 3), from the centre. The depth is negative outside.
        """
        distance = np.maximum(np.linalg.norm(offsets, axis=-1), 1e-9)
        cosines = offsets @ self.axis / np.linalg.norm(self.axis) / distance
        y, x = self.meridian.T
        angles = np.arccos(cosines.clip(-1, 1))
        to_surface = np.interp(angles, np.arctan2(y, x), np.hypot(y, x), period=2 * np.pi)
        return to_surface - distance


def fractions(
    shape: tuple[int, ...], bodies: Iterable[Body], spacing: tuple[float, ...] = (1, 1, 1)
) -> np.ndarray:
    """Return the volume fraction of the bodies in each cell, by supersampling.

    The cells' centres lie at whole multiples of `spacing`.
    """
    field = np.zeros(shape, np.float32)
    subsamples = np.indices((SAMPLES_PER_SIDE,) * 3).reshape(3, -1).T
    subsample_offsets = ((subsamples + 0.5) / SAMPLES_PER_SIDE - 0.5) * spacing
    for body in bodies:
        reach = np.linalg.norm(body.meridian, axis=1).max() + max(spacing)
        centre = np.array(body.centre)
        corners = np.array([centre - reach, centre + reach]) / spacing + 0.5
        starts, stops = corners.clip(0, shape).astype(int)
        box = tuple(slice(start, stop) for start, stop in zip(starts, stops, strict=True))
        offsets = np.moveaxis(np.mgrid[box], 0, -1) * spacing - centre
        depth = body.depth(offsets)
        shares = (depth > 0).astype(np.float32)
        near_surface = np.abs(depth) < _MAX_CUT_DEPTH_CELLS * max(spacing)
        subsample_depths = body.depth(offsets[near_surface][:, None] + subsample_offsets)
        shares[near_surface] = (subsample_depths > 0).mean(axis=1)
        field[box] = np.maximum(field[box], shares)
    return field


class _Drop(NamedTuple):
    centre: np.ndarray
    radius: float
    birth_step: int
    velocity: np.ndarray  # In cells per step.


def dispersion(steps: int = 24, side: int = 48, seed: int = 0) -> Iterator[np.ndarray]:
    """Yield the fields of drops that stretch and break in two, the larger ones sooner."""
    rng = np.random.default_rng(seed)
    starts = np.array([(0.3, 0.3, 0.5), (0.7, 0.3, 0.5), (0.5, 0.72, 0.5)]) * side
    drops = [_Drop(centre, side * rng.uniform(0.1, 0.13), 0, np.zeros(3)) for centre in starts]
    for step in range(steps):
        bodies, next_drops = [], []
        for centre, radius, birth_step, velocity in drops:
            if radius < 0.075 * side:  # It is too small to break again.
                generation, progress = 2, 0.0
            else:  # It breaks when its progress reaches 1.
                generation = 0 if birth_step == 0 else 1
                progress = (step - birth_step) * (radius / side) ** 2 * 9
            axis = np.array(_STRETCH_AXES[generation])
            aspect = 1 + 1.2 * min(progress, 1) ** 2
            bodies.append(Body.spheroid(centre, radius, aspect, axis))
            if progress < 1:
                next_drops.append(_Drop(centre + velocity, radius, birth_step, 0.8 * velocity))
                continue
            share = rng.uniform(0.35, 0.65)
            for sign, volume_share in ((1, share), (-1, 1 - share)):
                new_radius = radius * np.cbrt(volume_share)
                new_centre = centre + sign * axis * (new_radius + 1)
                next_drops.append(_Drop(new_centre, new_radius, step + 1, sign * axis * 0.5))
        drops = next_drops
        yield fractions((side,) * 3, bodies)
