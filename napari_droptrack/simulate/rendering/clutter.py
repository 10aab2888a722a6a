"""The background that synthetic drops are seen against, and the dirt on it.

The canvas is a square array of brightness, about 1 in the background, and is changed in place.
"""

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw
from scipy import ndimage, special

from napari_droptrack.simulate import shapes
from napari_droptrack.simulate.noise import (
    log_uniform,
    random_angle,
    random_direction,
    random_point,
    speckle,
    value_noise,
)
from napari_droptrack.simulate.rendering.appearances import Appearance
from napari_droptrack.simulate.rendering.painting import paint


def background(rng: Generator, size: int, murky: bool) -> np.ndarray:
    """Return an unevenly lit background of about 1. A `murky` one is that of a deep sample."""
    shape = size, size
    level = rng.uniform(0, 0.2) * rng.random() * value_noise(rng, shape, 150)
    for _ in range(3 if murky else rng.choice([0, 0, 1, 2])):
        level += log_uniform(rng, 0.004, 0.06) * value_noise(rng, shape, log_uniform(rng, 2, 50))
    if murky and rng.random() < 0.5:  # These are drops far out of focus.
        level += rng.uniform(0, 0.2) * value_noise(rng, shape, log_uniform(rng, 25, 90))
    if rng.random() < 0.08:  # These are scan lines, or tool marks in a chip.
        level += rng.uniform(0, 0.04) * value_noise(rng, shape, log_uniform(rng, 1, 8))[0]
    return np.exp(level)


def texture(rng: Generator, size: int) -> np.ndarray:
    """Return a background of coarse grain, whose blobs must not be taken for drops."""
    grain = speckle(rng, (size, size), log_uniform(rng, 0.4, 12))
    return np.exp(log_uniform(rng, 0.01, 0.3) * grain)


def add_dirt(canvas: np.ndarray, rng: Generator) -> None:
    """Add ragged specks, soft smudges and fibres."""
    size = len(canvas)
    for _ in range(int(log_uniform(rng, 1, 35))):
        level = rng.choice([0.3, 0.6, 0.8, 1.4])
        appearance = Appearance(interior=level, rim=level, grain=0.25)
        aspect = log_uniform(rng, 1, 3)
        shape = shapes.wobble(shapes.ellipse(aspect), 0.25 / aspect, rng)
        radius = log_uniform(rng, 0.6, 2.4)
        blur = rng.uniform(0, 1.5)
        kind = rng.random()
        if kind < 0.25:  # A larger flake.
            radius = log_uniform(rng, 2.2, 8)
        elif kind < 0.55:  # A smudge, out of focus.
            shape = shapes.ellipse(aspect**0.3)
            radius = log_uniform(rng, 2, 14)
            blur = radius * rng.uniform(0.28 if level > 0.5 else 0.5, 0.7)
        speck = shapes.place(shape, random_point(rng, size), radius, random_angle(rng))
        paint(canvas, speck, appearance, rng, blur)
    for _ in range(rng.choice([0, 0, 1, 3])):  # A fibre is a random walk in steps of 2 px.
        quarter_turns = rng.normal(0, rng.uniform(0, 0.2), rng.integers(8, 90)).cumsum()
        start = random_point(rng, size)
        headings = 1j ** (quarter_turns + rng.uniform(0, 4))
        path = start + 2 * headings.cumsum()
        fibre = Image.new("L", (size, size))
        ImageDraw.Draw(fibre).line([(p.real, p.imag) for p in path], 255, int(rng.integers(1, 5)))
        canvas *= 1 - rng.uniform(-0.3, 0.8) * ndimage.gaussian_filter(np.array(fibre) / 255, 0.8)


def add_dust(canvas: np.ndarray, rng: Generator, strongest: float = 0.25) -> None:
    """Add many faint points, which are plain, lit from one side or blurred into rings."""
    points = np.zeros(canvas.shape)
    count = int(log_uniform(rng, 30, 2500))
    strengths = rng.random(count) ** 2
    y, x = rng.integers(len(canvas), size=(2, count))
    points[y, x] = strengths
    width = log_uniform(rng, 0.7, 3)
    spots = ndimage.gaussian_filter(points, width) * 2 * np.pi * width**2
    kind = rng.random()
    if kind < 0.35:
        rings = spots - 1.5 * ndimage.gaussian_filter(spots, 1.1 * width)
        spots = rings * rng.choice([-2, -2, 1])
    elif kind < 0.65:
        light = 2 * width * random_direction(rng)
        slope_y, slope_x = np.gradient(spots)
        spots = rng.uniform(-0.5, 0.5) * spots + light.real * slope_x + light.imag * slope_y
    canvas *= np.exp(-log_uniform(rng, strongest / 6, strongest) * spots)


def add_stains(canvas: np.ndarray, rng: Generator) -> None:
    """Add ragged patches, some with the dark edge that a dried puddle leaves."""
    grain = log_uniform(rng, 8, 60)
    level = value_noise(rng, canvas.shape, grain) - rng.uniform(1.3, 2.4)
    level += sum(
        0.5**n * value_noise(rng, canvas.shape, max(grain / 2.5**n, 1.5)) for n in (1, 2, 3)
    )
    canvas *= 1 - rng.uniform(-0.2, 0.5) * special.expit(level * log_uniform(rng, 4, 30))
    canvas *= 1 - rng.choice([0, rng.uniform(0, 0.4)]) * np.exp(-((level / 0.12) ** 2))


def add_blotches(canvas: np.ndarray, rng: Generator) -> None:
    """Add the faint blocks that video compression leaves on an even background."""
    for _ in range(rng.integers(2, 25)):
        y, x = 4 * rng.integers(len(canvas) // 4, size=2)
        height, width = 4 * rng.integers(1, 9, 2)
        canvas[y : y + height, x : x + width] *= 1 + rng.normal(0, 0.012)
