"""An image pyramid: a grey picture at full size (level 0), and at every halving of that size.

Points are (y, x), with whole numbers at the centres of pixels. Compiled loops index with
`np.uint64`, which spares numba its check for negative indices and lets them vectorise.
"""

from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np

from napari_droptrack.segmentation.colour import to_grey
from napari_droptrack.support.compiling import compiled, contiguous

MIN_LEVELS = 3
MIN_LEVEL_SIDE_PX = 14  # further levels are added while their longer side would be this long

# A pyramid as compiled code takes it: level 0, the pixels of all other levels in one flat array,
# and the `_layout` of that array. Read it with `level_of`.
Packed = tuple[np.ndarray, np.ndarray, np.ndarray]


class Pyramid:
    """A grey picture at several scales. `levels` holds them, in the picture's own values.

    `tile` and `at` give brightness, which is (value - low) / span. That runs from about 0 to 1,
    so exposure and bit depth do not matter.
    """

    def __init__(self, grey: np.ndarray) -> None:
        self.shape = grey.shape
        layout = _layout(*grey.shape)
        halved_size = sum(height * width for _, height, width in layout[1:].tolist())
        halved = np.empty(halved_size, np.float32)
        self.packed: Packed = (contiguous(grey, np.float32), halved, layout)
        _fill_levels(self.packed)
        self.levels = [level_of(self.packed, level) for level in range(len(layout))]
        self.low = float(self.levels[1].min())  # level 1 is less sensitive to single pixels
        high = float(self.levels[1].max())
        self.span = 1.0 if high == self.low else high - self.low

    @classmethod
    def of(cls, picture: np.ndarray, axis: np.ndarray | None = None) -> "Pyramid":
        """The pyramid of a picture as it was read. `axis` mixes its colours, as in `to_grey`."""
        return cls(to_grey(picture, axis))

    def tile(self, level: int, rows: slice, columns: slice, out: np.ndarray) -> None:
        """Write a rectangle of one level into the top left of a zeroed (2, h, w) array.

        The first channel gets the brightness, and the second gets 1 where the picture exists.
        """
        pixels = self.levels[level][rows, columns]
        height, width = pixels.shape
        out[0, :height, :width] = (pixels - self.low) / self.span
        out[1, :height, :width] = 1

    def at(self, points: np.ndarray) -> np.ndarray:
        """The brightness at (..., 2) points, by bilinear interpolation."""
        values = _bilinear_at(self.levels[0], contiguous(points).reshape(-1, 2))
        return (values.reshape(points.shape[:-1]) - self.low) / self.span


def level_shapes(shape: tuple[int, ...]) -> list[list[int]]:
    """The height and width of each level of a picture's pyramid."""
    return _layout(*shape)[:, 1:].tolist()


def to_level(points: np.ndarray, level: int) -> np.ndarray:
    """Convert full-size pixel coordinates to those of a level."""
    return (points + 0.5) / 2**level - 0.5


def from_level(points: np.ndarray, level: int | np.ndarray) -> np.ndarray:
    """Convert a level's pixel coordinates to full-size ones."""
    return (points + 0.5) * 2**level - 0.5


