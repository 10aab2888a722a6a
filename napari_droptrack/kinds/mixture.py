"""Fit two lognormal populations to a set of diameters."""

from typing import NamedTuple

import numpy as np

BIN_WIDTH = 0.02  # The histogram's bins are this wide in log diameter, which is about 2%.
MIN_SPREAD = 0.06  # This is added in quadrature to each spread, so that one drop has a spread too.
STRAY_DENSITY = 0.4  # Drops of neither population, such as giants, per unit of log diameter.
START_HALF_WIDTH = np.log(2)  # The main population starts as the drops within a factor of two.
ITERATIONS = 3  # With many more, one stray drop can draw others into the main population.


class Population(NamedTuple):
    """A lognormal population of drops."""

    number: float
    median: float  # The median diameter.
    spread: float  # The standard deviation of the log diameters, which is about the CV.

    @property
    def sum_of_cubes(self) -> float:
        """The sum of the cubed diameters, which is proportional to the volume."""
        return self.number * self.median**3 * np.exp((3 * self.spread) ** 2 / 2)


def fit_populations(diameters: np.ndarray, peak: float) -> tuple[Population, Population]:
    """Return the population of smaller drops, and the main one around the diameter `peak`.

    This is expectation-maximisation of a Gaussian mixture with a uniform noise component, on a
    histogram of the log diameters.
    """
    all_logs = np.log(diameters / peak)
    bins = np.rint((all_logs - all_logs.min()) / BIN_WIDTH).astype(int)
    counts = np.bincount(bins)
    occupied = counts > 0
    counts = counts[occupied]
    logs = np.bincount(bins, all_logs)[occupied] / counts  # the mean within each bin

    # `members` has a row for each population, with its number of drops in each bin.
    members = counts * np.array([logs < -START_HALF_WIDTH, np.abs(logs) <= START_HALF_WIDTH])
    for _ in range(ITERATIONS):
        numbers = members.sum(axis=1) + np.finfo(float).eps
        means = members @ logs / numbers
        squares = (logs - means[:, None]) ** 2
        variances = (members * squares).sum(axis=1) / numbers + MIN_SPREAD**2
        heights = numbers / np.sqrt(2 * np.pi * variances)
        densities = heights[:, None] * np.exp(-squares / (2 * variances[:, None]))
        members = counts * densities / (densities.sum(axis=0) + STRAY_DENSITY)
    small, main = map(Population, numbers, peak * np.exp(means), np.sqrt(variances))
    return small, main
