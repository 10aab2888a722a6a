"""Random layouts of drops that touch: monolayers, jammed packs, condensates and adhering pairs.

Centres are complex numbers x + iy in px, and `size` is the picture's side. A film is the flat
contact between two drops.
"""

from typing import Any

import numpy as np
from numpy.random import Generator

from napari_droptrack.outlines import geometry
from napari_droptrack.outlines.geometry import to_points
from napari_droptrack.simulate import shapes
from napari_droptrack.simulate.noise import (
    log_uniform,
    random_angle,
    random_direction,
    random_point,
)
from napari_droptrack.simulate.rendering.layouts import Layout

MAX_DROPS = 220  # This keeps a scene of tiny drops quick to paint.


def _distance_to_film(distance: Any, radius: float, other_radius: Any) -> Any:
    """Return how far from a disc's centre its common chord with an overlapping disc lies."""
    return (distance**2 + radius**2 - other_radius**2) / (2 * distance)


def _flatten_contacts(
    centres: np.ndarray, radii: np.ndarray, gap: float, sharpness: float
) -> list[np.ndarray]:
    """Return the discs' outlines, flattened where they overlap and with rounded corners.

    They are the cells of a power diagram, cut to the discs by a soft minimum.
    """
    rays = np.exp(2j * np.pi * np.arange(64) / 64)
    outlines = []
    for centre, radius in zip(centres, radii, strict=True):
        distance = np.abs(centres - centre)
        near = (distance > 0) & (distance < radii + radius + gap)
        to_film = _distance_to_film(distance[near], radius, radii[near])
        to_film = np.maximum(to_film - gap / 2, 0.4 * radius)
        cosines = (rays[:, None] * np.conj(centres[near] - centre) / distance[near]).real
        squeeze = ((np.maximum(cosines, 0) * radius / to_film) ** sharpness).sum(axis=1)
        outlines.append(to_points(centre + rays * radius * (1 + squeeze) ** (-1 / sharpness)))
    return outlines


def monolayer(rng: Generator, size: int) -> Layout:
    """Place nearly equal drops on a hexagonal lattice with vacancies."""
    radius = log_uniform(rng, 4, 42)
    spacing = 2 * radius * rng.choice([rng.uniform(0.86, 1), rng.uniform(1, 1.06), 1.25])
    steps = np.arange(-int(size / spacing) - 2, int(size / spacing) + 3)
    lattice = (steps + np.exp(1j * np.pi / 3) * steps[:, None]).ravel() * spacing
    lattice += rng.uniform(0, 0.08) * radius * (rng.normal(size=(len(lattice), 2)) @ [1, 1j])
    centres = lattice * np.exp(1j * random_angle(rng)) + random_point(rng, size)
    centres = centres[np.argsort(np.abs(lattice))]
    shown = np.abs(to_points(centres) - size / 2).max(axis=1) < size / 2 + radius
    occupied = rng.random(len(centres)) < rng.uniform(0.5, 1.4)
    centres = centres[shown & occupied][:MAX_DROPS]
    radii = radius * (1 + rng.normal(0, 0.02, len(centres)))
    is_undersized = rng.random(len(radii)) < 0.06
    radii *= np.where(is_undersized, rng.uniform(0.4, 0.9, len(radii)), 1)
    gap = rng.uniform(0, 0.08) * radius
    return Layout(_flatten_contacts(centres, radii, gap, sharpness=rng.uniform(8, 30)))


