"""The shape paper's experiment. Lengths are in equal-area radii of the base shapes."""

import numpy as np
import torch
from torch.nn import functional

from napari_droptrack.outlines import geometry
from napari_droptrack.shape.model import ShapeModel
from napari_droptrack.shape.networks import Joint, Paper, to_coefficients, to_tensor
from napari_droptrack.simulate import shapes
from napari_droptrack.support.devices import SeededWeights
from napari_droptrack.support.progress import Progress, Work

SHAPES = 5000
NOISE = 0.1
EPOCHS = 50
BATCH = 32


def paper_shapes(count: int, seed: int) -> np.ndarray:
    """Two-harmonic descriptors of an ellipse or a bullet, each scaled by ±10%, then turned."""
    rng = np.random.default_rng(seed)
    bases = geometry.fourier_coefficients(
        geometry.resample([shapes.ellipse(1.3**2), shapes.bullet()]), 2
    )
    noisy = bases[rng.integers(2, size=count)] * rng.uniform(1 - NOISE, 1 + NOISE, (count, 5))
    return noisy * np.exp(1j * rng.uniform(-np.pi, np.pi, (count, 1)))


def training_as_published(
    joint: bool = False, seed: int = 0, epochs: int = EPOCHS
) -> Work[ShapeModel]:
    """The paper's network learns from real parts alone; the joint one from both."""
    with SeededWeights(seed):
        network = Joint() if joint else Paper()
    parts = to_tensor(paper_shapes(SHAPES, seed))
    inputs = parts.flatten(1) if joint else parts[:, 0]
    random = torch.Generator().manual_seed(seed)
    optimiser = torch.optim.Adam(network.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 3e-3, epochs * -(-SHAPES // BATCH))
    for epoch in range(1, epochs + 1):
        for rows in torch.randperm(SHAPES, generator=random).split(BATCH):
            optimiser.zero_grad()
            functional.mse_loss(
                network.decoder(network.encoder(inputs[rows])), inputs[rows]
            ).backward()
            optimiser.step()
            schedule.step()
        with torch.no_grad():
            loss = functional.mse_loss(network.decoder(network.encoder(inputs)), inputs)
        yield Progress("Training", epoch, epochs, loss.item())
    return ShapeModel(network, {"shapes": SHAPES, "seed": seed})


@torch.no_grad()
def round_trip(model: ShapeModel, coefficients: np.ndarray) -> np.ndarray:
    """Descriptors rebuilt from the two numbers alone, with no pose to help."""
    return to_coefficients(model.network.decode(model.network.encode(to_tensor(coefficients))))
