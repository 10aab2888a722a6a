"""Cover changed cells (4 × 4 px each) with a few windows for the finder network.

A window is a rectangle of one pyramid level. Each level is divided into square blocks. A box is
(top, left, bottom, right) in those blocks, where bottom and right are exclusive. A list of cells
has rows of (frame, y, x), in order of frame.
"""

import math
from typing import NamedTuple

import numpy as np

from napari_droptrack.outlines import ellipses
from napari_droptrack.segmentation.batch import CELL_PX
from napari_droptrack.segmentation.networks import finder_grid
from napari_droptrack.segmentation.networks.architecture import SIDE_MULTIPLE_PX
from napari_droptrack.segmentation.networks.finding import Proposals, Window
from napari_droptrack.segmentation.pyramid import level_shapes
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


def over(
    changed: np.ndarray,
    is_new: np.ndarray,
    doubtful: Proposals,
    shape: tuple[int, ...],
    levels: range,
) -> list[Window]:
    """Windows at these levels, over the change around each new cell and over doubtful outlines."""
    shapes = level_shapes(shape)
    doubtful_levels, doubtful_boxes = _boxes_around(doubtful.ellipses, len(shapes))
    windows = []
    for frame in np.union1d(changed[is_new, 0], doubtful.batch_index).tolist():
        rows = slice(*np.searchsorted(changed[:, 0], [frame, frame + 1]))
        for level in levels:
            height, width = shapes[level]
            due = _due_boxes(changed[rows], is_new[rows], level, height, width)
            around = doubtful_boxes[(doubtful.batch_index == frame) & (doubtful_levels == level)]
            for top, left, bottom, right in _merge_boxes(np.concatenate([due, around])).tolist():
                top, bottom = _standard_span(BLOCK_PX * top, BLOCK_PX * bottom, height)
                left, right = _standard_span(BLOCK_PX * left, BLOCK_PX * right, width)
                windows.append(Window(frame, level, top, left, bottom, right))
    return windows


def hold_any(batch_index: np.ndarray, drops: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """Whether any of the listed cells lies in the box around each ellipse."""
    boxes = (ellipses.bounding_boxes(drops, margin=1) // CELL_PX).astype(int)
    bounds = np.searchsorted(cells[:, 0], batch_index[:, None] + [0, 1])
    return _hold_any(boxes, bounds, cells)


@compiled
def _hold_any(boxes: np.ndarray, bounds: np.ndarray, cells: np.ndarray) -> np.ndarray:
    holds = np.zeros(len(boxes), np.bool_)
    for row, (top, left, bottom, right) in enumerate(boxes):
        for at in range(bounds[row, 0], bounds[row, 1]):
            holds[row] |= top <= cells[at, 1] <= bottom and left <= cells[at, 2] <= right
    return holds


def _boxes_around(drops: np.ndarray, level_count: int) -> tuple[np.ndarray, np.ndarray]:
    """For each ellipse, the level that suits its size, and a box around it at that level."""
    if len(drops) == 0:
        return np.empty(0, int), np.empty((0, 4), int)
    levels = finder_grid.level_for(np.exp(drops[:, ellipses.LOG_RADIUS])).clip(max=level_count - 1)
    corners = ellipses.bounding_boxes(drops) / (BLOCK_PX * 2 ** levels[:, None])
    margin = np.array([-1, -1, 1, 1])
    return levels, np.rint(corners).astype(int) + margin


@compiled
def _due_boxes(
    cells: np.ndarray, is_new: np.ndarray, level: int, height: int, width: int
) -> np.ndarray:
    """An (n, 4) box around each changed block of one frame and level that is due for a search.

    It is due if it lies beside a new cell, and enough has changed in the 3 × 3 blocks around that.
    """
    cells_per_block = BLOCK_PX * 2**level // CELL_PX
    counts = np.zeros((-(-height // BLOCK_PX), -(-width // BLOCK_PX)), np.int64)
    for _, y, x in cells:
        counts[y // cells_per_block, x // cells_per_block] += 1

    due = np.zeros(counts.shape, np.bool_)
    for new in np.flatnonzero(is_new):
        y, x = cells[new, 1] // cells_per_block, cells[new, 2] // cells_per_block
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