def values_at(image: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The value of the pixel nearest to each (..., 2) point."""
    pixels = np.clip(points.round(), 0, np.array(image.shape) - 1).astype(int)
    return image[pixels[..., 0], pixels[..., 1]]


def by_picture(
    pyramids: Sequence[Pyramid], batch_index: np.ndarray
) -> Iterator[tuple[Pyramid, np.ndarray]]:
    """Group rows by their index into a batch of pictures. Yields each picture with its rows."""
    for index in set(batch_index.tolist()):
        yield pyramids[index], np.flatnonzero(batch_index == index)


@compiled
def level_of(packed: Packed, level: int) -> np.ndarray:
    """One level's pixels, as a view."""
    full, halved, layout = packed
    if level == 0:
        return full
    start, height, width = layout[level]
    return halved[start : start + height * width].reshape(height, width)


@compiled
def box_of_level(
    grey: np.ndarray, level: int, low: np.ndarray, high: np.ndarray
) -> tuple[np.ndarray, int, int]:
    """The part of a level that spans two (y, x) in its pixels, made from the full-size picture.

    That spares making the whole pyramid. It is cut at the picture's edge, and its first row and
    column are returned with it.
    """
    scale = 1 << level
    height, width = grey.shape
    top, left = max(int(low[0]), 0), max(int(low[1]), 0)
    bottom = min(int(high[0]) + 2, -(-height // scale))
    right = min(int(high[1]) + 2, -(-width // scale))
    box = np.zeros((bottom - top, right - left), np.float32)
    sums = np.empty(scale * box.shape[1], np.float32)  # over a row of the level, for each column
    for y in range(len(box)):
        sums[:] = 0
        for row in range((top + y) * scale, (top + y + 1) * scale):
            line = grey[min(row, height - 1), left * scale : right * scale]
            for x in range(len(line)):
                sums[x] += np.float32(line[x])
            sums[len(line) :] = sums[len(line) - 1]
        means, share = box[y], np.float32(1 / scale**2)
        for column in range(scale):
            for x in range(len(means)):
                means[x] += share * sums[np.uint64(x * scale + column)]
    return box, top, left


@compiled
def bilinear(image: np.ndarray, y: float, x: float) -> float:
    """Bilinear interpolation at one point. Beyond the edge it gives the nearest pixel's value."""
    last_y, last_x = image.shape[0] - 1, image.shape[1] - 1
    # Written this way, the clipping also turns NaN into 0, so no index can leave the image.
    y = min(y, last_y) if y > 0 else 0.0
    x = min(x, last_x) if x > 0 else 0.0
    top, left = np.uint64(int(y)), np.uint64(int(x))
    bottom, right = np.uint64(min(int(y) + 1, last_y)), np.uint64(min(int(x) + 1, last_x))
    y_fraction, x_fraction = y - int(y), x - int(x)
    # The conversions keep a camera's unsigned integers from wrapping around.
    top_left, bottom_left = np.float64(image[top, left]), np.float64(image[bottom, left])
    upper = top_left + x_fraction * (image[top, right] - top_left)
    lower = bottom_left + x_fraction * (image[bottom, right] - bottom_left)
    return upper + y_fraction * (lower - upper)


@compiled
def _bilinear_at(image: np.ndarray, points: np.ndarray) -> np.ndarray:
    values = np.empty(len(points))
    for index in range(len(points)):
        values[index] = bilinear(image, points[index, 0], points[index, 1])
    return values


@cache
def _layout(height: int, width: int) -> np.ndarray:
    """A row per level: where it starts in the flat array of pixels, its height and its width."""
    rows = [(0, height, width)]  # level 0 is not in the flat array, so its start is unused
    start = 0
    while max(height, width) >= 2 * MIN_LEVEL_SIDE_PX or len(rows) < MIN_LEVELS:
        height, width = (height + 1) // 2, (width + 1) // 2
        rows.append((start, height, width))
        start += height * width
    return np.array(rows)


@compiled
def _fill_levels(packed: Packed) -> None:
    """Fill in the levels after level 0. Each pixel is the mean of 2 × 2 of the level before.

    Where that level's height or width is odd, its last row or column counts twice.
    """
    quarter = np.float32(0.25)
    _, _, layout = packed
    for level in range(1, len(layout)):
        fine, coarse = level_of(packed, level - 1), level_of(packed, level)
        for y in range(len(coarse)):
            upper, lower = fine[2 * y], fine[min(2 * y + 1, len(fine) - 1)]
            row = coarse[y]
            row[-1] = 2 * quarter * (upper[-1] + lower[-1])  # overwritten if the width is even
            for x in range(len(upper) // 2):
                left, right = np.uint64(2 * x), np.uint64(2 * x + 1)
                row[x] = quarter * (upper[left] + lower[left] + upper[right] + lower[right])
