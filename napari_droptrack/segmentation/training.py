"""Train the finder and the tracer together, on rendered scenes alone.

The tracer learns from the finder's own proposals, mistakes included, and from jittered truth.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from napari_droptrack.outlines import ellipses, geometry
from napari_droptrack.segmentation import cells
from napari_droptrack.segmentation.networks import FIELD, Segmenter
from napari_droptrack.segmentation.pyramid import Pyramid, crop_grid, crops, from_level, to_level
from napari_droptrack.simulate.scenes import Scene

TILE, TILES, CROPS_PER_TILE = 96, 12, 6
LEVEL_SHARES = (0.37, 0.3, 0.16, 0.11, 0.06)


@dataclass(frozen=True)
class _Example:
    """A scene, turned and exposed anew, and one tile from one level of it."""

    scene: Scene
    pyramid: Pyramid
    level: int
    corner: np.ndarray

    @classmethod
    def draw(cls, scene: Scene, rng: Generator) -> "_Example":
        picture, outlines = scene.picture, scene.outlines
        for _ in range(rng.integers(4)):
            picture = np.rot90(picture)
            outlines = np.stack([len(picture) - 1 - outlines[..., 1], outlines[..., 0]], axis=-1)
        if rng.random() < 0.5:
            picture, outlines = picture.T, outlines[:, ::-1, ::-1]
        if rng.random() < 0.3:  # slits and close-ups, which one drop may nearly fill
            corner = rng.integers(70, size=2) * (rng.random(2) < 0.6)
            (y, x), (height, width) = corner, rng.integers(90, 280, 2)
            picture, outlines = picture[y : y + height, x : x + width], outlines - corner
        tones = np.linspace(0, 1, 256, dtype=np.float32) ** float(np.exp(rng.normal(0, 0.2)))
        pyramid = Pyramid(tones[np.ascontiguousarray(picture)])
        # In a larger picture, something else often sets the range of brightness.
        pyramid.span /= min(1, float(np.exp(rng.uniform(-0.9, 1))))
        level = min(int(rng.choice(len(LEVEL_SHARES), p=LEVEL_SHARES)), len(pyramid.levels) - 1)
        slack = np.maximum(np.array(pyramid.levels[level].shape) - TILE, 0)
        turned = Scene(picture, outlines, scene.clarity, scene.dark_edge)
        return cls(turned, pyramid, level, rng.integers(slack + 1))

    def tile(self) -> tuple[Tensor, np.ndarray, np.ndarray]:
        y, x = self.corner
        tile, rows, columns = torch.zeros(2, TILE, TILE), slice(y, y + TILE), slice(x, x + TILE)
        self.pyramid.tile(self.level, rows, columns, tile.numpy())
        pixels = self.pyramid.levels[self.level][rows, columns]
        outlines = to_level(self.scene.outlines, self.level) - self.corner
        drops, clarity, _ = _visible(outlines, self.scene.clarity, pixels.shape)
        if self.level:  # what only the finer levels can see is not asked of this one
            clarity = clarity * np.clip(np.exp(drops[:, 2]) - 1.6, 0, 1)
        return tile, *cells.encode(drops, clarity, TILE)

    def crops(self, output: np.ndarray, rng: Generator) -> tuple[Tensor, np.ndarray, np.ndarray]:
        """Crops, the true depth in each, and rows of (is a drop, dark edge, weight of depth)."""
        drops, clarity, index = _visible(
            self.scene.outlines, self.scene.clarity, self.pyramid.shape
        )
        around = self._proposals(output, drops, clarity, rng)
        depth, truth = np.zeros((len(around), FIELD**2)), np.zeros((len(around), 3))
        if len(drops):
            mismatch = ellipses.mismatch(drops, around[:, None])
            match = (mismatch + 0.15 * (1 - clarity)).argmin(axis=1)
            mismatch = mismatch[np.arange(len(around)), match]
            truth[:, 0] = clarity[match] * np.clip((0.55 - mismatch) / 0.2, 0, 1)
            truth[:, 1] = self.scene.dark_edge[index[match]]
            truth[:, 2] = (clarity[match] > 0.2) * (mismatch < 0.5)
            outlines = ellipses.to_unit(around, self.scene.outlines[index[match]])
            depth = geometry.signed_depth(outlines.astype(np.float32), _FIELD_GRID)
        cut = crops([self.pyramid], np.zeros(len(around), int), around)
        return cut, depth.reshape(-1, FIELD, FIELD), truth

    def _proposals(
        self, output: np.ndarray, drops: np.ndarray, clarity: np.ndarray, rng: Generator
    ) -> np.ndarray:
        _, found, scores = cells.decode(output[None], 0.06)
        found[:, :2] = from_level(found[:, :2] + self.corner, self.level)
        found[:, 2] += self.level * np.log(2)
        # Doubtful proposals teach the most.
        doubtful = np.argsort(-rng.random(len(found)) * (1.15 - scores))[: CROPS_PER_TILE // 2]
        around = found[doubtful]
        if self.level > 2 and rng.random() < 0.3:  # the picture's own frame is no drop
            frame = np.array([[0, 0], [0, 1], [1, 1], [1, 0]]) * self.pyramid.shape
            around = np.vstack([around, ellipses.fit(frame) + rng.normal(0, 0.08, 5)])
        if clarity.any():
            odds = clarity * np.exp(drops[:, 2]) * (1 + 4 * ellipses.stretch(drops))
            true = drops[rng.choice(len(drops), CROPS_PER_TILE - len(around), p=odds / odds.sum())]
            jitter = rng.normal(size=true.shape) * rng.uniform(0.01, 0.13, (len(true), 1))
            jitter[:, :2] = (jitter[:, None, :2] @ ellipses.matrices(true))[:, 0]
            around = np.concatenate([around, true + jitter * [1, 1, 0.8, 0.7, 0.7]])
        return around


_FIELD_GRID = crop_grid(FIELD)


def _visible(
    outlines: np.ndarray, clarity: np.ndarray, shape: Sequence[int]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Ellipses of the parts in view, their clarity (slivers have none), and their indices."""
    cut = geometry.clip(outlines, shape)
    share = geometry.signed_area(cut) / geometry.signed_area(outlines)
    index = np.flatnonzero(share > 0.05)
    return ellipses.fit(cut[index]), (clarity * np.clip((share - 0.1) / 0.15, 0, 1))[index], index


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


