"""Random synthetic micrographs with their true outlines, on which the segmenter is trained.

A layout says where the drops lie, and an appearance how they look. They are painted on a canvas of
brightness, which the camera turns into a picture. A drop's clarity says how well it can be seen.
Reordering the random draws, here or in `rendering`, changes the scene that each seed gives.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.random import Generator
from scipy import ndimage
from skimage.measure import label, regionprops

from napari_droptrack.outlines import geometry
from napari_droptrack.simulate.noise import log_uniform, speckle
from napari_droptrack.simulate.rendering import (
    appearances,
    camera,
    channels,
    clutter,
    layouts,
    packs,
    rig,
)
from napari_droptrack.simulate.rendering.appearances import Appearance
from napari_droptrack.simulate.rendering.layouts import Layout
from napari_droptrack.simulate.rendering.painting import paint

SIZE = 256  # A scene's side in px.
TRUTH_POINTS = 64  # The number of points in a true outline.

_IMAGING = (
    appearances.bright_field,
    appearances.shadowgraph,
    appearances.fluorescence,
    appearances.dark_field,
    appearances.phase_field,
    appearances.front_lit,
    appearances.wrinkled,
)
# How often each layout is drawn under each of those kinds of imaging.
_LAYOUT_WEIGHTS: dict[Callable[[Generator, int], Layout], tuple[int, ...]] = {
    packs.monolayer: (28, 5, 12, 4, 0, 3, 0),
    packs.packed: (85, 5, 35, 10, 0, 0, 0),
    layouts.scattered: (55, 70, 12, 14, 22, 8, 4),
    layouts.fizzing: (6, 8, 3, 38, 0, 0, 0),
    layouts.breaking: (32, 8, 4, 6, 8, 0, 0),
    layouts.suspension: (250, 10, 4, 8, 0, 0, 0),
    packs.condensate: (4, 3, 0, 0, 0, 75, 0),
    packs.adhering: (32, 13, 3, 2, 0, 0, 0),
    layouts.close_up: (22, 22, 3, 2, 0, 3, 2),
    layouts.churning: (5, 3, 0, 6, 0, 0, 50),
    layouts.empty: (52, 0, 0, 0, 0, 0, 0),
    channels.train: (130, 10, 8, 2, 0, 0, 0),
    channels.along_wall: (34, 12, 0, 0, 0, 0, 4),
}


@dataclass(frozen=True)
class Scene:
    picture: np.ndarray  # uint8. It is SIZE × SIZE if rendered, and may be smaller if real.
    outlines: np.ndarray  # (n, TRUTH_POINTS, 2). They are whole even where hidden or cut.
    clarity: np.ndarray  # From 0 for a drop too faint or blurred to see, to 1 for a clear one.
    dark_edge: np.ndarray  # Whether the picture brightens going outward across each outline.
    # Rows of (y, x, radius) for round things that are not drops.
    decoys: np.ndarray = field(default_factory=lambda: np.empty((0, 3)))
    unknown: np.ndarray | None = None  # In a real picture, the pixels that nobody has reviewed.


def render_scene(seed: int | tuple[int, ...]) -> Scene:
    """Render the scene of this seed, with a random layout, imaging, clutter and camera."""
    rng = np.random.default_rng(seed)
    weights = np.ravel(list(_LAYOUT_WEIGHTS.values()))
    row, column = divmod(rng.choice(len(weights), p=weights / weights.sum()), len(_IMAGING))
    arrange = list(_LAYOUT_WEIGHTS)[row]
    imaging = _IMAGING[column]
    layout = arrange(rng, SIZE)
    appearance = imaging(rng)
    if imaging is appearances.phase_field:
        return _render_phase_field(layout, appearance, rng)
    if arrange is layouts.breaking:  # A thick rim would make a necked drop look like two.
        appearance = replace(appearance, rim_width=min(appearance.rim_width, 0.28), spot=0)

    is_deep = arrange is layouts.suspension and rng.random() < 0.75  # Drops differ in focus.
    canvas = _random_background(layout, appearance, is_deep, rng)
    roughness = np.std(canvas[3:] / canvas[:-3]) / 2  # The background's texture acts as noise.
    if layout.within_walls is not None:
        rig.add_walls(canvas, layout.within_walls, rng)
        appearance = _fade_rim_at_walls(appearance, layout.within_walls, rng)
    drops, defocus = _paint_drops(canvas, layout, appearance, is_deep, rng)
    visibility = _add_clutter(canvas, layout, appearance, rng)

    smallest = min((geometry.radius(drop) for drop in layout.drops), default=10)
    softest = np.clip(0.22 * smallest, 1, 3.5)
    blur = rng.uniform(0.35, softest) if is_deep else log_uniform(rng, 0.3, softest)
    canvas = camera.focus(canvas, blur, rng)
    if rng.random() < 0.07:
        visibility *= rig.add_lettering(canvas, rng)
    decoys = _round_decoys(visibility < 0.3)
    if rng.random() < 0.13:
        visibility *= rig.add_window(canvas, rng)
    noise = log_uniform(rng, 0.001, 0.12 if appearance.emits else 0.04)
    picture = camera.photograph(canvas, noise, appearance, rng)

    scene = _scene_with_truth(picture, drops, np.hypot(defocus, blur), np.hypot(noise, roughness))
    radius = geometry.radius(scene.outlines)
    clarity = scene.clarity
    if appearance.front_lit or appearance.wrinkles:  # Shading shows these, even with no edge.
        within = np.hstack([_shrink(scene.outlines, scale) for scale in (0.3, 0.6, 0.9)])
        shading = _ramp(_sample(picture, within).std(axis=1) / 255, 0.01, 0.025)
        clarity = np.maximum(clarity, shading) * _ramp(radius, 2.3, 3.5)
    # A solid disc can still be measured when a thin rim would be blurred away.
    lost_at, sharp_at = (0.26, 0.17) if appearance.solid else (0.15, 0.08)
    sharp = _ramp(defocus / (radius + 7), lost_at, sharp_at)
    in_view = _ramp(_sample(visibility, scene.outlines).mean(axis=1), 0.4, 0.7)
    return replace(scene, clarity=clarity * sharp * in_view, decoys=decoys)


def _round_decoys(covered: np.ndarray) -> np.ndarray:
    """Return (y, x, radius) of the bolts and the loops of letters, which resemble drops."""
    loops = regionprops(label(ndimage.binary_fill_holes(covered) & ~covered))
    heads = [r for r in regionprops(label(covered)) if r.solidity > 0.9 and r.eccentricity < 0.5]
    rows = [(*r.centroid, 0.75 * r.equivalent_diameter_area + 1) for r in loops if r.area > 3]
    rows += [(*r.centroid, r.equivalent_diameter_area / 2) for r in heads if r.area > 100]
    return np.reshape(rows, (-1, 3))


def _random_background(
    layout: Layout, appearance: Appearance, is_deep: bool, rng: Generator
) -> np.ndarray:
    if not layout.drops and rng.random() < 0.45:
        return clutter.texture(rng, SIZE)
    canvas = clutter.background(rng, SIZE, murky=is_deep and rng.random() < 0.65)
    if appearance.front_lit:  # The surface is rough, under a mist of drops too small to outline.
        canvas *= np.exp(rng.uniform(0, 0.12) * speckle(rng, canvas.shape, rng.uniform(0.5, 2)))
        for _ in range(rng.integers(3)):
            clutter.add_dust(canvas, rng, strongest=0.9)
    return canvas


def _fade_rim_at_walls(appearance: Appearance, channel: np.ndarray, rng: Generator) -> Appearance:
    """Return an appearance whose thin rim may vanish where it lies along a wall."""
    if appearance.rim_width > 0.2 or appearance.interior < 0.75 or rng.random() > 0.6:
        return appearance
    slope_y, slope_x = np.median(np.abs(np.gradient(channel)), axis=(1, 2))
    follows_an_axis = min(slope_y, slope_x) < 0.1
    fade = rng.uniform(0.4, 1)
    normal = np.arctan2(slope_y, slope_x)
    return replace(appearance, side_fade=fade if follows_an_axis else 0.0, light_angle=normal)


def _add_clutter(
    canvas: np.ndarray, layout: Layout, appearance: Appearance, rng: Generator
) -> np.ndarray:
    """Add things that are not drops, more often in empty scenes. Return each pixel's visibility."""
    visibility = np.ones_like(canvas)
    clutter_factor = 1.0 if layout.drops else 3.0
    if appearance.front_lit:
        clutter_factor = 0.4
    for chance, add in (
        (0.25 if appearance.emits else 0.5, clutter.add_dirt),
        (0.13 * clutter_factor, clutter.add_dust),
        (0.07 * clutter_factor, clutter.add_stains),
        (0.15, clutter.add_blotches),
        (0.12 * clutter_factor, camera.add_vignette),
    ):
        if rng.random() < chance:
            add(canvas, rng)
    if rng.random() < 0.1 * clutter_factor:
        camera.add_glow(canvas, rng, None)
    if layout.drops and rng.random() < (0.5 if layout.solids else 0.06):
        drop = max(layout.drops, key=geometry.radius)
        centre = complex(geometry.to_complex(geometry.centroid(drop)))
        camera.add_glow(canvas, rng, (centre, float(geometry.radius(drop))))
    if rng.random() < 0.04 * clutter_factor**1.5:
        visibility *= rig.add_bolts(canvas, rng)
    if rng.random() < 0.09 * clutter_factor**1.5:
        visibility *= rig.add_lettering(canvas, rng)
    return visibility


