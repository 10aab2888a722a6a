"""Convert a field's values to the fraction of each cell that the drops fill.

A level set or an intensity first becomes a `level`, which is above zero in drops and below outside.
"""

import numpy as np
from scipy import ndimage

from napari_droptrack.volumes.field_type import FRACTION, INTENSITY, SMOOTHING_CELLS, FieldType

NOISE_SIGMAS = 6.0  # A drop in an intensity stack stands this far above the background.
MIN_RELATIVE_BRIGHTNESS = 0.15  # A drop has at least this share of the brightest drop's contrast.
MIN_DROP_CELLS = 27  # Smaller specks and holes in an intensity stack are noise.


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
    sign = np.float32(np.sign(inside - outside))
    level = sign * (values - (inside + outside) / 2).astype(np.float32)
    if change_per_cell is not None:
        return np.clip(0.5 + level / np.maximum(change_per_cell, 1e-30), 0, 1)
    if field_type.holds != INTENSITY:
        return _fractions_above_zero(level)

    level = ndimage.gaussian_filter(level, SMOOTHING_CELLS / 2)
    if field_type.adapts:
        level = _subtract_edge_of_each_drop(level)
    level = _remove_specks_and_holes(level)
    fractions = _fractions_above_zero(level)
    # The level alone decides which cells are over half full, or noise would add drops.
    return np.where(level > 0, np.maximum(fractions, 0.51), np.minimum(fractions, 0.5))


def _fractions_above_zero(level: np.ndarray) -> np.ndarray:
    """Estimate how much of each cell lies above zero, by central differences of the level."""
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
        cell_mean += np.where(distance == 2, curvature / 24, 0)  # The mean of a parabola.
    slope = np.maximum(np.sqrt(squared_slope), 1e-300)
    fractions[*cells] = np.clip(0.5 + cell_mean / slope, 0, 1)
    return fractions


def _subtract_edge_of_each_drop(level: np.ndarray) -> np.ndarray:
    """Shift the level so that zero lies half-way between each drop and the background.

    One threshold would not do: drops differ in brightness, and fade with depth and time.
    """
    smooth = ndimage.gaussian_filter(level, SMOOTHING_CELLS)
    one_sigma_below, background, brightest = np.quantile(smooth, [0.16, 0.5, 0.9999])
    noise = background - one_sigma_below
    min_contrast = max(NOISE_SIGMAS * noise, MIN_RELATIVE_BRIGHTNESS * (brightest - background))
    bodies, count = ndimage.label(smooth > background + min_contrast)
    edges = np.full(count + 1, -np.inf, np.float32)
    for number, box in enumerate(ndimage.find_objects(bodies), 1):
        in_body = bodies[box] == number
        # Much of a small drop is its blurred edge, so its brightness is read from its core.
        peak = np.quantile(smooth[box][in_body], 0.99)
        in_core = in_body & (smooth[box] > background + 0.8 * (peak - background))
        edges[number] = (background + np.median(level[box][in_core])) / 2
    edge = edges[bodies]
    # A drop's threshold also applies two cells beyond it. Between two drops, the higher applies.
    edge = np.where(bodies > 0, edge, ndimage.maximum_filter(edge, 5))
    edge[np.isinf(edge)] = level.max() + 1  # Far from any drop, every cell is outside.
    return level - edge


def _remove_specks_and_holes(level: np.ndarray) -> np.ndarray:
    for sign in (1, -1):
        regions, _ = ndimage.label(sign * level > 0)
        is_small = np.bincount(regions.ravel()) < MIN_DROP_CELLS
        level = np.where(is_small[regions] & (regions > 0), -sign * np.abs(level).mean(), level)
    return level
