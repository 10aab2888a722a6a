"""Find the drops of an intensity, such as a confocal stack, where they are noisy and may touch."""

from typing import Any

import numpy as np
from scipy import ndimage
from skimage import measure

from napari_droptrack.support.compiling import compiled, contiguous
from napari_droptrack.support.devices import CPU, in_parallel
from napari_droptrack.volumes.field_type import SMOOTHING_CELLS, FieldType
from napari_droptrack.volumes.fields import Grid
from napari_droptrack.volumes.fractions import fractions_above_zero, level_of

NOISE_SIGMAS = 6.0  # A drop in an intensity stack stands this far above the background.
MIN_RELATIVE_BRIGHTNESS = 0.15  # A drop has at least this share of the brightest drop's contrast.
MIN_DROP_CELLS = 27  # Smaller specks and holes in an intensity stack are noise.
CORE_LEVEL = 0.8  # A drop's core lies above this share of the way from the background to its peak.
THRESHOLD_REACH_CELLS = 2  # A drop's threshold also applies this far beyond it.
EDGE_REACH_CELLS = 3  # A blurred edge reaches this far to either side.
MIN_CROWDED_SHARE = 0.15  # If drops fill more of a stack, their blurred edges reach its median.
MIN_CLEAR_SHARE = 0.02  # Of the cells, to read the background from.
NOISE_PER_RESIDUAL = 0.5  # What smoothing leaves of white noise, over the median that it removes.
MIN_FILM_DIP = 0.12  # A film is darker than the drops beside it by this share,
MIN_FILM_GRAINS = 4  # and by this many times as much as the usual cell within them.
MAX_FILM_CELLS = 7  # A dark film between two drops is at most this wide, once blurred.
MAX_NECK = 0.8  # Two drops are joined by a neck of less than this share of the smaller's width.
JUST_OVER_HALF = 0.51


def fractions_and_labels(
    grid: Grid, field_type: FieldType, wraps: np.ndarray
) -> tuple[np.ndarray, np.ndarray | None]:
    """Return the share of each cell that drops fill, and labels that tell touching drops apart.

    The labels would cut a drop at a periodic side, so there are none if any axis `wraps`.
    """
    level = ndimage.gaussian_filter(level_of(grid.values, field_type), SMOOTHING_CELLS / 2)
    smooth = ndimage.gaussian_filter(level, SMOOTHING_CELLS)
    background, noise = _background_and_noise(level, smooth)
    contrast = smooth - background
    if field_type.adapts:
        floor = max(NOISE_SIGMAS * noise, MIN_RELATIVE_BRIGHTNESS * np.quantile(contrast, 0.9999))
        half_of_nearby = ndimage.maximum_filter(contrast, 2 * EDGE_REACH_CELLS + 1) / 2
        bodies = _split(contrast > half_of_nearby.clip(floor), contrast, grid.spacing)
        level = _subtract_threshold_of_each_drop(level, smooth, bodies, background)
    else:
        bodies = _split(level > 0, contrast, grid.spacing)
    labels = _grown(bodies)

    away = np.abs(level).mean()
    level = np.where(_in_small_regions(labels * (level > 0)), -away, level)
    level = np.where(_in_small_regions(level < 0), away, level)
    fractions = fractions_above_zero(level)
    # The level alone decides which cells are over half full, or noise would add drops.
    is_core = (level > 0) & (labels > 0)
    fractions = np.where(is_core, fractions.clip(JUST_OVER_HALF), fractions.clip(max=0.5))
    return fractions, None if wraps.any() else contiguous(labels, np.int32)


def _background_and_noise(level: np.ndarray, smooth: np.ndarray) -> tuple[float, float]:
    """Read both from the median and the spread of all cells, unless drops crowd the stack.

    Then the background is read away from them, or from the darkest gaps if there is no such place.
    """
    white_noise = NOISE_PER_RESIDUAL * float(np.median(np.abs(level - smooth).ravel()[::7]))
    one_sigma_below, background = np.quantile(smooth, [0.16, 0.5])
    spread = float(background - one_sigma_below)
    if spread <= 2 * white_noise or (smooth > 0).mean() < MIN_CROWDED_SHARE:
        return float(background), spread
    is_clear = ~ndimage.maximum_filter(smooth > 0, 2 * EDGE_REACH_CELLS + 1)
    if is_clear.mean() < MIN_CLEAR_SHARE:
        return float(np.quantile(smooth, 0.002)), white_noise
    return float(np.median(smooth[is_clear])), white_noise


