"""Find the drops of a field on a grid of equal cells."""

from collections.abc import Iterator
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from contourpy import contour_generator
from scipy import ndimage

from napari_droptrack.segmentation.labels import connected_components
from napari_droptrack.support.compiling import compiled, contiguous
from napari_droptrack.support.devices import CPU, in_parallel
from napari_droptrack.support.errors import InputError
from napari_droptrack.volumes import flooding, stacks
from napari_droptrack.volumes.field_type import INTENSITY, LABELS, FieldType
from napari_droptrack.volumes.fields import (
    FREE,
    SEAM,
    WALL,
    Drop,
    FoundDrops,
    Grid,
    Joint,
    Surface,
    moments,
)
from napari_droptrack.volumes.fractions import volume_fractions
from napari_droptrack.volumes.geometry import Geometry
from napari_droptrack.volumes.surface_nets import surface_net

LABEL_SIGMA_CELLS = 0.8  # The Gaussian that smooths away the staircase of a label's surface.
MAX_SIGMA_STRETCH = 1.25  # Along the finer axes of oblong cells, that sigma grows by at most this.
LABEL_MARGIN_CELLS = 3  # The room that this smoothing needs around a label.
MIN_SHARE_AFTER_SMOOTHING = 0.7  # A label that would keep fewer of its cells is left unsmoothed.
MIN_RESOLVED_CELLS = 8  # In a smaller drop, the covariance of one cell is added to the drop's.
ON_SIDE_CELLS = 1e-4  # A vertex that is this near to a side lies on it.
DROPS_PER_JOB = 64
_CELL_COVARIANCE = np.eye(3) / 12  # The second central moments of a unit cube.


class _Domain(NamedTuple):
    """A grid's place and its sides."""

    geometry: Geometry
    shape: np.ndarray
    spacing: np.ndarray
    origin: np.ndarray
    limits: np.ndarray  # (2, 3): where its low and high sides lie, in cells
    side_kinds: np.ndarray  # (2, 3): WALL or SEAM
    wraps: np.ndarray  # Whether each axis is periodic.
    cell_size: float  # A cell's volume, or in a 2-D field its area.

    @classmethod
    def of(cls, grid: Grid, geometry: Geometry) -> "_Domain":
        shape, spacing = np.array(grid.values.shape), np.array(grid.spacing, float)
        origin, wraps = np.array(grid.origin, float), geometry.periods > 0
        limits = np.array([[0, 0, 0], shape]) - 0.5
        side_kinds = np.tile(np.where(wraps, SEAM, WALL), (2, 1))
        for plane in filter(None, [*geometry.mirrors, geometry.axis]):
            sign = plane.normal[plane.axis]
            place = (plane.offset / sign - origin[plane.axis]) / spacing[plane.axis]
            if -1 < place < shape[plane.axis]:  # The axis of an annulus lies outside.
                side = int(sign > 0), plane.axis
                limits[side], side_kinds[side] = np.round(2 * place) / 2, SEAM
        return cls(
            geometry,
            shape,
            spacing,
            origin,
            limits,
            side_kinds,
            wraps,
            spacing[geometry.axes].prod(),
        )

    def volumes(self, positions: np.ndarray, fractions: np.ndarray) -> np.ndarray:
        """The volumes in these cells. A plane through the centres of cells leaves half of them."""
        low, high = self.limits
        shares = np.minimum(positions - low, high - positions).clip(-0.5, 0.5) + 0.5
        weights = self.geometry.weights(self.origin + positions * self.spacing)
        return fractions * shares[:, ~self.wraps].prod(axis=1) * weights * self.cell_size


def find_pieces(grid: Grid, field_type: FieldType, geometry: Geometry) -> FoundDrops:
    """Find the drops of one time step. Those that a symmetry plane cuts are still in pieces."""
    domain = _Domain.of(grid, geometry)
    wraps = tuple(domain.wraps.tolist())
    is_label = field_type.holds == LABELS
    labels = None
    if is_label:
        values = grid.values
        if field_type.outside:  # The background must be 0.
            values = values - np.int64(field_type.outside)
            values = values if field_type.inside > field_type.outside else -values
        fractions = contiguous(values != 0, np.float32)
        labels = _integer_labels(values, is_periodic=any(wraps))
    elif field_type.holds == INTENSITY:
        fractions, labels = stacks.fractions_and_labels(grid, field_type, domain.wraps)
    else:
        fractions = volume_fractions(grid.values, field_type)
    fractions = contiguous(fractions, np.float32)
    flooded = flooding.flood(fractions, wraps, labels, has_edges=not is_label)

    def build(numbers: range) -> list[Drop | None]:
        return [_build_piece(domain, is_label, *flooded.cells_of(number)) for number in numbers]

    numbers = range(flooded.drop_count)
    jobs = [numbers[start : start + DROPS_PER_JOB] for start in numbers[::DROPS_PER_JOB]]
    pieces = list(filter(None, chain.from_iterable(in_parallel(CPU, build, jobs))))
    phase_volume = flooded.fraction_sum * domain.cell_size
    if geometry.axis or geometry.mirrors:
        wet = np.nonzero(fractions > flooding.MIN_FRACTION)
        phase_volume = domain.volumes(np.transpose(wet), fractions[wet].clip(max=1)).sum()
    spacing = domain.spacing.copy()
    if geometry.flat_axis is not None:
        spacing[geometry.flat_axis] = np.sqrt(domain.cell_size)
    bounds = domain.origin + domain.limits * spacing
    return FoundDrops(pieces, phase_volume, spacing, bounds, list(_joints(pieces, domain)))


