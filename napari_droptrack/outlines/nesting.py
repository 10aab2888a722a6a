"""Find which outlines lie within which."""

import numpy as np
from numpy.typing import ArrayLike

from napari_droptrack.outlines import ellipses, geometry

PAIRS_PER_BATCH = 2000


def enclosed_pairs(
    outlines: np.ndarray, frame: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices (outer, inner) wherever 90% of an outline lies inside a larger one."""
    coarse = outlines[:, ::5].astype(float)
    fitted = ellipses.fit(coarse)
    outer, inner = ellipses.neighbours(fitted, 1.1, frame)
    smaller = fitted[inner, 2] < fitted[outer, 2] - 0.02
    outer, inner = outer[smaller], inner[smaller]
    within = np.zeros(len(outer), bool)
    for start in range(0, len(outer), PAIRS_PER_BATCH):
        rows = slice(start, start + PAIRS_PER_BATCH)
        # The inner outline is shrunk a little, since it often touches the outer one.
        centres = fitted[inner[rows], None, :2]
        probes = centres + 0.9 * (coarse[inner[rows], ::4] - centres)
        within[rows] = geometry.contains(coarse[outer[rows]], probes).mean(axis=1) >= 0.9
    return outer[within], inner[within]


def enclosed_by(nested_pairs: np.ndarray, hosts: ArrayLike) -> np.ndarray:
    """Return the ids that lie within any of the `hosts`, given pairs of (outer, inner) ids."""
    return nested_pairs[np.isin(nested_pairs[:, 0], hosts), 1]
