"""Where the drops of a scene lie: monolayers, jammed packs, suspensions and channel trains."""

from dataclasses import dataclass, field

import numpy as np
from numpy.random import Generator

from napari_droptrack.outlines import geometry
from napari_droptrack.outlines.geometry import to_points
from napari_droptrack.simulate import shapes
from napari_droptrack.simulate.shapes import log_uniform

MOST_DROPS = 220  # keeps a scene of tiny drops quick to paint


@dataclass
class Layout:
    drops: list[np.ndarray]
    jets: list[np.ndarray] = field(default_factory=list)  # fluid that has not yet pinched off
    channel: np.ndarray | None = None  # depth inside the channel walls, per pixel


def pixel_grid(size: int) -> np.ndarray:
    return np.arange(size) + 1j * np.arange(size)[:, None]


def _anywhere(rng: Generator, size: int) -> complex:
    return complex(*rng.uniform(0, size, 2))


def _free_shape(rng: Generator, deformed: float) -> np.ndarray:
    if rng.random() > deformed:
        return shapes.FAMILIES["circle"](rng)
    family = rng.choice(list(shapes.FAMILIES), p=[0.25, 0.3, 0.1, 0.1, 0.25])
    shape = shapes.wobble(shapes.FAMILIES[family](rng), rng.uniform(0, 0.09), rng)
    return shapes.bend(shape, rng.normal(0, 0.15))


def _necked_shape(rng: Generator) -> np.ndarray:
    """From a slight waist to two beads on a ligament."""
    shape = shapes.dumbbell(log_uniform(rng, 1.4, 4.5), rng.uniform(0.2, 0.8), rng.uniform(0.55, 1))
    return shapes.bend(shapes.wobble(shape, rng.uniform(0, 0.04), rng), rng.normal(0, 0.1))


def _jam(centres: np.ndarray, radii: np.ndarray, gap: float, rng: Generator) -> list[np.ndarray]:
    """Flatten discs where they press on each other, with rounded corners."""
    rays = np.exp(2j * np.pi * np.arange(64) / 64)
    sharpness, outlines = rng.uniform(8, 30), []
    for centre, radius in zip(centres, radii, strict=True):
        distance = np.abs(centres - centre)
        near = (distance > 0) & (distance < radii + radius + gap)
        film = (distance[near] ** 2 + radius**2 - radii[near] ** 2) / (2 * distance[near])
        film = np.maximum(film - gap / 2, 0.4 * radius)
        facing = (rays[:, None] * np.conj(centres[near] - centre) / distance[near]).real
        squeeze = ((np.maximum(facing, 0) * radius / film) ** sharpness).sum(axis=1)
        outlines.append(to_points(centre + rays * radius * (1 + squeeze) ** (-1 / sharpness)))
    return outlines


def monolayer(rng: Generator, size: int) -> Layout:
    radius = log_uniform(rng, 4, 42)
    spacing = 2 * radius * rng.choice([rng.uniform(0.86, 1), rng.uniform(1, 1.06), 1.25])
    steps = np.arange(-int(size / spacing) - 2, int(size / spacing) + 3)
    lattice = (steps + np.exp(1j * np.pi / 3) * steps[:, None]).ravel() * spacing
    lattice += rng.uniform(0, 0.08) * radius * (rng.normal(size=(len(lattice), 2)) @ [1, 1j])
    centres = lattice * np.exp(1j * rng.uniform(0, 7)) + _anywhere(rng, size)
    centres = centres[np.argsort(np.abs(lattice))]
    shown = np.abs(to_points(centres) - size / 2).max(axis=1) < size / 2 + radius
    centres = centres[shown & (rng.random(len(centres)) < rng.uniform(0.5, 1.4))][:MOST_DROPS]
    radii = radius * (1 + rng.normal(0, 0.02, len(centres)))
    radii *= np.where(rng.random(len(radii)) < 0.06, rng.uniform(0.4, 0.9, len(radii)), 1)
    return Layout(_jam(centres, radii, rng.uniform(0, 0.08) * radius, rng))


def packed(rng: Generator, size: int) -> Layout:
    """Drops of many sizes that touch, from loosely packed to a dry foam."""
    largest = log_uniform(rng, 7, 75)
    smallest = max(3, largest / log_uniform(rng, 1.5, 9))
    extent = min(1.2 * size, 22 * largest)
    spots = (rng.uniform(-0.5, 0.5, (5000, 2)) * extent + size / 2) @ [1, 1j]
    room = np.full(len(spots), 1e3)
    centres, radii = np.empty(0, complex), np.empty(0)
    while len(radii) < MOST_DROPS and room.max() > smallest:
        radius = min(log_uniform(rng, max(smallest, largest / 2.5), largest), room.max())
        snug = spots[np.where(room >= radius, room, np.inf).argmin()]
        centres, radii = np.append(centres, snug), np.append(radii, radius)
        room = np.minimum(room, np.abs(spots - snug) - radius)
    swelling = rng.choice([1, rng.uniform(1, 1.35)])
    drops = _jam(centres, radii * swelling, rng.uniform(0, 0.06) * largest, rng)
    # Flow shears a pack, so that its drops are no longer round.
    waves = rng.normal(0, 0.5 / largest, (2, 3))
    sway = rng.normal(0, 0.25 * largest * rng.choice([0, rng.random()]), (3, 2))
    return Layout([drop + np.sin(drop @ waves) @ sway for drop in drops])


