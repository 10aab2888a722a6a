"""Paint a drop: its brightness as a function of depth inside its outline, plus reflections.

A pixel's depth is its distance inside the outline, and is negative outside. A `change` is relative
to the background: 0 leaves it as it is, and -1 is black. `Appearance` explains each effect.
`inside` is the share of each pixel that the drop covers. All these are arrays over the drop's box.
"""

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from napari_droptrack.outlines import ellipses, geometry
from napari_droptrack.simulate.noise import log_uniform, speckle, value_noise
from napari_droptrack.simulate.rendering.appearances import Appearance, Glint

_DARKEST_CHANGE = -0.99  # No drop is quite black.
_MIN_BLUR_PX = 0.3  # A smaller blur is not worth applying.


def paint(
    canvas: np.ndarray,
    outline: np.ndarray,
    appearance: Appearance,
    rng: Generator,
    blur: float = 0.0,
    sphere: np.ndarray | None = None,
    background: np.ndarray | None = None,
) -> None:
    """Paint one drop on the canvas, in place, with a Gaussian blur of this many px.

    `sphere` is the outline that a flattened drop would have if it were free; its flat sides then
    get no rim. An opaque drop is painted over `background`, so that it hides the drops behind it.
    """
    half_width = float(geometry.half_width(outline))
    outer_glow = 0.4 if appearance.halo else 0  # In half-widths.
    if appearance.front_lit:
        outer_glow = 2.4 * appearance.shadow_width
    margin = 3 + 2.5 * blur + half_width * outer_glow
    low = np.maximum(outline.min(axis=0) - margin, 0).astype(int)
    high = np.minimum(outline.max(axis=0) + margin + 1, canvas.shape).astype(int)
    if (high - low < 2).any():  # The drop is off the canvas.
        return
    box = np.s_[low[0] : high[0], low[1] : high[1]]
    shape = high - low
    pixels = np.indices(shape, float).reshape(2, -1).T

    def depth_in(body: np.ndarray) -> np.ndarray:
        return geometry.signed_depth(body - low, pixels).reshape(shape)

    depth = depth_in(outline)
    inside = _coverage(depth)
    if sphere is None:
        change = shade(depth, half_width, appearance, rng)
    else:
        change = inside * shade(depth_in(sphere), half_width, appearance, rng)
    if appearance.glints:
        in_unit_disc = ellipses.to_unit(ellipses.fit(outline - low), pixels)
        position = geometry.to_complex(in_unit_disc).reshape(shape)
        change = _with_reflections(change, position, depth, half_width, appearance, rng)
    if appearance.wrinkles:
        change += inside * appearance.wrinkles * _highlights(depth, half_width, rng)
    # Only a large drop that is not round has folds. A disc's half-width equals its radius.
    if appearance.folds and 6 < half_width < 0.96 * geometry.radius(outline):
        field = value_noise(rng, depth.shape, 2 * half_width)
        creases = _bell(field, width=rng.uniform(0.08, 0.3))  # They follow the field's zeros.
        strength = appearance.contrast * inside * appearance.folds * rng.random()
        change += strength * creases
    change = np.maximum(change, _DARKEST_CHANGE)
    if blur > _MIN_BLUR_PX:
        change = ndimage.gaussian_filter(change, blur, mode="nearest", truncate=3)
    if appearance.opaque and background is not None:
        canvas[box] += inside * (background[box] - canvas[box])
    canvas[box] += change if appearance.emits else change * canvas[box]


def shade(
    depth: np.ndarray, half_width: float, appearance: Appearance, rng: Generator
) -> np.ndarray:
    """Return the relative change in brightness of pixels `depth` px inside an interface."""
    rim_px = max(appearance.rim_width * half_width, 0.9)
    relative_depth = np.clip(depth / half_width, 0, 1)
    inside = _coverage(depth)
    # Each pixel's brightness is a blend of the rim's, with this weight, and the body's.
    rim_weight = np.exp(-(np.clip(depth / rim_px, 0, 1000) ** appearance.rim_sharpness))
    if appearance.gaps:
        gaps = appearance.gaps * value_noise(rng, depth.shape, 0.5 * half_width + 1)
        rim_weight *= np.clip(0.8 + gaps, 0.05, 1.1)
    body = appearance.interior + appearance.dome * _dome(relative_depth)
    spot = np.exp(-(((1 - relative_depth) / appearance.spot_size) ** appearance.spot_sharpness))
    body += appearance.spot * spot
    if appearance.grain:
        body *= 1 + appearance.grain * speckle(rng, depth.shape, log_uniform(rng, 0.6, 4))

    slope_y, slope_x = np.gradient(depth)
    # This is 1 where light enters the drop head on, and -1 on the far side.
    facing = slope_x * np.cos(appearance.light_angle) + slope_y * np.sin(appearance.light_angle)
    lit = appearance.relief * facing
    body += 0.35 * lit * (1 - relative_depth)
    fringe = min(rim_px, 0.15 * half_width + 0.5)  # The width of the bands beside the rim.
    inner_band = _bell(depth - rim_px - fringe, fringe)
    body += (appearance.inner_band + 0.5 * lit) * inner_band

    rim_brightness = 1 + (appearance.rim - 1) * (1 - lit)
    change = body * (1 - rim_weight) + rim_brightness * rim_weight - 1
    halo = appearance.halo * _bell(depth + 0.5 * fringe, 1.2 * fringe)
    change = appearance.contrast * (inside * change + (1 - inside) * halo)
    if appearance.side_fade:
        near_rim = depth < 3 * rim_px
        faces_wall = np.minimum(np.abs(facing), 1) ** 8  # The walls lie square to the light.
        change *= 1 - appearance.side_fade * faces_wall * near_rim
    return np.maximum(change, _DARKEST_CHANGE)


