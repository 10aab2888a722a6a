"""Tell the frames that only repeat the picture before them, as those of a converted video do."""

import numpy as np

from napari_droptrack.segmentation.batch import Batch
from napari_droptrack.segmentation.movies.change import (
    MAX_GLARE_RATIO,
    MIN_CONTRAST,
    SHAKE_SHARE,
    range_around,
    threshold_at,
)
from napari_droptrack.support.compiling import compiled

MAX_SKIPPED = 8  # after this many in a row, a frame is examined even if it seems a repeat


class Repeats:
    def __init__(self, shape: tuple[int, ...]) -> None:
        self._last = np.zeros(shape, np.float32)  # the cells of the last new picture
        self._skipped = MAX_SKIPPED

    def are_new(self, batch: Batch) -> np.ndarray:
        """Whether each of the next frames differs by more than compression makes a repeat flicker.

        Fresh camera noise is enough.
        """
        highest = (MIN_CONTRAST * batch.spans).astype(np.float32)
        is_new, self._skipped = _are_new(batch.cells, self._last, self._skipped, highest)
        return is_new


@compiled
def _are_new(
    cells: np.ndarray, last: np.ndarray, skipped: int, highest: np.ndarray
) -> tuple[np.ndarray, int]:
    """It leaves the last new picture in `last`, and returns the count of repeats since then too."""
    is_new = np.empty(len(cells), np.bool_)
    before = last
    for frame in range(len(cells)):
        is_new[frame] = skipped >= MAX_SKIPPED or _differs(cells[frame], before, highest[frame])
        skipped = 0 if is_new[frame] else skipped + 1
        before = cells[frame] if is_new[frame] else before
    last[:] = before
    return is_new, skipped


@compiled
def _differs(first: np.ndarray, second: np.ndarray, highest: float) -> bool:
    """Whether any cell differs by more than flicker, which is strongest at edges."""
    lowest = highest / np.float32(MAX_GLARE_RATIO)
    for y in range(len(first)):
        now, before = first[y], second[y]
        candidates = 0  # this quick count rules out most rows
        for x in range(len(now)):
            candidates += abs(now[x] - before[x]) > threshold_at(now[x], lowest, highest)
        if candidates == 0:
            continue
        for x in range(len(now)):
            low, high = range_around(first, y, x)
            flicker = 1.5 * threshold_at(now[x], lowest, highest) + SHAKE_SHARE / 3 * (high - low)
            if abs(now[x] - before[x]) > flicker:
                return True
    return False
