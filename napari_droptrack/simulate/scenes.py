"""Random synthetic micrographs with their true outlines, on which the segmenter is trained.

A layout says where the drops lie, and an appearance how they look. They are painted, in place, on
a canvas of brightness, which the camera turns into a picture. A drop's clarity says how well it can
be seen, and a pixel's visibility is 0 where the apparatus hides it and 1 where nothing does.
In a deep sample, drops lie at different distances from the plane of focus.
Reordering the random draws, here or in `rendering`, changes the scene that each seed gives.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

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
_DEFOCUS_ALLOWANCE_PX = 7  # A drop's defocus is judged against its radius plus this.

_IMAGING = (
    appearances.bright_field,
    appearances.shadowgraph,
    appearances.fluorescence,
    appearances.dark_field,
    appearances.phase_field,
    appearances.front_lit,
    appearances.wrinkled,
)
# The relative chance of each layout (a row) under each kind of imaging (a column, as in _IMAGING).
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


class _Cargo(NamedTuple):
    """The cells, beads or inner drops that the drops of a scene hold."""

    appearance: Appearance
    radius_share: float  # Their radius, as a share of their host's half-width.
    max_count: int  # The most that one host holds.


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

    is_deep = arrange is layouts.suspension and rng.random() < 0.75
    canvas = _random_background(layout, appearance, is_deep, rng)
    # The background's texture acts as noise. It is measured between rows 3 px apart.
    roughness = np.std(canvas[3:] / canvas[:-3]) / 2
    if layout.within_walls is not None:
        rig.add_walls(canvas, layout.within_walls, rng)
        appearance = _fade_rim_at_walls(appearance, layout.within_walls, rng)
    drops, defocus = _paint_drops(canvas, layout, appearance, is_deep, rng)
    visibility = _add_clutter(canvas, layout, appearance, rng)

    smallest_radius = min((geometry.radius(drop) for drop in layout.drops), default=10)
    max_blur_px = np.clip(0.22 * smallest_radius, 1, 3.5)
    blur = rng.uniform(0.35, max_blur_px) if is_deep else log_uniform(rng, 0.3, max_blur_px)
    canvas = camera.focus(canvas, blur, rng)
    if rng.random() < 0.07:  # A caption is stamped on after the lens, and so stays sharp.
        visibility *= rig.add_lettering(canvas, rng)
    decoys = _round_decoys(visibility < 0.3)
    if rng.random() < 0.13:
        visibility *= rig.add_window(canvas, rng)
    noise = log_uniform(rng, 0.001, 0.12 if appearance.emits else 0.04)
    picture = camera.photograph(canvas, noise, appearance, rng)

    scene = _scene_with_truth(picture, drops, np.hypot(defocus, blur), np.hypot(noise, roughness))
    clarity = _final_clarity(scene, appearance, defocus, visibility)
    return replace(scene, clarity=clarity, decoys=decoys)


def _final_clarity(
    scene: Scene, appearance: Appearance, defocus: np.ndarray, visibility: np.ndarray
) -> np.ndarray:
    """Return each drop's clarity, raised by its shading and lowered by defocus and by cover."""
    radius = geometry.radius(scene.outlines)
    clarity = scene.clarity
    if appearance.front_lit or appearance.wrinkles:  # Shading shows these, even with no edge.
        inner_points = np.hstack([_shrink(scene.outlines, scale) for scale in (0.3, 0.6, 0.9)])
        shading = _sample(scene.picture, inner_points).std(axis=1) / 255
        clarity_by_shading = _ramp(shading, zero=0.01, one=0.025)
        clarity = np.maximum(clarity, clarity_by_shading) * _ramp(radius, zero=2.3, one=3.5)
    # A solid disc can still be measured when a thin rim would be blurred away.
    lost_at, sharp_at = (0.26, 0.17) if appearance.solid else (0.15, 0.08)
    sharp = _ramp(defocus / (radius + _DEFOCUS_ALLOWANCE_PX), zero=lost_at, one=sharp_at)
    uncovered = _ramp(_sample(visibility, scene.outlines).mean(axis=1), zero=0.4, one=0.7)
    return clarity * sharp * uncovered


def _round_decoys(covered: np.ndarray) -> np.ndarray:
    """Return (y, x, radius) of the bolts and the loops of letters, which resemble drops."""
    rows = []
    holes = ndimage.binary_fill_holes(covered) & ~covered
    for hole in regionprops(label(holes)):
        if hole.area > 3:
            radius_with_stroke = 0.75 * hole.equivalent_diameter_area + 1
            rows.append((*hole.centroid, radius_with_stroke))
    for part in regionprops(label(covered)):
        is_bolt_head = part.solidity > 0.9 and part.eccentricity < 0.5 and part.area > 100
        if is_bolt_head:
            rows.append((*part.centroid, part.equivalent_diameter_area / 2))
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


