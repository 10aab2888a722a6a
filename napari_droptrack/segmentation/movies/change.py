"""Background subtraction: where a frame shows something that the networks have not yet seen.

Frames are compared on cells of 4 × 4 px, which are the pixels of one level of the pyramid. A
changed cell is unexplained until a known droplet accounts for it. The networks search the rest.
Outlines are (points, 2) arrays of (y, x), in full-size px.
"""

from typing import NamedTuple

import numpy as np

from napari_droptrack.outlines import ellipses
from napari_droptrack.outlines.geometry import depth_in, length_of
from napari_droptrack.segmentation.pyramid import Pyramid, bilinear
from napari_droptrack.support.compiling import compiled

CELL_LEVEL = 2
CELL_PX = 2**CELL_LEVEL
SAMPLE_CELLS = 600  # the illumination and the noise are estimated from about this many cells
LOWER_QUARTILE_SIGMAS = 0.32  # a quarter of normal noise is smaller than this many sigmas

NOISE_SIGMAS = 5.0  # a change must be this many times the noise
MIN_CONTRAST = 0.02  # a change must be this share of the cell's value, or of the picture's range
MAX_GLARE_RATIO = 200  # on a dark background, the threshold may fall by up to this factor
SHAKE_SHARE = 0.3  # a shake of about a pixel changes a cell by this share of the range around it
DRIFT_SHARE = 0.6  # as the camera drifts, a cell may go this far towards its neighbour's value
MEAN_NOISE_RATIO = 2.5  # a cell is taken to be this many times as noisy as a mean of 3 × 3 cells
EDGE_THRESHOLDS = 3  # there is an edge where neighbouring cells differ by this many thresholds

# A droplet may change the cells outside its outline up to the sum of these two distances.
HALO_PX = 4.0
HALO_RADII = 0.1
RIM_PX = 3.0  # nothing else can be made out this near to the inside of an outline
MIN_RADIUS_WITH_INTERIOR_PX = 8.0  # a smaller droplet is all rim
INTERIOR_DEPTH_RADII = 0.45  # an edge deeper inside than this is not the droplet's rim

NO_REFERENCE = -1  # the reference frame's index for a droplet that has only just been found


class Change(NamedTuple):
    """How one frame differs from the background. Each array has one element for each cell."""

    cells: np.ndarray  # the frame, scaled to the background's illumination
    difference: np.ndarray  # this is NaN where the background was never seen
    limits: tuple[float, float]  # the lowest and highest threshold, for `threshold_at`
    unexplained: np.ndarray  # whether each cell calls for a search; droplets clear their cells


class Background:
    """What each cell showed the last two times that it was searched and held no droplet.

    With only the last time, whatever passed by unrecognised would leave a change behind it.
    """

    def __init__(self, first: Pyramid) -> None:
        self._latest = np.full_like(first.levels[CELL_LEVEL], np.nan)
        self._earlier = self._latest.copy()

    def compare(self, pyramid: Pyramid) -> Change:
        """Find the cells that have changed, other than by noise, shake or illumination."""
        stride = int(np.sqrt(self._latest.size / SAMPLE_CELLS)) + 1
        before = self._latest[::stride, ::stride]
        now = pyramid.levels[CELL_LEVEL][::stride, ::stride]
        seen = ~np.isnan(before)
        before, now = before[seen], now[seen]

        # The gain undoes a change in illumination, unless that is too large to be one.
        median_before, median_now = _quantile(np.abs(before), 0.5), _quantile(np.abs(now), 0.5)
        comparable = 0.3 * median_now < median_before < 3 * median_now
        gain = median_before / median_now if comparable else 1.0

        # The change since the background overstates the noise if the whole frame has changed, or
        # is inf if there is no background yet. So the noise between adjacent pixels bounds it.
        temporal_noise = _quantile(np.abs(gain * now - before), 0.25) / LOWER_QUARTILE_SIGMAS
        noise = min(temporal_noise, 1.5 * gain * _pixel_noise(pyramid.levels[0], stride))

        # A cell's threshold grows with its value, between these limits. It is at least that of a
        # cell a little darker than the median.
        highest = MIN_CONTRAST * gain * pyramid.span
        lowest = highest / MAX_GLARE_RATIO
        if before.size:
            of_darker_cell = MIN_CONTRAST * 0.7 * median_before
            lowest = max(min(of_darker_cell, highest), lowest)
        limits = (max(NOISE_SIGMAS * noise, lowest), max(NOISE_SIGMAS * noise, highest))

        cells = pyramid.levels[CELL_LEVEL] * np.float32(gain)
        difference = _smaller_difference(cells, self._latest, self._earlier)
        changed = _changed_cells(cells, self._latest, difference, limits, (lowest, highest))
        return Change(cells, difference, limits, changed)

    def update(self, change: Change, outlines: np.ndarray, only_unseen: bool) -> None:
        """Take a searched frame's cells into the background, except under these droplets.

        It takes the cells that were never seen and, unless `only_unseen`, the unexplained ones.
        """
        updated = np.isnan(self._latest)
        if not only_unseen:
            updated |= change.unexplained
        if updated.any():
            _clear_under(updated, outlines)
            np.copyto(self._earlier, self._latest, where=updated)
            np.copyto(self._latest, change.cells, where=updated)


