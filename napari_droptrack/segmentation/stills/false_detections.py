"""Lower the confidence of outlines that are not drops: halos, gaps between drops, and glints.

The networks see each drop alone and at one size. So they cannot tell how sharp a large one really
is, or that its rim belongs to its neighbours. A host is an outline that encloses another, and
steepness is the slope of the brightness across an outline.
"""

import numpy as np

from napari_droptrack.outlines import ellipses, geometry
from napari_droptrack.outlines.geometry import normal_at
from napari_droptrack.outlines.nesting import enclosed_pairs
from napari_droptrack.segmentation.confidence import LIKELY_CONFIDENCE
from napari_droptrack.segmentation.pyramid import Pyramid, bilinear
from napari_droptrack.support.compiling import compiled, contiguous

LARGE_OVER_MEDIAN_RADIUS = 1.1
MIN_STEEPNESS_OF_LARGE = 0.5  # a large outline should have this share of the typical steepness
# A host should have this share of its contents' steepness. Cells are often sharper than their drop.
MIN_STEEPNESS_OF_HOST = 0.1
MAX_SOFTNESS = 8.0  # no edge counts as more than this many times too soft
CONFIDENCE_BEYOND_DOUBT = 0.9  # an outline this confident is never taken for a gap between drops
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
    may_nest = radius.max() > 1.5 * radius.min()
    host, inner = enclosed_pairs(outlines) if may_nest else np.empty((2, 0), int)
    likely = confidence >= min(LIKELY_CONFIDENCE, confidence.max())  # at least the best one
    likely_pairs = likely[inner]
    softness = _softness(thinned, radius, likely, host[likely_pairs], inner[likely_pairs], pyramid)
    # A power lowers a middling confidence a lot, and a high one only a little.
    confidence = confidence ** (softness * (1 + _share_on_neighbours(thinned, confidence)))
    bright_in_dark = dark_edge[host] & ~dark_edge[inner] & (confidence[host] > LIKELY_CONFIDENCE)
    if bright_in_dark.any():
        host, spot = host[bright_in_dark], inner[bright_in_dark]
        confidence[spot[_are_glints(thinned[host], thinned[spot], pyramid)]] = 0
    return confidence


def _softness(
    outlines: np.ndarray,
    radius: np.ndarray,
    likely: np.ndarray,
    host: np.ndarray,
    inner: np.ndarray,
    pyramid: Pyramid,
) -> np.ndarray:
    """How many times softer each edge is than it should be, and at least 1.

    A large outline with a far softer edge than the `likely` ones, or than those that it encloses,
    is a vignette, a halo or a drop out of focus.
    """
    steepness = _steepness(pyramid.levels[0], outlines, radius) / pyramid.span
    # The typical steepness is the median, weighted by the length of each rim.
    order = np.argsort(steepness)
    cumulative_radius = (radius * likely)[order].cumsum()
    typical = steepness[order[np.searchsorted(cumulative_radius, cumulative_radius[-1] / 2)]]
    median_radius = np.sort(radius[likely])[(likely.sum() - 1) // 2]
    is_large = radius > LARGE_OVER_MEDIAN_RADIUS * median_radius
    content_count = np.maximum(np.bincount(host, minlength=len(radius)), 1)
    steepness_of_contents = np.bincount(host, steepness[inner], len(radius)) / content_count
    expected = np.where(is_large, MIN_STEEPNESS_OF_LARGE * typical, 0)
    expected = np.maximum(expected, MIN_STEEPNESS_OF_HOST * steepness_of_contents)
    return np.clip(expected / (steepness + 1e-12), 1, MAX_SOFTNESS)


@compiled
def _steepness(image: np.ndarray, outlines: np.ndarray, radius: np.ndarray) -> np.ndarray:
    """The mean absolute slope across each outline, after a moving average over five points."""
    points = outlines.shape[1]
    steepness = np.zeros(len(outlines))
    rise = np.empty(points)
    for index in range(len(outlines)):
        for reach in (1.0, max(1.0, 0.02 * radius[index])):  # these suit thin and thick rims
            for point in range(points):
                y, x = outlines[index, point]
                out_y, out_x = normal_at(outlines[index], point)
                rise[point] = bilinear(image, y + reach * out_y, x + reach * out_x)
                rise[point] -= bilinear(image, y - reach * out_y, x - reach * out_x)
            total = 0.0
            for point in range(points):
                before = rise[point - 4] + rise[point - 3] + rise[point - 2] + rise[point - 1]
                total += abs(before + rise[point]) / 5
            steepness[index] = max(steepness[index], total / points / reach)
    return steepness


def _share_on_neighbours(outlines: np.ndarray, confidence: np.ndarray) -> np.ndarray:
    """The share of each outline on or inside more confident ones. It is high for a mere gap."""
    if confidence.min() >= CONFIDENCE_BEYOND_DOUBT:
        return np.zeros(len(outlines))
    fitted = ellipses.fit(outlines)
    first, second = ellipses.neighbours(fitted, 2.2)  # within 2.2 semi-axes, so that they may touch
    row, neighbour = np.append(first, second), np.append(second, first)
    doubted = confidence[row] < CONFIDENCE_BEYOND_DOUBT
    doubted &= confidence[neighbour] > confidence[row]
    if not doubted.any():
        return np.zeros(len(outlines))
    row, neighbour = row[doubted], neighbour[doubted]
    depth = geometry.signed_depth(outlines[neighbour], outlines[row, ::2])
    tolerance_px = 1 + 0.1 * np.exp(fitted[row, ellipses.LOG_RADIUS, None])
    covered = depth > -tolerance_px  # for each point; the depth is positive inside the neighbour
    is_content = covered.all(axis=1, keepdims=True)
    shared = np.zeros((len(outlines), depth.shape[1]), bool)
    np.logical_or.at(shared, row, covered & ~is_content)
    return shared.mean(axis=1)


def _are_glints(hosts: np.ndarray, spots: np.ndarray, pyramid: Pyramid) -> np.ndarray:
    """Whether each bright spot is an image of the lamp, and not something that its host holds.

    A drop is a lens, which shows the lamp at its centre. An opaque drop shows no contents at all.
    """
    host_centre = hosts.mean(axis=1, keepdims=True)
    spot_centre = spots.mean(axis=1, keepdims=True)
    offset = np.linalg.norm(spot_centre - host_centre, axis=2)[:, 0]
    central = offset < MAX_GLINT_OFFSET_RADII * geometry.radius(hosts)
    around_spot = np.median(pyramid.at(spot_centre + 1.6 * (spots - spot_centre)), axis=1)
    around_host = np.median(pyramid.at(host_centre + 1.15 * (hosts - host_centre)), axis=1)
    black = min(-pyramid.low / pyramid.span, 0)  # the brightness of a pixel whose value is 0
    opaque = around_spot - black < MAX_OPAQUE_BRIGHTNESS * (around_host - black)
    return central | opaque
