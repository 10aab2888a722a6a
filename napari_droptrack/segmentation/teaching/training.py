"""Train the finder and the tracer together."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from napari_droptrack.segmentation.networks.architecture import Segmenter
from napari_droptrack.segmentation.teaching.examples import Example
from napari_droptrack.simulate.scenes import Scene
from napari_droptrack.support.devices import sharing_cores

RATE = 2.2e-3  # the peak
TILES = 12  # per step


def _finder_loss(output: Tensor, target: Tensor, weight: Tensor) -> Tensor:
    surprise = functional.binary_cross_entropy_with_logits(
        output[:, 0], target[:, 0], reduction="none"
    )
    misfit = functional.smooth_l1_loss(output[:, 1:], target[:, 1:], reduction="none", beta=0.03)
    total = (surprise * weight[:, 0]).sum() + 1.5 * (misfit.sum(dim=1) * weight[:, 1]).sum()
    return total / (30 * len(output))


def _tracer_loss(depth: Tensor, verdict: Tensor, true_depth: Tensor, truth: Tensor) -> Tensor:
    near_edge = (0.08 + torch.exp(-((true_depth / 0.15) ** 2))) * truth[:, 2, None, None]
    target = (true_depth / 0.25).clamp(-1.5, 1.5)
    misfit = functional.smooth_l1_loss(depth, target, reduction="none", beta=0.03)
    surprise = functional.binary_cross_entropy_with_logits(verdict, truth[:, :2], reduction="none")
    judged = 1.5 * surprise[:, 0].mean() + 0.3 * (surprise[:, 1] * truth[:, 2]).mean()
    return 5 * (misfit * near_edge).sum() / (near_edge.sum() + 1) + judged


class Descent:
    """AdamW, at a rate that rises over a warm-up and then falls in a straight line to nothing."""

    def __init__(self, network: nn.Module, steps: int, rate: float, warm_up: int = 150) -> None:
        self._weights = list(network.parameters())
        self._optimiser = torch.optim.AdamW(self._weights, rate, weight_decay=0.03, fused=True)
        self._schedule = torch.optim.lr_scheduler.LambdaLR(
            self._optimiser, lambda step: min((step + 1) / warm_up, 1.005 - step / steps)
        )

    def step(self, loss: Tensor) -> float:
        self._optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(self._weights, 3.0)
        self._optimiser.step()
        self._schedule.step()
        return loss.item()


def train(
    segmenter: Segmenter,
    scenes: Sequence[Scene],
    steps: int,
    seed: int = 0,
    rate: float = RATE,
    warm_up: int = 150,
) -> Iterator[tuple[float, float]]:
    """Train in place, in the segmenter's own mode, yielding each network's loss at each step."""
    finder_rng, tracer_rng = np.random.default_rng(seed).spawn(2)
    finder, tracer = (
        Descent(own, steps, rate, warm_up) for own in (segmenter.finder, segmenter.tracer)
    )
    device = next(segmenter.parameters()).device

    def batch(rows: Iterable[tuple[Tensor | np.ndarray, ...]], join: Callable) -> list[Tensor]:
        return [
            join([torch.as_tensor(part, dtype=torch.float32) for part in parts]).to(device)
            for parts in zip(*rows, strict=True)
        ]

    def teach_finder() -> tuple[float, list[tuple[Example, np.ndarray]]]:
        chosen = finder_rng.integers(len(scenes), size=TILES)
        examples = [Example.draw(scenes[index], finder_rng) for index in chosen]
        tiles, target, weight = batch((example.tile() for example in examples), torch.stack)
        output = segmenter.finder(tiles)
        loss = finder.step(_finder_loss(output, target, weight))
        return loss, list(zip(examples, output.detach().cpu().numpy(), strict=True))

    def teach_tracer(proposed: list[tuple[Example, np.ndarray]]) -> float:
        cut, depth, truth = batch((e.crops(own, tracer_rng) for e, own in proposed), torch.cat)
        return tracer.step(_tracer_loss(*segmenter.tracer(cut), depth, truth))  # type: ignore[call-arg]

    # The finder works a step ahead, so that each network has a core to itself.
    with sharing_cores(device, 2) as pool:
        finding = pool.submit(teach_finder)
        for step in range(1, steps + 1):
            finder_loss, proposed = finding.result()
            if step < steps:
                finding = pool.submit(teach_finder)
            yield finder_loss, pool.submit(teach_tracer, proposed).result()
