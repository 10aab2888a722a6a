"""Test targets drawn by supersampling. They share no code with the scenes used in training."""

from collections.abc import Iterable, Sequence

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

SAMPLES = 8  # per pixel, each way
LEVELS = {"rimmed": (180, 50, 190), "dark": (200, 50, 50), "bright": (30, 200, 200)}  # out, rim, in


def draw(
    shape: tuple[int, int],
    drops: Iterable[tuple[float, ...]],
    look: str = "rimmed",
    noise: float = 2.0,
    seed: int = 0,
    rim: float = 3.0,
) -> np.ndarray:
    """A float picture of drops, each (y, x, radius) or (y, x, radius, aspect, angle)."""
    ground, rim_level, interior = LEVELS[look]
    picture = np.full(shape, float(ground))
    for y, x, radius, *stretch in drops:
        aspect, angle = stretch or (1, 0)
        a, b = radius * np.sqrt(aspect), radius / np.sqrt(aspect)
        box = [
            slice(max(int(c - a - 1), 0), max(min(int(c + a + 3), side), 0))
            for c, side in zip((y, x), shape, strict=True)
        ]
        fine = [(np.arange(s.start * SAMPLES, s.stop * SAMPLES) + 0.5) / SAMPLES - 0.5 for s in box]
        z = (fine[1] - x + 1j * (fine[0][:, None] - y)) * np.exp(-1j * angle)
        width = min(rim, b / 2)
        within = [(z.real / (a - w)) ** 2 + (z.imag / (b - w)) ** 2 < 1 for w in (0, width)]
        level = np.where(within[1], interior, np.where(within[0], rim_level, ground))
        rows, columns = picture[*box].shape
        picture[*box] *= level.reshape(rows, SAMPLES, columns, SAMPLES).mean(axis=(1, 3)) / ground
    return ndimage.gaussian_filter(picture, 0.6) + np.random.default_rng(seed).normal(
        0, noise, shape
    )


def cells(
    counts: Sequence[int], contrast: float = 0.15, columns: int = 6, seed: int = 0, shift: float = 0
) -> tuple[np.ndarray, np.ndarray]:
    """A grid of drops of radius 22, each with so many dark cells, and the drops' centres."""
    rng = np.random.default_rng(seed)
    grid = np.column_stack(np.divmod(np.arange(len(counts)), columns))
    centres = 52 * grid + np.array([30, 30 + shift])
    shape = (52 * int(grid[-1, 0]) + 60, 52 * columns + 8)
    picture = draw(shape, [(*centre, 22) for centre in centres], noise=0)
    y, x = np.indices(shape)
    for centre, count in zip(centres, counts, strict=True):
        for turn in rng.uniform(0, 7) + 2 * np.pi * np.arange(count) / max(count, 1):
            apart = np.hypot(y - centre[0] - 10 * np.sin(turn), x - centre[1] - 10 * np.cos(turn))
            picture *= 1 - contrast * np.clip(4 - apart, 0, 1)
    return picture + rng.normal(0, 2, shape), centres


def dusty_train(look: str, radius: float, dust: float, noise: float, seed: int = 0) -> np.ndarray:
    """An 8-bit movie of empty drops over a chip with so many specks of `dust` per pixel."""
    rng = np.random.default_rng(seed)
    shape = np.array([2, 16]) * int(1.5 * radius)
    chip = 1 - 1.5 * ndimage.gaussian_filter((rng.random(shape) < dust).astype(float), 1)
    frames = []
    for frame in range(50):
        places = (np.arange(-20, 10) * 3.1 + 0.37 * frame) * radius
        drops = [(shape[0] / 2, x, radius) for x in places if -radius < x < shape[1] + radius]
        frames.append(chip * draw(chip.shape, drops, look, 0, rim=radius / 6))
    return rng.normal(frames, noise).clip(0, 255).astype(np.uint8)


def assay(
    copies: float, side: int = 30, radius: float = 8, ratio: float = 2.5, seed: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Fluorescent drops with this many copies on average, under a lamp that falls to a third.

    Returns the picture and rows of (y, x, copies). Positive drops are `ratio` times as bright.
    """
    rng = np.random.default_rng(seed)
    pitch = 2.5 * radius
    rows, columns = np.indices((side, side)).reshape(2, -1)
    places = pitch * np.column_stack([0.87 * rows + 1, columns + 1 + rows % 2 / 2])
    places += rng.uniform(-0.1, 0.1, places.shape) * radius
    held = rng.poisson(copies, len(places))
    levels = np.where(held, ratio, 1) * rng.normal(1, 0.05, len(places))
    shape = tuple((places.max(axis=0) + pitch).astype(int))
    pixels = np.indices(shape).reshape(2, -1).T
    distance, nearest = KDTree(places).query(pixels)
    glow = 0.3 + np.clip(radius + 0.5 - distance, 0, 1) * levels[nearest]
    off_centre = pixels / shape - rng.uniform(0.3, 0.7, 2)
    lamp = 3 ** -((off_centre**2).sum(axis=1) / (off_centre**2).sum(axis=1).max())
    photons = ndimage.gaussian_filter((400 * glow * lamp).reshape(shape), 0.8)
    return 100 + rng.poisson(photons).astype(np.uint16), np.column_stack([places, held])
