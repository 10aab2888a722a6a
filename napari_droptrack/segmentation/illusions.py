"""Outlines that light makes, not drops: phantoms with no rim of their own, and glints.

The networks see every drop at one size, so they cannot tell how sharp a large one really is.
"""

import numpy as np
from scipy import ndimage

from napari_droptrack.outlines import geometry
from napari_droptrack.outlines.nesting import enclosed_pairs
from napari_droptrack.segmentation.pyramid import Pyramid

SOFT = 0.5  # of the typical edge's steepness, below which doubt sets in
MOST_DOUBT = 8.0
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
    doubt = _doubt(coarse, radius, pyramid)
    confidence = confidence**doubt
    if dark_edge.any() and not dark_edge.all():
        host, spot = enclosed_pairs(outlines)
        lit = dark_edge[host] & ~dark_edge[spot] & (confidence[host] > 0.5)
        confidence[spot[lit][_are_glints(coarse[host[lit]], coarse[spot[lit]], pyramid)]] = 0
    return confidence


def _doubt(outlines: np.ndarray, radius: np.ndarray, pyramid: Pyramid) -> np.ndarray:
    """A power for the confidence. An outline that is larger than most in its picture, yet has a far
    softer edge, is a vignette, a halo or a drop out of focus.
    """
    outward = geometry.normals(outlines)
    steepness = np.zeros(len(outlines))
    for reach in (np.ones_like(radius), np.maximum(1, 0.02 * radius)):  # for thin rims, and thick
        across = outward * reach[:, None, None]
        rise = _brightness(outlines + across, pyramid) - _brightness(outlines - across, pyramid)
        mean_rise = np.abs(ndimage.uniform_filter1d(rise, 5, mode="wrap")).mean(axis=1)
        steepness = np.maximum(steepness, mean_rise / reach)
    doubt = np.clip(SOFT * np.median(steepness) / (steepness + 1e-12), 1, MOST_DOUBT)
    return np.where(radius > np.median(radius), doubt, 1)


def _are_glints(hosts: np.ndarray, spots: np.ndarray, pyramid: Pyramid) -> np.ndarray:
    """A drop is a lens, which shows the lamp at its centre. And an opaque one shows no content."""
    if len(hosts) == 0:
        return np.zeros(0, bool)
    middle = hosts.mean(axis=1, keepdims=True)
    place = spots.mean(axis=1, keepdims=True)
    central = np.linalg.norm(place - middle, axis=2)[:, 0] < CENTRAL * geometry.radius(hosts)
    beside = np.median(_brightness(place + 1.6 * (spots - place), pyramid), axis=1)
    around = np.median(_brightness(middle + 1.15 * (hosts - middle), pyramid), axis=1)
    black = min(-pyramid.low / pyramid.span, 0)
    return central | (beside - black < OPAQUE * (around - black))


def _brightness(points: np.ndarray, pyramid: Pyramid) -> np.ndarray:
    return pyramid.sample(points[..., 0], points[..., 1])
