"""Random synthetic micrographs with their true outlines: what the segmenter learns from."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.random import Generator
from scipy import ndimage
from skimage.measure import label, regionprops

from napari_droptrack.outlines import geometry
from napari_droptrack.simulate import camera, channels, clutter, layouts, looks, packs, rig
from napari_droptrack.simulate.layouts import Layout
from napari_droptrack.simulate.looks import Look
from napari_droptrack.simulate.noise import log_uniform, speckle
from napari_droptrack.simulate.painting import paint

SIZE = 256
TRUTH_POINTS = 64

_IMAGING = (
    *(looks.bright_field, looks.shadowgraph, looks.fluorescence, looks.dark_field),
    *(looks.phase_field, looks.front_lit, looks.wrinkled),
)
# How often each layout is drawn under each of those kinds of imaging.
_MIX: dict[Callable[[Generator, int], Layout], tuple[int, ...]] = {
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
    picture: np.ndarray  # (SIZE, SIZE) uint8
    outlines: np.ndarray  # (n, TRUTH_POINTS, 2), whole even where hidden or cut
    clarity: np.ndarray  # 1 for a drop that anyone would outline, 0 for one too faint or blurred
    dark_edge: np.ndarray  # whether the picture brightens going outward across the outline
    decoys: np.ndarray = field(default_factory=lambda: np.empty((0, 3)))  # (y, x, radius)
    unknown: np.ndarray | None = None  # of a real picture: the pixels that nobody has reviewed


def render_scene(seed: int | tuple[int, ...]) -> Scene:
    rng = np.random.default_rng(seed)
    odds = np.ravel(list(_MIX.values()))
    row, column = divmod(rng.choice(len(odds), p=odds / odds.sum()), len(_IMAGING))
    arrange = list(_MIX)[row]
    imaging = _IMAGING[column]
    layout = arrange(rng, SIZE)
    look = imaging(rng)
    if imaging is looks.phase_field:
        return _simulation_field(layout, look, rng)
    if arrange is layouts.breaking:  # a thick rim would close a neck, as the film of a pair does
        look = replace(look, rim_width=min(look.rim_width, 0.28), spot=0)

    deep = arrange is layouts.suspension and rng.random() < 0.75
    canvas = _ground(layout, look, deep, rng)
    roughness = np.std(canvas[3:] / canvas[:-3]) / 2  # the steps that the ground itself shows
    if layout.within_walls is not None:
        rig.add_walls(canvas, layout.within_walls, rng)
        look = _wetting(look, layout.within_walls, rng)
    drops, defocus = _paint_drops(canvas, layout, look, deep, rng)
    shown = _soil(canvas, layout, look, rng)
    smallest = min((geometry.radius(drop) for drop in layout.drops), default=10)
    softest = np.clip(0.22 * smallest, 1, 3.5)
    blur = rng.uniform(0.35, softest) if deep else log_uniform(rng, 0.3, softest)
    canvas = camera.focus(canvas, blur, rng)
    if rng.random() < 0.07:
        shown *= rig.add_lettering(canvas, rng)
    decoys = _decoys(shown < 0.3)
    if rng.random() < 0.13:
        shown *= rig.add_window(canvas, rng)
    noise = log_uniform(rng, 0.001, 0.12 if look.emits else 0.04)
    picture = camera.photograph(canvas, noise, look, rng)
    scene = _with_truth(picture, drops, np.hypot(defocus, blur), np.hypot(noise, roughness))
    radius = geometry.radius(scene.outlines)
    clarity = scene.clarity
    if look.front_lit or look.wrinkles:  # known by glints and shading, however faint the edge
        middle = scene.outlines.mean(axis=1, keepdims=True)
        within = np.hstack([middle + k * (scene.outlines - middle) for k in (0.3, 0.6, 0.9)])
        shading = _ramp(_sample(picture, within).std(axis=1) / 255, 0.01, 0.025)
        clarity = np.maximum(clarity, shading) * _ramp(radius, 2.3, 3.5)
    # A solid disc can still be measured when a thin rim would have melted away.
    sharp = _ramp(defocus / (radius + 7), *((0.26, 0.17) if look.solid else (0.15, 0.08)))
    in_view = _ramp(_sample(shown, scene.outlines).mean(axis=1), 0.4, 0.7)
    return replace(scene, clarity=clarity * sharp * in_view, decoys=decoys)


def _decoys(solid: np.ndarray) -> np.ndarray:
    """The loops of letters, and the bolts: what is round enough to pass for a drop."""
    loops = regionprops(label(ndimage.binary_fill_holes(solid) & ~solid))
    heads = [r for r in regionprops(label(solid)) if r.solidity > 0.9 and r.eccentricity < 0.5]
    rows = [(*r.centroid, 0.75 * r.equivalent_diameter_area + 1) for r in loops if r.area > 3]
    rows += [(*r.centroid, r.equivalent_diameter_area / 2) for r in heads if r.area > 100]
    return np.reshape(rows, (-1, 3))


def _ground(layout: Layout, look: Look, deep: bool, rng: Generator) -> np.ndarray:
    if not layout.drops and rng.random() < 0.45:
        return clutter.texture(rng, SIZE)
    canvas = clutter.background(rng, SIZE, murky=deep and rng.random() < 0.65)
    if look.front_lit:  # a rough surface, under a mist of drops too small to outline
        canvas *= np.exp(rng.uniform(0, 0.12) * speckle(rng, canvas.shape, rng.uniform(0.5, 2)))
        for _ in range(rng.integers(3)):
            clutter.add_dust(canvas, rng, strongest=0.9)
    return canvas


def _wetting(look: Look, channel: np.ndarray, rng: Generator) -> Look:
    """A thin rim may vanish where it lies along a wall."""
    if look.rim_width > 0.2 or look.interior < 0.75 or rng.random() > 0.6:
        return look
    slope = [np.median(np.abs(g)) for g in np.gradient(channel)]
    aligned = min(slope) < 0.1
    return replace(look, side_fade=rng.uniform(0.4, 1) * aligned, light_angle=np.arctan2(*slope))


def _soil(canvas: np.ndarray, layout: Layout, look: Look, rng: Generator) -> np.ndarray:
    """Add what is not a drop, more often where there is none. Returns how much still shows."""
    shown = np.ones_like(canvas)
    more = 0.4 if look.front_lit else 1 if layout.drops else 3
    for chance, add in (
        (0.25 if look.emits else 0.5, clutter.add_dirt),
        (0.13 * more, clutter.add_dust),
        (0.07 * more, clutter.add_stains),
        (0.15, clutter.add_blotches),
        (0.12 * more, camera.add_vignette),
    ):
        if rng.random() < chance:
            add(canvas, rng)
    if rng.random() < 0.1 * more:
        camera.add_glow(canvas, rng, None)
    if layout.drops and rng.random() < (0.5 if layout.solids else 0.06):
        drop = max(layout.drops, key=geometry.radius)
        centre = geometry.centroid(drop) @ [1j, 1]
        camera.add_glow(canvas, rng, (centre, float(geometry.radius(drop))))
    if rng.random() < 0.04 * more**1.5:
        shown *= rig.add_bolts(canvas, rng)
    if rng.random() < 0.09 * more**1.5:
        shown *= rig.add_lettering(canvas, rng)
    return shown


def _paint_drops(
    canvas: np.ndarray, layout: Layout, look: Look, deep: bool, rng: Generator
) -> tuple[list[np.ndarray], np.ndarray]:
    """Paint drops and their cargo. Returns all the outlines, and the defocus of each in px."""
    hosts = layout.drops
    ground = canvas.copy()
    for jet in layout.jets:
        paint(canvas, jet, look, rng)
    for solid in layout.solids:
        dark = rng.choice([look.rim if look.rim < 1 else 0.3, rng.uniform(0.02, 0.4)])
        paint(canvas, solid, Look(interior=dark, rim=dark), rng)
    variety = rng.uniform(0.2, 0.8) if deep else rng.uniform(0, 0.6 if look.emits else 0.3)
    depth_blur = log_uniform(rng, 1, 8) if deep else look.solid * rng.uniform(0, 1.2)
    # Diffraction gives every rim much the same width, while refraction scales it with the drop.
    scaling = 0 if look.front_lit else rng.uniform(0, 0.8)
    typical = np.median([geometry.radius(host) for host in hosts]) if hosts else 1
    cargo_look = looks.fluorescence(rng) if look.emits else looks.bright_field(rng)
    if not look.emits and rng.random() < 0.4:
        cargo_look = looks.bead(rng)
    cargo_share = log_uniform(rng, 0.1, 0.6)
    clear = look.interior + look.dome > 0.4 and not (look.front_lit or look.spot or look.glints)
    cargo = rng.choice([1, 3, 12]) if clear and rng.random() < 0.3 and len(hosts) < 70 else 0
    if clear and typical > 30 and len(hosts) < 12 and rng.random() < 0.3:  # crammed with cells
        cargo = 200
        cargo_share = rng.uniform(0.06, 0.16)
        look = replace(look, rim_width=min(look.rim_width, log_uniform(rng, 0.015, 0.15)))
    drops = []
    defocus = []
    for index, host in enumerate(hosts):
        radius = geometry.radius(host)
        own = replace(
            look,
            rim_width=look.rim_width * (typical / radius) ** scaling,
            contrast=look.contrast * min(radius / 7, 1) ** look.fading,
        )
        blur = depth_blur * abs(rng.normal()) * rng.random() ** 0.5
        if deep and rng.random() < 0.18:
            blur = min((radius + 7) * rng.uniform(0.12, 0.35), 14)
        sphere = layout.spheres[index] if layout.spheres else None
        paint(canvas, host, looks.vary(own, variety, rng), rng, blur, sphere, ground)
        inner = layouts.inner_drops(host, cargo_share, cargo, rng) if cargo else []
        for drop in inner:
            paint(canvas, drop, looks.vary(cargo_look, variety, rng), rng, blur)
        drops += [host, *inner]
        defocus += [blur] * (1 + len(inner))
    for film in layout.films:
        paint(canvas, film, looks.film(rng), rng, rng.uniform(0, 1.5))
    return drops, np.array(defocus)


def _simulation_field(layout: Layout, look: Look, rng: Generator) -> Scene:
    canvas = np.ones((SIZE, SIZE))
    smallest = min(geometry.radius(drop) for drop in layout.drops)
    width = rng.uniform(0.4, np.clip(0.4 * smallest, 1.6, 6))
    for drop in layout.drops:
        paint(canvas, drop, look, rng, width)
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
    # Dirt is dark, so a bright drop can be told from it at a smaller size.
    clarity *= _ramp(geometry.radius(outlines) + 0.8 * (step < 0), 1.9, 2.6)
    return Scene(picture, outlines, clarity, step > 0)


def _sample(picture: np.ndarray, points: np.ndarray) -> np.ndarray:
    return ndimage.map_coordinates(picture, np.moveaxis(points, -1, 0), float, 1, "nearest")


def _ramp(value: np.ndarray, zero: float, one: float) -> np.ndarray:
    return np.clip((value - zero) / (one - zero), 0, 1)
