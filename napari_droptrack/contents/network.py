"""The counter: a network that classifies a droplet's crop by its number of cells or beads."""

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor, nn
from torch.nn import functional

from napari_droptrack.contents.crops import GRID, residuals
from napari_droptrack.segmentation.networks.architecture import convolution
from napari_droptrack.support.compiling import contiguous

MAX_COUNT = 6  # the last class, which stands for that many or more
_INTERIOR_RADII = 0.7  # the noise is measured within this distance from the centre
_DISTANCE = np.abs(GRID).astype(np.float32)
_INTERIOR = np.flatnonzero(_DISTANCE < _INTERIOR_RADII)[::3]


def apply_symmetry(squares: Tensor, symmetry: int) -> Tensor:
    """Apply one of a square's eight symmetries. Bits 1 and 2 flip the axes, and 4 transposes."""
    squares = squares.flip([axis for axis in (1, 2) if symmetry & axis])
    return squares.mT if symmetry & 4 else squares


class Counter(nn.Module):
    """A small convolutional classifier. A density map, whose sum is a count, helps it to learn."""

    def __init__(self, blur_px: float = 0.0) -> None:
        super().__init__()
        self.blur_px = blur_px  # each crop is first blurred by so much
        self.body = nn.Sequential(
            convolution(4, 16, 2, 4),
            convolution(16, 24),
            convolution(24, 40, 2),
            convolution(40, 40),
            convolution(40, 40),
        )
        self.density = nn.Conv2d(40, 1, 1)
        self.head = nn.Sequential(
            nn.Linear(2 * 40 + 1, 48), nn.ReLU(), nn.Linear(48, MAX_COUNT + 1)
        )
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def channels(self, crops: Tensor) -> Tensor:
        """The input planes: the crop, its residual at two gains, and the distance from the centre.

        The residual is the crop less its radial profile, and so may show contents.
        """
        blurred = ndimage.gaussian_filter(crops.numpy(), (0, self.blur_px, self.blur_px))
        residual = residuals(contiguous(blurred, np.float32))
        interior = np.sort(np.abs(residual.reshape(len(crops), -1)[:, _INTERIOR]), axis=1)
        noise = interior[:, (len(_INTERIOR) - 1) // 2, None, None] + 0.004  # from the median
        planes = np.empty((*residual.shape, 4), np.float32)
        # asinh keeps a strong signal from swamping the weak ones.
        for plane, values in enumerate([blurred, 6 * residual, 0.4 / noise * residual]):
            planes[..., plane] = np.arcsinh(values)
        planes[..., 3] = _DISTANCE
        return torch.from_numpy(planes).permute(0, 3, 1, 2)

    def forward(self, crops: Tensor) -> tuple[Tensor, Tensor]:
        """For (n, side, side) crops: each count's logit, and a coarse density map of contents."""
        features = self.body(self.channels(crops))
        density = functional.softplus(self.density(features)[:, 0] - 4)
        pooled = [features.amax((2, 3)), features.mean((2, 3)), density.sum((1, 2))[:, None]]
        return self.head(torch.cat(pooled, dim=1)), density
