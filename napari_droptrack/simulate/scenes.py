"""Random synthetic micrographs with their true outlines, on which the segmenter is trained.

A layout says where the drops lie, and an appearance how they look. They are painted, in place, on
a canvas of brightness, which the camera turns into a picture. A drop's clarity says how well it can
be seen, and a pixel's visibility is 0 where the apparatus hides it and 1 where nothing does.
In a deep sample, drops lie at different distances from the plane of focus.
Reordering the random draws, here or in `rendering`, changes the scene that each seed gives.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.random import Generator
from scipy import ndimage
from skimage.measure import label, regionprops

from napari_droptrack.outlines import geometry
from napari_droptrack.simulate.noise import log_uniform, random_direction, speckle
from napari_droptrack.simulate.rendering import (
    appearances,
    attached,
    camera,
    channels,
    clarity,
    clutter,
    layouts,
    packs,
    printing,
    rig,
)
from napari_droptrack.simulate.rendering.appearances import Appearance
from napari_droptrack.simulate.rendering.drops import paint_drops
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
    appearances.side_lit,
    appearances.wrinkled,
    appearances.dyed,
    appearances.dry,
)
# The relative chance of each layout (a row) under each kind of imaging (a column, as in _IMAGING).
_LAYOUT_WEIGHTS: dict[Callable[[Generator, int], Layout], tuple[int, ...]] = {
    packs.monolayer: (28, 5, 22, 4, 0, 3, 0, 0, 2, 0),
    packs.packed: (85, 5, 30, 10, 0, 0, 0, 0, 2, 0),
    packs.condensate: (4, 3, 0, 0, 0, 45, 65, 0, 0, 3),
    packs.patches: (0, 0, 5, 0, 0, 0, 0, 0, 0, 42),
    packs.adhering: (32, 13, 3, 2, 0, 0, 0, 0, 0, 0),
    layouts.scattered: (55, 65, 12, 14, 22, 8, 4, 6, 8, 4),
    layouts.mist: (8, 8, 5, 12, 0, 3, 2, 0, 0, 6),
    layouts.fizzing: (6, 8, 3, 42, 0, 0, 0, 0, 0, 0),
    layouts.breaking: (32, 10, 4, 6, 8, 0, 0, 0, 2, 0),
    layouts.straining: (14, 28, 2, 2, 5, 0, 0, 0, 1, 0),
    layouts.suspension: (250, 10, 4, 8, 0, 0, 0, 0, 0, 0),
    layouts.churning: (5, 3, 0, 6, 0, 0, 0, 55, 0, 0),
    layouts.empty: (52, 0, 0, 0, 0, 0, 0, 0, 0, 0),
    attached.close_up: (16, 14, 3, 2, 0, 3, 0, 2, 0, 0),
    attached.pendant: (6, 18, 0, 0, 0, 0, 0, 0, 0, 0),
    attached.sessile: (8, 26, 0, 0, 0, 0, 0, 0, 0, 0),
    channels.train: (140, 20, 8, 2, 0, 0, 0, 0, 26, 0),
    channels.along_wall: (34, 12, 0, 0, 0, 0, 0, 4, 0, 0),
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
    if layout.solids and imaging is appearances.shadowgraph:  # A goniometer shows black on white.
        dark = appearance.rim * rng.random() ** 2
        appearance = replace(appearance, interior=dark, rim=dark, dome=0)

    is_deep = arrange is layouts.suspension and rng.random() < 0.75
    canvas = _random_background(layout, appearance, is_deep, rng)
    # The background's texture acts as noise. It is measured between rows 3 px apart.
    roughness = np.std(canvas[3:] / canvas[:-3]) / 2
    if layout.within_walls is not None:
        rig.add_walls(canvas, layout.within_walls, rng)
        appearance = _fade_rim_at_walls(appearance, layout.within_walls, rng)
    drops, defocus = paint_drops(canvas, layout, appearance, is_deep, rng)
    visibility = _add_clutter(canvas, layout, appearance, rng)

    smallest_radius = min((geometry.radius(drop) for drop in layout.drops), default=10)
    is_soft = imaging is appearances.dyed
    max_blur_px = np.clip((0.28 if is_soft else 0.22) * smallest_radius, 1, 6 if is_soft else 3.5)
    blur = log_uniform(rng, 0.3, max_blur_px)
    if is_deep or is_soft:
        blur = rng.uniform(0.35, max_blur_px)
    canvas = camera.focus(canvas, blur, rng)
    if rng.random() < (0.04 if layout.flow is None else 0.25):
        travel_px = min(rng.uniform(0.1, 0.8) * smallest_radius, 14)
        canvas = camera.smear(canvas, travel_px * (layout.flow or random_direction(rng)))
    if rng.random() < 0.07:  # A caption is stamped on after the lens, and so stays sharp.
        visibility *= printing.add_lettering(canvas, rng)
    decoys = _round_decoys(visibility < 0.3)
    if rng.random() < 0.13:
        visibility *= rig.add_window(canvas, rng)
    noise = log_uniform(rng, 0.001, 0.12 if appearance.emits else 0.04)
    picture = camera.photograph(canvas, noise, appearance, rng)

    scene = _scene_with_truth(picture, drops, np.hypot(defocus, blur), np.hypot(noise, roughness))
    seen = clarity.by_look(
        scene.clarity, picture, scene.outlines, appearance, defocus, visibility, roughness
    )
    return replace(scene, clarity=seen, decoys=decoys)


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
        if rng.random() < 0.35:
            clutter.add_dust(canvas, rng, strongest=0.9)
        if rng.random() < 0.75:
            clutter.add_mist(canvas, appearance.light_angle, rng)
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
    if layout.drops and rng.random() < (0.25 if layout.solids else 0.06):
        drop = max(layout.drops, key=geometry.radius)
        centre = complex(geometry.to_complex(geometry.centroid(drop)))
        camera.add_glow(canvas, rng, around=(centre, float(geometry.radius(drop))))
    if rng.random() < 0.04 * clutter_factor**1.5:
        visibility *= rig.add_bolts(canvas, rng)
    if rng.random() < (0.5 if layout.bodies and not layout.solids else 0.04 * clutter_factor**1.8):
        visibility *= rig.add_fitting(canvas, rng)
    if rng.random() < 0.09 * clutter_factor**1.5:
        visibility *= printing.add_lettering(canvas, rng)
    return visibility


def _render_phase_field(layout: Layout, appearance: Appearance, rng: Generator) -> Scene:
    """Render the drops as a slice through a phase field, with no optics or noise."""
    canvas = np.ones((SIZE, SIZE))
    smallest_radius = min((geometry.radius(drop) for drop in layout.drops), default=10)
    interface_px = rng.uniform(0.4, np.clip(0.4 * smallest_radius, 1.6, 6))
    for index, drop in enumerate(layout.drops):
        paint(canvas, layout.bodies.get(index, drop), appearance, rng, blur=interface_px)
    phase = (canvas - 1) / max(np.ptp(canvas), 1)
    picture = (255 * (phase if rng.random() < 0.55 else 1 - phase)).round().astype(np.uint8)
    blur = np.full(len(layout.drops), interface_px)
    return _scene_with_truth(picture, layout.drops, blur, noise=0.002)


def _scene_with_truth(
    picture: np.ndarray, drops: list[np.ndarray], blur: np.ndarray, noise: float
) -> Scene:
    outlines = geometry.resample(drops, TRUTH_POINTS).astype(np.float32)
    return Scene(picture, outlines, *clarity.by_edge(picture, outlines, blur, noise))
