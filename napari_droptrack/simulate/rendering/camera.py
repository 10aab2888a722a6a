"""What the lamp, the lens and the sensor do to a synthetic scene.

The canvas is a square array of brightness, with a background of about 1. Positions are x + iy.
"""

import io

import numpy as np
from numpy.random import Generator
from PIL import Image
from scipy import ndimage

from napari_droptrack.simulate.noise import (
    log_uniform,
    pixel_grid,
    random_direction,
    random_point,
    speckle,
)
from napari_droptrack.simulate.rendering.appearances import Appearance


def add_vignette(canvas: np.ndarray, rng: Generator) -> None:
    size = len(canvas)
    distance = np.abs(pixel_grid(size) - size * complex(*rng.normal(0.5, 0.08, 2)))
    reach = size * rng.uniform(0.3, 0.7)
    strength, steepness = rng.uniform(0.3, 0.95), rng.uniform(2, 5)
    canvas *= 1 - strength * (1 - np.exp(-((distance / reach) ** steepness)))


def add_glow(canvas: np.ndarray, rng: Generator, around: tuple[complex, float] | None) -> None:
    """Add a soft patch of light or haze, around this (centre, radius) or else at random."""
    size = len(canvas)
    centre, radius = around or (random_point(rng, size), log_uniform(rng, 9, 50))
    z = (pixel_grid(size) - centre) * random_direction(rng) / (radius * rng.uniform(1.5, 3))
    distance = np.hypot(z.real, z.imag * rng.uniform(1, 1.25 if around else 2))
    strength = rng.choice([rng.uniform(0.2, 0.9), -log_uniform(rng, 0.3, 3)])
    canvas *= np.exp(strength * np.exp(-(distance ** rng.uniform(1.6, 2.6))))


def focus(canvas: np.ndarray, blur: float, rng: Generator) -> np.ndarray:
    """Return the canvas as a lens with this Gaussian blur in px shows it."""
    canvas = ndimage.gaussian_filter(canvas, blur)
    if rng.random() < 0.1:  # Some cameras apply an unsharp mask.
        canvas += rng.uniform(0, 1.5) * (canvas - ndimage.gaussian_filter(canvas, 1.5))
    return canvas


def smear(canvas: np.ndarray, travel: complex) -> np.ndarray:
    """Return the canvas with the motion blur of this travel in px during the exposure."""
    path = travel * np.linspace(-0.5, 0.5, 64)
    edges = np.arange(-np.ceil(abs(travel) / 2) - 0.5, abs(travel) / 2 + 1.5)
    kernel, _, _ = np.histogram2d(path.imag, path.real, [edges, edges], density=True)
    return ndimage.convolve(canvas, kernel, mode="nearest")


def photograph(
    canvas: np.ndarray, noise: float, appearance: Appearance, rng: Generator
) -> np.ndarray:
    """Convert the canvas to 8 bits, with noise and at times with clipping and JPEG compression.

    `noise` is a share of the full scale.
    """
    if appearance.emits:
        clip_chance = 0.3
    else:
        clip_chance = 0 if appearance.front_lit or appearance.opaque else 0.14
    clipped = rng.random() < clip_chance
    black = np.quantile(canvas, 0.15) if clipped and appearance.emits else 0
    white = np.quantile(canvas, 0.999) * 1.05
    if clipped and not appearance.emits:
        white = np.median(canvas) * rng.uniform(0.8, 1)
    picture = (canvas - black) / (white - black)
    grain = speckle(rng, canvas.shape, rng.choice([0, 0, 0.6, 1.1, 1.6]))
    picture = picture + noise * grain * np.sqrt(np.clip(picture, 0.2, 1))
    gamma = log_uniform(rng, 0.75, 1.3)
    pixels = (255 * np.clip(picture, 0, 1) ** gamma).round().astype(np.uint8)
    if rng.random() < 0.3:
        return compress_as_jpeg(pixels, quality=int(rng.integers(15, 95)))
    return pixels


def compress_as_jpeg(pixels: np.ndarray, quality: int) -> np.ndarray:
    """Return the pixels after JPEG compression at this quality."""
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=quality)
    return np.array(Image.open(file))
