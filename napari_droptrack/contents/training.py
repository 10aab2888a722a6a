"""Train the network that counts droplets' contents from scratch, on rendered droplets."""

from collections.abc import Iterator
from copy import deepcopy

import numpy as np
import torch
from torch.nn import functional

from napari_droptrack.contents import crops
from napari_droptrack.contents.network import MAX_COUNT, Counter, apply_symmetry
from napari_droptrack.outlines import ellipses
from napari_droptrack.segmentation.pyramid import Pyramid
from napari_droptrack.simulate.cargo import render_droplet_with_contents
from napari_droptrack.simulate.rendering.camera import compress_as_jpeg
from napari_droptrack.support.optimising import Optimiser

BATCH_SIZE = 64  # droplets, each seen twice
LEARNING_RATE = 4e-3
CELLS = crops.SIDE_PX // 4  # the density map's side, in grid cells
SIGMA_CELLS = 0.6  # the width of a particle in that map
JPEG_QUALITIES = (55, 92)
CONSISTENCY_WEIGHT = 1.0
# These two were chosen on real cells, which are fainter than most that are rendered.
READING_BLUR_PX = 0.5  # finer detail is what JPEG compression changes most
SHARPENING = 3.5  # the factor on the logits, which the pull towards consistency leaves too small


def render_example(seed: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """A rendered droplet's crop as it is and as a JPEG, and its density map.

    That has a Gaussian of unit sum per particle. A culture sums to a little over `MAX_COUNT`.
    """
    picture, outline, positions = render_droplet_with_contents(seed)
    in_radii = ellipses.to_unit(ellipses.fit(outline), positions)
    in_cells = (in_radii / crops.HALF_SIDE_RADII + 1) / 2 * CELLS - 0.5
    gaussians = np.exp(-((np.arange(CELLS) - in_cells[..., None]) ** 2) / (2 * SIGMA_CELLS**2))
    gaussians /= gaussians.sum(axis=2, keepdims=True)
    along_y, along_x = gaussians.swapaxes(0, 1)  # each is (particles, CELLS)
    density = along_y.T @ along_x * min((MAX_COUNT + 2) / max(len(positions), 1), 1)
    quality = int(np.random.default_rng(seed).integers(*JPEG_QUALITIES))
    compressed = compress_as_jpeg(picture.astype(np.uint8), quality).astype(np.float32)
    pair = [crops.cut(Pyramid(version), outline[None])[0] for version in (picture, compressed)]
    return np.array(pair, np.float16), density.astype(np.float16)


def train(
    counter: Counter, cropped: np.ndarray, densities: np.ndarray, steps: int, seed: int
) -> Iterator[float]:
    """Train in place on pairs of crops and their density maps, and yield the loss at each step.

    The two of a pair are also pulled towards the same answer, by their symmetric Kullback-Leibler
    divergence, so that a picture gives the same count after it was saved as a JPEG.
    """
    rng = np.random.default_rng(seed)
    optimiser = Optimiser(counter.train(), steps, LEARNING_RATE)
    for _ in range(steps):
        rows = rng.integers(len(cropped), size=BATCH_SIZE)
        symmetry = int(rng.integers(8))
        pairs = torch.from_numpy(cropped[rows]).float()
        batch = apply_symmetry(pairs.flatten(0, 1), symmetry)
        true = apply_symmetry(torch.from_numpy(densities[rows]).float(), symmetry)
        true = true.repeat_interleave(2, dim=0)
        logits, density = counter(batch)
        counts = true.sum((1, 2)).round().long().clamp(max=MAX_COUNT)
        density_loss = functional.poisson_nll_loss(density, true, log_input=False) * CELLS**2
        as_it_is, as_jpeg = logits.log_softmax(dim=1).unflatten(0, (-1, 2)).unbind(1)
        inconsistency = ((as_it_is.exp() - as_jpeg.exp()) * (as_it_is - as_jpeg)).sum(dim=1).mean()
        loss = functional.cross_entropy(logits, counts) + 0.5 * density_loss
        yield optimiser.step(loss + CONSISTENCY_WEIGHT * inconsistency)


def calibrated(counter: Counter) -> Counter:
    """A copy of a trained counter for real pictures: it blurs them a little, and is surer."""
    counter = deepcopy(counter).eval()
    counter.blur_px = READING_BLUR_PX
    with torch.no_grad():
        for parameter in counter.head[-1].parameters():
            parameter.mul_(SHARPENING)  # temperature scaling
    return counter
