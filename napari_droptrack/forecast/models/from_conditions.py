"""Kernel ridge regression from a case's operating conditions to the whole of it."""

from itertools import product

import numpy as np
from scipy.spatial.distance import cdist

from napari_droptrack.forecast.data.library import Library
from napari_droptrack.forecast.models.ridges import FREE_MEAN, Ridges

_WIDTHS = (0.4, 0.9, 2.0)  # in the range of a condition; the widest is nearly a plane
_RIDGES = (0.003, 0.02, 0.1, 0.5)
_MINOR = 0.3  # the weight of the other conditions, where one leads


class ConditionsModel:
    """Fitted to the `chosen` cases of the library, in its scaled units."""

    def __init__(self, library: Library, chosen: np.ndarray) -> None:
        self._known = library.prepare_conditions(library.conditions)[chosen]
        count = self._known.shape[1]
        leading = np.where(np.eye(count), 1, _MINOR)[: count * (count > 1)]
        self._choices = list(product([np.ones(count), *leading], _WIDTHS, _RIDGES))
        self._ridges = np.array([ridge for *_, ridge in self._choices])
        cases = library.completed(chosen)
        self.mean_case = cases.mean(axis=0)
        kernels = self._kernels(self._known, self._known)
        self._ridge = Ridges(kernels, self._ridges, cases, library.shares)

    def predict(self, conditions: np.ndarray) -> np.ndarray:
        return self._ridge.predict(self._kernels(conditions, self._known))

    def lessons(self, conditions: np.ndarray) -> tuple[list[int], list[float]]:
        """Their order by what a run would teach once those before it are run, and that in bits.

        The regression is read as a Gaussian process, whose variance a run removes.
        """
        points = np.concatenate([self._known, conditions])
        trust = self._ridge.trust.mean(axis=0)
        noise = trust @ self._ridges
        covariance = np.zeros((len(points), len(points)))
        for share, (weights, width, _) in zip(trust, self._choices, strict=True):
            covariance += share * _kernel(points, points, weights, width)

        def learn(run: int) -> float:
            variance = covariance[run, run] + noise
            covariance[:] -= np.outer(covariance[run], covariance[run] / variance)
            return float(np.log2(variance / noise) / 2)

        known = len(self._known)
        for run in range(known):
            learn(run)
        waiting = list(range(known, len(points)))
        order, bits = [], []
        while waiting:
            run = waiting.pop(int(covariance[waiting, waiting].argmax()))
            order.append(run - known)
            bits.append(learn(run))
        return order, bits

    def _kernels(self, one: np.ndarray, other: np.ndarray) -> np.ndarray:
        return np.array(
            [_kernel(one, other, weights, width) for weights, width, _ in self._choices]
        )


def _kernel(one: np.ndarray, other: np.ndarray, weights: np.ndarray, width: float) -> np.ndarray:
    apart = cdist(one * weights, other * weights, "sqeuclidean")
    return width**2 * np.exp(-apart / width**2) + FREE_MEAN
