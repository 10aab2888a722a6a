"""Run the finder over chosen windows of picture pyramids."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
import torch

from napari_droptrack.outlines import ellipses
from napari_droptrack.segmentation import finder_grid
from napari_droptrack.segmentation.networks import MULTIPLE, Finder
from napari_droptrack.segmentation.pyramid import Pyramid, from_level
from napari_droptrack.support.columns import Columns
from napari_droptrack.support.devices import fast_precision

THRESHOLD = 0.27  # generous, since the tracer has the last word
SAME_PROPOSAL = 0.33  # mismatch of ellipses
TILE = 768  # px; tiles bound the memory that a large picture needs
OVERLAP = 48  # px
BATCH_PIXELS = 200_000


class Window(NamedTuple):
    """A rectangle in the pixels of one level of one picture's pyramid."""

    slot: int  # which picture of a batch
    level: int
    top: int
    left: int
    bottom: int
    right: int


@dataclass
class Proposals(Columns):
    slot: np.ndarray
    ellipses: np.ndarray  # in full-size pixels
    score: np.ndarray

    def distinct(self) -> "Proposals":
        return self[ellipses.distinct(self.ellipses, self.score, SAME_PROPOSAL, self.slot)]

    def completed(self, spares: "Proposals") -> "Proposals":
        """These, and those of `spares` that none of these repeats."""
        both = Proposals.join([self, spares])
        rank = both.score + (np.arange(len(both)) < len(self))
        return both[ellipses.distinct(both.ellipses, rank, SAME_PROPOSAL, both.slot)]


def everywhere(pyramid: Pyramid) -> list[Window]:
    return [Window(0, level, 0, 0, *image.shape) for level, image in enumerate(pyramid.levels)]


@torch.no_grad()
def find(finder: Finder, pyramids: Sequence[Pyramid], windows: Iterable[Window]) -> Proposals:
    by_size = defaultdict(list)
    for tile in (tile for window in windows for tile in _tiles(window)):
        sides = (tile.bottom - tile.top, tile.right - tile.left)
        by_size[tuple(side + -side % MULTIPLE for side in sides)].append(tile)
    found = [Proposals(np.empty(0, int), np.empty((0, 5)), np.empty(0))]
    device = next(finder.parameters()).device
    for (height, width), tiles in by_size.items():
        step = max(1, BATCH_PIXELS // (height * width))
        for batch in (tiles[start : start + step] for start in range(0, len(tiles), step)):
            inputs = np.zeros((len(batch), 2, height, width), np.float32)
            for canvas, (index, level, top, left, bottom, right) in zip(inputs, batch, strict=True):
                pyramids[index].tile(level, slice(top, bottom), slice(left, right), canvas)
            with fast_precision(device):
                outputs = finder(torch.from_numpy(inputs).to(device))
            found.append(_proposals(outputs.float().cpu().numpy(), np.array(batch), pyramids[0]))
    return Proposals.join(found).distinct()


def _tiles(window: Window) -> Iterator[Window]:
    slot, level, top, left, bottom, right = window
    rows = range(top, max(bottom - OVERLAP, top + 1), TILE - OVERLAP)
    columns = range(left, max(right - OVERLAP, left + 1), TILE - OVERLAP)
    for y, x in product(rows, columns):
        yield Window(slot, level, y, x, min(y + TILE, bottom), min(x + TILE, right))


def _proposals(outputs: np.ndarray, tiles: np.ndarray, pyramid: Pyramid) -> Proposals:
    owner, found, scores = finder_grid.decode(outputs, THRESHOLD)
    slot, level, low, high = (tiles[owner, part] for part in (0, 1, np.s_[2:4], np.s_[4:]))
    found[:, :2] += low
    # A drop that a tile cuts is seen whole by a neighbouring tile or a coarser level.
    reach = 0.7 * np.exp(found[:, 2:3])
    sizes = np.array([own.shape for own in pyramid.levels])
    cut = (found[:, :2] - reach < low) & (low > 0)
    cut |= (found[:, :2] + reach > high) & (high < sizes[level])
    found[:, :2] = from_level(found[:, :2], level[:, None])
    found[:, 2] += level * np.log(2)
    return Proposals(slot, found, scores)[~cut.any(axis=1)]