def scattered(rng: Generator, size: int, overlap: bool = False, necked: float = 0) -> Layout:
    largest = log_uniform(rng, 12, 55) if necked else log_uniform(rng, 7, 100)
    smallest = max(2.5, largest / log_uniform(rng, 1.2, 4 if necked else 25))
    deformed = rng.choice([0, 0.1] if overlap else [0, 0.3, 0.9])
    budget = log_uniform(rng, 0.06, 1.0) * size**2
    drops: list[np.ndarray] = []
    taken: list[tuple[complex, float]] = []
    while budget > 0 and len(drops) < 90:
        radius, centre = log_uniform(rng, smallest, largest), _anywhere(rng, size)
        budget -= np.pi * radius**2 * (0.6 if overlap else 0.4)
        shape = _free_shape(rng, deformed if radius > 6 else 0)
        if radius > 6 and rng.random() < necked:
            shape = _necked_shape(rng)
        reach = radius * np.hypot(*shape.T).max()
        if taken and rng.random() < 0.25:  # drops cling together
            other, other_reach = taken[rng.integers(len(taken))]
            apart = rng.uniform(0.55, 1) if overlap else 1.01
            centre = other + apart * (reach + other_reach) * np.exp(1j * rng.uniform(0, 7))
        if all(abs(centre - c) > (0.6 * min(r, reach) if overlap else r + reach) for c, r in taken):
            taken.append((centre, reach))
            drops.append(shapes.place(shape, centre, radius, rng.uniform(0, 7)))
    return Layout(drops)


def breaking(rng: Generator, size: int) -> Layout:
    """Necked drops, among pairs that only touch."""
    return scattered(rng, size, necked=0.6)


def suspension(rng: Generator, size: int) -> Layout:
    """Drops at different depths, which overlap in the picture."""
    return scattered(rng, size, overlap=True)


def channel(rng: Generator, size: int) -> Layout:
    """A train of drops, bullets or slugs, at times with its junction and the jet that feeds it."""
    half = log_uniform(rng, 4.5, 48)
    angle = rng.choice([0, np.pi / 2, rng.uniform(0, 7)]) + rng.normal(0, 0.02)
    heading, origin = np.exp(1j * angle), size * (0.25 + 0.25j) + _anywhere(rng, size) / 2
    along = (pixel_grid(size) - origin) / heading
    width = half * rng.choice([rng.uniform(0.92, 1.12), rng.uniform(1.1, 2.5)], p=[0.7, 0.3])
    lanes = [0.0] if rng.random() < 0.7 else rng.uniform(2.8, 5) * width * np.array([0, -1, 1])
    flare = np.maximum(along.real, 0) * rng.choice([0, rng.uniform(0, 0.3)], p=[0.85, 0.15])
    depth = np.max([width + flare - np.abs(along.imag - lane) for lane in lanes], axis=0)
    layout, start = Layout([]), -size + rng.uniform(0, 8 * half)
    if len(lanes) == 1 and rng.random() < 0.65:
        junction = rng.uniform(-0.45, 0.1) * size
        rounding = width * log_uniform(rng, 0.02, 0.5)
        for slant in [
            rng.choice([0, rng.uniform(-1, 1)]),
            *rng.uniform(-1.2, 1.2, rng.integers(2)),
        ]:
            branch = (along - junction + 3 * abs(slant) * width) * np.exp(1j * slant)
            inlet = width * rng.uniform(0.5, 1.5) - np.abs(branch.real)
            depth = rounding * np.logaddexp(depth / rounding, inlet / rounding)
        start = junction + rng.uniform(0, 4) * half
        layout.jets.append(to_points(origin + heading * _jet(start, half, size, rng)))
        start += half * rng.uniform(1.3, 4)
    elif rng.random() < 0.3:  # the channel opens from a narrow inlet
        mouth = rng.uniform(-0.5, 0) * size
        depth = np.maximum(np.minimum(depth, along.real - mouth), depth - 0.7 * width)
        start = mouth + 2
    layout.channel = depth
    shape = shapes.FAMILIES[rng.choice(["circle", "bullet", "slug"], p=[0.25, 0.2, 0.55])](rng)
    radius = half / shape[:, 0].max()
    length, gap = radius * np.ptp(shape[:, 1]), half * log_uniform(rng, 0.1, 7)
    for lane in lanes if rng.random() < 0.92 else []:
        first = start + length / 2 + (rng.uniform(0, length) if lane else 0)
        for position in np.arange(first, size, length + gap):
            centre = origin + heading * (position + 1j * lane)
            layout.drops.append(shapes.place(shape, centre, radius, angle))
    return layout


def _jet(tip: float, half: float, size: int, rng: Generator) -> np.ndarray:
    """A thread that enters from beyond the picture and ends in a bulb centred on `tip`."""
    x = tip + half - np.linspace(0, 1, 150) ** 2 * 2 * size
    bulb = np.sqrt(np.maximum(half**2 - (x - tip) ** 2, 0))
    neck = rng.uniform(0.2, 0.7)
    thread = half * np.interp(tip - x, [0, half, half * rng.uniform(3, 8)], [0, neck, 0.9])
    side = x + 1j * (bulb**4 + thread**4) ** 0.25
    return np.concatenate([side, side[:0:-1].conj()])


def empty(rng: Generator, size: int) -> Layout:
    return Layout([])


def inner_drops(host: np.ndarray, share: float, most: int, rng: Generator) -> list[np.ndarray]:
    """Cells, beads or inner drops, each about `share` of the host's half-width."""
    half_width = 2 * geometry.signed_area(host) / geometry.perimeter(host)
    radius, middle = share * half_width, geometry.centroid(host) @ [1j, 1]
    centres: list[complex] = []
    for _ in range(rng.integers(most + 1) if radius > 1.2 else 0):
        centre = middle + (0.8 * half_width - radius) * rng.random() ** 0.5 * 1j ** rng.uniform(
            0, 4
        )
        if all(abs(centre - other) > 1.9 * radius for other in centres):
            centres.append(centre)
    return [shapes.place(shapes.ellipse(), centre, radius) for centre in centres]
