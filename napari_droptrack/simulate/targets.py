"""Test targets drawn by supersampling. They share no code with the scenes used in training."""

from collections.abc import Iterable, Sequence

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

SAMPLES_PER_SIDE = 8  # A pixel is sampled this many times along each axis.
# For each style, the grey levels of the background, the rim and the interior.
LEVELS = {"rimmed": (180, 50, 190), "dark": (200, 50, 50), "bright": (30, 200, 200)}


def draw(
    shape: tuple[int, int],
    drops: Iterable[tuple[float, ...]],
    style: str = "rimmed",
    noise: float = 2.0,
    seed: int = 0,
    rim: float = 3.0,
) -> np.ndarray:
    """Draw a float picture of drops, each (y, x, radius) or (y, x, radius, aspect, angle).

    `style` is a key of `LEVELS`, `noise` is in grey levels, and `rim` is the rim's width in px.
    """
    background, rim_level, interior = LEVELS[style]
    picture = np.full(shape, float(background))
    for y, x, radius, *stretch in drops:
        aspect, angle = stretch or (1, 0)
        major, minor = radius * np.sqrt(aspect), radius / np.sqrt(aspect)
        rows, fine_y = _span(y, max(major, minor), shape[0])
        columns, fine_x = _span(x, max(major, minor), shape[1])
        # Each sample's position as x + iy, with the drop's long axis along x.
        z = (fine_x - x + 1j * (fine_y[:, None] - y)) * np.exp(-1j * angle)
        rim_px = min(rim, minor / 2)
        in_drop = _in_ellipse(z, major, minor)
        in_interior = _in_ellipse(z, major - rim_px, minor - rim_px)
        level = np.select([in_interior, in_drop], [interior, rim_level], background)
        patch = picture[rows, columns]
        by_pixel = level.reshape(len(patch), SAMPLES_PER_SIDE, patch.shape[1], SAMPLES_PER_SIDE)
        transmission = by_pixel.mean(axis=(1, 3)) / background
        picture[rows, columns] = patch * transmission
    rng = np.random.default_rng(seed)
    return ndimage.gaussian_filter(picture, 0.6) + rng.normal(0, noise, shape)


def _in_ellipse(z: np.ndarray, major: float, minor: float) -> np.ndarray:
    return (z.real / major) ** 2 + (z.imag / minor) ** 2 < 1


def _span(centre: float, reach: float, side: int) -> tuple[slice, np.ndarray]:
    """Return the pixels that a drop may cover along one axis, and the positions of the samples."""
    start = max(int(centre - reach - 1), 0)
    stop = max(min(int(centre + reach + 3), side), 0)
    samples = np.arange(start * SAMPLES_PER_SIDE, stop * SAMPLES_PER_SIDE)
    return slice(start, stop), (samples + 0.5) / SAMPLES_PER_SIDE - 0.5


