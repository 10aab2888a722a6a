"""Convert a field's values to the fraction of each cell that the drops fill.

A level set or an intensity first becomes a `level`, which is above zero in drops and below outside.
"""

import numpy as np
from scipy import ndimage

from napari_droptrack.volumes.field_type import FRACTION, FieldType


def volume_fractions(
    values: np.ndarray, field_type: FieldType, change_per_cell: np.ndarray | None = None
) -> np.ndarray:
    """Return float32 fractions for any field but labels. A solver's may stray beyond 0 and 1.

    A level set or an intensity on a mesh needs `change_per_cell`, which is the size of the
    gradient times the cell's side.
    """
    outside, inside = field_type.outside, field_type.inside
    if field_type.holds == FRACTION:
        if (outside, inside) == (0, 1):
            return values.astype(np.float32, copy=False)
        scaled = np.subtract(values, outside, dtype=np.float32, casting="unsafe")
        scaled /= inside - outside
        return scaled

    level = level_of(values, field_type)
    if change_per_cell is None:
        return fractions_above_zero(level)
    return np.clip(0.5 + level / np.maximum(change_per_cell, 1e-30), 0, 1)


def level_of(values: np.ndarray, field_type: FieldType) -> np.ndarray:
    """Return the values shifted and turned, so that they are above zero in the drops alone."""
    outside, inside = field_type.outside, field_type.inside
    # Moving the edge to zero before rounding to float32 keeps the digits of a level set in metres.
    level = (values - (inside + outside) / 2).astype(np.float32)
    level *= np.float32(np.sign(inside - outside))
    return level


def fractions_above_zero(level: np.ndarray) -> np.ndarray:
    """Estimate how much of each cell lies above zero, for a (Z, Y, X) level.

    Near the edge, a cell's mean level over its slope is how many cells its centre lies within the
    drop. The cell is half full at 0, and full at 0.5. Slopes are central differences.
    """
    inside = level > 0
    fractions = inside.astype(np.float32)
    near_edge = ndimage.maximum_filter(inside, 3) & ~ndimage.minimum_filter(inside, 3)
    cells = np.array(np.nonzero(near_edge))  # (3, n)
    last_cell = np.array(level.shape)[:, None] - 1
    at_centre = level[*cells].astype(float)
    cell_mean = at_centre.copy()
    squared_slope = np.zeros(len(at_centre))
    for axis, step in enumerate(np.eye(3, dtype=int)[..., None]):
        ahead = np.minimum(cells + step, last_cell)
        behind = np.maximum(cells - step, 0)
        distance = ahead[axis] - behind[axis]  # This is 2 cells, or fewer at a wall.
        difference = level[*ahead] - level[*behind].astype(float)
        squared_slope += (difference / np.maximum(distance, 1)) ** 2
        curvature = level[*ahead] + level[*behind] - 2 * at_centre
        # Over one cell, a parabola's mean exceeds its central value by 1/24 of its curvature.
        cell_mean += np.where(distance == 2, curvature / 24, 0)
    slope = np.maximum(np.sqrt(squared_slope), 1e-300)
    fractions[*cells] = np.clip(0.5 + cell_mean / slope, 0, 1)
    return fractions
