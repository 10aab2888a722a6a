"""Measures of single outlines. All come from the outline itself, never from a reconstruction."""

import numpy as np

from napari_droptrack.outlines import geometry

NECKED_TURNING = 1.12  # total turning of the tangent, in turns; a convex outline has 1


def measure(contours: np.ndarray, to_square: np.ndarray) -> dict[str, np.ndarray]:
    square = contours * to_square
    _, y, x, yy, xx, yx = geometry.moments(square).T
    radius = geometry.radius(square)
    level = geometry.to_complex(square) * np.exp(-0.5j * np.arctan2(2 * yx, xx - yy))[:, None]
    sides = np.sort([np.ptp(level.real, axis=1), np.ptp(level.imag, axis=1)], axis=0)
    width, length = sides
    edges = np.diff(geometry.to_complex(geometry.low_pass(square, 8))[:, np.r_[0:200:4, 0, 4]])
    turning = np.abs(np.angle(edges[:, 1:] * edges[:, :-1].conj())).sum(axis=1) / (2 * np.pi)
    return {
        "y_px": y / to_square[0],
        "x_px": x / to_square[1],
        "diameter_px": 2 * radius,
        "length_px": length,
        "width_px": width,
        "taylor": (length - width) / (length + width),
        "circularity": (2 * np.pi * radius / geometry.perimeter(square)) ** 2,
        "necked": turning > NECKED_TURNING,
    }


def against_edge(contours: np.ndarray, picture: np.ndarray) -> dict[str, np.ndarray]:
    """Whether the edge cuts each outline, and the chance that one of its size fits whole."""
    size = np.array(picture.shape[:2])
    by_axis = np.ascontiguousarray(contours.swapaxes(1, 2))
    low, high = by_axis.min(axis=2), by_axis.max(axis=2)
    return {
        "border": ((low < 0) | (high > size - 1)).any(axis=1),
        "fit_chance": np.maximum(1 - (high - low) / size, 0.25).prod(axis=1),
    }


def volume(
    diameter: np.ndarray, depth: float | None = None, width: float | None = None
) -> np.ndarray:
    """A sphere; a pancake once wider than the channel is deep; a slug once wider than the channel.

    A slug is two caps, which together make the widest pancake that fits, and a body that fills
    the channel's section apart from its rounded corners.
    """
    if depth is None:
        return np.pi / 6 * diameter**3
    if width is None:
        return _pancake(diameter, depth)
    section = depth * width - (4 - np.pi) / (2 / depth + 2 / width) ** 2
    return _pancake(np.minimum(diameter, width), depth) + section * _body(diameter, width)


def surface_area(
    diameter: np.ndarray, depth: float | None = None, width: float | None = None
) -> np.ndarray:
    """The interface of the same bodies as in `volume`."""
    if depth is None:
        return np.pi * diameter**2
    if width is None:
        return _pancake_area(diameter, depth)
    girth = 2 * (depth + width) - (8 - 2 * np.pi) / (2 / depth + 2 / width)
    return _pancake_area(np.minimum(diameter, width), depth) + girth * _body(diameter, width)


def _body(diameter: np.ndarray, width: float) -> np.ndarray:
    """A slug's length between its caps: the area that they leave over, divided by the width."""
    return np.pi / 4 * np.maximum(diameter**2 - width**2, 0) / width


def _pancake_area(diameter: np.ndarray, depth: float) -> np.ndarray:
    flat = np.maximum(diameter - depth, 0)
    return np.pi * (flat**2 / 2 + np.pi * depth * flat / 2 + np.minimum(diameter, depth) ** 2)


def _pancake(diameter: np.ndarray, depth: float) -> np.ndarray:
    flat = np.maximum(diameter - depth, 0)
    ball = np.pi / 6 * np.minimum(diameter, depth) ** 3
    return np.pi * depth * flat**2 / 4 + np.pi**2 * depth**2 * flat / 8 + ball
