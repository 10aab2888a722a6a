"""Repeat the experiment of "Droplet shape representation using Fourier series and autoencoders".

Lengths are in equal-area radii of the base shapes.
"""

import math

import numpy as np
import torch
from torch.nn import functional

from napari_droptrack.outlines import geometry
from napari_droptrack.shape.model import ShapeModel
from napari_droptrack.shape.networks import Joint, Paper, to_coefficients, to_tensor
from napari_droptrack.simulate import shapes
from napari_droptrack.support.devices import SeededWeights
from napari_droptrack.support.progress import Progress, Work

SHAPE_COUNT = 5000
RELATIVE_NOISE = 0.1
EPOCHS = 50
BATCH_SIZE = 32


def paper_shapes(count: int, seed: int) -> np.ndarray:
    """Return two-harmonic descriptors of ellipses and bullets, varied by ±10% and turned."""
    rng = np.random.default_rng(seed)
    outlines = geometry.resample([shapes.ellipse(1.3**2), shapes.bullet()])
    bases = geometry.fourier_coefficients(outlines, harmonics=2)
    chosen = bases[rng.integers(2, size=count)]
    noisy = chosen * rng.uniform(1 - RELATIVE_NOISE, 1 + RELATIVE_NOISE, chosen.shape)
    return noisy * np.exp(1j * rng.uniform(-np.pi, np.pi, (count, 1)))


def paper_training_steps(
    joint: bool = False, seed: int = 0, epochs: int = EPOCHS
) -> Work[ShapeModel]:
    """Train the paper's network on real parts alone, or the joint network on both parts."""
    with SeededWeights(seed):
        network = Joint() if joint else Paper()
    parts = to_tensor(paper_shapes(SHAPE_COUNT, seed))
    inputs = parts.flatten(1) if joint else parts[:, 0]
    generator = torch.Generator().manual_seed(seed)
    optimiser = torch.optim.Adam(network.parameters(), fused=True)
    steps = epochs * math.ceil(SHAPE_COUNT / BATCH_SIZE)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 3e-3, steps)
    for epoch in range(1, epochs + 1):
        for rows in torch.randperm(SHAPE_COUNT, generator=generator).split(BATCH_SIZE):
            optimiser.zero_grad()
            rebuilt = network.decoder(network.encoder(inputs[rows]))
            functional.mse_loss(rebuilt, inputs[rows]).backward()
            optimiser.step()
            schedule.step()
        with torch.no_grad():
            loss = functional.mse_loss(network.decoder(network.encoder(inputs)), inputs)
        yield Progress("Training", epoch, epochs, loss.item())
    return ShapeModel(network, {"shapes": SHAPE_COUNT, "seed": seed})


@torch.no_grad()
def round_trip(model: ShapeModel, coefficients: np.ndarray) -> np.ndarray:
    """Encode and decode descriptors, without correcting their pose."""
    return to_coefficients(model.network.decode(model.network.encode(to_tensor(coefficients))))
