"""Where the drops of a scene lie, and random layouts of loose drops.

Centres and directions are complex numbers x + iy. Outlines are (y, x) points. Lengths are in px,
and `size` is the picture's side.
"""

from dataclasses import dataclass, field

import numpy as np
from numpy.random import Generator

from napari_droptrack.outlines import geometry
from napari_droptrack.outlines.geometry import to_points
from napari_droptrack.simulate import shapes
from napari_droptrack.simulate.noise import (
    log_uniform,
    pixel_grid,
    random_angle,
    random_direction,
    random_point,
)

_MAX_SCATTERED_DROPS = 90
_MAX_ALWAYS_ROUND_RADIUS_PX = 6  # A scattered drop is deformed or necked only if it is larger.


@dataclass
class Layout:
    """The outlines of everything in a scene, as (y, x) points."""

    drops: list[np.ndarray]
    jets: list[np.ndarray] = field(default_factory=list)  # Fluid that has not yet pinched off.
    within_walls: np.ndarray | None = None  # Each pixel's distance in px inside the channel.
    solids: list[np.ndarray] = field(default_factory=list)  # Opaque parts, such as a needle.
    films: list[np.ndarray] = field(default_factory=list)  # Films between drops, seen edge on.
    spheres: list[np.ndarray] = field(default_factory=list)  # Each drop before it was flattened.
    # By a drop's index, what is painted where that is more than its outline, such as a reflection.
    bodies: dict[int, np.ndarray] = field(default_factory=dict)
    holes: dict[int, list[np.ndarray]] = field(default_factory=dict)  # Also by a drop's index.
    flow: complex | None = None  # The direction in which the drops move, where it is known.


def slanted_or_axial_direction(rng: Generator) -> complex:
    """Return any direction, or with an equal chance one along an axis of the picture."""
    return rng.choice([random_direction(rng), 1j ** rng.integers(4)])


def free_shape(rng: Generator, deformed_chance: float) -> np.ndarray:
    """Return the shape of an unconfined drop: a near circle, or a dented or stretched one."""
    if rng.random() > deformed_chance:
        return shapes.FAMILIES["circle"](rng)
    if rng.random() < 0.12:
        return _stretched_shape(rng)
    if rng.random() < 0.1:
        return shapes.random_cap(rng)
    chances = {"circle": 0.3, "ellipse": 0.35, "bullet": 0.1, "slug": 0.1, "dumbbell": 0.15}
    family = rng.choice(list(chances), p=list(chances.values()))
    shape = shapes.wobble(shapes.FAMILIES[family](rng), rng.uniform(0, 0.09), rng)
    return shapes.bend(shape, rng.normal(0, 0.15))


def _stretched_shape(rng: Generator) -> np.ndarray:
    shape = shapes.tadpole(length=rng.uniform(1, 5.5), tail=rng.uniform(0.2, 0.7))
    return shapes.bend(shapes.wobble(shape, rng.uniform(0, 0.03), rng), rng.normal(0, 0.18))


def _necked_shape(rng: Generator) -> np.ndarray:
    """Return a shape with a waist, two beads on a ligament, or one bead with a tail."""
    if rng.random() < 0.3:
        return _stretched_shape(rng)
    spacing = log_uniform(rng, 1.6, 4.5)
    shape = shapes.dumbbell(spacing, neck=rng.uniform(0.2, 0.85), ratio=rng.uniform(0.55, 1))
    return shapes.bend(shapes.wobble(shape, rng.uniform(0, 0.04), rng), rng.normal(0, 0.1))