def _fade_rim_at_walls(
    appearance: Appearance, within_walls: np.ndarray, rng: Generator
) -> Appearance:
    """Return an appearance whose thin rim may vanish where it lies along a wall."""
    if appearance.rim_width > 0.2 or appearance.interior < 0.75 or rng.random() > 0.6:
        return appearance
    # The distance from the walls rises along their normal.
    normal_y, normal_x = np.median(np.abs(np.gradient(within_walls)), axis=(1, 2))
    follows_an_axis = min(normal_y, normal_x) < 0.1
    fade = rng.uniform(0.4, 1)
    # A rim fades where it faces the light, so the light is aimed across the channel.
    across = np.arctan2(normal_y, normal_x)
    return replace(appearance, side_fade=fade if follows_an_axis else 0.0, light_angle=across)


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
        camera.add_glow(canvas, rng, around=None)
    if layout.drops and rng.random() < (0.5 if layout.solids else 0.06):
        drop = max(layout.drops, key=geometry.radius)
        centre = complex(geometry.to_complex(geometry.centroid(drop)))
        camera.add_glow(canvas, rng, around=(centre, float(geometry.radius(drop))))
    if rng.random() < 0.04 * clutter_factor**1.5:
        visibility *= rig.add_bolts(canvas, rng)
    if rng.random() < 0.09 * clutter_factor**1.5:
        visibility *= rig.add_lettering(canvas, rng)
    return visibility


def _paint_drops(
    canvas: np.ndarray, layout: Layout, appearance: Appearance, is_deep: bool, rng: Generator
) -> tuple[list[np.ndarray], np.ndarray]:
    """Paint the drops and their contents. Return all the outlines, and their defocus in px."""
    hosts = layout.drops  # A host is a drop that may hold cargo.
    background = canvas.copy()
    for jet in layout.jets:
        paint(canvas, jet, appearance, rng)
    for solid in layout.solids:
        dark_rim = appearance.rim if appearance.rim < 1 else 0.3
        brightness = rng.choice([dark_rim, rng.uniform(0.02, 0.4)])
        paint(canvas, solid, Appearance(interior=brightness, rim=brightness), rng)
    # `variety` is how much the drops differ in appearance.
    if is_deep:
        variety = rng.uniform(0.2, 0.8)
        typical_defocus = log_uniform(rng, 1, 8)
    else:
        variety = rng.uniform(0, 0.6 if appearance.emits else 0.3)
        slight_defocus = rng.uniform(0, 1.2)
        typical_defocus = slight_defocus if appearance.solid else 0.0
    # At 0 a rim scales with its drop, as by refraction. At 1 all are as wide, as by diffraction.
    rim_exponent = 0 if appearance.front_lit else rng.uniform(0, 0.8)
    typical_radius = float(np.median([geometry.radius(host) for host in hosts])) if hosts else 1

    has_highlights = appearance.front_lit or appearance.spot or appearance.glints
    is_transparent = appearance.interior + appearance.dome > 0.4 and not has_highlights
    cargo = _random_cargo(appearance, is_transparent, len(hosts), rng)
    if is_transparent and typical_radius > 30 and len(hosts) < 12 and rng.random() < 0.3:
        # These few large drops are crammed with cells.
        cargo = _Cargo(cargo.appearance, radius_share=rng.uniform(0.06, 0.16), max_count=200)
        thin_rim = min(appearance.rim_width, log_uniform(rng, 0.015, 0.15))
        appearance = replace(appearance, rim_width=thin_rim)

    drops = []
    defocus = []
    for index, host in enumerate(hosts):
        radius = geometry.radius(host)
        scaled = replace(
            appearance,
            rim_width=appearance.rim_width * (typical_radius / radius) ** rim_exponent,
            contrast=appearance.contrast * min(radius / 7, 1) ** appearance.fading,
        )
        blur = typical_defocus * abs(rng.normal()) * rng.random() ** 0.5
        if is_deep and rng.random() < 0.18:  # This drop is far out of focus.
            blur = min((radius + _DEFOCUS_ALLOWANCE_PX) * rng.uniform(0.12, 0.35), 14)
        sphere = layout.spheres[index] if layout.spheres else None
        paint(canvas, host, appearances.vary(scaled, variety, rng), rng, blur, sphere, background)
        contents = []
        if cargo.max_count:
            contents = layouts.inner_drops(host, cargo.radius_share, cargo.max_count, rng)
        for drop in contents:
            paint(canvas, drop, appearances.vary(cargo.appearance, variety, rng), rng, blur)
        drops += [host, *contents]
        defocus += [blur] * (1 + len(contents))
    for film in layout.films:
        paint(canvas, film, appearances.film(rng), rng, rng.uniform(0, 1.5))
    return drops, np.array(defocus)


