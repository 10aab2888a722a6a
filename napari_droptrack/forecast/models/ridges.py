"""An ensemble of kernel ridge regressions onto time series, weighted by leave-one-out error.

A case is one training example: a simulation run.
"""

import numpy as np

CONSTANT_KERNEL = 1e4  # acts as an intercept, so that the ridge does not shrink the mean


def gaussian_kernel(squared_distances: np.ndarray, width: float) -> np.ndarray:
    return width**2 * np.exp(-squared_distances / width**2) + CONSTANT_KERNEL


class KernelRidgeEnsemble:
    """A weighted mean of one regression per kernel, each with its ridge penalty.

    `kernels` is (kernels, cases, cases), and `targets` is (cases, steps, features). Each feature
    has its own weights, except that the bins of a histogram (`is_size_bin`) share theirs.
    """

    def __init__(
        self, kernels: np.ndarray, ridges: np.ndarray, targets: np.ndarray, is_size_bin: np.ndarray
    ) -> None:
        cases = len(targets)
        self._targets = np.ascontiguousarray(targets.transpose(2, 0, 1))  # (features, cases, steps)
        self._inverses = np.linalg.inv(kernels + ridges[:, None, None] * np.eye(cases))
        # Leave-one-out in closed form (PRESS): row i of H times the targets Y is case i's error.
        diagonals = np.diagonal(self._inverses, axis1=1, axis2=2)
        h = self._inverses / diagonals[..., None]  # (kernels, cases, cases)
        y = self._targets - self._targets.mean(axis=1, keepdims=True)
        # |HY|² is the sum of YYᵀ ∘ HᵀH, which is cheaper because it has no axis of steps.
        squared_errors = np.tensordot(y @ y.mT, h.mT @ h, ((1, 2), (1, 2)))  # (features, kernels)
        squared_errors[is_size_bin] = squared_errors[is_size_bin].sum(axis=0)
        squared_errors = squared_errors.clip(0) + 1e-12 * cases  # positive, despite rounding
        # The Gaussian likelihood of those errors at their fitted variance, relative to the best.
        smallest = squared_errors.min(axis=1, keepdims=True)
        likelihood = (smallest / squared_errors) ** (cases / 2)
        self.weights = likelihood / likelihood.sum(axis=1, keepdims=True)  # (features, kernels)

    def predict(self, kernels: np.ndarray) -> np.ndarray:
        """Return (new cases, steps, features) from `kernels` of (kernels, new cases, cases)."""
        # The weight of each training case, as (features, new cases, cases).
        case_weights = np.tensordot(self.weights, kernels @ self._inverses, 1)
        return (case_weights @ self._targets).transpose(1, 2, 0)
