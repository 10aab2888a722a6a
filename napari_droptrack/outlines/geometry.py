"""Geometry of closed polygons.

An outline is a (k, 2) array of (y, x) whose last point joins its first. Every function takes a
stack of them, (..., k, 2). Outlines run clockwise on screen, which makes `signed_area` positive.
"""

from collections.abc import Sequence

import numpy as np

from napari_droptrack.errors import InputError

POINTS = 200


def to_complex(points: np.ndarray) -> np.ndarray:
    """x + iy."""
    return points[..., 1] + 1j * points[..., 0]


def to_points(z: np.ndarray) -> np.ndarray:
    return np.stack([z.imag, z.real], axis=-1)


def _triangles(outlines: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The fan from the mean point: two corners and the signed area of each triangle."""
    a = outlines - outlines.mean(axis=-2, keepdims=True, dtype=float)
    b = np.roll(a, -1, axis=-2)
    return a, b, (a[..., 1] * b[..., 0] - a[..., 0] * b[..., 1]) / 2


def _mean_by_area(areas: np.ndarray, values: np.ndarray) -> np.ndarray:
    total = areas.sum(axis=-1, keepdims=True)
    return (areas[..., None, :] @ values)[..., 0, :] / np.where(total == 0, 1, total)


def signed_area(outlines: np.ndarray) -> np.ndarray:
    return _triangles(outlines)[2].sum(axis=-1)


def radius(outlines: np.ndarray) -> np.ndarray:
    """Radius of the disc of equal area."""
    return np.sqrt(np.abs(signed_area(outlines)) / np.pi)


def perimeter(outlines: np.ndarray) -> np.ndarray:
    z = to_complex(outlines)
    return np.abs(np.roll(z, -1, axis=-1) - z).sum(axis=-1)


def centroid(outlines: np.ndarray) -> np.ndarray:
    a, b, areas = _triangles(outlines)
    return outlines.mean(axis=-2, dtype=float) + _mean_by_area(areas, (a + b) / 3)


def covariance(outlines: np.ndarray) -> np.ndarray:
    """Second central moments of the enclosed region, as (yy, xx, yx)."""
    a, b, areas = _triangles(outlines)

    def products(p: np.ndarray) -> np.ndarray:
        return p[..., [0, 1, 0]] * p[..., [0, 1, 1]]

    raw = _mean_by_area(areas, (products(a) + products(b) + products(a + b)) / 12)
    return raw - products(_mean_by_area(areas, (a + b) / 3))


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
    return np.clip(outlines, -0.5, np.array(shape[:2]) - 0.5)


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


def low_pass(outlines: np.ndarray, harmonics: int) -> np.ndarray:
    """The outlines rebuilt from their Fourier coefficients c₋ₙ … cₙ."""
    spectrum = np.fft.fft(to_complex(outlines))
    spectrum[..., harmonics + 1 : outlines.shape[-2] - harmonics] = 0
    return to_points(np.fft.ifft(spectrum))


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
    for index in np.flatnonzero(signed_area(even) <= 1e-5 * perimeter(even) ** 2):
        raise InputError(f"outline {index} encloses no area")
    return even
