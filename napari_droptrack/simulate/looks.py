"""How an interface looks under each kind of imaging, as brightness against depth inside it."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from napari_droptrack.outlines import geometry
from napari_droptrack.simulate.shapes import log_uniform


@dataclass(frozen=True)
class Look:
    """Brightness is relative to the surroundings, and widths to the drop's half-width."""

    interior: float = 1.0
    rim: float = 0.3
    rim_width: float = 0.12
    rim_sharpness: float = 2.0
    dome: float = 0.0  # extra brightness towards the middle, as a lens or a thick drop gives
    spot: float = 0.0  # the lamp, seen through the centre
    inner_band: float = 0.0  # a fringe just inside the rim
    halo: float = 0.0  # and one just outside it
    relief: float = 0.0  # oblique light: one side brighter than the other
    light_angle: float = 0.0
    side_fade: float = 0.0  # how much of the rim vanishes where a slug wets the wall
    grain: float = 0.0
    contrast: float = 1.0
    emits: bool = False  # adds light instead of filtering it


def _sometimes(rng: Generator, chance: float, low: float, high: float) -> float:
    return rng.uniform(low, high) if rng.random() < chance else 0.0


def bright_field(rng: Generator) -> Look:
    rim = rng.uniform(0.02, 0.7)
    return Look(
        interior=max(rim + 0.1, 1 + _sometimes(rng, 0.7, -0.45, 0.3)),
        rim=rim,
        rim_width=log_uniform(rng, 0.03, 0.55),
        rim_sharpness=log_uniform(rng, 1, 5),
        dome=_sometimes(rng, 0.5, -0.15, 0.5),
        inner_band=_sometimes(rng, 0.45, -0.1, 0.5),
        halo=_sometimes(rng, 0.4, 0, 0.4) * (1 - rim),
        relief=_sometimes(rng, 0.4, 0, 0.7),
        light_angle=rng.uniform(0, 7),
        grain=_sometimes(rng, 0.3, 0, 0.15),
        contrast=rng.choice([1, log_uniform(rng, 0.15, 1)]),
    )


def bead(rng: Generator) -> Look:
    """Refracts so strongly that only its centre is lit."""
    interior, rim = rng.uniform(0.6, 1.4), rng.uniform(0.05, 0.5)
    return Look(interior, rim, rng.uniform(0.3, 0.7), rng.uniform(1.5, 4), halo=rng.uniform(0, 0.2))


def shadowgraph(rng: Generator) -> Look:
    dark = rng.uniform(0.02, 0.5)
    return Look(
        interior=dark,
        rim=dark,
        spot=_sometimes(rng, 0.5, 0.1, 1),
        halo=_sometimes(rng, 0.3, 0, 0.25),
        grain=_sometimes(rng, 0.3, 0, 0.5),
    )


def fluorescence(rng: Generator) -> Look:
    """Dyed drops (flat if confocal), a dyed interface, or dark-field rings."""
    if rng.random() < 0.25:
        interior, width = rng.uniform(1, 2.5), log_uniform(rng, 0.05, 0.3)
        return Look(
            interior, rim=4, rim_width=width, relief=_sometimes(rng, 0.4, 0, 0.5), emits=True
        )
    level = log_uniform(rng, 1.4, 6)
    dome, grain = _sometimes(rng, 0.55, 0, 1.5) * (level - 1), _sometimes(rng, 0.4, 0, 0.12)
    return Look(interior=level, rim=level, dome=dome, grain=grain, emits=True)


def phase_field(rng: Generator) -> Look:
    return Look(interior=5, rim=5, dome=_sometimes(rng, 0.3, -0.6, 0.6), emits=True)


def vary(look: Look, amount: float, rng: Generator) -> Look:
    """The same imaging, for another drop."""
    a, b, c, d, e, f, g = rng.normal(0, amount, 7)
    return replace(
        look,
        interior=look.interior * np.exp(0.25 * a),
        rim_width=min(look.rim_width * np.exp(0.7 * b), 0.65),
        contrast=look.contrast * np.exp(-abs(c) * 1.2),
        halo=look.halo * np.exp(d),
        dome=look.dome + 0.25 * e,
        relief=look.relief if look.emits else min(look.relief + 0.6 * abs(f), 1.2),
        light_angle=look.light_angle + (0 if look.side_fade else 3 * g),
    )


def shade(depth: np.ndarray, half_width: float, look: Look, rng: Generator) -> np.ndarray:
    """The relative change in brightness at pixels that lie `depth` px inside an interface."""
    width = max(look.rim_width * half_width, 0.9)
    within = np.clip(depth / half_width, 0, 1)
    inside = np.clip(depth + 0.5, 0, 1)
    rim = np.exp(-((np.maximum(depth, 0) / width) ** look.rim_sharpness))
    fringe = min(width, 0.15 * half_width + 0.5)
    body = look.interior + look.dome * np.sqrt(within * (2 - within))
    body += look.spot * np.exp(-(((1 - within) / 0.25) ** 2))
    if look.grain:
        grain = ndimage.gaussian_filter(rng.normal(size=depth.shape), log_uniform(rng, 0.6, 4))
        body *= 1 + look.grain * grain / grain.std()
    slope_y, slope_x = np.gradient(depth)
    lit = look.relief * (slope_x * np.cos(look.light_angle) + slope_y * np.sin(look.light_angle))
    body += 0.35 * lit * (1 - within)
    body += (look.inner_band + 0.5 * lit) * np.exp(-(((depth - width - fringe) / fringe) ** 2))
    change = body * (1 - rim) + (1 + (look.rim - 1) * (1 - lit)) * rim - 1
    halo = look.halo * np.exp(-(((depth + 0.5 * fringe) / (1.2 * fringe)) ** 2))
    change = look.contrast * (inside * change + (1 - inside) * halo)
    if look.side_fade:
        across = slope_x * np.cos(look.light_angle) + slope_y * np.sin(look.light_angle)
        change *= 1 - look.side_fade * np.minimum(np.abs(across), 1) ** 8 * (depth < 3 * width)
    return np.maximum(change, -0.99)


def paint(
    canvas: np.ndarray, outline: np.ndarray, look: Look, rng: Generator, blur: float = 0.0
) -> None:
    """Draw one drop into the canvas."""
    half_width = float(2 * geometry.signed_area(outline) / geometry.perimeter(outline))
    margin = 3 + 2.5 * blur + (0.4 * half_width if look.halo else 0)
    low = np.maximum(outline.min(axis=0) - margin, 0).astype(int)
    high = np.minimum(outline.max(axis=0) + margin + 1, canvas.shape).astype(int)
    if (high - low < 2).any():
        return
    pixels = np.indices(high - low, np.float32).reshape(2, -1).T
    depth = geometry.signed_depth((outline - low).astype(np.float32), pixels).reshape(high - low)
    change = shade(depth, half_width, look, rng)
    if blur > 0.3:
        change = ndimage.gaussian_filter(change, blur, mode="nearest", truncate=3)
    patch = canvas[low[0] : high[0], low[1] : high[1]]
    patch += change if look.emits else change * patch
