"""Kernel ridge regression from the start of a case to the whole rest of it.

    future = mean case + persisting deviation + Σᵢ wᵢ · (what those two leave unexplained in case i)

The weights wᵢ come from how similar the observed steps and the operating conditions are.
`prefixes` are the observed steps and `futures` the rest, as (cases, steps, features). `is_size_bin`
marks the shares of the size bins, and the other features are called quantities.
"""

from itertools import product

import numpy as np
from scipy.ndimage import gaussian_filter1d, uniform_filter1d
from scipy.spatial.distance import cdist

from napari_droptrack.forecast.models.ridges import KernelRidgeEnsemble, gaussian_kernel

# These four times are shares of a case's length.
SIMILARITY_DECAY_TIME = 0.3  # an observed step this long ago counts 1/e as much in a distance
PERSISTENCE_TIME = 0.15  # the last observed deviation of a quantity decays to 1/e in this time
BIN_PERSISTENCE_TIME = 0.03  # the deviation of a size share is mostly noise, and decays faster
BIN_SMOOTHING_TIME = 0.012  # the width of the Gaussian that smooths the training cases' shares

# The ensemble has a regression for each combination of these.
_SHARE_WEIGHTS = (0.3, 3.0)  # of the squared distance in shares; that in quantities has 1
_KERNEL_WIDTHS = (0.7, 1.5)
_RIDGES = (0.03, 0.2, 1.0, 4.0)
_CONDITION_WEIGHTS = (0.0, 1.0, 8.0)  # of the squared distance in conditions


class WholeCaseModel:
    """The regression for one number of observed steps. Fitting it takes milliseconds."""

    def __init__(
        self,
        prefixes: np.ndarray,
        futures: np.ndarray,
        conditions: np.ndarray,
        is_size_bin: np.ndarray,
    ) -> None:
        self._prefixes = prefixes
        self._conditions = conditions
        self._is_share = is_size_bin
        self._length = prefixes.shape[1] + futures.shape[1]
        remainder = futures - self._persistence(prefixes)
        sigma = BIN_SMOOTHING_TIME * self._length
        remainder[..., is_size_bin] = _smooth_in_time(remainder[..., is_size_bin], sigma)
        kernels, ridges = self._kernels(prefixes, conditions)
        self._regression = KernelRidgeEnsemble(kernels, ridges, remainder, is_size_bin)

    def predict(self, prefixes: np.ndarray, conditions: np.ndarray) -> np.ndarray:
        kernels, _ = self._kernels(prefixes, conditions)
        return self._regression.predict(kernels) + self._persistence(prefixes)

    def _persistence(self, prefixes: np.ndarray) -> np.ndarray:
        """Return the last observed values, decaying exponentially.

        Size shares are noisy, so they start from 0.7 of their mean over the last 2% of a case.
        The regression learns what remains, so in effect only the deviation from the mean decays.
        """
        lead_time = np.arange(1, self._length - prefixes.shape[1] + 1)[:, None] / self._length
        recent_steps = max(1, round(0.02 * self._length))
        recent_mean = prefixes[:, -recent_steps:].mean(axis=1, keepdims=True)
        of_shares = 0.7 * np.exp(-lead_time / BIN_PERSISTENCE_TIME) * recent_mean
        of_quantities = np.exp(-lead_time / PERSISTENCE_TIME) * prefixes[:, -1:]
        return np.where(self._is_share, of_shares, of_quantities)

    def _kernels(
        self, prefixes: np.ndarray, conditions: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each regression's kernel between these and the training cases, and its ridge."""
        in_quantities, in_shares = squared_distances(
            prefixes, self._prefixes, self._is_share, self._length
        )
        variance = 2 * self._conditions.var(axis=0) * conditions.shape[1] + 1e-12
        in_conditions = (((conditions[:, None] - self._conditions) ** 2) / variance).sum(axis=-1)
        condition_weights = _CONDITION_WEIGHTS if conditions.size else (0.0,)
        kernels = []
        ridges = []
        for share_weight, condition_weight, width, ridge in product(
            _SHARE_WEIGHTS, condition_weights, _KERNEL_WIDTHS, _RIDGES
        ):
            weighted = in_quantities + share_weight * in_shares + condition_weight * in_conditions
            total_weight = 1 + (share_weight if self._is_share.any() else 0) + condition_weight
            kernels.append(gaussian_kernel(weighted / total_weight, width))
            ridges.append(ridge)
        return np.array(kernels), np.array(ridges)


def _smooth_in_time(cases: np.ndarray, sigma_steps: float) -> np.ndarray:
    """Apply a Gaussian filter along the steps of (cases, steps, features)."""
    if sigma_steps < 5 or cases.size == 0:
        return gaussian_filter1d(cases, sigma_steps, axis=1, mode="nearest")
    # Three box filters approximate a Gaussian, at a cost that does not grow with its width.
    for _ in range(3):
        cases = uniform_filter1d(cases, 2 * round(sigma_steps - 0.5) + 1, axis=1, mode="nearest")
    return cases


def squared_distances(
    prefixes: np.ndarray,
    known: np.ndarray,
    is_size_bin: np.ndarray,
    length: int,
    min_spread: float = 0,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the squared distances to the `known` prefixes: in the quantities, and in the shares.

    Recent steps count most. Each distance is scaled so that two known cases are 1 apart on average.
    """
    recency = np.exp(np.arange(-known.shape[1], 0) / (SIMILARITY_DECAY_TIME * length))[:, None]
    smooth_known = _smooth_in_time(known, 0.01 * length)
    smooth_new = smooth_known if prefixes is known else _smooth_in_time(prefixes, 0.01 * length)
    variance = ((smooth_known.var(axis=0) + min_spread**2) * recency).sum(axis=0)
    variance = np.where(is_size_bin, variance[is_size_bin].sum(), variance * (~is_size_bin).sum())
    weight = np.sqrt(recency / (2 * variance + 1e-9 * recency.sum()))

    def distances_in(columns: np.ndarray) -> np.ndarray:
        new_rows = (smooth_new * weight)[..., columns].reshape(len(prefixes), -1)
        known_rows = (smooth_known * weight)[..., columns].reshape(len(known), -1)
        return cdist(new_rows, known_rows, "sqeuclidean")

    return distances_in(~is_size_bin), distances_in(is_size_bin)