def _random_cargo(
    host_appearance: Appearance, is_transparent: bool, host_count: int, rng: Generator
) -> _Cargo:
    """Return the cargo of a scene. In most scenes its `max_count` is 0."""
    imaging = appearances.fluorescence if host_appearance.emits else appearances.bright_field
    appearance = imaging(rng)
    if not host_appearance.emits and rng.random() < 0.4:
        appearance = appearances.bead(rng)
    radius_share = log_uniform(rng, 0.1, 0.6)
    has_cargo = is_transparent and rng.random() < 0.3 and host_count < 70
    return _Cargo(appearance, radius_share, max_count=rng.choice([1, 3, 12]) if has_cargo else 0)


def _render_phase_field(layout: Layout, appearance: Appearance, rng: Generator) -> Scene:
    """Render the drops as a slice through a phase field, with no optics or noise."""
    canvas = np.ones((SIZE, SIZE))
    smallest_radius = min(geometry.radius(drop) for drop in layout.drops)
    interface_px = rng.uniform(0.4, np.clip(0.4 * smallest_radius, 1.6, 6))
    for drop in layout.drops:
        paint(canvas, drop, appearance, rng, blur=interface_px)
    phase = (canvas - 1) / max(np.ptp(canvas), 1)
    picture = (255 * (phase if rng.random() < 0.55 else 1 - phase)).round().astype(np.uint8)
    blur = np.full(len(layout.drops), interface_px)
    return _scene_with_truth(picture, layout.drops, blur, noise=0.002)


def _scene_with_truth(
    picture: np.ndarray, drops: list[np.ndarray], blur: np.ndarray, noise: float
) -> Scene:
    """Return the scene, with each drop's clarity judged by the step in brightness at its edge.

    `blur` is in px, for each drop. `noise` and the contrasts here are shares of the full scale.
    """
    outlines = geometry.resample(drops, TRUTH_POINTS).astype(np.float32)
    step = _outward_step(picture, outlines, blur)
    # A lit centre makes a faint rim plain to see, and counts for about half its contrast.
    core_level = _sample(picture, _shrink(outlines, 0.3)).mean(axis=1)
    rim_level = _sample(picture, _shrink(outlines, 0.85)).mean(axis=1)
    lit_centre = np.minimum((core_level - rim_level) / 500, 3 * step)
    contrast = np.maximum(np.abs(step), lit_centre)
    signal_to_noise = contrast * np.sqrt(geometry.perimeter(outlines)) / noise
    clarity = _ramp(contrast, zero=0.004, one=0.012) * _ramp(signal_to_noise, zero=3.5, one=7)
    # Dirt is dark, so a bright drop can be told from it at a smaller size.
    radius = geometry.radius(outlines)
    is_bright = step < 0
    clarity *= _ramp(np.where(is_bright, radius + 0.8, radius), zero=1.9, one=2.6)
    return Scene(picture, outlines, clarity, dark_edge=step > 0)


def _outward_step(picture: np.ndarray, outlines: np.ndarray, blur: np.ndarray) -> np.ndarray:
    """Return the mean rise in brightness going out across each outline, where it is in view."""
    outward = geometry.normals(outlines) * np.maximum(blur, 0.8)[:, None, None]
    steps = (_sample(picture, outlines + outward) - _sample(picture, outlines - outward)) / 255
    in_picture = geometry.in_view(outlines, picture.shape)
    return (steps * in_picture).sum(axis=1) / np.maximum(in_picture.sum(axis=1), 1)


def _shrink(outlines: np.ndarray, scale: float) -> np.ndarray:
    middle = outlines.mean(axis=1, keepdims=True)
    return middle + scale * (outlines - middle)


def _sample(picture: np.ndarray, points: np.ndarray) -> np.ndarray:
    coordinates = np.moveaxis(points, -1, 0)
    return ndimage.map_coordinates(picture, coordinates, output=float, order=1, mode="nearest")


def _ramp(value: np.ndarray, zero: float, one: float) -> np.ndarray:
    """Map `zero` to 0 and `one` to 1 linearly, and clip to that range."""
    return np.clip((value - zero) / (one - zero), 0, 1)
