"""What the lamp, the lens and the sensor do to a scene."""

import io

import numpy as np
from numpy.random import Generator
from PIL import Image
from scipy import ndimage

from napari_droptrack.simulate.looks import Look
from napari_droptrack.simulate.noise import anywhere, heading, log_uniform, pixel_grid, speckle


def add_vignette(canvas: np.ndarray, rng: Generator) -> None:
    size = len(canvas)
    distance = np.abs(pixel_grid(size) - size * complex(*rng.normal(0.5, 0.08, 2)))
    reach = size * rng.uniform(0.3, 0.7)
    canvas *= 1 - rng.uniform(0.3, 0.95) * (1 - np.exp(-((distance / reach) ** rng.uniform(2, 5))))


def add_glow(canvas: np.ndarray, rng: Generator, around: tuple[complex, float] | None) -> None:
    """A patch of light or haze with no edge: anywhere, or around this centre and radius."""
    size = len(canvas)
    centre, radius = around or (anywhere(rng, size), log_uniform(rng, 9, 50))
    z = (pixel_grid(size) - centre) * heading(rng) / (radius * rng.uniform(1.5, 3))
    distance = np.hypot(z.real, z.imag * rng.uniform(1, 1.25 if around else 2))
    strength = rng.choice([rng.uniform(0.2, 0.9), -log_uniform(rng, 0.3, 3)])
    canvas *= np.exp(strength * np.exp(-(distance ** rng.uniform(1.6, 2.6))))


def focus(canvas: np.ndarray, blur: float, rng: Generator) -> np.ndarray:
    canvas = ndimage.gaussian_filter(canvas, blur)
    if rng.random() < 0.1:  # cameras sharpen
        canvas += rng.uniform(0, 1.5) * (canvas - ndimage.gaussian_filter(canvas, 1.5))
    return canvas


def photograph(canvas: np.ndarray, noise: float, look: Look, rng: Generator) -> np.ndarray:
    """Expose to 8 bits, with noise given as a share of full scale, clipping and compression."""
    clipped = rng.random() < (0.3 if look.emits else 0 if look.front_lit or look.opaque else 0.14)
    black = np.quantile(canvas, 0.15) if clipped and look.emits else 0
    white = np.quantile(canvas, 0.999) * 1.05
    if clipped and not look.emits:
        white = np.median(canvas) * rng.uniform(0.8, 1)
    picture = (canvas - black) / (white - black)
    grain = speckle(rng, canvas.shape, rng.choice([0, 0, 0.6, 1.1, 1.6]))
    picture = picture + noise * grain * np.sqrt(np.clip(picture, 0.2, 1))
    pixels = (255 * np.clip(picture, 0, 1) ** log_uniform(rng, 0.75, 1.3)).round().astype(np.uint8)
    return compressed(pixels, int(rng.integers(15, 95))) if rng.random() < 0.3 else pixels


def compressed(pixels: np.ndarray, quality: int) -> np.ndarray:
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=quality)
    return np.array(Image.open(file))
