"""A trained shape model, which encodes an outline as two numbers (its code) and decodes them.

The code leaves out the pose: the outline's position, size, rotation and starting point.
"""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch

from napari_droptrack.outlines import geometry
from napari_droptrack.shape import pose
from napari_droptrack.shape.networks import Paper, PoseFree, to_coefficients, to_tensor
from napari_droptrack.simulate import shapes
from napari_droptrack.support.devices import CPU, in_parallel

OUTLINES_PER_BATCH = 4096  # Callers describe this many outlines at once, to bound memory.
OUTLINES_PER_JOB = 512
MAX_SHAPE_ERROR_RADII = 0.05  # With a larger error, a code does not stand for its shape.


class Description(NamedTuple):
    """The code and the pose of each outline, and how well they rebuild it."""

    codes: np.ndarray  # (n, 2)
    angle: np.ndarray  # In radians, clockwise on screen.
    phase: np.ndarray  # In radians along the outline, from the decoded start to the measured one.
    error: np.ndarray  # The RMS distance to the rebuilt outline, in equal-area radii.


@dataclass(eq=False)
class Model:
    network: Any
    record: dict[str, Any] = field(default_factory=dict)  # How it was trained.

    @cached_property
    def identity(self) -> str:
        """A hash of the weights, which identifies the model wherever its file lies."""
        weights = self.network.state_dict()
        data = b"".join(weights[name].numpy().tobytes() for name in sorted(weights))
        return hashlib.sha256(data).hexdigest()[:12]


class ShapeModel(Model):
    network: PoseFree | Paper

    @cached_property
    def landmarks(self) -> np.ndarray:
        """The codes of a circle, an ellipse, a bullet and a slug, to mark on plots of codes."""
        outlines = [shapes.ellipse(), shapes.ellipse(2), shapes.bullet(), shapes.slug(3)]
        return self.encode(geometry.resample(outlines))

    @torch.no_grad()
    def _encode(self, coefficients: np.ndarray) -> np.ndarray:
        descriptors = pose.normalise(coefficients)
        if isinstance(self.network, PoseFree):
            return self.network.encode(to_tensor(descriptors)).numpy().astype(float)
        # `Paper` was trained on outlines that start at their nose, so try each end of each axis.
        upright, angle = pose.turn_upright(descriptors)
        starts = torch.stack([to_tensor(pose.turn(upright, angle, q)) for q in pose.QUARTER_TURNS])
        codes = self.network.encode(starts)
        rebuilt = self.network.decode(codes).reshape(starts.shape)
        errors = (rebuilt - starts).square().sum(dim=(2, 3))  # (4 starts, outlines)
        best_start = errors.argmin(dim=0)
        return codes.reshape(4, -1, 2)[best_start, range(len(upright))].numpy().astype(float)

    @torch.no_grad()
    def _decode(self, codes: np.ndarray) -> np.ndarray:
        return pose.normalise(to_coefficients(self.network.decode(torch.tensor(codes).float())))

    def encode(self, contours: np.ndarray) -> np.ndarray:
        """Return the (n, 2) codes of (n, POINTS, 2) outlines with evenly spaced points."""
        return self._encode(geometry.fourier_coefficients(contours, self.network.harmonics))

    def decode(self, codes: np.ndarray) -> np.ndarray:
        """Return the outlines of (n, 2) codes, centred and with an equal-area radius of 1."""
        return _centred(geometry.fourier_series(self._decode(codes)))

    def describe(self, contours: np.ndarray) -> Description:
        """Encode outlines, and find the pose in which each decoded shape fits its outline best."""
        batches = np.array_split(contours, len(contours) // OUTLINES_PER_JOB + 1)
        parts = in_parallel(CPU, lambda batch: self._describe(batch.astype(float)), batches)
        return Description(*(np.concatenate(column) for column in zip(*parts, strict=True)))

    def _describe(self, contours: np.ndarray) -> Description:
        normalised = _centred(contours) / geometry.radius(contours)[:, None, None]
        coefficients = geometry.fourier_coefficients(normalised, self.network.harmonics)
        codes = self._encode(coefficients)
        decoded = self._decode(codes)
        angle, phase = pose.align(decoded, pose.normalise(coefficients))
        rebuilt = _centred(geometry.fourier_series(pose.turn(decoded, angle, phase)))
        error = np.sqrt(2 * ((rebuilt - normalised) ** 2).mean(axis=(1, 2)))  # 2 axes per point.
        return Description(codes, angle, phase, error)

    def rebuild(self, codes: np.ndarray, angle: np.ndarray, phase: np.ndarray) -> np.ndarray:
        """Decode outlines, and give them the angle and the starting point that `describe` found."""
        return _centred(geometry.fourier_series(pose.turn(self._decode(codes), angle, phase)))


def _centred(outlines: np.ndarray) -> np.ndarray:
    return outlines - geometry.centroid(outlines)[:, None]
