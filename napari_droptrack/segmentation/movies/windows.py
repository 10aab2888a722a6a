"""Cover a frame's changed cells (4 × 4 px each) with a few windows for the finder network.

A window is a rectangle of one pyramid level. Each level is divided into square blocks. A box is
(top, left, bottom, right) in those blocks, where bottom and right are exclusive. A block is due
for a search once enough cells have changed in the 3 × 3 blocks around it.
"""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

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


class _Box(NamedTuple):
    top: int
    left: int
    bottom: int
    right: int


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

        `changed` is a mask of the cells. Each of the (n, 5) `doubtful` ellipses is covered too,
        at the level that suits its size.
        """
        cells = np.flatnonzero(changed)
        changed_levels = set(levels) if len(cells) else set()
        doubtful_levels, doubtful_boxes = _boxes_around(doubtful, len(self._shapes))
        for level in sorted(changed_levels | set(doubtful_levels.tolist())):
            boxes = doubtful_boxes[doubtful_levels == level]
            if level in changed_levels:
                due = _take_due_boxes(cells, changed.shape[1], self._counts[level], level)
                boxes = np.concatenate([due, boxes])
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
def _take_due_boxes(
    cells: np.ndarray, cells_per_row: int, counts: np.ndarray, level: int
) -> np.ndarray:
    """Add the changed cells, which are flat indices, to the `counts` of one level's blocks.

    Returns an (n, 4) box around each block that is now due, and resets that block's count.
    """
    cells_per_block = BLOCK_PX * 2**level // CELL_PX
    block_rows = (cells // cells_per_row) // cells_per_block
    block_columns = (cells % cells_per_row) // cells_per_block
    for index in range(len(cells)):
        counts[block_rows[index], block_columns[index]] += 1

    due = np.zeros(counts.shape, np.bool_)
    for index in range(len(cells)):
        y, x = block_rows[index], block_columns[index]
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
        _store(boxes, index, _Box(y - 1, x - 1, y + 2, x + 2))
    return boxes


@compiled
def _merge_boxes(boxes: np.ndarray) -> np.ndarray:
    """Greedily merge the (n, 4) boxes that overlap, or that cost less to search as one."""
    merged = np.empty_like(boxes)
    count = 0  # this many rows of `merged` are in use
    for index in range(len(boxes)):
        box = _box_at(boxes, index)
        row = 0
        while row < count:
            other = _box_at(merged, row)
            joint = _box_around_both(box, other)
            cost_apart = _area(box) + _area(other) + WINDOW_OVERHEAD_BLOCKS
            if _overlap(box, other) or _area(joint) <= cost_apart:
                # Move the last box into the other's row, and compare the grown one with all again.
                box = joint
                count -= 1
                _store(merged, row, _box_at(merged, count))
                row = 0
            else:
                row += 1
        _store(merged, count, box)
        count += 1
    return merged[:count]


@compiled
def _box_at(boxes: np.ndarray, row: int) -> _Box:
    return _Box(boxes[row, 0], boxes[row, 1], boxes[row, 2], boxes[row, 3])


@compiled
def _store(boxes: np.ndarray, row: int, box: _Box) -> None:
    boxes[row, 0], boxes[row, 1], boxes[row, 2], boxes[row, 3] = box


@compiled
def _area(box: _Box) -> int:
    return (box.bottom - box.top) * (box.right - box.left)


@compiled
def _overlap(a: _Box, b: _Box) -> bool:
    return a.top < b.bottom and b.top < a.bottom and a.left < b.right and b.left < a.right


@compiled
def _box_around_both(a: _Box, b: _Box) -> _Box:
    top, left = min(a.top, b.top), min(a.left, b.left)
    return _Box(top, left, max(a.bottom, b.bottom), max(a.right, b.right))


def _standard_span(start: int, stop: int, side: int) -> tuple[int, int]:
    """Grow a range of pixels to one of a few lengths, so that windows can share a finder call.

    The range stays within a level that is `side` px long, and starts at the edge of a block.
    """
    start, stop = max(start, 0), min(stop, side)
    length = max(stop - start, 2 * SIDE_MULTIPLE_PX)
    multiple = SIDE_MULTIPLE_PX if length <= 4 * SIDE_MULTIPLE_PX else 2 * SIDE_MULTIPLE_PX
    length = math.ceil(length / multiple) * multiple
    centred = (start + stop - length) // 2
    last_start = side + BLOCK_PX - 1 - length  # rounded down to a block, it still reaches the end
    start = max(min(centred, last_start), 0) // BLOCK_PX * BLOCK_PX
    return start, min(start + length, side)
