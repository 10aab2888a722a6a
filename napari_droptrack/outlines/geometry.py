"""Geometry of closed polygons.

An outline is a (k, 2) array of (y, x) whose last point joins its first. Every function takes a
stack of them, (..., k, 2). Outlines run clockwise on screen, which makes `signed_area` positive.
The public compiled functions take one outline, for use in other compiled loops.
"""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np
from scipy import fft
from skimage.measure import points_in_poly

from napari_droptrack.support.compiling import compiled, contiguous
from napari_droptrack.support.errors import InputError

POINTS = 200  # Every stored outline has this many points.
MIN_AREA_PER_SQUARED_PERIMETER = 1e-5  # An outline with less is flat. A disc has 0.08.


def to_complex(points: np.ndarray) -> np.ndarray:
    """Convert (y, x) points to the complex numbers x + iy."""
    z = np.empty(points.shape[:-1], np.result_type(points, np.complex64))
    z.real = points[..., 1]
    z.imag = points[..., 0]
    return z


def to_points(z: np.ndarray) -> np.ndarray:
    """Convert complex numbers x + iy to (y, x) points."""
    points = np.empty((*z.shape, 2), z.real.dtype)
    points[..., 0] = z.imag
    points[..., 1] = z.real
    return points


def _as_stack(outlines: np.ndarray) -> np.ndarray:
    """Return the outlines as one contiguous (n, k, 2) array, for a compiled loop."""
    return contiguous(outlines).reshape(math.prod(outlines.shape[:-2]), *outlines.shape[-2:])


def moments(outlines: np.ndarray) -> np.ndarray:
    """Return (..., 6): the signed area, the centroid (y, x) and central moments (yy, xx, yx)."""
    return moments_of_stack(_as_stack(outlines)).reshape(*outlines.shape[:-2], 6)


@compiled
def moments_of_stack(outlines: np.ndarray) -> np.ndarray:
    """Sum over the triangles from the first point to each edge, as the shoelace formula does."""
    rows = np.empty((len(outlines), 6))
    for index, outline in enumerate(outlines):
        area = y = x = yy = xx = yx = 0.0
        ay = ax = 0.0  # An edge runs from a to b, which are measured from the first point.
        for end in range(1, len(outline)):
            by, bx = outline[end, 0] - outline[0, 0], outline[end, 1] - outline[0, 1]
            triangle_area = (ax * by - ay * bx) / 2
            area += triangle_area
            y += triangle_area * (ay + by) / 3
            x += triangle_area * (ax + bx) / 3
            yy += triangle_area * (ay * ay + ay * by + by * by) / 6
            xx += triangle_area * (ax * ax + ax * bx + bx * bx) / 6
            yx += triangle_area * ((ay + by) * (ax + bx) + ay * ax + by * bx) / 12
            ay, ax = by, bx
        per_area = 1 / area if area else 0.0
        y, x = y * per_area, x * per_area
        rows[index, 0] = area
        rows[index, 1] = outline[0, 0] + y
        rows[index, 2] = outline[0, 1] + x
        rows[index, 3] = yy * per_area - y * y
        rows[index, 4] = xx * per_area - x * x
        rows[index, 5] = yx * per_area - y * x
    return rows


def signed_area(outlines: np.ndarray) -> np.ndarray:
    """Return the area, which is negative for an outline that runs anticlockwise on screen."""
    return moments(outlines)[..., 0][()]  # [()] gives a scalar for a single outline.


@compiled
def chord_area(line: np.ndarray) -> float:
    """The signed area between a line of x + iy and its chord, by the shoelace formula."""
    return (np.roll(line, 1).conjugate() * line).imag.sum() / 2


def radius(outlines: np.ndarray) -> np.ndarray:
    """Return the radius of the disc of equal area."""
    return np.sqrt(np.abs(signed_area(outlines)) / np.pi)


def centroid(outlines: np.ndarray) -> np.ndarray:
    """Return the centre of the enclosed area, as (..., 2)."""
    return moments(outlines)[..., 1:3]


def perimeter(outlines: np.ndarray) -> np.ndarray:
    """Return the length of each outline, including the edge that closes it."""
    return _perimeters(_as_stack(outlines)).reshape(outlines.shape[:-2])[()]


@compiled
def _perimeters(outlines: np.ndarray) -> np.ndarray:
    lengths = np.empty(len(outlines))
    for index in range(len(outlines)):
        lengths[index] = length_of(outlines[index])
    return lengths


