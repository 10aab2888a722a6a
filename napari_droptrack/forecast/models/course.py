"""Forecast a simulation run (a case) from its own course, by Gaussian-process regression.

    deviation from the mean case = Σᵢ wᵢ · (deviation of training case i) + drift + noise

The first term is functional kriging: it carries over what the other runs did, and extrapolates
beyond them. The drift is a Matérn process, which carries on this run's own level and slope. Each
choice of its size and smoothness is one member of an ensemble. Only the quantities are forecast,
not the size shares, and positive ones on a logarithmic scale. Arrays are (cases, steps, features).
"""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.signal import savgol_filter

from napari_droptrack.forecast.data.preprocessing import Scaler
from napari_droptrack.forecast.data.training_set import TrainingSet


class _Kind(NamedTuple):
    """One kind of course. Its times are shares of a case's length."""

    drift_time: float
    roughness: float  # the variance of an Ornstein-Uhlenbeck process, over that of the drift
    smoothing_time: float  # the window that takes the noise out of the training cases


_KINDS = (_Kind(0.2, 0, 0), _Kind(1, 0, 0.4), _Kind(0.5, 0.3, 0.2))
_DRIFT_SIZES = (0.03, 0.2, 1.2)  # in standard deviations among the cases
ROUGHNESS_TIME = 0.15
RIDGE = 10  # the prior variance of each wᵢ is 1 / (this × the number of other cases)
MISSING_END_RIDGE = 1000  # a short case's end is only a guess, so it counts far less
KNEE_SHARE = 0.1  # the scale turns linear below this share of the smallest mean of a case
MAX_BLOCKS = 64  # a longer case's observed steps are averaged in blocks
MIN_NOISE_SHARE = 1e-5  # of the variance among the cases


class Courses:
    """The training cases on the scale on which they are regressed."""

    def __init__(self, training_set: TrainingSet) -> None:
        self.training_set = training_set
        self.is_quantity = ~training_set.is_size_bin
        values = training_set.scaler.unscale(training_set.full_length_cases())
        self.is_positive = (values.min(axis=(0, 1)) > 0) & self.is_quantity
        knee = np.where(self.is_positive, KNEE_SHARE * values.mean(axis=1).min(axis=0), np.inf)
        size = np.where(self.is_positive, knee, training_set.scaler.span)
        self._scaler = Scaler(knee, np.zeros(len(knee)), size)
        cases = self.from_scaled(training_set.full_length_cases())
        self.mean = cases.mean(axis=0)
        self.deviations = cases - self.mean
        missing_shares = (1 - training_set.lengths / training_set.usual_length).clip(0)
        self.ridges = RIDGE * (len(cases) - 1) * (1 + MISSING_END_RIDGE * missing_shares**2)

    def from_scaled(self, scaled: np.ndarray) -> np.ndarray:
        return self._scaler.scale(self.training_set.scaler.unscale(scaled))[..., self.is_quantity]

    def to_scaled(self, quantities: np.ndarray) -> np.ndarray:
        """Return values in the training set's scale, with 0 for the size shares."""
        values = np.zeros((*quantities.shape[:-1], len(self.is_quantity)))
        values[..., self.is_quantity] = quantities
        return self.training_set.scaler.scale(self._scaler.unscale(values))

    @cached_property
    def smoothed(self) -> list[np.ndarray]:
        """The deviations as each kind of course takes them."""
        return [_smoothed(self.deviations, kind.smoothing_time) for kind in _KINDS]


def _smoothed(cases: np.ndarray, time: float) -> np.ndarray:
    """Apply a quadratic Savitzky-Golay filter. A long case is filtered as its blocks' means."""
    steps = cases.shape[1]
    block = math.ceil(steps / (4 * MAX_BLOCKS))
    starts = np.arange(0, steps, block)
    window = 2 * round(time * len(starts) / 2) + 1
    if window <= 3:
        return cases
    counts = np.diff(starts, append=steps)
    means = np.add.reduceat(cases, starts, axis=1) / counts[:, None]
    return interpolate(savgol_filter(means, window, 2, axis=1), starts + (counts - 1) / 2, steps)


def interpolate(values: np.ndarray, known: np.ndarray, steps: int) -> np.ndarray:
    """Bring (..., known steps, features) to all the steps from 0. Past the last it stays level."""
    place = np.interp(np.arange(steps), known, np.arange(len(known)))
    before, after = np.floor(place).astype(int), np.ceil(place).astype(int)
    share = (place - before)[:, None]
    return (1 - share) * values[..., before, :] + share * values[..., after, :]


