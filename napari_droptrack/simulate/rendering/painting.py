"""Paint a drop: its brightness as a function of depth inside its outline, plus reflections.

A pixel's depth is its distance inside the outline, and is negative outside. A `change` is relative
to the background: 0 leaves it as it is, and -1 is black. `Appearance` explains each effect.
"""

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from napari_droptrack.outlines import ellipses, geometry
from napari_droptrack.simulate.noise import log_uniform, speckle, value_noise
from napari_droptrack.simulate.rendering.appearances import Appearance, Glint


def paint(
    canvas: np.ndarray,
    outline: np.ndarray,
    appearance: Appearance,
    rng: Generator,
    blur: float = 0.0,
    sphere: np.ndarray | None = None,
    background: np.ndarray | None = None,
) -> None:
    """Paint one drop on the canvas, with a Gaussian blur of this many px.

    `sphere` is the outline that a flattened drop would have if it were free; its flat sides then
    get no rim. An opaque drop is painted over `background`, so that it hides the drops behind it.
    """
    half_width = float(geometry.half_width(outline))
    outer_glow = 0.4 if appearance.halo else 0  # In half-widths.
    if appearance.front_lit:
        outer_glow = 0.6
    margin = 3 + 2.5 * blur + half_width * outer_glow
    low = np.maximum(outline.min(axis=0) - margin, 0).astype(int)
    high = np.minimum(outline.max(axis=0) + margin + 1, canvas.shape).astype(int)
    if (high - low < 2).any():
        return
    box = np.s_[low[0] : high[0], low[1] : high[1]]
    shape = high - low
    pixels = np.indices(shape, float).reshape(2, -1).T

    def depth_in(body: np.ndarray) -> np.ndarray:
        return geometry.signed_depth(body - low, pixels).reshape(shape)

    depth = depth_in(outline)
    inside = np.clip(depth + 0.5, 0, 1)
    if sphere is None:
        change = shade(depth, half_width, appearance, rng)
    else:
        change = inside * shade(depth_in(sphere), half_width, appearance, rng)
    if appearance.glints:
        in_unit_disc = ellipses.to_unit(ellipses.fit(outline - low), pixels)
        position = geometry.to_complex(in_unit_disc).reshape(shape)
        side_light = _side_light(position, depth / half_width, inside, appearance)
        change += appearance.contrast * side_light
        mottle = np.expm1(appearance.mottle * value_noise(rng, depth.shape, 0.4 * half_width + 1))
        change += inside * (1 + change) * mottle
        change = ndimage.gaussian_filter(change, appearance.feather * half_width, truncate=2.5)
        glints = sum(_glint(position, glint) for glint in appearance.glints)
        change += appearance.contrast * inside * glints
        if appearance.feather:
            change += inside * (1 + change) * appearance.grain / 2 * speckle(rng, depth.shape, 0.8)
    if appearance.wrinkles:
        change += inside * appearance.wrinkles * _highlights(depth / half_width, half_width, rng)
    if appearance.folds and 6 < half_width < 0.96 * geometry.radius(outline):
        crease = value_noise(rng, depth.shape, 2 * half_width) / rng.uniform(0.08, 0.3)
        strength = appearance.contrast * inside * appearance.folds * rng.random()
        change += strength * _bell(crease, 1)
    change = np.maximum(change, -0.99)
    if blur > 0.3:
        change = ndimage.gaussian_filter(change, blur, mode="nearest", truncate=3)
    patch = canvas[box]
    if appearance.opaque and background is not None:
        patch += inside * (background[box] - patch)
    patch += change if appearance.emits else change * patch


