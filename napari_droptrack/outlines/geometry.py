"""Geometry of closed polygons.

An outline is a (k, 2) array of (y, x) whose last point joins its first. Every function takes a
stack of them, (..., k, 2). Outlines run clockwise on screen, which makes `signed_area` positive.
"""

from collections.abc import Sequence

import numpy as np
from scipy import fft

from napari_droptrack.support.errors import InputError

POINTS = 200


def to_complex(points: np.ndarray) -> np.ndarray:
    """x + iy."""
    z = np.empty(points.shape[:-1], np.result_type(points, np.complex64))
    z.real = points[..., 1]
    z.imag = points[..., 0]
    return z


def to_points(z: np.ndarray) -> np.ndarray:
    points = np.empty((*z.shape, 2), z.real.dtype)
    points[..., 0] = z.imag
    points[..., 1] = z.real
    return points


class _Fan:
    """Triangles from the mean point to each edge. Their signed areas add up to the outline's."""

    def __init__(self, outlines: np.ndarray) -> None:
        z = to_complex(outlines).astype(complex, copy=False)
        self.origin = z.mean(axis=-1)
        self.a = z - self.origin[..., None]
        self.b = np.concatenate([self.a[..., 1:], self.a[..., :1]], axis=-1)
        self.areas = (self.a.real * self.b.imag - self.a.imag * self.b.real) / 2
        self.area = self.areas.sum(axis=-1)

    def mean(self, values: np.ndarray) -> np.ndarray:
        return np.vecdot(self.areas, values) / np.where(self.area == 0, 1, self.area)


def signed_area(outlines: np.ndarray) -> np.ndarray:
    return _Fan(outlines).area


def radius(outlines: np.ndarray) -> np.ndarray:
    """Radius of the disc of equal area."""
    return np.sqrt(np.abs(signed_area(outlines)) / np.pi)


def perimeter(outlines: np.ndarray) -> np.ndarray:
    z = to_complex(outlines)
    return np.abs(np.roll(z, -1, axis=-1) - z).sum(axis=-1)


def centroid(outlines: np.ndarray) -> np.ndarray:
    fan = _Fan(outlines)
    return to_points(np.asarray(fan.origin + fan.mean(fan.a + fan.b) / 3))


def covariance(outlines: np.ndarray) -> np.ndarray:
    """Second central moments of the enclosed region, as (yy, xx, yx)."""
    fan = _Fan(outlines)
    a = fan.a
    b = fan.b
    both = fan.a + fan.b
    centre = fan.mean(both) / 3
    square = fan.mean(both * both - a * b) / 6 - centre**2  # xx - yy + 2i·yx
    size = fan.mean((both * both.conj() - a * b.conj()).real) / 6 - np.abs(centre) ** 2  # xx + yy
    return np.stack([size - square.real, size + square.real, square.imag], axis=-1) / 2


def normals(outlines: np.ndarray) -> np.ndarray:
    """Unit vectors that point outward."""
    z = to_complex(outlines)
    tangent = np.roll(z, -1, axis=-1) - np.roll(z, 1, axis=-1)
    return to_points(-1j * tangent / np.maximum(np.abs(tangent), 1e-12))


def signed_depth(outline: np.ndarray, points: np.ndarray) -> np.ndarray:
    """How far inside a finely sampled, smooth outline each of (..., n, 2) points lies."""
    closeness = points @ outline.swapaxes(-1, -2)
    closeness -= (outline**2).sum(axis=-1)[..., None, :] / 2
    nearest = closeness.argmax(axis=-1)[..., None]
    offset = np.take_along_axis(outline, nearest, axis=-2) - points
    return (offset * np.take_along_axis(normals(outline), nearest, axis=-2)).sum(axis=-1)


def clip(outlines: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """The part of each outline that a picture of this shape shows."""
    cut = np.empty(outlines.shape, np.result_type(outlines, np.float32))
    for axis in (0, 1):
        cut[..., axis] = outlines[..., axis].clip(-0.5, shape[axis] - 0.5)
    return cut


def resample(outlines: Sequence[np.ndarray] | np.ndarray, points: int = POINTS) -> np.ndarray:
    """Space `points` points evenly along each outline, clockwise from its first point."""
    if len(outlines) == 0:
        return np.empty((0, points, 2))
    sizes = np.array([len(outline) for outline in outlines])
    ends = np.cumsum(sizes)
    z = to_complex(np.concatenate(outlines, dtype=float))
    # All outlines become one long path, each closed in turn, so one interpolation serves all.
    z = np.insert(z, ends, z[ends - sizes])
    last = ends + np.arange(len(sizes))
    arc = np.append(0, np.abs(np.diff(z)).cumsum())
    wanted = np.linspace(arc[last - sizes], arc[last], points, endpoint=False, axis=1)
    even = to_points(np.interp(wanted, arc, z))
    backwards = signed_area(even) < 0
    even[backwards, 1:] = even[backwards, :0:-1]
    return even


def fourier_coefficients(outlines: np.ndarray, harmonics: int) -> np.ndarray:
    """c₋ₙ … cₙ of x + iy."""
    return fft.fft(to_complex(outlines), norm="forward")[..., np.arange(-harmonics, harmonics + 1)]


def fourier_series(coefficients: np.ndarray, points: int = POINTS) -> np.ndarray:
    """The outlines that c₋ₙ … cₙ describe."""
    harmonics = coefficients.shape[-1] // 2
    spectrum = np.zeros((*coefficients.shape[:-1], points), complex)
    spectrum[..., np.arange(-harmonics, harmonics + 1)] = coefficients
    return to_points(fft.ifft(spectrum, norm="forward"))


def low_pass(outlines: np.ndarray, harmonics: int, points: int | None = None) -> np.ndarray:
    """The outlines without their higher harmonics, at as many or more points."""
    return fourier_series(fourier_coefficients(outlines, harmonics), points or outlines.shape[-2])


def contains(outlines: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Whether each of (..., n, 2) points lies inside its outline, by the even-odd rule."""
    a = outlines[..., None, :, :] - points[..., None, :]
    b = np.roll(a, -1, axis=-2)
    straddles = (a[..., 0] > 0) != (b[..., 0] > 0)
    to_the_right = (a[..., 1] * b[..., 0] > a[..., 0] * b[..., 1]) == (b[..., 0] > a[..., 0])
    return (straddles & to_the_right).sum(axis=-1) % 2 == 1


def checked(outlines: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
    """Resample outlines from outside the program, naming the first that cannot be one."""
    arrays = []
    for index, outline in enumerate(outlines):
        try:
            arrays.append(points := np.asarray(outline, float))
        except (TypeError, ValueError):
            raise InputError(f"outline {index} is not an array of numbers") from None
        if points.ndim != 2 or points.shape[1] != 2 or len(points) < 3:
            raise InputError(f"outline {index} needs 3 or more (y, x) points; it is {points.shape}")
        if not np.isfinite(points).all():
            raise InputError(f"outline {index} has points that are not finite")
    even = resample(arrays)
    for index in np.flatnonzero(signed_area(even) <= 1e-5 * perimeter(even) ** 2).tolist():
        raise InputError(f"outline {index} encloses no area")
    return even
