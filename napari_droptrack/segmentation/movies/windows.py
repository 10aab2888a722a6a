"""From changed cells to the few rectangles that the finder must search."""

from collections.abc import Iterable, Iterator

import numpy as np

from napari_droptrack.outlines import ellipses
from napari_droptrack.segmentation.movies.change import CELL
from napari_droptrack.segmentation.networks import finder_grid
from napari_droptrack.segmentation.networks.architecture import MULTIPLE
from napari_droptrack.segmentation.networks.finding import Window
from napari_droptrack.segmentation.pyramid import Pyramid
from napari_droptrack.support.compiling import compiled

BLOCK = 8  # px of a level; a window has one of context around the change
HALF_A_RIM = 5  # the cells that a level's smallest droplet changes; it doubles with each level
FIXED_COST = 16  # of a window, in blocks


class Ledger:
    """The change that each level has yet to search. It adds up, as when a droplet fades in."""

    def __init__(self, first: Pyramid) -> None:
        self._shapes = [level.shape for level in first.levels]
        self._owed = [np.zeros([-(-side // BLOCK) for side in s], int) for s in self._shapes]

    def windows(
        self, slot: int, changed: np.ndarray, levels: Iterable[int], suspects: np.ndarray
    ) -> Iterator[Window]:
        """Over the change at these levels, and over each suspect ellipse at its own."""
        cells = np.flatnonzero(changed)
        boxes = _boxes(suspects, len(self._shapes)) if len(suspects) else np.empty((0, 5), int)
        levels = set(levels) if len(cells) else set()
        for level in sorted(levels | set(boxes[:, 0].tolist())):
            own = cells if level in levels else cells[:0]
            wanted = _due(own, changed.shape[1], self._owed[level], level, boxes)
            height, width = self._shapes[level]
            for top, left, bottom, right in _merged(wanted).tolist():
                top, bottom = _span(BLOCK * top, BLOCK * bottom, height)
                left, right = _span(BLOCK * left, BLOCK * right, width)
                yield Window(slot, level, top, left, bottom, right)


def _boxes(drops: np.ndarray, depth: int) -> np.ndarray:
    """Rows of (level, top, left, bottom, right), in that level's blocks."""
    level = finder_grid.level_for(np.exp(drops[:, 2:3])).clip(max=depth - 1)
    reach = ellipses.half_sides(drops)
    corners = np.hstack([drops[:, :2] - reach, drops[:, :2] + reach]) / (BLOCK << level)
    return np.hstack([level, np.rint(corners).astype(int) + np.array([-1, -1, 1, 1])])


@compiled
def _due(
    cells: np.ndarray, width: int, owed: np.ndarray, level: int, boxes: np.ndarray
) -> np.ndarray:
    """Books the changed cells. Returns rectangles over the blocks that owe enough, now paid."""
    side = (BLOCK << level) // CELL
    for cell in cells:
        owed[cell // width // side, cell % width // side] += 1
    due = np.zeros(owed.shape, np.bool_)
    for cell in cells:
        y, x = cell // width // side, cell % width // side
        top, bottom = max(y - 1, 0), min(y + 2, owed.shape[0])
        left, right = max(x - 1, 0), min(x + 2, owed.shape[1])
        if level == 0 or owed[top:bottom, left:right].sum() >= HALF_A_RIM << level:
            for near_y in range(top, bottom):
                for near_x in range(left, right):
                    due[near_y, near_x] = owed[near_y, near_x] > 0
    wanted = np.empty((min(owed.size, 9 * len(cells)) + len(boxes), 4), np.int64)
    count = 0
    for y in range(owed.shape[0] if len(cells) else 0):
        for x in range(owed.shape[1]):
            if due[y, x]:
                owed[y, x] = 0
                for side, edge in enumerate((y - 1, x - 1, y + 2, x + 2)):
                    wanted[count, side] = edge
                count += 1
    for box in boxes:
        if box[0] == level:
            for side in range(4):
                wanted[count, side] = box[side + 1]
            count += 1
    return wanted[:count]


@compiled
def _merged(boxes: np.ndarray) -> np.ndarray:
    """Joins those that overlap, or that cost less as one. It works in place."""
    count = 0
    for index in range(len(boxes)):
        top, left, bottom, right = boxes[index]
        other = 0
        while other < count:
            y, x, end_y, end_x = boxes[other]
            apart = (bottom - top) * (right - left) + (end_y - y) * (end_x - x) + FIXED_COST
            as_one = (max(bottom, end_y) - min(top, y)) * (max(right, end_x) - min(left, x))
            if as_one <= apart or (y < bottom and top < end_y and x < right and left < end_x):
                top, left = min(top, y), min(left, x)
                bottom, right = max(bottom, end_y), max(right, end_x)
                count -= 1
                for side in range(4):
                    boxes[other, side] = boxes[count, side]
                other = 0
            else:
                other += 1
        for side, edge in enumerate((top, left, bottom, right)):
            boxes[count, side] = edge
        count += 1
    return boxes[:count]


def _span(start: int, stop: int, side: int) -> tuple[int, int]:
    """Grown to one of a few lengths, so that windows share batches."""
    start, stop = max(start, 0), min(stop, side)
    length = max(stop - start, 2 * MULTIPLE)
    length += -length % (MULTIPLE if length <= 4 * MULTIPLE else 2 * MULTIPLE)
    start = max(min((start + stop - length) // 2, side + BLOCK - 1 - length), 0) // BLOCK * BLOCK
    return start, min(start + length, side)
