"""Find frames that repeat the picture before them, as screen captures and converted videos do."""

import numpy as np
from scipy import ndimage

LONGEST_RUN = 8  # more repeats than this in a row are a pause in the flow
QUIET = 0.2  # a repeat changes less than this share of the new pictures on either side


def thumbnail(grey: np.ndarray) -> np.ndarray:
    """Means of 4 × 4 px, which calm noise and compression."""
    height, width = (side - side % 4 for side in grey.shape)
    rows = grey[:height, :width].reshape(height // 4, 4, width).sum(axis=1)
    return (rows[:, ::4] + rows[:, 1::4] + rows[:, 2::4] + rows[:, 3::4]) / 16


def change(before: np.ndarray, after: np.ndarray) -> float:
    return float(np.abs(after - before).max(initial=0))


def picture_numbers(changes: np.ndarray) -> np.ndarray:
    """Each frame's picture, counted from 0, given how much each frame differs from the last."""
    changes = np.append(np.inf, changes[1:])

    def largest(values: np.ndarray) -> np.ndarray:
        return ndimage.maximum_filter1d(values, LONGEST_RUN + 1, origin=LONGEST_RUN // 2)

    measured = np.where(np.isinf(changes), 0, changes)
    before, after = largest(changes), largest(np.append(measured, np.inf)[::-1])[:0:-1]
    around = np.minimum(before, after)
    repeats = changes < QUIET * np.where(np.isinf(around), measured.max(), around)
    runs, _ = ndimage.label(repeats)
    repeats &= np.bincount(runs)[runs] <= LONGEST_RUN
    # Repeats come as a rhythm. A few quiet frames are a blank view between two droplets.
    moving = np.count_nonzero(measured > QUIET * np.quantile(measured, 0.95))
    rhythmic = len(np.unique(runs[repeats])) >= max(2, 0.15 * moving)
    return np.cumsum(~(repeats & rhythmic)) - 1