def scattered(rng: Generator, size: int, overlap: bool = False, necked_chance: float = 0) -> Layout:
    """Scatter drops of many sizes. A necked drop is one that is about to break."""
    if necked_chance:
        max_radius = log_uniform(rng, 12, 55)
        size_ratio = log_uniform(rng, 1.2, 4)
    else:
        max_radius = log_uniform(rng, 7, 100)
        size_ratio = log_uniform(rng, 1.2, 25)
    min_radius = max(2.2, max_radius / size_ratio)
    deformed_chance = rng.choice([0, 0.1] if overlap else [0, 0.3, 0.9])
    # Each attempt uses up some of the area, even if its drop does not fit, so the loop ends.
    area_left = log_uniform(rng, 0.06, 1.0) * size**2
    drops: list[np.ndarray] = []
    placed: list[tuple[complex, float]] = []  # Each drop's centre, and how far it reaches from it.
    while area_left > 0 and len(drops) < _MAX_SCATTERED_DROPS:
        radius, centre = log_uniform(rng, min_radius, max_radius), random_point(rng, size)
        area_left -= np.pi * radius**2 * (0.6 if overlap else 0.4)
        can_deform = radius > _MAX_ALWAYS_ROUND_RADIUS_PX
        shape = free_shape(rng, deformed_chance if can_deform else 0)
        if can_deform and rng.random() < necked_chance:
            shape = _necked_shape(rng)
        reach = radius * np.hypot(*shape.T).max()
        if placed and rng.random() < 0.25:  # This drop clings to another.
            other, other_reach = placed[rng.integers(len(placed))]
            separation = rng.uniform(0.55, 1) if overlap else 1.01  # At 1 they just touch.
            centre = other + separation * (reach + other_reach) * np.exp(1j * random_angle(rng))
        if all(
            abs(centre - other) > _min_distance(reach, other_reach, overlap)
            for other, other_reach in placed
        ):
            placed.append((centre, reach))
            drops.append(shapes.place(shape, centre, radius, random_angle(rng)))
    return Layout(drops)


def _min_distance(reach: float, other_reach: float, overlap: bool) -> float:
    """Return how close the centres of two drops may come."""
    return 0.6 * min(reach, other_reach) if overlap else reach + other_reach


def fizzing(rng: Generator, size: int) -> Layout:
    """Scatter bubbles that may overlap, among others that are barely resolved."""
    layout = scattered(rng, size, overlap=rng.random() < 0.5, necked_chance=rng.choice([0, 0.15]))
    for _ in range(rng.integers(8, 50)):
        centre, radius = random_point(rng, size), log_uniform(rng, 1.6, 4)
        if not any(geometry.contains(drop, to_points(np.array([centre]))) for drop in layout.drops):
            layout.drops.append(shapes.place(shapes.ellipse(), centre, radius))
    return layout


def breaking(rng: Generator, size: int) -> Layout:
    """Scatter necked drops, among pairs that only touch."""
    return scattered(rng, size, necked_chance=0.6)


def suspension(rng: Generator, size: int) -> Layout:
    """Scatter drops at different depths, which overlap in the picture."""
    return scattered(rng, size, overlap=True)


