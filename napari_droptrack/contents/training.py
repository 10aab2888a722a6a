"""Train the network that counts droplets' contents from scratch, on rendered droplets."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from napari_droptrack.contents import crops
from napari_droptrack.contents.network import MAX_COUNT, Counter
from napari_droptrack.outlines import ellipses
from napari_droptrack.segmentation.pyramid import Pyramid
from napari_droptrack.simulate.cargo import render_droplet_with_contents
from napari_droptrack.support.optimising import Optimiser

BATCH_SIZE = 96
LEARNING_RATE = 4e-3
CELLS = crops.SIDE_PX // 4  # the density map's side, in grid cells
SIGMA_CELLS = 0.6  # the width of a particle in that map


def render_example(seed: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """A rendered droplet's crop, and its density map: a Gaussian of unit sum per particle."""
    picture, outline, positions = render_droplet_with_contents(seed)
    in_radii = ellipses.to_unit(ellipses.fit(outline), positions)
    in_cells = (in_radii / crops.HALF_SIDE_RADII + 1) / 2 * CELLS - 0.5
    gaussians = np.exp(-((np.arange(CELLS) - in_cells[..., None]) ** 2) / (2 * SIGMA_CELLS**2))
    gaussians /= gaussians.sum(axis=2, keepdims=True)
    along_y, along_x = gaussians.swapaxes(0, 1)  # each is (particles, CELLS)
    (crop,) = crops.cut(Pyramid(picture), outline[None])
    return crop.astype(np.float16), (along_y.T @ along_x).astype(np.float16)


def apply_symmetry(squares: Tensor, symmetry: int) -> Tensor:
    """Apply one of a square's eight symmetries. Bits 1 and 2 flip the axes, and 4 transposes."""
    squares = squares.flip([axis for axis in (1, 2) if symmetry & axis])
    return squares.mT if symmetry & 4 else squares


def train(
    counter: Counter, cropped: np.ndarray, densities: np.ndarray, steps: int, seed: int
) -> Iterator[float]:
    """Train in place on crops and their density maps, and yield the loss at each step."""
    rng = np.random.default_rng(seed)
    optimiser = Optimiser(counter.train(), steps, LEARNING_RATE)
    for _ in range(steps):
        rows = rng.integers(len(cropped), size=BATCH_SIZE)
        symmetry = int(rng.integers(8))
        batch = apply_symmetry(torch.from_numpy(cropped[rows]).float(), symmetry)
        true = apply_symmetry(torch.from_numpy(densities[rows]).float(), symmetry)
        logits, density = counter(batch)
        counts = true.sum((1, 2)).round().long().clamp(max=MAX_COUNT)
        density_loss = functional.poisson_nll_loss(density, true, log_input=False) * CELLS**2
        yield optimiser.step(functional.cross_entropy(logits, counts) + 0.5 * density_loss)