def cells(
    counts: Sequence[int], contrast: float = 0.15, columns: int = 6, seed: int = 0, shift: float = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Draw drops of radius 22 with these numbers of dark cells. Also return the drops' centres.

    The drops lie on a grid, which is moved to the right by `shift` px.
    """
    rng = np.random.default_rng(seed)
    drop_radius, cell_radius, ring_radius, pitch = 22, 3.5, 10, 52  # In px.
    row, column = np.divmod(np.arange(len(counts)), columns)
    centres = pitch * np.column_stack([row, column]) + np.array([30, 30 + shift])
    shape = (pitch * int(row[-1]) + 60, pitch * columns + 8)
    picture = draw(shape, [(*centre, drop_radius) for centre in centres], noise=0)
    y, x = np.indices(shape)
    for (drop_y, drop_x), count in zip(centres, counts, strict=True):
        first_angle = rng.uniform(0, 7)
        for index in range(count):  # The cells lie evenly on a ring about the drop's centre.
            angle = first_angle + 2 * np.pi * index / count
            from_cell_y = y - drop_y - ring_radius * np.sin(angle)
            from_cell_x = x - drop_x - ring_radius * np.cos(angle)
            covered = np.clip(cell_radius + 0.5 - np.hypot(from_cell_y, from_cell_x), 0, 1)
            picture *= 1 - contrast * covered
    return picture + rng.normal(0, 2, shape), centres


def dusty_train(style: str, radius: float, dust: float, noise: float, seed: int = 0) -> np.ndarray:
    """Draw an 8-bit movie of empty drops over a chip with `dust` specks per pixel."""
    rng = np.random.default_rng(seed)
    shape = np.array([2, 16]) * int(1.5 * radius)
    has_speck = rng.random(shape) < dust
    chip = 1 - 1.5 * ndimage.gaussian_filter(has_speck.astype(float), 1)
    spacing_radii, radii_per_frame = 3.1, 0.37
    frames = []
    for frame in range(50):
        places = (np.arange(-20, 10) * spacing_radii + radii_per_frame * frame) * radius
        drops = [(shape[0] / 2, x, radius) for x in places if -radius < x < shape[1] + radius]
        frames.append(chip * draw(chip.shape, drops, style, noise=0, rim=radius / 6))
    return rng.normal(frames, noise).clip(0, 255).astype(np.uint8)


def cultures(
    is_turbid: np.ndarray, radius: float = 24, contrast: float = 0.08, seed: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Draw rows of six drops, of which some teem with rods. Returns the picture and the centres.

    `contrast` is the standard deviation of a turbid drop's brightness, as a share of it.
    """
    rng = np.random.default_rng(seed)
    centres = 2.4 * radius * (0.6 + np.column_stack(np.divmod(np.arange(len(is_turbid)), 6)))
    height, width = (centres.max(axis=0) + 1.4 * radius).astype(int)
    picture = draw((height, width), [(y, x, radius) for y, x in centres], noise=0)
    rods = np.zeros(picture.shape)
    for angle in np.linspace(0, np.pi, 6, endpoint=False):
        ends = rng.random(picture.shape) < 0.01
        for along in (-1.5, 0, 1.5):
            rods += ndimage.shift(
                1.0 * ends, along * np.array([np.sin(angle), np.cos(angle)]), order=1
            )
    rods = ndimage.gaussian_filter(rods, 0.6)
    distance, nearest = KDTree(centres).query(np.indices(picture.shape).transpose(1, 2, 0))
    is_inside = is_turbid[nearest] & (distance < radius - 3)
    picture *= 1 - is_inside * contrast * rods / rods.std()
    return picture + rng.normal(0, 2, picture.shape), centres


def assay(
    copies: float, side: int = 30, radius: float = 8, ratio: float = 2.5, seed: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Draw a digital assay: fluorescent drops with a Poisson number of targets, of mean `copies`.

    There are `side` × `side` drops. Positive ones are `ratio` times as bright, and the illumination
    falls to a third in one corner. Returns the picture and each drop's (y, x, number of targets).
    """
    rng = np.random.default_rng(seed)
    pitch = 2.5 * radius
    rows, columns = np.indices((side, side)).reshape(2, -1)
    places = pitch * np.column_stack([0.87 * rows + 1, columns + 1 + rows % 2 / 2])  # Hexagonal.
    places += rng.uniform(-0.1, 0.1, places.shape) * radius
    copy_counts = rng.poisson(copies, len(places))
    levels = np.where(copy_counts > 0, ratio, 1) * rng.normal(1, 0.05, len(places))
    shape = tuple((places.max(axis=0) + pitch).astype(int))
    pixels = np.indices(shape).reshape(2, -1).T
    distance, nearest = KDTree(places).query(pixels)
    covered = np.clip(radius + 0.5 - distance, 0, 1)
    background_glow = 0.3
    glow = background_glow + covered * levels[nearest]
    off_centre = pixels / shape - rng.uniform(0.3, 0.7, 2)
    squared_distance = (off_centre**2).sum(axis=1)
    lamp = 3 ** -(squared_distance / squared_distance.max())
    photons_per_glow, dark_level = 400, 100
    photons = ndimage.gaussian_filter((photons_per_glow * glow * lamp).reshape(shape), 0.8)
    picture = dark_level + rng.poisson(photons).astype(np.uint16)
    return picture, np.column_stack([places, copy_counts])
