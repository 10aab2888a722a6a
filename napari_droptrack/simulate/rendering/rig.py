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
    "DejaVuSans",
    "DejaVuSans-Bold",
    "DejaVuSansMono",
    "DejaVuSansMono-Bold",
    "DejaVuSerif",
    "DejaVuSerif-Bold",
    "STIXGeneral",
    "STIXGeneralBol",
    "cmss10",
    "cmtt10",
)
# Regular polygons, by their number of sides.
_CIRCLE, _SLOT, _SQUARE, _HEXAGON, _OCTAGON = 0, 2, 4, 6, 8
# The shapes of a bolt's head and of its socket.
_BOLTS = (
    (_HEXAGON, _CIRCLE),
    (_CIRCLE, _HEXAGON),
    (_HEXAGON, _HEXAGON),
    (_CIRCLE, _SQUARE),
    (_CIRCLE, _SLOT),
    (_CIRCLE, _CIRCLE),
)
_ROUND_SIGNS = "00006689"  # These are drawn more often, since they resemble drops.
_LETTERS = re.sub("[oOQD]", "", string.ascii_letters)  # o, O, Q and D look just like bubbles.
_NUMBER_SIGNS = string.digits + _ROUND_SIGNS + "-/"
_WORD_SIGNS = _LETTERS + _ROUND_SIGNS + "ae  "


def add_walls(canvas: np.ndarray, depth: np.ndarray, rng: Generator) -> None:
    """Paint a channel's walls. `depth` is each pixel's distance in px inside the channel."""
    appearance = appearances.bright_field(rng)
    contrast = log_uniform(rng, 0.1, 1.2) ** 0.6
    appearance = replace(appearance, spot=0, dome=0, grain=0, gaps=0, contrast=contrast)
    thickness_px = log_uniform(rng, 1, 3 + 0.15 * min(depth.max(), 50))
    roughness_px = rng.choice([0, 0.1, 0.35])
    bumps = roughness_px * value_noise(rng, canvas.shape, log_uniform(rng, 2, 12))
    depth = depth + thickness_px * rng.uniform(0.2, 1.2) + bumps  # This moves the wall outward.
    half_width = 40  # A wall is shaded like the rim of a drop of this half-width in px.
    appearance = replace(appearance, rim_width=thickness_px / half_width)
    canvas *= 1 + shade(depth, half_width, appearance, rng)
    if rng.random() < 0.25:  # The wall is a thick tube, with streaks along it.
        into_wall = -depth
        profile_px = 400
        profile = value_noise(rng, (1, profile_px), log_uniform(rng, 2, 20))[0]
        streaks = np.interp(into_wall, np.arange(profile_px), profile)
        tube_brightness = rng.uniform(0.1, 0.9) * np.exp(0.3 * streaks)
        canvas *= 1 + np.clip(into_wall, 0, 1) * (tube_brightness - 1)


def _polygon_distance(z: np.ndarray, sides: int) -> np.ndarray:
    """Return the inradius of the regular polygon through each point. It is centred on 0."""
    if sides == _CIRCLE:
        return np.abs(z)
    normals = np.exp(2j * np.pi * np.arange(sides) / sides)
    return np.max([(z * normal).real for normal in normals], axis=0)


def add_window(canvas: np.ndarray, rng: Generator) -> np.ndarray:
    """Frame the view with a field stop, a port or a margin. Return each pixel's visibility."""
    size = len(canvas)
    z = pixel_grid(size) - size * complex(*rng.normal(0.5, 0.04, 2))
    sides = rng.choice([_CIRCLE, _SQUARE, _HEXAGON, _OCTAGON], p=[0.4, 0.3, 0.1, 0.2])
    inradius = size * rng.uniform(0.39, 0.49 if sides == _SQUARE else 0.6)
    inradius += rng.choice([0, 1.5]) * value_noise(rng, canvas.shape, 25)  # A ragged edge.
    softness_px = log_uniform(rng, 1, 25)
    visibility = np.clip((inradius - _polygon_distance(z, sides)) / softness_px, 0, 1)
    is_white = sides == _SQUARE and rng.random() < 0.5
    surround = 1.3 * canvas.max() if is_white else rng.uniform(0, 0.2) * canvas.min()
    mottle = value_noise(rng, canvas.shape, log_uniform(rng, 3, 30))
    surround *= 1 + rng.choice([0, 0 if is_white else 0.4]) * mottle
    canvas[:] = visibility * canvas + (1 - visibility) * surround
    return visibility


