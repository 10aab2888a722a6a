"""Kernel ridge regressions to whole series, blended by how well each predicts left-out cases."""

import numpy as np

FREE_MEAN = 1e4  # added to a kernel, so that the ridge does not shrink the mean


class Ridges:
    """`kernels` is (kernels, cases, cases), and `targets` (cases, steps, features).

    Each feature has its own blend, and the size shares have one between them.
    """

    def __init__(
        self, kernels: np.ndarray, ridges: np.ndarray, targets: np.ndarray, shares: np.ndarray
    ) -> None:
        cases = len(targets)
        self._targets = np.ascontiguousarray(targets.transpose(2, 0, 1))
        self._inverses = np.linalg.inv(kernels + ridges[:, None, None] * np.eye(cases))
        # Row i turns the targets into the error on case i, when that is left out.
        miss = self._inverses / np.diagonal(self._inverses, axis1=1, axis2=2)[..., None]
        centred = self._targets - self._targets.mean(axis=1, keepdims=True)
        errors = np.tensordot(centred @ centred.mT, miss.mT @ miss, ((1, 2), (1, 2)))
        errors[shares] = errors[shares].sum(axis=0)
        errors = errors.clip(0) + 1e-12 * cases
        trust = (errors.min(axis=1, keepdims=True) / errors) ** (cases / 2)
        self.trust = trust / trust.sum(axis=1, keepdims=True)  # (features, kernels)

    def predict(self, kernels: np.ndarray) -> np.ndarray:
        """From (kernels, new cases, cases)."""
        weights = np.tensordot(self.trust, kernels @ self._inverses, 1)
        return (weights @ self._targets).transpose(1, 2, 0)