def shade(
    depth: np.ndarray, half_width: float, appearance: Appearance, rng: Generator
) -> np.ndarray:
    """Return the relative change in brightness of pixels `depth` px inside an interface."""
    rim_px = max(appearance.rim_width * half_width, 0.9)
    relative_depth = np.clip(depth / half_width, 0, 1)
    inside = np.clip(depth + 0.5, 0, 1)
    rim = np.exp(-(np.clip(depth / rim_px, 0, 1000) ** appearance.rim_sharpness))
    if appearance.gaps:
        gaps = appearance.gaps * value_noise(rng, depth.shape, 0.5 * half_width + 1)
        rim *= np.clip(0.8 + gaps, 0.05, 1.1)
    body = appearance.interior + appearance.dome * np.sqrt(relative_depth * (2 - relative_depth))
    spot = np.exp(-(((1 - relative_depth) / appearance.spot_size) ** appearance.spot_sharpness))
    body += appearance.spot * spot
    if appearance.grain:
        body *= 1 + appearance.grain * speckle(rng, depth.shape, log_uniform(rng, 0.6, 4))

    slope_y, slope_x = np.gradient(depth)
    facing = slope_x * np.cos(appearance.light_angle) + slope_y * np.sin(appearance.light_angle)
    lit = appearance.relief * facing
    body += 0.35 * lit * (1 - relative_depth)
    fringe = min(rim_px, 0.15 * half_width + 0.5)  # The width of the bands beside the rim.
    inner_band = _bell(depth - rim_px - fringe, fringe)
    body += (appearance.inner_band + 0.5 * lit) * inner_band

    rim_brightness = 1 + (appearance.rim - 1) * (1 - lit)
    change = body * (1 - rim) + rim_brightness * rim - 1
    halo = appearance.halo * _bell(depth + 0.5 * fringe, 1.2 * fringe)
    change = appearance.contrast * (inside * change + (1 - inside) * halo)
    if appearance.side_fade:
        near_rim = depth < 3 * rim_px
        change *= 1 - appearance.side_fade * np.minimum(np.abs(facing), 1) ** 8 * near_rim
    return np.maximum(change, -0.99)


def _bell(distance: np.ndarray, width: float) -> np.ndarray:
    return np.exp(-((distance / width) ** 2))


def _side_light(
    position: np.ndarray, depth: np.ndarray, inside: np.ndarray, appearance: Appearance
) -> np.ndarray:
    """Return the caustic and the shadow of a lamp to one side. Lengths are in the drop's radii."""
    away = (position * np.exp(-1j * appearance.light_angle)).real
    far_side = np.clip(away / (np.abs(position) + 1e-6), 0, 1) ** appearance.caustic_focus
    crescent = appearance.caustic * far_side * np.exp(-((depth / appearance.rim_width) ** 2) / 2)
    shadow = appearance.shadow * far_side * _bell(depth, 0.25)
    return inside * (appearance.tilt * away + crescent) - (1 - inside) * shadow


def _glint(position: np.ndarray, glint: Glint) -> np.ndarray:
    """Return the brightness of one reflection at these positions in the unit disc."""
    offset = (position - glint.place) * np.exp(-1j * np.angle(1j * glint.place))
    reach = np.abs(offset.real / glint.half_sides.real) ** glint.squareness
    reach += np.abs(offset.imag / glint.half_sides.imag) ** glint.squareness
    return glint.brightness * np.exp(-(np.minimum(reach, 9) ** 2))


def _highlights(depth: np.ndarray, half_width: float, rng: Generator) -> np.ndarray:
    """Return the light that passes where a rippled surface is level, or glances off its folds."""
    relative_depth = np.clip(depth, 0, 1)
    ripples = value_noise(rng, depth.shape, half_width * rng.uniform(0.35, 0.9))
    ripples += rng.uniform(0, 0.3) * value_noise(rng, depth.shape, 0.2 * half_width + 1)
    height = np.sqrt(relative_depth * (2 - relative_depth)) * (
        1 + rng.uniform(0.05, 0.25) * ripples
    )
    height = ndimage.gaussian_filter(height, 0.04 * half_width + 0.5)
    slope = half_width * np.hypot(*np.gradient(height))
    folds = np.cos(rng.uniform(3, 12) * height + 1.5 * ripples) ** rng.choice([2, 4, 8])
    folds *= np.clip(value_noise(rng, depth.shape, 0.5 * half_width) + 0.3, 0, 1.5)
    through = _bell(slope, rng.uniform(0.15, 0.6))
    light = through + rng.uniform(0.1, 0.6) * folds
    return light * np.clip(rng.uniform(4, 14) * relative_depth, 0, 1)
