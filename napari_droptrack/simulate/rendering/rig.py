"""Parts of the apparatus that show in a picture: walls, windows, bolts, scales and captions.

The canvas is a square array of brightness, and is changed in place. Positions `z` are x + iy.
A pixel's visibility runs from 0, where such a part hides the drops, to 1, where nothing does.
"""

import re
import string
from dataclasses import replace
from pathlib import Path

import matplotlib
import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFont

from napari_droptrack.simulate.noise import (
    log_uniform,
    pixel_grid,
    random_direction,
    random_point,
    value_noise,
)
from napari_droptrack.simulate.rendering import appearances
from napari_droptrack.simulate.rendering.painting import shade

_FONTS = (
    *("DejaVuSans", "DejaVuSans-Bold", "DejaVuSansMono", "DejaVuSansMono-Bold", "DejaVuSerif"),
    *("DejaVuSerif-Bold", "STIXGeneral", "STIXGeneralBol", "cmss10", "cmtt10"),
)
# The number of sides of a bolt's head and of its socket. 0 is round, and 2 is a slot.
_BOLT_SIDES = ((6, 0), (0, 6), (6, 6), (0, 4), (0, 2), (0, 0))
_ROUND_SIGNS = "00006689"  # These are drawn more often, since they resemble drops.
_LETTERS = re.sub("[oOQD]", "", string.ascii_letters)  # o, O, Q and D look just like bubbles.
_ALPHABETS = (string.digits + _ROUND_SIGNS + "-/", _LETTERS + _ROUND_SIGNS + "ae  ")


def add_walls(canvas: np.ndarray, depth: np.ndarray, rng: Generator) -> None:
    """Paint a channel's walls. `depth` is each pixel's distance in px inside the channel."""
    appearance = appearances.bright_field(rng)
    contrast = log_uniform(rng, 0.1, 1.2) ** 0.6
    appearance = replace(appearance, spot=0, dome=0, grain=0, gaps=0, contrast=contrast)
    thickness = log_uniform(rng, 1, 3 + 0.15 * min(depth.max(), 50))
    rough = rng.choice([0, 0.1, 0.35]) * value_noise(rng, canvas.shape, log_uniform(rng, 2, 12))
    depth = depth + thickness * rng.uniform(0.2, 1.2) + rough
    canvas *= 1 + shade(depth, 40, replace(appearance, rim_width=thickness / 40), rng)
    if rng.random() < 0.25:  # The wall is a thick tube, with streaks along it.
        streaks = value_noise(rng, (1, 400), log_uniform(rng, 2, 20))[0]
        tube = rng.uniform(0.1, 0.9) * np.exp(0.3 * np.interp(-depth, np.arange(400), streaks))
        canvas *= 1 + np.clip(-depth, 0, 1) * (tube - 1)


def _polygon_distance(z: np.ndarray, sides: int) -> np.ndarray:
    """Return the inradius of the regular polygon through each point. 0 sides mean a circle."""
    if sides == 0:
        return np.abs(z)
    normals = np.exp(2j * np.pi * np.arange(sides) / sides)
    return np.max([(z * normal).real for normal in normals], axis=0)


def add_window(canvas: np.ndarray, rng: Generator) -> np.ndarray:
    """Frame the view with a field stop, a port or a margin. Return each pixel's visibility."""
    size = len(canvas)
    z = pixel_grid(size) - size * complex(*rng.normal(0.5, 0.04, 2))
    sides = rng.choice([0, 4, 6, 8], p=[0.4, 0.3, 0.1, 0.2])
    edge = size * rng.uniform(0.39, 0.49 if sides == 4 else 0.6)
    edge += rng.choice([0, 1.5]) * value_noise(rng, canvas.shape, 25)
    visibility = np.clip((edge - _polygon_distance(z, sides)) / log_uniform(rng, 1, 25), 0, 1)
    white = sides == 4 and rng.random() < 0.5
    frame = 1.3 * canvas.max() if white else rng.uniform(0, 0.2) * canvas.min()
    mottle = value_noise(rng, canvas.shape, log_uniform(rng, 3, 30))
    frame *= 1 + rng.choice([0, 0 if white else 0.4]) * mottle
    canvas[:] = visibility * canvas + (1 - visibility) * frame
    return visibility


