"""A grey picture at every halving of its size, and crops that make any drop look the same size."""

from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np

from napari_droptrack.outlines import ellipses
from napari_droptrack.segmentation.colour import to_grey
from napari_droptrack.support.compiling import compiled, plain

CROP = 48  # px
CROP_REACH = 1.7  # half the crop's side, in semi-axes of its ellipse
SMALLEST_LEVEL = 14  # px


def crop_grid(size: int) -> np.ndarray:
    """Centres of size × size cells over a crop, in the frame of its ellipse."""
    cells = (np.indices((size, size)).reshape(2, -1).T + 0.5) / size
    return ((2 * cells - 1) * CROP_REACH).astype(np.float32)


def to_level(points: np.ndarray, level: int) -> np.ndarray:
    return (points + 0.5) / 2**level - 0.5


def from_level(points: np.ndarray, level: int | np.ndarray) -> np.ndarray:
    return (points + 0.5) * 2**level - 0.5


def values_at(image: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Of the pixel nearest to each (..., 2) point."""
    pixels = np.clip(points.round(), 0, np.array(image.shape) - 1).astype(int)
    return image[pixels[..., 0], pixels[..., 1]]


class Pyramid:
    """What it hands out is scaled to about 0..1, so exposure and bit depth do not matter."""

    def __init__(self, grey: np.ndarray) -> None:
        self.shape = grey.shape
        layout = _layout(*grey.shape)
        places = layout[1:].tolist()
        halved = np.empty(sum(height * width for _, height, width in places), np.float32)
        self.packed = (plain(grey, np.float32), halved, layout)  # for `level_of`
        _fill_levels(self.packed)
        self.levels = [
            self.packed[0],
            *(halved[at : at + h * w].reshape(h, w) for at, h, w in places),
        ]
        self.low = float(self.levels[1].min())  # halving has tamed hot pixels
        self.span = float(self.levels[1].max()) - self.low or 1.0

    @classmethod
    def of(cls, picture: np.ndarray, axis: np.ndarray | None = None) -> "Pyramid":
        """From a picture as it was read, with its colours mixed along this axis or the best."""
        return cls(to_grey(picture, axis))

    def tile(self, level: int, rows: slice, columns: slice, out: np.ndarray) -> None:
        """Fill the corner of a zeroed (2, h, w) array with brightness, and where that exists."""
        pixels = self.levels[level][rows, columns]
        out[0, : len(pixels), : pixels.shape[1]] = (pixels - self.low) / self.span
        out[1, : len(pixels), : pixels.shape[1]] = 1

    def at(self, points: np.ndarray) -> np.ndarray:
        """Brightness at (..., 2) points."""
        sampled = _sampled(self.levels[0], plain(points).reshape(-1, 2))
        return (sampled.reshape(points.shape[:-1]) - self.low) / self.span


Packed = tuple[np.ndarray, np.ndarray, np.ndarray]


@cache
def _layout(height: int, width: int) -> np.ndarray:
    """A row per level: where it starts among the halved pixels, its height and its width."""
    rows = [(0, height, width)]
    start = 0
    while max(height, width) >= 2 * SMALLEST_LEVEL or len(rows) < 3:
        height, width = -(-height // 2), -(-width // 2)
        rows.append((start, height, width))
        start += height * width
    return np.array(rows)


@compiled
def level_of(packed: Packed, level: int) -> np.ndarray:
    full, halved, layout = packed
    start, height, width = layout[level]
    return halved[start : start + height * width].reshape(height, width) if level else full


@compiled
def _fill_levels(packed: Packed) -> None:
    quarter = np.float32(0.25)
    for level in range(1, len(packed[2])):
        fine, coarse = level_of(packed, level - 1), level_of(packed, level)
        for y in range(len(coarse)):
            upper, lower = fine[2 * y], fine[min(2 * y + 1, len(fine) - 1)]
            row = coarse[y]
            row[-1] = 2 * quarter * (upper[-1] + lower[-1])  # stays if the width is odd
            for x in range(len(upper) // 2):
                left, right = np.uint64(2 * x), np.uint64(2 * x + 1)  # unsigned indices vectorise
                row[x] = quarter * (upper[left] + lower[left] + upper[right] + lower[right])


@compiled
def bilinear(image: np.ndarray, y: float, x: float) -> float:
    """Beyond the edge, the nearest pixel's value."""
    last_y, last_x = image.shape[0] - 1, image.shape[1] - 1
    y = min(y, last_y) if y > 0 else 0.0
    x = min(x, last_x) if x > 0 else 0.0
    top, left = np.uint64(int(y)), np.uint64(int(x))
    bottom, right = np.uint64(min(int(y) + 1, last_y)), np.uint64(min(int(x) + 1, last_x))
    upper = image[top, left] + (x - int(x)) * (image[top, right] - image[top, left])
    lower = image[bottom, left] + (x - int(x)) * (image[bottom, right] - image[bottom, left])
    return upper + (y - int(y)) * (lower - upper)


@compiled
def _sampled(image: np.ndarray, points: np.ndarray) -> np.ndarray:
    values = np.empty(len(points))
    for index in range(len(points)):
        values[index] = bilinear(image, points[index, 0], points[index, 1])
    return values


def by_picture(
    pyramids: Sequence[Pyramid], slot: np.ndarray
) -> Iterator[tuple[Pyramid, np.ndarray]]:
    """Each picture of a batch that has rows, and those rows."""
    for index in set(slot.tolist()):
        yield pyramids[index], np.flatnonzero(slot == index)


def crops(pyramids: Sequence[Pyramid], slot: np.ndarray, around: np.ndarray) -> np.ndarray:
    """(n, 2, CROP, CROP): brightness, and where the picture exists, around each ellipse."""
    spacing = around[:, 2] - ellipses.stretch(around) / 2 + np.log(2 * CROP_REACH / CROP)
    levels = np.floor(spacing / np.log(2) + 0.6).clip(0, len(pyramids[0].levels) - 1).astype(int)
    frames = plain(around[:, :2]), ellipses.matrices(around)
    cut = np.empty((len(around), 2, CROP * CROP), np.float32)
    for pyramid, rows in by_picture(pyramids, slot):
        _cut(pyramid.packed, pyramid.low, pyramid.span, rows, levels, *frames, _CROP_GRID, cut)
    return cut.reshape(-1, 2, CROP, CROP)


_CROP_GRID = plain(crop_grid(CROP))


@compiled
def _cut(
    packed: Packed,
    low: float,
    span: float,
    rows: np.ndarray,
    levels: np.ndarray,
    centres: np.ndarray,
    matrices: np.ndarray,
    grid: np.ndarray,
    out: np.ndarray,
) -> None:
    height, width = packed[0].shape
    for row in rows:
        image = level_of(packed, levels[row])
        scale = 0.5 ** levels[row]
        (yy, yx), (xy, xx) = matrices[row]
        for cell in range(len(grid)):
            y = centres[row, 0] + 0.5 + yy * grid[cell, 0] + yx * grid[cell, 1]  # from the corner
            x = centres[row, 1] + 0.5 + xy * grid[cell, 0] + xx * grid[cell, 1]
            out[row, 0, cell] = (bilinear(image, y * scale - 0.5, x * scale - 0.5) - low) / span
            out[row, 1, cell] = 0 < y < height and 0 < x < width
