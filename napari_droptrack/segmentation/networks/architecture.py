"""The two networks. The finder proposes ellipses; the tracer outlines and judges each one.

Both take two channels: brightness, and 1 where the picture exists.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import fuse_conv_bn_eval

STRIDE = 4  # px per cell of the finder's output
MULTIPLE = 16  # the finder's input sides are multiples of this
FIELD = 24  # cells per side of the tracer's output


def convolution(inputs: int, outputs: int, stride: int = 1, kernel: int = 3) -> nn.Sequential:
    layer = nn.Conv2d(inputs, outputs, kernel, stride, (kernel - 1) // 2, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class _Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.body = nn.Sequential(convolution(width, width), convolution(width, width))

    def forward(self, x: Tensor) -> Tensor:
        return x + self.body(x)


class _Merge(nn.Module):
    """Carry coarse features up into the finer ones."""

    def __init__(self, coarse: int, fine: int) -> None:
        super().__init__()
        self.narrow = nn.Conv2d(coarse, fine, 1)
        self.mix = convolution(fine, fine)

    def forward(self, coarse: Tensor, fine: Tensor) -> Tensor:
        return self.mix(fine + functional.interpolate(self.narrow(coarse), scale_factor=2.0))


def _channels(brightness: Tensor, exists: Tensor) -> Tensor:
    size = brightness.abs()
    compressed = (size + (size * size + 1).sqrt()).log().copysign(brightness)  # a faster asinh
    stacked = torch.stack([(compressed * exists)[:, 0], exists[:, 0]], dim=-1)
    return stacked.permute(0, 3, 1, 2)  # channels-last in memory, which is faster on a CPU


def _local_mean(values: Tensor, exists: Tensor) -> Tensor:
    sums = functional.avg_pool2d(torch.cat([values * exists, exists], dim=1), 8)
    sums = functional.avg_pool2d(functional.pad(sums, (2, 2, 2, 2)), 5, 1)
    mean = sums[:, :1] / (sums[:, 1:] + 1e-6)
    return functional.interpolate(mean, scale_factor=8.0, mode="bilinear")


class Finder(nn.Module):
    """Per cell: the logit that a drop is centred near, and that drop's ellipse."""

    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(
            convolution(2, 16, 2, 4), convolution(16, 32, 2, 4), convolution(32, 32)
        )
        self.middle = nn.Sequential(convolution(32, 64, 2), _Residual(64))
        self.coarse = nn.Sequential(convolution(64, 80, 2), _Residual(80))
        self.to_middle = _Merge(80, 64)
        self.to_fine = _Merge(64, 32)
        self.head = nn.Sequential(convolution(32, 32), nn.Conv2d(32, 6, 1))

    def forward(self, tiles: Tensor) -> Tensor:
        brightness = tiles[:, :1]
        exists = tiles[:, 1:]
        detail = brightness - _local_mean(brightness, exists)
        fine = self.fine(_channels(detail / (_local_mean(detail.abs(), exists) + 0.015), exists))
        middle = self.middle(fine)
        return self.head(self.to_fine(self.to_middle(self.coarse(middle), middle), fine))


class Tracer(nn.Module):
    """Per crop: the depth inside the central drop, and logits of (is a drop, has a dark edge)."""

    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(convolution(2, 16, 2, 4), convolution(16, 16))
        self.middle = nn.Sequential(convolution(16, 32, 2), convolution(32, 32))
        self.coarse = nn.Sequential(convolution(32, 64, 2), _Residual(64))
        self.whole = nn.Sequential(
            convolution(64, 64, 2), nn.Flatten(), nn.Linear(64 * 9, 128), nn.ReLU()
        )
        self.advice = nn.Linear(128, 16 * 36)
        self.verdict = nn.Linear(128, 2)
        self.to_middle = _Merge(64 + 16, 32)
        self.to_fine = _Merge(32, 16)
        self.depth = nn.Conv2d(16, 1, 3, padding=1)
        self.snaps = True  # whether its outlines go on to the steepest edge

    @staticmethod
    def prepared(crops: Tensor) -> Tensor:
        brightness = crops[:, :1]
        exists = crops[:, 1:]
        weight = exists / (exists.sum((2, 3), keepdim=True) + 1e-6)
        detail = brightness - (brightness * weight).sum((2, 3), keepdim=True)
        spread = (detail.abs() * weight).sum((2, 3), keepdim=True)
        return _channels(detail / (spread + 0.01), exists)

    def forward(self, crops: Tensor) -> tuple[Tensor, Tensor]:
        fine = self.fine(self.prepared(crops))
        middle = self.middle(fine)
        coarse = self.coarse(middle)
        whole = self.whole(coarse)
        advice = self.advice(whole).reshape(-1, 6, 6, 16).permute(0, 3, 1, 2)
        merged = self.to_fine(self.to_middle(torch.cat([coarse, advice], dim=1), middle), fine)
        return self.depth(merged)[:, 0], self.verdict(whole)


class Segmenter(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.finder = Finder()
        self.tracer = Tracer()
        self.taught: Segmenter | None = None  # for pictures that have one of the `looks`
        self.looks = np.empty((0, 65), np.float32)
        self.report: Any = None  # on the last lesson
        self.identity = ""  # of its file
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def for_inference(self) -> "Segmenter":
        """Fold each batch normalisation into its convolution, in place."""
        for block in list(self.eval().modules()):
            match list(block.children()):
                case [nn.Conv2d() as layer, nn.BatchNorm2d() as norm, _]:
                    block.add_module("0", fuse_conv_bn_eval(layer, norm))
                    block.add_module("1", nn.Identity())
        return self.requires_grad_(False)
