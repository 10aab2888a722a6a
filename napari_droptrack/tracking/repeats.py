"""Find frames that repeat the picture before them, as screen captures and converted videos do."""

import numpy as np
from scipy import ndimage

LONGEST_RUN = 8  # more repeats than this in a row are a pause in the flow
LEVEL = 2  # of the pyramids that are compared: means of 4 × 4 px calm noise and compression
QUIET = 0.2  # a repeat changes less than this share of the new pictures on either side


def change(before: np.ndarray, after: np.ndarray) -> float:
    return float(np.abs(after - before).max(initial=0))


def exposure_numbers(changes: np.ndarray, areas: np.ndarray) -> np.ndarray:
    """Which exposure each frame shows, counted from 0.

    `changes` says how much each frame differs from the one before, and `areas` how much of it
    droplets cover. A blank view between two droplets is quiet too, so it is no evidence.
    """
    moving = changes > QUIET * np.quantile(changes, 0.95)
    around = np.minimum(_largest_lately(changes), _largest_lately(changes[::-1])[::-1])
    runs, count = ndimage.label((changes < QUIET * around) & (np.arange(len(changes)) > 0))
    lengths = np.bincount(runs)
    filled = areas >= (0.8 * np.median(areas[moving]) if moving.any() else np.inf)
    evidence = np.unique(runs[filled & (runs > 0) & (lengths[runs] <= LONGEST_RUN)])
    if count == 0 or len(evidence) < max(2, 0.15 * np.count_nonzero(moving & filled)):
        return np.arange(len(changes))
    usual = int(np.median(lengths[evidence]))
    repeats = (runs > 0) & (lengths[runs] <= usual + 1)
    # Where nothing changes for longer, the pictures are taken to keep their rhythm.
    lulls, _ = ndimage.label(~moving & ~repeats & ((runs > 0) | (around < QUIET * changes.max())))
    if 2 * len(evidence) > np.count_nonzero(moving & filled):
        for (lull,) in ndimage.find_objects(lulls):
            if lull.stop - lull.start > usual + 1:
                repeats[lull] = np.arange(1, lull.stop - lull.start + 1) % (usual + 1) > 0
    repeats[0] = False
    return np.cumsum(~repeats) - 1


def _largest_lately(changes: np.ndarray) -> np.ndarray:
    """Over each frame and those just before it. Before the movie, anything may have happened."""
    window = {"size": LONGEST_RUN + 1, "origin": LONGEST_RUN // 2}
    return ndimage.maximum_filter1d(changes, mode="constant", cval=changes.max(), **window)
