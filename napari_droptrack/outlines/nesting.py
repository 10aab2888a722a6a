"""Find which outlines lie within which."""

import numpy as np
from numpy.typing import ArrayLike

from napari_droptrack.outlines import ellipses, geometry

PAIRS_PER_BATCH = 2000
MIN_SHARE_INSIDE = 0.9  # Of the inner outline's points.
MIN_LOG_RADIUS_GAP = 0.02  # Outlines that differ less in size cannot hold each other.


def enclosed_pairs(
    outlines: np.ndarray, frame: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices (outer, inner) wherever most of an outline lies inside a larger one."""
    coarse = outlines[:, ::5].astype(float)
    fitted = ellipses.fit(coarse)
    outer, inner = ellipses.neighbours(fitted, reach=1.1, frame=frame)
    log_radius = fitted[:, ellipses.LOG_RADIUS]
    smaller = log_radius[inner] < log_radius[outer] - MIN_LOG_RADIUS_GAP
    outer, inner = outer[smaller], inner[smaller]
    within = np.zeros(len(outer), bool)
    for start in range(0, len(outer), PAIRS_PER_BATCH):
        rows = slice(start, start + PAIRS_PER_BATCH)
        # The inner outline is shrunk a little, since it often touches the outer one.
        centres = fitted[inner[rows], None, ellipses.CENTRE]
        probes = centres + 0.9 * (coarse[inner[rows], ::4] - centres)
        is_inside = geometry.contains(coarse[outer[rows]], probes)
        within[rows] = is_inside.mean(axis=1) >= MIN_SHARE_INSIDE
    return outer[within], inner[within]


def enclosed_by(nested_pairs: np.ndarray, hosts: ArrayLike) -> np.ndarray:
    """Return the ids that lie within any of the `hosts`, given pairs of (outer, inner) ids."""
    outer, inner = nested_pairs.T
    return inner[np.isin(outer, hosts)]
