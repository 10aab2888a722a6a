"""The drops of a field on an even grid."""

from functools import partial
from itertools import chain, pairwise

import numpy as np
from scipy import ndimage

from napari_droptrack.segmentation.labels import pieces
from napari_droptrack.support.compiling import compiled, plain
from napari_droptrack.support.devices import CPU, in_parallel
from napari_droptrack.support.errors import InputError
from napari_droptrack.volumes import flooding
from napari_droptrack.volumes.field_type import LABELS, FieldType
from napari_droptrack.volumes.fields import Drop, Found, Grid, Surface
from napari_droptrack.volumes.nets import net
from napari_droptrack.volumes.shares import fractions

STEPS = 0.8  # cells, over which the steps of a label are smoothed
KEPT = 0.7  # of its cells: a label that keeps fewer is too thin to be smoothed
JOB = 64  # drops
FEW = 8  # cells
MARGIN = 3  # cells


def drops_in(grid: Grid, meaning: FieldType, wraps: tuple[bool, ...]) -> Found:
    if is_label := meaning.holds == LABELS:
        values = grid.values + 1 if meaning.outside else grid.values  # the background may be -1
        shares = plain(values != 0, np.float32)
        labels = _labels(values, any(wraps))
    else:
        shares = np.ascontiguousarray(fractions(grid.values, meaning), np.float32)
        labels = None
    places, own, bounds, total = flooding.flood(shares, wraps, labels)
    drop = partial(_drop, grid, np.array(wraps), is_label)
    spans = list(pairwise(bounds))
    jobs = [spans[start : start + JOB] for start in range(0, len(spans), JOB)]
    parts = in_parallel(CPU, lambda job: [drop(places[a:b], own[a:b]) for a, b in job], jobs)
    spacing = np.array(grid.spacing, float)
    corners = grid.origin + (np.array([[0, 0, 0], shares.shape]) - 0.5) * spacing
    return Found([*chain(*parts)], total * spacing.prod(), spacing, corners)


def _labels(values: np.ndarray, is_periodic: bool) -> np.ndarray | None:
    """A label holds together where only corners meet. In a mask, only what is thin does."""
    if values.dtype.kind == "f" and not np.array_equal(values, np.round(values)):
        raise InputError("labels are whole numbers, but these have fractions")
    if ((values != 0) & (values != values.max())).any():
        return plain(values, np.int64 if values.itemsize > 4 else np.int32)
    return None if is_periodic else plain(pieces(values), np.int32)


def _drop(
    grid: Grid, wraps: np.ndarray, is_label: bool, places: np.ndarray, shares: np.ndarray
) -> Drop:
    spacing = np.array(grid.spacing, float)
    box, corner, cells, centre, covariance = _gathered(places, shares, MARGIN if is_label else 1)
    # The cells of the box that lie within the walls.
    start = np.where(wraps, 0, np.maximum(-corner, 0))
    stop = np.where(wraps, box.shape, np.minimum(grid.values.shape - corner, box.shape))
    if is_label:
        within = box[*map(slice, start, stop)]
        smooth = ndimage.gaussian_filter(
            within, STEPS * np.minimum(spacing.prod() ** (1 / 3) / spacing, 1.25)
        )
        if np.count_nonzero(smooth > 0.5) > KEPT * cells:
            within[:] = smooth
    vertices, faces, facing = net(box)
    at_wall = start.any() or (stop < box.shape).any()
    on_wall = (
        ((facing < start) | (facing >= stop)).any(axis=1) if at_wall else np.zeros(len(faces), bool)
    )
    laps = np.floor((corner + centre + 0.5) / grid.values.shape)  # of a periodic box
    origin = grid.origin + (corner - laps * grid.values.shape) * spacing
    surface = Surface(origin + vertices * spacing, faces, np.asarray(on_wall))
    # Partly filled cells make a drop seem wider than it is, by a cell's own spread.
    covariance += np.eye(3) / 12 * (1 if cells < FEW else is_label - 1)
    return Drop(
        cells * spacing.prod(),
        origin + centre * spacing,
        covariance * np.outer(spacing, spacing),
        surface,
    )


@compiled
def _gathered(
    places: np.ndarray, shares: np.ndarray, margin: int
) -> tuple[np.ndarray, np.ndarray, float, np.ndarray, np.ndarray]:
    """One drop alone in a box, the box's corner, and the drop's sum and moments within it."""
    corner = np.array([places[:, axis].min() - margin for axis in range(3)])
    sides = [places[:, axis].max() - corner[axis] + margin + 1 for axis in range(3)]
    box = np.zeros((sides[0], sides[1], sides[2]), np.float32)
    sums = np.zeros((4, 4))
    for row in range(len(places)):
        at = (places[row, 0] - corner[0], places[row, 1] - corner[1], places[row, 2] - corner[2], 1)
        box[at[0], at[1], at[2]] = shares[row]
        for a in range(4):
            for b in range(4):
                sums[a, b] += np.float64(shares[row]) * at[a] * at[b]
    centre = sums[3, :3] / sums[3, 3]
    return box, corner, sums[3, 3], centre, sums[:3, :3] / sums[3, 3] - np.outer(centre, centre)
