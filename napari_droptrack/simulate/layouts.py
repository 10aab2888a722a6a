"""Where the drops of a scene lie: monolayers, packs, suspensions, pairs and close-ups."""

from dataclasses import dataclass, field

import numpy as np
from numpy.random import Generator

from napari_droptrack.outlines import geometry
from napari_droptrack.outlines.geometry import to_points
from napari_droptrack.simulate import shapes
from napari_droptrack.simulate.noise import anywhere, heading, log_uniform, pixel_grid

MOST_DROPS = 220  # keeps a scene of tiny drops quick to paint


@dataclass
class Layout:
    drops: list[np.ndarray]
    jets: list[np.ndarray] = field(default_factory=list)  # fluid that has not yet pinched off
    within_walls: np.ndarray | None = None  # depth, per pixel
    solids: list[np.ndarray] = field(default_factory=list)  # opaque parts, such as a needle
    films: list[np.ndarray] = field(default_factory=list)  # facets between drops, seen edge on
    spheres: list[np.ndarray] = field(default_factory=list)  # each drop as if it had no facets


def free_shape(rng: Generator, deformed: float) -> np.ndarray:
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
    """From a slight waist to two beads on a ligament, or one bead with a tail."""
    if rng.random() < 0.3:
        return _stretched_shape(rng)
    shape = shapes.dumbbell(
        log_uniform(rng, 1.6, 4.5), rng.uniform(0.25, 0.85), rng.uniform(0.55, 1)
    )
    return shapes.bend(shapes.wobble(shape, rng.uniform(0, 0.04), rng), rng.normal(0, 0.1))


def _jam(centres: np.ndarray, radii: np.ndarray, gap: float, sharpness: float) -> list[np.ndarray]:
    """Flatten discs where they press on each other, with rounded corners."""
    rays = np.exp(2j * np.pi * np.arange(64) / 64)
    outlines = []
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
    centres = lattice * np.exp(1j * rng.uniform(0, 7)) + anywhere(rng, size)
    centres = centres[np.argsort(np.abs(lattice))]
    shown = np.abs(to_points(centres) - size / 2).max(axis=1) < size / 2 + radius
    centres = centres[shown & (rng.random(len(centres)) < rng.uniform(0.5, 1.4))][:MOST_DROPS]
    radii = radius * (1 + rng.normal(0, 0.02, len(centres)))
    radii *= np.where(rng.random(len(radii)) < 0.06, rng.uniform(0.4, 0.9, len(radii)), 1)
    return Layout(_jam(centres, radii, rng.uniform(0, 0.08) * radius, rng.uniform(8, 30)))


def _snug_discs(
    rng: Generator, size: int, largest: float, smallest: float
) -> tuple[np.ndarray, np.ndarray]:
    """Centres and radii of discs, each put in the tightest gap that holds it."""
    extent = min(1.2 * size, 26 * largest)
    spots = (rng.uniform(-0.5, 0.5, (7000, 2)) * extent + size / 2) @ [1, 1j]
    room = np.full(len(spots), 1e3)
    centres, radii = np.empty(0, complex), np.empty(0)
    while len(radii) < MOST_DROPS and room.max() > smallest:
        radius = min(log_uniform(rng, max(smallest, largest / 2.5), largest), room.max())
        snug = spots[np.where(room >= radius, room, np.inf).argmin()]
        centres, radii = np.append(centres, snug), np.append(radii, radius)
        room = np.minimum(room, np.abs(spots - snug) - radius)
    return centres, radii


def packed(rng: Generator, size: int) -> Layout:
    """Drops of many sizes that touch, from loosely packed to a dry foam."""
    largest = log_uniform(rng, 7, 75)
    smallest = max(2.5, largest / log_uniform(rng, 1.5, 16))
    centres, radii = _snug_discs(rng, size, largest, smallest)
    swelling = rng.choice([1, rng.uniform(1, 1.35)])
    drops = _jam(centres, radii * swelling, rng.uniform(0, 0.06) * largest, rng.uniform(8, 30))
    # Flow shears a pack, so that its drops are no longer round.
    waves = rng.normal(0, 0.5 / largest, (2, 3))
    sway = rng.normal(0, 0.25 * largest * rng.choice([0, rng.random()]), (3, 2))
    return Layout([drop + np.sin(drop @ waves) @ sway for drop in drops])


