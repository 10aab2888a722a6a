"""Complex Fourier descriptors.

With K equidistant points z_k = x_k + i·y_k that run clockwise on screen,

    c_n = (1/K) Σ_k z_k · exp(-2πi·nk/K),        z(t) = Σ_n c_n · exp(2πi·nt).

Arrays hold c₋ₙ … c₀ … cₙ along their last axis.
"""

import numpy as np
from scipy import fft

from napari_droptrack.errors import InputError
from napari_droptrack.outlines.geometry import POINTS, to_complex, to_points

CONVENTION = (
    "c_n = mean over k of (x_k + i y_k) exp(-2 pi i n k / 200), in pixels, for 200 equidistant "
    "points that run clockwise on screen (y points down)"
)
MOST_HARMONICS = POINTS // 2 - 1


def orders(harmonics: int) -> np.ndarray:
    if not 1 <= harmonics <= MOST_HARMONICS:
        raise InputError(f"harmonics must be from 1 to {MOST_HARMONICS}, not {harmonics}")
    return np.arange(-harmonics, harmonics + 1)


def descriptors(contours: np.ndarray, harmonics: int) -> np.ndarray:
    return fft.fft(to_complex(contours), norm="forward")[..., orders(harmonics)]


def outlines(coefficients: np.ndarray) -> np.ndarray:
    spectrum = np.zeros((*coefficients.shape[:-1], POINTS), complex)
    spectrum[..., orders(coefficients.shape[-1] // 2)] = coefficients
    return to_points(fft.ifft(spectrum, norm="forward"))


def truncation_error(contours: np.ndarray) -> np.ndarray:
    """Root-mean-square distance from the outline to its series of 1, 2, … harmonics."""
    power = np.abs(fft.fft(to_complex(contours.astype(float)), norm="forward")) ** 2
    n = np.arange(1, MOST_HARMONICS + 1)
    kept = np.cumsum(power[..., n] + power[..., -n], axis=-1)
    return np.sqrt(np.maximum(power[..., 1:].sum(axis=-1, keepdims=True) - kept, 0))
