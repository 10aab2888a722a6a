"""Train the segmenter's two networks together.

The finder proposes an ellipse and a score for each cell of a coarse grid over a tile. The tracer
takes a crop around one ellipse, and gives each point's depth: its distance inside the outline.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from napari_droptrack.segmentation.networks.architecture import Segmenter
from napari_droptrack.segmentation.teaching.examples import Example
from napari_droptrack.simulate.scenes import Scene
from napari_droptrack.support.devices import sharing_cores

PEAK_LEARNING_RATE = 2.2e-3
TILES_PER_STEP = 12
MAX_GRADIENT_NORM = 3.0


class Optimiser:
    """AdamW with gradient clipping, a linear warm-up, and then a linear decay of the rate to 0."""

    def __init__(self, network: nn.Module, steps: int, rate: float, warm_up: int = 150) -> None:
        self._weights = list(network.parameters())
        self._optimiser = torch.optim.AdamW(self._weights, rate, weight_decay=0.03, fused=True)
        self._schedule = torch.optim.lr_scheduler.LambdaLR(
            self._optimiser, lambda step: min((step + 1) / warm_up, 1.005 - step / steps)
        )

    def step(self, loss: Tensor) -> float:
        """Take one step down this loss, and return its value."""
        self._optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(self._weights, MAX_GRADIENT_NORM)
        self._optimiser.step()
        self._schedule.step()
        return loss.item()


def train(
    segmenter: Segmenter,
    scenes: Sequence[Scene],
    steps: int,
    seed: int = 0,
    rate: float = PEAK_LEARNING_RATE,
    warm_up: int = 150,
) -> Iterator[tuple[float, float]]:
    """Train in place, and yield the finder's and the tracer's loss at each step.

    The caller sets `train` or `eval` mode, which decides whether batch statistics are updated.
    """
    finder_rng, tracer_rng = np.random.default_rng(seed).spawn(2)
    finder_optimiser = Optimiser(segmenter.finder, steps, rate, warm_up)
    tracer_optimiser = Optimiser(segmenter.tracer, steps, rate, warm_up)
    device = next(segmenter.parameters()).device

    def collate(rows: Iterable[tuple[Tensor | np.ndarray, ...]], join: Callable) -> list[Tensor]:
        return [
            join([torch.as_tensor(part, dtype=torch.float32) for part in column]).to(device)
            for column in zip(*rows, strict=True)
        ]

    def step_finder() -> tuple[float, list[Example], np.ndarray]:
        chosen = finder_rng.integers(len(scenes), size=TILES_PER_STEP)
        examples = [Example.draw(scenes[index], finder_rng) for index in chosen]
        tiles, target, weight = collate((example.for_finder() for example in examples), torch.stack)
        outputs = segmenter.finder(tiles)
        loss = finder_optimiser.step(_finder_loss(outputs, target, weight))
        return loss, examples, outputs.detach().cpu().numpy()

    def step_tracer(examples: list[Example], finder_outputs: np.ndarray) -> float:
        rows = (
            example.for_tracer(output, tracer_rng)
            for example, output in zip(examples, finder_outputs, strict=True)
        )
        crops, true_depth, truth = collate(rows, torch.cat)
        depth, logits = segmenter.tracer(crops)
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
