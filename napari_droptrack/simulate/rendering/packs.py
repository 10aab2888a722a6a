"""Random layouts of drops that touch: monolayers, packs, condensates, patches and adhering pairs.

Centres are complex numbers x + iy in px, and `size` is the picture's side. A film is the flat
contact between two drops.
"""

from typing import Any

import numpy as np
from contourpy import contour_generator
from numpy.random import Generator
from PIL import Image, ImageDraw
from scipy import ndimage

from napari_droptrack.outlines import geometry
from napari_droptrack.outlines.geometry import to_points
from napari_droptrack.simulate import shapes
from napari_droptrack.simulate.noise import (
    log_uniform,
    random_angle,
    random_direction,
    random_point,
    value_noise,
)
from napari_droptrack.simulate.rendering.layouts import Layout

MAX_DROPS = 220  # This keeps a scene of tiny drops quick to paint.
_RAYS = np.exp(2j * np.pi * np.arange(64) / 64)  # The directions of a flattened outline's points.


def _distance_to_film(distance: Any, radius: float, other_radius: Any) -> Any:
    """Return how far from a disc's centre its common chord with an overlapping disc lies."""
    return (distance**2 + radius**2 - other_radius**2) / (2 * distance)


def _flatten_contacts(
    centres: np.ndarray, radii: np.ndarray, gap: float, sharpness: float
) -> list[np.ndarray]:
    """Return the discs' outlines, flattened where they overlap and with rounded corners.

    They are the cells of a power diagram, cut to the discs by a soft minimum. Neighbours stay `gap`
    px apart, and a higher `sharpness` gives sharper corners.
    """
    outlines = []
    for centre, radius in zip(centres, radii, strict=True):
        distance = np.abs(centres - centre)
        touches = (distance > 0) & (distance < radii + radius + gap)
        to_film = _distance_to_film(distance[touches], radius, radii[touches])
        to_film = np.maximum(to_film - gap / 2, 0.4 * radius)  # No drop is crushed altogether.
        # These are (rays, neighbours): the cosine of the angle between the ray and the neighbour,
        # and the radius over the distance along the ray to their film.
        cosines = (_RAYS[:, None] * np.conj(centres[touches] - centre) / distance[touches]).real
        overshoots = np.maximum(cosines, 0) * radius / to_film
        # This is about 1 / max(1, overshoots), so each ray ends at the circle or the nearest film.
        shortening = (1 + (overshoots**sharpness).sum(axis=1)) ** (-1 / sharpness)
        outlines.append(to_points(centre + _RAYS * radius * shortening))
    return outlines


def monolayer(rng: Generator, size: int) -> Layout:
    """Place nearly equal drops on a hexagonal lattice with vacancies."""
    radius = log_uniform(rng, 4, 42)
    squeezed, touching, loose = rng.uniform(0.86, 1), rng.uniform(1, 1.06), 1.25  # In diameters.
    spacing = 2 * radius * rng.choice([squeezed, touching, loose])
    steps = np.arange(-int(size / spacing) - 2, int(size / spacing) + 3)
    lattice = (steps + np.exp(1j * np.pi / 3) * steps[:, None]).ravel() * spacing
    jitter_px = rng.uniform(0, 0.08) * radius
    lattice += jitter_px * (rng.normal(size=(len(lattice), 2)) @ [1, 1j])
    centres = lattice * np.exp(1j * random_angle(rng)) + random_point(rng, size)
    centres = centres[np.argsort(np.abs(lattice))]  # So MAX_DROPS leaves a round patch.
    shown = np.abs(to_points(centres) - size / 2).max(axis=1) < size / 2 + radius
    occupied = rng.random(len(centres)) < rng.uniform(0.5, 1.4)  # Above 1, there is no vacancy.
    centres = centres[shown & occupied][:MAX_DROPS]
    radii = radius * (1 + rng.normal(0, 0.02, len(centres)))
    is_undersized = rng.random(len(radii)) < 0.06
    radii *= np.where(is_undersized, rng.uniform(0.4, 0.9, len(radii)), 1)
    gap = rng.uniform(0, 0.08) * radius
    return Layout(_flatten_contacts(centres, radii, gap, sharpness=rng.uniform(8, 30)))


