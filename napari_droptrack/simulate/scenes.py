"""Random synthetic micrographs with their true outlines: what the segmenter learns from."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from napari_droptrack.outlines import geometry
from napari_droptrack.simulate import clutter, layouts, looks
from napari_droptrack.simulate.shapes import log_uniform

SIZE = 256
TRUTH_POINTS = 64

# layout: its share of the scenes, then the shares of the imaging kinds within it
_IMAGING = (looks.bright_field, looks.shadowgraph, looks.fluorescence, looks.phase_field)
_MIX = {
    layouts.monolayer: (0.06, (0.62, 0.08, 0.3, 0)),
    layouts.packed: (0.12, (0.4, 0.05, 0.55, 0)),
    layouts.scattered: (0.17, (0.4, 0.2, 0.12, 0.28)),
    layouts.breaking: (0.1, (0.6, 0.17, 0.08, 0.15)),
    layouts.suspension: (0.27, (0.9, 0.07, 0.03, 0)),
    layouts.channel: (0.21, (0.85, 0.07, 0.08, 0)),
    layouts.empty: (0.07, (1, 0, 0, 0)),
}


@dataclass(frozen=True)
class Scene:
    picture: np.ndarray  # (SIZE, SIZE) uint8
    outlines: np.ndarray  # (n, TRUTH_POINTS, 2), whole even where hidden or cut
    clarity: np.ndarray  # 1 for a drop that anyone would outline, 0 for one too faint or blurred
    dark_edge: np.ndarray  # whether the picture brightens going outward across the outline


def render_scene(seed: int | tuple[int, ...]) -> Scene:
    rng = np.random.default_rng(seed)
    arrange = list(_MIX)[rng.choice(len(_MIX), p=[share for share, _ in _MIX.values()])]
    imaging = _IMAGING[rng.choice(len(_IMAGING), p=_MIX[arrange][1])]
    layout, look = arrange(rng, SIZE), imaging(rng)
    if imaging is looks.phase_field:
        return _simulation_field(layout, look, rng)

    deep = arrange is layouts.suspension and rng.random() < 0.75
    canvas = clutter.background(rng, SIZE, murky=deep and rng.random() < 0.6)
    if not layout.drops and rng.random() < 0.7:
        canvas = clutter.texture(rng, SIZE)
    roughness = np.std(canvas[3:] / canvas[:-3]) / 2  # the steps that the ground itself shows
    if layout.channel is not None:
        clutter.add_walls(canvas, layout.channel, rng)
        if look.rim_width < 0.2 and look.interior > 0.75 and rng.random() < 0.6:
            slope = [np.median(np.abs(g)) for g in np.gradient(layout.channel)]
            aligned = min(slope) < 0.1
            fade = rng.uniform(0.4, 1) * aligned
            look = replace(look, side_fade=fade, light_angle=np.arctan2(*slope))
    for jet in layout.jets:
        looks.paint(canvas, jet, look, rng)
    drops, defocus = _paint_drops(canvas, layout.drops, look, deep, rng)
    if rng.random() < (0.3 if look.emits else 0.6):
        clutter.add_dirt(canvas, rng)
    if rng.random() < 0.15:
        clutter.add_blotches(canvas, rng)
    smallest = min((geometry.radius(drop) for drop in layout.drops), default=10)
    softest = np.clip(0.22 * smallest, 1, 3.5)
    blur = rng.uniform(0.35, softest) if deep else log_uniform(rng, 0.3, softest)
    canvas = ndimage.gaussian_filter(canvas, blur)
    if rng.random() < 0.1:  # cameras sharpen
        canvas += rng.uniform(0, 1.5) * (canvas - ndimage.gaussian_filter(canvas, 1.5))
    shown = clutter.add_window(canvas, rng) if rng.random() < 0.2 else np.ones_like(canvas)
    if rng.random() < 0.12:
        clutter.add_lettering(canvas, rng)
    noise = log_uniform(rng, 0.001, 0.12 if look.emits else 0.04)
    scene = _with_truth(
        clutter.photograph(canvas, noise, rng),
        drops,
        np.hypot(defocus, blur),
        np.hypot(noise, roughness),
    )
    sharp = _ramp(defocus / (geometry.radius(scene.outlines) + 7), 0.16, 0.09)
    in_view = _ramp(_sample(shown, scene.outlines).mean(axis=1), 0.4, 0.7)
    return replace(scene, clarity=scene.clarity * sharp * in_view)


def _paint_drops(
    canvas: np.ndarray, hosts: list[np.ndarray], look: looks.Look, deep: bool, rng: Generator
) -> tuple[list[np.ndarray], np.ndarray]:
    """Paint drops and their cargo. Returns all the outlines, and the defocus of each in px."""
    variety = rng.uniform(0.2, 0.8) if deep else rng.uniform(0, 0.5 if look.emits else 0.3)
    depth_blur = log_uniform(rng, 1, 8) if deep else look.emits * rng.uniform(0, 1.2)
    # Diffraction gives every rim much the same width, while refraction scales it with the drop.
    scaling = rng.uniform(0, 0.8)
    typical = np.median([geometry.radius(host) for host in hosts]) if hosts else 1
    cargo_look = looks.fluorescence(rng) if look.emits else looks.bright_field(rng)
    if not look.emits and rng.random() < 0.4:
        cargo_look = looks.bead(rng)
    cargo_share = log_uniform(rng, 0.15, 0.6)
    cargo = rng.choice([1, 3, 12]) if rng.random() < 0.3 and len(hosts) < 70 else 0
    drops, defocus = [], []
    for host in hosts:
        radius = geometry.radius(host)
        own = replace(look, rim_width=look.rim_width * (typical / radius) ** scaling)
        blur = depth_blur * abs(rng.normal()) * rng.random() ** 0.5
        if deep and rng.random() < 0.15:
            blur = min((radius + 7) * rng.uniform(0.14, 0.4), 14)
        looks.paint(canvas, host, looks.vary(own, variety, rng), rng, blur)
        inner = layouts.inner_drops(host, cargo_share, cargo, rng) if cargo else []
        for drop in inner:
            looks.paint(canvas, drop, looks.vary(cargo_look, variety, rng), rng, blur)
        drops += [host, *inner]
        defocus += [blur] * (1 + len(inner))
    return drops, np.array(defocus)


def _simulation_field(layout: layouts.Layout, look: looks.Look, rng: Generator) -> Scene:
    canvas = np.ones((SIZE, SIZE))
    smallest = min(geometry.radius(drop) for drop in layout.drops)
    width = rng.uniform(0.4, np.clip(0.4 * smallest, 1.6, 6))
    for drop in layout.drops:
        looks.paint(canvas, drop, look, rng, width)
    level = (canvas - 1) / max(np.ptp(canvas), 1)
    picture = (255 * (level if rng.random() < 0.55 else 1 - level)).round().astype(np.uint8)
    return _with_truth(picture, layout.drops, np.full(len(layout.drops), width), 0.002)


def _with_truth(
    picture: np.ndarray, drops: list[np.ndarray], blur: np.ndarray, noise: float
) -> Scene:
    """Judge each drop by the step in brightness that the finished picture shows at its edge."""
    outlines = geometry.resample(drops, TRUTH_POINTS).astype(np.float32)
    reach = geometry.normals(outlines) * np.maximum(blur, 0.8)[:, None, None]
    steps = (_sample(picture, outlines + reach) - _sample(picture, outlines - reach)) / 255
    in_picture = (geometry.clip(outlines, picture.shape) == outlines).all(axis=2)
    step = (steps * in_picture).sum(axis=1) / np.maximum(in_picture.sum(axis=1), 1)
    middle = outlines.mean(axis=1, keepdims=True)
    core, rim = (
        _sample(picture, middle + k * (outlines - middle)).mean(axis=1) for k in (0.3, 0.85)
    )
    # A lit centre makes a faint rim plain to see.
    visible = np.maximum(np.abs(step), np.minimum((core - rim) / 500, 3 * step))
    evidence = visible * np.sqrt(geometry.perimeter(outlines)) / noise
    clarity = _ramp(visible, 0.004, 0.012) * _ramp(evidence, 3.5, 7)
    clarity *= _ramp(geometry.radius(outlines), 1.9, 2.6)
    return Scene(picture, outlines, clarity, step > 0)


def _sample(picture: np.ndarray, points: np.ndarray) -> np.ndarray:
    return ndimage.map_coordinates(picture, np.moveaxis(points, -1, 0), float, 1, "nearest")


def _ramp(value: np.ndarray, zero: float, one: float) -> np.ndarray:
    return np.clip((value - zero) / (one - zero), 0, 1)
