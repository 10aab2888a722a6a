"""An outline's pose, which its code leaves out: position, size, rotation and starting point.

Its descriptors c_n are the Fourier coefficients of x + iy, stored for n = −harmonics … harmonics.
Turning an outline by θ and moving its start by the phase φ multiplies c_n by exp(iθ + inφ).
"""

from functools import cache

import numpy as np

from napari_droptrack.shape.fourier import orders
from napari_droptrack.support.compiling import compiled, contiguous

QUARTER_TURNS = np.arange(4) * np.pi / 2
_PHASES = np.linspace(0, 2 * np.pi, 64, endpoint=False)


def normalise(coefficients: np.ndarray) -> np.ndarray:
    """Centre descriptors, and scale them to an equal-area radius of 1. The area is π Σ n·|c_n|²."""
    n = orders(coefficients.shape[-1] // 2)
    radius = np.sqrt(np.maximum((n * np.abs(coefficients) ** 2).sum(axis=-1), 1e-30))
    return coefficients * (n != 0) / radius[..., None]


def turn(coefficients: np.ndarray, angle: np.ndarray, phase: np.ndarray) -> np.ndarray:
    """Return the descriptors of outlines turned by `angle`, with their starts moved by `phase`."""
    n = orders(coefficients.shape[-1] // 2)
    return coefficients * np.exp(1j * (angle[..., None] + n * phase[..., None]))


def _best_phase(weights: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
    """Return the φ that maximises Re Σ w·exp(i·f·φ)."""
    rows = contiguous(weights, complex).reshape(-1, len(frequencies))
    return _best_phases(rows, *_waves(tuple(frequencies.tolist()))).reshape(weights.shape[:-1])


@cache
def _waves(frequencies: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The frequencies as an array, and the cosine and the sine of each at all `_PHASES`."""
    angles = np.outer(frequencies, _PHASES)
    return contiguous(frequencies), np.cos(angles), np.sin(angles)


@compiled
def _best_phases(
    weights: np.ndarray, frequencies: np.ndarray, cosines: np.ndarray, sines: np.ndarray
) -> np.ndarray:
    """A grid search, and then Newton's method."""
    phases = np.empty(len(weights))
    for row in range(len(weights)):
        on_grid = np.zeros(len(_PHASES))
        for order, weight in enumerate(weights[row]):
            for at in range(len(_PHASES)):
                on_grid[at] += weight.real * cosines[order, at] - weight.imag * sines[order, at]
        phase = _PHASES[on_grid.argmax()]
        for _ in range(2):
            slope = curvature = 0.0
            for order, frequency in enumerate(frequencies):
                term = weights[row, order] * np.exp(1j * frequency * phase)
                slope += term.imag * frequency
                curvature += term.real * frequency**2
            step = slope / max(curvature, 1e-12)
            phase -= min(max(step, -0.05), 0.05)  # This is half the grid's spacing.
        phases[row] = phase
    return phases


def align(shape: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the angle and the phase with which `turn` brings `shape` closest to `target`."""
    harmonics = shape.shape[-1] // 2
    overlap = shape * target.conj()
    n = orders(harmonics)
    # c₁ dominates any simple outline. Matching it gives θ = constant − φ, so only φ is searched.
    phase = _best_phase(overlap * overlap[..., harmonics + 1, None].conj(), n - 1)
    correlation = (overlap * np.exp(1j * n * phase[..., None])).sum(axis=-1)
    return -np.angle(correlation), phase


def turn_upright(coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Start each outline on its best axis of symmetry, and lay that axis along x.

    Returns the new descriptors, and the angle that the axis had.
    """
    harmonics = coefficients.shape[-1] // 2
    first_angle = np.angle(coefficients[..., harmonics + 1])
    derotated = coefficients * np.exp(-1j * first_angle[..., None])
    # An outline that is symmetric about its start has descriptors that are all real.
    phase = _best_phase(derotated**2, 2 * (orders(harmonics) - 1))
    return turn(coefficients, -first_angle - phase, phase), first_angle + phase