def count_changed_cells(change: Change, drops: np.ndarray) -> np.ndarray:
    """The number of unexplained cells in the box around each ellipse."""
    corners = ellipses.bounding_boxes(drops, margin=1) / CELL_PX
    counts = [
        change.unexplained[top : bottom + 1, left : right + 1].sum()
        for top, left, bottom, right in corners.clip(0).astype(int).tolist()
    ]
    return np.array(counts, int)


def differs(first: Pyramid, second: Pyramid) -> bool:
    """Whether two frames differ by more than compression makes a repeated picture flicker.

    Fresh camera noise is enough.
    """
    highest = MIN_CONTRAST * min(first.span, second.span)
    limits = (highest / MAX_GLARE_RATIO, highest)
    return _any_cell_differs(first.levels[CELL_LEVEL], second.levels[CELL_LEVEL], limits)


@compiled
def _any_cell_differs(first: np.ndarray, second: np.ndarray, limits: tuple[float, float]) -> bool:
    """Whether any cell differs by more than flicker, which is strongest at edges."""
    for y in range(len(first)):
        candidates = 0  # this quick count rules out most rows
        for x in range(first.shape[1]):
            candidates += abs(first[y, x] - second[y, x]) > threshold_at(first[y, x], limits)
        if candidates == 0:
            continue
        for x in range(first.shape[1]):
            low, high = _range_around(first, y, x)
            flicker = 1.5 * threshold_at(first[y, x], limits) + SHAKE_SHARE / 3 * (high - low)
            if abs(first[y, x] - second[y, x]) > flicker:
                return True
    return False


def _quantile(values: np.ndarray, share: float) -> float:
    """A quantile without interpolation, which is quicker than numpy's. It is inf if empty."""
    rank = int(share * values.size)
    return float(np.partition(values, rank, axis=None)[rank]) if values.size else np.inf


def _pixel_noise(image: np.ndarray, stride: int) -> float:
    """The lower quartile of the difference between adjacent pixels, from a sparse sample."""
    rows = image[:: CELL_PX * stride]
    even_width = rows.shape[1] // 2 * 2
    pairs = rows[:, :even_width].reshape(-1, 2)[:: 2 * stride]
    return _quantile(np.abs(np.diff(pairs)), 0.25)


@compiled
def _smaller_difference(cells: np.ndarray, latest: np.ndarray, earlier: np.ndarray) -> np.ndarray:
    """Each cell's difference from whichever of the two backgrounds is nearer to it."""
    difference = np.empty_like(cells)
    for y in range(len(cells)):
        for x in range(cells.shape[1]):
            from_latest = cells[y, x] - latest[y, x]
            from_earlier = cells[y, x] - earlier[y, x]
            difference[y, x] = from_earlier if abs(from_earlier) < abs(from_latest) else from_latest
    return difference


@compiled
def threshold_at(value: float, limits: tuple[float, float]) -> float:
    """The smallest change that counts in a cell of this value."""
    lowest, highest = limits
    return min(max(MIN_CONTRAST * abs(value), lowest), highest)


