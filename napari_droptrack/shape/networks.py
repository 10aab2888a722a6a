"""Autoencoders between shape descriptors of unit size and a code of two numbers.

Fourier descriptors are passed as (batch, 2, 2n + 1) tensors of real and imaginary parts. The paper
is "Droplet shape representation using Fourier series and autoencoders".
"""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from napari_droptrack.shape import spherical
from napari_droptrack.shape.fourier import orders

TEMPLATE_COUNT = 24
HIDDEN_WIDTH = 96
SHIFT_COUNT = 48  # A template is tried at this many places around an outline.


def to_tensor(coefficients: np.ndarray) -> Tensor:
    parts = np.stack([coefficients.real, coefficients.imag], axis=1)
    return torch.from_numpy(parts.astype(np.float32))


def to_coefficients(descriptors: Tensor) -> np.ndarray:
    array = descriptors.detach().numpy().astype(float)
    return array[:, 0] + 1j * array[:, 1]


def _dense_layers(widths: tuple[int, ...], activation: type[nn.Module]) -> list[nn.Module]:
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths):
        layers.append(nn.Linear(inputs, outputs))
        layers.append(nn.PReLU(outputs) if activation is nn.PReLU else activation())
    return layers


def _rectified_rms(response: Tensor) -> Tensor:
    """Pool (batch, templates, poses) responses over the poses, as the RMS of the positive part."""
    return (response.relu().square().mean(dim=2) + 1e-8).sqrt()


class Invariant(nn.Module):
    """An autoencoder whose code depends on how well learned templates match, in whatever pose."""

    circle: Tensor  # The descriptors of a circle or a sphere, whose code is (0, 0).
    axes: Tensor  # An orthogonal matrix that turns the trained codes to a standard view.
    encoder: nn.Module
    decoder: nn.Module

    def match_templates(self, descriptors: Tensor) -> Tensor:
        """Return each template's response, pooled over all poses, as (batch, templates)."""
        raise NotImplementedError

    def encode(self, descriptors: Tensor) -> Tensor:
        # The circle is appended as a last row, so that its code can be subtracted.
        codes = self.encoder(self.match_templates(torch.cat([descriptors, self.circle])))
        return (codes[:-1] - codes[-1]) @ self.axes

    def deformation(self, codes: Tensor) -> Tensor:
        """Decode the difference from a circle or a sphere, which is zero for the code (0, 0)."""
        with_origin = torch.cat([codes @ self.axes.T, torch.zeros(1, 2)])
        # The factors 4 and 0.1 keep the decoder's inputs and outputs near 1.
        descriptors = self.decoder(4 * with_origin)
        return 0.1 * (descriptors[:-1] - descriptors[-1])

    def decode(self, codes: Tensor) -> Tensor:
        return self.deformation(codes).reshape(len(codes), *self.circle.shape[1:]) + self.circle

    def _add_layers(self, outputs: int) -> None:
        self.register_buffer("axes", torch.eye(2))
        width = HIDDEN_WIDTH
        encoding = _dense_layers((TEMPLATE_COUNT, width, width), nn.SiLU)
        self.encoder = nn.Sequential(*encoding, nn.Linear(width, 2))
        decoding = _dense_layers((2, width, width, width), nn.SiLU)
        self.decoder = nn.Sequential(*decoding, nn.Linear(width, outputs))


