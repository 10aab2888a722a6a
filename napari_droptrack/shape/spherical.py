"""Spherical-harmonic descriptors: the radius as a series over the directions, r(u) = Σ c·Y(u).

A shape's descriptors are its coefficients c. The real harmonics Y have a mean square of 1, so c₀ is
the mean radius. That of degree l and order m has index l(l + 1) + m. Vectors are (z, y, x), and z
is the polar axis. A shape of revolution about z has only the zonal harmonics, those with m = 0.
Arrays called `zonal` hold just these, as (..., DEGREE + 1); full ones are (..., (DEGREE + 1)²).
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
_MIN_RADIUS = 1e-300  # This keeps a vertex at the origin from causing a division by zero.
_MIN_SOLID_ANGLE = 3 * np.pi  # A closed surface subtends 4π at a point inside, and 0 outside.
_SEARCH_STEPS_RADIANS = 0.1 * 0.55 ** np.arange(7)  # They start at about half the grid's spacing.
_MAX_SAMPLED_VERTICES = 400  # This many are enough for an RMS distance.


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
    The result is (harmonics, points).
    """
    z, y, x = directions[:, 0].copy(), directions[:, 1].copy(), directions[:, 2].copy()
    values = np.empty(((DEGREE + 1) ** 2, len(z)))
    real, imaginary = np.ones(len(z)), np.zeros(len(z))  # The parts of (x + iy)ᵐ.
    first_value = 1.0  # The recurrence starts from this, at the degree m.
    for m in range(DEGREE + 1):
        if m > 0:
            real, imaginary = real * x - imaginary * y, real * y + imaginary * x
            divisor = 1 if m == 1 else 2 * m  # Real harmonics gain a factor √2 after m = 0.
            first_value *= np.sqrt((2 * m + 1) / divisor)
        # These are the Legendre functions of two successive degrees, without their factor sinᵐθ,
        # which (x + iy)ᵐ holds. The next is a × (z × current - b × previous).
        previous, current = np.zeros(len(z)), np.full(len(z), first_value)
        for degree in range(m, DEGREE + 1):
            a = np.sqrt((4 * (degree + 1) ** 2 - 1) / ((degree + 1) ** 2 - m * m))
            b = np.sqrt((degree**2 - m * m) / abs(4 * degree**2 - 1))
            zonal_index = degree * (degree + 1)
            for point in range(len(z)):
                value = current[point]
                # For m = 0 these two are the same element, and the real part must come last.
                values[zonal_index - m, point] = value * imaginary[point]
                values[zonal_index + m, point] = value * real[point]
                current[point] = a * (z[point] * value - b * previous[point])
                previous[point] = value
    return values


def describe_surface(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Return a surface's descriptors about the origin, scaled to an equal-volume radius of 1.

    They are found by quadrature, in which a vertex's weight is the solid angle of its faces.
    """
    radii = np.maximum(np.linalg.norm(vertices, axis=1), _MIN_RADIUS)
    directions = vertices / radii[:, None]
    vector_areas = _vertex_vector_areas(contiguous(vertices), faces)
    solid_angles = (vector_areas * directions).sum(axis=1) / radii**2
    total = solid_angles.sum()  # It is negative if the faces point inward.
    surrounds_origin = abs(total) > _MIN_SOLID_ANGLE
    if not surrounds_origin:  # A ring, for example, has no such series. It gets a sphere's.
        unit_sphere = np.zeros(len(DEGREES))
        unit_sphere[0] = 1
        return unit_sphere
    # Taking out the mean keeps the quadrature's error in it from leaking into the other harmonics.
    mean_radius = solid_angles @ radii / total
    coefficients = _basis(directions) @ (solid_angles * (radii - mean_radius) / total)
    coefficients[0] = mean_radius
    equal_volume_radius = np.cbrt(abs(solid_angles @ radii**3 / total))
    return coefficients / equal_volume_radius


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
    for row, outline in enumerate(outlines):
        y, x = outline.T
        # Each point stands for a slice of volume ∝ y² dx. With y |y|, both halves have one sign.
        slice_volumes = y * np.abs(y) * (np.roll(x, -1) - np.roll(x, 1))
        x = x - slice_volumes @ x / slice_volumes.sum()  # This puts the centroid at the origin.
        angles = np.arctan2(y, x)
        radii = np.interp(np.arccos(_COSINES), angles, np.hypot(x, y), period=2 * np.pi)
        # Each coefficient is the mean of r × Y over the cosine, which runs from -1 to 1.
        integrals = (_WEIGHTS * radii) @ legendre.legvander(_COSINES, DEGREE)
        zonal[row] = integrals * NORMS / 2
    coefficients = np.zeros((len(outlines), len(DEGREES)))
    coefficients[:, ZONAL] = normalise(zonal)
    return coefficients


def evaluate_radii(zonal: np.ndarray, cosines: np.ndarray) -> np.ndarray:
    """Return the radii of zonal descriptors at (..., k) cosines of the angle from the axis."""
    polynomials = legendre.legvander(cosines, DEGREE)  # (..., k, DEGREE + 1)
    weights = (zonal * NORMS)[..., None]  # (..., DEGREE + 1, 1)
    return (polynomials @ weights)[..., 0]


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

    `zonal` and `coefficients` have a row for each shape, and the axes are (shapes, 3).
    A grid search over directions is followed by a pattern search with shrinking steps.
    """
    # Turning keeps a shape's norm, so the closest has the greatest overlap: the dot product of
    # `coefficients` with `rotate_to_axes(zonal, axis)`, which is `weighted` · `basis(axis)`.
    weighted = (zonal / NORMS)[:, DEGREES] * coefficients
    directions, _ = globe()
    axes = directions[(weighted @ basis(directions).T).argmax(axis=1)]
    moves, _ = globe(8)
    offsets = np.vstack([np.zeros(3), moves])  # An axis may also stay where it is.
    for step in _SEARCH_STEPS_RADIANS:
        candidates = axes[:, None] + step * offsets
        candidates /= np.linalg.norm(candidates, axis=2, keepdims=True)
        overlaps = np.vecdot(basis(candidates), weighted[:, None])
        axes = candidates[range(len(axes)), overlaps.argmax(axis=1)]
    return axes


def rms_distance(vertices: np.ndarray, zonal: np.ndarray, axis: np.ndarray) -> float:
    """Return the RMS distance, in radii, from vertices to a shape of revolution scaled to them."""
    if len(vertices) == 0:
        return np.nan
    stride = len(vertices) // _MAX_SAMPLED_VERTICES + 1
    vertices = vertices[::stride]
    radii = np.maximum(np.linalg.norm(vertices, axis=1), _MIN_RADIUS)
    rebuilt = evaluate_radii(zonal, vertices @ axis / radii)
    scaled = radii * rebuilt.mean() / radii.mean()
    return float(np.sqrt(np.mean((scaled - rebuilt) ** 2)))
