"""Draw a drop: brightness against depth inside its outline, and the marks that lamps leave."""

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from napari_droptrack.outlines import ellipses, geometry
from napari_droptrack.simulate.looks import Glint, Look
from napari_droptrack.simulate.noise import clouds, log_uniform, speckle


def paint(
    canvas: np.ndarray,
    outline: np.ndarray,
    look: Look,
    rng: Generator,
    blur: float = 0.0,
    sphere: np.ndarray | None = None,
    ground: np.ndarray | None = None,
) -> None:
    """A drop cut from a `sphere` has no rim on its facets. An opaque one shows the `ground`."""
    half_width = float(2 * geometry.signed_area(outline) / geometry.perimeter(outline))
    margin = 3 + 2.5 * blur + half_width * (0.6 if look.front_lit else 0.4 * bool(look.halo))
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
        change = shade(depth, half_width, look, rng)
    else:
        change = inside * shade(depth_in(sphere), half_width, look, rng)
    if look.glints:
        unit = ellipses.to_unit(ellipses.fit(outline - low), pixels)
        place = geometry.to_complex(unit).reshape(shape)
        change += look.contrast * _side_light(place, depth / half_width, inside, look)
        mottle = np.expm1(look.mottle * clouds(rng, depth.shape, 0.4 * half_width + 1))
        change += inside * (1 + change) * mottle
        change = ndimage.gaussian_filter(change, look.feather * half_width, truncate=2.5)
        change += look.contrast * inside * sum(_glint(place, glint) for glint in look.glints)
        if look.feather:
            change += inside * (1 + change) * look.grain / 2 * speckle(rng, depth.shape, 0.8)
    if look.wrinkles:
        change += inside * look.wrinkles * _highlights(depth / half_width, half_width, rng)
    if look.folds and half_width > 6 and half_width < 0.96 * geometry.radius(outline):
        crease = clouds(rng, depth.shape, 2 * half_width) / rng.uniform(0.08, 0.3)
        change += look.contrast * inside * look.folds * rng.random() * np.exp(-(crease**2))
    change = np.maximum(change, -0.99)
    if blur > 0.3:
        change = ndimage.gaussian_filter(change, blur, mode="nearest", truncate=3)
    patch = canvas[box]
    if look.opaque and ground is not None:
        patch += inside * (ground[box] - patch)
    patch += change if look.emits else change * patch


def shade(depth: np.ndarray, half_width: float, look: Look, rng: Generator) -> np.ndarray:
    """The relative change in brightness at pixels that lie `depth` px inside an interface."""
    width = max(look.rim_width * half_width, 0.9)
    within = np.clip(depth / half_width, 0, 1)
    inside = np.clip(depth + 0.5, 0, 1)
    rim = np.exp(-(np.clip(depth / width, 0, 1000) ** look.rim_sharpness))
    if look.gaps:
        rim *= np.clip(0.8 + look.gaps * clouds(rng, depth.shape, 0.5 * half_width + 1), 0.05, 1.1)
    fringe = min(width, 0.15 * half_width + 0.5)
    body = look.interior + look.dome * np.sqrt(within * (2 - within))
    body += look.spot * np.exp(-(((1 - within) / look.spot_size) ** look.spot_sharpness))
    if look.grain:
        body *= 1 + look.grain * speckle(rng, depth.shape, log_uniform(rng, 0.6, 4))
    slope_y, slope_x = np.gradient(depth)
    facing = slope_x * np.cos(look.light_angle) + slope_y * np.sin(look.light_angle)
    lit = look.relief * facing
    body += 0.35 * lit * (1 - within)
    body += (look.inner_band + 0.5 * lit) * np.exp(-(((depth - width - fringe) / fringe) ** 2))
    change = body * (1 - rim) + (1 + (look.rim - 1) * (1 - lit)) * rim - 1
    halo = look.halo * np.exp(-(((depth + 0.5 * fringe) / (1.2 * fringe)) ** 2))
    change = look.contrast * (inside * change + (1 - inside) * halo)
    if look.side_fade:
        change *= 1 - look.side_fade * np.minimum(np.abs(facing), 1) ** 8 * (depth < 3 * width)
    return np.maximum(change, -0.99)


def _side_light(place: np.ndarray, depth: np.ndarray, inside: np.ndarray, look: Look) -> np.ndarray:
    """The crescent and the shadow. Lengths are in the frame where the drop is the unit disc."""
    away = (place * np.exp(-1j * look.light_angle)).real
    far_side = np.clip(away / (np.abs(place) + 1e-6), 0, 1) ** look.caustic_focus
    crescent = look.caustic * far_side * np.exp(-((depth / look.rim_width) ** 2) / 2)
    shadow = look.shadow * far_side * np.exp(-((depth / 0.25) ** 2))
    return inside * (look.tilt * away + crescent) - (1 - inside) * shadow


def _glint(place: np.ndarray, glint: Glint) -> np.ndarray:
    offset = (place - glint.place) * np.exp(-1j * np.angle(1j * glint.place))
    reach = np.abs(offset.real / glint.half_sides.real) ** glint.squareness
    reach += np.abs(offset.imag / glint.half_sides.imag) ** glint.squareness
    return glint.brightness * np.exp(-(np.minimum(reach, 9) ** 2))


def _highlights(depth: np.ndarray, half_width: float, rng: Generator) -> np.ndarray:
    """Light passes where the rippled surface is level, and glances off it along folds."""
    within = np.clip(depth, 0, 1)
    ripples = clouds(rng, depth.shape, half_width * rng.uniform(0.35, 0.9))
    ripples += rng.uniform(0, 0.3) * clouds(rng, depth.shape, 0.2 * half_width + 1)
    height = np.sqrt(within * (2 - within)) * (1 + rng.uniform(0.05, 0.25) * ripples)
    height = ndimage.gaussian_filter(height, 0.04 * half_width + 0.5)
    slope = half_width * np.hypot(*np.gradient(height))
    folds = np.cos(rng.uniform(3, 12) * height + 1.5 * ripples) ** rng.choice([2, 4, 8])
    folds *= np.clip(clouds(rng, depth.shape, 0.5 * half_width) + 0.3, 0, 1.5)
    through = np.exp(-((slope / rng.uniform(0.15, 0.6)) ** 2))
    return (through + rng.uniform(0.1, 0.6) * folds) * np.clip(rng.uniform(4, 14) * within, 0, 1)
