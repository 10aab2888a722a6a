"""Single synthetic droplets with cells, beads or a culture (cargo), to train the counter.

The canvas holds brightness, with a background of about 1. Positions on it are complex, x + iy,
and outlines are (n, 2) points of (y, x). The `_paint` and `_add` functions change it in place.
Reordering the random draws changes the droplet that each seed gives.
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
SHARE_WITH_CULTURE = 0.12
MIN_CULTURE_RADIUS_PX = 10  # In a smaller drop, it would look like a few cells.
MIN_CULTURE_SNR = 30.0  # A culture's pattern is unknown, so it needs more than a cell to be seen.
MIN_CULTURE_CONTRAST = 0.1  # This is the root mean square, where a cell's is at its peak.
_ATTEMPTS_PER_PARTICLE = 12
_PLACES_IN_CULTURE = 200
_COUNT_PROBABILITIES = np.array([40, 26, 14, 8, 5, 3, 2, 1, 1]) / 100  # Of 0, 1, 2, … particles.
_IMAGING_PROBABILITIES = {
    appearances.lens: 0.26,
    appearances.bright_field: 0.4,
    appearances.fluorescence: 0.14,
    appearances.shadowgraph: 0.08,
    appearances.front_lit: 0.08,
    appearances.dark_field: 0.04,
}
_OPAQUE = (appearances.shadowgraph, appearances.front_lit, appearances.dark_field)


class DropletWithContents(NamedTuple):
    picture: np.ndarray  # A square of float32, from 0 to 255.
    outline: np.ndarray  # It is slightly wrong, as a segmenter would find it.
    positions: np.ndarray  # The (y, x) of each cell or bead, or of many places within a culture.


def render_droplet_with_contents(seed: int | tuple[int, ...]) -> DropletWithContents:
    """Render the droplet of this seed, with up to eight cells or beads, or with a culture."""
    rng = np.random.default_rng(seed)
    radius = log_uniform(rng, 7, 40)
    shape = _random_shape(rng)
    size = int(2.4 * radius * np.abs(geometry.to_complex(shape)).max()) + 4
    centre = (size - 1) / 2 * (1 + 1j) + rng.uniform(0, 0.7) * random_direction(rng)
    coarse_shape = shape[::4]
    outline = shapes.place(coarse_shape, centre, radius, random_angle(rng))
    appearance, is_transparent = _random_appearance(rng)
    unevenness = uniform_or_zero(rng, 0.6, 0, 0.04)
    canvas = np.exp(unevenness * value_noise(rng, (size, size), 2 * radius))
    _paint_with_neighbours(canvas, outline, appearance, rng)

    noise = log_uniform(rng, 0.002, 0.05 if appearance.emits else 0.025) * np.quantile(canvas, 0.99)
    jpeg_quality = int(rng.uniform(25, 65)) if rng.random() < 0.1 else None
    # Texture within the drop and JPEG artefacts hide a cell just as noise does.
    texture = _texture_amplitude(canvas, centre, radius) if appearance.grain else 0.0
    effective_noise = np.hypot(noise, texture)
    if jpeg_quality is not None:
        jpeg_noise = 0.015 * canvas.max() * (1 - jpeg_quality / 100)
        effective_noise = np.hypot(effective_noise, jpeg_noise)
    count = rng.choice(len(_COUNT_PROBABILITIES), p=_COUNT_PROBABILITIES) if is_transparent else 0
    if is_transparent and radius > MIN_CULTURE_RADIUS_PX and rng.random() < SHARE_WITH_CULTURE:
        positions = _add_culture(canvas, outline, appearance, effective_noise, rng)
    else:
        positions = _add_cargo(canvas, outline, count, appearance, effective_noise, rng)
    _add_decoys(canvas, outline, appearance, rng)

    picture = _photograph(canvas, radius, noise, rng)
    if jpeg_quality is not None:
        picture = camera.compress_as_jpeg(picture, jpeg_quality)
    found_outline = _with_segmentation_error(outline, rng)
    return DropletWithContents(picture.astype(np.float32), found_outline, positions)


def _texture_amplitude(canvas: np.ndarray, centre: complex, radius: float) -> float:
    """Return how much the middle of the drop varies, on scales from a pixel to a cell."""
    detail = ndimage.gaussian_filter(canvas, 1) - ndimage.gaussian_filter(canvas, 0.25 * radius)
    in_middle = np.abs(pixel_grid(len(canvas)) - centre) < 0.4 * radius
    return 1.5 * detail[in_middle].std()


def _photograph(canvas: np.ndarray, radius: float, noise: float, rng: Generator) -> np.ndarray:
    """Return the canvas as a blurred, noisy 8-bit picture. A larger drop may be more blurred."""
    blur_px = log_uniform(rng, 0.3, 0.5 + 0.025 * radius)
    canvas = camera.focus(canvas, blur_px, rng)
    if rng.random() < 0.2:  # The sensor's rows differ in gain.
        canvas *= 1 + rng.uniform(0, 0.012) * rng.normal(size=(len(canvas), 1))
    canvas += noise * speckle(rng, canvas.shape, blur=rng.choice([0, 0, 0, 0.6]))
    brightest_level = rng.uniform(100, 270)  # Above 255, the picture saturates.
    return np.round(canvas / canvas.max() * brightest_level).clip(0, 255).astype(np.uint8)


def _random_shape(rng: Generator) -> np.ndarray:
    if rng.random() < 0.15:
        return shapes.slug(
            body=rng.uniform(0, 2), nose=rng.uniform(0.8, 1.4), tail=rng.uniform(0.5, 1)
        )
    ellipse = shapes.ellipse(1 + uniform_or_zero(rng, 0.4, 0, 0.3))
    return shapes.wobble(ellipse, rng.uniform(0, 0.02), rng)


def _random_appearance(rng: Generator) -> tuple[Appearance, bool]:
    """Return a random appearance, and whether one can see into such a drop."""
    kinds = list(_IMAGING_PROBABILITIES)
    imaging = kinds[rng.choice(len(kinds), p=list(_IMAGING_PROBABILITIES.values()))]
    appearance = imaging(rng)
    is_transparent = imaging not in _OPAQUE
    # In a clear drop that is lit from behind, more than a trace of grain is a culture.
    grain = appearance.grain / (10 if is_transparent and not appearance.emits else 3)
    return replace(appearance, grain=grain), is_transparent


def _paint_with_neighbours(
    canvas: np.ndarray, outline: np.ndarray, appearance: Appearance, rng: Generator
) -> None:
    """Paint the drop, and copies of it in some of the six places of a hexagonal packing."""
    background = canvas.copy()
    blur_px = uniform_or_zero(rng, 0.3, 0, 0.05) * geometry.radius(outline)
    paint(canvas, outline, appearance, rng, blur_px)
    outer_radius = np.linalg.norm(outline - geometry.centroid(outline), axis=1).max()
    # In a deep sample, other rims cross this one.
    overlap_radii = uniform_or_zero(rng, 0.12, 0.1, 0.9)
    first_direction = random_direction(rng)
    places = rng.permutation(6)
    neighbour_count = 2 if overlap_radii else rng.choice([0, 1, 3, 5])
    for place in places[:neighbour_count]:
        direction = first_direction * np.exp(1j * np.pi * place / 3)
        shift = direction * outer_radius * (rng.uniform(1.94, 2.1) - overlap_radii)
        neighbour = outline + np.array([shift.imag, shift.real])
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
    half_width = float(geometry.half_width(outline))
    crowding = max(count - 2, 1) ** 0.2  # Many particles must be smaller, to fit.
    typical_radius = log_uniform(rng, *CELL_RADIUS_RANGE) * half_width / crowding
    typical_radius = max(typical_radius, MIN_CELL_RADIUS_PX)
    if appearance.emits:
        kind = "glowing"
    else:
        kind = rng.choice(["cell", "bead", "solid"], p=[0.66, 0.2, 0.14])
    strength = log_uniform(rng, 0.03, 0.5) if kind == "cell" else log_uniform(rng, 0.15, 1)
    clear_share = 1 - _share_hidden_by_rim(appearance)
    positions: list[complex] = []
    for _ in range(_ATTEMPTS_PER_PARTICLE * count):
        radius = typical_radius * rng.uniform(0.85, 1.2)
        max_off_centre = max(clear_share - radius / half_width, 0.1)
        position = _random_position(ellipse, max_off_centre, rng)
        overlaps = any(abs(position - other) < 1.7 * radius for other in positions)
        # To break out when all are placed would skip random draws, and so change the picture.
        if len(positions) == count or overlaps:
            continue
        positions.append(position)
        offset = (pixel_grid(len(canvas)) - position) / radius
        change = _particle_contrast(kind, offset, radius, rng) * canvas
        min_gain = _min_visible_gain(change, canvas, effective_noise)
        gain = max(strength * rng.uniform(0.7, 1.3), min_gain)
        canvas += np.maximum(gain * change, -0.95 * canvas)  # No pixel turns quite black.
    return geometry.to_points(np.array(positions, complex))


def _add_culture(
    canvas: np.ndarray,
    outline: np.ndarray,
    appearance: Appearance,
    effective_noise: float,
    rng: Generator,
) -> np.ndarray:
    """Paint more cells than can be counted, such as bacteria, and return some of their places.

    They make the whole drop turbid, or have settled in a colony.
    """
    ellipse = ellipses.fit(outline)
    radius = float(geometry.half_width(outline))
    pixels = geometry.to_points(pixel_grid(len(canvas)).ravel())
    in_disc = geometry.to_complex(ellipses.to_unit(ellipse, pixels)).reshape(canvas.shape)
    reach = 1 - rng.uniform(0, 1) * _share_hidden_by_rim(appearance)
    cover = np.clip((reach - np.abs(in_disc)) * radius, 0, 1)
    if rng.random() < 0.3:
        centre = rng.uniform(0, 0.5) * reach * random_direction(rng)
        distance = np.abs(in_disc - centre) / (rng.uniform(0.45, 0.8) * reach)
        cover *= np.exp(-(distance ** rng.uniform(2, 6)))
    cell_px = log_uniform(rng, 0.55, 0.6 + 0.05 * radius)
    if appearance.emits or rng.random() < 0.4:  # The cells are few enough to show one by one.
        count = int(log_uniform(rng, 40, 400))
        seeds = np.bincount(rng.integers(canvas.size, size=count), minlength=canvas.size)
        pattern = seeds.reshape(canvas.shape) * (1.0 if appearance.emits else -1.0)
        pattern *= 1 - uniform_or_zero(rng, 0.5, 0, 1.6) * rng.random(canvas.shape)
    else:
        pattern = rng.normal(size=canvas.shape)
    # A phase object out of focus has a halo of the other sign.
    halo = uniform_or_zero(rng, 0.5, 0.3, 1) * ndimage.gaussian_filter(pattern, 2 * cell_px)
    texture = ndimage.gaussian_filter(pattern, cell_px) - (0 if appearance.emits else halo)
    change = cover * texture / texture.std() * canvas
    visible = np.linalg.norm(ndimage.gaussian_filter(change, max(0.8, radius / 30)))
    strength = log_uniform(rng, 0.2, 0.8) if appearance.emits else log_uniform(rng, 0.015, 0.2)
    for_contrast = MIN_CULTURE_CONTRAST * canvas.std() * np.linalg.norm(cover)
    gain = max(strength, MIN_CULTURE_SNR * effective_noise / visible, for_contrast / visible)
    canvas += np.maximum(gain * change, -0.95 * canvas)
    if not appearance.emits:
        canvas *= 1 - uniform_or_zero(rng, 0.7, 0, 0.4) * cover
    return rng.choice(pixels, _PLACES_IN_CULTURE, p=cover.ravel() / cover.sum())


def _share_hidden_by_rim(appearance: Appearance) -> float:
    """Return the share of the drop's half-width in which its rim would hide a particle."""
    if appearance.solid:
        return 0
    is_soft = appearance.rim_sharpness < 3
    return 0.6 * appearance.rim_width if is_soft else appearance.rim_width


