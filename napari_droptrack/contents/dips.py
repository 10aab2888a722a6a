"""Find the dips in a picture's droplets: the dark points that may be specks, or else dirt.

A dip is a pixel darker than every pixel of a ring around it. Its depth is how far it lies below the
ring's brightest pixel, and the ring's spread is its brightest less its darkest.
"""

import numpy as np

from napari_droptrack.outlines import geometry
from napari_droptrack.outlines.raster import crossings_of
from napari_droptrack.segmentation.pyramid import box_of_level
from napari_droptrack.support.compiling import compiled, nth_smallest

MIN_HALF_WIDTH_PX = 15.0  # in a narrower droplet the counter sees all there is
MAX_HALF_WIDTH_PX = 8 * MIN_HALF_WIDTH_PX  # a wider one is searched only in halved pictures
RIM_SHARE = 0.15  # of the half width; the rim is not searched
MIN_DEPTH = 0.15  # of the picture's range; video compression makes fainter dips
MIN_DEPTH_OVER_NOISE = 3.0
NOISE_QUANTILE = 0.2  # the noise is this quantile of the rings' spreads within the droplet
MIN_ISOLATION = 0.3  # a dip lies at least this share of its depth below its ring's darkest pixel
FAINT_SHARE = 0.6  # a dip that reaches this share of each limit is no speck, but may betray dirt

# The columns of dips: the outline that it is in, its place in whole px, the pyramid's level that
# shows it, and whether it is deep enough for a speck.
OUTLINE, Y, X, LEVEL, IS_DEEP = range(5)
_REACH_PX = 3  # of the ring
_RING = np.array([(y, x) for y in range(-3, 4) for x in range(-3, 4) if 8 <= y * y + x * x <= 13])
_NOISE_SAMPLES = 48


