"""What a picture holds besides drops: shading, walls, dirt, windows, lettering and the camera."""

import io
import string
from dataclasses import replace

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from napari_droptrack.simulate import looks, shapes
from napari_droptrack.simulate.layouts import pixel_grid
from napari_droptrack.simulate.shapes import log_uniform


def clouds(rng: Generator, size: int, grain: float) -> np.ndarray:
    """Smooth noise of unit variance, with features about `grain` px across."""
    cells = int(size / grain) + 2
    coarse = Image.fromarray(rng.normal(size=(cells, cells)).astype(np.float32))
    return np.array(coarse.resize((size, size), Image.Resampling.BICUBIC)) / 0.8


def background(rng: Generator, size: int, murky: bool) -> np.ndarray:
    level = rng.uniform(0, 0.2) * rng.random() * clouds(rng, size, 150)
    for _ in range(3 if murky else rng.choice([0, 0, 1, 2])):
        level += log_uniform(rng, 0.004, 0.06) * clouds(rng, size, log_uniform(rng, 2, 50))
    if rng.random() < 0.08:  # scan lines, or tool marks in a chip
        level += rng.uniform(0, 0.04) * clouds(rng, size, log_uniform(rng, 1, 8))[0]
    return np.exp(level)


def texture(rng: Generator, size: int) -> np.ndarray:
    """A ground with nothing on it but grain, whose blobs must not pass for drops."""
    grain = ndimage.gaussian_filter(rng.normal(size=(size, size)), log_uniform(rng, 0.4, 12))
    return np.exp(log_uniform(rng, 0.01, 0.3) * grain / grain.std())


def add_walls(canvas: np.ndarray, depth: np.ndarray, rng: Generator) -> None:
    look = looks.bright_field(rng)
    look = replace(look, spot=0, dome=0, grain=0, contrast=log_uniform(rng, 0.1, 1.2) ** 0.6)
    thickness = log_uniform(rng, 1, 3 + 0.15 * min(depth.max(), 50))
    rough = rng.choice([0, 0.1, 0.35]) * clouds(rng, len(canvas), log_uniform(rng, 2, 12))
    depth = depth + thickness * rng.uniform(0.2, 1.2) + rough
    canvas *= 1 + looks.shade(depth, 40, replace(look, rim_width=thickness / 40), rng)


def add_dirt(canvas: np.ndarray, rng: Generator) -> None:
    """Ragged specks, soft smudges and fibres."""
    size = len(canvas)
    for _ in range(int(log_uniform(rng, 1, 35))):
        centre, level = complex(*rng.uniform(0, size, 2)), rng.choice([0.3, 0.6, 0.8, 1.4])
        look = looks.Look(interior=level, rim=level, grain=0.25)
        aspect = log_uniform(rng, 1, 3)
        shape = shapes.wobble(shapes.ellipse(aspect), 0.25 / aspect, rng)
        radius, blur = log_uniform(rng, 0.6, 2.4), rng.uniform(0, 1.5)
        if (kind := rng.random()) < 0.25:
            radius = log_uniform(rng, 2.2, 8)
        elif kind < 0.55:
            shape, radius = shapes.ellipse(aspect**0.3), log_uniform(rng, 2, 14)
            blur = radius * rng.uniform(0.28, 0.7)
        looks.paint(canvas, shapes.place(shape, centre, radius, rng.uniform(0, 7)), look, rng, blur)
    for _ in range(rng.choice([0, 0, 1, 3])):
        turns = rng.normal(0, rng.uniform(0, 0.2), rng.integers(8, 90)).cumsum()
        path = complex(*rng.uniform(0, size, 2)) + 2 * (1j ** (turns + rng.uniform(0, 4))).cumsum()
        fibre = Image.new("L", (size, size))
        ImageDraw.Draw(fibre).line([(p.real, p.imag) for p in path], 255, int(rng.integers(1, 5)))
        canvas *= 1 - rng.uniform(-0.3, 0.8) * ndimage.gaussian_filter(np.array(fibre) / 255, 0.8)


def add_blotches(canvas: np.ndarray, rng: Generator) -> None:
    """The faint blocks that video compression leaves on an even ground."""
    for _ in range(rng.integers(2, 25)):
        (y, x), (height, width) = (
            4 * rng.integers(len(canvas) // 4, size=2),
            4 * rng.integers(1, 9, 2),
        )
        canvas[y : y + height, x : x + width] *= 1 + rng.normal(0, 0.012)


def add_window(canvas: np.ndarray, rng: Generator) -> np.ndarray:
    """Frame the view with a field stop, a port or a margin. Returns how much still shows."""
    size = len(canvas)
    z = pixel_grid(size) - size * complex(*rng.normal(0.5, 0.04, 2))
    sides = rng.choice([0, 4, 6, 8], p=[0.4, 0.3, 0.1, 0.2])
    walls = np.exp(2j * np.pi * np.arange(sides) / max(sides, 1))
    reach = np.max([(z * wall).real for wall in walls], axis=0) if sides else np.abs(z)
    edge = size * rng.uniform(0.39, 0.49 if sides == 4 else 0.6)
    edge += rng.choice([0, 1.5]) * clouds(rng, size, 25)
    clear = np.clip((edge - reach) / log_uniform(rng, 1, 25), 0, 1)
    white = sides == 4 and rng.random() < 0.5
    frame = 1.3 * canvas.max() if white else rng.uniform(0, 0.2) * canvas.min()
    frame *= 1 + rng.choice([0, 0 if white else 0.4]) * clouds(rng, size, log_uniform(rng, 3, 30))
    canvas[:] = clear * canvas + (1 - clear) * frame
    return clear


def add_lettering(canvas: np.ndarray, rng: Generator) -> None:
    ink = Image.new("L", canvas.shape)
    draw = ImageDraw.Draw(ink)
    for _ in range(rng.integers(1, 4)):
        x, y = rng.uniform(0, 0.8 * len(canvas), 2)
        height = log_uniform(rng, 9, 48)
        words = "".join(rng.choice(list(string.ascii_letters + string.digits + "0000oO689 .:"), 7))
        font = ImageFont.load_default(height)
        draw.text((x, y), words, 255, font, stroke_width=rng.choice([0, height / 25]))
        if rng.random() < 0.6:
            draw.rectangle((x, y - height * rng.uniform(0.1, 0.5), x + 4 * height, y), 255)
    cover = np.array(ink) / 255
    canvas += cover * (rng.choice([canvas.min(), 1.2 * canvas.max()]) - canvas)


def photograph(canvas: np.ndarray, noise: float, rng: Generator) -> np.ndarray:
    """Expose to 8 bits, with noise given as a share of full scale, clipping and compression."""
    burnt_out = rng.random() < 0.12
    picture = canvas / (np.median(canvas) if burnt_out else np.quantile(canvas, 0.999) * 1.05)
    grain = ndimage.gaussian_filter(
        rng.normal(size=canvas.shape), rng.choice([0, 0, 0.6, 1.1, 1.6])
    )
    picture = picture + noise * grain / grain.std() * np.sqrt(np.clip(picture, 0.2, 1))
    pixels = (255 * np.clip(picture, 0, 1) ** log_uniform(rng, 0.75, 1.3)).round().astype(np.uint8)
    if rng.random() < 0.3:
        file = io.BytesIO()
        Image.fromarray(pixels).save(file, "JPEG", quality=int(rng.integers(15, 95)))
        pixels = np.array(Image.open(file))
    return pixels
