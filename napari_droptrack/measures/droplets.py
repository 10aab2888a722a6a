"""Measure the position, size and shape of single outlines, and model their volume and area.

Outlines are arrays of (outlines, points, y and x), in pixels. A diameter is that of the disc of
equal area.
"""

import numpy as np
from scipy import ndimage

from napari_droptrack.outlines import geometry
from napari_droptrack.support.compiling import compiled, contiguous

# An outline has a neck above this total absolute curvature, in turns. A convex one has exactly 1.
MIN_NECKED_TURNS = 1.08
# A Gaussian of this many points removes the noise. Unlike a cut in frequency, it adds no dents.
NECK_SIGMA_POINTS = 4
NECK_POINT_STEP = 4  # the curvature is taken at every fourth point
SECTIONS = 80  # the number of slices along a solid of revolution
MIN_FIT_CHANCE_PER_AXIS = 0.25  # this bounds the weight of one very large droplet

_NECK_SMOOTHING = ndimage.gaussian_filter1d(np.eye(geometry.POINTS), NECK_SIGMA_POINTS, mode="wrap")
_NECK_SMOOTHING = _NECK_SMOOTHING[::NECK_POINT_STEP].copy()


def measure(outlines: np.ndarray, to_square: np.ndarray) -> dict[str, np.ndarray]:
    """Return columns of position, size and shape. `to_square` scales (y, x) to square pixels."""
    square = outlines * to_square
    _, y, x, yy, xx, yx = geometry.moments(square).T  # the centroid and the second moments
    radius = geometry.radius(square)
    axis_angle = np.arctan2(2 * yx, xx - yy) / 2  # from x to the major principal axis
    # As complex numbers, the points are rotated so that this axis is the real one.
    aligned = geometry.to_complex(square) * np.exp(-1j * axis_angle)[:, None]
    real_extent, imaginary_extent = np.ptp(aligned.real, axis=1), np.ptp(aligned.imag, axis=1)
    width, length = np.sort([real_extent, imaginary_extent], axis=0)
    # A few shapes are longer across that axis than along it, and get another quarter turn.
    is_lengthwise = real_extent >= imaginary_extent
    lengthwise = np.where(is_lengthwise[:, None], aligned, 1j * aligned)
    # Taylor's deformation of the ellipse with these moments, which are steadier than extents.
    stretch = np.hypot(xx - yy, 2 * yx)
    long, short = np.sqrt(xx + yy + stretch), np.sqrt((xx + yy - stretch).clip(0))
    mode = (long - short) / (long + short) * np.exp(2j * axis_angle)
    volume, surface = revolved(contiguous(lengthwise.real), contiguous(lengthwise.imag))
    return {
        "y_px": y / to_square[0],
        "x_px": x / to_square[1],
        "diameter_px": 2 * radius,
        "length_px": length,
        "width_px": width,
        "taylor": (length - width) / (length + width),  # Taylor's deformation parameter
        "mode_cos": mode.real,
        "mode_sin": mode.imag,
        "circularity": (2 * np.pi * radius / geometry.perimeter(square)) ** 2,
        "necked": _total_absolute_curvature(square) > MIN_NECKED_TURNS,
        "volume_px3": volume,
        "surface_px2": surface,
    }


def _total_absolute_curvature(outlines: np.ndarray) -> np.ndarray:
    """Return how far each outline turns, left and right together, in whole turns."""
    smooth = geometry.to_complex(_NECK_SMOOTHING @ outlines)
    edges = np.diff(np.hstack([smooth, smooth[:, :2]]))  # Two more points close the last corner.
    corner_angles = np.angle(edges[:, 1:] * edges[:, :-1].conj())
    return np.abs(corner_angles).sum(axis=1) / (2 * np.pi)


