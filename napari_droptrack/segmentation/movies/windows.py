"""Cover a frame's changed cells (4 × 4 px each) with a few windows for the finder network.

Each pyramid level is divided into blocks. A box is (top, left, bottom, right) in those blocks.
"""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from napari_droptrack.outlines import ellipses
from napari_droptrack.segmentation.movies.change import CELL_PX
from napari_droptrack.segmentation.networks import finder_grid
from napari_droptrack.segmentation.networks.architecture import SIDE_MULTIPLE_PX
from napari_droptrack.segmentation.networks.finding import Window
from napari_droptrack.segmentation.pyramid import Pyramid
from napari_droptrack.support.compiling import compiled

BLOCK_PX = 8  # in the pixels of each level; a window has a margin of one block around the change
# Above level 0, a search needs 2 ** level times this many changed cells: half a small drop's rim.
MIN_CHANGED_CELLS = 5
WINDOW_OVERHEAD_BLOCKS = 16  # a window's fixed cost equals that of searching this many blocks


class PendingChange:
    """Counts the changed cells in each block since that block was last searched.

    Small changes add up from frame to frame, so a droplet that fades in is found too.
    """

    def __init__(self, first: Pyramid) -> None:
        self._shapes = [level.shape for level in first.levels]
        self._counts = [
            np.zeros([math.ceil(side / BLOCK_PX) for side in shape], int) for shape in self._shapes
        ]

    def windows(
        self, batch_index: int, changed: np.ndarray, levels: Iterable[int], doubtful: np.ndarray
    ) -> Iterator[Window]:
        """Add one frame's `changed` cells at these levels, and yield the windows now due.

        Each `doubtful` ellipse is covered too, at the level that suits its size.
        """
        cells = np.flatnonzero(changed)
        levels = set(levels) if len(cells) else set()
        doubtful_levels, doubtful_boxes = _boxes_around(doubtful, len(self._shapes))
        for level in sorted(levels | set(doubtful_levels.tolist())):
            new_cells = cells if level in levels else np.empty(0, int)
            boxes = _due_boxes(new_cells, changed.shape[1], self._counts[level], level)
            boxes = np.concatenate([boxes, doubtful_boxes[doubtful_levels == level]])
            height, width = self._shapes[level]
            for top, left, bottom, right in _merge_boxes(boxes).tolist():
                top, bottom = _standard_span(BLOCK_PX * top, BLOCK_PX * bottom, height)
                left, right = _standard_span(BLOCK_PX * left, BLOCK_PX * right, width)
                yield Window(batch_index, level, top, left, bottom, right)


def _boxes_around(drops: np.ndarray, level_count: int) -> tuple[np.ndarray, np.ndarray]:
    """For each ellipse, the level that suits its size, and a box around it at that level."""
    if len(drops) == 0:
        return np.empty(0, int), np.empty((0, 4), int)
    levels = finder_grid.level_for(np.exp(drops[:, ellipses.LOG_RADIUS])).clip(max=level_count - 1)
    corners = ellipses.bounding_boxes(drops) / (BLOCK_PX * 2 ** levels[:, None])
    margin = np.array([-1, -1, 1, 1])
    return levels, np.rint(corners).astype(int) + margin


@compiled
def _due_boxes(cells: np.ndarray, cells_per_row: int, counts: np.ndarray, level: int) -> np.ndarray:
    """Add the changed cells, which are flat indices, to the `counts` of one level's blocks.

    Returns a box around each block where enough has changed, and resets that block's count.
    """
    cells_per_block = BLOCK_PX * 2**level // CELL_PX
    for cell in cells:
        y, x = cell // cells_per_row // cells_per_block, cell % cells_per_row // cells_per_block
        counts[y, x] += 1
    due = np.zeros(counts.shape, np.bool_)
    for cell in cells:
        y, x = cell // cells_per_row // cells_per_block, cell % cells_per_row // cells_per_block
        top, bottom = max(y - 1, 0), min(y + 2, counts.shape[0])
        left, right = max(x - 1, 0), min(x + 2, counts.shape[1])
        if level == 0 or counts[top:bottom, left:right].sum() >= MIN_CHANGED_CELLS * 2**level:
            for near_y in range(top, bottom):
                for near_x in range(left, right):
                    due[near_y, near_x] = counts[near_y, near_x] > 0
    rows, columns = np.nonzero(due)
    boxes = np.empty((len(rows), 4), np.int64)
    for index in range(len(boxes)):
        y, x = rows[index], columns[index]
        counts[y, x] = 0
        for side, edge in enumerate((y - 1, x - 1, y + 2, x + 2)):
            boxes[index, side] = edge
    return boxes


@compiled
def _merge_boxes(boxes: np.ndarray) -> np.ndarray:
    """Greedily merge the boxes that overlap, or that cost less as one. It overwrites its input."""
    kept = 0  # the merged boxes so far fill this many rows at the start of the array
    for index in range(len(boxes)):
        top, left, bottom, right = boxes[index]
        other = 0
        while other < kept:
            y, x, end_y, end_x = boxes[other]
            areas = (bottom - top) * (right - left) + (end_y - y) * (end_x - x)
            joint_area = (max(bottom, end_y) - min(top, y)) * (max(right, end_x) - min(left, x))
            overlap = y < bottom and top < end_y and x < right and left < end_x
            if overlap or joint_area <= areas + WINDOW_OVERHEAD_BLOCKS:
                top, left = min(top, y), min(left, x)
                bottom, right = max(bottom, end_y), max(right, end_x)
                # Remove the other box, and compare the grown one with all the rest again.
                kept -= 1
                for side in range(4):
                    boxes[other, side] = boxes[kept, side]
                other = 0
            else:
                other += 1
        for side, edge in enumerate((top, left, bottom, right)):
            boxes[kept, side] = edge
        kept += 1
    return boxes[:kept]


def _standard_span(start: int, stop: int, side: int) -> tuple[int, int]:
    """Grow a range of pixels to one of a few lengths, so that windows can share a finder call."""
    start, stop = max(start, 0), min(stop, side)
    length = max(stop - start, 2 * SIDE_MULTIPLE_PX)
    multiple = SIDE_MULTIPLE_PX if length <= 4 * SIDE_MULTIPLE_PX else 2 * SIDE_MULTIPLE_PX
    length = math.ceil(length / multiple) * multiple
    centred = (start + stop - length) // 2
    last_start = side + BLOCK_PX - 1 - length
    start = max(min(centred, last_start), 0) // BLOCK_PX * BLOCK_PX
    return start, min(start + length, side)
