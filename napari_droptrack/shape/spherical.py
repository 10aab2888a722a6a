"""Spherical-harmonic descriptors: the radius as a series over the directions, r(u) = Σ c·Y(u).

The real harmonics have a mean square of 1, so c₀ is the mean radius. Y_lm has index l(l + 1) + m.
The polar axis is the first coordinate. A shape of revolution about it has only the `ZONAL` ones.
"""

from functools import cache

import numpy as np
from numpy.polynomial import legendre
from scipy.spatial import ConvexHull

from napari_droptrack.outlines.triangles import face_vector
from napari_droptrack.support.compiling import compiled, contiguous

DEGREE = 10  # The highest degree l.
_L = np.arange(DEGREE + 1)
DEGREES = np.repeat(_L, 2 * _L + 1)  # The degree of each harmonic.
ZONAL = _L * (_L + 1)  # The indices of the harmonics with m = 0.
NORMS = np.sqrt(2 * _L + 1)  # A zonal harmonic is this times the Legendre polynomial P_l.
_COSINES, _WEIGHTS = legendre.leggauss(48)  # The nodes and weights of Gauss-Legendre quadrature.


@cache
def globe(count: int = 400) -> tuple[np.ndarray, np.ndarray]:
    """Return evenly spread directions, as a Fibonacci lattice, and the triangles between them."""
    height = 1 - (2 * np.arange(count) + 1) / count
    golden_angle = np.pi * (3 - np.sqrt(5))
    around = np.sqrt(1 - height**2) * np.exp(1j * golden_angle * np.arange(count))
    directions = np.column_stack([height, around.imag, around.real])
    faces = ConvexHull(directions).simplices
    is_outward = np.linalg.det(directions[faces]) > 0
    return directions, np.where(is_outward[:, None], faces, faces[:, ::-1])


def basis(directions: np.ndarray) -> np.ndarray:
    """Evaluate the harmonics at (..., 3) unit vectors, and return them as (..., harmonics)."""
    values = _basis(contiguous(directions.reshape(-1, 3)))
    return values.T.reshape(*directions.shape[:-1], len(DEGREES))


@compiled
def _basis(directions: np.ndarray) -> np.ndarray:
    """Evaluate the harmonics by the recurrence of the normalised associated Legendre functions.

    It runs on every vertex of every drop, and scipy's `sph_harm_y_all` takes 14 times as long.
    """
    z, y, x = directions[:, 0].copy(), directions[:, 1].copy(), directions[:, 2].copy()
    values = np.empty(((DEGREE + 1) ** 2, len(z)))
    real, imaginary = np.ones(len(z)), np.zeros(len(z))  # The parts of (x + iy)ᵐ.
    sectoral = 1.0
    for m in range(DEGREE + 1):
        if m:
            real, imaginary = real * x - imaginary * y, real * y + imaginary * x
            sectoral *= np.sqrt((2 * m + 1) / (m if m == 1 else 2 * m))
        previous, current = np.zeros(len(z)), np.full(len(z), sectoral)
        for n in range(m, DEGREE + 1):
            up = np.sqrt((4 * (n + 1) ** 2 - 1) / ((n + 1) ** 2 - m * m))
            down = np.sqrt((n * n - m * m) / abs(4 * n * n - 1))
            for point in range(len(z)):
                value = current[point]
                values[n * (n + 1) - m, point] = value * imaginary[point]
                values[n * (n + 1) + m, point] = value * real[point]
                current[point] = up * (z[point] * value - down * previous[point])
                previous[point] = value
    return values


