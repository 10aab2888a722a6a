"""Single synthetic droplets with cells or beads (cargo) and dirt, to train the counting network.

The canvas holds brightness, with a background of about 1. Positions on it are complex, x + iy.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from napari_droptrack.outlines import ellipses, geometry
from napari_droptrack.simulate import shapes
from napari_droptrack.simulate.noise import (
    log_uniform,
    pixel_grid,
    random_angle,
    random_direction,
    speckle,
    uniform_or_zero,
    value_noise,
)
from napari_droptrack.simulate.rendering import appearances, camera
from napari_droptrack.simulate.rendering.appearances import Appearance
from napari_droptrack.simulate.rendering.painting import paint

CELL_RADIUS_RANGE = (0.09, 0.33)  # These are in radii of the droplet.
MIN_CELL_RADIUS_PX = 1.5
MIN_CELL_CONTRAST = 0.2  # This is relative to the standard deviation of the picture.
MIN_MATCHED_FILTER_SNR = 12.0  # Every cell is made at least this easy to detect.
_COUNT_PROBABILITIES = np.array([40, 26, 14, 8, 5, 3, 2, 1, 1]) / 100
_TRANSPARENT = (appearances.lens, appearances.bright_field, appearances.fluorescence)
_OPAQUE = (appearances.shadowgraph, appearances.front_lit, appearances.dark_field)


class DropletWithContents(NamedTuple):
    picture: np.ndarray
    outline: np.ndarray
    positions: np.ndarray  # The (y, x) of each cell or bead that it holds.


def render_droplet_with_contents(seed: int | tuple[int, ...]) -> DropletWithContents:
    """Render the droplet of this seed, with from none to eight cells or beads in it."""
    rng = np.random.default_rng(seed)
    radius = log_uniform(rng, 7, 40)
    shape = _random_shape(rng)
    size = int(2.4 * radius * np.abs(geometry.to_complex(shape)).max()) + 4
    centre = (size - 1) / 2 * (1 + 1j) + rng.uniform(0, 0.7) * random_direction(rng)
    outline = shapes.place(shape[::4], centre, radius, random_angle(rng))
    appearance, is_transparent = _random_appearance(rng)
    canvas = np.exp(uniform_or_zero(rng, 0.6, 0, 0.04) * value_noise(rng, (size, size), 2 * radius))
    _paint_with_neighbours(canvas, outline, appearance, rng)

    noise = log_uniform(rng, 0.002, 0.05 if appearance.emits else 0.025) * np.quantile(canvas, 0.99)
    # Whatever else varies within the drop hides a cell as noise does.
    detail = ndimage.gaussian_filter(canvas, 1) - ndimage.gaussian_filter(canvas, 0.25 * radius)
    middle = np.abs(pixel_grid(size) - centre) < 0.4 * radius
    texture = 1.5 * detail[middle].std() if appearance.grain else 0.0
    effective_noise = np.hypot(noise, texture)
    quality = int(uniform_or_zero(rng, 0.3, 25, 92))  # The JPEG quality, or 0 for none.
    if quality:
        effective_noise = np.hypot(effective_noise, 0.015 * canvas.max() * (1 - quality / 100))
    count = rng.choice(len(_COUNT_PROBABILITIES), p=_COUNT_PROBABILITIES) if is_transparent else 0
    positions = _add_cargo(canvas, outline, count, appearance, effective_noise, rng)
    _add_decoys(canvas, outline, appearance, rng)

    canvas = camera.focus(canvas, log_uniform(rng, 0.3, 0.5 + 0.025 * radius), rng)
    if rng.random() < 0.2:  # The sensor's rows differ in gain.
        canvas *= 1 + rng.uniform(0, 0.012) * rng.normal(size=(size, 1))
    canvas += noise * speckle(rng, canvas.shape, rng.choice([0, 0, 0, 0.6]))
    white = rng.uniform(100, 270)
    picture = np.round(canvas / canvas.max() * white).clip(0, 255).astype(np.uint8)
    if quality:
        picture = camera.compress_as_jpeg(picture, quality)
    found_outline = _add_segmentation_error(outline, rng)
    return DropletWithContents(picture.astype(np.float32), found_outline, positions)


def _random_shape(rng: Generator) -> np.ndarray:
    if rng.random() < 0.15:
        return shapes.slug(rng.uniform(0, 2), rng.uniform(0.8, 1.4), rng.uniform(0.5, 1))
    ellipse = shapes.ellipse(1 + uniform_or_zero(rng, 0.4, 0, 0.3))
    return shapes.wobble(ellipse, rng.uniform(0, 0.02), rng)


def _random_appearance(rng: Generator) -> tuple[Appearance, bool]:
    """Return a random appearance, and whether one can see into such a drop."""
    kinds = (*_TRANSPARENT, *_OPAQUE)
    imaging = kinds[rng.choice(len(kinds), p=[0.26, 0.4, 0.14, 0.08, 0.08, 0.04])]
    appearance = imaging(rng)
    return replace(appearance, grain=appearance.grain / 3), imaging not in _OPAQUE


def _paint_with_neighbours(
    canvas: np.ndarray, outline: np.ndarray, appearance: Appearance, rng: Generator
) -> None:
    background = canvas.copy()
    blur = uniform_or_zero(rng, 0.3, 0, 0.05) * geometry.radius(outline)
    paint(canvas, outline, appearance, rng, blur)
    centre = geometry.centroid(outline)
    reach = np.linalg.norm(outline - centre, axis=1).max()
    overlap = uniform_or_zero(rng, 0.12, 0.1, 0.9)  # In a deep sample, other rims cross this one.
    first = random_direction(rng)
    sixths = rng.permutation(6)
    neighbour_count = 2 if overlap else rng.choice([0, 1, 3, 5])
    for sixth in sixths[:neighbour_count]:
        direction = first * np.exp(1j * np.pi * sixth / 3)
        away = direction * reach * (rng.uniform(1.94, 2.1) - overlap)
        neighbour = outline + np.array([away.imag, away.real])
        paint(canvas, neighbour, appearance, rng, background=background)


def _add_cargo(
    canvas: np.ndarray,
    outline: np.ndarray,
    count: int,
    appearance: Appearance,
    effective_noise: float,
    rng: Generator,
) -> np.ndarray:
    """Paint up to `count` particles of one kind and similar size, and return their positions."""
    ellipse = ellipses.fit(outline)
    radius = float(geometry.half_width(outline))
    crowding = max(count - 2, 1) ** 0.2
    typical_size = max(log_uniform(rng, *CELL_RADIUS_RANGE) * radius / crowding, MIN_CELL_RADIUS_PX)
    if appearance.emits:
        kind = "glowing"
    else:
        kind = rng.choice(["cell", "bead", "solid"], p=[0.66, 0.2, 0.14])
    strength = log_uniform(rng, 0.03, 0.5) if kind == "cell" else log_uniform(rng, 0.15, 1)
    # No particle is put where the rim would hide it.
    hidden = 0 if appearance.solid else appearance.rim_width
    if appearance.rim_sharpness < 3:
        hidden *= 0.6
    positions: list[complex] = []
    for _ in range(12 * count):
        size = typical_size * rng.uniform(0.85, 1.2)
        reach = max(1 - hidden - size / radius, 0.1) * rng.random() ** 0.45
        in_unit_disc = geometry.to_points(np.array([reach * random_direction(rng)]))
        spot = ellipses.from_unit(ellipse, in_unit_disc)
        position = complex(geometry.to_complex(spot)[0])
        overlaps = any(abs(position - other) < 1.7 * size for other in positions)
        if len(positions) == count or overlaps:
            continue
        positions.append(position)
        offset = (pixel_grid(len(canvas)) - position) / size
        change = _particle_contrast(kind, offset, size, rng) * canvas
        signal = np.linalg.norm(ndimage.gaussian_filter(change, 0.8))
        min_gain = MIN_MATCHED_FILTER_SNR * effective_noise / signal
        min_gain = max(min_gain, MIN_CELL_CONTRAST * canvas.std() / np.abs(change).max())
        gain = max(strength * rng.uniform(0.7, 1.3), min_gain)
        canvas += np.maximum(gain * change, -0.95 * canvas)
    return geometry.to_points(np.array(positions, complex))


def _particle_contrast(kind: str, offset: np.ndarray, size: float, rng: Generator) -> np.ndarray:
    """Return a particle's relative change in brightness. `offset` is from its centre, in radii."""
    offset = offset * random_direction(rng)
    elongation = rng.uniform(0, 0.15)
    oval = 1 + elongation if kind == "cell" else 1.0
    distance = np.hypot(offset.real * oval, offset.imag / oval)
    disc = np.clip((1 - distance) * size + 0.5, 0, 1)
    if kind == "glowing":
        return ndimage.gaussian_filter(disc, rng.uniform(0, 0.4) * size) * rng.uniform(1, 4)
    if kind == "solid":
        return -disc
    if kind == "bead":
        lit_centre = rng.uniform(0.7, 1.5) * np.exp(-((distance / rng.uniform(0.3, 0.7)) ** 3))
        return disc * (lit_centre - 1)
    # A cell is a weak lens: bright within a dark ring on one side of focus, and the reverse beyond.
    body = np.exp(-((distance / rng.uniform(0.6, 0.95)) ** rng.uniform(2, 5)))
    ring = np.exp(-(((distance - 1) / max(rng.uniform(0.15, 0.4), 0.7 / size)) ** 2))
    change = rng.uniform(0.15, 1) * body - uniform_or_zero(rng, 0.8, 0.1, 0.9) * ring
    change += uniform_or_zero(rng, 0.6, 0, 0.3) * disc * speckle(rng, disc.shape, 0.25 * size)
    change += uniform_or_zero(rng, 0.3, 0, 0.6) * disc * offset.real
    change = ndimage.gaussian_filter(change, uniform_or_zero(rng, 0.5, 0, 0.35) * size)
    return change / np.abs(change).max() * rng.choice([1, -1], p=[0.8, 0.2])


