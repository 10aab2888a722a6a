"""The shape model of drops in 3-D. It encodes descriptors, and decodes shapes of revolution.

Descriptors are spherical-harmonic coefficients. The zonal ones (m = 0) give a shape of revolution.
"""

from functools import cached_property

import numpy as np
import torch

from napari_droptrack.outlines import geometry
from napari_droptrack.shape import spherical, training
from napari_droptrack.shape.model import Model
from napari_droptrack.shape.networks import Solid
from napari_droptrack.shape.training import STEPS, TrainedShapes, TrainingData
from napari_droptrack.simulate import shapes
from napari_droptrack.support.devices import SeededWeights
from napari_droptrack.support.progress import Work

DROPS_PER_BATCH = 512
INPUT_NOISE = 0.01
_INVERSION_SIGNS = (-1.0) ** spherical.DEGREES  # These factors turn a shape end for end.


class SolidModel(Model):
    network: Solid

    @cached_property
    def landmarks(self) -> np.ndarray:
        """The codes of a sphere, a prolate spheroid, an oblate spheroid and a bullet."""
        meridians = [*map(shapes.ellipse, (1, 2, 0.6)), shapes.slug(0.5, 1.5, 0.5)]
        return self.encode(spherical.describe_meridians(np.array(meridians)))

    @torch.no_grad()
    def encode(self, coefficients: np.ndarray) -> np.ndarray:
        """Return the (n, 2) codes of (n, harmonics) descriptors."""
        batches = torch.tensor(coefficients[:, None]).float().split(DROPS_PER_BATCH)
        return torch.cat([self.network.encode(batch) for batch in batches]).numpy().astype(float)

    @torch.no_grad()
    def zonal(self, codes: np.ndarray) -> np.ndarray:
        """Return the zonal descriptors of each code's shape of revolution."""
        decoded = self.network.decode(torch.tensor(codes).float())[:, 0].numpy()
        return spherical.normalise(decoded[:, spherical.ZONAL].astype(float))

    def decode(self, codes: np.ndarray) -> np.ndarray:
        """Return each code's section through its axis, which lies along x, as an outline."""
        turns = np.exp(2j * np.pi * np.arange(geometry.POINTS) / geometry.POINTS)
        return geometry.to_points(spherical.evaluate_radii(self.zonal(codes), turns.real) * turns)


def solid_training_steps(
    seed: int = 0, count: int = 8000, steps: int = 2 * STEPS
) -> Work[TrainedShapes]:
    """Train a model like the shipped one, on synthetic spheres, spheroids and bullets."""
    descriptors = spherical.describe_meridians(shapes.random_meridians(count, seed))
    held_out, trained_on = np.split(descriptors, [count // 5])
    with SeededWeights(seed):
        network = Solid()
    noise = INPUT_NOISE * (spherical.DEGREES > 0) / np.maximum(spherical.DEGREES, 4)
    sphere = np.eye(len(spherical.DEGREES))[0]
    pca_scores = (trained_on - sphere) @ training.principal_components(trained_on).T
    data = TrainingData(_poses(trained_on), _poses(held_out), pca_scores, noise)
    yield from training.fit(network, data, seed, steps)
    _, prolate, _, bullet = SolidModel(network).landmarks
    training.orient(network, prolate, bullet)
    record = {"shapes": len(trained_on), "held_out": len(held_out), "seed": seed}
    model = SolidModel(network, record)
    errors = _rms_errors(model.zonal(model.encode(held_out)), held_out)
    pca_errors = _rms_errors(by_pca(trained_on, held_out), held_out)
    return TrainedShapes(model, errors, pca_errors)


def _poses(coefficients: np.ndarray) -> torch.Tensor:
    """Return each shape both nose first and tail first, as (shapes, 2, 1, harmonics)."""
    poses = np.stack([coefficients, coefficients * _INVERSION_SIGNS], axis=1)
    return torch.tensor(poses[:, :, None]).float()


def by_pca(trained_on: np.ndarray, held_out: np.ndarray) -> np.ndarray:
    """Return the zonal descriptors of `held_out` as 2-component PCA of `trained_on` rebuilds them.

    All the shapes must lie nose first along one axis.
    """
    rebuilt = training.rebuild_by_pca(trained_on, held_out)
    return spherical.normalise(rebuilt[:, spherical.ZONAL])


def _rms_errors(zonal: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    """Return the RMS distance in radii between each shape and its best-aligned `zonal` shape."""
    rebuilt = spherical.rotate_to_axes(zonal, spherical.best_axes(zonal, coefficients))
    return np.linalg.norm(rebuilt - coefficients, axis=1)
