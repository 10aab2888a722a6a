"""The scatter of a fit's residuals, where neighbouring ones err alike."""

import numpy as np

MAX_CORRELATION = 0.95


def long_run_deviation(residuals: np.ndarray) -> float:
    """The residuals' standard deviation, raised for their autocorrelation as in AR(1) noise."""
    power = residuals @ residuals + 1e-30
    correlation = min(max(residuals[1:] @ residuals[:-1] / power, 0), MAX_CORRELATION)
    return float(np.sqrt(power / len(residuals) * (1 + correlation) / (1 - correlation)))
