"""Outlines that light makes, not drops: phantoms with no rim of their own, and glints.

The networks see every drop at one size, so they cannot tell how sharp a large one really is.
"""

import numpy as np
from scipy import ndimage

from napari_droptrack.outlines import ellipses, geometry
from napari_droptrack.outlines.nesting import enclosed_pairs
from napari_droptrack.segmentation.pyramid import Pyramid

SOFT = 0.5  # of the typical edge's steepness, below which doubt sets in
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
    coarse = outlines[:, ::5]
    radius = geometry.radius(coarse)
    nested = radius.max() > 1.5 * radius.min()
    host, inner = enclosed_pairs(outlines) if nested else np.empty((2, 0), int)
    doubt = _doubt(coarse, radius, host, inner, pyramid)
    confidence = confidence ** (doubt * (1 + BORROWING * _borrowed(coarse, confidence)))
    lit = dark_edge[host] & ~dark_edge[inner] & (confidence[host] > 0.5)
    confidence[inner[lit][_are_glints(coarse[host[lit]], coarse[inner[lit]], pyramid)]] = 0
    return confidence


def _doubt(
    outlines: np.ndarray, radius: np.ndarray, host: np.ndarray, inner: np.ndarray, pyramid: Pyramid
) -> np.ndarray:
    """A power for the confidence. A large outline with a far softer edge than the others, or than
    those that it encloses, is a vignette, a halo or a drop out of focus.
    """
    steepness = np.zeros(len(outlines))
    for reach in (np.ones_like(radius), np.maximum(1, 0.02 * radius)):  # for thin rims, and thick
        rise = pyramid.rise_across(outlines, reach)
        mean_rise = np.abs(ndimage.uniform_filter1d(rise, 5, mode="wrap")).mean(axis=1)
        steepness = np.maximum(steepness, mean_rise / reach)
    typical = np.quantile(steepness, 0.5, weights=radius, method="inverted_cdf")  # by length of rim
    holding = np.maximum(np.bincount(host, minlength=len(radius)), 1)
    enclosed = np.bincount(host, steepness[inner], len(radius)) / holding
    expected = np.maximum(SOFT * typical * (radius > np.median(radius)), SOFT_HOST * enclosed)
    return np.clip(expected / (steepness + 1e-12), 1, MOST_DOUBT)


def _borrowed(outlines: np.ndarray, confidence: np.ndarray) -> np.ndarray:
    """How much of each outline runs on or within surer ones, as a gap between drops does."""
    if confidence.min() >= PLAIN:
        return np.zeros(len(outlines))
    fitted = ellipses.fit(outlines)
    first, second = ellipses.neighbours(fitted, 2.2)
    own, other = np.unique(np.c_[np.r_[first, second], np.r_[second, first]], axis=0).T
    doubted = (confidence[own] < PLAIN) & (confidence[other] > confidence[own])
    own, other = own[doubted], other[doubted]
    depth = geometry.signed_depth(outlines[other], outlines[own, ::2])
    reach = 1 + 0.1 * np.exp(fitted[own, 2:3])
    is_content = (depth > -reach).all(axis=1, keepdims=True)
    shared = np.zeros((len(outlines), depth.shape[1]), bool)
    np.logical_or.at(shared, own, (depth > -reach) & ~is_content)
    return shared.mean(axis=1)


def _are_glints(hosts: np.ndarray, spots: np.ndarray, pyramid: Pyramid) -> np.ndarray:
    """A drop is a lens, which shows the lamp at its centre. And an opaque one shows no content."""
    if len(hosts) == 0:
        return np.zeros(0, bool)
    middle = hosts.mean(axis=1, keepdims=True)
    place = spots.mean(axis=1, keepdims=True)
    central = np.linalg.norm(place - middle, axis=2)[:, 0] < CENTRAL * geometry.radius(hosts)
    beside = np.median(pyramid.at(place + 1.6 * (spots - place)), axis=1)
    around = np.median(pyramid.at(middle + 1.15 * (hosts - middle)), axis=1)
    black = min(-pyramid.low / pyramid.span, 0)
    return central | (beside - black < OPAQUE * (around - black))