@compiled
def length_of(outline: np.ndarray) -> float:
    """Return the perimeter of one outline."""
    length = 0.0
    for end in range(len(outline)):
        length += _edge_length(outline, end)
    return length


@compiled
def _edge_length(outline: np.ndarray, end: int) -> float:
    """Return the length of the edge that ends at this point."""
    dy, dx = outline[end, 0] - outline[end - 1, 0], outline[end, 1] - outline[end - 1, 1]
    return np.sqrt(dy * dy + dx * dx)


def half_width(outlines: np.ndarray) -> np.ndarray:
    """Return twice the area over the perimeter, which for a disc is its radius."""
    return 2 * signed_area(outlines) / perimeter(outlines)


def normals(outlines: np.ndarray) -> np.ndarray:
    """Return the outward unit normal at every point."""
    return _normals(_as_stack(outlines)).reshape(outlines.shape)


@compiled
def _normals(outlines: np.ndarray) -> np.ndarray:
    vectors = np.empty_like(outlines)
    for index in range(len(outlines)):
        outline = outlines[index]
        for point in range(len(outline)):
            vectors[index, point, 0], vectors[index, point, 1] = normal_at(outline, point)
    return vectors


@compiled
def normal_at(outline: np.ndarray, point: int) -> tuple[float, float]:
    """Return the outward unit normal (y, x) at one point, by central differences."""
    after = point + 1 - len(outline)  # A negative index, so that the last point wraps to the first.
    dy, dx = outline[after, 0] - outline[point - 1, 0], outline[after, 1] - outline[point - 1, 1]
    length = max(np.sqrt(dy * dy + dx * dx), 1e-12)
    return -dx / length, dy / length