@compiled
def _range_around(cells: np.ndarray, y: int, x: int) -> tuple[float, float]:
    """The lowest and highest value of a cell and its four neighbours."""
    above, below = cells[max(y - 1, 0), x], cells[min(y + 1, len(cells) - 1), x]
    left, right = cells[y, max(x - 1, 0)], cells[y, min(x + 1, cells.shape[1] - 1)]
    return min(cells[y, x], above, below, left, right), max(cells[y, x], above, below, left, right)


@compiled
def _changed_cells(
    cells: np.ndarray,
    background: np.ndarray,
    difference: np.ndarray,
    limits: tuple[float, float],
    noiseless_limits: tuple[float, float],
) -> np.ndarray:
    """Whether each cell has changed clearly by itself, or faintly along with those around it.

    `limits` are those of the threshold, and `noiseless_limits` what they would be without noise.
    """
    height, width = cells.shape
    lowest, _ = limits
    changed = np.zeros((height, width), np.bool_)
    for y in range(height):
        for x in range(width):
            # The mean of 3 × 3 cells has less noise than one cell, and so has a lower threshold.
            noiseless_threshold = threshold_at(cells[y, x], noiseless_limits)
            mean_threshold = max(noiseless_threshold, lowest / MEAN_NOISE_RATIO)
            if abs(difference[y, x]) <= mean_threshold:
                continue
            low, high = _range_around(cells, y, x)
            if np.isnan(difference[y, x]):  # with no background yet, any edge counts
                changed[y, x] = high - low > 1.5 * mean_threshold
                continue
            from_shake = SHAKE_SHARE * (high - low)
            from_motion = from_shake + _change_from_drift(background, y, x, difference[y, x] > 0)
            threshold = threshold_at(cells[y, x], limits)
            total = above_threshold = 0.0  # over the 3 × 3 cells
            for near_y in range(max(y - 1, 0), min(y + 2, height)):
                for near_x in range(max(x - 1, 0), min(x + 2, width)):
                    total += difference[near_y, near_x]
                    above_threshold += abs(difference[near_y, near_x]) > threshold
            # A lone, weak cell is the flicker of compression.
            needed = threshold if above_threshold > 1 else 2 * threshold
            mean_changed = abs(total) / 9 - from_motion / 2 > mean_threshold
            changed[y, x] = mean_changed or abs(difference[y, x]) - from_motion > needed
    return changed


@compiled
def _change_from_drift(background: np.ndarray, y: int, x: int, brighter: bool) -> float:
    """How much brighter, or darker, the camera's drift could make a cell of the background."""
    low, high = _range_around(background, y, x)
    neighbour = high if brighter else low
    step = abs(neighbour - background[y, x])
    return 0.0 if np.isnan(step) else DRIFT_SHARE * step


@compiled
def cells_around(outline: np.ndarray, shape: tuple[int, int]) -> tuple[int, int, int, int, float]:
    """The top, bottom, left and right of the cells that a droplet may change, and its radius."""
    radius = length_of(outline) / (2 * np.pi)
    halo = HALO_PX + HALO_RADII * radius
    top = left = np.inf
    bottom = right = -np.inf
    for point in range(len(outline)):
        top, bottom = min(top, outline[point, 0]), max(bottom, outline[point, 0])
        left, right = min(left, outline[point, 1]), max(right, outline[point, 1])
    return (
        max(int((top - halo) / CELL_PX), 0),
        min(int((bottom + halo) / CELL_PX) + 1, shape[0]),
        max(int((left - halo) / CELL_PX), 0),
        min(int((right + halo) / CELL_PX) + 1, shape[1]),
        radius,
    )


@compiled
def _depth_of_cell(outline: np.ndarray, y: int, x: int) -> float:
    """How many px inside the outline a cell's centre lies. It is negative outside."""
    return depth_in(outline, CELL_PX * y + (CELL_PX - 1) / 2, CELL_PX * x + (CELL_PX - 1) / 2)


@compiled
def _clear_under(mask: np.ndarray, outlines: np.ndarray) -> None:
    """Set the cells within these outlines and their halos to False."""
    for outline in outlines:
        top, bottom, left, right, radius = cells_around(outline, mask.shape)
        for y in range(top, bottom):
            for x in range(left, right):
                if mask[y, x] and _depth_of_cell(outline, y, x) > -HALO_PX - HALO_RADII * radius:
                    mask[y, x] = False


