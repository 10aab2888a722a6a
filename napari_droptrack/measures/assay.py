"""Tell positive droplets from negative ones, as digital PCR does.

A droplet's signal is its brightness above the background. `estimate_lighting` says how uneven light
scales the signals, and `split` divides them into a dim and a bright class.
"""

from typing import NamedTuple

import numpy as np

MIN_DROPLETS = 30
MIN_DROPLETS_PER_CLASS = 3
MIN_SEPARATION = 2.0  # The classes' medians lie this many times the sum of their spreads apart.
MIN_SIGNAL_RATIO = 1.25  # Positive droplets are at least this many times as bright as negative.
MIN_DROPLETS_FOR_QUARTIC = 200
MAX_DROPLETS_FITTED = 20_000
FIT_ITERATIONS = 4
RIDGE = 0.0025  # The penalty on the squared coefficients of the polynomial.
MIN_GAIN_OF_SECOND_FIT = 2.0  # The second fit must separate the classes this many times better.
MAD_TO_SIGMA = 1.4826  # A normal distribution's standard over its median absolute deviation.


class Split(NamedTuple):
    """A division of droplets into a dim and a bright class."""

    cut: float  # The threshold: a higher signal is in the bright class.
    separation: float  # The distance between the medians, over the sum of the spreads.
    low: float  # The median signal of the dim class.
    high: float  # The median signal of the bright class.

    @property
    def is_bimodal(self) -> bool:
        """Whether the classes differ enough to be called negative and positive."""
        return self.separation > MIN_SEPARATION and self.high > MIN_SIGNAL_RATIO * self.low


def estimate_lighting(signal: np.ndarray, positions: np.ndarray, is_used: np.ndarray) -> np.ndarray:
    """Estimate how brightly each droplet is lit, relative to the median, for flat-field correction.

    The log of the signal is modelled as a level for each class plus a polynomial in `positions`,
    which run from -1 to 1 over the picture. The fit is by iteratively reweighted least squares
    with a ridge penalty, on the rows marked `is_used`.
    """
    stride = is_used.sum() // MAX_DROPLETS_FITTED + 1
    rows = np.flatnonzero(is_used)[::stride]
    degree = 0
    if len(rows) >= MIN_DROPLETS:
        degree = 4 if len(rows) >= MIN_DROPLETS_FOR_QUARTIC else 2
    exponents = [(a, b) for a in range(degree + 1) for b in range(degree + 1 - a)]
    y_powers, x_powers = (np.vander(along, degree + 1, increasing=True) for along in positions.T)
    terms = np.column_stack([y_powers[:, a] * x_powers[:, b] for a, b in exponents])
    terms = terms[:, 1:]  # The classes' levels take the place of the constant term.
    sample = signal[rows]
    # A fit that starts with one class takes positives that lie together for a patch of light. One
    # that starts with the classes of the raw signal may take a patch of light for positives.
    first = _fit_lighting(sample, terms, rows, np.ones((len(rows), 1)))
    second = _fit_lighting(sample, terms, rows, _class_columns(sample))
    separations = [split(sample / light[rows]).separation for light in (first, second)]
    return second if separations[1] > MIN_GAIN_OF_SECOND_FIT * separations[0] else first


def _class_columns(signal: np.ndarray) -> np.ndarray:
    """Return two columns, which say whether each droplet is bright and whether it is dim."""
    is_bright = signal > split(signal).cut
    return np.column_stack([is_bright, ~is_bright])


def _fit_lighting(
    sample: np.ndarray, terms: np.ndarray, rows: np.ndarray, classes: np.ndarray
) -> np.ndarray:
    """Alternately fit the lighting to `sample`, the signals of these `rows`, and reclassify."""
    floor = 0.02 * np.abs(sample).max() or 1.0  # A signal near zero has no useful logarithm.
    log_signal = np.log(np.maximum(sample, floor))
    weights = np.ones(len(rows))
    fitted_terms = terms[rows]
    for _ in range(FIT_ITERATIONS):
        class_count = classes.shape[1]
        design = np.hstack([classes, fitted_terms]) * weights[:, None]
        ridge = np.diag([0] * class_count + [RIDGE] * terms.shape[1])
        normal_matrix = design.T @ design + ridge
        coefficients = np.linalg.lstsq(normal_matrix, design.T @ (log_signal * weights))[0]
        log_light = terms @ coefficients[class_count:]
        light = np.exp(np.clip(log_light - np.median(log_light[rows]), -3, 3))
        classes = _class_columns(sample / light[rows])
        weights = _robust_weights(log_signal - np.log(light[rows]), classes[:, 0])
        weights = np.where(sample > floor, weights, 0) + 1e-3  # so that no class is weightless
    return light


def _robust_weights(log_signal: np.ndarray, is_bright: np.ndarray) -> np.ndarray:
    """Weigh the tighter class more, and the "rain" of droplets between the classes very little."""
    weights = np.empty(len(log_signal))
    for members in (is_bright, ~is_bright):
        if members.any():
            deviations = np.abs(log_signal[members] - np.median(log_signal[members]))
            spread = 1.5 * np.median(deviations) + 0.01
            weights[members] = 1 / np.hypot(spread, deviations / 2)
    return weights / weights.max()


def split(signal: np.ndarray) -> Split:
    """Divide signals into two classes, which may be very unequal in number.

    The classes are those of the minimum-error (Kittler-Illingworth) threshold with a pooled
    variance. The cut then lies about equally many robust standard deviations from both medians.
    """
    ordered = np.sort(signal)
    count = len(ordered)
    if count < 2 or ordered[0] == ordered[-1]:
        return Split(cut=np.inf, separation=0, low=0, high=0)
    below = np.arange(1, count)  # The size of the dim class, for each possible threshold.
    sums = (ordered - ordered.mean()).cumsum()[:-1]
    between_class_variance = sums**2 / (below * (count - below))
    pooled_variance = ordered.var() - between_class_variance
    share = below / count
    cost = np.log(np.maximum(pooled_variance, 1e-9 * ordered.var())) / 2
    cost -= share * np.log(share) + (1 - share) * np.log(1 - share)
    smaller_class = np.minimum(below, count - below)
    cost[smaller_class < min(MIN_DROPLETS_PER_CLASS, count // 2)] = np.inf
    dim, bright = np.split(ordered, [below[cost.argmin()]])

    low, high = float(np.median(dim)), float(np.median(bright))
    gap = high - low
    # A hundredth of the gap keeps the spread of equal signals above zero.
    dim_spread = MAD_TO_SIGMA * np.median(np.abs(dim - low)) + 0.01 * gap
    bright_spread = MAD_TO_SIGMA * np.median(np.abs(bright - high)) + 0.01 * gap
    spread = dim_spread + bright_spread
    cut = low + np.clip(dim_spread / spread, 0.25, 0.75) * gap
    # The tail of one broad class can pass for a second class, but leaves no valley at the cut.
    near_cut = np.count_nonzero(np.abs(ordered - cut) < 0.1 * gap)
    has_valley = near_cut < 0.3 * min(len(dim), len(bright))
    separation = float(gap / spread) if has_valley else 0.0
    return Split(float(cut), separation, low, high)
