"""Autoencoders between unit-size Fourier descriptors and two numbers.

Descriptors travel as (batch, 2, 2n + 1) tensors of real and imaginary parts.
"""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from napari_droptrack.shape import spherical
from napari_droptrack.shape.fourier import orders

TEMPLATES = 24


def to_tensor(coefficients: np.ndarray) -> Tensor:
    return torch.from_numpy(np.stack([coefficients.real, coefficients.imag], axis=1).astype("f"))


def to_coefficients(parts: Tensor) -> np.ndarray:
    array = parts.detach().numpy().astype(float)
    return array[:, 0] + 1j * array[:, 1]


def _stack(widths: tuple[int, ...], activation: type[nn.Module]) -> list[nn.Module]:
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths):
        layers += [
            nn.Linear(inputs, outputs),
            nn.PReLU(outputs) if activation is nn.PReLU else activation(),
        ]
    return layers


class Invariant(nn.Module):
    """An autoencoder whose code comes from how strongly templates match, wherever they do."""

    circle: Tensor  # the descriptors of the round shape, whose code is (0, 0)
    axes: Tensor  # turn the finished map to a standard view
    encoder: nn.Module
    decoder: nn.Module

    def matches(self, parts: Tensor) -> Tensor:
        raise NotImplementedError

    def encode(self, parts: Tensor) -> Tensor:
        codes = self.encoder(self.matches(torch.cat([parts, self.circle])))
        return (codes[:-1] - codes[-1]) @ self.axes

    def deformation(self, codes: Tensor) -> Tensor:
        parts = self.decoder(4 * torch.cat([codes @ self.axes.T, torch.zeros(1, 2)]))
        return 0.1 * (parts[:-1] - parts[-1])

    def decode(self, codes: Tensor) -> Tensor:
        return self.deformation(codes).reshape(len(codes), *self.circle.shape[1:]) + self.circle

    def _add_layers(self, outputs: int) -> None:
        self.register_buffer("axes", torch.eye(2))
        self.encoder = nn.Sequential(*_stack((TEMPLATES, 96, 96), nn.SiLU), nn.Linear(96, 2))
        self.decoder = nn.Sequential(*_stack((2, 96, 96, 96), nn.SiLU), nn.Linear(96, outputs))


class PoseFree(Invariant):
    """Gives one code however an outline is turned or started, and (0, 0) for a circle.

    Nothing picks an orientation, which would jump where a shape passes through a circle. Instead
    learned templates slide around the outline, and only the strength of their match is kept.
    """

    harmonics = 10
    slides: Tensor

    def __init__(self) -> None:
        super().__init__()
        n = orders(self.harmonics)
        slides = np.exp(2j * np.pi * np.outer(np.arange(48) / 48, n - 1))
        self.register_buffer("circle", to_tensor((n == 1)[None] + 0j), persistent=False)
        self.register_buffer("slides", torch.tensor(slides, dtype=torch.cfloat), persistent=False)
        # Low modes carry the shape and high ones mostly noise, so templates start out smooth.
        self.templates = nn.Parameter(
            4
            * torch.randn(TEMPLATES, len(n), 2)
            / (1 + torch.tensor(n - 1.0).float().abs()[:, None] / 4)
        )
        self._add_layers(2 * len(n))

    def matches(self, parts: Tensor) -> Tensor:
        c = torch.complex(parts[:, 0], parts[:, 1])
        deformation = c * c[:, self.harmonics + 1, None].sgn().conj() - self.circle[:, 0]
        sliding = torch.view_as_real(torch.view_as_complex(self.templates)[:, None] * self.slides)
        response = torch.view_as_real(deformation).flatten(1) @ sliding.flatten(2).flatten(0, 1).T
        energy = response.relu().square().reshape(len(c), -1, len(self.slides)).mean(dim=2)
        return (energy + 1e-8).sqrt()


class Solid(Invariant):
    """The same for (batch, 1, harmonics) descriptors in 3-D. Its templates and its decoded shapes
    are shapes of revolution, and the templates' axes point every way.
    """

    slides: Tensor

    def __init__(self) -> None:
        super().__init__()
        slides = spherical.basis(spherical.globe()[0]) / spherical.NORMS[spherical.DEGREES]
        self.register_buffer("circle", torch.eye(slides.shape[1])[None, :1], persistent=False)
        self.register_buffer("slides", torch.tensor(slides).float(), persistent=False)
        degrees = torch.arange(spherical.DEGREE + 1)
        self.templates = nn.Parameter(4 * torch.randn(TEMPLATES, len(degrees)) / (1 + degrees / 4))
        self._add_layers(len(degrees))

    def matches(self, parts: Tensor) -> Tensor:
        sizes = (2 * np.arange(spherical.DEGREE + 1) + 1).tolist()
        pairs = zip(
            (parts - self.circle)[:, 0].split(sizes, 1), self.slides.split(sizes, 1), strict=True
        )
        by_degree = torch.stack([own @ slides.T for own, slides in pairs], dim=1)
        return ((self.templates @ by_degree).relu().square().mean(dim=2) + 1e-8).sqrt()

    def decode(self, codes: Tensor) -> Tensor:
        zonal = torch.eye(self.circle.shape[2])[spherical.ZONAL]
        return (self.deformation(codes) @ zonal)[:, None] + self.circle


class Paper(nn.Module):
    """The paper's 5-50-250-50-10-1 network and its mirror, used on real and imaginary parts."""

    harmonics = 2
    ends = (5, 1)

    def __init__(self) -> None:
        super().__init__()
        outer, inner = self.ends
        self.encoder = nn.Sequential(*_stack((outer, 50, 250, 50, 10, inner), nn.PReLU))
        self.decoder = nn.Sequential(
            *_stack((inner, 10, 50, 250, 50), nn.PReLU), nn.Linear(50, outer)
        )

    def encode(self, parts: Tensor) -> Tensor:
        return self.encoder(parts.reshape(-1, self.ends[0])).reshape(-1, 2)

    def decode(self, codes: Tensor) -> Tensor:
        return self.decoder(codes.reshape(-1, self.ends[1])).reshape(-1, 2, 5)


class Joint(Paper):
    """The same widths, but seeing all ten numbers at once."""

    ends = (10, 2)


KINDS: dict[str, type[nn.Module]] = {
    "solid": Solid,
    "pose-free": PoseFree,
    "paper": Paper,
    "joint": Joint,
}
