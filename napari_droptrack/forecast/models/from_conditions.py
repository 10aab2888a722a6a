"""Kernel ridge regression from a run's operating conditions to its whole time series.

A case is a finished simulation run. Conditions are fixed inputs, such as a stirring speed, and come
as (runs, conditions). The regression is an ensemble over kernel widths and ridge penalties.
"""

from itertools import product

import numpy as np
from scipy.spatial.distance import cdist

from napari_droptrack.forecast.data.training_set import TrainingSet
from napari_droptrack.forecast.models.ridges import KernelRidgeEnsemble, gaussian_kernel

_KERNEL_WIDTHS = (0.4, 0.9, 2.0)  # in units of a condition's range; the widest is nearly linear
_RIDGES = (0.003, 0.02, 0.1, 0.5)
_MINOR_CONDITION_WEIGHT = 0.3  # in a kernel that stresses one condition, the others count this much


class ConditionsModel:
    """The regression, fitted to the chosen training cases (or all), in their scaled units."""

    def __init__(self, training_set: TrainingSet, is_chosen: np.ndarray | None = None) -> None:
        conditions = training_set.scaled_conditions
        self._case_conditions = conditions if is_chosen is None else conditions[is_chosen]
        condition_count = self._case_conditions.shape[1]
        # One kernel weights all conditions alike, and each of the others stresses one condition.
        weightings = [np.ones(condition_count)]
        if condition_count > 1:
            weightings.extend(np.where(np.eye(condition_count), 1, _MINOR_CONDITION_WEIGHT))
        self._hyperparameters = list(product(weightings, _KERNEL_WIDTHS, _RIDGES))
        self._ridges = np.array([ridge for _, _, ridge in self._hyperparameters])
        cases = training_set.full_length_cases(is_chosen)
        self.mean_case = cases.mean(axis=0)
        kernels = self._kernels(self._case_conditions)
        self._regression = KernelRidgeEnsemble(
            kernels, self._ridges, cases, training_set.is_size_bin
        )

    def predict(self, conditions: np.ndarray) -> np.ndarray:
        """Return the time series of each run, as (runs, steps, features)."""
        return self._regression.predict(self._kernels(conditions))

    def rank_by_information(
        self, conditions: np.ndarray, is_last: np.ndarray
    ) -> tuple[list[int], list[float]]:
        """Order runs greedily by their information gain, and return that gain in bits too.

        The regression is read as a Gaussian process. The next run is always the one with the
        largest posterior variance, given the training cases and the runs before it. Those marked
        by `is_last` follow all the others.
        """
        points = np.concatenate([self._case_conditions, conditions])
        kernel_weights = self._regression.weights.mean(axis=0)
        noise = kernel_weights @ self._ridges
        covariance = np.zeros((len(points), len(points)))
        for share, (weights, width, _) in zip(kernel_weights, self._hyperparameters, strict=True):
            covariance += share * _kernel(points, points, weights, width)

        def condition_on(run: int) -> float:
            """Condition the covariance on this run, and return the bits that it gave."""
            variance = covariance[run, run] + noise
            covariance[:] -= np.outer(covariance[run], covariance[run] / variance)
            return float(np.log2(variance / noise) / 2)

        case_count = len(self._case_conditions)
        for run in range(case_count):
            condition_on(run)
        order, bits = [], []
        for is_in_turn in (~is_last, is_last):
            candidates = (case_count + np.flatnonzero(is_in_turn)).tolist()
            while candidates:
                variances = covariance[candidates, candidates]
                run = candidates.pop(int(variances.argmax()))
                order.append(run - case_count)
                bits.append(condition_on(run))
        return order, bits

    def _kernels(self, conditions: np.ndarray) -> np.ndarray:
        """Return (kernels, runs, cases): each kernel between these runs and the training cases."""
        kernels = [
            _kernel(conditions, self._case_conditions, weights, width)
            for weights, width, _ in self._hyperparameters
        ]
        return np.array(kernels)


def _kernel(first: np.ndarray, second: np.ndarray, weights: np.ndarray, width: float) -> np.ndarray:
    return gaussian_kernel(cdist(first * weights, second * weights, "sqeuclidean"), width)