def _paint_drops(
    canvas: np.ndarray, layout: Layout, appearance: Appearance, is_deep: bool, rng: Generator
) -> tuple[list[np.ndarray], np.ndarray]:
    """Paint the drops and their contents. Return all the outlines, and their defocus in px."""
    hosts = layout.drops
    background = canvas.copy()
    for jet in layout.jets:
        paint(canvas, jet, appearance, rng)
    for solid in layout.solids:
        dark = rng.choice([appearance.rim if appearance.rim < 1 else 0.3, rng.uniform(0.02, 0.4)])
        paint(canvas, solid, Appearance(interior=dark, rim=dark), rng)
    variety = rng.uniform(0.2, 0.8) if is_deep else rng.uniform(0, 0.6 if appearance.emits else 0.3)
    depth_blur = log_uniform(rng, 1, 8) if is_deep else rng.uniform(0, 1.2)
    if not is_deep and not appearance.solid:
        depth_blur = 0.0
    # Diffraction gives every rim much the same width, while refraction scales it with the drop.
    scaling = 0 if appearance.front_lit else rng.uniform(0, 0.8)
    typical = np.median([geometry.radius(host) for host in hosts]) if hosts else 1

    cargo_imaging = appearances.fluorescence if appearance.emits else appearances.bright_field
    cargo_appearance = cargo_imaging(rng)
    if not appearance.emits and rng.random() < 0.4:
        cargo_appearance = appearances.bead(rng)
    cargo_share = log_uniform(rng, 0.1, 0.6)
    has_highlights = appearance.front_lit or appearance.spot or appearance.glints
    is_transparent = appearance.interior + appearance.dome > 0.4 and not has_highlights
    max_cargo = 0
    if is_transparent and rng.random() < 0.3 and len(hosts) < 70:
        max_cargo = rng.choice([1, 3, 12])
    if is_transparent and typical > 30 and len(hosts) < 12 and rng.random() < 0.3:
        max_cargo = 200  # The drops are crammed with cells.
        cargo_share = rng.uniform(0.06, 0.16)
        thin_rim = min(appearance.rim_width, log_uniform(rng, 0.015, 0.15))
        appearance = replace(appearance, rim_width=thin_rim)

    drops = []
    defocus = []
    for index, host in enumerate(hosts):
        radius = geometry.radius(host)
        scaled = replace(
            appearance,
            rim_width=appearance.rim_width * (typical / radius) ** scaling,
            contrast=appearance.contrast * min(radius / 7, 1) ** appearance.fading,
        )
        blur = depth_blur * abs(rng.normal()) * rng.random() ** 0.5
        if is_deep and rng.random() < 0.18:
            blur = min((radius + 7) * rng.uniform(0.12, 0.35), 14)
        sphere = layout.spheres[index] if layout.spheres else None
        paint(canvas, host, appearances.vary(scaled, variety, rng), rng, blur, sphere, background)
        inner = layouts.inner_drops(host, cargo_share, max_cargo, rng) if max_cargo else []
        for drop in inner:
            paint(canvas, drop, appearances.vary(cargo_appearance, variety, rng), rng, blur)
        drops += [host, *inner]
        defocus += [blur] * (1 + len(inner))
    for film in layout.films:
        paint(canvas, film, appearances.film(rng), rng, rng.uniform(0, 1.5))
    return drops, np.array(defocus)


