"""Random numbers and random fields that the simulators share."""

import numpy as np
from numpy.random import Generator
from PIL import Image
from scipy import ndimage


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def sometimes(rng: Generator, chance: float, low: float, high: float) -> float:
    """Uniform with this chance, and otherwise zero."""
    return rng.uniform(low, high) if rng.random() < chance else 0.0


def heading(rng: Generator) -> complex:
    return complex(np.exp(2j * np.pi * rng.random()))


def anywhere(rng: Generator, size: int) -> complex:
    return complex(*rng.uniform(0, size, 2))


def pixel_grid(size: int) -> np.ndarray:
    """x + iy."""
    return np.arange(size) + 1j * np.arange(size)[:, None]


def clouds(rng: Generator, shape: tuple[int, ...], grain: float) -> np.ndarray:
    """Smooth noise of about unit variance, with features about `grain` px across."""
    cells = [int(side / grain) + 2 for side in shape]
    coarse = Image.fromarray(rng.normal(size=cells).astype(np.float32))
    return np.array(coarse.resize((shape[1], shape[0]), Image.Resampling.BICUBIC)) / 0.8


def speckle(rng: Generator, shape: tuple[int, ...], blur: float) -> np.ndarray:
    """Blurred white noise of unit variance."""
    grain = ndimage.gaussian_filter(rng.normal(size=shape), blur)
    return grain / grain.std()
