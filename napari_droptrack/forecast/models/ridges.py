"""An ensemble of kernel ridge regressions onto time series, weighted by leave-one-out error."""

import numpy as np

CONSTANT_KERNEL = 1e4  # acts as an intercept, so that the ridge does not shrink the mean


def gaussian_kernel(squared_distances: np.ndarray, width: float) -> np.ndarray:
    return width**2 * np.exp(-squared_distances / width**2) + CONSTANT_KERNEL


class KernelRidgeEnsemble:
    """A weighted mean of one regression per kernel, each with its ridge penalty.

    `kernels` is (kernels, cases, cases), and `targets` is (cases, steps, features). Each feature
    weights the regressions for itself, but the size shares all use the same weights.
    """

    def __init__(
        self, kernels: np.ndarray, ridges: np.ndarray, targets: np.ndarray, is_size_bin: np.ndarray
    ) -> None:
        cases = len(targets)
        self._targets = np.ascontiguousarray(targets.transpose(2, 0, 1))
        self._inverses = np.linalg.inv(kernels + ridges[:, None, None] * np.eye(cases))
        # Leave-one-out in closed form (PRESS): row i times the targets is the error on case i.
        to_error = self._inverses / np.diagonal(self._inverses, axis1=1, axis2=2)[..., None]
        centred = self._targets - self._targets.mean(axis=1, keepdims=True)
        errors = np.tensordot(centred @ centred.mT, to_error.mT @ to_error, ((1, 2), (1, 2)))
        errors[is_size_bin] = errors[is_size_bin].sum(axis=0)
        errors = errors.clip(0) + 1e-12 * cases
        # The Gaussian likelihood of those errors at their fitted variance, relative to the best.
        likelihood = (errors.min(axis=1, keepdims=True) / errors) ** (cases / 2)
        self.weights = likelihood / likelihood.sum(axis=1, keepdims=True)  # (features, kernels)

    def predict(self, kernels: np.ndarray) -> np.ndarray:
        """Return (new cases, steps, features) from `kernels` of (kernels, new cases, cases)."""
        case_weights = np.tensordot(self.weights, kernels @ self._inverses, 1)
        return (case_weights @ self._targets).transpose(1, 2, 0)