class CourseModel:
    """The ensemble for one number of observed steps, which forecasts the steps `ahead`."""

    def __init__(self, courses: Courses, observed_steps: int, ahead: np.ndarray) -> None:
        self._courses, self._observed_steps, self._ahead = courses, observed_steps, ahead
        deviations = courses.deviations
        length = deviations.shape[1]
        # The blocks end at the last observed step, which stands alone.
        block = math.ceil(length / MAX_BLOCKS)
        self._starts = np.union1d(0, np.arange(observed_steps - 1, 0, -block))
        self._counts = np.diff(self._starts, append=observed_steps)
        times = (self._starts + (self._counts - 1) / 2) / length
        recent = deviations[:, : max(observed_steps, 3)][:, -max(length // 3 + 1, 3) :]
        latest = deviations[:, max(observed_steps - length // 6 - 1, 0) : observed_steps]
        spread = np.mean(latest**2, axis=(0, 1))
        # A second difference has six times the variance of white noise.
        noise = np.mean(np.diff(recent, 2, axis=1) ** 2, axis=(0, 1)) / 6
        noise += MIN_NOISE_SHARE * spread + 1e-14
        self._members = [
            _Member(kind, times, self._counts, ahead / length, size**2 * spread, noise).fit(
                self._blocks(cases), cases[:, ahead], courses.ridges
            )
            for kind, cases in zip(_KINDS, courses.smoothed, strict=True)
            for size in _DRIFT_SIZES
        ]

    def _blocks(self, deviations: np.ndarray) -> np.ndarray:
        observed = deviations[:, : self._observed_steps]
        return np.add.reduceat(observed, self._starts, axis=1) / self._counts[:, None]

    def predict(self, histories: np.ndarray, are_left_out: bool = False) -> np.ndarray:
        """Return scaled forecasts, as (members, cases, steps ahead, features).

        If the histories are the training cases' own, each can be `left_out` of its forecast.
        """
        courses = self._courses
        blocks = self._blocks(courses.from_scaled(histories) - courses.mean[: self._observed_steps])
        deviations = np.array([member.predict(blocks, are_left_out) for member in self._members])
        return courses.to_scaled(courses.mean[self._ahead] + deviations)


class _Member:
    """One Gaussian process. It works in the eigenvectors of the drift's covariance."""

    def __init__(
        self,
        kind: _Kind,
        times: np.ndarray,
        counts: np.ndarray,
        later: np.ndarray,
        variance: np.ndarray,
        noise: np.ndarray,
    ) -> None:
        def covariance(first: np.ndarray, second: np.ndarray) -> np.ndarray:
            apart = np.abs(first[:, None] - second)
            lag = np.sqrt(3) * apart / kind.drift_time
            return (1 + lag) * np.exp(-lag) + kind.roughness * np.exp(-apart / ROUGHNESS_TIME)

        roots = np.sqrt(counts)  # The mean of a block has less noise.
        eigenvalues, vectors = np.linalg.eigh(covariance(times, times) * np.outer(roots, roots))
        self._to_modes = vectors.T * roots
        self._to_later = covariance(later, times) @ self._to_modes.T
        self._precision = 1 / (eigenvalues.clip(0)[:, None] * variance + noise)
        self._variance = variance

    def _drift(self, modes: np.ndarray) -> np.ndarray:
        return self._to_later @ (modes * self._precision * self._variance)

    def _kernel(self, modes: np.ndarray) -> np.ndarray:
        return modes.reshape(len(modes), -1) @ self._weighted.T

    def fit(self, histories: np.ndarray, futures: np.ndarray, ridges: np.ndarray) -> "_Member":
        count = len(histories)
        modes = self._to_modes @ histories
        self._weighted = (modes * self._precision).reshape(count, -1)
        kernel = self._kernel(modes)
        self._intercept = 100 * (np.trace(kernel) / count + count)  # so the mean is not shrunk
        self._inverse = np.linalg.inv(kernel + self._intercept + np.diag(ridges))
        self._weights = np.tensordot(self._inverse, futures - self._drift(modes), 1)
        return self

    def predict(self, histories: np.ndarray, are_left_out: bool) -> np.ndarray:
        modes = self._to_modes @ histories
        kernel = self._kernel(modes) + self._intercept
        forecasts = self._drift(modes) + np.tensordot(kernel, self._weights, 1)
        if are_left_out:  # This takes each case out of the regression in closed form.
            influence = np.diag(kernel @ self._inverse) / np.diag(self._inverse)
            forecasts -= influence[:, None, None] * self._weights
        return forecasts