def scattered(rng: Generator, size: int, overlap: bool = False, necked: float = 0) -> Layout:
    largest = log_uniform(rng, 12, 55) if necked else log_uniform(rng, 7, 100)
    smallest = max(2.2, largest / log_uniform(rng, 1.2, 4 if necked else 25))
    deformed = rng.choice([0, 0.1] if overlap else [0, 0.3, 0.9])
    budget = log_uniform(rng, 0.06, 1.0) * size**2
    drops: list[np.ndarray] = []
    taken: list[tuple[complex, float]] = []
    while budget > 0 and len(drops) < 90:
        radius, centre = log_uniform(rng, smallest, largest), anywhere(rng, size)
        budget -= np.pi * radius**2 * (0.6 if overlap else 0.4)
        shape = free_shape(rng, deformed if radius > 6 else 0)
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


def fizzing(rng: Generator, size: int) -> Layout:
    """Bubbles that may overlap, among others that are barely resolved."""
    layout = scattered(rng, size, overlap=rng.random() < 0.5, necked=rng.choice([0, 0.15]))
    for _ in range(rng.integers(8, 50)):
        centre, radius = anywhere(rng, size), log_uniform(rng, 1.6, 4)
        if not any(geometry.contains(drop, to_points(np.array([centre]))) for drop in layout.drops):
            layout.drops.append(shapes.place(shapes.ellipse(), centre, radius))
    return layout


def breaking(rng: Generator, size: int) -> Layout:
    """Necked drops, among pairs that only touch."""
    return scattered(rng, size, necked=0.6)


def suspension(rng: Generator, size: int) -> Layout:
    """Drops at different depths, which overlap in the picture."""
    return scattered(rng, size, overlap=True)


def condensate(rng: Generator, size: int) -> Layout:
    """Drops that grew on a surface until they nearly touch, seen from above or at a slant."""
    largest = log_uniform(rng, 10, 55)
    smallest = max(2.5, largest / log_uniform(rng, 2.5, 16))
    centres, radii = _snug_discs(rng, size, largest, smallest)
    kept = rng.random(len(radii)) < rng.choice([1, 1, rng.uniform(0.15, 1)])
    slant = rng.choice([1, rng.uniform(1, 1.6)])
    axis = heading(rng)
    gap = rng.uniform(0, 0.12)
    dents = rng.uniform(0, 0.04)
    drops = []
    for centre, radius in zip(centres[kept], radii[kept], strict=True):
        shape = shapes.wobble(shapes.ellipse(), dents, rng)
        z = geometry.to_complex(shapes.place(shape, centre, radius * (1 - gap * rng.random())))
        z = (z - size * (0.5 + 0.5j)) / axis
        drops.append(to_points((z.real * slant + 1j * z.imag) * axis + size * (0.5 + 0.5j)))
    return Layout(drops)