def _render_phase_field(layout: Layout, appearance: Appearance, rng: Generator) -> Scene:
    """Render the drops as a slice through a phase field, with no optics or noise."""
    canvas = np.ones((SIZE, SIZE))
    smallest = min(geometry.radius(drop) for drop in layout.drops)
    width = rng.uniform(0.4, np.clip(0.4 * smallest, 1.6, 6))
    for drop in layout.drops:
        paint(canvas, drop, appearance, rng, width)
    level = (canvas - 1) / max(np.ptp(canvas), 1)
    picture = (255 * (level if rng.random() < 0.55 else 1 - level)).round().astype(np.uint8)
    return _scene_with_truth(picture, layout.drops, np.full(len(layout.drops), width), 0.002)


def _scene_with_truth(
    picture: np.ndarray, drops: list[np.ndarray], blur: np.ndarray, noise: float
) -> Scene:
    """Return the scene, with each drop's clarity judged by the step in brightness at its edge."""
    outlines = geometry.resample(drops, TRUTH_POINTS).astype(np.float32)
    reach = geometry.normals(outlines) * np.maximum(blur, 0.8)[:, None, None]
    steps = (_sample(picture, outlines + reach) - _sample(picture, outlines - reach)) / 255
    in_picture = geometry.in_view(outlines, picture.shape)
    step = (steps * in_picture).sum(axis=1) / np.maximum(in_picture.sum(axis=1), 1)
    core = _sample(picture, _shrink(outlines, 0.3)).mean(axis=1)
    rim = _sample(picture, _shrink(outlines, 0.85)).mean(axis=1)
    # A lit centre makes a faint rim plain to see.
    visible = np.maximum(np.abs(step), np.minimum((core - rim) / 500, 3 * step))
    evidence = visible * np.sqrt(geometry.perimeter(outlines)) / noise
    clarity = _ramp(visible, 0.004, 0.012) * _ramp(evidence, 3.5, 7)
    # Dirt is dark, so a bright drop can be told from it at a smaller size.
    radius = geometry.radius(outlines)
    clarity *= _ramp(np.where(step < 0, radius + 0.8, radius), 1.9, 2.6)
    return Scene(picture, outlines, clarity, step > 0)


def _shrink(outlines: np.ndarray, scale: float) -> np.ndarray:
    middle = outlines.mean(axis=1, keepdims=True)
    return middle + scale * (outlines - middle)


def _sample(picture: np.ndarray, points: np.ndarray) -> np.ndarray:
    coordinates = np.moveaxis(points, -1, 0)
    return ndimage.map_coordinates(picture, coordinates, output=float, order=1, mode="nearest")


def _ramp(value: np.ndarray, zero: float, one: float) -> np.ndarray:
    """Map `zero` to 0 and `one` to 1 linearly, and clip to that range."""
    return np.clip((value - zero) / (one - zero), 0, 1)
