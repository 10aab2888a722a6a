"""Segment a movie while running the finder only where something happens.

Key frames are searched in full. In the frames between, every droplet is still traced and refined
on that frame's own pixels, but new ones are sought only where the frame differs from the key
frame, and only at the scales in use. Change that no droplet explains is searched at all scales.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

import numpy as np
from scipy import ndimage

from napari_droptrack.outlines import ellipses
from napari_droptrack.segmentation import cells, pictures
from napari_droptrack.segmentation.finding import Window, everywhere
from napari_droptrack.segmentation.found import Found
from napari_droptrack.segmentation.networks import MULTIPLE, Segmenter
from napari_droptrack.segmentation.pyramid import Pyramid

KEY_INTERVAL = 128  # frames
BATCH_PIXELS, MOST_IN_BATCH = 7_000_000, 16
CELL_LEVEL, CELL = 2, 4  # change is judged on cells of 4 × 4 px
FAINTEST_CHANGE = 0.03  # of the range of brightness
MARGIN = 10  # px of context around a change, at each level
SURE = 0.6  # confidence at which a droplet keeps its scale in use


def segment(segmenter: Segmenter, greys: Iterable[np.ndarray]) -> Iterator[Found]:
    pyramids = map(Pyramid, greys)
    for first in pyramids:
        key = _KeyFrame(segmenter, first)
        yield key.found
        size = int(np.clip(BATCH_PIXELS // np.prod(first.shape), 1, MOST_IN_BATCH))
        following = islice(pyramids, KEY_INTERVAL)
        while batch := list(islice(following, size)):
            yield from key.follow(batch)


class _KeyFrame:
    def __init__(self, segmenter: Segmenter, pyramid: Pyramid) -> None:
        self.segmenter, self.pyramid = segmenter, pyramid
        proposals = pictures.propose(segmenter, [pyramid], [everywhere(pyramid)])
        ((self.found, self.drops),) = pictures.outline(segmenter, [pyramid], proposals)
        self.finest = len(pyramid.levels)
        self._note_scales(self.found, self.drops)

    def _note_scales(self, found: Found, drops: np.ndarray) -> None:
        for log_radius in drops[found.confidence > SURE, 2]:
            level = np.ceil((log_radius - np.log(0.9 * cells.RADII[1])) / np.log(2))
            self.finest = min(self.finest, max(int(level), 0))

    def follow(self, batch: Sequence[Pyramid]) -> Iterator[Found]:
        changes = [changed_cells(self.pyramid, pyramid) for pyramid in batch]
        levels = range(len(self.pyramid.levels))
        usual, finer = levels[self.finest :], levels[: self.finest]
        windows = [self._windows(change, usual) for change in changes]
        proposals = pictures.propose(self.segmenter, batch, windows)
        unexplained = [
            change & ~_covered(np.vstack([own[own[:, 5] > 0.5], self.drops]), change)
            for change, own in zip(changes, proposals, strict=True)
        ]
        windows = [self._windows(change, finer) for change in unexplained]
        more = pictures.propose(self.segmenter, batch, windows)
        merged = [self._with_key_drops(np.vstack(own)) for own in zip(proposals, more, strict=True)]
        for found, drops in pictures.outline(self.segmenter, batch, merged):
            self._note_scales(found, drops)
            yield found

    def _with_key_drops(self, proposals: np.ndarray) -> np.ndarray:
        """Drops at rest cause no change, so their places are always traced."""
        merged = np.vstack([proposals, self.drops])
        fresh_first = merged[:, 5] + (np.arange(len(merged)) < len(proposals))
        return merged[ellipses.distinct(merged[:, :5], fresh_first, 0.33)]

    def _windows(self, change: np.ndarray, levels: Sequence[int]) -> list[Window]:
        if not change.any():
            return []
        return list(chain(*(windows_over(change, n, self.pyramid.levels[n].shape) for n in levels)))


def changed_cells(key: Pyramid, pyramid: Pyramid) -> np.ndarray:
    """Where two pictures differ by more than noise and a change of lamp."""
    level = min(CELL_LEVEL, len(key.levels) - 1)
    before, after = (p.levels[level].numpy() * p.span + p.low for p in (key, pyramid))
    sample = np.s_[::4, ::4]
    gain = np.median(np.abs(after[sample])) / (np.median(np.abs(before[sample])) + 1e-30)
    difference = np.abs(after - (gain if 0.3 < gain < 3 else 1) * before)
    span = max(key.span, pyramid.span)
    # The quietest quarter gives the noise, even when most of the picture moves.
    noise = min(np.quantile(difference[sample], 0.25) / 0.32, 0.04 * span)
    return difference > max(5 * noise, FAINTEST_CHANGE * span)


def _covered(drops: np.ndarray, change: np.ndarray) -> np.ndarray:
    covered = np.zeros_like(change)
    reach = 1.3 * np.linalg.norm(ellipses.matrices(drops[:, :5]), axis=2) + 2 * CELL
    for top, left, bottom, right in np.hstack([drops[:, :2] - reach, drops[:, :2] + reach]) / CELL:
        covered[max(int(top), 0) : int(bottom) + 1, max(int(left), 0) : int(right) + 1] = True
    return covered


def windows_over(change: np.ndarray, level: int, shape: Sequence[int]) -> Iterator[Window]:
    """Few rectangles that hold all the changed cells, in the pixels of a level."""
    if min(shape) <= 3 * MULTIPLE:
        yield Window(level, 0, 0, *shape)
        return
    blocks = np.zeros([-(-side // MULTIPLE) for side in shape], bool)
    centres = (np.array(np.nonzero(change)) + 0.5) * CELL / 2**level
    last = np.array(blocks.shape)[:, None] - 1
    first_y, first_x = np.clip((centres - MARGIN) // MULTIPLE, 0, last).astype(int)
    last_y, last_x = np.clip((centres + MARGIN) // MULTIPLE, 0, last).astype(int)
    for y in (first_y, (first_y + last_y) // 2, last_y):
        blocks[y, first_x] = blocks[y, (first_x + last_x) // 2] = blocks[y, last_x] = True
    boxes = ndimage.find_objects(ndimage.label(blocks)[0])
    if sum(blocks[box].size + 6 for box in boxes) > 0.8 * blocks.size:
        boxes = [np.s_[0 : blocks.shape[0], 0 : blocks.shape[1]]]
    for rows, columns in boxes:
        bottom, right = min(rows.stop * MULTIPLE, shape[0]), min(columns.stop * MULTIPLE, shape[1])
        yield Window(level, rows.start * MULTIPLE, columns.start * MULTIPLE, bottom, right)
