"""Run the finder over chosen windows of picture pyramids."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
import torch

from napari_droptrack.outlines import ellipses
from napari_droptrack.segmentation import cells
from napari_droptrack.segmentation.networks import MULTIPLE, Finder
from napari_droptrack.segmentation.pyramid import Pyramid, from_level

THRESHOLD = 0.2  # generous, since the tracer has the last word
TILE, OVERLAP = 768, 48  # px; tiles bound the memory that a large picture needs
BATCH_PIXELS = 400_000


class Window(NamedTuple):
    """A rectangle in the pixels of one pyramid level."""

    level: int
    top: int
    left: int
    bottom: int
    right: int


def everywhere(pyramid: Pyramid) -> list[Window]:
    return [Window(level, 0, 0, *image.shape) for level, image in enumerate(pyramid.levels)]


def find(
    finder: Finder, pyramids: Sequence[Pyramid], windows: Sequence[Sequence[Window]]
) -> list[np.ndarray]:
    """Per picture, rows of a proposed ellipse (in full-size pixels) followed by its score."""
    by_size = defaultdict(list)
    for index, own in enumerate(windows):
        for tile in (tile for window in own for tile in _tiles(window)):
            sides = (tile.bottom - tile.top, tile.right - tile.left)
            by_size[tuple(side + -side % MULTIPLE for side in sides)].append((index, tile))
    found: list[list[np.ndarray]] = [[np.empty((0, 6))] for _ in pyramids]
    device = next(finder.parameters()).device
    for (height, width), jobs in by_size.items():
        step = max(1, BATCH_PIXELS // (height * width))
        for batch in (jobs[start : start + step] for start in range(0, len(jobs), step)):
            inputs = torch.zeros(len(batch), 2, height, width)
            for slot, (index, tile) in zip(inputs.numpy(), batch, strict=True):
                image = pyramids[index].levels[tile.level].numpy()
                pixels = image[tile.top : tile.bottom, tile.left : tile.right]
                slot[0, : len(pixels), : pixels.shape[1]] = pixels
                slot[1, : len(pixels), : pixels.shape[1]] = 1
            outputs = finder(inputs.to(device)).float().cpu().numpy()
            for output, (index, tile) in zip(outputs, batch, strict=True):
                found[index].append(_proposals(output, tile, pyramids[index]))
    merged = [np.concatenate(own) for own in found]
    return [rows[ellipses.distinct(rows[:, :5], rows[:, 5], 0.33)] for rows in merged]


def _tiles(window: Window) -> Iterator[Window]:
    level, top, left, bottom, right = window
    rows = range(top, max(bottom - OVERLAP, top + 1), TILE - OVERLAP)
    columns = range(left, max(right - OVERLAP, left + 1), TILE - OVERLAP)
    for y, x in product(rows, columns):
        yield Window(level, y, x, min(y + TILE, bottom), min(x + TILE, right))


def _proposals(output: np.ndarray, tile: Window, pyramid: Pyramid) -> np.ndarray:
    found, scores = cells.decode(output, THRESHOLD)
    if len(found) == 0:
        return np.empty((0, 6))
    found[:, :2] += [tile.top, tile.left]
    # A drop that a tile cuts is seen whole by a neighbouring tile or a coarser level.
    low, high = np.array(tile[1:3]), np.array(tile[3:])
    reach = 0.7 * np.exp(found[:, 2:3])
    cut = (found[:, :2] - reach < low) & (low > 0)
    cut |= (found[:, :2] + reach > high) & (high < pyramid.levels[tile.level].shape)
    found[:, :2] = from_level(found[:, :2], tile.level)
    found[:, 2] += tile.level * np.log(2)
    return np.column_stack([found, scores])[~cut.any(axis=1)]
