"""Where the drops of a scene lie, and random layouts of loose drops.

Centres and directions are complex numbers x + iy. Outlines are (y, x) points.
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


@dataclass
class Layout:
    """The outlines of everything in a scene, as (y, x) points."""

    drops: list[np.ndarray]
    jets: list[np.ndarray] = field(default_factory=list)  # Fluid that has not yet pinched off.
    within_walls: np.ndarray | None = None  # Each pixel's distance in px inside the channel.
    solids: list[np.ndarray] = field(default_factory=list)  # Opaque parts, such as a needle.
    films: list[np.ndarray] = field(default_factory=list)  # Films between drops, seen edge on.
    spheres: list[np.ndarray] = field(default_factory=list)  # Each drop before it was flattened.


def free_shape(rng: Generator, deformed: float) -> np.ndarray:
    """Return a near circle, or with the chance `deformed` a dented or stretched shape."""
    if rng.random() > deformed:
        return shapes.FAMILIES["circle"](rng)
    if rng.random() < 0.15:
        return _stretched_shape(rng)
    family = rng.choice(list(shapes.FAMILIES), p=[0.3, 0.35, 0.1, 0.1, 0.15])
    shape = shapes.wobble(shapes.FAMILIES[family](rng), rng.uniform(0, 0.09), rng)
    return shapes.bend(shape, rng.normal(0, 0.15))


def _stretched_shape(rng: Generator) -> np.ndarray:
    shape = shapes.tadpole(rng.uniform(1, 5.5), rng.uniform(0.2, 0.7))
    return shapes.bend(shapes.wobble(shape, rng.uniform(0, 0.03), rng), rng.normal(0, 0.18))


def _necked_shape(rng: Generator) -> np.ndarray:
    """Return a shape with a waist, two beads on a ligament, or one bead with a tail."""
    if rng.random() < 0.3:
        return _stretched_shape(rng)
    spacing = log_uniform(rng, 1.6, 4.5)
    shape = shapes.dumbbell(spacing, neck=rng.uniform(0.25, 0.85), ratio=rng.uniform(0.55, 1))
    return shapes.bend(shapes.wobble(shape, rng.uniform(0, 0.04), rng), rng.normal(0, 0.1))


def scattered(rng: Generator, size: int, overlap: bool = False, necked: float = 0) -> Layout:
    """Scatter drops of many sizes. `necked` is the chance that a drop is about to break."""
    largest = log_uniform(rng, 12, 55) if necked else log_uniform(rng, 7, 100)
    smallest = max(2.2, largest / log_uniform(rng, 1.2, 4 if necked else 25))
    deformed = rng.choice([0, 0.1] if overlap else [0, 0.3, 0.9])
    area_left = log_uniform(rng, 0.06, 1.0) * size**2
    drops: list[np.ndarray] = []
    placed: list[tuple[complex, float]] = []  # Each drop's centre, and how far it reaches from it.
    while area_left > 0 and len(drops) < 90:
        radius, centre = log_uniform(rng, smallest, largest), random_point(rng, size)
        area_left -= np.pi * radius**2 * (0.6 if overlap else 0.4)
        shape = free_shape(rng, deformed if radius > 6 else 0)
        if radius > 6 and rng.random() < necked:
            shape = _necked_shape(rng)
        reach = radius * np.hypot(*shape.T).max()
        if placed and rng.random() < 0.25:  # This drop clings to another.
            other, other_reach = placed[rng.integers(len(placed))]
            apart = rng.uniform(0.55, 1) if overlap else 1.01
            centre = other + apart * (reach + other_reach) * np.exp(1j * random_angle(rng))
        if all(abs(centre - c) > _min_distance(reach, r, overlap) for c, r in placed):
            placed.append((centre, reach))
            drops.append(shapes.place(shape, centre, radius, random_angle(rng)))
    return Layout(drops)


def _min_distance(reach: float, other_reach: float, overlap: bool) -> float:
    return 0.6 * min(reach, other_reach) if overlap else reach + other_reach


def fizzing(rng: Generator, size: int) -> Layout:
    """Scatter bubbles that may overlap, among others that are barely resolved."""
    layout = scattered(rng, size, overlap=rng.random() < 0.5, necked=rng.choice([0, 0.15]))
    for _ in range(rng.integers(8, 50)):
        centre, radius = random_point(rng, size), log_uniform(rng, 1.6, 4)
        if not any(geometry.contains(drop, to_points(np.array([centre]))) for drop in layout.drops):
            layout.drops.append(shapes.place(shapes.ellipse(), centre, radius))
    return layout


def breaking(rng: Generator, size: int) -> Layout:
    """Scatter necked drops, among pairs that only touch."""
    return scattered(rng, size, necked=0.6)


def suspension(rng: Generator, size: int) -> Layout:
    """Scatter drops at different depths, which overlap in the picture."""
    return scattered(rng, size, overlap=True)


def close_up(rng: Generator, size: int) -> Layout:
    """Place one drop that may fill the picture, at times on a needle or a fibre."""
    centre = size * complex(*rng.normal(0.5, 0.05, 2))
    is_attached = rng.random() < 0.5
    radius = size * (rng.uniform(0.1, 0.33) if is_attached else rng.uniform(0.25, 0.5))
    if not is_attached:
        return Layout([shapes.place(free_shape(rng, 0.15), centre, radius, random_angle(rng))])
    up = rng.choice([random_direction(rng), 1j ** rng.integers(4)])
    if rng.random() < 0.35:
        drop = shapes.place(shapes.ellipse(rng.uniform(1, 1.3)), centre, radius, np.angle(up))
        fibre = _rod_outline(
            centre - size * up, up, rng.uniform(0.02, 0.1) * radius + 0.6, 2 * size
        )
        return Layout([drop], solids=[fibre])
    neck = rng.uniform(0.12, 0.5)
    length = rng.uniform(0.8, 1.7)
    pear = geometry.to_complex(shapes.tadpole(length, neck))
    half_width = pear.imag.max()
    tip = pear.real.max() - 0.8 * neck * half_width
    pear = np.minimum(pear.real, tip) + 1j * pear.imag  # It is cut flat where it meets the needle.
    mouth = centre + radius * up * (tip - 0.01)
    needle = _rod_outline(mouth, up, radius * neck * half_width, 2 * size)
    return Layout([to_points(centre + radius * up * pear)], solids=[needle])


def _rod_outline(
    start: complex, direction: complex, half_width: float, length: float
) -> np.ndarray:
    corners = np.array([-1j, -1j, 1j, 1j]) * half_width + np.array([0, 1, 1, 0]) * length
    return geometry.resample([to_points(start + direction * corners)], 600)[0]


def churning(rng: Generator, size: int) -> Layout:
    """Place large dented bubbles that hide parts of each other, at times in a tube."""
    typical = rng.uniform(14, 60)
    crowding = rng.uniform(0.55, 0.95)
    direction = 1j ** rng.integers(2)
    bore = typical * rng.uniform(1.5, 3) if rng.random() < 0.5 else size
    middle = size * (0.5 + 0.5j)
    layout = Layout([], within_walls=bore - np.abs(((pixel_grid(size) - middle) / direction).imag))
    placed: list[tuple[complex, float]] = []
    attempts = int(log_uniform(rng, 0.7, 8) * (size / typical) ** 2 / 3) + 2
    for _ in range(attempts):
        centre, radius = random_point(rng, size), typical * np.exp(rng.normal(0, 0.3))
        fits = abs(((centre - middle) / direction).imag) < bore - radius
        if fits and all(abs(centre - c) > crowding * (r + radius) for c, r in placed):
            shape = shapes.wobble(shapes.ellipse(rng.uniform(1, 2.3)), rng.uniform(0, 0.11), rng)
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
        distance = (0.9 * half_width - radius) * rng.random() ** 0.5
        centre = middle + distance * 1j ** rng.uniform(0, 4)
        if all(abs(centre - other) > 1.9 * radius for other in centres):
            centres.append(centre)
    return [shapes.place(shapes.ellipse(), centre, radius) for centre in centres]
