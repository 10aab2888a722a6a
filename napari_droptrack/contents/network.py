"""The counter: a network that classifies a droplet's crop by its number of cells or beads."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from napari_droptrack.contents.crops import GRID, HALF_SIDE_RADII, SIDE_PX
from napari_droptrack.segmentation.networks.architecture import convolution

MAX_COUNT = 6  # the last class, which stands for that many or more
_RINGS = 24  # a crop's radial profile is sampled on this many rings
_POINTS_PER_RING = 25
_INTERIOR_RADII = 0.7  # the noise is measured within this distance from the centre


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
        radii = np.linspace(0, HALF_SIDE_RADII, _RINGS)
        directions = np.exp(2j * np.pi * np.arange(_POINTS_PER_RING) / _POINTS_PER_RING)
        points = radii[:, None] / HALF_SIDE_RADII * directions
        self._ring_points = torch.tensor(np.stack([points.real, points.imag], axis=-1)).float()
        # This (rings, pixels) matrix interpolates a radial profile back to a crop.
        interpolation = [np.interp(np.abs(GRID).ravel(), radii, ring) for ring in np.eye(_RINGS)]
        self._rings_to_pixels = torch.tensor(np.array(interpolation)).float()
        self._distance = torch.tensor(np.abs(GRID)).float()
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def channels(self, crops: Tensor) -> Tensor:
        """The input planes: the crop, its residual at two gains, and the distance from the centre.

        The residual is the crop less its median radial profile. An empty drop looks the same all
        round, so what is left may be contents.
        """
        rings = functional.grid_sample(
            crops[None], self._ring_points[None], padding_mode="border", align_corners=False
        )
        profile = rings.squeeze(0).median(dim=2).values  # (crops, rings)
        residual = crops - (profile @ self._rings_to_pixels).view(-1, SIDE_PX, SIDE_PX)
        interior = residual[:, self._distance < _INTERIOR_RADII][:, ::3]
        noise = interior.abs().median(dim=1).values[:, None, None] + 0.004
        distance = self._distance.expand_as(crops)
        # asinh keeps a strong signal from swamping the weak ones.
        planes = [crops.asinh(), (6 * residual).asinh(), (0.4 * residual / noise).asinh(), distance]
        return torch.stack(planes, dim=-1).permute(0, 3, 1, 2)

    def forward(self, crops: Tensor) -> tuple[Tensor, Tensor]:
        """For (n, side, side) crops: each count's logit, and a coarse density map of contents."""
        features = self.body(self.channels(crops))
        density = functional.softplus(self.density(features)[:, 0] - 4)
        pooled = [features.amax((2, 3)), features.mean((2, 3)), density.sum((1, 2))[:, None]]
        return self.head(torch.cat(pooled, dim=1)), density