def add_bolts(canvas: np.ndarray, rng: Generator) -> np.ndarray:
    """Add a row of bolt heads, nuts or threaded holes. Return each pixel's visibility."""
    size = len(canvas)
    radius = log_uniform(rng, 14, 40)
    start = random_point(rng, size)
    step = radius * rng.uniform(3, 8) * random_direction(rng)
    head_sides, socket_sides = _BOLTS[rng.integers(len(_BOLTS))]
    metal_brightness = log_uniform(rng, 0.5, 1.4)
    socket_brightness = rng.uniform(0.1, 0.6)  # Relative to the metal's.
    light = rng.uniform(0.2, 0.6) * random_direction(rng)  # Its length is the light's strength.
    socket_radius = 0.14 if socket_sides == _SLOT else 0.5
    thread_contrast = 0.35 if socket_sides == _CIRCLE else 0.08
    visibility = np.ones_like(canvas)
    for index in range(-1, rng.integers(3)):  # There are from one to three bolts.
        z = (pixel_grid(size) - start - index * step) / radius  # In radii from this bolt's centre.
        near = np.abs(z) < 1.3
        z = z[near]
        turn = random_direction(rng)
        head_distance = _polygon_distance(z * turn, head_sides)
        socket_distance = _polygon_distance(z * turn, socket_sides)
        along_light = (z * light).real
        sheen = np.cos(2 * np.angle(z * light)) * abs(light)  # Turned metal shines in two lobes.
        threads = np.cos(socket_distance * rng.uniform(14, 24)) * thread_contrast
        brightness = metal_brightness * (1 + sheen + along_light / 2 + threads)
        in_socket = np.clip((socket_radius - socket_distance) * radius + 0.5, 0, 1)
        socket_shading = socket_brightness * (1 - 2 * along_light)  # A hollow is lit the other way.
        brightness *= 1 + in_socket * (socket_shading - 1)
        brightness *= np.exp(0.15 * value_noise(rng, canvas.shape, radius / 4)[near])
        visibility[near] = np.clip((head_distance - 1) * radius + 0.5, 0, 1)
        canvas[near] += (1 - visibility[near]) * (np.maximum(brightness, 0.02) - canvas[near])
    return visibility


def add_lettering(canvas: np.ndarray, rng: Generator) -> np.ndarray:
    """Add captions, time stamps, scale bars and rulers. Return each pixel's visibility."""
    size = len(canvas)
    layers = _draw_lettering(size, rng)
    degrees = rng.choice([0, rng.uniform(-8, 8), rng.uniform(0, 360)], p=[0.6, 0.3, 0.1])
    # Stretching the top part of each layer to the full height gives a condensed type.
    top_part = (0, 0, size, rng.choice([size, rng.uniform(0.6, 1) * size]))
    turned = (
        layer.resize(layer.size, box=top_part).rotate(degrees, Image.Resampling.BILINEAR)
        for layer in layers
    )
    ink, plates = (np.array(layer) / 255 for layer in turned)
    dark, bright = 0.3 * canvas.min(), 1.2 * canvas.max()
    ink_brightness, plate_brightness = rng.permutation([dark, bright])
    canvas += plates * (plate_brightness - canvas)
    ink_opacity = rng.choice([1, rng.uniform(0.4, 1)])
    canvas += ink_opacity * ink * (ink_brightness - canvas)
    return 1 - np.maximum(ink, 0.65 * plates)


def _draw_lettering(size: int, rng: Generator) -> tuple[Image.Image, Image.Image]:
    """Return two masks from 0 to 255: of the ink, and of the plates that lie behind some words."""
    ink, plate = Image.new("L", (size, size)), Image.new("L", (size, size))
    draw = ImageDraw.Draw(ink)
    alphabet = list(_NUMBER_SIGNS if rng.random() < 0.65 else _WORD_SIGNS)
    file = Path(matplotlib.get_data_path(), "fonts", "ttf", f"{rng.choice(_FONTS)}.ttf")
    for _ in range(rng.integers(1, 5)):
        x, y = rng.uniform(-0.05, 0.8, 2) * size
        height = log_uniform(rng, 10, 65)
        length = rng.choice([1, 2, 2, 4, 4, 9, 9])
        words = "".join(rng.choice(alphabet, length))
        font = ImageFont.truetype(file, height)
        draw.text((x, y), words, fill=255, font=font)
        dice = rng.random()
        if dice < 0.25:  # Add a scale bar.
            draw.rectangle((x, y - height * rng.uniform(0.1, 0.5), x + 4 * height, y), 255)
        elif dice < 0.45:  # Add a ruler.
            pitch = max(height * rng.uniform(0.2, 0.5), 3)
            for tick, tick_x in enumerate(np.arange(0, size, pitch)):
                tick_end = y - height * (0.1 if tick % 5 == 0 else 0.5)  # Every fifth is longer.
                line = (tick_x, y - height * 1.2, tick_x, tick_end)
                draw.line(line, fill=255, width=int(pitch / 2.5))
        elif dice < 0.7:  # Add a plate behind the words.
            left, top, right, bottom = draw.textbbox((x, y), words, font)
            pad = height * rng.uniform(0.15, 0.6)
            ImageDraw.Draw(plate).rectangle((left - pad, top - pad, right + pad, bottom + pad), 255)
    return ink, plate
