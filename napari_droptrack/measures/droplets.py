"""Measures of single outlines. All come from the outline itself, never from a reconstruction."""

import numpy as np

from napari_droptrack.outlines import geometry

_RINGS = np.sqrt((np.arange(8) + 0.5) / 8)[:, None, None]  # each stands for an equal area
NECKED_TURNING = 1.12  # total turning of the tangent, in turns; a convex outline has 1


def measure(contours: np.ndarray, squaring: np.ndarray) -> dict[str, np.ndarray]:
    square = contours * squaring
    centre, radius = geometry.centroid(square), geometry.radius(square)
    yy, xx, yx = geometry.covariance(square).T
    level = geometry.to_complex(square) * np.exp(-0.5j * np.arctan2(2 * yx, xx - yy))[:, None]
    sides = np.sort([np.ptp(level.real, axis=1), np.ptp(level.imag, axis=1)], axis=0)
    width, length = sides
    edges = np.diff(geometry.to_complex(geometry.low_pass(square, 8))[:, np.r_[0:200:4, 0, 4]])
    turning = np.abs(np.angle(edges[:, 1:] * edges[:, :-1].conj())).sum(axis=1) / (2 * np.pi)
    return {
        "y_px": centre[:, 0] / squaring[0],
        "x_px": centre[:, 1] / squaring[1],
        "diameter_px": 2 * radius,
        "length_px": length,
        "width_px": width,
        "taylor": (length - width) / (length + width),
        "circularity": (2 * np.pi * radius / geometry.perimeter(square)) ** 2,
        "necked": turning > NECKED_TURNING,
    }


def against_picture(contours: np.ndarray, picture: np.ndarray) -> dict[str, np.ndarray]:
    """The measures that need the picture: its edge and its brightness."""
    size = np.array(picture.shape[:2])
    low, high = contours.min(axis=1), contours.max(axis=1)
    return {
        "border": ((low < 0) | (high > size - 1)).any(axis=1),
        "fit_chance": np.maximum(1 - (high - low) / size, 0.25).prod(axis=1),
        "mean_intensity": _mean_intensity(contours[:, ::4], picture),
    }


def _mean_intensity(contours: np.ndarray, picture: np.ndarray) -> np.ndarray:
    """By quadrature over the fan of triangles from the centroid, which suits any outline."""
    centre = geometry.centroid(contours)[:, None]
    a = contours - centre
    b = np.roll(a, -1, axis=1)
    areas = a[..., 1] * b[..., 0] - a[..., 0] * b[..., 1]
    points = np.round(centre[:, None] + _RINGS * ((a + b) / 2)[:, None]).astype(int)
    y, x = np.moveaxis(points.clip(0, np.array(picture.shape[:2]) - 1), -1, 0)
    values = picture[y, x, :3].mean(axis=-1) if picture.ndim == 3 else picture[y, x]
    return (values.mean(axis=1) * areas).sum(axis=1) / areas.sum(axis=1)


def volume(
    diameter: np.ndarray, length: np.ndarray, depth: float | None = None, width: float | None = None
) -> np.ndarray:
    """A sphere; a pancake once wider than the channel is deep; a slug once longer than it is wide.

    A slug is two caps, which together make the widest pancake that fits, and a body that fills
    the channel's section apart from its rounded corners.
    """
    if depth is None:
        return np.pi / 6 * diameter**3
    if width is None:
        return _pancake(diameter, depth)
    section = depth * width - (4 - np.pi) / (2 / depth + 2 / width) ** 2
    slug = _pancake(np.array(width), depth) + section * (length - width)
    return np.where((length > width) & (diameter > width), slug, _pancake(diameter, depth))


def surface_area(
    diameter: np.ndarray, length: np.ndarray, depth: float | None = None, width: float | None = None
) -> np.ndarray:
    """The interface of the same bodies as in `volume`."""
    if depth is None:
        return np.pi * diameter**2
    if width is None:
        return _pancake_area(diameter, depth)
    girth = 2 * (depth + width) - (8 - 2 * np.pi) / (2 / depth + 2 / width)
    slug = _pancake_area(np.array(width), depth) + girth * (length - width)
    return np.where((length > width) & (diameter > width), slug, _pancake_area(diameter, depth))


def _pancake_area(diameter: np.ndarray, depth: float) -> np.ndarray:
    flat = np.maximum(diameter - depth, 0)
    return np.pi * (flat**2 / 2 + np.pi * depth * flat / 2 + np.minimum(diameter, depth) ** 2)


def _pancake(diameter: np.ndarray, depth: float) -> np.ndarray:
    flat = np.maximum(diameter - depth, 0)
    ball = np.pi / 6 * np.minimum(diameter, depth) ** 3
    return np.pi * depth * flat**2 / 4 + np.pi**2 * depth**2 * flat / 8 + ball
