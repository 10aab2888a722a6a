"""Train the counter: from nothing on synthetic droplets, or further on a user's marks."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from napari_droptrack.contents import crops
from napari_droptrack.contents.network import MOST, Counter
from napari_droptrack.outlines import ellipses
from napari_droptrack.segmentation.pyramid import Pyramid
from napari_droptrack.segmentation.teaching.training import Descent
from napari_droptrack.simulate.cargo import render_laden

BATCH = 96
CELLS = crops.SIDE // 4  # per side of the density


def example(seed: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """A synthetic droplet's crop, and its things spread over the counter's coarse grid."""
    picture, outline, places = render_laden(seed)
    unit = ellipses.to_unit(ellipses.fit(outline), places)
    cells = (unit / crops.REACH + 1) / 2 * CELLS - 0.5
    near = np.exp(-((np.arange(CELLS) - cells[..., None]) ** 2) / (2 * 0.6**2))
    near /= near.sum(axis=2, keepdims=True)
    crop = crops.cut(Pyramid(picture), outline[None])[0]
    return crop.astype(np.float16), (near[:, 0].T @ near[:, 1]).astype(np.float16)


def turned(squares: Tensor, way: int) -> Tensor:
    """One of the eight ways to lay a square."""
    squares = squares.flip([axis for axis in (1, 2) if way & axis])
    return squares.mT if way & 4 else squares


def train(
    counter: Counter, cut: np.ndarray, densities: np.ndarray, steps: int, seed: int
) -> Iterator[float]:
    """In place, yielding the loss at each step."""
    rng = np.random.default_rng(seed)
    descent = Descent(counter.train(), steps, 4e-3)
    for _ in range(steps):
        rows = rng.integers(len(cut), size=BATCH)
        way = int(rng.integers(8))
        batch, true = (turned(torch.from_numpy(own[rows]).float(), way) for own in (cut, densities))
        logits, density = counter(batch)
        counts = true.sum((1, 2)).round().long().clamp(max=MOST)
        misplaced = functional.poisson_nll_loss(density, true, log_input=False) * CELLS**2
        yield descent.step(functional.cross_entropy(logits, counts) + 0.5 * misplaced)
