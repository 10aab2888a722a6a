"""Outlines that light makes, not drops: phantoms with no rim of their own, and glints.

The networks see every drop at one size, so they cannot tell how sharp a large one really is.
"""

import numpy as np

from napari_droptrack.outlines import ellipses, geometry
from napari_droptrack.outlines.geometry import normal_at
from napari_droptrack.outlines.nesting import enclosed_pairs
from napari_droptrack.segmentation.pyramid import Pyramid, bilinear
from napari_droptrack.support.compiling import compiled, plain

SOFT = 0.5  # of the typical edge's steepness, below which doubt sets in
LARGER = 1.1  # times the median radius
SOFT_HOST = 0.1  # likewise, of the edges within it: cells often show more than their drop
MOST_DOUBT = 8.0
BORROWING = 1.0  # the further doubt of an outline whose whole rim belongs to others
PLAIN = 0.9  # a confidence that needs no such check
CENTRAL = 0.25  # of a drop's radius
OPAQUE = 0.33  # of the brightness around a drop


def checked_confidence(
    outlines: np.ndarray, confidence: np.ndarray, dark_edge: np.ndarray, pyramid: Pyramid
) -> np.ndarray:
    """Lowered for phantoms, and 0 for glints."""
    if len(outlines) < 2:
        return confidence
    coarse = plain(outlines[:, ::5])
    radius = geometry.radius(coarse)
    nested = radius.max() > 1.5 * radius.min()
    host, inner = enclosed_pairs(outlines) if nested else np.empty((2, 0), int)
    doubt = _doubt(coarse, radius, host, inner, pyramid)
    confidence = confidence ** (doubt * (1 + BORROWING * _borrowed(coarse, confidence)))
    lit = dark_edge[host] & ~dark_edge[inner] & (confidence[host] > 0.5)
    if lit.any():
        confidence[inner[lit][_are_glints(coarse[host[lit]], coarse[inner[lit]], pyramid)]] = 0
    return confidence


def _doubt(
    outlines: np.ndarray, radius: np.ndarray, host: np.ndarray, inner: np.ndarray, pyramid: Pyramid
) -> np.ndarray:
    """A power for the confidence. A large outline with a far softer edge than the others, or than
    those that it encloses, is a vignette, a halo or a drop out of focus.
    """
    steepness = _steepness(pyramid.levels[0], outlines, radius) / pyramid.span
    order = np.argsort(steepness)
    rim_so_far = radius[order].cumsum()
    typical = steepness[order[np.searchsorted(rim_so_far, rim_so_far[-1] / 2)]]
    large = radius > LARGER * np.sort(radius)[(len(radius) - 1) // 2]
    holding = np.maximum(np.bincount(host, minlength=len(radius)), 1)
    enclosed = np.bincount(host, steepness[inner], len(radius)) / holding
    expected = np.maximum(SOFT * typical * large, SOFT_HOST * enclosed)
    return np.minimum(np.maximum(expected / (steepness + 1e-12), 1), MOST_DOUBT)


@compiled
def _steepness(image: np.ndarray, outlines: np.ndarray, radius: np.ndarray) -> np.ndarray:
    """The mean slope across each outline, with the noise of five points averaged out."""
    points = outlines.shape[1]
    steepness = np.zeros(len(outlines))
    rise = np.empty(points)
    for index in range(len(outlines)):
        for reach in (1.0, max(1.0, 0.02 * radius[index])):  # for thin rims, and thick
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


def _borrowed(outlines: np.ndarray, confidence: np.ndarray) -> np.ndarray:
    """How much of each outline runs on or within surer ones, as a gap between drops does."""
    if confidence.min() >= PLAIN:
        return np.zeros(len(outlines))
    fitted = ellipses.fit(outlines)
    first, second = ellipses.neighbours(fitted, 2.2)
    own, other = np.append(first, second), np.append(second, first)
    doubted = (confidence[own] < PLAIN) & (confidence[other] > confidence[own])
    if not doubted.any():
        return np.zeros(len(outlines))
    own, other = own[doubted], other[doubted]
    depth = geometry.signed_depth(outlines[other], outlines[own, ::2])
    reach = 1 + 0.1 * np.exp(fitted[own, 2:3])
    is_content = (depth > -reach).all(axis=1, keepdims=True)
    shared = np.zeros((len(outlines), depth.shape[1]), bool)
    np.logical_or.at(shared, own, (depth > -reach) & ~is_content)
    return shared.mean(axis=1)


def _are_glints(hosts: np.ndarray, spots: np.ndarray, pyramid: Pyramid) -> np.ndarray:
    """A drop is a lens, which shows the lamp at its centre. And an opaque one shows no content."""
    middle = hosts.mean(axis=1, keepdims=True)
    place = spots.mean(axis=1, keepdims=True)
    central = np.linalg.norm(place - middle, axis=2)[:, 0] < CENTRAL * geometry.radius(hosts)
    beside = np.median(pyramid.at(place + 1.6 * (spots - place)), axis=1)
    around = np.median(pyramid.at(middle + 1.15 * (hosts - middle)), axis=1)
    black = min(-pyramid.low / pyramid.span, 0)
    return central | (beside - black < OPAQUE * (around - black))
