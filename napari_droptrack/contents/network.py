"""The counter: a network that classifies a droplet's crop by its number of cells or beads."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from napari_droptrack.contents.crops import GRID, HALF_SIDE_RADII, SIDE_PX
from napari_droptrack.segmentation.networks.architecture import convolution

MAX_COUNT = 6  # the last class, which stands for that many or more
_RINGS = 24
_RAYS = 25


class Counter(nn.Module):
    """A small convolutional classifier. A density map, whose sum is a count, helps it to learn."""

    def __init__(self) -> None:
        super().__init__()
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
        # `_polar` samples a crop on rings. `_spreading` interpolates ring values back to pixels.
        radii = np.linspace(0, HALF_SIDE_RADII, _RINGS)
        polar = radii[:, None] / HALF_SIDE_RADII * np.exp(2j * np.pi * np.arange(_RAYS) / _RAYS)
        spreading = [np.interp(np.abs(GRID).ravel(), radii, ring) for ring in np.eye(_RINGS)]
        self._polar = torch.tensor(np.stack([polar.real, polar.imag], axis=-1)[None]).float()
        self._spreading = torch.tensor(np.array(spreading)).float()
        self._distance = torch.tensor(np.abs(GRID)).float()
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def channels(self, crops: Tensor) -> Tensor:
        """The input planes: the crop, its residual at two gains, and the distance from the centre.

        The residual is the crop less its median radial profile. An empty drop looks the same all
        round, so what is left may be contents.
        """
        rings = functional.grid_sample(
            crops[None], self._polar, padding_mode="border", align_corners=False
        )[0]
        profile = rings.median(dim=2).values
        residual = crops - (profile @ self._spreading).view(-1, SIDE_PX, SIDE_PX)
        interior = residual[:, self._distance < 0.7][:, ::3]
        noise = interior.abs().median(dim=1).values[:, None, None] + 0.004
        distance = self._distance.expand_as(crops)
        planes = [crops.asinh(), (6 * residual).asinh(), (0.4 * residual / noise).asinh(), distance]
        return torch.stack(planes, dim=-1).permute(0, 3, 1, 2)

    def forward(self, crops: Tensor) -> tuple[Tensor, Tensor]:
        """The logits of each count, and the density of contents on a coarse grid."""
        features = self.body(self.channels(crops))
        density = functional.softplus(self.density(features)[:, 0] - 4)
        pooled = [features.amax((2, 3)), features.mean((2, 3)), density.sum((1, 2))[:, None]]
        return self.head(torch.cat(pooled, dim=1)), density
