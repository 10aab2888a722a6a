"""Lower the confidence of outlines that are not drops: halos, gaps between drops, and glints.

The networks see each drop alone and at one size. So they cannot tell how sharp a large one really
is, or that its rim belongs to its neighbours. A host is an outline that encloses another, and
steepness is the slope of the brightness across an outline. Outlines are (n, points, 2) arrays of
(y, x) in px. An outline has a dark edge if the picture brightens outward across it.
"""

import numpy as np

from napari_droptrack.outlines import ellipses, geometry
from napari_droptrack.outlines.geometry import normal_at
from napari_droptrack.outlines.nesting import enclosed_pairs
from napari_droptrack.segmentation.confidence import LIKELY_CONFIDENCE
from napari_droptrack.segmentation.pyramid import Pyramid, bilinear
from napari_droptrack.support.compiling import compiled, contiguous

MIN_RADIUS_RATIO_TO_NEST = 1.5  # among outlines more alike in size, none is taken to be a host
LARGE_OVER_MEDIAN_RADIUS = 1.1  # an outline is large above this many times the median radius
MIN_STEEPNESS_OF_LARGE = 0.5  # a large outline should have this share of the typical steepness
MIN_STEEPNESS_OF_DARK = 0.25  # and a dark-edged one this, or it may be the shadow of dust
SURENESS_POWER = 8  # an outline sets the typical steepness by this power of its confidence
# A host should have this share of its contents' steepness. Cells are often sharper than their drop.
MIN_STEEPNESS_OF_HOST = 0.1
MAX_SOFTNESS = 8.0  # no edge counts as more than this many times too soft
CONFIDENCE_BEYOND_DOUBT = 0.9  # an outline this confident is never taken for a gap between drops
TOUCHING_SEMI_AXES = 2.2  # outlines may touch if their centres are within this many long semi-axes
MAX_GLINT_OFFSET_RADII = 0.25  # a bright spot this near to a drop's centre is a glint
MAX_OPAQUE_BRIGHTNESS = 0.33  # a drop is opaque below this share of the brightness around it


def checked_confidence(
    outlines: np.ndarray, confidence: np.ndarray, dark_edge: np.ndarray, pyramid: Pyramid
) -> np.ndarray:
    """Return the confidence, lowered for soft edges and shared rims, and set to 0 for glints."""
    if len(outlines) < 2:
        return confidence
    thinned = contiguous(outlines[:, ::5])  # every fifth point is enough
    radius = geometry.radius(thinned)
    may_nest = radius.max() > MIN_RADIUS_RATIO_TO_NEST * radius.min()
    # Each pair of rows in these two is a host, and an outline that it encloses.
    host, inner = enclosed_pairs(outlines) if may_nest else np.empty((2, 0), int)
    likely = confidence >= min(LIKELY_CONFIDENCE, confidence.max())  # at least the best one
    likely_pairs = likely[inner]
    steepness = _steepness(pyramid.levels[0], thinned, radius) / pyramid.span
    expected = np.maximum(
        _steepness_by_others(steepness, radius, likely * (confidence + 1e-9), dark_edge),
        _steepness_by_contents(steepness, host[likely_pairs], inner[likely_pairs]),
    )
    softness = np.clip(expected / (steepness + 1e-12), 1, MAX_SOFTNESS)
    shared_rim = _share_on_neighbours(thinned, confidence)
    # A power lowers a middling confidence a lot, and a high one only a little.
    confidence = confidence ** (softness * (1 + shared_rim))

    bright_in_dark = dark_edge[host] & ~dark_edge[inner] & (confidence[host] > LIKELY_CONFIDENCE)
    if bright_in_dark.any():
        host, spot = host[bright_in_dark], inner[bright_in_dark]
        is_glint = _are_glints(thinned[host], thinned[spot], pyramid)
        confidence[spot[is_glint]] = 0
    return confidence


def _steepness_by_others(
    steepness: np.ndarray, radius: np.ndarray, confidence: np.ndarray, dark_edge: np.ndarray
) -> np.ndarray:
    """How steep each edge should be, given those of the outlines that have any confidence.

    One that is far softer is a vignette, a halo, the shadow of dust or a drop out of focus.
    """
    # Each outline counts by the length of its rim.
    typical = _weighted_median(steepness, weights=radius * confidence**SURENESS_POWER)
    is_large = radius > LARGE_OVER_MEDIAN_RADIUS * np.quantile(
        radius[confidence > 0], 0.5, method="lower"
    )
    return typical * np.where(is_large, MIN_STEEPNESS_OF_LARGE, MIN_STEEPNESS_OF_DARK * dark_edge)


