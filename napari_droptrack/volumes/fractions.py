"""Convert a field's values to the fraction of each cell that the drops fill.

A level set or an intensity first becomes a `level`, which is above zero in drops and below outside.
"""

import numpy as np
from scipy import ndimage

from napari_droptrack.volumes.field_type import FRACTION, INTENSITY, SMOOTHING_CELLS, FieldType

NOISE_SIGMAS = 6.0  # A drop in an intensity stack stands this far above the background.
MIN_RELATIVE_BRIGHTNESS = 0.15  # A drop has at least this share of the brightest drop's contrast.
MIN_DROP_CELLS = 27  # Smaller specks and holes in an intensity stack are noise.
CORE_LEVEL = 0.8  # A drop's core lies above this share of the way from the background to its peak.
THRESHOLD_REACH_CELLS = 2  # A drop's threshold also applies this far beyond it.
JUST_OVER_HALF = 0.51


def volume_fractions(
    values: np.ndarray, field_type: FieldType, change_per_cell: np.ndarray | None = None
) -> np.ndarray:
    """Return float32 fractions from 0 to 1 for any field but labels.

    A level set or an intensity on a mesh needs `change_per_cell`, which is the size of the
    gradient times the cell's side.
    """
    outside, inside = field_type.outside, field_type.inside
    if field_type.holds == FRACTION:
        if (outside, inside) == (0, 1):
            return values.astype(np.float32, copy=False).clip(0, 1)
        scaled = np.subtract(values, outside, dtype=np.float32, casting="unsafe")
        scaled /= inside - outside
        return scaled.clip(0, 1, out=scaled)

    # Moving the edge to zero before rounding to float32 keeps the digits of a level set in metres.
    level = (values - (inside + outside) / 2).astype(np.float32)
    level *= np.float32(np.sign(inside - outside))  # Drops of low values become positive too.
    if change_per_cell is not None:
        return np.clip(0.5 + level / np.maximum(change_per_cell, 1e-30), 0, 1)
    if field_type.holds != INTENSITY:
        return _fractions_above_zero(level)

    level = ndimage.gaussian_filter(level, SMOOTHING_CELLS / 2)
    if field_type.adapts:
        level = _subtract_threshold_of_each_drop(level)
    level = _remove_specks_and_holes(level)
    fractions = _fractions_above_zero(level)
    # The level alone decides which cells are over half full, or noise would add drops.
    return np.where(level > 0, np.maximum(fractions, JUST_OVER_HALF), np.minimum(fractions, 0.5))


def _fractions_above_zero(level: np.ndarray) -> np.ndarray:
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


def _subtract_threshold_of_each_drop(level: np.ndarray) -> np.ndarray:
    """Shift the level so that zero lies half-way between each drop and the background.

    One threshold would not do: drops differ in brightness, and fade with depth and time.
    """
    smooth = ndimage.gaussian_filter(level, SMOOTHING_CELLS)
    one_sigma_below, background, brightest = np.quantile(smooth, [0.16, 0.5, 0.9999])
    noise = background - one_sigma_below
    min_contrast = max(NOISE_SIGMAS * noise, MIN_RELATIVE_BRIGHTNESS * (brightest - background))
    bodies, count = ndimage.label(smooth > background + min_contrast)
    thresholds = np.zeros(count + 1, np.float32)  # By the number of the body, where 0 is none.
    for number, box in enumerate(ndimage.find_objects(bodies), 1):
        in_body = bodies[box] == number
        # Much of a small drop is its blurred edge, so its brightness is read from its core.
        peak = np.quantile(smooth[box][in_body], 0.99)
        in_core = in_body & (smooth[box] > background + CORE_LEVEL * (peak - background))
        thresholds[number] = (background + np.median(level[box][in_core])) / 2
    thresholds[0] = -np.inf  # The background then never wins the maximum below.
    threshold = thresholds[bodies]
    highest_nearby = ndimage.maximum_filter(threshold, 2 * THRESHOLD_REACH_CELLS + 1)
    threshold = np.where(bodies > 0, threshold, highest_nearby)
    is_far_from_drops = np.isinf(threshold)
    threshold[is_far_from_drops] = level.max() + 1  # All of these cells are outside.
    return level - threshold


def _remove_specks_and_holes(level: np.ndarray) -> np.ndarray:
    """Return the level with tiny drops moved below zero, and then tiny holes moved above it."""
    level = np.where(_in_small_regions(level > 0), -np.abs(level).mean(), level)
    return np.where(_in_small_regions(level < 0), np.abs(level).mean(), level)


def _in_small_regions(mask: np.ndarray) -> np.ndarray:
    """Mark the cells of a mask's connected regions that are too small to be a drop."""
    regions, _ = ndimage.label(mask)
    is_small = np.bincount(regions.ravel()) < MIN_DROP_CELLS
    return mask & is_small[regions]
