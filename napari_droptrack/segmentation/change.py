"""Where a frame differs from what is already known, judged on cells of 4 × 4 px."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from napari_droptrack.outlines import ellipses
from napari_droptrack.segmentation.finding import Window
from napari_droptrack.segmentation.networks import MULTIPLE
from napari_droptrack.segmentation.pyramid import Pyramid

LEVEL = 2
CELL = 4
FAINTEST = 0.04  # of the range of brightness
MARGIN = 7  # px of context around a change, at each level

Box = tuple[slice, slice]
_RING = np.array([(y, x) for y in range(-2, 3) for x in range(-2, 3) if 2 in (abs(y), abs(x))]).T[
    ..., None
]


class Change(NamedTuple):
    relit: np.ndarray  # the frame under the reference's lamp
    difference: np.ndarray  # from the reference
    threshold: float
    cells: np.ndarray  # where it passes the threshold

    def unexplained(self, drops: np.ndarray) -> np.ndarray:
        """The change away from these ellipses, and any detail in or beside them."""
        rest = self.cells & clear_of(drops, self.cells.shape)
        for box, core in zip(boxes(drops), boxes(drops, 0.4), strict=True):
            whole = all(
                0 < part.start < part.stop < side
                for part, side in zip(box, rest.shape, strict=True)
            )
            if whole and np.ptp(self.difference[core]) > 5 * self.threshold:
                rest[core] = self.cells[core]
        # A spot, such as a cell or a satellite, stands out from all around it. A rim does not.
        y, x = np.divmod(np.flatnonzero(self.cells), rest.shape[1])
        ring = (y + _RING[0]).clip(0, len(rest) - 1), (x + _RING[1]).clip(0, rest.shape[1] - 1)
        around = self.difference[ring]
        standing_out = np.abs(self.difference[y, x] - around.mean(axis=0))
        rest[y, x] |= standing_out > 2 * np.ptp(around, axis=0) + 1.5 * self.threshold
        return rest


class Reference:
    """A picture whose droplets are all known."""

    def __init__(self, key: Pyramid) -> None:
        self._cells = key.levels[LEVEL].copy()
        self._span = key.span
        self._shimmer = _shimmer(self._cells)

    def compare(self, pyramid: Pyramid) -> Change:
        """Noise, shake and a change of lamp do not count."""
        now = pyramid.levels[LEVEL]
        sample = np.s_[::5, ::5]
        before, after = (_quantile(np.abs(cells[sample]), 0.5) for cells in (self._cells, now))
        gain = before / after if 0.3 * after < before < 3 * after else 1
        relit = now * gain
        difference = relit - self._cells
        size = np.abs(difference)
        span = max(self._span, gain * pyramid.span)
        # The quietest quarter gives the noise, even when most of the picture moves.
        noise = min(_quantile(size[sample], 0.25) / 0.32, 0.03 * span)
        threshold = max(5 * noise, FAINTEST * span)
        size -= self._shimmer
        cells = size > threshold
        company = np.zeros_like(cells)  # a lone, weak cell is the flicker of compression
        company[1:] |= cells[:-1]
        company[:-1] |= cells[1:]
        company[:, 1:] |= cells[:, :-1]
        company[:, :-1] |= cells[:, 1:]
        return Change(relit, difference, threshold, cells & company | (size > 2 * threshold))

    def learn(self, lessons: Iterable[tuple[Change, np.ndarray]]) -> None:
        """Take each frame's cells where its mask says."""
        for change, where in lessons:
            np.copyto(self._cells, change.relit, where=where)
        self._shimmer = _shimmer(self._cells)


def _shimmer(cells: np.ndarray) -> np.ndarray:
    """How much each cell changes when the camera shakes by about a pixel."""
    around = np.pad(cells, 1, "edge")
    beside = [around[:-2, 1:-1], around[2:, 1:-1], around[1:-1, :-2], around[1:-1, 2:], cells]
    return 0.3 * np.ptp(beside, axis=0)


def _quantile(values: np.ndarray, share: float) -> float:
    rank = int(share * values.size)
    return float(np.partition(values, rank, axis=None)[rank])


def boxes(drops: np.ndarray, growth: float = 1.0, margin: float = 0.0) -> list[Box]:
    """The cells around each ellipse."""
    reach = growth * np.linalg.norm(ellipses.matrices(drops), axis=2) + margin
    corners = (np.hstack([drops[:, :2] - reach, drops[:, :2] + reach]) / CELL).clip(0).astype(int)
    return [
        np.s_[top : bottom + 1, left : right + 1] for top, left, bottom, right in corners.tolist()
    ]


def clear_of(drops: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The cells that none of these ellipses comes near."""
    clear = np.ones(shape, bool)
    for box in boxes(drops, 1.1, CELL):
        clear[box] = False
    return clear


def windows_over(
    change: np.ndarray, slot: int, pyramid: Pyramid, levels: Iterable[int]
) -> Iterator[Window]:
    """At each level, few rectangles that hold all the changed cells."""
    centres = (np.array(np.divmod(np.flatnonzero(change), change.shape[1])) + 0.5) * CELL
    for level in levels:
        # Half the rim of a level's smallest drop changes about this many cells.
        if centres.shape[1] >= (5 * 2**level if level else 1):
            for top, bottom, left, right in _rectangles(
                centres / 2**level, pyramid.levels[level].shape
            ):
                yield Window(slot, level, top, left, bottom, right)


def _rectangles(centres: np.ndarray, shape: tuple[int, ...]) -> Iterator[tuple[int, ...]]:
    half = MULTIPLE // 2
    blocks = np.zeros([-(-side // half) for side in shape], bool)
    last = np.array(blocks.shape)[:, None] - 1
    ends = ((centres + np.array([-MARGIN, 0, MARGIN])[:, None, None]) / half).astype(int)
    ends = np.minimum(np.maximum(ends, 0), last)
    blocks[ends[:, None, 0], ends[:, 1]] = True
    found = ndimage.find_objects(ndimage.label(blocks)[0])
    around_all = tuple(
        slice(int(a.min()), int(b.max()) + 1) for a, b in zip(ends[0], ends[2], strict=True)
    )
    # Each window has a fixed cost.
    if sum(blocks[box].size + 8 for box in found) > 0.8 * blocks[around_all].size:
        found = [around_all]
    for y, x in found:
        yield (
            *_span(y.start * half, y.stop * half, shape[0]),
            *_span(x.start * half, x.stop * half, shape[1]),
        )


def _span(start: int, stop: int, side: int) -> tuple[int, int]:
    """Grown to one of a few lengths, so that windows share batches."""
    length = max(stop - start, 2 * MULTIPLE)
    length += -length % (MULTIPLE if length <= 4 * MULTIPLE else 2 * MULTIPLE)
    start = max(min((start + stop - length) // 2, side - length), 0)
    return start, min(start + length, side)