def _integer_labels(values: np.ndarray, is_periodic: bool) -> np.ndarray | None:
    """Return integer labels for the flood fill, or None to join cells by their faces alone.

    The flood fill joins cells of one label through corners too, which would merge the drops of a
    binary mask that barely touch. So such a mask is labelled first, by `connected_components`.
    That knows no periodic sides, so a periodic mask gets None.
    """
    if values.dtype.kind == "f" and not np.array_equal(values, np.round(values)):
        raise InputError("labels are whole numbers, but these have fractions")
    has_several_labels = ((values != 0) & (values != values.max())).any()
    if has_several_labels:
        return contiguous(values, np.int64 if values.itemsize > 4 else np.int32)
    return None if is_periodic else contiguous(connected_components(values), np.int32)


def _joints(pieces: list[Drop], domain: _Domain) -> Iterator[Joint]:
    """Join each piece to its own image in the symmetry planes that cut it."""
    for plane in domain.geometry.mirrors:
        near = domain.spacing[plane.axis] / 4
        for number, (vertices, faces, kinds) in enumerate(piece.surface for piece in pieces):
            if (plane.depth(vertices[faces[kinds == SEAM]]) < near).all(axis=1).any():
                yield Joint(number, number, plane.reflection)


def _build_piece(
    domain: _Domain, is_label: bool, positions: np.ndarray, fractions: np.ndarray
) -> Drop | None:
    """Build a drop from its cells' (n, 3) positions and (n,) fractions, unless it has no volume."""
    geometry, spacing = domain.geometry, domain.spacing
    is_closed = ~domain.wraps  # The axes along which the domain's sides close the drop.
    is_endless = False
    if geometry.cyclic:  # A drop that is as long as the period is folded into the domain.
        is_closed |= np.ptp(positions[fractions >= fractions.max() / 2], axis=0) + 1 >= domain.shape
        is_endless = bool((is_closed & domain.wraps).any())
        positions = np.where(is_closed, positions % domain.shape, positions).astype(np.int32)
    margin = LABEL_MARGIN_CELLS if is_label else 1
    box, corner, volume_cells, centre, covariance = _box_and_moments(positions, fractions, margin)
    volume, centre = volume_cells * domain.cell_size, corner + centre
    if geometry.axis or geometry.mirrors:
        volumes = domain.volumes(positions, fractions)
        if not volumes.any():  # It lies beyond the axis, in the other half of a full section.
            return None
        volume, centre, covariance = moments(positions, volumes)
    if volume_cells < MIN_RESOLVED_CELLS:
        covariance += _CELL_COVARIANCE  # The centres of so few cells may lie in one plane.
    elif not is_label:
        covariance -= _CELL_COVARIANCE  # Sheppard's correction for binning into cells.
    vertices, faces, kinds = _surface(domain, box, corner, is_closed, is_label)
    origin = domain.origin
    if geometry.cyclic:  # A drop that crosses a side is placed so that its centre lies within.
        origin = origin - np.floor((centre + 0.5) / domain.shape) * domain.shape * spacing
    return Drop(
        volume=volume,
        centre=origin + centre * spacing,
        covariance=covariance * spacing * spacing[:, None],
        surface=Surface(origin + vertices * spacing, faces, kinds),
        is_surface_net=geometry.flat_axis is None,
        is_endless=is_endless,
    )


