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
    log_light = rng.uniform(0, 0.2) * rng.random() * value_noise(rng, shape, grain=150)
    for _ in range(3 if murky else rng.choice([0, 0, 1, 2])):
        amplitude = log_uniform(rng, 0.004, 0.06)
        log_light += amplitude * value_noise(rng, shape, grain=log_uniform(rng, 2, 50))
    if murky and rng.random() < 0.5:  # These are drops far out of focus.
        log_light += rng.uniform(0, 0.2) * value_noise(rng, shape, grain=log_uniform(rng, 25, 90))
    if rng.random() < 0.08:  # One row, repeated, gives scan lines or the tool marks in a chip.
        amplitude = rng.uniform(0, 0.04)
        log_light += amplitude * value_noise(rng, shape, grain=log_uniform(rng, 1, 8))[0]
    return np.exp(log_light)


def texture(rng: Generator, size: int) -> np.ndarray:
    """Return a background of coarse grain, whose blobs must not be taken for drops."""
    grain = speckle(rng, (size, size), log_uniform(rng, 0.4, 12))
    return np.exp(log_uniform(rng, 0.01, 0.3) * grain)


def add_dirt(canvas: np.ndarray, rng: Generator) -> None:
    """Add ragged specks, soft smudges and fibres."""
    for _ in range(int(log_uniform(rng, 1, 35))):
        _add_speck(canvas, rng)
    for _ in range(rng.choice([0, 0, 1, 3])):
        _add_fibre(canvas, rng)


def _add_speck(canvas: np.ndarray, rng: Generator) -> None:
    """Add one small ragged speck, or else a larger flake or a smudge."""
    brightness = rng.choice([0.3, 0.6, 0.8, 1.2])
    appearance = Appearance(interior=brightness, rim=brightness, grain=0.25)
    aspect = log_uniform(rng, 1, 3)
    shape = shapes.wobble(shapes.ellipse(aspect), 0.25 / aspect, rng)
    radius_px = log_uniform(rng, 0.6, 2.4)
    blur_px = rng.uniform(0, 1.5)
    dice = rng.random()
    if dice < 0.25:  # A larger flake.
        radius_px = log_uniform(rng, 2.2, 8)
    elif dice < 0.55:  # A smudge, out of focus.
        shape = shapes.ellipse(aspect**0.3)
        radius_px = log_uniform(rng, 2, 14)
        blur_px = radius_px * rng.uniform(0.28 if brightness > 0.5 else 0.5, 0.7)
    elif dice < 0.67:  # The faint shadow of dust on the sensor's cover.
        shape, brightness = shapes.ellipse(aspect**0.1), rng.uniform(0.88, 0.98)
        appearance = Appearance(interior=brightness, rim=brightness)
        radius_px = log_uniform(rng, 3, 25)
        blur_px = radius_px * rng.uniform(0.12, 0.35)
    speck = shapes.place(shape, random_point(rng, len(canvas)), radius_px, random_angle(rng))
    paint(canvas, speck, appearance, rng, blur_px)


def _add_fibre(canvas: np.ndarray, rng: Generator) -> None:
    """Add a fibre, as a random walk in steps of 2 px. Its points are complex, x + iy."""
    size = len(canvas)
    curliness = rng.uniform(0, 0.2)
    quarter_turns = rng.normal(0, curliness, size=rng.integers(8, 90)).cumsum()
    start = random_point(rng, size)
    headings = 1j ** (quarter_turns + rng.uniform(0, 4))  # Each factor of i is a quarter turn.
    path = start + 2 * headings.cumsum()
    drawing = Image.new("L", (size, size))
    points = [(point.real, point.imag) for point in path]
    ImageDraw.Draw(drawing).line(points, fill=255, width=int(rng.integers(1, 5)))
    darkness = rng.uniform(-0.3, 0.8)  # Some fibres are bright.
    canvas *= 1 - darkness * ndimage.gaussian_filter(np.array(drawing) / 255, 0.8)


def add_dust(canvas: np.ndarray, rng: Generator, strongest: float = 0.25) -> None:
    """Add many faint points, which are plain, lit from one side or blurred into rings.

    `strongest` bounds how much a plain point lowers the logarithm of the brightness.
    """
    points = np.zeros(canvas.shape)
    count = int(log_uniform(rng, 30, 2500))
    strengths = rng.random(count) ** 2
    y, x = rng.integers(len(canvas), size=(2, count))
    points[y, x] = strengths
    width_px = log_uniform(rng, 0.7, 3)
    # The factor restores the peak of each point, which blurring lowers.
    spots = ndimage.gaussian_filter(points, width_px) * 2 * np.pi * width_px**2
    dice = rng.random()
    if dice < 0.35:  # A difference of Gaussians makes rings, mostly with a bright middle.
        rings = spots - 1.5 * ndimage.gaussian_filter(spots, 1.1 * width_px)
        spots = rings * rng.choice([-2, -2, 1])
    elif dice < 0.65:  # The slope along the light makes one side bright and the other dark.
        light = 2 * width_px * random_direction(rng)
        slope_y, slope_x = np.gradient(spots)
        spots = rng.uniform(-0.5, 0.5) * spots + light.real * slope_x + light.imag * slope_y
    canvas *= np.exp(-log_uniform(rng, strongest / 6, strongest) * spots)


def add_mist(canvas: np.ndarray, light_angle: float, rng: Generator) -> None:
    """Add front-lit drops that are too small to outline, but not where a large one swept by."""
    is_misted = value_noise(rng, canvas.shape, log_uniform(rng, 15, 60)) > rng.uniform(-1.5, 0.3)
    width_px = rng.uniform(0.7, 1.5)
    is_drop = rng.random(canvas.shape) < rng.uniform(0.01, 0.06) / width_px**2
    points = is_misted * is_drop * rng.random(canvas.shape)
    bodies = ndimage.gaussian_filter(points, width_px) * 2 * np.pi * width_px**2
    shift = 2 * width_px * np.array([np.sin(light_angle), np.cos(light_angle)])
    focused = ndimage.shift(bodies, shift, order=1)
    canvas *= np.exp(rng.uniform(0.2, 0.8) * (rng.uniform(0.5, 1) * focused - bodies))


def add_stains(canvas: np.ndarray, rng: Generator) -> None:
    """Add ragged patches, some with the dark edge that a dried puddle leaves."""
    # A stain lies wherever a random relief rises above 0. Finer octaves make its edge ragged.
    grain_px = log_uniform(rng, 8, 60)
    relief = value_noise(rng, canvas.shape, grain_px) - rng.uniform(1.3, 2.4)
    relief += sum(
        0.5**octave * value_noise(rng, canvas.shape, max(grain_px / 2.5**octave, 1.5))
        for octave in (1, 2, 3)
    )
    darkness = rng.uniform(-0.2, 0.5)
    edge_sharpness = log_uniform(rng, 4, 30)
    canvas *= 1 - darkness * special.expit(relief * edge_sharpness)
    edge_darkness = rng.choice([0, rng.uniform(0, 0.4)])
    canvas *= 1 - edge_darkness * np.exp(-((relief / 0.12) ** 2))


def add_blotches(canvas: np.ndarray, rng: Generator) -> None:
    """Add the faint blocks that video compression leaves on an even background."""
    block_px = 4
    for _ in range(rng.integers(2, 25)):
        y, x = block_px * rng.integers(len(canvas) // block_px, size=2)
        height, width = block_px * rng.integers(1, 9, size=2)
        canvas[y : y + height, x : x + width] *= 1 + rng.normal(0, 0.012)
