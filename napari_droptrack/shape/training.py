"""Train shape models, and judge them on held-out shapes beside 2-component PCA."""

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
BATCH = 128
FEWEST_SHAPES = 20
MOST_SHAPES = 50_000
INPUT_NOISE = 0.02
CODE_NOISE = 0.003
LAYOUT_WEIGHT = 0.05
_TEMPLATE = pose.unit(geometry.fourier_coefficients(shapes.slug(1, 1.5, 0.6), PoseFree.harmonics))


class Course(NamedTuple):
    """Descriptors are (shapes, variants, parts, harmonics), with a variant for each equal pose."""

    seen: Tensor
    held_out: Tensor
    anchors: np.ndarray  # the codes that the seen shapes start from
    noise: np.ndarray  # of each harmonic


@dataclass(frozen=True)
class TrainedShapes:
    """Errors are RMS distances between descriptors, in equal-area radii."""

    model: Any  # of outlines, or of solids
    errors: np.ndarray
    pca_errors: np.ndarray

    @property
    def verdict(self) -> str:
        return (
            f"Mean error on {len(self.errors)} held-out droplets: {self.errors.mean():.4f} radii, "
            f"against {self.pca_errors.mean():.4f} for 2-component PCA."
        )


def training_shape_model(
    contours: np.ndarray, groups: np.ndarray | None = None, seed: int = 0, steps: int = STEPS
) -> Work[TrainedShapes]:
    """Train a pose-free model. A fifth of the `groups`, such as tracks, is held out whole."""
    if len(contours) < FEWEST_SHAPES:
        raise InputError(
            f"training needs {FEWEST_SHAPES} whole droplets; there are {len(contours)}"
        )
    rng = np.random.default_rng(seed)
    chosen = np.sort(rng.permutation(len(contours))[:MOST_SHAPES])
    held_out = hold_out(chosen if groups is None else groups[chosen], rng)
    unit = pose.unit(
        geometry.fourier_coefficients(contours[chosen].astype(float), PoseFree.harmonics)
    )
    with SeededWeights(seed):
        network = PoseFree()
    n = np.abs(fourier.orders(network.harmonics))
    noise = np.float32(INPUT_NOISE) * (n > 1) / np.maximum(n, 4).astype(np.float32)
    seen, unseen = _variants(unit[~held_out]), _variants(unit[held_out][:1000])
    yield from fit(network, Course(seen, unseen, _pca(unit[~held_out])[2], noise), seed, steps)
    orient(network, *ShapeModel(network).encode(np.stack([shapes.slug(0, 2, 2), shapes.bullet()])))
    record = {"shapes": int((~held_out).sum()), "held_out": int(held_out.sum()), "seed": seed}
    model = ShapeModel(network, record)
    pca = pca_errors(unit[~held_out], unit[held_out])
    return TrainedShapes(model, descriptor_errors(model, contours[chosen][held_out]), pca)


def hold_out(groups: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    names = rng.permutation(np.unique(groups))
    if len(names) < 2:
        raise InputError("training needs two or more tracks, so that one can be held out")
    return np.isin(groups, names[: max(1, len(names) // 5)])


def _variants(unit: np.ndarray) -> Tensor:
    """(shapes, 4, 2, modes): a symmetry axis leaves open which end, and which of two, is first."""
    upright = pose.upright(unit)[0]
    variants = torch.stack(
        [to_tensor(pose.turn(upright, -q, q)) for q in pose.QUARTER_TURNS], dim=1
    )
    nose_first = (variants - to_tensor(_TEMPLATE[None])).square().sum(dim=(2, 3)).argsort(dim=1)
    return variants.take_along_dim(nose_first[..., None, None], dim=1)


def _squared_distance(parts: Tensor, variants: Tensor) -> Tensor:
    return (parts[:, None] - variants).square().sum(dim=(2, 3)).amin(dim=1)


def fit(network: Invariant, course: Course, seed: int, steps: int) -> Work[None]:
    random = torch.Generator().manual_seed(seed)
    seen, held_out = course.seen, course.held_out
    anchors, falloff = (torch.tensor(own).float() for own in (course.anchors, course.noise))
    optimiser = torch.optim.Adam(network.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 6e-3, steps, pct_start=0.1)
    for step in range(steps):
        rows = torch.randint(len(seen), (BATCH,), generator=random)
        batch = seen[rows]
        early = max(0, 1 - 6 * step / steps)
        # Measured outlines are a little ragged, and the code should not follow that.
        noise = torch.randn(batch[:, 0].shape, generator=random) * falloff
        codes = network.encode(batch[:, 0] + noise * torch.rand(BATCH, 1, 1, generator=random) ** 2)
        rebuilt = network.decode(codes + CODE_NOISE * torch.randn(BATCH, 2, generator=random))
        error = (_squared_distance(rebuilt, batch[:, :1] if early else batch) + 1e-6).sqrt().mean()
        # The map starts out as PCA's, which has no folds, and then only keeps distances in check.
        anchoring = functional.l1_loss(codes, anchors[rows]) * early
        apart = (_squared_distance(batch[:, 0].roll(1, 0), batch) + 1e-6).sqrt()
        layout = ((codes - codes.roll(1, 0)).norm(dim=1) - apart).abs().mean()
        optimiser.zero_grad()
        (error + anchoring + LAYOUT_WEIGHT * layout).backward()
        optimiser.step()
        schedule.step()
        if step % 50 == 49:
            with torch.no_grad():
                miss = _squared_distance(network.decode(network.encode(held_out[:, 0])), held_out)
            yield Progress("Training", step + 1, steps, error.item(), miss.sqrt().mean().item())


@torch.no_grad()
def orient(network: Invariant, ellipse: np.ndarray, bullet: np.ndarray) -> None:
    """Turn the map so that the first of these codes lies along +z1, and the second above it."""
    along = ellipse / np.linalg.norm(ellipse)
    across = np.array([-along[1], along[0]])
    network.axes[:] = torch.tensor(np.column_stack([along, across * np.sign(across @ bullet)]))


def _canonical(unit: np.ndarray) -> np.ndarray:
    """Descriptors as real vectors in the one pose that suits a linear model best."""
    aligned = pose.turn(unit, *pose.align(unit, _TEMPLATE))
    return np.hstack([aligned.real, aligned.imag])


def _pca(unit: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mean, the two components, and each shape's scores counted from a circle's."""
    vectors = _canonical(unit)
    mean = vectors.mean(axis=0)
    components = np.linalg.svd(vectors - mean, full_matrices=False)[2][:2]
    circle = np.eye(len(mean))[PoseFree.harmonics + 1]
    return mean, components, (vectors - circle) @ components.T


def pca_errors(seen: np.ndarray, unseen: np.ndarray) -> np.ndarray:
    mean, components, _ = _pca(seen)
    real, imaginary = np.split(mean + (_canonical(unseen) - mean) @ components.T @ components, 2, 1)
    return _aligned_distance(pose.unit(real + 1j * imaginary), unseen)


def descriptor_errors(model: ShapeModel, contours: np.ndarray) -> np.ndarray:
    true, rebuilt = (
        pose.unit(geometry.fourier_coefficients(outlines, PoseFree.harmonics))
        for outlines in (contours, model.decode(model.encode(contours)))
    )
    return _aligned_distance(rebuilt, true)


def _aligned_distance(shape: np.ndarray, target: np.ndarray) -> np.ndarray:
    return np.linalg.norm(pose.turn(shape, *pose.align(shape, target)) - target, axis=1)
