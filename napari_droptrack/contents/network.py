"""The counter: from a droplet's crop to the odds that it holds 0, 1, 2, … things."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from napari_droptrack.contents.crops import GRID, REACH, SIDE
from napari_droptrack.segmentation.networks.architecture import convolution

MOST = 6  # stands for that many or more
_RINGS = 24
_RAYS = 25


class Counter(nn.Module):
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
        self.head = nn.Sequential(nn.Linear(2 * 40 + 1, 48), nn.ReLU(), nn.Linear(48, MOST + 1))
        radii = np.linspace(0, REACH, _RINGS)
        polar = radii[:, None] / REACH * np.exp(2j * np.pi * np.arange(_RAYS) / _RAYS)
        spreading = [np.interp(np.abs(GRID).ravel(), radii, ring) for ring in np.eye(_RINGS)]
        self._polar = torch.tensor(np.stack([polar.real, polar.imag], axis=-1)[None]).float()
        self._spreading = torch.tensor(np.array(spreading)).float()
        self._distance = torch.tensor(np.abs(GRID)).float()
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def channels(self, crops: Tensor) -> Tensor:
        """An empty drop looks the same all round, so what departs from that may be content."""
        rings = functional.grid_sample(
            crops[None], self._polar, padding_mode="border", align_corners=False
        )[0]
        residue = crops - (rings.median(dim=2).values @ self._spreading).view(-1, SIDE, SIDE)
        within = residue[:, self._distance < 0.7][:, ::3]
        noise = within.abs().median(dim=1).values[:, None, None] + 0.004
        distance = self._distance.expand_as(crops)
        planes = [crops.asinh(), (6 * residue).asinh(), (0.4 * residue / noise).asinh(), distance]
        return torch.stack(planes, dim=-1).permute(0, 3, 1, 2)

    def forward(self, crops: Tensor) -> tuple[Tensor, Tensor]:
        """Logits of each count, and the things per cell of a coarse grid."""
        features = self.body(self.channels(crops))
        density = functional.softplus(self.density(features)[:, 0] - 4)
        pooled = [features.amax((2, 3)), features.mean((2, 3)), density.sum((1, 2))[:, None]]
        return self.head(torch.cat(pooled, dim=1)), density
