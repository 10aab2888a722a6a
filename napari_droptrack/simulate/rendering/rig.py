"""Parts of the apparatus that show in a picture: walls, windows, bolts, needles and nozzles.

The canvas is a square array of brightness, and is changed in place. Positions `z` are x + iy.
A pixel's visibility runs from 0, where such a part hides the drops, to 1, where nothing does.
"""

from dataclasses import replace

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw
from scipy import ndimage, special

from napari_droptrack.outlines import geometry
from napari_droptrack.outlines.geometry import to_complex, to_points
from napari_droptrack.simulate.noise import (
    log_uniform,
    pixel_grid,
    random_direction,
    random_point,
    value_noise,
)
from napari_droptrack.simulate.rendering import appearances
from napari_droptrack.simulate.rendering.painting import shade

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


def rod(start: complex, direction: complex, half_width: float, length: float) -> np.ndarray:
    """Return the outline of a rectangle that runs from `start` in this direction."""
    side = 1j * half_width
    corners = np.array([-side, length - side, length + side, side])
    return geometry.resample([to_points(start + direction * corners)], 600)[0]


def fitting(
    tip: complex, direction: complex, half_width: float, size: int, rng: Generator
) -> np.ndarray:
    """Return the outline of a needle, nozzle or emitter, which leads from its tip out of view.

    Its tip is flat, chamfered, conical or bevelled, and it may widen in a step or a cone.
    """
    mouth = rng.choice([1, rng.uniform(0.6, 0.9), rng.uniform(0.05, 0.6)])
    taper = (1 - mouth) * log_uniform(rng, 0.5, 5)
    shoulder = taper + log_uniform(rng, 0.5, 8)
    widening = rng.choice([1, rng.uniform(1.3, 3)])
    along = np.array([0, taper, shoulder, shoulder + rng.uniform(0, 2), 2 * size / half_width + 16])
    side = along + 1j * np.array([mouth, 1, 1, widening, widening])
    corners = np.append(side.conj(), side[::-1])
    corners[0] -= rng.choice([0, 0, rng.uniform(1, 4)])  # the bevel
    return geometry.resample([to_points(tip + direction * half_width * corners)], 1200)[0]


def add_solid(canvas: np.ndarray, outline: np.ndarray, dark: float, rng: Generator) -> np.ndarray:
    """Paint an opaque part, with streaks along and across it. Return each pixel's visibility."""
    size, scale = len(canvas), 4
    mask = Image.new("L", (scale * size,) * 2)
    ImageDraw.Draw(mask).polygon((scale * (outline[:, ::-1] + 0.5) - 0.5).ravel().tolist(), 255)
    cover = np.array(mask.reduce(scale)) / 255
    edges = np.diff(to_complex(outline))
    axis = np.exp(0.25j * np.angle(np.mean(edges**4)))  # Most edges lie along or across this.
    pixels = pixel_grid(size) / axis
    log_shade = np.zeros_like(canvas)
    for offset in (pixels.real, pixels.imag):
        profile = value_noise(rng, (1, 3 * size), log_uniform(rng, 5, 60))[0]
        profile = np.tanh(profile * log_uniform(rng, 0.5, 5)) * rng.choice([0, rng.uniform(0, 0.9)])
        log_shade += np.interp(offset, np.arange(3 * size) - 1.5 * size, profile)
    for _ in range(rng.integers(4)):  # Bores and reflections show as ovals within the part.
        centre = rng.choice(pixels.ravel(), p=(cover.ravel() + 1e-9) / (cover + 1e-9).sum())
        offset = (pixels - centre) / log_uniform(rng, 4, 25)
        distance = np.hypot(offset.real, offset.imag * log_uniform(rng, 0.6, 1.6))
        log_shade += rng.uniform(-1.2, 0.6) * special.expit((1 - distance) * rng.uniform(4, 15))
    blur_px = rng.choice([0, 0, log_uniform(rng, 0.5, 4)])
    brightness = np.median(canvas) * np.minimum(dark * np.exp(log_shade), 1.2)
    canvas += ndimage.gaussian_filter(cover * (brightness - canvas), blur_px)
    return 1 - cover


def add_fitting(canvas: np.ndarray, rng: Generator) -> np.ndarray:
    """Add a needle, a nozzle or a block that reaches into view. Return each pixel's visibility."""
    size = len(canvas)
    direction = rng.choice([random_direction(rng), 1j ** rng.integers(4)], p=[0.3, 0.7])
    tip = size * (0.5 + 0.5j + direction * complex(rng.uniform(-0.1, 0.42), rng.normal(0, 0.12)))
    outline = fitting(tip, direction, log_uniform(rng, 3, 70), size, rng)
    return add_solid(canvas, outline, log_uniform(rng, 0.02, 0.5), rng)
