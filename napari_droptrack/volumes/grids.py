"""Find the drops of a field on a grid of equal cells."""

from itertools import chain

import numpy as np
from scipy import ndimage

from napari_droptrack.segmentation.labels import connected_components
from napari_droptrack.support.compiling import compiled, contiguous
from napari_droptrack.support.devices import CPU, in_parallel
from napari_droptrack.support.errors import InputError
from napari_droptrack.volumes import flooding
from napari_droptrack.volumes.field_type import LABELS, FieldType
from napari_droptrack.volumes.fields import Drop, FoundDrops, Grid, Surface
from napari_droptrack.volumes.fractions import volume_fractions
from napari_droptrack.volumes.surface_nets import surface_net

LABEL_SIGMA_CELLS = 0.8  # The Gaussian that smooths away the staircase of a label's surface.
MAX_SIGMA_STRETCH = 1.25  # Along the finer axes of oblong cells, that sigma grows by at most this.
LABEL_MARGIN_CELLS = 3  # The room that this smoothing needs around a label.
MIN_SHARE_AFTER_SMOOTHING = 0.7  # A label that would keep fewer of its cells is left unsmoothed.
MIN_RESOLVED_CELLS = 8  # In a smaller drop, the covariance of one cell is added to the drop's.
DROPS_PER_JOB = 64
_CELL_COVARIANCE = np.eye(3) / 12  # The second central moments of a unit cube.


def find_drops(grid: Grid, field_type: FieldType, wraps: tuple[bool, ...]) -> FoundDrops:
    """Find the drops of one time step. `wraps` says which of Z, Y and X are periodic."""
    is_label = field_type.holds == LABELS
    if is_label:
        # The background must be 0, and some programs give it -1.
        values = grid.values + 1 if field_type.outside == -1 else grid.values
        fractions = contiguous(values != 0, np.float32)
        labels = _integer_labels(values, is_periodic=any(wraps))
    else:
        fractions = np.ascontiguousarray(volume_fractions(grid.values, field_type), np.float32)
        labels = None
    flooded = flooding.flood(fractions, wraps, labels)

    def build(numbers: range) -> list[Drop]:
        return [
            _build_drop(grid, wraps, is_label, positions, cell_fractions)
            for positions, cell_fractions in map(flooded.cells_of, numbers)
        ]

    numbers = range(flooded.drop_count)
    jobs = [numbers[start : start + DROPS_PER_JOB] for start in numbers[::DROPS_PER_JOB]]
    drops = list(chain.from_iterable(in_parallel(CPU, build, jobs)))
    spacing = np.array(grid.spacing, float)
    corners = np.array([[0, 0, 0], fractions.shape]) - 0.5  # In cells, from the first one's centre.
    bounds = grid.origin + corners * spacing
    return FoundDrops(drops, flooded.fraction_sum * spacing.prod(), spacing, bounds)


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


def _build_drop(
    grid: Grid,
    wraps: tuple[bool, ...],
    is_label: bool,
    positions: np.ndarray,
    fractions: np.ndarray,
) -> Drop:
    """Build a drop, in the grid's units, from its cells' (n, 3) positions and (n,) fractions."""
    spacing = np.array(grid.spacing, float)
    margin = LABEL_MARGIN_CELLS if is_label else 1
    box, corner, volume_cells, centre, covariance = _box_and_moments(positions, fractions, margin)
    # The box may stick out of the field. Its cells from `start` to `stop` lie within the walls,
    # and a periodic axis has no walls.
    start = np.where(wraps, 0, np.maximum(-corner, 0))
    stop = np.where(wraps, box.shape, np.minimum(grid.values.shape - corner, box.shape))
    if is_label:
        within_walls = tuple(map(slice, start, stop))
        box[within_walls] = _smoothed_label(box[within_walls], spacing, volume_cells)
    vertices, faces, outer_cells = surface_net(box)
    on_wall = np.zeros(len(faces), bool)  # Whether the cell outside a face lies beyond a wall.
    if start.any() or (stop < box.shape).any():  # Most drops touch no wall, and skip the test.
        on_wall |= ((outer_cells < start) | (outer_cells >= stop)).any(axis=1)

    # A drop that crosses a periodic side is placed so that its centre lies within the field.
    periods = np.floor((corner + centre + 0.5) / grid.values.shape)
    origin = grid.origin + (corner - periods * grid.values.shape) * spacing
    if volume_cells < MIN_RESOLVED_CELLS:
        covariance += _CELL_COVARIANCE  # The centres of so few cells may lie in one plane.
    elif not is_label:
        covariance -= _CELL_COVARIANCE  # Sheppard's correction for binning into cells.
    return Drop(
        volume=volume_cells * spacing.prod(),
        centre=origin + centre * spacing,
        covariance=covariance * np.outer(spacing, spacing),
        surface=Surface(origin + vertices * spacing, faces, on_wall),
        is_surface_net=True,
    )


def _smoothed_label(mask: np.ndarray, spacing: np.ndarray, cell_count: float) -> np.ndarray:
    """Return a drop's mask smoothed, or as it is if the drop is too thin to survive that."""
    mean_side = spacing.prod() ** (1 / 3)
    sigmas = LABEL_SIGMA_CELLS * np.minimum(mean_side / spacing, MAX_SIGMA_STRETCH)
    smooth = ndimage.gaussian_filter(mask, sigmas)
    survives = np.count_nonzero(smooth > 0.5) > MIN_SHARE_AFTER_SMOOTHING * cell_count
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