def _steepness_by_contents(
    steepness: np.ndarray, host: np.ndarray, inner: np.ndarray
) -> np.ndarray:
    """How steep each edge should be, given those of the outlines that it encloses."""
    count = np.bincount(host, minlength=len(steepness))
    total = np.bincount(host, weights=steepness[inner], minlength=len(steepness))
    return MIN_STEEPNESS_OF_HOST * total / np.maximum(count, 1)


def _weighted_median(values: np.ndarray, weights: np.ndarray) -> float:
    order = np.argsort(values)
    cumulative = weights[order].cumsum()
    return values[order[np.searchsorted(cumulative, cumulative[-1] / 2)]]


@compiled
def _steepness(image: np.ndarray, outlines: np.ndarray, radius: np.ndarray) -> np.ndarray:
    """The mean absolute slope across each outline, after a moving average over five points.

    It is measured over a short reach for thin rims and a longer one for thick rims.
    The larger of the two counts.
    """
    points = outlines.shape[1]
    steepness = np.zeros(len(outlines))
    rise = np.empty(points)
    for index in range(len(outlines)):
        for reach in (1.0, max(1.0, 0.02 * radius[index])):
            for point in range(points):
                y, x = outlines[index, point]
                out_y, out_x = normal_at(outlines[index], point)
                rise[point] = bilinear(image, y + reach * out_y, x + reach * out_x)
                rise[point] -= bilinear(image, y - reach * out_y, x - reach * out_x)
            total = 0.0
            for point in range(points):
                # Negative indices wrap around the outline.
                before = rise[point - 4] + rise[point - 3] + rise[point - 2] + rise[point - 1]
                total += abs(before + rise[point]) / 5
            steepness[index] = max(steepness[index], total / points / reach)
    return steepness


def _share_on_neighbours(outlines: np.ndarray, confidence: np.ndarray) -> np.ndarray:
    """The share of each outline on or inside more confident ones. It is high for a mere gap."""
    if confidence.min() >= CONFIDENCE_BEYOND_DOUBT:
        return np.zeros(len(outlines))
    fitted = ellipses.fit(outlines)
    first, second = ellipses.neighbours(fitted, TOUCHING_SEMI_AXES)
    # Take each pair both ways, and keep those where the neighbour is the more confident.
    row, neighbour = np.append(first, second), np.append(second, first)
    doubted = confidence[row] < CONFIDENCE_BEYOND_DOUBT
    doubted &= confidence[neighbour] > confidence[row]
    if not doubted.any():
        return np.zeros(len(outlines))
    row, neighbour = row[doubted], neighbour[doubted]
    depth = geometry.signed_depth(outlines[neighbour], outlines[row, ::2])  # (pairs, points)
    tolerance_px = 1 + 0.1 * np.exp(fitted[row, ellipses.LOG_RADIUS, None])
    covered = depth > -tolerance_px  # for each point; the depth is positive inside the neighbour
    # An outline that is wholly inside its neighbour is that one's content, and no gap.
    is_content = covered.all(axis=1, keepdims=True)
    shared = np.zeros((len(outlines), depth.shape[1]), bool)
    np.logical_or.at(shared, row, covered & ~is_content)  # a row may have several neighbours
    return shared.mean(axis=1)


def _are_glints(hosts: np.ndarray, spots: np.ndarray, pyramid: Pyramid) -> np.ndarray:
    """Whether each bright spot is an image of the lamp, and not something that its host holds.

    A drop is a lens, which shows the lamp at its centre. An opaque drop shows no contents at all.
    """
    offset = np.linalg.norm(spots.mean(axis=1) - hosts.mean(axis=1), axis=1)
    central = offset < MAX_GLINT_OFFSET_RADII * geometry.radius(hosts)
    around_spot = _brightness_around(spots, pyramid, enlarged_by=1.6)
    around_host = _brightness_around(hosts, pyramid, enlarged_by=1.15)
    black = min(-pyramid.low / pyramid.span, 0)  # the brightness of a pixel whose value is 0
    opaque = around_spot - black < MAX_OPAQUE_BRIGHTNESS * (around_host - black)
    return central | opaque


def _brightness_around(outlines: np.ndarray, pyramid: Pyramid, enlarged_by: float) -> np.ndarray:
    """The median brightness along each outline, after it is enlarged about its centre."""
    centres = outlines.mean(axis=1, keepdims=True)
    return np.median(pyramid.at(centres + enlarged_by * (outlines - centres)), axis=1)