def add_bolts(canvas: np.ndarray, rng: Generator) -> np.ndarray:
    """Add a row of bolt heads, nuts or threaded holes. Return each pixel's visibility."""
    size = len(canvas)
    radius = log_uniform(rng, 14, 40)
    start = random_point(rng, size)
    step = radius * rng.uniform(3, 8) * random_direction(rng)
    head_sides, socket_sides = _BOLT_SIDES[rng.integers(len(_BOLT_SIDES))]
    metal = log_uniform(rng, 0.5, 1.4)
    recess = rng.uniform(0.1, 0.6)
    light = rng.uniform(0.2, 0.6) * random_direction(rng)
    visibility = np.ones_like(canvas)
    for index in range(-1, rng.integers(3)):
        z = (pixel_grid(size) - start - index * step) / radius
        near = np.abs(z) < 1.3
        z = z[near]
        turn = random_direction(rng)
        outer = _polygon_distance(z * turn, head_sides)
        inner = _polygon_distance(z * turn, socket_sides)
        sheen = np.cos(2 * np.angle(z * light)) * abs(light)  # Turned metal shines in two lobes.
        threads = np.cos(inner * rng.uniform(14, 24)) * (0.35 if socket_sides == 0 else 0.08)
        level = metal * (1 + sheen + (z * light).real / 2 + threads)
        socket_radius = 0.14 if socket_sides == 2 else 0.5
        hollow = np.clip((socket_radius - inner) * radius + 0.5, 0, 1)
        level *= 1 + hollow * (recess * (1 - 2 * (z * light).real) - 1)
        level *= np.exp(0.15 * value_noise(rng, canvas.shape, radius / 4)[near])
        visibility[near] = np.clip((outer - 1) * radius + 0.5, 0, 1)
        canvas[near] += (1 - visibility[near]) * (np.maximum(level, 0.02) - canvas[near])
    return visibility


def add_lettering(canvas: np.ndarray, rng: Generator) -> np.ndarray:
    """Add captions, time stamps, scale bars and rulers. Return each pixel's visibility."""
    size = len(canvas)
    ink, plate = Image.new("L", canvas.shape), Image.new("L", canvas.shape)
    draw = ImageDraw.Draw(ink)
    alphabet = list(_ALPHABETS[rng.choice(2, p=[0.65, 0.35])])
    file = Path(matplotlib.get_data_path(), "fonts", "ttf", f"{rng.choice(_FONTS)}.ttf")
    for _ in range(rng.integers(1, 5)):
        x, y = rng.uniform(-0.05, 0.8, 2) * size
        height = log_uniform(rng, 10, 65)
        words = "".join(rng.choice(alphabet, rng.choice([1, 2, 2, 4, 4, 9, 9])))
        font = ImageFont.truetype(file, height)
        draw.text((x, y), words, fill=255, font=font)
        extra = rng.random()
        if extra < 0.25:  # Add a scale bar.
            draw.rectangle((x, y - height * rng.uniform(0.1, 0.5), x + 4 * height, y), 255)
        elif extra < 0.45:  # Add a ruler.
            pitch = max(height * rng.uniform(0.2, 0.5), 3)
            for tick, tick_x in enumerate(np.arange(0, size, pitch)):
                top = y - height * (0.1 if tick % 5 == 0 else 0.5)
                draw.line((tick_x, y - height * 1.2, tick_x, top), 255, int(pitch / 2.5))
        elif extra < 0.7:  # Add a plate behind the words.
            left, top, right, bottom = draw.textbbox((x, y), words, font)
            pad = height * rng.uniform(0.15, 0.6)
            ImageDraw.Draw(plate).rectangle((left - pad, top - pad, right + pad, bottom + pad), 255)
    angle = rng.choice([0, rng.uniform(-8, 8), rng.uniform(0, 360)], p=[0.6, 0.3, 0.1])
    source_height = rng.choice([size, rng.uniform(0.6, 1) * size])
    stretched = (0, 0, size, source_height)  # Stretching the letters gives a condensed type.
    turned = (
        layer.resize(layer.size, box=stretched).rotate(angle, Image.Resampling.BILINEAR)
        for layer in (ink, plate)
    )
    letters, plates = (np.array(layer) / 255 for layer in turned)
    pen, paper = rng.permutation([0.3 * canvas.min(), 1.2 * canvas.max()])
    canvas += plates * (paper - canvas)
    canvas += rng.choice([1, rng.uniform(0.4, 1)]) * letters * (pen - canvas)
    return 1 - np.maximum(letters, 0.65 * plates)
