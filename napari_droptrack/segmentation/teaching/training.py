"""Train the segmenter's two networks together.

The finder proposes an ellipse and a score for each cell of a coarse grid over a tile. The tracer
takes a crop around one ellipse, and gives each point's depth: its distance inside the outline.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from napari_droptrack.segmentation.networks.architecture import Segmenter
from napari_droptrack.segmentation.teaching.examples import Example
from napari_droptrack.simulate.scenes import Scene
from napari_droptrack.support.devices import fast_precision, sharing_cores
from napari_droptrack.support.optimising import Optimiser

CROPS_MULTIPLE = 8


class Schedule(NamedTuple):
    steps: int
    tiles_per_step: int
    rate: float
    warm_up: int
    muon: bool = True


def train(
    segmenter: Segmenter, scenes: Iterator[Scene], schedule: Schedule, seed: int = 0
) -> Iterator[tuple[float, float]]:
    """Train in place on a tile of each scene, and yield both networks' losses at each step.

    The caller sets `train` or `eval` mode, which decides whether batch statistics are updated.
    """
    steps, tiles_per_step, rate, warm_up, muon = schedule
    finder_rng, tracer_rng = np.random.default_rng(seed).spawn(2)
    finder_optimiser = Optimiser(segmenter.finder, steps, rate, warm_up, muon)
    tracer_optimiser = Optimiser(segmenter.tracer, steps, rate, warm_up, muon)
    device = next(segmenter.parameters()).device

    def collate(rows: Iterable[tuple[Tensor | np.ndarray, ...]], join: Callable) -> list[Tensor]:
        return [
            join([torch.as_tensor(part, dtype=torch.float32) for part in column]).to(device)
            for column in zip(*rows, strict=True)
        ]

    def step_finder() -> tuple[float, list[Example], np.ndarray]:
        examples = [Example.draw(scene, finder_rng) for scene in islice(scenes, tiles_per_step)]
        tiles, target, weight = collate((example.for_finder() for example in examples), torch.stack)
        with fast_precision(device):
            outputs = segmenter.finder(tiles).float()
        loss = finder_optimiser.step(_finder_loss(outputs, target, weight))
        return loss, examples, outputs.detach().cpu().numpy()

    def step_tracer(examples: list[Example], finder_outputs: np.ndarray) -> float:
        rows = (
            example.for_tracer(output, tracer_rng)
            for example, output in zip(examples, finder_outputs, strict=True)
        )
        # oneDNN builds its kernels anew for each size of batch, so the sizes are kept few.
        crops, true_depth, truth = (
            column[: len(column) // CROPS_MULTIPLE * CROPS_MULTIPLE or None]
            for column in collate(rows, torch.cat)
        )
        with fast_precision(device):
            depth, logits = (output.float() for output in segmenter.tracer(crops))
        return tracer_optimiser.step(_tracer_loss(depth, logits, true_depth, truth))

    # The finder works a step ahead, so that each network has a core to itself.
    with sharing_cores(device, 2) as pool:
        finding = pool.submit(step_finder)
        for step in range(1, steps + 1):
            finder_loss, examples, outputs = finding.result()
            if step < steps:
                finding = pool.submit(step_finder)
            tracer_loss = pool.submit(step_tracer, examples, outputs).result()
            yield finder_loss, tracer_loss


def _finder_loss(output: Tensor, target: Tensor, weight: Tensor) -> Tensor:
    """Cross-entropy on each cell's score, plus a smooth L1 loss on its ellipse."""
    logit, ellipse = output[:, 0], output[:, 1:]
    true_score, true_ellipse = target[:, 0], target[:, 1:]
    score_weight, ellipse_weight = weight.unbind(dim=1)
    entropy = functional.binary_cross_entropy_with_logits(logit, true_score, reduction="none")
    misfit = functional.smooth_l1_loss(ellipse, true_ellipse, reduction="none", beta=0.03)
    total = (entropy * score_weight).sum() + 1.5 * (misfit.sum(dim=1) * ellipse_weight).sum()
    return total / (30 * len(output))


def _tracer_loss(depth: Tensor, logits: Tensor, true_depth: Tensor, truth: Tensor) -> Tensor:
    """A smooth L1 loss on the depth, mostly near the outline, plus cross-entropy on the logits.

    `truth` has rows of (is drop, dark edge, has outline), and `logits` predict the first two.
    """
    true_classes, has_outline = truth[:, :2], truth[:, 2]
    near_outline = torch.exp(-((true_depth / 0.15) ** 2))
    weight = (0.08 + near_outline) * has_outline[:, None, None]
    target = (true_depth / 0.25).clamp(-1.5, 1.5)
    misfit = functional.smooth_l1_loss(depth, target, reduction="none", beta=0.03)
    entropy = functional.binary_cross_entropy_with_logits(logits, true_classes, reduction="none")
    drop_entropy, edge_entropy = entropy.unbind(dim=1)
    logit_loss = 1.5 * drop_entropy.mean() + 0.3 * (edge_entropy * has_outline).mean()
    return 5 * (misfit * weight).sum() / (weight.sum() + 1) + logit_loss