def signed_depth(outlines: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Return how far each of (..., n, 2) points lies inside its outline; outside is negative.

    The outlines must be smooth and finely sampled. There is a set of points for each outline, or
    one set for all.
    """
    depths = _depths(_as_stack(outlines), _as_stack(points))
    return depths.reshape(*outlines.shape[:-2], points.shape[-2])


@compiled
def _depths(outlines: np.ndarray, points: np.ndarray) -> np.ndarray:
    depths = np.empty((len(outlines), points.shape[1]))
    for index in range(len(outlines)):
        outline = outlines[index]
        queries = points[index % len(points)]  # A single set of points serves every outline.
        for point in range(len(queries)):
            depths[index, point] = depth_in(outline, queries[point, 0], queries[point, 1])
    return depths


@compiled
def depth_in(outline: np.ndarray, y: float, x: float) -> float:
    """Return how far a point lies inside one outline, along the normal at the nearest vertex."""
    nearest = 0
    nearest_squared = np.inf
    for point in range(len(outline)):
        squared = (outline[point, 0] - y) ** 2 + (outline[point, 1] - x) ** 2
        if squared < nearest_squared:
            nearest, nearest_squared = point, squared
    out_y, out_x = normal_at(outline, nearest)
    return (outline[nearest, 0] - y) * out_y + (outline[nearest, 1] - x) * out_x


def clip(outlines: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """Move any points that lie outside a picture of this shape onto its edge."""
    cut = np.empty(outlines.shape, np.result_type(outlines, np.float32))
    for axis in (0, 1):
        cut[..., axis] = outlines[..., axis].clip(-0.5, shape[axis] - 0.5)
    return cut


def in_view(outlines: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """Mark the points that lie within a picture of this shape."""
    y, x = outlines[..., 0], outlines[..., 1]
    return (y >= -0.5) & (x >= -0.5) & (y <= shape[0] - 0.5) & (x <= shape[1] - 0.5)


def resample(outlines: Sequence[np.ndarray] | np.ndarray, points: int = POINTS) -> np.ndarray:
    """Space `points` points evenly along each outline, clockwise from its first point."""
    if len(outlines) == 0:
        return np.empty((0, points, 2))
    bounds = np.cumsum([0, *map(len, outlines)])
    joined = outlines.reshape(-1, 2) if isinstance(outlines, np.ndarray) else np.vstack(outlines)
    even = _resample_evenly(contiguous(joined), bounds, points)
    backwards = signed_area(even) < 0
    if backwards.any():  # Reverse them, but keep their first points.
        even[backwards, 1:] = even[backwards, :0:-1]
    return even


@compiled
def _resample_evenly(joined: np.ndarray, bounds: np.ndarray, points: int) -> np.ndarray:
    """Resample outlines that lie end to end in `joined`, each from one of `bounds` to the next."""
    even = np.empty((len(bounds) - 1, points, 2))
    for index in range(len(even)):
        outline = joined[bounds[index] : bounds[index + 1]]
        spacing = length_of(outline) / points
        # Walk along the edges, each known by the point at its `end`. That is a negative index,
        # which starts at the second point and counts up to 0, where the outline closes.
        end = 1 - len(outline)
        edge_length = _edge_length(outline, end)
        along = 0.0  # The distance from the start of this edge to the next new point.
        for point in range(points):
            while along > edge_length and end < 0:
                along -= edge_length
                end += 1
                edge_length = _edge_length(outline, end)
            share = along / edge_length if edge_length else 0.0
            for axis in range(2):
                start = outline[end - 1, axis]
                even[index, point, axis] = start + share * (outline[end, axis] - start)
            along += spacing
    return even


def fourier_coefficients(outlines: np.ndarray, harmonics: int) -> np.ndarray:
    """Return the complex Fourier descriptors c₋ₙ … cₙ of x + iy, where n is `harmonics`."""
    return fft.fft(to_complex(outlines), norm="forward")[..., np.arange(-harmonics, harmonics + 1)]


def fourier_series(coefficients: np.ndarray) -> np.ndarray:
    """Return the outlines that the Fourier descriptors c₋ₙ … cₙ describe."""
    harmonics = coefficients.shape[-1] // 2
    spectrum = np.zeros((*coefficients.shape[:-1], POINTS), complex)
    spectrum[..., np.arange(-harmonics, harmonics + 1)] = coefficients
    return to_points(fft.ifft(spectrum, norm="forward"))


def low_pass(outlines: np.ndarray, harmonics: int, points: int | None = None) -> np.ndarray:
    """Keep only the Fourier orders up to `harmonics`, and resample to `points` if it is given."""
    point_count = outlines.shape[-2]
    points = points or point_count
    input_basis = _hartley_basis(harmonics, point_count) / point_count
    output_basis = _hartley_basis(harmonics, points)
    smooth = _project_and_rebuild(_as_stack(outlines), input_basis, output_basis)
    return smooth.reshape(*outlines.shape[:-2], points, 2)


@cache
def _hartley_basis(harmonics: int, points: int) -> np.ndarray:
    """Return cos + sin for each order from -n to n, which is a real and orthogonal basis."""
    angles = 2 * np.pi * np.outer(np.arange(-harmonics, harmonics + 1), np.arange(points)) / points
    return np.cos(angles) + np.sin(angles)


@compiled
def _project_and_rebuild(
    outlines: np.ndarray, input_basis: np.ndarray, output_basis: np.ndarray
) -> np.ndarray:
    """Return `output_basis.T @ input_basis @ outline` for each. A basis is (orders, points)."""
    smooth = np.empty((len(outlines), output_basis.shape[1], 2))
    values = np.empty(input_basis.shape[1])
    for index in range(len(outlines)):
        for axis in range(2):
            for point in range(len(values)):
                values[point] = outlines[index, point, axis]
            sums = np.zeros(output_basis.shape[1])
            for order in range(len(input_basis)):
                amplitude = 0.0
                for point in range(len(values)):
                    amplitude += input_basis[order, point] * values[point]
                for point in range(len(sums)):
                    sums[point] += amplitude * output_basis[order, point]
            for point in range(len(sums)):
                smooth[index, point, axis] = sums[point]
    return smooth


def contains(outlines: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Mark each of (..., n, 2) points that lies inside its outline, by the even-odd rule."""
    in_polygon = np.vectorize(points_in_poly, [bool], signature="(n,2),(k,2)->(n)")
    return in_polygon(points, outlines)


def checked(outlines: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
    """Resample outlines that a user gave, or raise an error that names the first invalid one."""
    arrays = []
    for index, outline in enumerate(outlines):
        try:
            points = np.asarray(outline, float)
        except (TypeError, ValueError):
            raise InputError(f"outline {index} is not an array of numbers") from None
        if points.ndim != 2 or points.shape[1] != 2 or len(points) < 3:
            raise InputError(f"outline {index} needs 3 or more (y, x) points; it is {points.shape}")
        if not np.isfinite(points).all():
            raise InputError(f"outline {index} has points that are not finite")
        arrays.append(points)
    even = resample(arrays)
    is_flat = signed_area(even) <= MIN_AREA_PER_SQUARED_PERIMETER * perimeter(even) ** 2
    if is_flat.any():
        raise InputError(f"outline {is_flat.argmax()} encloses no area")
    return even
