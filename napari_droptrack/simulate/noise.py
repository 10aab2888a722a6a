"""Random numbers and random fields that the simulators share."""

import numpy as np
from numpy.random import Generator
from PIL import Image
from scipy import ndimage


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def uniform_or_zero(rng: Generator, chance: float, low: float, high: float) -> float:
    """Return a uniform random number with this chance, and otherwise zero."""
    return rng.uniform(low, high) if rng.random() < chance else 0.0


def random_angle(rng: Generator) -> float:
    """Return an angle in radians. The range passes 2π, but to change it would change each scene."""
    return rng.uniform(0, 7)


def random_direction(rng: Generator) -> complex:
    """Return a complex number of length 1 at a random angle."""
    return complex(np.exp(2j * np.pi * rng.random()))


def random_point(rng: Generator, size: int) -> complex:
    """Return a point x + iy in a square picture of this size."""
    return complex(*rng.uniform(0, size, 2))


def pixel_grid(size: int) -> np.ndarray:
    """Return the position x + iy of every pixel of a square picture."""
    return np.arange(size) + 1j * np.arange(size)[:, None]


def value_noise(rng: Generator, shape: tuple[int, ...], grain: float) -> np.ndarray:
    """Return smooth noise of about unit variance, with features about `grain` px across."""
    cells = [int(side / grain) + 2 for side in shape]
    coarse = Image.fromarray(rng.normal(size=cells).astype(np.float32))
    smooth = np.array(coarse.resize((shape[1], shape[0]), Image.Resampling.BICUBIC))
    return smooth / 0.8  # Interpolation lowers the standard deviation to about this.


def speckle(rng: Generator, shape: tuple[int, ...], blur: float) -> np.ndarray:
    """Return blurred white noise of unit variance."""
    grain = ndimage.gaussian_filter(rng.normal(size=shape), blur)
    return grain / grain.std()