def _surface(
    domain: _Domain, box: np.ndarray, corner: np.ndarray, is_closed: np.ndarray, is_label: bool
) -> Surface:
    """Return the surface, in cells, of the drop that lies in a box with this corner."""
    flat_axis = domain.geometry.flat_axis
    # The box may stick out of the field, by this many cells on its low and its high sides.
    before, after = is_closed * np.maximum([-corner, corner + box.shape - domain.shape], 0)
    is_at_side = (before + after).any()  # Most drops are not, and skip some work.
    if is_at_side:
        box = box[tuple(map(slice, before, box.shape - after))]
    if is_label:
        box = _smoothed_label(box, domain.spacing, domain.geometry.axes)
    if is_at_side:  # The drop is carried on for a cell beyond each side, and then cut off there.
        box = np.pad(np.pad(box, 1, mode="edge"), 1)
        corner = corner + before - 2
    vertices, faces = surface_net(box) if flat_axis is None else _contours(box, flat_axis)
    surface = Surface(vertices + corner, faces, np.full(len(faces), FREE, np.int8))
    if is_at_side:
        _cut_off(surface, domain, [axis for axis in domain.geometry.axes if is_closed[axis]])
    return surface


def _cut_off(surface: Surface, domain: _Domain, axes: list[int]) -> None:
    """Lay what sticks out along these axes onto the domain's sides, and give it their kind."""
    vertices, faces, kinds = surface
    group = faces.shape[1] - 1  # The two triangles of a quad are of one kind.
    for axis in axes:
        vertices[:, axis] = vertices[:, axis].clip(*domain.limits[:, axis])
        for limit, kind in zip(domain.limits[:, axis], domain.side_kinds[:, axis], strict=True):
            is_on_side = np.abs(vertices[:, axis] - limit) < ON_SIDE_CELLS
            if is_on_side.any():
                lies_there = is_on_side[faces].reshape(-1, group * faces.shape[1]).all(axis=1)
                kinds[lies_there.repeat(group) & (kinds != SEAM)] = kind


def _contours(box: np.ndarray, flat_axis: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the vertices and segments at one half in a box's middle plane, by marching squares."""
    middle = box.shape[flat_axis] // 2
    generator: Any = contour_generator(
        z=box.take(middle, flat_axis), line_type="ChunkCombinedOffset"
    )
    (points,), (starts,) = generator.lines(0.5)
    if points is None:
        return np.empty((0, 3)), np.empty((0, 2), np.int64)
    # Each loop ends with its first point again, which is left unused.
    firsts, lasts = starts[:-1].astype(int), starts[1:].astype(int) - 1
    following = np.arange(1, len(points) + 1)
    following[lasts - 1] = firsts
    segments = np.delete(np.column_stack([np.arange(len(points)), following]), lasts, axis=0)
    vertices = np.insert(points[:, ::-1], flat_axis, middle, axis=1)
    return vertices, segments if flat_axis == 1 else segments[:, ::-1]


def _smoothed_label(mask: np.ndarray, spacing: np.ndarray, axes: list[int]) -> np.ndarray:
    """Return a drop's mask smoothed, or as it is if the drop is too thin to survive that."""
    mean_side = spacing[axes].prod() ** (1 / len(axes))
    sigmas = LABEL_SIGMA_CELLS * np.minimum(mean_side / spacing, MAX_SIGMA_STRETCH)
    smooth = ndimage.gaussian_filter(mask, sigmas)
    survives = np.count_nonzero(smooth > 0.5) > MIN_SHARE_AFTER_SMOOTHING * mask.sum()
    return smooth if survives else mask


@compiled
def _box_and_moments(
    positions: np.ndarray, fractions: np.ndarray, margin: int
) -> tuple[np.ndarray, np.ndarray, float, np.ndarray, np.ndarray]:
    """Copy one drop into an empty box.

    Returns the box, its corner in the field, and the drop's volume, centre and covariance, which
    are in cells of the box.
    """
    corner = np.array([positions[:, axis].min() - margin for axis in range(3)])
    sides = [positions[:, axis].max() - corner[axis] + margin + 1 for axis in range(3)]
    box = np.zeros((sides[0], sides[1], sides[2]), np.float32)
    # The sums of fraction · a · b, for a and b in (z, y, x, 1). The last row thus holds the first
    # moments and the volume, and the rest the second moments.
    moments = np.zeros((4, 4))
    for row in range(len(positions)):
        z = positions[row, 0] - corner[0]
        y = positions[row, 1] - corner[1]
        x = positions[row, 2] - corner[2]
        box[z, y, x] = fractions[row]
        point = (z, y, x, 1)
        for a in range(4):
            for b in range(4):
                moments[a, b] += np.float64(fractions[row]) * point[a] * point[b]
    volume = moments[3, 3]
    centre = moments[3, :3] / volume
    covariance = moments[:3, :3] / volume - np.outer(centre, centre)
    return box, corner, volume, centre, covariance