def _random_position(ellipse: np.ndarray, max_off_centre: float, rng: Generator) -> complex:
    """Return a point at most this share of the way from the ellipse's centre to its edge."""
    off_centre = max_off_centre * rng.random() ** 0.45  # A power of 0.5 would cover it evenly.
    in_unit_disc = geometry.to_points(np.array([off_centre * random_direction(rng)]))
    return complex(geometry.to_complex(ellipses.from_unit(ellipse, in_unit_disc))[0])


def _min_visible_gain(change: np.ndarray, canvas: np.ndarray, noise: float) -> float:
    """Return the least factor on a particle's `change` of the canvas that lets it be seen."""
    signal = np.linalg.norm(ndimage.gaussian_filter(change, 0.8))
    gain_for_snr = MIN_MATCHED_FILTER_SNR * noise / signal
    gain_for_contrast = MIN_CELL_CONTRAST * canvas.std() / np.abs(change).max()
    return max(gain_for_snr, gain_for_contrast)


def _particle_contrast(
    kind: str, offset: np.ndarray, radius_px: float, rng: Generator
) -> np.ndarray:
    """Return the relative change in brightness that a particle makes at each pixel.

    `offset` is each pixel's position from the particle's centre, in the particle's radii.
    """
    offset = offset * random_direction(rng)  # This turns the particle at random.
    elongation = rng.uniform(0, 0.15)
    stretch = 1 + elongation if kind == "cell" else 1.0
    distance = np.hypot(offset.real * stretch, offset.imag / stretch)
    disc = np.clip((1 - distance) * radius_px + 0.5, 0, 1)  # The share of each pixel covered.
    if kind == "glowing":
        return ndimage.gaussian_filter(disc, rng.uniform(0, 0.4) * radius_px) * rng.uniform(1, 4)
    if kind == "solid":
        return -disc
    if kind == "bead":
        lit_centre = rng.uniform(0.7, 1.5) * np.exp(-((distance / rng.uniform(0.3, 0.7)) ** 3))
        return disc * (lit_centre - 1)
    # A cell is a weak lens: bright within a dark ring on one side of focus, and the reverse beyond.
    body_radius, body_sharpness = rng.uniform(0.6, 0.95), rng.uniform(2, 5)
    body = np.exp(-((distance / body_radius) ** body_sharpness))
    ring_width = max(rng.uniform(0.15, 0.4), 0.7 / radius_px)
    ring = np.exp(-(((distance - 1) / ring_width) ** 2))
    change = rng.uniform(0.15, 1) * body - uniform_or_zero(rng, 0.8, 0.1, 0.9) * ring
    graininess = uniform_or_zero(rng, 0.6, 0, 0.3)
    change += graininess * disc * speckle(rng, disc.shape, 0.25 * radius_px)
    side_light = uniform_or_zero(rng, 0.3, 0, 0.6)
    change += side_light * disc * offset.real
    defocus_px = uniform_or_zero(rng, 0.5, 0, 0.35) * radius_px
    change = ndimage.gaussian_filter(change, defocus_px)
    side_of_focus = rng.choice([1, -1], p=[0.8, 0.2])
    return change / np.abs(change).max() * side_of_focus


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
        width_px = rng.uniform(0.5, 0.7 + 0.025 * radius)
        contrast = log_uniform(rng, 0.05, 0.5) * rng.choice([-1, -1, 0.6])  # Most are dark.
        distance = np.abs(offsets_from_spot(0.1, 1))
        canvas *= 1 + contrast * np.exp(-((distance / width_px) ** 2))
    if rng.random() < 0.08:  # What lies behind or above the drop shows through it as a web.
        field = value_noise(rng, canvas.shape, rng.uniform(0.3, 0.8) * radius)
        web = np.exp(-((field / rng.uniform(0.1, 0.4)) ** 2))  # Its lines are the field's zeros.
        canvas *= 1 - log_uniform(rng, 0.01, 0.12) * web
    if rng.random() < 0.2:
        distance = np.abs(offsets_from_spot(0, 1))
        stain = np.exp(-((distance / (rng.uniform(0.15, 0.6) * radius)) ** 2))
        canvas *= 1 + rng.uniform(-0.025, 0.008) * stain
    clinging_count = rng.choice([0, 0, 0, 1, 2])
    if appearance.emits:
        return
    for _ in range(clinging_count):
        particle_radius = max(rng.uniform(0.06, 0.2) * radius, 1)
        kind = rng.choice(["bead", "bead", "solid"])
        # It stays on the rim, since farther in it would pass for cargo.
        innermost = 1 - 1.2 * particle_radius / radius - 0.5 * min(appearance.rim_width, 0.4)
        offset = offsets_from_spot(innermost, 1.15) / particle_radius
        canvas *= 1 + rng.uniform(0.2, 0.7) * _particle_contrast(kind, offset, particle_radius, rng)


def _with_segmentation_error(outline: np.ndarray, rng: Generator) -> np.ndarray:
    """Return the outline slightly shifted and scaled, as a segmenter would find it."""
    centre = geometry.centroid(outline)
    shift_sigma_px = rng.uniform(0, 0.025) * geometry.radius(outline)
    scaled = centre + (outline - centre) * rng.uniform(0.96, 1.04)
    shifted = scaled + rng.normal(0, shift_sigma_px, 2)
    return geometry.resample([shifted])[0]
