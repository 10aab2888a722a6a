"""Complex Fourier descriptors.

With K equidistant points z_k = x_k + i·y_k that run clockwise on screen,

    c_n = (1/K) Σ_k z_k · exp(-2πi·nk/K),        z(t) = Σ_n c_n · exp(2πi·nt).

Arrays hold c₋ₙ … c₀ … cₙ along their last axis.
"""

import numpy as np
from scipy import fft

from napari_droptrack.outlines.geometry import POINTS, to_complex

CONVENTION = (
    "c_n = mean over k of (x_k + i y_k) exp(-2 pi i n k / 200), in pixels, for 200 equidistant "
    "points that run clockwise on screen (y points down)"
)
MAX_HARMONICS = POINTS // 2 - 1


def orders(harmonics: int) -> np.ndarray:
    """Return the order n of each descriptor, from -harmonics to +harmonics."""
    return np.arange(-harmonics, harmonics + 1)


def truncation_error(contours: np.ndarray) -> np.ndarray:
    """Return the RMS distance from each outline to its series of 1, 2, … harmonics.

    By Parseval's theorem, that is the root of the power in the harmonics that are left out.
    """
    power = np.abs(fft.fft(to_complex(contours.astype(float)), norm="forward")) ** 2
    n = np.arange(1, MAX_HARMONICS + 1)
    kept = np.cumsum(power[..., n] + power[..., -n], axis=-1)
    total = power[..., 1:].sum(axis=-1, keepdims=True)  # c₀ is only the position.
    return np.sqrt(np.maximum(total - kept, 0))
