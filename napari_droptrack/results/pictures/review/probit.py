"""Bayesian probit regression, learnt one answer at a time by assumed-density filtering.

A case has a latent value: its offset, plus its features times the weights, plus standard normal
noise. Its answer is yes if that value is positive. The weights are Gaussian, and start as
independent standard normals, so the features carry the scale of the prior.
"""

from typing import NamedTuple

import numpy as np
from scipy import special


class Weights(NamedTuple):
    """A Gaussian over the weights, whose covariance is I − factorsᵀ · factors."""

    mean: np.ndarray  # (features,)
    factors: np.ndarray  # (answers, features)

    @classmethod
    def fit(cls, offsets: np.ndarray, features: np.ndarray, answers: np.ndarray) -> "Weights":
        """Learn from cases with (n,) offsets, (n, features) features and boolean answers."""
        mean = np.zeros(features.shape[1])
        factors = np.zeros(features.shape)
        for row, (offset, case, answer) in enumerate(zip(offsets, features, answers, strict=True)):
            covariance = case - factors.T @ (factors @ case)  # of the weights with this case
            step, precision = update(offset + case @ mean, case @ covariance, answer)
            mean += step * covariance
            factors[row] = np.sqrt(precision) * covariance
        return cls(mean.astype(np.float32), factors.astype(np.float32))

    def variances(self, features: np.ndarray) -> np.ndarray:
        """The variance of each case's latent value, without the noise."""
        explained = features @ self.factors.T
        return np.vecdot(features, features) - np.vecdot(explained, explained)

    def covariances(self, features: np.ndarray) -> np.ndarray:
        """The (n, n) covariance of the cases' latent values, without the noise."""
        explained = features @ self.factors.T
        return features @ features.T - explained @ explained.T

    def deviations(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Return (count, features) random draws of the weights, less their mean."""
        covariance = np.eye(len(self.mean)) - self.factors.T @ self.factors
        draws = rng.standard_normal((count, len(self.mean))) @ np.linalg.cholesky(covariance).T
        return draws.astype(np.float32)


def chance(mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """The probability of a yes, given the mean and the variance of the latent value."""
    return special.ndtr(mean / np.sqrt(1 + variance))


def update(mean: np.ndarray, variance: np.ndarray, answer: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return the `step` and the `precision` of an answer about a case of this mean and variance.

    Whatever has the covariance c with that case gains step · c in its mean, and loses
    precision · c² of its variance.
    """
    sign = 1 if answer else -1
    spread = np.sqrt(1 + variance)
    z = sign * mean / spread
    mills = np.exp(-z * z / 2 - special.log_ndtr(z)) / np.sqrt(2 * np.pi)  # inverse Mills ratio
    return sign * mills / spread, mills * (mills + z) / spread**2