def _add_decoys(
    canvas: np.ndarray, outline: np.ndarray, appearance: Appearance, rng: Generator
) -> None:
    """Add dust, faint stains, and the satellites and dirt that cling to a drop's outside."""
    centre = complex(geometry.to_complex(geometry.centroid(outline)))
    radius = float(geometry.radius(outline))
    grid = pixel_grid(len(canvas))

    def offsets_from_spot(low: float, high: float) -> np.ndarray:
        """Return each pixel's offset from a random spot this many radii from the centre."""
        rim = rng.choice(geometry.to_complex(outline))
        return grid - (centre + rng.uniform(low, high) * (rim - centre))

    for _ in range(rng.choice([0, 0, 0, 1, 1, 3])):  # These are specks of dust.
        width = rng.uniform(0.5, 0.7 + 0.025 * radius)
        depth = log_uniform(rng, 0.05, 0.5) * rng.choice([-1, -1, 0.6])
        canvas *= 1 + depth * np.exp(-((np.abs(offsets_from_spot(0.1, 1)) / width) ** 2))
    if rng.random() < 0.08:  # What lies behind or above the drop shows through it as a web.
        web = value_noise(rng, canvas.shape, rng.uniform(0.3, 0.8) * radius) / rng.uniform(0.1, 0.4)
        canvas *= 1 - log_uniform(rng, 0.01, 0.12) * np.exp(-(web**2))
    if rng.random() < 0.2:
        distance = np.abs(offsets_from_spot(0, 1))
        stain = np.exp(-((distance / (rng.uniform(0.15, 0.6) * radius)) ** 2))
        canvas *= 1 + rng.uniform(-0.025, 0.008) * stain
    clinging_count = rng.choice([0, 0, 0, 1, 2])
    if appearance.emits:
        return
    for _ in range(clinging_count):
        size = max(rng.uniform(0.06, 0.2) * radius, 1)
        kind = rng.choice(["bead", "bead", "solid"])
        innermost = 1 - 1.2 * size / radius - 0.5 * min(appearance.rim_width, 0.4)
        offset = offsets_from_spot(innermost, 1.15) / size
        canvas *= 1 + rng.uniform(0.2, 0.7) * _particle_contrast(kind, offset, size, rng)


def _add_segmentation_error(outline: np.ndarray, rng: Generator) -> np.ndarray:
    """Return the outline slightly shifted and scaled, as a segmenter would find it."""
    centre = geometry.centroid(outline)
    error = rng.uniform(0, 0.025) * geometry.radius(outline)
    near = centre + (outline - centre) * rng.uniform(0.96, 1.04) + rng.normal(0, error, 2)
    return geometry.resample([near])[0]