def adhering(rng: Generator, size: int) -> Layout:
    """Pairs and chains of drops that stay round, apart from the flat film between them."""
    typical = log_uniform(rng, 12, 65)
    layout = Layout([])
    centres, radii = np.empty(0, complex), np.empty(0)
    for _ in range(int(log_uniform(rng, 1, 5) * (1 + 40 / typical))):
        centre, radius = anywhere(rng, size // 2) + size * (0.25 + 0.25j), typical
        if len(centres):
            centre = anywhere(rng, size)
        for link in range(rng.choice([2, 2, 2, 3, 4])):
            others = slice(len(centres) - bool(link))
            if (np.abs(centres[others] - centre) < radii[others] + radius + 1).any():
                break
            centres, radii = np.append(centres, centre), np.append(radii, radius)
            following = typical * np.exp(rng.normal(0, 0.15))
            centre += (radius + following) * rng.uniform(0.72, 0.98) * heading(rng)
            radius = following
    layout.drops = _jam(centres, radii, 0, 60)
    if rng.random() < 0.65:
        layout.spheres = [
            shapes.place(shapes.ellipse(), *disc) for disc in zip(centres, radii, strict=True)
        ]
    for index, step in enumerate(np.diff(centres)):
        near = radii[index]
        far = radii[index + 1]
        apart = abs(step)
        along = (apart**2 + near**2 - far**2) / (2 * apart)
        if along < near and layout.spheres:
            aspect = log_uniform(rng, 2.5, 12)
            half = np.sqrt(near**2 - along**2)
            place = centres[index] + step * along / apart
            radius = half * rng.uniform(0.75, 1) / np.sqrt(aspect)
            film = shapes.place(shapes.ellipse(aspect), place, radius, np.angle(1j * step))
            layout.films.append(film)
    return layout


def close_up(rng: Generator, size: int) -> Layout:
    """One drop that may fill the picture, at times on a needle or a fibre."""
    centre = size * complex(*rng.normal(0.5, 0.05, 2))
    held = rng.random() < 0.5
    radius = size * (rng.uniform(0.1, 0.33) if held else rng.uniform(0.25, 0.5))
    if not held:
        return Layout([shapes.place(free_shape(rng, 0.15), centre, radius, rng.uniform(0, 7))])
    up = rng.choice([heading(rng), 1j ** rng.integers(4)])
    if rng.random() < 0.35:
        drop = shapes.place(shapes.ellipse(rng.uniform(1, 1.3)), centre, radius, np.angle(up))
        fibre = _rod(centre - size * up, up, rng.uniform(0.02, 0.1) * radius + 0.6, 2 * size)
        return Layout([drop], solids=[fibre])
    neck = rng.uniform(0.12, 0.5)
    length = rng.uniform(0.8, 1.7)
    pear = geometry.to_complex(shapes.tadpole(length, neck))
    half = pear.imag.max()
    tip = pear.real.max() - 0.8 * neck * half
    pear = np.minimum(pear.real, tip) + 1j * pear.imag
    needle = _rod(centre + radius * up * (tip - 0.01), up, radius * neck * half, 2 * size)
    return Layout([to_points(centre + radius * up * pear)], solids=[needle])


def _rod(start: complex, way: complex, half_width: float, length: float) -> np.ndarray:
    corners = np.array([-1j, -1j, 1j, 1j]) * half_width + np.array([0, 1, 1, 0]) * length
    return geometry.resample([to_points(start + way * corners)], 600)[0]


def churning(rng: Generator, size: int) -> Layout:
    """Large dented bubbles that jostle and hide parts of each other, at times in a tube."""
    typical = rng.uniform(14, 60)
    crowding = rng.uniform(0.55, 0.95)
    way = 1j ** rng.integers(2)
    bore = typical * rng.uniform(1.5, 3) if rng.random() < 0.5 else size
    middle = size * (0.5 + 0.5j)
    layout = Layout([], within_walls=bore - np.abs(((pixel_grid(size) - middle) / way).imag))
    taken: list[tuple[complex, float]] = []
    for _ in range(int(log_uniform(rng, 0.7, 8) * (size / typical) ** 2 / 3) + 2):
        centre, radius = anywhere(rng, size), typical * np.exp(rng.normal(0, 0.3))
        fits = abs(((centre - middle) / way).imag) < bore - radius
        if fits and all(abs(centre - c) > crowding * (r + radius) for c, r in taken):
            shape = shapes.wobble(shapes.ellipse(rng.uniform(1, 2.3)), rng.uniform(0, 0.11), rng)
            taken.append((centre, radius))
            layout.drops.append(shapes.place(shape, centre, radius, rng.uniform(0, 7)))
    return layout


def empty(rng: Generator, size: int) -> Layout:
    return Layout([])


def inner_drops(host: np.ndarray, share: float, most: int, rng: Generator) -> list[np.ndarray]:
    """Cells, beads or inner drops, each about `share` of the host's half-width."""
    half_width = 2 * geometry.signed_area(host) / geometry.perimeter(host)
    radius = share * half_width
    middle = geometry.centroid(host) @ [1j, 1]
    centres: list[complex] = []
    for _ in range(rng.integers(most // 3, most + 1) if radius > 1.2 else 0):
        centre = middle + (0.9 * half_width - radius) * rng.random() ** 0.5 * 1j ** rng.uniform(
            0, 4
        )
        if all(abs(centre - other) > 1.9 * radius for other in centres):
            centres.append(centre)
    return [shapes.place(shapes.ellipse(), centre, radius) for centre in centres]