def straining(rng: Generator, size: int) -> Layout:
    """Scatter ligaments, and drops that trail a thin tail as they do after pinch-off."""
    layout = Layout([])
    typical_radius = log_uniform(rng, 6, 40)
    along = slanted_or_axial_direction(rng)
    scatter = rng.choice([0.03, 3])  # of the directions, in radians
    for _ in range(int(log_uniform(rng, 2, 2 + 250 / typical_radius))):
        centre = random_point(rng, size // 2) * rng.uniform(1, 2) + rng.uniform(0, size / 4)
        radius = typical_radius * np.exp(rng.normal(0, 0.3))
        angle = np.angle(along) + rng.normal(0, scatter)
        kind = rng.choice(["tailed", "ligament", "free"], p=[0.35, 0.35, 0.3])
        if kind == "tailed":  # The networks outline the head, and a later stage follows the tail.
            shape, body = shapes.ellipse(), shapes.thin_tailed(rng)
        else:
            shape = body = shapes.ligament(rng) if kind == "ligament" else free_shape(rng, 0.5)
        body = shapes.place(body, centre, radius, angle)
        if not any(_touch(body, other) for other in layout.bodies.values()):
            layout.bodies[len(layout.drops)] = body
            layout.drops.append(shapes.place(shape, centre, radius, angle))
    return layout


def _touch(outline: np.ndarray, other: np.ndarray) -> bool:
    is_near = geometry.signed_depth(outline, other[::4]).max() > -2
    return bool(is_near or geometry.signed_depth(other, outline[:1]) > 0)


def mist(rng: Generator, size: int) -> Layout:
    """Scatter drops of 2 to 4 px in radius, with a few larger ones."""
    radii = np.exp(rng.normal(np.log(rng.uniform(2, 4)), 0.25, int(log_uniform(rng, 3, 120))))
    radii[rng.random(len(radii)) < 0.06] *= rng.uniform(1, 4)
    centres = rng.uniform(0, size, (len(radii), 2)) @ [1, 1j]
    overlaps = np.abs(centres - centres[:, None]) < radii + radii[:, None]
    is_free = ~np.tril(overlaps, -1).any(axis=1)
    discs = zip(centres[is_free], radii[is_free], strict=True)
    return Layout([shapes.place(shapes.ellipse(), centre, radius) for centre, radius in discs])


def churning(rng: Generator, size: int) -> Layout:
    """Place large dented bubbles that hide parts of each other, at times in a tube."""
    typical_radius = rng.uniform(14, 60)
    min_separation = rng.uniform(0.55, 0.95)  # At 1, two bubbles would just touch.
    direction = 1j ** rng.integers(2)  # The tube runs along x or along y.
    # A tube as wide as `size` has its walls out of view.
    tube_radius = typical_radius * rng.uniform(1.5, 3) if rng.random() < 0.5 else size
    middle = size * (0.5 + 0.5j)
    from_axis = np.abs(((pixel_grid(size) - middle) / direction).imag)
    layout = Layout([], within_walls=tube_radius - from_axis)
    placed: list[tuple[complex, float]] = []  # Each bubble's centre and radius.
    attempts = int(log_uniform(rng, 0.7, 8) * (size / typical_radius) ** 2 / 3) + 2
    for _ in range(attempts):
        centre, radius = random_point(rng, size), typical_radius * np.exp(rng.normal(0, 0.3))
        is_in_tube = abs(((centre - middle) / direction).imag) < tube_radius - radius
        if is_in_tube and all(
            abs(centre - other) > min_separation * (other_radius + radius)
            for other, other_radius in placed
        ):
            shape = shapes.wobble(shapes.ellipse(rng.uniform(1, 2.3)), rng.uniform(0, 0.11), rng)
            shape = shapes.random_cap(rng) if rng.random() < 0.15 else shape
            shape = shapes.crumple(shape, rng.uniform(0, 0.045), rng)
            placed.append((centre, radius))
            layout.drops.append(shapes.place(shape, centre, radius, random_angle(rng)))
    return layout


def empty(rng: Generator, size: int) -> Layout:
    return Layout([])


def inner_drops(host: np.ndarray, share: float, max_count: int, rng: Generator) -> list[np.ndarray]:
    """Place cells, beads or drops in a host. Their radius is this `share` of its half-width."""
    half_width = geometry.half_width(host)
    radius = share * half_width
    middle = geometry.to_complex(geometry.centroid(host))
    centres: list[complex] = []
    attempts = rng.integers(max_count // 3, max_count + 1) if radius > 1.2 else 0
    for _ in range(attempts):
        distance = (0.9 * half_width - radius) * rng.random() ** 0.5  # Even over the area.
        quarter_turns = rng.uniform(0, 4)
        centre = middle + distance * 1j**quarter_turns
        if all(abs(centre - other) > 1.9 * radius for other in centres):
            centres.append(centre)
    return [shapes.place(shapes.ellipse(), centre, radius) for centre in centres]
