"""Train shape autoencoders, and compare them with 2-component PCA on held-out shapes.

A shape's code is its two latent numbers (z1, z2), and the map is the plane of those codes.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from napari_droptrack.outlines import geometry
from napari_droptrack.shape import fourier, pose
from napari_droptrack.shape.model import ShapeModel
from napari_droptrack.shape.networks import Invariant, PoseFree, to_tensor
from napari_droptrack.simulate import shapes
from napari_droptrack.support.devices import SeededWeights
from napari_droptrack.support.errors import InputError
from napari_droptrack.support.progress import Progress, Work

STEPS = 2500
BATCH_SIZE = 128
MIN_SHAPES = 20
MAX_SHAPES = 50_000  # Of more outlines than this, a random sample is used.
INPUT_NOISE = 0.02
CODE_NOISE = 0.003
LAYOUT_WEIGHT = 0.05  # The weight of the loss that keeps distances between codes true to shapes.


def _unit_descriptors(outlines: np.ndarray) -> np.ndarray:
    return pose.unit(geometry.fourier_coefficients(outlines, PoseFree.harmonics))


_REFERENCE_BULLET = _unit_descriptors(shapes.slug(1, 1.5, 0.6))


class TrainingData(NamedTuple):
    """Descriptors to train and validate on, as (shapes, variants, parts, harmonics).

    A shape's variants are its equally valid poses, such as nose first and tail first.
    """

    seen: Tensor
    held_out: Tensor
    anchors: np.ndarray  # The codes towards which the seen shapes are pulled early in training.
    noise: np.ndarray  # The standard deviation of the noise that is added to each harmonic.


@dataclass(frozen=True)
class TrainedShapes:
    """A model and its errors on held-out shapes: RMS distances in equal-area radii."""

    model: Any  # A ShapeModel or a SolidModel.
    errors: np.ndarray
    pca_errors: np.ndarray

    @property
    def verdict(self) -> str:
        return (
            f"Mean error on {len(self.errors)} held-out droplets: {self.errors.mean():.4f} radii, "
            f"against {self.pca_errors.mean():.4f} for 2-component PCA."
        )


def shape_training_steps(
    contours: np.ndarray, groups: np.ndarray | None = None, seed: int = 0, steps: int = STEPS
) -> Work[TrainedShapes]:
    """Train a pose-free model. A fifth of the `groups`, such as tracks, is held out whole."""
    if len(contours) < MIN_SHAPES:
        raise InputError(f"training needs {MIN_SHAPES} whole droplets; there are {len(contours)}")
    rng = np.random.default_rng(seed)
    chosen = np.sort(rng.permutation(len(contours))[:MAX_SHAPES])
    held_out = hold_out(chosen if groups is None else groups[chosen], rng)
    unit = _unit_descriptors(contours[chosen].astype(float))
    with SeededWeights(seed):
        network = PoseFree()
    n = np.abs(fourier.orders(network.harmonics))
    noise = np.float32(INPUT_NOISE) * (n > 1) / np.maximum(n, 4).astype(np.float32)
    seen, unseen = _variants(unit[~held_out]), _variants(unit[held_out][:1000])
    vectors = _canonical(unit[~held_out])
    circle = np.eye(vectors.shape[1])[PoseFree.harmonics + 1]
    pca_scores = (vectors - circle) @ principal_components(vectors).T
    yield from fit(network, TrainingData(seen, unseen, pca_scores, noise), seed, steps)
    ellipse, bullet = ShapeModel(network).encode(np.stack([shapes.slug(0, 2, 2), shapes.bullet()]))
    orient(network, ellipse, bullet)
    record = {"shapes": int((~held_out).sum()), "held_out": int(held_out.sum()), "seed": seed}
    model = ShapeModel(network, record)
    pca = pca_errors(unit[~held_out], unit[held_out])
    return TrainedShapes(model, descriptor_errors(model, contours[chosen][held_out]), pca)


def hold_out(groups: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Mark the rows of a random fifth of the groups."""
    names = rng.permutation(np.unique(groups))
    if len(names) < 2:
        raise InputError("training needs two or more tracks, so that one can be held out")
    return np.isin(groups, names[: max(1, len(names) // 5)])


def _variants(unit: np.ndarray) -> Tensor:
    """Return each shape in the four upright poses, as (shapes, 4, 2, harmonics).

    Either end of either axis may point along x. The pose most like a bullet's comes first.
    """
    upright = pose.upright(unit)[0]
    variants = torch.stack(
        [to_tensor(pose.turn(upright, -q, q)) for q in pose.QUARTER_TURNS], dim=1
    )
    distances = (variants - to_tensor(_REFERENCE_BULLET[None])).square().sum(dim=(2, 3))
    nose_first = distances.argsort(dim=1)
    return variants.take_along_dim(nose_first[..., None, None], dim=1)


def _squared_distance(descriptors: Tensor, variants: Tensor) -> Tensor:
    """Return the squared distance from each shape to the nearest variant of its target."""
    return (descriptors[:, None] - variants).square().sum(dim=(2, 3)).amin(dim=1)


def fit(network: Invariant, data: TrainingData, seed: int, steps: int) -> Work[None]:
    """Train the network in place as a denoising autoencoder, with Adam and a one-cycle schedule."""
    generator = torch.Generator().manual_seed(seed)
    seen, held_out = data.seen, data.held_out
    anchors = torch.tensor(data.anchors).float()
    noise_scale = torch.tensor(data.noise).float()
    optimiser = torch.optim.Adam(network.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 6e-3, steps, pct_start=0.1)
    for step in range(steps):
        rows = torch.randint(len(seen), (BATCH_SIZE,), generator=generator)
        batch = seen[rows]
        anchor_weight = max(0, 1 - 6 * step / steps)
        # Measured outlines are a little ragged, and the code should not follow that.
        noise = torch.randn(batch[:, 0].shape, generator=generator) * noise_scale
        noise *= torch.rand(BATCH_SIZE, 1, 1, generator=generator) ** 2
        codes = network.encode(batch[:, 0] + noise)
        code_noise = CODE_NOISE * torch.randn(BATCH_SIZE, 2, generator=generator)
        rebuilt = network.decode(codes + code_noise)
        targets = batch[:, :1] if anchor_weight > 0 else batch
        error = (_squared_distance(rebuilt, targets) + 1e-6).sqrt().mean()
        # Early codes are pulled towards PCA's scores, so that the map starts without folds.
        anchor_loss = functional.l1_loss(codes, anchors[rows]) * anchor_weight
        # The distance between two codes should be that between their shapes.
        shape_distance = (_squared_distance(batch[:, 0].roll(1, 0), batch) + 1e-6).sqrt()
        layout_loss = ((codes - codes.roll(1, 0)).norm(dim=1) - shape_distance).abs().mean()
        optimiser.zero_grad()
        (error + anchor_loss + LAYOUT_WEIGHT * layout_loss).backward()
        optimiser.step()
        schedule.step()
        if step % 50 == 49:
            with torch.no_grad():
                rebuilt = network.decode(network.encode(held_out[:, 0]))
                squared_errors = _squared_distance(rebuilt, held_out)
            validation_loss = squared_errors.sqrt().mean().item()
            yield Progress("Training", step + 1, steps, error.item(), validation_loss)


@torch.no_grad()
def orient(network: Invariant, ellipse: np.ndarray, bullet: np.ndarray) -> None:
    """Turn the map so that the ellipse's code lies along +z1, and the bullet's has z2 > 0."""
    along = ellipse / np.linalg.norm(ellipse)
    across = np.array([-along[1], along[0]])
    network.axes[:] = torch.tensor(np.column_stack([along, across * np.sign(across @ bullet)]))


def _canonical(unit: np.ndarray) -> np.ndarray:
    """Return descriptors as real vectors, aligned to one bullet so that PCA sees no pose."""
    aligned = pose.turn(unit, *pose.align(unit, _REFERENCE_BULLET))
    return np.hstack([aligned.real, aligned.imag])


def principal_components(vectors: np.ndarray) -> np.ndarray:
    """Return the first two principal components, as rows."""
    return np.linalg.svd(vectors - vectors.mean(axis=0), full_matrices=False)[2][:2]


def rebuilt_by_pca(seen: np.ndarray, unseen: np.ndarray) -> np.ndarray:
    """Return the `unseen` vectors as 2-component PCA of the `seen` ones rebuilds them."""
    mean = seen.mean(axis=0)
    components = principal_components(seen)
    return mean + (unseen - mean) @ components.T @ components


def pca_errors(seen: np.ndarray, unseen: np.ndarray) -> np.ndarray:
    """Return the RMS error with which 2-component PCA of `seen` rebuilds each unseen shape."""
    rebuilt = rebuilt_by_pca(_canonical(seen), _canonical(unseen))
    real, imaginary = np.split(rebuilt, 2, axis=1)
    return _aligned_distance(pose.unit(real + 1j * imaginary), unseen)


def descriptor_errors(model: ShapeModel, contours: np.ndarray) -> np.ndarray:
    """Return the RMS error, in radii, with which the model rebuilds each outline."""
    rebuilt = model.decode(model.encode(contours))
    return _aligned_distance(_unit_descriptors(rebuilt), _unit_descriptors(contours))


def _aligned_distance(shape: np.ndarray, target: np.ndarray) -> np.ndarray:
    return np.linalg.norm(pose.turn(shape, *pose.align(shape, target)) - target, axis=1)