def describe_surface(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Return a surface's descriptors about the origin, scaled to an equal-volume radius of 1.

    They are found by quadrature, in which a vertex's weight is the solid angle of its faces.
    """
    radii = np.maximum(np.linalg.norm(vertices, axis=1), 1e-300)
    directions = vertices / radii[:, None]
    vector_areas = _vertex_vector_areas(contiguous(vertices), faces)
    solid_angles = (vector_areas * directions).sum(axis=1) / radii**2
    total = solid_angles.sum()
    surrounds_origin = abs(total) > 3 * np.pi
    if not surrounds_origin:  # A ring, for example, has no such series. It gets a sphere's.
        return np.eye(len(DEGREES))[0]
    mean_radius = solid_angles @ radii / total
    coefficients = _basis(directions) @ (solid_angles * (radii - mean_radius) / total)
    coefficients[0] = mean_radius
    return coefficients / np.cbrt(abs(solid_angles @ radii**3 / total))


@compiled
def _vertex_vector_areas(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Return each vertex's vector area, which is a third of that of each of its faces."""
    sums = np.zeros(vertices.shape)
    for face in range(len(faces)):
        z, y, x = face_vector(vertices, faces, face)
        for corner in range(3):
            sums[faces[face, corner], 0] += z / 3
            sums[faces[face, corner], 1] += y / 3
            sums[faces[face, corner], 2] += x / 3
    return sums


def describe_meridians(outlines: np.ndarray) -> np.ndarray:
    """Return the descriptors of the bodies that (n, k, 2) outlines sweep about their x axis."""
    zonal = np.empty((len(outlines), DEGREE + 1))
    for row, (y, x) in enumerate(outlines.swapaxes(1, 2)):
        slice_volumes = y * np.abs(y) * (np.roll(x, -1) - np.roll(x, 1))
        x = x - slice_volumes @ x / slice_volumes.sum()  # This puts the centroid at the origin.
        angles = np.arctan2(y, x)
        radii = np.interp(np.arccos(_COSINES), angles, np.hypot(x, y), period=2 * np.pi)
        zonal[row] = _WEIGHTS * radii @ legendre.legvander(_COSINES, DEGREE) * NORMS / 2
    coefficients = np.zeros((len(outlines), len(DEGREES)))
    coefficients[:, ZONAL] = normalise(zonal)
    return coefficients


def evaluate_radii(zonal: np.ndarray, cosines: np.ndarray) -> np.ndarray:
    """Return the radii of zonal descriptors at (..., k) cosines of the angle from the axis."""
    return (legendre.legvander(cosines, DEGREE) @ (zonal * NORMS)[..., None])[..., 0]


def normalise(zonal: np.ndarray) -> np.ndarray:
    """Scale zonal descriptors to an equal-volume radius of 1."""
    mean_cubed_radius = evaluate_radii(zonal, _COSINES) ** 3 @ _WEIGHTS / 2
    return zonal / np.cbrt(mean_cubed_radius)[..., None]


def rotate_to_axes(zonal: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """Return the full descriptors of shapes of revolution about these axes.

    This is the addition theorem of spherical harmonics.
    """
    return (zonal / NORMS)[..., DEGREES] * basis(axes)


def best_axes(zonal: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    """Return the axis about which each shape of revolution comes closest to its `coefficients`.

    A grid search over directions is followed by a pattern search with shrinking steps.
    """
    weighted = (zonal / NORMS)[:, DEGREES] * coefficients
    directions, _ = globe()
    axes = directions[(weighted @ basis(directions).T).argmax(axis=1)]
    moves, _ = globe(8)
    offsets = np.vstack([np.zeros(3), moves])
    for step in 0.1 * 0.55 ** np.arange(7):
        candidates = axes[:, None] + step * offsets
        candidates /= np.linalg.norm(candidates, axis=2, keepdims=True)
        overlaps = np.vecdot(basis(candidates), weighted[:, None])
        axes = candidates[range(len(axes)), overlaps.argmax(axis=1)]
    return axes


def rms_distance(vertices: np.ndarray, zonal: np.ndarray, axis: np.ndarray) -> float:
    """Return the RMS distance, in radii, from vertices to a shape of revolution scaled to them."""
    if len(vertices) == 0:
        return np.nan
    stride = len(vertices) // 400 + 1  # A sample of the vertices is enough.
    vertices = vertices[::stride]
    radii = np.maximum(np.linalg.norm(vertices, axis=1), 1e-300)
    rebuilt = evaluate_radii(zonal, vertices @ axis / radii)
    scaled = radii * rebuilt.mean() / radii.mean()
    return float(np.sqrt(np.mean((scaled - rebuilt) ** 2)))
