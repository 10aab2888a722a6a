"""Single synthetic droplets that hold cells and beads, or only what might pass for them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from napari_droptrack.outlines import ellipses, geometry
from napari_droptrack.simulate import camera, looks, shapes
from napari_droptrack.simulate.looks import Look
from napari_droptrack.simulate.noise import (
    clouds,
    heading,
    log_uniform,
    pixel_grid,
    sometimes,
    speckle,
)
from napari_droptrack.simulate.painting import paint

SIZES = (0.09, 0.33)  # of a cell, in radii of its drop
LEAST_SIZE = 1.5  # px of radius
FAINTEST = 0.2  # of the spread of brightness over the drop
DETECTABLE = 12.0  # times the noise, summed over a thing's pixels as a matched filter would
_COUNTS = np.array([40, 26, 14, 8, 5, 3, 2, 1, 1]) / 100
_CLEAR = (looks.bright_field, looks.fluorescence)


class Laden(NamedTuple):
    picture: np.ndarray
    outline: np.ndarray
    places: np.ndarray  # (n, 2), of the things that it holds


def render_laden(seed: int | tuple[int, ...]) -> Laden:
    rng = np.random.default_rng(seed)
    radius = log_uniform(rng, 7, 40)
    form = _form(rng)
    size = int(2.4 * radius * np.abs(geometry.to_complex(form)).max()) + 4
    centre = (size - 1) / 2 * (1 + 1j) + rng.uniform(0, 0.7) * heading(rng)
    outline = shapes.place(form[::4], centre, radius, rng.uniform(0, 7))
    look, is_clear = _imaging(rng)
    canvas = np.exp(sometimes(rng, 0.6, 0, 0.04) * clouds(rng, (size, size), 2 * radius))
    _paint_with_neighbours(canvas, outline, look, rng)
    noise = log_uniform(rng, 0.002, 0.05 if look.emits else 0.025) * np.quantile(canvas, 0.99)
    # Whatever else varies within the drop hides a cell as noise does.
    inside = ndimage.gaussian_filter(canvas, 1) - ndimage.gaussian_filter(canvas, 0.25 * radius)
    middle = np.abs(pixel_grid(size) - centre) < 0.4 * radius
    murk = np.hypot(noise, 1.5 * inside[middle].std() * bool(look.grain))
    quality = int(sometimes(rng, 0.3, 25, 92))  # of a JPEG, if it is one
    murk = np.hypot(murk, 0.015 * canvas.max() * (1 - quality / 100) * bool(quality))
    count = rng.choice(len(_COUNTS), p=_COUNTS) if is_clear else 0
    places = _add_cargo(canvas, outline, count, look, murk, rng)
    _add_decoys(canvas, outline, look, rng)
    canvas = camera.focus(canvas, log_uniform(rng, 0.3, 0.5 + 0.025 * radius), rng)
    if rng.random() < 0.2:  # a sensor's rows differ
        canvas *= 1 + rng.uniform(0, 0.012) * rng.normal(size=(size, 1))
    canvas += noise * speckle(rng, canvas.shape, rng.choice([0, 0, 0, 0.6]))
    picture = np.round(canvas / canvas.max() * rng.uniform(100, 270)).clip(0, 255)
    picture = picture.astype(np.uint8)
    picture = camera.compressed(picture, quality) if quality else picture
    return Laden(picture.astype(np.float32), _roughly(outline, rng), places)


def _form(rng: Generator) -> np.ndarray:
    if rng.random() < 0.15:
        return shapes.slug(rng.uniform(0, 2), rng.uniform(0.8, 1.4), rng.uniform(0.5, 1))
    return shapes.wobble(shapes.ellipse(1 + sometimes(rng, 0.4, 0, 0.3)), rng.uniform(0, 0.02), rng)


def _imaging(rng: Generator) -> tuple[Look, bool]:
    """A look, and whether one can see into such a drop."""
    kind = rng.choice(6, p=[0.26, 0.4, 0.14, 0.08, 0.08, 0.04])
    if kind == 0:  # water in oil: a lens, which darkens softly towards its rim
        rim_width = rng.uniform(0.15, 0.45)
        look = Look(rng.uniform(0.7, 1.1), rng.uniform(0.15, 0.6), rim_width, rng.uniform(1, 2.5))
        relief, gaps = sometimes(rng, 0.5, 0, 0.35), sometimes(rng, 0.3, 0, 0.3)
        look = replace(look, relief=relief, gaps=gaps)
        return replace(look, dome=rng.uniform(0, 0.25), light_angle=rng.uniform(0, 7)), True
    imaging = (*_CLEAR, looks.shadowgraph, looks.front_lit, looks.dark_field)[kind - 1]
    look = imaging(rng)
    return replace(look, grain=look.grain / 3), imaging in _CLEAR


def _paint_with_neighbours(
    canvas: np.ndarray, outline: np.ndarray, look: Look, rng: Generator
) -> None:
    ground = canvas.copy()
    paint(canvas, outline, look, rng, sometimes(rng, 0.3, 0, 0.05) * geometry.radius(outline))
    centre = geometry.centroid(outline)
    reach = np.linalg.norm(outline - centre, axis=1).max()
    overlap = sometimes(rng, 0.12, 0.1, 0.9)  # in a deep sample, other rims cross this one
    first = heading(rng)
    for sixth in rng.permutation(6)[: rng.choice([0, 1, 3, 5]) if not overlap else 2]:
        away = first * np.exp(1j * np.pi * sixth / 3) * reach * (rng.uniform(1.94, 2.1) - overlap)
        paint(canvas, outline + np.array([away.imag, away.real]), look, rng, ground=ground)


def _add_cargo(
    canvas: np.ndarray, outline: np.ndarray, count: int, look: Look, murk: float, rng: Generator
) -> np.ndarray:
    """Things of one kind and much the same size, each at its own depth. Returns their places."""
    frame = ellipses.fit(outline)
    radius = float(2 * geometry.signed_area(outline) / geometry.perimeter(outline))
    usual = max(log_uniform(rng, *SIZES) * radius / max(count - 2, 1) ** 0.2, LEAST_SIZE)
    kind = "glowing" if look.emits else rng.choice(["cell", "bead", "solid"], p=[0.66, 0.2, 0.14])
    strength = log_uniform(rng, 0.03, 0.5) if kind == "cell" else log_uniform(rng, 0.15, 1)
    hidden = look.rim_width * (0 if look.solid else 0.6 if look.rim_sharpness < 3 else 1)
    places: list[complex] = []
    for _ in range(12 * count):
        size = usual * rng.uniform(0.85, 1.2)
        reach = max(1 - hidden - size / radius, 0.1) * rng.random() ** 0.45
        spot = ellipses.from_unit(frame, geometry.to_points(np.array([reach * heading(rng)])))
        place = complex(geometry.to_complex(spot)[0])
        if len(places) == count or any(abs(place - own) < 1.7 * size for own in places):
            continue
        places.append(place)
        change = _thing(kind, (pixel_grid(len(canvas)) - place) / size, size, rng) * canvas
        least = DETECTABLE * murk / np.linalg.norm(ndimage.gaussian_filter(change, 0.8))
        least = max(least, FAINTEST * canvas.std() / np.abs(change).max())
        gain = max(strength * rng.uniform(0.7, 1.3), least)
        canvas += np.maximum(gain * change, -0.95 * canvas)
    return geometry.to_points(np.array(places, complex))


def _thing(kind: str, offset: np.ndarray, size: float, rng: Generator) -> np.ndarray:
    """Its relative change in brightness, of about 1 at most. `offset` is in its radii."""
    offset = offset * heading(rng)
    oval = 1 + (kind == "cell") * rng.uniform(0, 0.15)
    distance = np.hypot(offset.real * oval, offset.imag / oval)
    disc = np.clip((1 - distance) * size + 0.5, 0, 1)
    if kind == "glowing":
        return ndimage.gaussian_filter(disc, rng.uniform(0, 0.4) * size) * rng.uniform(1, 4)
    if kind == "solid":
        return -disc
    if kind == "bead":
        return disc * (
            rng.uniform(0.7, 1.5) * np.exp(-((distance / rng.uniform(0.3, 0.7)) ** 3)) - 1
        )
    # A cell is a weak lens: bright within a dark ring on one side of focus, and the reverse beyond.
    body = np.exp(-((distance / rng.uniform(0.6, 0.95)) ** rng.uniform(2, 5)))
    ring = np.exp(-(((distance - 1) / max(rng.uniform(0.15, 0.4), 0.7 / size)) ** 2))
    change = rng.uniform(0.15, 1) * body - sometimes(rng, 0.8, 0.1, 0.9) * ring
    change += sometimes(rng, 0.6, 0, 0.3) * disc * speckle(rng, disc.shape, 0.25 * size)
    change += sometimes(rng, 0.3, 0, 0.6) * disc * offset.real
    change = ndimage.gaussian_filter(change, sometimes(rng, 0.5, 0, 0.35) * size)
    return change / np.abs(change).max() * rng.choice([1, -1], p=[0.8, 0.2])


def _add_decoys(canvas: np.ndarray, outline: np.ndarray, look: Look, rng: Generator) -> None:
    """Dust, faint stains, and the satellites and dirt that cling to a drop's outside."""
    centre = complex(geometry.to_complex(geometry.centroid(outline)))
    radius = float(geometry.radius(outline))
    grid = pixel_grid(len(canvas))

    def towards_rim(low: float, high: float) -> np.ndarray:
        rim = rng.choice(geometry.to_complex(outline))
        return grid - (centre + rng.uniform(low, high) * (rim - centre))

    for _ in range(rng.choice([0, 0, 0, 1, 1, 3])):
        width = rng.uniform(0.5, 0.7 + 0.025 * radius)
        depth = log_uniform(rng, 0.05, 0.5) * rng.choice([-1, -1, 0.6])
        canvas *= 1 + depth * np.exp(-((np.abs(towards_rim(0.1, 1)) / width) ** 2))
    if rng.random() < 0.08:  # what lies behind or above the drop shows through it as a web
        web = clouds(rng, canvas.shape, rng.uniform(0.3, 0.8) * radius) / rng.uniform(0.1, 0.4)
        canvas *= 1 - log_uniform(rng, 0.01, 0.12) * np.exp(-(web**2))
    if rng.random() < 0.2:
        stain = np.exp(-((np.abs(towards_rim(0, 1)) / (rng.uniform(0.15, 0.6) * radius)) ** 2))
        canvas *= 1 + rng.uniform(-0.025, 0.008) * stain
    for _ in range(rng.choice([0, 0, 0, 1, 2]) * (not look.emits)):
        size = max(rng.uniform(0.06, 0.2) * radius, 1)
        kind = rng.choice(["bead", "bead", "solid"])
        offset = towards_rim(1 - 1.2 * size / radius - 0.5 * min(look.rim_width, 0.4), 1.15) / size
        canvas *= 1 + rng.uniform(0.2, 0.7) * _thing(kind, offset, size, rng)


def _roughly(outline: np.ndarray, rng: Generator) -> np.ndarray:
    """As a segmenter would find it."""
    centre = geometry.centroid(outline)
    error = rng.uniform(0, 0.025) * geometry.radius(outline)
    near = centre + (outline - centre) * rng.uniform(0.96, 1.04) + rng.normal(0, error, 2)
    return geometry.resample([near])[0]
