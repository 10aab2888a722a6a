"""A grey picture at every halving of its size, and crops that make any drop look the same size."""

import numpy as np
import torch
from torch.nn import functional

from napari_droptrack.outlines import ellipses

CROP = 48  # px
CROP_REACH = 1.7  # half the crop's side, in semi-axes of its ellipse
SMALLEST_LEVEL = 14  # px


def crop_grid(size: int) -> np.ndarray:
    """Centres of size × size cells over a crop, in the frame of its ellipse."""
    return ((np.indices((size, size)).reshape(2, -1).T + 0.5) / size * 2 - 1) * CROP_REACH


def to_level(points: np.ndarray, level: int) -> np.ndarray:
    return (points + 0.5) / 2**level - 0.5


def from_level(points: np.ndarray, level: int) -> np.ndarray:
    return (points + 0.5) * 2**level - 0.5


class Pyramid:
    """Brightness is mapped to about 0..1, so exposure and bit depth do not matter."""

    def __init__(self, picture: np.ndarray) -> None:
        self.shape = picture.shape
        self.levels = [torch.from_numpy(np.array(picture, np.float32))]
        while max(self.levels[-1].shape) >= 2 * SMALLEST_LEVEL or len(self.levels) < 2:
            self.levels.append(_halve(self.levels[-1]))
        low, high = torch.aminmax(self.levels[1])  # halving has tamed hot pixels
        self.low, self.span = float(low), float(high - low) or 1.0
        for level in self.levels:
            level.sub_(self.low).div_(self.span)

    def sample(self, points: np.ndarray, level: int = 0) -> torch.Tensor:
        """Brightness at (n, k, 2) points, given in full-size pixels."""
        image = self.levels[level]
        unit = (points + 0.5) * (2 / 2**level / np.array(image.shape)).astype(np.float32) - 1
        grid = torch.from_numpy(unit[None, ..., ::-1].astype(np.float32))
        return functional.grid_sample(image[None, None], grid, "bilinear", "border", False)[0, 0]

    def crops(self, around: np.ndarray) -> torch.Tensor:
        """(n, 2, CROP, CROP): brightness, and where the picture exists, around each ellipse."""
        points = ellipses.from_unit(around, _CROP_GRID).astype(np.float32)
        spacing = around[:, 2] - ellipses.stretch(around) / 2 + np.log(2 * CROP_REACH / CROP)
        levels = np.clip(np.floor(spacing / np.log(2) + 0.6), 0, len(self.levels) - 1).astype(int)
        crops = torch.empty(len(around), 2, CROP * CROP)
        for level in np.unique(levels):
            crops[levels == level, 0] = self.sample(points[levels == level], level)
        y, x = points[..., 0] + 0.5, points[..., 1] + 0.5
        crops[:, 1] = torch.from_numpy(
            (y > 0) & (x > 0) & (y < self.shape[0]) & (x < self.shape[1])
        )
        return crops.reshape(-1, 2, CROP, CROP)


_CROP_GRID = crop_grid(CROP)


def _halve(image: torch.Tensor) -> torch.Tensor:
    if image.shape[0] % 2 or image.shape[1] % 2:
        padding = (0, image.shape[1] % 2, 0, image.shape[0] % 2)
        image = functional.pad(image[None], padding, "replicate")[0]
    rows = image[::2] + image[1::2]
    return (rows[:, ::2] + rows[:, 1::2]) / 4