def _grown(bodies: np.ndarray) -> np.ndarray:
    """Give each body the cells within reach of its threshold, unless another is as near."""
    size = 2 * THRESHOLD_REACH_CELLS + 1
    highest = ndimage.maximum_filter(bodies, size)
    lowest = ndimage.minimum_filter(np.where(bodies > 0, bodies, highest.max()), size)
    return np.where(bodies > 0, bodies, highest * (highest == lowest))


def _split(mask: np.ndarray, contrast: np.ndarray, spacing: tuple[float, ...]) -> np.ndarray:
    """Number the drops in a mask, by a watershed that cuts it at its necks and its dark films.

    The height is the distance to the mask's edge, or to a film that runs in from it. A black
    top-hat shows the films, and also lowers the height where drops are too small to have a neck.
    """
    bodies, _ = ndimage.label(mask | _in_small_regions(~mask))
    sides = np.divide(spacing, min(spacing))

    def split_body(numbered: tuple[int, tuple[slice, ...]]) -> tuple[Any, ...]:
        number, box = numbered
        box = tuple(slice(max(side.start - 1, 0), side.stop + 1) for side in box)
        inside = bodies[box] == number
        closed = ndimage.grey_closing(contrast[box], MAX_FILM_CELLS)
        dip = closed - contrast[box]
        is_dark = dip > np.maximum(MIN_FILM_DIP * closed, MIN_FILM_GRAINS * np.median(dip[inside]))
        outside = ndimage.binary_propagation(~inside, mask=is_dark | ~inside)
        distance = ndimage.distance_transform_edt(~outside, sides).astype(np.float32)
        height = ndimage.gaussian_filter(distance, SMOOTHING_CELLS) + 1
        height *= 1 - (dip / closed.clip(1e-30)).clip(0, 1)
        padded = np.pad(np.where(inside, height, -1), 1, constant_values=-1)
        cells = np.flatnonzero(padded >= 0)
        order = np.argsort(-padded.ravel()[cells], kind="stable")
        peaks = _persistent_basins(contiguous(padded, np.float32), cells[order])
        _, drops = np.unique(peaks[cells], return_inverse=True)
        return box, inside, drops

    labels = np.zeros(mask.shape, np.int32)
    count = 0
    numbered = list(enumerate(ndimage.find_objects(bodies), 1))
    for box, inside, drops in in_parallel(CPU, split_body, numbered):
        labels[box][inside] = count + 1 + drops
        count += drops.max() + 1
    return labels


@compiled
def _persistent_basins(height: np.ndarray, highest_first: np.ndarray) -> np.ndarray:
    """Return the flat index of each cell's peak, by persistence-based clustering (ToMATo).

    Each cell joins its highest neighbour. Where two basins meet, the lower peak is given up unless
    the pass between them is a neck.
    """
    _, rows, columns = height.shape
    heights = height.ravel()
    steps = (1, -1, columns, -columns, rows * columns, -rows * columns)
    parent = np.full(len(heights), -1, np.int32)
    for cell in highest_first:
        parent[cell] = highest = cell
        for step in steps:
            if parent[cell + step] >= 0 and heights[cell + step] >= heights[highest]:
                highest = cell + step
        parent[cell] = highest
        for step in steps:
            if parent[cell + step] >= 0:
                high, low = _root(parent, cell), _root(parent, cell + step)
                if heights[high] < heights[low]:
                    high, low = low, high
                if heights[cell] > MAX_NECK * heights[low]:
                    parent[low] = high
    for cell in highest_first:
        parent[cell] = _root(parent, cell)
    return parent


@compiled
def _root(parent: np.ndarray, cell: int) -> int:
    """The find of union-find, with path halving."""
    while parent[cell] != cell:
        parent[cell] = parent[parent[cell]]
        cell = parent[cell]
    return cell


def _subtract_threshold_of_each_drop(
    level: np.ndarray, smooth: np.ndarray, bodies: np.ndarray, background: float
) -> np.ndarray:
    """Shift the level so that zero lies half-way between each drop and the background.

    One threshold would not do: drops differ in brightness, and fade with depth and time.
    """
    thresholds = np.zeros(bodies.max() + 1, np.float32)  # By the number of the body; 0 is none.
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


def _in_small_regions(labels: np.ndarray) -> np.ndarray:
    """Mark the cells of the connected regions of one label that are too small to be a drop."""
    regions = measure.label(labels, connectivity=1)
    is_small = np.bincount(regions.ravel()) < MIN_DROP_CELLS
    return (regions > 0) & is_small[regions]