def _packed_discs(
    rng: Generator, size: int, max_radius: float, min_radius: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the centres and radii of discs, each put in the tightest gap that holds it."""
    extent = min(1.2 * size, 26 * max_radius)
    candidates = (rng.uniform(-0.5, 0.5, (7000, 2)) * extent + size / 2) @ [1, 1j]
    # Each candidate centre's distance in px to the nearest disc's edge. At first any disc fits.
    clearance = np.full(len(candidates), 1e3)
    centres, radii = np.empty(0, complex), np.empty(0)
    while len(radii) < MAX_DROPS and clearance.max() > min_radius:
        radius = min(
            log_uniform(rng, max(min_radius, max_radius / 2.5), max_radius), clearance.max()
        )
        has_room = np.flatnonzero(clearance >= radius)
        tightest = candidates[has_room[clearance[has_room].argmin()]]
        centres, radii = np.append(centres, tightest), np.append(radii, radius)
        clearance = np.minimum(clearance, np.abs(candidates - tightest) - radius)
    return centres, radii


def packed(rng: Generator, size: int) -> Layout:
    """Place drops of many sizes that touch, from loosely packed to a dry foam."""
    max_radius = log_uniform(rng, 7, 75)
    min_radius = max(2.5, max_radius / log_uniform(rng, 1.5, 16))
    centres, radii = _packed_discs(rng, size, max_radius, min_radius)
    swelling = rng.choice([1, rng.uniform(1, 1.35)])
    gap = rng.uniform(0, 0.06) * max_radius
    drops = _flatten_contacts(centres, radii * swelling, gap, sharpness=rng.uniform(8, 30))
    # Flow shears a pack, so that its drops are no longer round. Three sine waves displace it.
    wave_vectors = rng.normal(0, 0.5 / max_radius, (2, 3))  # A column of (y, x) for each wave.
    shear = rng.choice([0, rng.random()])
    amplitudes = rng.normal(0, 0.25 * max_radius * shear, (3, 2))  # A row of (y, x) for each wave.
    return Layout([drop + np.sin(drop @ wave_vectors) @ amplitudes for drop in drops])


def condensate(rng: Generator, size: int) -> Layout:
    """Place drops that grew on a surface until they nearly touch, seen at any slant."""
    max_radius = log_uniform(rng, 10, 55)
    min_radius = max(2.5, max_radius / log_uniform(rng, 2.5, 16))
    centres, radii = _packed_discs(rng, size, max_radius, min_radius)
    kept = rng.random(len(radii)) < rng.choice([1, rng.uniform(0.6, 1), rng.uniform(0.15, 1)])
    stretch = rng.choice([1, rng.uniform(1, 1.6)])  # A slanted view stretches all along one axis.
    axis = random_direction(rng)
    max_shrinkage = rng.uniform(0, 0.25)
    dents = rng.uniform(0, 0.04)
    middle = size * (0.5 + 0.5j)
    drops = []
    for centre, radius in zip(centres[kept], radii[kept], strict=True):
        shape = shapes.wobble(shapes.ellipse(), dents, rng)
        outline = shapes.place(shape, centre, radius * (1 - max_shrinkage * rng.random()))
        aligned = (geometry.to_complex(outline) - middle) / axis  # The axis is now the real one.
        stretched = aligned.real * stretch + 1j * aligned.imag
        drops.append(to_points(stretched * axis + middle))
    return Layout(drops)


def patches(rng: Generator, size: int) -> Layout:
    """Place flat patches that have grown until some merged, as under the bubbles of boiling."""
    max_radius = log_uniform(rng, 5, 24)
    centres, radii = _packed_discs(rng, size, max_radius, min_radius=rng.uniform(1.8, 3))
    is_kept = rng.random(len(radii)) < rng.choice([1, 1, rng.uniform(0.1, 1)])
    centres, radii = centres[is_kept], radii[is_kept]
    # Patches merge most where the surface is hottest.
    heat = np.sin(to_points(centres) @ rng.normal(0, 0.3 / max_radius, (2, 3))).mean(axis=1)
    has_spread = heat + rng.normal(0, 0.25, len(radii)) > rng.uniform(0, 0.9)
    radii = radii * np.where(has_spread, 1.4, rng.uniform(0.7, 1.2, len(radii))) - 0.5

    scale, margin = 2, 8  # They are drawn on a finer grid, which reaches past the picture.
    drawing = Image.new("L", (scale * (size + 2 * margin),) * 2)

    def draw_disc(centre: complex, radius: float, value: int) -> None:
        x, y = scale * (centre.real + margin), scale * (centre.imag + margin)
        ImageDraw.Draw(drawing).circle((x, y), scale * radius, value)

    for cell in _flatten_contacts(centres, radii, rng.uniform(1, 2.5), sharpness=8):
        ImageDraw.Draw(drawing).polygon((scale * (cell[:, ::-1] + margin)).ravel().tolist(), 1)
    for centre, radius in zip(centres[has_spread], radii[has_spread], strict=True):
        draw_disc(centre, radius * rng.uniform(0.75, 1), 1)
        if rng.random() < 0.3:  # Liquid is left within it, at times around a new patch.
            pool = radius * rng.uniform(0.1, 0.6)
            draw_disc(centre, pool, 0)
            draw_disc(centre, max(pool - rng.uniform(1.5, 6), 0), 1)
    for _ in range(rng.integers(150)):  # These have only just begun to grow.
        draw_disc(random_point(rng, size), rng.uniform(0.9, 2.2), 1)
    cover = np.array(drawing, np.float32)
    grain = scale * max_radius * rng.uniform(0.4, 1.2)
    warp = [rng.uniform(0, 0.25) * grain * value_noise(rng, cover.shape, grain) for _ in "yx"]
    cover = ndimage.map_coordinates(cover, np.indices(cover.shape) + np.array(warp), order=0)
    cover = ndimage.gaussian_filter(cover, rng.uniform(0.8, 1.6))

    def to_outline(ring: np.ndarray) -> np.ndarray:
        return geometry.resample([ring[:-1, ::-1] / scale - margin], max(len(ring) // 2, 32))[0]

    # A region's points are (x, y): first its outer ring, and then those of its holes, reversed.
    regions: Any = contour_generator(z=cover, fill_type="OuterOffset").filled(0.5, 2)
    rings = [np.split(points, starts[1:-1]) for points, starts in zip(*regions, strict=True)]
    layout = Layout([])
    for outer, *holes in sorted(rings, key=lambda region: -len(region[0])):
        if len(outer) > 12:
            layout.holes[len(layout.drops)] = [to_outline(hole[::-1]) for hole in holes]
            layout.drops.append(to_outline(outer))
    return layout


def adhering(rng: Generator, size: int) -> Layout:
    """Place pairs and chains of drops that are round but for the flat film between them."""
    centres, radii = _chains_of_discs(rng, size)
    layout = Layout(_flatten_contacts(centres, radii, gap=0, sharpness=60))
    if rng.random() >= 0.65:  # The flat sides then get a rim, like the rest of each outline.
        return layout
    # Otherwise they get none, and each film is painted as a thin ellipse along the contact.
    for centre, radius in zip(centres, radii, strict=True):
        layout.spheres.append(shapes.place(shapes.ellipse(), centre, radius))
    for index, to_next in enumerate(np.diff(centres)):
        radius, distance = radii[index], abs(to_next)
        to_film = _distance_to_film(distance, radius, radii[index + 1])
        touches_next = to_film < radius  # The last drop of a chain does not.
        if touches_next:
            aspect = log_uniform(rng, 2.5, 12)
            half_chord = np.sqrt(radius**2 - to_film**2)
            film_centre = centres[index] + to_next * to_film / distance
            film_radius = half_chord * rng.uniform(0.75, 1) / np.sqrt(aspect)
            chord_angle = np.angle(1j * to_next)
            film = shapes.place(shapes.ellipse(aspect), film_centre, film_radius, chord_angle)
            layout.films.append(film)
    return layout


def _chains_of_discs(rng: Generator, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the centres and radii of discs, chain by chain. Neighbours in a chain overlap."""
    typical_radius = log_uniform(rng, 12, 65)
    centres, radii = np.empty(0, complex), np.empty(0)
    chain_count = int(log_uniform(rng, 1, 5) * (1 + 40 / typical_radius))
    for _ in range(chain_count):
        near_middle = random_point(rng, size // 2) + size * (0.25 + 0.25j)
        is_first_chain = len(centres) == 0
        centre = near_middle if is_first_chain else random_point(rng, size)
        radius = typical_radius
        for link in range(rng.choice([2, 2, 2, 3, 4])):
            collides = np.abs(centres - centre) < radii + radius + 1
            if link > 0:
                collides[-1] = False  # It is meant to overlap the disc before it.
            if collides.any():
                break
            centres, radii = np.append(centres, centre), np.append(radii, radius)
            next_radius = typical_radius * np.exp(rng.normal(0, 0.15))
            centre += (radius + next_radius) * rng.uniform(0.55, 0.98) * random_direction(rng)
            radius = next_radius
    return centres, radii
