"""Dark things too small for the counter. Only a movie can tell them from dirt, which stays put."""

import numpy as np
from scipy import ndimage

from napari_droptrack.outlines import geometry
from napari_droptrack.outlines.raster import crossings_of
from napari_droptrack.segmentation.pyramid import Pyramid, to_level, values_at
from napari_droptrack.support.compiling import compiled, plain

NARROWEST = 15.0  # px of half a droplet's width; in a narrower one the counter sees all there is
WIDEST = 8 * NARROWEST  # from which only halved pictures are searched
RIM = 0.15  # of that half width
FAINTEST = 0.14  # of the picture's range of brightness; a codec makes up fainter ones
CHANGED = 0.05  # likewise
ABOVE_NOISE = 3.0  # times the usual range of brightness along a ring
ALONE = 0.3  # a speck's depth below the darkest of its ring, over that below the brightest
MOVED = 0.2  # the share of an outline along which the picture has changed
_MARGIN = 4
_RING = np.argwhere(np.abs(np.hypot(*np.indices((7, 7)) - 3) - 3.2) < 0.45) - 3


def count(pyramid: Pyramid, earlier: Pyramid, outlines: np.ndarray) -> np.ndarray:
    """Within each outline, those that the `earlier` picture lacks, at the scale that shows most.

    NaN for a narrow droplet, and for one that has not moved since.
    """
    half_widths = 2 * geometry.signed_area(outlines) / geometry.perimeter(outlines)
    change = values_at(pyramid.levels[0], outlines) - values_at(earlier.levels[0], outlines)
    has_moved = (np.abs(change) > CHANGED * pyramid.span).mean(axis=1) > MOVED
    counts = np.full(len(outlines), np.nan)
    for row in np.flatnonzero(has_moved & (half_widths >= NARROWEST)):
        inside = outlines[row] - RIM * half_widths[row] * geometry.normals(outlines[row])
        counts[row] = max(
            _count_within(to_level(inside, level), pyramid, earlier, level)
            for level in range(len(pyramid.levels))
            if NARROWEST <= half_widths[row] / 2**level < WIDEST
        )
    return counts


def _count_within(outline: np.ndarray, pyramid: Pyramid, earlier: Pyramid, level: int) -> int:
    corner = np.maximum(outline.min(axis=0) - _MARGIN, 0).astype(int)
    box = tuple(map(slice, corner, (outline.max(axis=0) + _MARGIN + 1).astype(int)))
    now, before = (
        _smoothed((own.levels[level][box] - pyramid.low) / pyramid.span)
        for own in (pyramid, earlier)
    )
    y, x = plain((outline - corner).T)
    depths, ranges = _dips(now, before, y, x)
    if depths.max() < FAINTEST:
        return 0
    within = ranges >= 0
    noise = np.quantile(ranges[within][::5], 0.2)
    darkness = np.median(now[within][::5]) - now  # which ripples beside an edge lack
    is_speck = np.minimum(depths, darkness) > max(ABOVE_NOISE * noise, FAINTEST)
    return int(ndimage.label(is_speck & (darkness > depths / 2), np.ones((3, 3)))[1])


@compiled
def _dips(
    now: np.ndarray, before: np.ndarray, y: np.ndarray, x: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Within the outline: the depth of new dips that stand alone, and each ring's range."""
    height, width = now.shape
    depths = np.zeros((height, width))
    ranges = np.full((height, width), -1.0)
    found = np.zeros(len(y))
    for row in range(_MARGIN, height - _MARGIN):
        for span in range(0, crossings_of(y, x, float(row), found) - 1, 2):
            first, last = int(found[span]) + 1, int(found[span + 1])
            for column in range(max(first, _MARGIN), min(last + 1, width - _MARGIN)):
                least, most = _below_ring(now, row, column)
                ranges[row, column] = most - least
                if least > ALONE * most:
                    # What was dark before is dirt, or might have hidden some.
                    dirt = _below_ring(before, row, column)[1]
                    was_lit = before[row, column] > (now[row, column] + most) / 2
                    depths[row, column] = most * (was_lit and dirt < most / 2)
    return depths, ranges


@compiled
def _below_ring(box: np.ndarray, row: int, column: int) -> tuple[float, float]:
    """How far a pixel lies below the darkest of a ring around it, and below the brightest."""
    least, most = np.inf, -np.inf
    for index in range(len(_RING)):
        around = box[row + _RING[index, 0], column + _RING[index, 1]]
        least, most = min(least, around), max(most, around)
    return least - box[row, column], most - box[row, column]


@compiled
def _smoothed(box: np.ndarray) -> np.ndarray:
    smooth = np.zeros(box.shape)
    for row in range(1, box.shape[0] - 1):
        for column in range(1, box.shape[1] - 1):
            for down in range(-1, 2):
                line = box[row + down]
                across = line[column - 1] + 2 * line[column] + line[column + 1]
                smooth[row, column] += across * (2 - abs(down)) / 16
    return smooth