@compiled
def find_dips(
    grey: np.ndarray,
    spans: np.ndarray,
    index: np.ndarray,
    outlines: np.ndarray,
    is_wanted: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Search the wanted outlines that are wide enough. Return which those are, and their dips."""
    is_searched = np.zeros(len(outlines), np.bool_)
    found = []
    for drop in np.flatnonzero(is_wanted):
        half_width, within_rim = _within_rim(outlines[drop])
        for level in range(int(np.log2(max(half_width, 1)))):
            scale = 1 << level
            if MIN_HALF_WIDTH_PX <= half_width / scale < MAX_HALF_WIDTH_PX:
                is_searched[drop] = True
                at_level = (within_rim + 0.5) / scale - 0.5
                for y, x, is_deep in _dips_within(
                    grey[index[drop]], level, at_level, spans[index[drop]]
                ):
                    found.append(
                        (drop, y * scale + scale // 2, x * scale + scale // 2, level, is_deep)
                    )
    dips = np.empty((len(found), 5), np.int32)
    for row, dip in enumerate(found):
        dips[row, OUTLINE], dips[row, Y], dips[row, X], dips[row, LEVEL], dips[row, IS_DEEP] = dip
    return is_searched, dips


@compiled
def _within_rim(outline: np.ndarray) -> tuple[float, np.ndarray]:
    """An outline's half width, and every other point of it moved in past the rim, as (2, n)."""
    twice_area = perimeter = 0.0
    for end in range(len(outline)):
        y, x = outline[end - 1, 0], outline[end - 1, 1]
        dy, dx = outline[end, 0] - y, outline[end, 1] - x
        twice_area += x * dy - y * dx
        perimeter += np.sqrt(dy * dy + dx * dx)
    half_width = twice_area / perimeter
    inner = np.empty((2, len(outline) // 2))
    for point in range(inner.shape[1]):
        normal_y, normal_x = geometry.normal_at(outline, 2 * point)
        inner[0, point] = outline[2 * point, 0] - RIM_SHARE * half_width * normal_y
        inner[1, point] = outline[2 * point, 1] - RIM_SHARE * half_width * normal_x
    return half_width, inner


@compiled
def _dips_within(
    image: np.ndarray, level: int, outline: np.ndarray, span: float
) -> list[tuple[int, int, bool]]:
    """The (y, x, is deep) of each dip within a (2, n) outline, all in a level's pixels."""
    margin = _REACH_PX + 1  # smoothing takes one more
    low = np.array([outline[0].min(), outline[1].min()]) - margin
    high = np.array([outline[0].max(), outline[1].max()]) + margin - 1
    pixels, top, left = box_of_level(image, level, low, high)
    box = _smooth(pixels)
    outline_y, outline_x = outline[0] - top - 1, outline[1] - left - 1
    min_depth, median = MIN_DEPTH * span, np.nan
    dips = [(0, 0, False)][:0]  # an empty list whose type numba knows
    for pixel in _hollows(box, FAINT_SHARE**2 * MIN_ISOLATION * min_depth):
        y, x = divmod(pixel, box.shape[1])
        below_darkest, depth = _depths_below_ring(box, y, x)
        is_faint = depth > FAINT_SHARE * min_depth
        is_faint &= below_darkest > FAINT_SHARE * MIN_ISOLATION * depth
        if not (is_faint and _is_inside(outline_y, outline_x, y, x)):
            continue
        if np.isnan(median):  # most droplets have no dip, and never need these
            noise, median = _noise_and_median(box, outline_y, outline_x)
            # A thin rim is averaged away in the cells that give the picture's span.
            min_depth = max(MIN_DEPTH_OVER_NOISE * noise, MIN_DEPTH * np.ptp(pixels), min_depth)
        # A ripple beside an edge is a dip too, but is no darker than the droplet as a whole.
        below_median = median - box[y, x]
        is_deep = min(depth, below_median) > min_depth and below_median > depth / 2
        if min(depth, below_median) > FAINT_SHARE * min_depth:
            is_deep &= below_darkest > MIN_ISOLATION * depth
            _merge_into(dips, box, y, x, is_deep)
    return [(top + 1 + y, left + 1 + x, is_deep) for y, x, is_deep in dips]


@compiled
def _smooth(image: np.ndarray) -> np.ndarray:
    """The image, less its outermost pixels, after a 3 × 3 binomial filter."""
    width = image.shape[1] - 2
    smooth = np.empty((len(image) - 2, width), np.float32)
    for y in range(len(smooth)):
        above, line, below = image[y], image[y + 1], image[y + 2]
        out = smooth[y]
        for x in range(width):
            first, middle, last = np.uint64(x), np.uint64(x + 1), np.uint64(x + 2)
            corners = above[first] + above[last] + below[first] + below[last]
            sides = above[middle] + below[middle] + line[first] + line[last]
            out[x] = (
                corners * np.float32(1 / 16)
                + sides * np.float32(1 / 8)
                + line[middle] * np.float32(1 / 4)
            )
    return smooth


@compiled
def _hollows(box: np.ndarray, min_drop: float) -> list[int]:
    """A quick first test: the flat indices of pixels this far below eight of their ring."""
    width = box.shape[1]
    flat = box.ravel()
    first = _REACH_PX * (width + 1)
    count = max(len(flat) - 2 * first, 0)
    is_hollow = np.zeros(count // 8 * 8 + 8, np.uint8)
    north, south = flat[first - 3 * width :], flat[first + 3 * width :]
    west, east, centre = flat[first - 3 :], flat[first + 3 :], flat[first:]
    north_west, south_east = flat[first - 2 * width - 2 :], flat[first + 2 * width + 2 :]
    north_east, south_west = flat[first - 2 * width + 2 :], flat[first + 2 * width - 2 :]
    drop = np.float32(min_drop)
    for i in range(count):
        limit = centre[i] + drop
        straight = (north[i] > limit) & (south[i] > limit) & (west[i] > limit) & (east[i] > limit)
        falling = (north_west[i] > limit) & (south_east[i] > limit)
        is_hollow[i] = straight & falling & (north_east[i] > limit) & (south_west[i] > limit)
    found = []
    for word, any_hollow in enumerate(is_hollow.view(np.uint64)):  # eight at a time
        if any_hollow:
            for i in range(8 * word, 8 * word + 8):
                if is_hollow[i] and _REACH_PX <= (first + i) % width < width - _REACH_PX:
                    found.append(first + i)
    return found


@compiled
def _depths_below_ring(box: np.ndarray, y: int, x: int) -> tuple[float, float]:
    """How far a pixel lies below the darkest of a ring around it, and below the brightest."""
    darkest, brightest = np.inf, -np.inf
    for index in range(len(_RING)):
        value = box[np.uint64(y + _RING[index, 0]), np.uint64(x + _RING[index, 1])]
        darkest, brightest = min(darkest, value), max(brightest, value)
    return darkest - box[y, x], brightest - box[y, x]


@compiled
def _merge_into(
    dips: list[tuple[int, int, bool]], box: np.ndarray, y: int, x: int, is_deep: bool
) -> None:
    """Add a pixel to the dips. Within the ring of another it joins that, at the darker place."""
    for index, (dip_y, dip_x, was_deep) in enumerate(dips):
        if max(abs(y - dip_y), abs(x - dip_x)) < _REACH_PX:
            if box[dip_y, dip_x] < box[y, x]:
                y, x = dip_y, dip_x
            dips[index] = (y, x, is_deep or was_deep)
            return
    dips.append((y, x, is_deep))


@compiled
def _is_inside(outline_y: np.ndarray, outline_x: np.ndarray, y: int, x: int) -> bool:
    """The even-odd rule."""
    crossings = np.empty(len(outline_y))
    is_inside = False
    for index in range(crossings_of(outline_y, outline_x, float(y), crossings)):
        is_inside ^= crossings[index] < x
    return is_inside


@compiled
def _noise_and_median(
    box: np.ndarray, outline_y: np.ndarray, outline_x: np.ndarray
) -> tuple[float, float]:
    """Both within the outline, from points that are spread over it as a sunflower's seeds are."""
    spreads, values = np.empty((2, _NOISE_SAMPLES), np.float32)
    centre_y, centre_x = outline_y.mean(), outline_x.mean()
    for sample in range(_NOISE_SAMPLES):
        point = int(sample * 0.618034 % 1 * len(outline_y))
        out = np.sqrt((sample + 0.5) / _NOISE_SAMPLES)
        y = round(centre_y + out * (outline_y[point] - centre_y))
        x = round(centre_x + out * (outline_x[point] - centre_x))
        y = min(max(y, _REACH_PX), box.shape[0] - 1 - _REACH_PX)
        x = min(max(x, _REACH_PX), box.shape[1] - 1 - _REACH_PX)
        below_darkest, depth = _depths_below_ring(box, y, x)
        spreads[sample], values[sample] = depth - below_darkest, box[y, x]
    noise = nth_smallest(spreads, int(NOISE_QUANTILE * _NOISE_SAMPLES))
    return noise, nth_smallest(values, _NOISE_SAMPLES // 2)