@compiled
def clear_explained(
    change: Change,
    outlines: np.ndarray,
    inner_first: np.ndarray,
    reference_frames: np.ndarray,
    reference_index: np.ndarray,
    drift: np.ndarray,
) -> np.ndarray:
    """Clear from `change.unexplained`, in place, the cells that these droplets account for.

    Any droplet accounts for its rim and for smooth shading. A known one also accounts for whatever
    it showed in its reference frame, which is an earlier frame's cells.

    Args:
        change: The change in the frame that shows the droplets.
        outlines: The (n, points, 2) outlines of the droplets.
        inner_first: Their rows, with each droplet before any that encloses it.
        reference_frames: The (frames, height, width) cells of earlier frames.
        reference_index: Each droplet's index into those, or `NO_REFERENCE`.
        drift: Each droplet's displacement since its reference frame, as x + iy in px.

    Returns:
        Whether each droplet holds something new, that is, a cell which stays unexplained.
    """
    cells, difference, limits, unexplained = change
    holds_something_new = np.zeros(len(outlines), np.bool_)
    for index in inner_first:
        outline = outlines[index]
        moved = drift[index] / CELL_PX
        top, bottom, left, right, radius = cells_around(outline, cells.shape)
        for y in range(top, bottom):
            for x in range(left, right):
                if not unexplained[y, x]:
                    continue
                depth = _depth_of_cell(outline, y, x)
                if depth < -HALO_PX - HALO_RADII * radius:
                    continue
                threshold = threshold_at(cells[y, x], limits)
                low, high = _range_around(cells, y, x)
                contrast = high - low
                if reference_index[index] != NO_REFERENCE:
                    reference = reference_frames[reference_index[index]]
                    before = bilinear(reference, y - moved.imag, x - moved.real)
                    if abs(cells[y, x] - before) <= threshold + SHAKE_SHARE * contrast:
                        unexplained[y, x] = False
                        continue
                # Away from the rim, a spot or a deep edge may be another droplet or a particle.
                in_interior = depth > RIM_PX and radius > MIN_RADIUS_WITH_INTERIOR_PX
                off_the_rim = depth < -HALO_PX or in_interior
                spot = _is_spot(cells, y, x, threshold) and _is_spot(difference, y, x, threshold)
                is_deep = depth > INTERIOR_DEPTH_RADII * radius
                inner_edge = is_deep and contrast > EDGE_THRESHOLDS * threshold
                unexplained[y, x] = off_the_rim and (spot or inner_edge)
                holds_something_new[index] |= unexplained[y, x]
    return holds_something_new


# These are the offsets, in cells, of eight points around a cell. Point i lies opposite point i + 4.
_RING = 1.7 * np.array([[np.sin(angle), np.cos(angle)] for angle in np.arange(8) * np.pi / 4])


@compiled
def _is_spot(cells: np.ndarray, y: int, x: int, threshold: float) -> bool:
    """Whether a cell stands out along all four lines through it, as a particle or a satellite does.

    A rim does not stand out along its own direction. A spot may lie against a rim, so on some lines
    one side is enough. A cell next to NaN counts as a spot.
    """
    ring = np.empty(len(_RING))  # how much brighter each point is than the cell
    for index, (dy, dx) in enumerate(_RING):
        ring[index] = bilinear(cells, y + dy, x + dx) - cells[y, x]
    if np.isnan(ring.sum()):
        return True
    is_dark_spot = _rises_all_around(ring, threshold)
    return is_dark_spot or _rises_all_around(-ring, threshold)


@compiled
def _rises_all_around(rise: np.ndarray, threshold: float) -> bool:
    """Whether `rise`, given at each point of `_RING`, is clear on all lines, and twice on one."""
    needed = max(1.5 * threshold, rise.max() / 2)
    both_sides_once = False
    for line in range(4):
        one_side, other_side = rise[line] > needed, rise[line + 4] > needed
        if not (one_side or other_side):
            return False
        both_sides_once |= one_side and other_side
    return both_sides_once
