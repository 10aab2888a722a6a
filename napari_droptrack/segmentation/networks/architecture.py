"""The two networks. The finder proposes ellipses; the tracer outlines and scores each one.

Both are small U-Nets, and take two channels: brightness, and 1 where the picture exists. The finder
sees tiles of a picture, and the tracer a crop of 48 × 48 px around one ellipse.
The names of their layers are the keys of saved weights, so those must not change.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import fuse_conv_bn_eval

STRIDE_PX = 4  # the side of one cell of the finder's output
SIDE_MULTIPLE_PX = 16  # the sides of the finder's input must be multiples of this
DEPTH_CELLS = 24  # the side of the tracer's depth map
TRACER_FEATURES = 128  # the length of the vector in which the tracer sums up a crop
SIGNATURE_LENGTH = 65  # 64 features and a radius, as `model_choice` explains


def convolution(inputs: int, outputs: int, stride: int = 1, kernel: int = 3) -> nn.Sequential:
    """A convolution, batch normalisation and a ReLU."""
    layer = nn.Conv2d(inputs, outputs, kernel, stride, (kernel - 1) // 2, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class _Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.body = nn.Sequential(convolution(width, width), convolution(width, width))

    def forward(self, x: Tensor) -> Tensor:
        return x + self.body(x)


class _Merge(nn.Module):
    """Upsample coarse features, and add them to the fine ones of a skip connection."""

    def __init__(self, coarse: int, fine: int) -> None:
        super().__init__()
        self.narrow = nn.Conv2d(coarse, fine, 1)
        self.mix = convolution(fine, fine)

    def forward(self, coarse: Tensor, fine: Tensor) -> Tensor:
        return self.mix(fine + functional.interpolate(self.narrow(coarse), scale_factor=2.0))


def fill_input(canvas: np.ndarray, brightness: np.ndarray) -> None:
    """Write a tile into the top left of the finder's zeroed (2, height, width) input."""
    height, width = brightness.shape
    canvas[0, :height, :width] = brightness
    canvas[1, :height, :width] = 1


def _input_channels(brightness: Tensor, exists: Tensor) -> Tensor:
    """The two input channels, with the brightness compressed by asinh."""
    magnitude = brightness.abs()
    # This is asinh written out, since torch.asinh is slower.
    compressed = (magnitude + (magnitude * magnitude + 1).sqrt()).log().copysign(brightness)
    stacked = torch.stack([(compressed * exists)[:, 0], exists[:, 0]], dim=-1)
    return stacked.permute(0, 3, 1, 2)  # channels-last in memory, which is faster on a CPU


def _local_mean(values: Tensor, exists: Tensor) -> Tensor:
    """The mean of the pixels that exist, over 5 × 5 blocks of 8 × 8 px around each pixel."""
    sums = functional.avg_pool2d(torch.cat([values * exists, exists], dim=1), 8)
    sums = functional.avg_pool2d(functional.pad(sums, (2, 2, 2, 2)), 5, 1)
    mean = sums[:, :1] / (sums[:, 1:] + 1e-6)
    return functional.interpolate(mean, scale_factor=8.0, mode="bilinear")


class Finder(nn.Module):
    """Gives, per cell, the logit that a drop is centred nearby and that drop's ellipse."""

    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(
            convolution(2, 16, 2, 4), convolution(16, 32, 2, 4), convolution(32, 32)
        )
        self.middle = nn.Sequential(convolution(32, 64, 2), _Residual(64))
        self.coarse = nn.Sequential(convolution(64, 80, 2), _Residual(80))
        self.to_middle = _Merge(80, 64)
        self.to_fine = _Merge(64, 32)
        self.head = nn.Sequential(convolution(32, 32), nn.Conv2d(32, 6, 1))  # a logit, an ellipse

    def forward(self, tiles: Tensor) -> Tensor:
        brightness = tiles[:, :1]
        exists = tiles[:, 1:]
        # Local contrast normalisation makes uneven lighting harmless.
        detail = brightness - _local_mean(brightness, exists)
        contrast = _local_mean(detail.abs(), exists)
        fine = self.fine(_input_channels(detail / (contrast + 0.015), exists))
        middle = self.middle(fine)
        coarse = self.coarse(middle)
        return self.head(self.to_fine(self.to_middle(coarse, middle), fine))


class Tracer(nn.Module):
    """Gives, per crop, a depth map and two logits: that it is a drop, and has a dark edge.

    Depth is the signed distance from the central drop's outline, positive inside, in quarter radii.
    """

    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(convolution(2, 16, 2, 4), convolution(16, 16))
        self.middle = nn.Sequential(convolution(16, 32, 2), convolution(32, 32))
        self.coarse = nn.Sequential(convolution(32, 64, 2), _Residual(64))
        # `whole` sums up the entire crop in one vector. `advice` feeds that to the decoder, and
        # `verdict` turns it into the two logits.
        self.whole = nn.Sequential(
            convolution(64, 64, 2), nn.Flatten(), nn.Linear(64 * 3 * 3, TRACER_FEATURES), nn.ReLU()
        )
        self.advice = nn.Linear(TRACER_FEATURES, 6 * 6 * 16)  # 16 channels on the coarse 6 × 6 grid
        self.verdict = nn.Linear(TRACER_FEATURES, 2)
        self.to_middle = _Merge(64 + 16, 32)
        self.to_fine = _Merge(32, 16)
        self.depth = nn.Conv2d(16, 1, 3, padding=1)
        self.snaps_to_edge = True  # whether refinement moves its outlines to the steepest edge

    @staticmethod
    def normalised(crops: Tensor) -> Tensor:
        """Subtract each crop's mean brightness, and divide by its mean absolute deviation."""
        brightness = crops[:, :1]
        exists = crops[:, 1:]
        weight = exists / (exists.sum((2, 3), keepdim=True) + 1e-6)
        detail = brightness - (brightness * weight).sum((2, 3), keepdim=True)
        spread = (detail.abs() * weight).sum((2, 3), keepdim=True)
        return _input_channels(detail / (spread + 0.01), exists)

    def forward(self, crops: Tensor) -> tuple[Tensor, Tensor]:
        depth, logits, _ = self.with_features(crops)
        return depth, logits

    def with_features(self, crops: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the depth maps, the logits, and the features from which the logits come."""
        fine = self.fine(self.normalised(crops))
        middle = self.middle(fine)
        coarse = self.coarse(middle)
        whole = self.whole(coarse)
        advice = self.advice(whole).reshape(-1, 6, 6, 16).permute(0, 3, 1, 2)
        merged = self.to_fine(self.to_middle(torch.cat([coarse, advice], dim=1), middle), fine)
        return self.depth(merged)[:, 0], self.verdict(whole), whole


class Segmenter(nn.Module):
    """A finder and a tracer. After fine-tuning, it also holds the fine-tuned copy of both."""

    def __init__(self) -> None:
        super().__init__()
        self.finder = Finder()
        self.tracer = Tracer()
        self.taught: Segmenter | None = None  # the fine-tuned copy
        self.signatures = np.empty((0, SIGNATURE_LENGTH), np.float32)  # one per taught picture
        self.report: Any = None  # how the last fine-tuning went
        self.identity = ""  # the start of its file's checksum
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def for_inference(self) -> "Segmenter":
        """Fold each batch normalisation into its convolution, in place."""
        for block in list(self.eval().modules()):
            match list(block.children()):
                case [nn.Conv2d() as layer, nn.BatchNorm2d() as norm, _]:
                    block.add_module("0", fuse_conv_bn_eval(layer, norm))
                    block.add_module("1", nn.Identity())
        return self.requires_grad_(False)
