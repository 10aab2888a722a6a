"""Train shape autoencoders, and compare them with 2-component PCA on held-out shapes.

A shape's code is its two latent numbers (z1, z2), and the map is the plane of those codes.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.optim.lr_scheduler import OneCycleLR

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
PEAK_LEARNING_RATE = 6e-3
STEPS_PER_REPORT = 50
MAX_VALIDATION_SHAPES = 1000
LAYOUT_WEIGHT = 0.05  # The weight of the loss that keeps distances between codes true to shapes.


def _descriptors(outlines: np.ndarray) -> np.ndarray:
    """Return the outlines' complex Fourier descriptors, centred and scaled to a radius of 1."""
    return pose.normalise(geometry.fourier_coefficients(outlines, PoseFree.harmonics))


_REFERENCE_BULLET = _descriptors(shapes.slug(1, 1.5, 0.6))


class TrainingData(NamedTuple):
    """Descriptors to train and validate on, as (shapes, poses, parts, harmonics).

    A shape may be rebuilt in any of its poses, such as tail first. The first pose is nose first.
    """

    trained_on: Tensor
    held_out: Tensor
    pca_scores: np.ndarray  # (shapes, 2). The codes are pulled towards these early in training.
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
    contours = contours[chosen]
    is_held_out = hold_out(chosen if groups is None else groups[chosen], rng)
    descriptors = _descriptors(contours.astype(float))
    trained_on, held_out = descriptors[~is_held_out], descriptors[is_held_out]
    with SeededWeights(seed):
        network = PoseFree()
    n = np.abs(fourier.orders(network.harmonics))
    noise = np.float32(INPUT_NOISE) * (n > 1) / np.maximum(n, 4).astype(np.float32)
    vectors = _aligned_vectors(trained_on)
    circle = np.eye(vectors.shape[1])[PoseFree.harmonics + 1]  # Only c₁ is not zero.
    pca_scores = (vectors - circle) @ principal_components(vectors).T
    data = TrainingData(_poses(trained_on), _poses(held_out), pca_scores, noise)
    yield from fit(network, data, seed, steps)

    ellipse, bullet = ShapeModel(network).encode(np.stack([shapes.slug(0, 2, 2), shapes.bullet()]))
    orient(network, ellipse, bullet)
    record = {"shapes": len(trained_on), "held_out": len(held_out), "seed": seed}
    model = ShapeModel(network, record)
    errors = descriptor_errors(model, contours[is_held_out])
    return TrainedShapes(model, errors, pca_errors(trained_on, held_out))