def _packed_discs(
    rng: Generator, size: int, largest: float, smallest: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the centres and radii of discs, each put in the tightest gap that holds it."""
    extent = min(1.2 * size, 26 * largest)
    candidates = (rng.uniform(-0.5, 0.5, (7000, 2)) * extent + size / 2) @ [1, 1j]
    clearance = np.full(len(candidates), 1e3)
    centres, radii = np.empty(0, complex), np.empty(0)
    while len(radii) < MAX_DROPS and clearance.max() > smallest:
        radius = min(log_uniform(rng, max(smallest, largest / 2.5), largest), clearance.max())
        tightest = candidates[np.where(clearance >= radius, clearance, np.inf).argmin()]
        centres, radii = np.append(centres, tightest), np.append(radii, radius)
        clearance = np.minimum(clearance, np.abs(candidates - tightest) - radius)
    return centres, radii


def packed(rng: Generator, size: int) -> Layout:
    """Place drops of many sizes that touch, from loosely packed to a dry foam."""
    largest = log_uniform(rng, 7, 75)
    smallest = max(2.5, largest / log_uniform(rng, 1.5, 16))
    centres, radii = _packed_discs(rng, size, largest, smallest)
    swelling = rng.choice([1, rng.uniform(1, 1.35)])
    gap = rng.uniform(0, 0.06) * largest
    drops = _flatten_contacts(centres, radii * swelling, gap, sharpness=rng.uniform(8, 30))
    # Flow shears a pack, so that its drops are no longer round.
    waves = rng.normal(0, 0.5 / largest, (2, 3))
    sway = rng.normal(0, 0.25 * largest * rng.choice([0, rng.random()]), (3, 2))
    return Layout([drop + np.sin(drop @ waves) @ sway for drop in drops])


def condensate(rng: Generator, size: int) -> Layout:
    """Place drops that grew on a surface until they nearly touch, seen at any slant."""
    largest = log_uniform(rng, 10, 55)
    smallest = max(2.5, largest / log_uniform(rng, 2.5, 16))
    centres, radii = _packed_discs(rng, size, largest, smallest)
    kept = rng.random(len(radii)) < rng.choice([1, 1, rng.uniform(0.15, 1)])
    slant = rng.choice([1, rng.uniform(1, 1.6)])
    axis = random_direction(rng)
    gap = rng.uniform(0, 0.12)
    dents = rng.uniform(0, 0.04)
    middle = size * (0.5 + 0.5j)
    drops = []
    for centre, radius in zip(centres[kept], radii[kept], strict=True):
        shape = shapes.wobble(shapes.ellipse(), dents, rng)
        z = geometry.to_complex(shapes.place(shape, centre, radius * (1 - gap * rng.random())))
        z = (z - middle) / axis
        drops.append(to_points((z.real * slant + 1j * z.imag) * axis + middle))
    return Layout(drops)


def adhering(rng: Generator, size: int) -> Layout:
    """Place pairs and chains of drops that are round but for the flat film between them."""
    typical = log_uniform(rng, 12, 65)
    layout = Layout([])
    centres, radii = np.empty(0, complex), np.empty(0)
    chain_count = int(log_uniform(rng, 1, 5) * (1 + 40 / typical))
    for _ in range(chain_count):
        centre, radius = random_point(rng, size // 2) + size * (0.25 + 0.25j), typical
        if len(centres):
            centre = random_point(rng, size)
        for link in range(rng.choice([2, 2, 2, 3, 4])):
            others = slice(-1) if link else slice(None)  # It may overlap the chain's last drop.
            if (np.abs(centres[others] - centre) < radii[others] + radius + 1).any():
                break
            centres, radii = np.append(centres, centre), np.append(radii, radius)
            next_radius = typical * np.exp(rng.normal(0, 0.15))
            centre += (radius + next_radius) * rng.uniform(0.72, 0.98) * random_direction(rng)
            radius = next_radius
    layout.drops = _flatten_contacts(centres, radii, gap=0, sharpness=60)
    if rng.random() >= 0.65:  # The flat sides then get a rim, like the rest of each outline.
        return layout
    for centre, radius in zip(centres, radii, strict=True):
        layout.spheres.append(shapes.place(shapes.ellipse(), centre, radius))
    for index, step in enumerate(np.diff(centres)):
        radius, distance = radii[index], abs(step)
        to_film = _distance_to_film(distance, radius, radii[index + 1])
        if to_film < radius:
            aspect = log_uniform(rng, 2.5, 12)
            half_chord = np.sqrt(radius**2 - to_film**2)
            film_centre = centres[index] + step * to_film / distance
            film_radius = half_chord * rng.uniform(0.75, 1) / np.sqrt(aspect)
            film = shapes.ellipse(aspect)
            layout.films.append(shapes.place(film, film_centre, film_radius, np.angle(1j * step)))
    return layout
