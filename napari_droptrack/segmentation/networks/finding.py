"""Run the finder network over windows of picture pyramids, to propose an ellipse for each drop.

Ellipses are rows of (y, x, log radius, e1, e2). A `batch_index` says which picture a row is in.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
import torch

from napari_droptrack.outlines import ellipses
from napari_droptrack.outlines.ellipses import CENTRE, LOG_RADIUS
from napari_droptrack.segmentation.networks import finder_grid
from napari_droptrack.segmentation.networks.architecture import SIDE_MULTIPLE_PX, Finder, fill_input
from napari_droptrack.segmentation.pyramid import Pyramid, from_level
from napari_droptrack.support.columns import Columns
from napari_droptrack.support.devices import fast_precision, in_parallel

MIN_SCORE = 0.27  # this is generous, since the tracer rejects false proposals later
DUPLICATE_MISMATCH = 0.33  # proposals with a smaller `ellipses.mismatch` are of the same drop
TILE_PX = 768  # tiles bound the memory that a large picture needs
TILE_OVERLAP_PX = 48
PIXELS_PER_CALL = 50_000
CALL_OVERHEAD_PIXELS = 10_000  # a call's fixed cost equals that of this many pixels


class Window(NamedTuple):
    """A rectangle in the pixels of one level of one picture's pyramid."""

    batch_index: int
    level: int
    top: int
    left: int
    bottom: int
    right: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.bottom - self.top, self.right - self.left


class _Call(NamedTuple):
    """The tiles for one call to the finder, and the shape to which they are all padded."""

    shape: tuple[int, int]
    tiles: list[Window]


@dataclass
class Proposals(Columns):
    """Where the finder thinks that drops are, with a row for each."""

    batch_index: np.ndarray
    ellipses: np.ndarray  # in full-size pixels
    score: np.ndarray

    @classmethod
    def none(cls) -> "Proposals":
        return cls(np.empty(0, int), np.empty((0, 5)), np.empty(0))

    def distinct(self) -> "Proposals":
        """The best proposal for each drop, by non-maximum suppression."""
        best = ellipses.distinct(self.ellipses, self.score, DUPLICATE_MISMATCH, self.batch_index)
        return self[best]

    def duplicates(self, others: "Proposals", tolerance: float = DUPLICATE_MISMATCH) -> np.ndarray:
        """Whether each proposal is much the same as one of the others."""
        both = Proposals.join([self, others])
        first, second = ellipses.similar_pairs(both.ellipses, tolerance, both.batch_index)
        is_duplicate = np.zeros(len(both), bool)
        is_duplicate[first[second >= len(self)]] = True  # the rows of `others` come last
        return is_duplicate[: len(self)]


def full_windows(pyramid: Pyramid, batch_index: int = 0) -> list[Window]:
    """Windows that cover the whole picture at every level."""
    return [
        Window(batch_index, level, 0, 0, *image.shape) for level, image in enumerate(pyramid.levels)
    ]


def find(
    finder: Finder,
    pyramids: Sequence[Pyramid],
    windows: Iterable[Window],
    min_score: float = MIN_SCORE,
) -> Proposals:
    """One proposal for each drop in the windows. The pictures must be of one size."""
    device = next(finder.parameters()).device

    @torch.inference_mode()
    def propose(call: _Call) -> Proposals:
        inputs = np.zeros((len(call.tiles), 2, *call.shape), np.float32)
        for canvas, tile in zip(inputs, call.tiles, strict=True):
            rows, columns = slice(tile.top, tile.bottom), slice(tile.left, tile.right)
            pyramid = pyramids[tile.batch_index]
            fill_input(canvas, pyramid.turn.of(pyramid.tile(tile.level, rows, columns)))
        with fast_precision(device):
            outputs = finder(torch.from_numpy(inputs).to(device))
        return _decode_proposals(outputs.float().cpu().numpy(), call.tiles, pyramids, min_score)

    found = in_parallel(device, propose, list(_plan_calls(windows, pyramids)))
    return Proposals.join([Proposals.none(), *found]).distinct()


def _plan_calls(windows: Iterable[Window], pyramids: Sequence[Pyramid]) -> Iterator[_Call]:
    """Group tiles of one shape. Smaller ones join them if padding costs less than another call."""
    by_shape = defaultdict(list)
    for window in windows:
        for tile in _split_into_tiles(window):
            height, width = tile.shape[:: -1 if pyramids[tile.batch_index].turn.transposes else 1]
            by_shape[_padded(height), _padded(width)].append(tile)
    groups: dict[tuple[int, int], list[Window]] = {}
    for height, width in sorted(by_shape, key=math.prod, reverse=True):
        tiles = by_shape[height, width]
        larger = [shape for shape in groups if shape[0] >= height and shape[1] >= width]
        padding = (math.prod(larger[-1]) - height * width) * len(tiles) if larger else math.inf
        if padding < CALL_OVERHEAD_PIXELS:
            groups[larger[-1]] += tiles
        else:
            groups[height, width] = tiles
    for shape, tiles in groups.items():
        per_call = max(1, PIXELS_PER_CALL // math.prod(shape))
        for start in range(0, len(tiles), per_call):
            yield _Call(shape, tiles[start : start + per_call])


def _padded(side: int) -> int:
    return math.ceil(side / SIDE_MULTIPLE_PX) * SIDE_MULTIPLE_PX


def _split_into_tiles(window: Window) -> Iterator[Window]:
    """Split a large window into tiles that overlap."""
    batch_index, level, top, left, bottom, right = window
    rows = range(top, max(bottom - TILE_OVERLAP_PX, top + 1), TILE_PX - TILE_OVERLAP_PX)
    columns = range(left, max(right - TILE_OVERLAP_PX, left + 1), TILE_PX - TILE_OVERLAP_PX)
    for y, x in product(rows, columns):
        yield Window(batch_index, level, y, x, min(y + TILE_PX, bottom), min(x + TILE_PX, right))


def _decode_proposals(
    outputs: np.ndarray, tiles: list[Window], pyramids: Sequence[Pyramid], min_score: float
) -> Proposals:
    """Decode the finder's outputs for these tiles, into full-size pixels."""
    tile_index, found, scores = finder_grid.decode(outputs, min_score)
    for index in np.unique(tile_index).tolist():
        tile, rows = tiles[index], tile_index == index
        found[rows] = pyramids[tile.batch_index].turn.ellipses_back(found[rows], tile.shape)
    windows = np.array(tiles)[tile_index]  # the columns are the fields of `Window`
    batch_index, level = windows[:, 0], windows[:, 1]
    top_left, bottom_right = windows[:, 2:4], windows[:, 4:]
    found[:, CENTRE] += top_left
    # A drop that a tile cuts is left to a neighbouring tile or a coarser level, which see it whole.
    reach = 0.7 * np.exp(found[:, LOG_RADIUS, None])
    level_shapes = np.array([image.shape for image in pyramids[tiles[0].batch_index].levels])
    cut = (found[:, CENTRE] - reach < top_left) & (top_left > 0)
    cut |= (found[:, CENTRE] + reach > bottom_right) & (bottom_right < level_shapes[level])
    found[:, CENTRE] = from_level(found[:, CENTRE], level[:, None])
    found[:, LOG_RADIUS] += level * np.log(2)
    return Proposals(batch_index, found, scores)[~cut.any(axis=1)]
