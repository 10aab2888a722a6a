"""The shape model of drops in 3-D: descriptors to codes, and codes to shapes of revolution."""

from functools import cached_property

import numpy as np
import torch

from napari_droptrack.outlines import geometry
from napari_droptrack.shape import spherical
from napari_droptrack.shape.model import Model
from napari_droptrack.shape.networks import Solid
from napari_droptrack.shape.training import STEPS, Course, TrainedShapes, fit, orient
from napari_droptrack.simulate import shapes
from napari_droptrack.support.devices import SeededWeights
from napari_droptrack.support.progress import Work

JOB = 512  # drops at once
INPUT_NOISE = 0.01
_FLIPS = (-1.0) ** spherical.DEGREES


class SolidModel(Model):
    network: Solid

    @cached_property
    def landmarks(self) -> np.ndarray:
        """Codes of a sphere, a prolate and an oblate spheroid, and a bullet."""
        forms = [*map(shapes.ellipse, (1, 2, 0.6)), shapes.slug(0.5, 1.5, 0.5)]
        return self.encode(spherical.of_meridians(np.array(forms)))

    @torch.no_grad()
    def encode(self, coefficients: np.ndarray) -> np.ndarray:
        """(n, harmonics) descriptors to (n, 2) codes."""
        batches = torch.tensor(coefficients[:, None]).float().split(JOB)
        return torch.cat([self.network.encode(own) for own in batches]).numpy().astype(float)

    @torch.no_grad()
    def zonal(self, codes: np.ndarray) -> np.ndarray:
        """The descriptors of each code's shape, about its own axis."""
        decoded = self.network.decode(torch.tensor(codes).float())[:, 0].numpy()
        return spherical.unit(decoded[:, spherical.ZONAL].astype(float))

    def decode(self, codes: np.ndarray) -> np.ndarray:
        """The sections through their axes, which lie along x: outlines for the map."""
        turns = np.exp(2j * np.pi * np.arange(geometry.POINTS) / geometry.POINTS)
        return geometry.to_points(spherical.radii_of(self.zonal(codes), turns.real) * turns)


def training_on_solids(
    seed: int = 0, count: int = 8000, steps: int = 2 * STEPS
) -> Work[TrainedShapes]:
    """The shipped model, on synthetic spheres, spheroids and bullets."""
    described = spherical.of_meridians(shapes.random_meridians(count, seed))
    unseen, seen = np.split(described, [count // 5])
    with SeededWeights(seed):
        network = Solid()
    components = _pca(seen)[1]
    noise = INPUT_NOISE * (spherical.DEGREES > 0) / np.maximum(spherical.DEGREES, 4)
    anchors = (seen - np.eye(seen.shape[1])[0]) @ components.T
    course = Course(_variants(seen), _variants(unseen[:1000]), anchors, noise)
    yield from fit(network, course, seed, steps)
    orient(network, *SolidModel(network).landmarks[[1, 3]])
    model = SolidModel(network, {"shapes": len(seen), "held_out": len(unseen), "seed": seed})
    rebuilt = model.zonal(model.encode(unseen))
    return TrainedShapes(model, distances(rebuilt, unseen), distances(by_pca(seen, unseen), unseen))


def _variants(coefficients: np.ndarray) -> torch.Tensor:
    """Nose first, and tail first."""
    return torch.tensor(np.stack([coefficients, coefficients * _FLIPS], axis=1)[:, :, None]).float()


def _pca(coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    mean = coefficients.mean(axis=0)
    return mean, np.linalg.svd(coefficients - mean, full_matrices=False)[2][:2]


def by_pca(seen: np.ndarray, unseen: np.ndarray) -> np.ndarray:
    """Zonal descriptors rebuilt from two components. All the shapes lie nose first on one axis."""
    mean, components = _pca(seen)
    return spherical.unit((mean + (unseen - mean) @ components.T @ components)[:, spherical.ZONAL])


def distances(zonal: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    """RMS, in radii, once each shape of revolution is turned to its match."""
    rebuilt = spherical.turned(zonal, spherical.best_axes(zonal, coefficients))
    return np.linalg.norm(rebuilt - coefficients, axis=1)