def train(
    segmenter: Segmenter, scenes: Sequence[Scene], steps: int, seed: int = 0, rate: float = 2.2e-3
) -> Iterator[tuple[float, float]]:
    """Train in place, yielding the finder's and the tracer's loss at each step."""
    rng = np.random.default_rng(seed)
    optimiser = torch.optim.AdamW(segmenter.parameters(), rate, weight_decay=0.03, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / 150, 1.005 - step / steps)
    )
    device = next(segmenter.parameters()).device

    def batch(parts: Sequence[Tensor | np.ndarray]) -> list[Tensor]:
        return [torch.as_tensor(part, dtype=torch.float32, device=device) for part in parts]

    segmenter.train()
    for _ in range(steps):
        examples = [_Example.draw(scenes[i], rng) for i in rng.integers(len(scenes), size=TILES)]
        tiles, target, weight = (
            torch.stack(batch(parts)) for parts in zip(*(e.tile() for e in examples), strict=True)
        )
        output = segmenter.finder(tiles)
        proposed = output.detach().cpu().numpy()
        cropped = [e.crops(own, rng) for e, own in zip(examples, proposed, strict=True)]
        cut, depth, truth = (torch.cat(batch(parts)) for parts in zip(*cropped, strict=True))
        finder_loss = _finder_loss(output, target, weight)
        tracer_loss = _tracer_loss(*segmenter.tracer(cut), depth, truth)  # type: ignore[call-arg]
        optimiser.zero_grad()
        (finder_loss + tracer_loss).backward()
        for network in segmenter.children():
            torch.nn.utils.clip_grad_norm_(network.parameters(), 3.0)
        optimiser.step()
        schedule.step()
        yield finder_loss.item(), tracer_loss.item()
