"""Condense long outlines to the points that are stored, and keep their area and their length."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from napari_droptrack.outlines import geometry

SMOOTHING_PX = 2.0  # a Gaussian of this sigma along an outline removes the pixel staircase
MAX_SPACING_PX = 3.0  # stored points that lie further apart may cut across an outline's bays
AREA_ROUNDS = 3  # each moves the points outward by the lost area over the length


def condensed(outlines: Sequence[np.ndarray] | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Resample outlines. Also return each one's whole length over that of its stored points."""
    stored = geometry.resample(outlines)
    lengths, length_ratios = geometry.perimeter(stored), np.ones(len(stored))
    for row in np.flatnonzero(lengths > MAX_SPACING_PX * geometry.POINTS).tolist():
        whole = np.asarray(outlines[row], float)
        for _ in range(AREA_ROUNDS):
            lost_area = abs(geometry.signed_area(whole)) - geometry.signed_area(stored[row])
            stored[row] += lost_area / lengths[row] * geometry.normals(stored[row])
        length_ratios[row] = geometry.perimeter(smoothed(whole)) / geometry.perimeter(stored[row])
    return stored, length_ratios.clip(min=1)


def smoothed(outline: np.ndarray) -> np.ndarray:
    """One outline without its pixel staircase, as points that lie at most a pixel apart."""
    length = geometry.perimeter(outline)
    points = max(int(length), geometry.POINTS)
    sigma = min(SMOOTHING_PX / length, 0.2) * points
    return ndimage.gaussian_filter1d(geometry.resample([outline], points)[0], sigma, 0, mode="wrap")