def _coverage(depth: np.ndarray) -> np.ndarray:
    """Return the share of each pixel that lies inside the outline."""
    return np.clip(depth + 0.5, 0, 1)


def _dome(relative_depth: np.ndarray) -> np.ndarray:
    """Return the height of a unit hemisphere, this far in from its edge."""
    return np.sqrt(relative_depth * (2 - relative_depth))


def _bell(distance: np.ndarray, width: float) -> np.ndarray:
    return np.exp(-((distance / width) ** 2))


def _with_reflections(
    change: np.ndarray,
    position: np.ndarray,
    depth: np.ndarray,
    half_width: float,
    appearance: Appearance,
    rng: Generator,
) -> np.ndarray:
    """Return the change with a lamp's side light, mottle and glints added.

    `position` is each pixel's x + iy, in the coordinates in which the drop is the unit disc.
    """
    inside = _coverage(depth)
    side_light = _side_light(position, depth / half_width, inside, appearance)
    change = change + appearance.contrast * side_light
    mottle = np.expm1(appearance.mottle * value_noise(rng, depth.shape, 0.4 * half_width + 1))
    change += inside * (1 + change) * mottle
    change = ndimage.gaussian_filter(change, appearance.feather * half_width, truncate=2.5)
    glints = sum(_glint(position, glint) for glint in appearance.glints)
    change += appearance.contrast * inside * glints
    if appearance.feather:  # Feathering has blurred the grain away, so some is put back.
        change += inside * (1 + change) * appearance.grain / 2 * speckle(rng, depth.shape, 0.8)
    return change


def _side_light(
    position: np.ndarray, relative_depth: np.ndarray, inside: np.ndarray, appearance: Appearance
) -> np.ndarray:
    """Return the caustic and the shadow of a lamp to one side. Lengths are in the drop's radii."""
    along_light = (position * np.exp(-1j * appearance.light_angle)).real
    cosine_to_light = along_light / (np.abs(position) + 1e-6)
    far_side = np.clip(cosine_to_light, 0, 1) ** appearance.caustic_focus
    near_edge = np.exp(-((relative_depth / appearance.rim_width) ** 2) / 2)
    crescent = appearance.caustic * far_side * near_edge
    shadow = appearance.shadow * far_side * _bell(relative_depth, appearance.shadow_width)
    return inside * (appearance.tilt * along_light + crescent) - (1 - inside) * shadow


def _glint(position: np.ndarray, glint: Glint) -> np.ndarray:
    """Return the brightness of one reflection at these positions in the unit disc."""
    # The glint is a superellipse whose real axis lies across the line to the drop's centre.
    across_angle = np.angle(1j * glint.place)
    offset = (position - glint.place) * np.exp(-1j * across_angle)
    superellipse = np.abs(offset.real / glint.half_sides.real) ** glint.squareness
    superellipse += np.abs(offset.imag / glint.half_sides.imag) ** glint.squareness
    return glint.brightness * np.exp(-(np.minimum(superellipse, 9) ** 2))


def _highlights(depth: np.ndarray, half_width: float, rng: Generator) -> np.ndarray:
    """Return the light that passes where a rippled surface is level, or glances off its folds."""
    relative_depth = np.clip(depth / half_width, 0, 1)
    ripples = value_noise(rng, depth.shape, half_width * rng.uniform(0.35, 0.9))
    ripples += rng.uniform(0, 0.3) * value_noise(rng, depth.shape, 0.2 * half_width + 1)
    height = _dome(relative_depth) * (1 + rng.uniform(0.05, 0.25) * ripples)
    height = ndimage.gaussian_filter(height, 0.04 * half_width + 0.5)
    slope = half_width * np.hypot(*np.gradient(height))
    # The folds are contour lines of the height, which show only in patches.
    fold_phase = rng.uniform(3, 12) * height + 1.5 * ripples
    folds = np.cos(fold_phase) ** rng.choice([2, 4, 8])
    folds *= np.clip(value_noise(rng, depth.shape, 0.5 * half_width) + 0.3, 0, 1.5)
    transmitted = _bell(slope, rng.uniform(0.15, 0.6))
    light = transmitted + rng.uniform(0.1, 0.6) * folds
    fade_at_edge = np.clip(rng.uniform(4, 14) * relative_depth, 0, 1)
    return light * fade_at_edge