def hold_out(groups: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Mark the rows of a random fifth of the groups."""
    names = rng.permutation(np.unique(groups))
    if len(names) < 2:
        raise InputError("training needs two or more tracks, so that one can be held out")
    return np.isin(groups, names[: max(1, len(names) // 5)])


def _poses(descriptors: np.ndarray) -> Tensor:
    """Return each shape in the four upright poses, as (shapes, 4, 2, harmonics).

    Either end of either axis may point along x. The pose most like a bullet's comes first.
    """
    upright, _ = pose.turn_upright(descriptors)
    poses = torch.stack([to_tensor(pose.turn(upright, -q, q)) for q in pose.QUARTER_TURNS], dim=1)
    distances = (poses - to_tensor(_REFERENCE_BULLET[None])).square().sum(dim=(2, 3))
    nose_first = distances.argsort(dim=1)
    return poses.take_along_dim(nose_first[..., None, None], dim=1)


def _squared_distance(descriptors: Tensor, poses: Tensor) -> Tensor:
    """Return the squared distance from each shape to the nearest pose of its target."""
    return (descriptors[:, None] - poses).square().sum(dim=(2, 3)).amin(dim=1)


def fit(network: Invariant, data: TrainingData, seed: int, steps: int) -> Work[None]:
    """Train the network in place as a denoising autoencoder, with Adam and a one-cycle schedule."""
    generator = torch.Generator().manual_seed(seed)
    held_out = data.held_out[:MAX_VALIDATION_SHAPES]
    pca_scores = torch.tensor(data.pca_scores).float()
    noise_scale = torch.tensor(data.noise).float()
    optimiser = torch.optim.Adam(network.parameters(), fused=True)
    schedule = OneCycleLR(optimiser, PEAK_LEARNING_RATE, steps, pct_start=0.1)
    for step in range(steps):
        rows = torch.randint(len(data.trained_on), (BATCH_SIZE,), generator=generator)
        poses = data.trained_on[rows]
        nose_first = poses[:, 0]
        pca_weight = max(0, 1 - 6 * step / steps)  # It fades over the first sixth of the steps.
        # Measured outlines are a little ragged, and the code should not follow that.
        noise = torch.randn(nose_first.shape, generator=generator) * noise_scale
        noise *= torch.rand(BATCH_SIZE, 1, 1, generator=generator) ** 2
        codes = network.encode(nose_first + noise)
        code_noise = CODE_NOISE * torch.randn(BATCH_SIZE, 2, generator=generator)
        rebuilt = network.decode(codes + code_noise)
        targets = nose_first[:, None] if pca_weight > 0 else poses
        error = (_squared_distance(rebuilt, targets) + 1e-6).sqrt().mean()
        # Early codes are pulled towards PCA's scores, so that the map starts without folds.
        pca_loss = functional.l1_loss(codes, pca_scores[rows]) * pca_weight
        # The distance between two successive rows' codes should be that between their shapes.
        shape_distance = (_squared_distance(nose_first.roll(1, 0), poses) + 1e-6).sqrt()
        layout_loss = ((codes - codes.roll(1, 0)).norm(dim=1) - shape_distance).abs().mean()
        optimiser.zero_grad()
        (error + pca_loss + LAYOUT_WEIGHT * layout_loss).backward()
        optimiser.step()
        schedule.step()
        if (step + 1) % STEPS_PER_REPORT == 0:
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


def _aligned_vectors(descriptors: np.ndarray) -> np.ndarray:
    """Return descriptors as real vectors, aligned to one bullet so that PCA sees no pose."""
    aligned = _align(descriptors, _REFERENCE_BULLET)
    return np.hstack([aligned.real, aligned.imag])


def principal_components(vectors: np.ndarray) -> np.ndarray:
    """Return the first two principal components, as rows."""
    return np.linalg.svd(vectors - vectors.mean(axis=0), full_matrices=False).Vh[:2]


def rebuild_by_pca(trained_on: np.ndarray, held_out: np.ndarray) -> np.ndarray:
    """Return the `held_out` vectors as 2-component PCA of the `trained_on` ones rebuilds them."""
    mean = trained_on.mean(axis=0)
    components = principal_components(trained_on)
    return mean + (held_out - mean) @ components.T @ components


def pca_errors(trained_on: np.ndarray, held_out: np.ndarray) -> np.ndarray:
    """Return the RMS error with which 2-component PCA rebuilds each held-out shape."""
    rebuilt = rebuild_by_pca(_aligned_vectors(trained_on), _aligned_vectors(held_out))
    real, imaginary = np.split(rebuilt, 2, axis=1)
    return _aligned_distance(pose.normalise(real + 1j * imaginary), held_out)


def descriptor_errors(model: ShapeModel, contours: np.ndarray) -> np.ndarray:
    """Return the RMS error, in radii, with which the model rebuilds each outline."""
    rebuilt = model.decode(model.encode(contours))
    return _aligned_distance(_descriptors(rebuilt), _descriptors(contours))


def _aligned_distance(shape: np.ndarray, target: np.ndarray) -> np.ndarray:
    return np.linalg.norm(_align(shape, target) - target, axis=1)


def _align(shape: np.ndarray, target: np.ndarray) -> np.ndarray:
    angle, phase = pose.align(shape, target)
    return pose.turn(shape, angle, phase)