@compiled
def revolved(along: np.ndarray, across: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The volume and surface of each outline's solid of revolution, as a stack of frustums.

    `along` and `across` are the points' coordinates about the long axis, as (outlines, points).
    Each section is a disc as wide as the outline is there, so a bent slug is not inflated.
    """
    volume, surface = np.zeros(len(along)), np.zeros(len(along))
    shares = (1 - np.cos(np.linspace(0, np.pi, SECTIONS))) / 2  # they crowd towards the tips
    for row in range(len(along)):
        x, y = along[row], across[row]
        section_x = x.min() + shares * (x.max() - x.min())
        next_section = np.searchsorted(section_x, x)  # for each point, the first at or after it
        # The outline crosses a section forward on one side and backward on the other, so its
        # width there is the difference between the y of those crossings.
        widths = np.zeros(SECTIONS)
        for end in range(len(x)):
            start = end - 1
            first_crossed = min(next_section[start], next_section[end])
            after_last_crossed = max(next_section[start], next_section[end])
            for section in range(first_crossed, after_last_crossed):
                slope = (y[end] - y[start]) / (x[end] - x[start])
                crossing = y[start] + slope * (section_x[section] - x[start])
                is_forward = x[end] > x[start]
                widths[section] += crossing if is_forward else -crossing
        radii = np.abs(widths) / 2
        surface[row] = np.pi * (radii[0] ** 2 + radii[-1] ** 2)  # the two ends
        for section in range(1, SECTIONS):
            a, b = radii[section - 1], radii[section]
            height = section_x[section] - section_x[section - 1]
            volume[row] += np.pi / 3 * height * (a * a + a * b + b * b)
            surface[row] += np.pi * (a + b) * np.hypot(height, a - b)
    return volume, surface


def measure_edge_cuts(outlines: np.ndarray, shape: tuple[int, ...]) -> dict[str, np.ndarray]:
    """Return whether the picture's edge cuts each outline, and the chance that it would not.

    That chance is for an outline of this size placed at random, as in the Miles-Lantuéjoul
    correction.
    """
    size = np.array(shape[:2])
    by_axis = np.ascontiguousarray(outlines.swapaxes(1, 2))  # which makes min and max quick
    low, high = by_axis.min(axis=2), by_axis.max(axis=2)
    return {
        "border": ((low < 0) | (high > size - 1)).any(axis=1),
        "fit_chance": np.maximum(1 - (high - low) / size, MIN_FIT_CHANCE_PER_AXIS).prod(axis=1),
    }


def volume(
    diameter: np.ndarray, depth: float | None = None, width: float | None = None
) -> np.ndarray:
    """Return the volume of a droplet of this equal-area diameter, in a channel of this section.

    It is a sphere, or a pancake once it is wider than the channel is deep, or a slug once it is
    wider than the channel. A slug is two caps, which together make the widest pancake that fits,
    and a body that fills the channel's section apart from its rounded corners.
    """
    if depth is None:
        return np.pi / 6 * diameter**3
    if width is None:
        return _pancake_volume(diameter, depth)
    section = depth * width - (4 - np.pi) / _corner_curvature(depth, width) ** 2
    caps = _pancake_volume(np.minimum(diameter, width), depth)
    return caps + section * _body_length(diameter, width)


def surface_area(diameter: np.ndarray, depth: float, width: float | None = None) -> np.ndarray:
    """Return the surface area of the sphere, pancake or slug that `volume` describes."""
    if width is None:
        return _pancake_area(diameter, depth)
    girth = 2 * (depth + width) - (8 - 2 * np.pi) / _corner_curvature(depth, width)
    return _pancake_area(np.minimum(diameter, width), depth) + girth * _body_length(diameter, width)


def _corner_curvature(depth: float, width: float) -> float:
    """Return 1 / r for the radius r to which a slug is rounded in the channel's four corners.

    The rounding takes (4 − π)·r² off the area of its section, and (8 − 2π)·r off its girth.
    """
    return 2 / depth + 2 / width


def _body_length(diameter: np.ndarray, width: float) -> np.ndarray:
    """Return a slug's length between its caps: the area that they leave over, per unit width."""
    return np.pi / 4 * np.maximum(diameter**2 - width**2, 0) / width


def _pancake_area(diameter: np.ndarray, depth: float) -> np.ndarray:
    """Return the area of two flat faces and the half-round edge between them."""
    face_diameter = np.maximum(diameter - depth, 0)
    return np.pi * (
        face_diameter**2 / 2 + np.pi * depth * face_diameter / 2 + np.minimum(diameter, depth) ** 2
    )


def _pancake_volume(diameter: np.ndarray, depth: float) -> np.ndarray:
    """Return the volume of a flat cylinder and its half-round edge, by Pappus's theorem."""
    face_diameter = np.maximum(diameter - depth, 0)  # 0 for a sphere, which leaves only the ball
    ball = np.pi / 6 * np.minimum(diameter, depth) ** 3
    return np.pi * depth * face_diameter**2 / 4 + np.pi**2 * depth**2 * face_diameter / 8 + ball
