"""What the networks have already searched without finding a droplet there.

A drop that forms at a nozzle, the tip of one that enters, and a running clock all differ from the
background again and again. So each block of 8 × 8 cells keeps samples of how it looked when it was
searched, as in sample-based background models. A list of cells has rows of (frame, y, x).
"""

import numpy as np

from napari_droptrack.segmentation.movies.change import (
    SHAKE_SHARE,
    Change,
    range_around,
    threshold_at,
)
from napari_droptrack.support.compiling import compiled

BLOCK_CELLS = 8
SAMPLES_PER_BLOCK = 64  # a new one then replaces the oldest


class SearchedViews:
    def __init__(self, shape: tuple[int, ...]) -> None:
        blocks = [-(-side // BLOCK_CELLS) for side in shape]
        # The system gives memory only to the blocks that come to have samples.
        self._samples = np.zeros((*blocks, SAMPLES_PER_BLOCK, BLOCK_CELLS, BLOCK_CELLS), np.float32)
        self._counts = np.zeros(blocks, int)

    def recall(self, change: Change, listed: np.ndarray) -> np.ndarray:
        """Whether each listed cell is, with all the others of its block, as in one sample."""
        return self._visit(change, listed, add=False)

    def add(self, change: Change, listed: np.ndarray) -> None:
        """Take a sample of each block that has listed cells, and no sample like them."""
        self._visit(change, listed, add=True)

    def _visit(self, change: Change, listed: np.ndarray, add: bool) -> np.ndarray:
        if len(listed) == 0:
            return np.zeros(0, bool)
        blocks = (listed // [1, BLOCK_CELLS, BLOCK_CELLS]).T
        block = np.ravel_multi_index(blocks, (len(change.cells), *self._counts.shape))
        order = np.argsort(block, kind="stable")
        bounds = np.flatnonzero(np.diff(block[order], prepend=-1, append=-1))
        is_known = np.empty(len(listed), bool)
        is_known[order] = _visit(change, listed[order], bounds, self._samples, self._counts, add)
        return is_known


@compiled
def _visit(
    change: Change,
    listed: np.ndarray,
    bounds: np.ndarray,
    samples: np.ndarray,
    counts: np.ndarray,
    add: bool,
) -> np.ndarray:
    """The cells of one block of one frame run from each of the `bounds` to the next."""
    is_known = np.zeros(len(listed), np.bool_)
    for group in range(len(bounds) - 1):
        cells = listed[bounds[group] : bounds[group + 1]]
        frame, row, column = cells[0, 0], cells[0, 1] // BLOCK_CELLS, cells[0, 2] // BLOCK_CELLS
        of_block, count = samples[row, column], counts[row, column]
        if _any_is_alike(change.cells[frame], change.limits[frame], cells, of_block[:count]):
            is_known[bounds[group] : bounds[group + 1]] = True
        elif add:
            _take_sample(change, frame, row, column, of_block[count % SAMPLES_PER_BLOCK])
            counts[row, column] += 1
    return is_known


@compiled
def _any_is_alike(
    image: np.ndarray, limits: np.ndarray, cells: np.ndarray, samples: np.ndarray
) -> bool:
    for sample in samples:
        for _, y, x in cells:
            low, high = range_around(image, y, x)
            tolerance = threshold_at(image[y, x], limits[0], limits[1]) + SHAKE_SHARE * (high - low)
            if not abs(image[y, x] - sample[y % BLOCK_CELLS, x % BLOCK_CELLS]) <= tolerance:
                break
        else:
            return True
    return False


@compiled
def _take_sample(change: Change, frame: int, row: int, column: int, sample: np.ndarray) -> None:
    """Copy a block, with NaN for the cells that showed a droplet."""
    height, width = change.background.shape
    for y in range(row * BLOCK_CELLS, min((row + 1) * BLOCK_CELLS, height)):
        for x in range(column * BLOCK_CELLS, min((column + 1) * BLOCK_CELLS, width)):
            is_droplet = change.differs[frame, y, x] and not change.unexplained[frame, y, x]
            value = np.nan if is_droplet else change.cells[frame, y, x]
            sample[y % BLOCK_CELLS, x % BLOCK_CELLS] = value
