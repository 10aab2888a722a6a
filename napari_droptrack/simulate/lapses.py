"""Synthetic assays of droplets at rest, with known truth: plates, and time-lapses with channels."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage, special
from scipy.spatial import KDTree

BACKGROUND, DARK_LEVEL = 120, 100  # in photons, as are all levels
NEGATIVE_LEVEL = 400
RIM_PX = 2.5


def lattice(rows: int, columns: int, pitch: float, jitter: float, seed: int = 0) -> np.ndarray:
    """The (y, x) of a hexagonal lattice that starts one pitch from the corner."""
    row, column = np.indices((rows, columns)).reshape(2, -1)
    places = pitch * np.column_stack([0.87 * row + 1, column + 1 + row % 2 / 2])
    return places + np.random.default_rng(seed).uniform(-jitter, jitter, places.shape)


class Scene:
    """Round droplets that do not overlap, as each channel shows them."""

    def __init__(self, shape: tuple[int, ...], places: np.ndarray, radii: np.ndarray) -> None:
        present = np.flatnonzero(radii > 0)
        distance, nearest = KDTree(places[present]).query(np.indices(shape).reshape(2, -1).T)
        self._nearest = present[nearest].reshape(shape)
        self._depth = radii[self._nearest] - distance.reshape(shape)  # below the droplet's edge
        self._cover = np.clip(self._depth + 0.5, 0, 1)

    def bright_field(self, rng: np.random.Generator) -> np.ndarray:
        rim = self._cover - np.clip(self._depth - RIM_PX + 0.5, 0, 1)
        return _photographed(2000 * (1 - 0.7 * rim), rng)

    def glow(self, levels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Under a lamp that falls to about a half in the far corner."""
        y, x = np.indices(self._cover.shape) / np.reshape(self._cover.shape, (2, 1, 1))
        lamp = np.exp(-((y - 0.4) ** 2) - (x - 0.45) ** 2)
        return _photographed(lamp * (BACKGROUND + self._cover * levels[self._nearest]), rng)


def _photographed(photons: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return (DARK_LEVEL + rng.poisson(ndimage.gaussian_filter(photons, 0.7))).astype(np.uint16)


class Plate(NamedTuple):
    picture: np.ndarray
    places: np.ndarray
    radii: np.ndarray
    is_positive: np.ndarray


def plate(
    copies: float,
    side: int = 30,
    cv: float = 0.0,
    ratios: tuple[float, ...] = (3.0,),
    rain: float = 0.0,
    outliers: float = 0.0,
    size_exponent: float = 0.0,
    seed: int = 0,
) -> Plate:
    """A digital assay of `side` × `side` glowing droplets.

    Args:
        copies: The targets in a droplet of the mean volume, λ.
        side: The rows and columns of droplets.
        cv: That of the diameters, which are log-normal and cut at 2.5 standard deviations.
        ratios: Each positive is brighter than a negative by one of these.
        rain: The share of the positives that stop anywhere on their way up.
        outliers: The share of them that are three to ten times brighter still.
        size_exponent: The power of the diameter that a droplet's brightness goes as.
        seed: For every random choice.
    """
    rng = np.random.default_rng(seed)
    radius = 9.0
    radii = radius * np.exp(cv * rng.normal(size=side**2).clip(-2.5, 2.5))
    pitch = 2 * radii.max() + 5
    places = lattice(side, side, pitch, 1, seed)
    is_positive = rng.poisson(copies * radii**3 / np.mean(radii**3)) > 0
    heights = rng.choice(ratios, len(radii))
    kind = rng.random(len(radii))
    heights = np.where(kind < rain, rng.uniform(1, heights), heights)
    heights = np.where(kind > 1 - outliers, rng.uniform(3, 10, len(radii)) * heights, heights)
    levels = NEGATIVE_LEVEL * np.where(is_positive, heights, 1) * rng.normal(1, 0.04, len(radii))
    scene = Scene(tuple((places.max(axis=0) + pitch).astype(int)), places, radii)
    picture = scene.glow(levels * (radii / radius) ** size_exponent, rng)
    return Plate(picture, places, radii, is_positive)


def time_lapse(
    places: np.ndarray, radii: np.ndarray, levels: np.ndarray, shape: tuple[int, ...], seed: int = 0
) -> np.ndarray:
    """A (T, C, Y, X) movie of a bright field and then each dye.

    `places` are (T, n, 2), `radii` (T, n) with 0 for a droplet that has gone, and `levels`
    (T, dyes, n).
    """
    rng = np.random.default_rng(seed)
    frames = []
    for where, sizes, dyes in zip(places, radii, levels, strict=True):
        scene = Scene(shape, where, sizes)
        frames.append([scene.bright_field(rng), *(scene.glow(dye, rng) for dye in dyes)])
    return np.array(frames)


def logistic_levels(count: int, onsets: np.ndarray, width: float, ratio: float = 4) -> np.ndarray:
    """(T, n) levels that rise `ratio`-fold and are half-way at their onsets, which may be inf."""
    risen = special.expit((np.arange(count)[:, None] - onsets) / width)
    return NEGATIVE_LEVEL * (1 + (ratio - 1) * risen)