class PoseFree(Invariant):
    """The autoencoder of outlines. Its code does not depend on rotation or starting point.

    It picks no orientation, since that would jump where a shape passes through a circle. Instead it
    cross-correlates the outline with learned templates, and pools over all shifts.
    """

    harmonics = 10
    shifts: Tensor  # The phase factors that move a template around the outline.

    def __init__(self) -> None:
        super().__init__()
        n = orders(self.harmonics)
        shifts = np.exp(2j * np.pi * np.outer(np.arange(SHIFT_COUNT) / SHIFT_COUNT, n - 1))
        self.register_buffer("circle", to_tensor((n == 1)[None] + 0j), persistent=False)
        self.register_buffer("shifts", torch.tensor(shifts, dtype=torch.cfloat), persistent=False)
        # Low modes carry the shape and high ones mostly noise, so templates start out smooth.
        damping = 1 + torch.tensor(n - 1.0).float().abs()[:, None] / 4
        self.templates = nn.Parameter(4 * torch.randn(TEMPLATE_COUNT, len(n), 2) / damping)
        self._add_layers(2 * len(n))

    def match_templates(self, descriptors: Tensor) -> Tensor:
        c = torch.complex(descriptors[:, 0], descriptors[:, 1])
        # Dividing out the phase of c₁ undoes the outline's rotation.
        deformation = c * c[:, self.harmonics + 1, None].sgn().conj() - self.circle[:, 0]
        shifted = torch.view_as_real(torch.view_as_complex(self.templates)[:, None] * self.shifts)
        response = torch.view_as_real(deformation).flatten(1) @ shifted.flatten(2).flatten(0, 1).T
        return _rectified_rms(response.reshape(len(c), TEMPLATE_COUNT, SHIFT_COUNT))


class Solid(Invariant):
    """The autoencoder of drops in 3-D, for (batch, 1, harmonics) spherical-harmonic descriptors.

    Its templates and its decoded shapes are shapes of revolution. It pools each template's response
    over all directions of the axis.
    """

    orientations: Tensor  # The harmonics that point a template's axis in each direction.

    def __init__(self) -> None:
        super().__init__()
        orientations = spherical.basis(spherical.globe()[0]) / spherical.NORMS[spherical.DEGREES]
        self.register_buffer("circle", torch.eye(orientations.shape[1])[None, :1], persistent=False)
        self.register_buffer("orientations", torch.tensor(orientations).float(), persistent=False)
        degrees = torch.arange(spherical.DEGREE + 1)
        self.templates = nn.Parameter(
            4 * torch.randn(TEMPLATE_COUNT, len(degrees)) / (1 + degrees / 4)
        )
        self._add_layers(len(degrees))

    def match_templates(self, descriptors: Tensor) -> Tensor:
        sizes = np.bincount(spherical.DEGREES).tolist()  # The number of harmonics of each degree.
        deformations = (descriptors - self.circle)[:, 0].split(sizes, dim=1)
        orientations = self.orientations.split(sizes, dim=1)
        pairs = zip(deformations, orientations, strict=True)
        by_degree = torch.stack([deformation @ basis.T for deformation, basis in pairs], dim=1)
        return _rectified_rms(self.templates @ by_degree)

    def decode(self, codes: Tensor) -> Tensor:
        zonal = torch.eye(self.circle.shape[2])[spherical.ZONAL]
        return (self.deformation(codes) @ zonal)[:, None] + self.circle


class Paper(nn.Module):
    """The paper's 5-50-250-50-10-1 autoencoder, applied to real and imaginary parts separately."""

    harmonics = 2
    end_widths = (5, 1)  # The widths of the input and of the bottleneck.

    def __init__(self) -> None:
        super().__init__()
        outer, inner = self.end_widths
        self.encoder = nn.Sequential(*_dense_layers((outer, 50, 250, 50, 10, inner), nn.PReLU))
        self.decoder = nn.Sequential(
            *_dense_layers((inner, 10, 50, 250, 50), nn.PReLU), nn.Linear(50, outer)
        )

    def encode(self, descriptors: Tensor) -> Tensor:
        return self.encoder(descriptors.reshape(-1, self.end_widths[0])).reshape(-1, 2)

    def decode(self, codes: Tensor) -> Tensor:
        return self.decoder(codes.reshape(-1, self.end_widths[1])).reshape(-1, 2, 5)


class Joint(Paper):
    """The paper's autoencoder, widened to see the real and imaginary parts together."""

    end_widths = (10, 2)


KINDS: dict[str, type[nn.Module]] = {
    "solid": Solid,
    "pose-free": PoseFree,
    "paper": Paper,
    "joint": Joint,
}
