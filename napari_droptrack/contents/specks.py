"""Count specks: dark contents that are too small for the counting network (the counter).

A speck is a dip: a pixel darker than every pixel of a ring around it. Its depth is how far it lies
below the ring's brightest pixel, and the ring's spread is its brightest less its darkest. All these
are shares of the picture's range. Only a movie can tell specks from dirt, which stays put.
"""

import numpy as np
from scipy import ndimage

from napari_droptrack.outlines import geometry
from napari_droptrack.outlines.raster import crossings_of
from napari_droptrack.segmentation.pyramid import Pyramid, to_level, values_at
from napari_droptrack.support.compiling import compiled, contiguous

MIN_HALF_WIDTH_PX = 15.0  # in a narrower droplet the counter sees all there is
MAX_HALF_WIDTH_PX = 8 * MIN_HALF_WIDTH_PX  # a wider one is searched only in halved pictures
RIM_SHARE = 0.15  # of the half width; the rim is not searched
MIN_DEPTH = 0.14  # video compression makes fainter dips
MIN_CHANGE = 0.05  # a pixel has changed if it differs by this share of the picture's range
MIN_CHANGED_SHARE = 0.2  # a droplet has moved if this share of its outline's pixels changed
MIN_DEPTH_OVER_NOISE = 3.0
NOISE_QUANTILE = 0.2  # the noise is this quantile of the rings' spreads within the droplet
MIN_ISOLATION = 0.3  # a dip lies at least this share of its depth below its ring's darkest pixel
_MARGIN_PX = 4  # room for a ring, and for the border that smoothing leaves
_SAMPLE_STRIDE = 5  # every fifth pixel is enough for a quantile
# The offsets of the pixels that lie about 3 px from a centre.
_RING = np.array([(y, x) for y in range(-3, 4) for x in range(-3, 4) if 8 <= y * y + x * x <= 13])


def count(pyramid: Pyramid, earlier: Pyramid, outlines: np.ndarray) -> np.ndarray:
    """Count the specks within each outline that the `earlier` picture lacks.

    The highest count over the pyramid's levels is returned. It is NaN for a narrow droplet, and
    for one that has not moved since the earlier picture.
    """
    half_widths = geometry.half_width(outlines)
    change = values_at(pyramid.levels[0], outlines) - values_at(earlier.levels[0], outlines)
    has_moved = (np.abs(change) > MIN_CHANGE * pyramid.span).mean(axis=1) > MIN_CHANGED_SHARE
    counts = np.full(len(outlines), np.nan)
    for row in np.flatnonzero(has_moved & (half_widths >= MIN_HALF_WIDTH_PX)):
        rim_px = RIM_SHARE * half_widths[row]
        within_rim = outlines[row] - rim_px * geometry.normals(outlines[row])
        counts[row] = max(
            _count_within(to_level(within_rim, level), pyramid, earlier, level)
            for level in range(len(pyramid.levels))
            if MIN_HALF_WIDTH_PX <= half_widths[row] / 2**level < MAX_HALF_WIDTH_PX
        )
    return counts


def _count_within(outline: np.ndarray, pyramid: Pyramid, earlier: Pyramid, level: int) -> int:
    """Count the specks at one level of the pyramid. `outline` is in that level's px."""
    corner = np.maximum(outline.min(axis=0) - _MARGIN_PX, 0).astype(int)
    far_corner = (outline.max(axis=0) + _MARGIN_PX + 1).astype(int)
    box = np.s_[corner[0] : far_corner[0], corner[1] : far_corner[1]]
    now = _smooth((pyramid.levels[level][box] - pyramid.low) / pyramid.span)
    before = _smooth((earlier.levels[level][box] - pyramid.low) / pyramid.span)
    outline_y, outline_x = contiguous((outline - corner).T)
    depths, spreads = _find_dips(now, before, outline_y, outline_x)
    if depths.max() < MIN_DEPTH:
        return 0
    searched = np.isfinite(spreads)
    noise = np.quantile(spreads[searched][::_SAMPLE_STRIDE], NOISE_QUANTILE)
    min_depth = max(MIN_DEPTH_OVER_NOISE * noise, MIN_DEPTH)
    # A ripple beside an edge is a dip too, but is no darker than the droplet as a whole.
    below_median = np.median(now[searched][::_SAMPLE_STRIDE]) - now
    is_dark = (below_median > min_depth) & (below_median > depths / 2)
    _, speck_count = ndimage.label((depths > min_depth) & is_dark, structure=np.ones((3, 3)))
    return int(speck_count)


@compiled
def _find_dips(
    now: np.ndarray, before: np.ndarray, outline_y: np.ndarray, outline_x: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each pixel's depth (0 unless it is a new, isolated dip) and its ring's spread.

    Only the pixels inside the outline are searched, by scan lines. The others' spread is NaN.
    """
    height, width = now.shape
    depths = np.zeros((height, width))
    spreads = np.full((height, width), np.nan)
    crossings = np.zeros(len(outline_y))
    for row in range(_MARGIN_PX, height - _MARGIN_PX):
        # This fills `crossings` with the columns at which the row enters and leaves, by turns.
        crossing_count = crossings_of(outline_y, outline_x, float(row), crossings)
        for entry in range(0, crossing_count - 1, 2):
            start = max(int(crossings[entry]) + 1, _MARGIN_PX)
            stop = min(int(crossings[entry + 1]) + 1, width - _MARGIN_PX)
            for column in range(start, stop):
                below_darkest, depth = _depths_below_ring(now, row, column)
                spreads[row, column] = depth - below_darkest
                if below_darkest > MIN_ISOLATION * depth:
                    # A pixel that was dark in the earlier picture is dirt, or may have hidden dirt.
                    _, earlier_depth = _depths_below_ring(before, row, column)
                    ring_brightest = now[row, column] + depth
                    was_lit = before[row, column] > ring_brightest / 2
                    if was_lit and earlier_depth < depth / 2:
                        depths[row, column] = depth
    return depths, spreads


@compiled
def _depths_below_ring(box: np.ndarray, row: int, column: int) -> tuple[float, float]:
    """How far a pixel lies below the darkest of a ring around it, and below the brightest."""
    darkest, brightest = np.inf, -np.inf
    for index in range(len(_RING)):
        value = box[row + _RING[index, 0], column + _RING[index, 1]]
        darkest, brightest = min(darkest, value), max(brightest, value)
    return darkest - box[row, column], brightest - box[row, column]


@compiled
def _smooth(box: np.ndarray) -> np.ndarray:
    """A 3 × 3 binomial filter, which leaves the border at 0."""
    smooth = np.zeros(box.shape)
    for row in range(1, box.shape[0] - 1):
        for column in range(1, box.shape[1] - 1):
            for down in range(-1, 2):
                line = box[row + down]
                across = line[column - 1] + 2 * line[column] + line[column + 1]
                line_weight = 2 if down == 0 else 1
                smooth[row, column] += across * line_weight / 16
    return smooth
