"""Test targets drawn by supersampling. They share no code with the scenes used in training."""

from collections.abc import Iterable

import numpy as np
from scipy import ndimage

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
