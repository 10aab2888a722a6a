"""Run the finder over chosen windows of picture pyramids."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
import torch

from napari_droptrack.outlines import ellipses
from napari_droptrack.segmentation.networks import finder_grid
from napari_droptrack.segmentation.networks.architecture import MULTIPLE, Finder
from napari_droptrack.segmentation.pyramid import Pyramid, from_level
from napari_droptrack.support.columns import Columns
from napari_droptrack.support.devices import fast_precision, in_parallel

THRESHOLD = 0.27  # generous, since the tracer has the last word
SAME_PROPOSAL = 0.33  # mismatch of ellipses
TILE = 768  # px; tiles bound the memory that a large picture needs
OVERLAP = 48  # px
BATCH_PIXELS = 50_000
CALL_PIXELS = 10_000  # take as long as a call to the finder does by itself


class Window(NamedTuple):
    """A rectangle in the pixels of one level of one picture's pyramid."""

    slot: int  # which picture of a batch
    level: int
    top: int
    left: int
    bottom: int
    right: int


_Batch = tuple[tuple[int, int], list[Window]]


@dataclass
class Proposals(Columns):
    slot: np.ndarray
    ellipses: np.ndarray  # in full-size pixels
    score: np.ndarray

    @classmethod
    def none(cls) -> "Proposals":
        return cls(np.empty(0, int), np.empty((0, 5)), np.empty(0))

    def distinct(self) -> "Proposals":
        return self[ellipses.distinct(self.ellipses, self.score, SAME_PROPOSAL, self.slot)]

    def repeating(self, others: "Proposals") -> np.ndarray:
        """Whether each is much the same as one of the others."""
        both = Proposals.join([self, others])
        own, other = ellipses.alike(both.ellipses, SAME_PROPOSAL, both.slot)
        return np.bincount(own[other >= len(self)], minlength=len(both))[: len(self)] > 0


def everywhere(pyramid: Pyramid, slot: int = 0) -> list[Window]:
    return [Window(slot, level, 0, 0, *image.shape) for level, image in enumerate(pyramid.levels)]


def find(
    finder: Finder, pyramids: Sequence[Pyramid], windows: Iterable[Window], least: float = THRESHOLD
) -> Proposals:
    """The pictures are of one size."""
    device = next(finder.parameters()).device

    @torch.inference_mode()
    def propose(batch: _Batch) -> Proposals:
        sides, tiles = batch
        inputs = np.zeros((len(tiles), 2, *sides), np.float32)
        for canvas, (index, level, top, left, bottom, right) in zip(inputs, tiles, strict=True):
            pyramids[index].tile(level, slice(top, bottom), slice(left, right), canvas)
        with fast_precision(device):
            outputs = finder(torch.from_numpy(inputs).to(device))
        return _proposals(outputs.float().cpu().numpy(), np.array(tiles), pyramids[0], least)

    found = in_parallel(device, propose, list(_batches(windows)))
    return Proposals.join([Proposals.none(), *found]).distinct()


def _batches(windows: Iterable[Window]) -> Iterator[_Batch]:
    """Tiles that share a size, or that cost less padded than in a call of their own."""
    by_size = defaultdict(list)
    for tile in (tile for window in windows for tile in _tiles(window)):
        height, width = tile.bottom - tile.top, tile.right - tile.left
        by_size[height + -height % MULTIPLE, width + -width % MULTIPLE].append(tile)
    groups: dict[tuple[int, int], list[Window]] = {}
    for height, width in sorted(by_size, key=math.prod, reverse=True):
        tiles = by_size[height, width]
        roomy = [sides for sides in groups if sides[0] >= height and sides[1] >= width]
        if roomy and (math.prod(roomy[-1]) - height * width) * len(tiles) < CALL_PIXELS:
            groups[roomy[-1]] += tiles
        else:
            groups[height, width] = tiles
    for sides, tiles in groups.items():
        step = max(1, BATCH_PIXELS // math.prod(sides))
        for start in range(0, len(tiles), step):
            yield sides, tiles[start : start + step]


def _tiles(window: Window) -> Iterator[Window]:
    slot, level, top, left, bottom, right = window
    rows = range(top, max(bottom - OVERLAP, top + 1), TILE - OVERLAP)
    columns = range(left, max(right - OVERLAP, left + 1), TILE - OVERLAP)
    for y, x in product(rows, columns):
        yield Window(slot, level, y, x, min(y + TILE, bottom), min(x + TILE, right))


def _proposals(outputs: np.ndarray, tiles: np.ndarray, pyramid: Pyramid, least: float) -> Proposals:
    owner, found, scores = finder_grid.decode(outputs, least)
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
