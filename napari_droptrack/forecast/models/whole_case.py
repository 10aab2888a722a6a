"""Kernel ridge regression from the start of a simulation run (a case) to the whole rest of it.

    future = mean case + persisting deviation + Σᵢ wᵢ · (what those two leave unexplained in case i)

The weights wᵢ come from how similar the observed steps and the operating conditions are.
`histories` are the observed steps and `futures` the rest, as (cases, steps, features).
`is_size_bin` marks the features that are shares of a size histogram. The others are called
quantities.
"""

from itertools import product

import numpy as np
from scipy.ndimage import gaussian_filter1d, uniform_filter1d
from scipy.spatial.distance import cdist

from napari_droptrack.forecast.models.ridges import KernelRidgeEnsemble, gaussian_kernel

# These times are shares of a case's length.
SIMILARITY_DECAY_TIME = 0.3  # an observed step this long ago counts 1/e as much in a distance
PERSISTENCE_TIME = 0.15  # the last observed deviation of a quantity decays to 1/e in this time
BIN_PERSISTENCE_TIME = 0.03  # the deviation of a size share is mostly noise, and decays faster
BIN_SMOOTHING_TIME = 0.012  # the width of the Gaussian that smooths the training cases' shares
BIN_AVERAGING_TIME = 0.02  # a share's last value is taken as its mean over this time
DISTANCE_SMOOTHING_TIME = 0.01  # the width of the Gaussian that smooths histories for a distance

BIN_PERSISTENCE_SHARE = 0.7  # the rest of a size share's last deviation is taken to be noise
MIN_SIGMA_FOR_BOX_FILTER = 5  # in steps

# The ensemble has a regression for each combination of these.
_SHARE_WEIGHTS = (0.3, 3.0)  # of the squared distance in shares; that in quantities has 1
_KERNEL_WIDTHS = (0.7, 1.5)
_RIDGES = (0.03, 0.2, 1.0, 4.0)
_CONDITION_WEIGHTS = (0.0, 1.0, 8.0)  # of the squared distance in conditions


class WholeCaseModel:
    """The regression for one number of observed steps. Fitting it takes milliseconds."""

    def __init__(
        self,
        histories: np.ndarray,
        futures: np.ndarray,
        conditions: np.ndarray,
        is_size_bin: np.ndarray,
    ) -> None:
        self._histories = histories
        self._conditions = conditions
        self._is_size_bin = is_size_bin
        self._length = histories.shape[1] + futures.shape[1]
        remainder = futures - self._persistence(histories)
        sigma = BIN_SMOOTHING_TIME * self._length
        remainder[..., is_size_bin] = _smooth_in_time(remainder[..., is_size_bin], sigma)
        kernels, ridges = self._kernels(histories, conditions)
        self._regression = KernelRidgeEnsemble(kernels, ridges, remainder, is_size_bin)

    def predict(self, histories: np.ndarray, conditions: np.ndarray) -> np.ndarray:
        kernels, _ = self._kernels(histories, conditions)
        return self._regression.predict(kernels) + self._persistence(histories)

    def _persistence(self, histories: np.ndarray) -> np.ndarray:
        """Return the last observed values, decaying exponentially.

        The regression learns what remains, so in effect only the deviation from the mean decays.
        """
        future_steps = self._length - histories.shape[1]
        lead_time = np.arange(1, future_steps + 1)[:, None] / self._length
        recent_steps = max(1, round(BIN_AVERAGING_TIME * self._length))
        recent_mean = histories[:, -recent_steps:].mean(axis=1, keepdims=True)
        shares = BIN_PERSISTENCE_SHARE * np.exp(-lead_time / BIN_PERSISTENCE_TIME) * recent_mean
        quantities = np.exp(-lead_time / PERSISTENCE_TIME) * histories[:, -1:]
        return np.where(self._is_size_bin, shares, quantities)

    def _kernels(
        self, histories: np.ndarray, conditions: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each regression's kernel between these and the training cases, and its ridge."""
        quantity_distances, share_distances = squared_distances(
            histories, self._histories, self._is_size_bin, self._length
        )
        # Like the other two, this distance is scaled to be 1 between training cases on average.
        mean_square = 2 * self._conditions.var(axis=0) * conditions.shape[1] + 1e-12
        differences = conditions[:, None] - self._conditions
        condition_distances = (differences**2 / mean_square).sum(axis=-1)
        condition_weights = _CONDITION_WEIGHTS if conditions.size else (0.0,)
        kernels = []
        ridges = []
        for share_weight, condition_weight, width, ridge in product(
            _SHARE_WEIGHTS, condition_weights, _KERNEL_WIDTHS, _RIDGES
        ):
            weighted = (
                quantity_distances
                + share_weight * share_distances
                + condition_weight * condition_distances
            )
            total_weight = 1 + (share_weight if self._is_size_bin.any() else 0) + condition_weight
            kernels.append(gaussian_kernel(weighted / total_weight, width))
            ridges.append(ridge)
        return np.array(kernels), np.array(ridges)


def _smooth_in_time(cases: np.ndarray, sigma_steps: float) -> np.ndarray:
    """Apply a Gaussian filter along the steps of (cases, steps, features)."""
    if sigma_steps < MIN_SIGMA_FOR_BOX_FILTER or cases.size == 0:
        return gaussian_filter1d(cases, sigma_steps, axis=1, mode="nearest")
    # Three box filters approximate a Gaussian, at a cost that does not grow with its width.
    box_width = 2 * round(sigma_steps - 0.5) + 1
    for _ in range(3):
        cases = uniform_filter1d(cases, box_width, axis=1, mode="nearest")
    return cases


def squared_distances(
    histories: np.ndarray,
    references: np.ndarray,
    is_size_bin: np.ndarray,
    length: int,
    min_spread: float = 0,
) -> tuple[np.ndarray, np.ndarray]:
    """Return two (histories, references) arrays of squared distances: in quantities and in shares.

    Recent steps count most, and two references are 1 apart on average. `length` is that of a whole
    case, and `min_spread` is a floor on the references' standard deviation.
    """
    steps_ago = np.arange(references.shape[1], 0, -1)[:, None]
    recency = np.exp(-steps_ago / (SIMILARITY_DECAY_TIME * length))
    sigma = DISTANCE_SMOOTHING_TIME * length
    smooth_references = _smooth_in_time(references, sigma)
    smooth_new = smooth_references if histories is references else _smooth_in_time(histories, sigma)
    variance = ((smooth_references.var(axis=0) + min_spread**2) * recency).sum(axis=0)
    # The size bins have one scale together, and each quantity gets an equal part of its distance.
    quantity_count = (~is_size_bin).sum()
    variance = np.where(is_size_bin, variance[is_size_bin].sum(), variance * quantity_count)
    weight = np.sqrt(recency / (2 * variance + 1e-9 * recency.sum()))  # (steps, features)

    def distances_in(columns: np.ndarray) -> np.ndarray:
        new_rows = (smooth_new * weight)[..., columns].reshape(len(histories), -1)
        reference_rows = (smooth_references * weight)[..., columns].reshape(len(references), -1)
        return cdist(new_rows, reference_rows, "sqeuclidean")

    return distances_in(~is_size_bin), distances_in(is_size_bin)
