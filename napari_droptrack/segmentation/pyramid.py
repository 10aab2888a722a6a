"""A grey picture at every halving of its size, and crops that make any drop look the same size."""

from collections.abc import Sequence

import numpy as np
import torch
from torch.nn import functional

from napari_droptrack.outlines import ellipses, geometry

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


class Pyramid:
    """What it hands out is scaled to about 0..1, so exposure and bit depth do not matter."""

    def __init__(self, picture: np.ndarray) -> None:
        self.shape = picture.shape
        self.levels = [np.require(picture, np.float32, ["C", "W"])]
        while max(self.levels[-1].shape) >= 2 * SMALLEST_LEVEL or len(self.levels) < 3:
            self.levels.append(_halve(self.levels[-1]))
        self.low = float(self.levels[1].min())  # halving has tamed hot pixels
        self.span = float(self.levels[1].max()) - self.low or 1.0

    def tile(self, level: int, rows: slice, columns: slice, out: np.ndarray) -> None:
        """Fill the corner of a zeroed (2, h, w) array with brightness, and where that exists."""
        pixels = self.levels[level][rows, columns]
        out[0, : len(pixels), : pixels.shape[1]] = (pixels - self.low) / self.span
        out[1, : len(pixels), : pixels.shape[1]] = 1

    def sample(self, y: np.ndarray, x: np.ndarray, level: int = 0) -> np.ndarray:
        """Brightness at (n, k) places, given in full-size pixels."""
        image = self.levels[level]
        grid = np.empty((1, *y.shape, 2), np.float32)
        for axis, (place, side) in enumerate(((x, image.shape[1]), (y, image.shape[0]))):
            grid[..., axis] = (place + 0.5) * (2 / 2**level / side) - 1
        inputs = torch.from_numpy(image)[None, None], torch.from_numpy(grid)
        sampled = functional.grid_sample(*inputs, "bilinear", "border", align_corners=False)
        return (sampled.numpy()[0, 0] - self.low) / self.span

    def at(self, points: np.ndarray) -> np.ndarray:
        """Brightness at (n, k, 2) points."""
        return self.sample(points[..., 0], points[..., 1])

    def rise_across(self, outlines: np.ndarray, reach: np.ndarray | float = 1.0) -> np.ndarray:
        """At each point of each outline: the brightness `reach` px outside, less that inside."""
        across = geometry.normals(outlines) * np.reshape(reach, (-1, 1, 1))
        return self.at(outlines + across) - self.at(outlines - across)


def crops(pyramids: Sequence[Pyramid], slot: np.ndarray, around: np.ndarray) -> torch.Tensor:
    """(n, 2, CROP, CROP): brightness, and where the picture exists, around each ellipse."""
    (height, width) = pyramids[0].shape
    depth = len(pyramids[0].levels)
    offsets = ellipses.matrices(around).astype(np.float32) @ _CROP_GRID
    y, x = (offsets[:, axis] + around[:, axis, None].astype(np.float32) for axis in (0, 1))
    spacing = around[:, 2] - ellipses.stretch(around) / 2 + np.log(2 * CROP_REACH / CROP)
    levels = np.clip(np.floor(spacing / np.log(2) + 0.6), 0, depth - 1).astype(int)
    cut = np.empty((len(around), 2, CROP * CROP), np.float32)
    for index, level in set(zip(slot.tolist(), levels.tolist(), strict=True)):
        own = (slot == index) & (levels == level)
        cut[own, 0] = pyramids[index].sample(y[own], x[own], level)
    cut[:, 1] = (y > -0.5) & (x > -0.5) & (y < height - 0.5) & (x < width - 0.5)
    return torch.from_numpy(cut.reshape(-1, 2, CROP, CROP))


_CROP_GRID = crop_grid(CROP).T.copy()


def _halve(image: np.ndarray) -> np.ndarray:
    if image.shape[0] % 2 or image.shape[1] % 2:
        image = np.pad(image, [(0, side % 2) for side in image.shape], "edge")
    rows = image[::2] + image[1::2]
    return (rows[:, ::2] + rows[:, 1::2]) * np.float32(0.25)
