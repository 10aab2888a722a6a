"""Tell positive droplets from negative ones, as digital PCR does.

A droplet's signal is its brightness above the background. `estimate_lighting` says how uneven light
scales the signals, and `split` divides them into a dim and a bright class.
"""

from typing import NamedTuple

import numpy as np

MIN_DROPLETS = 30  # With fewer, the light is taken to be even, and no assay is made unasked.
MAD_TO_SIGMA = 1.4826  # A normal distribution's standard over its median absolute deviation.

# Splitting the signals. The gap is the distance between the two classes' medians.
MIN_DROPLETS_PER_CLASS = 3
MIN_SEPARATION = 2.0  # The gap is at least this many times the sum of the classes' spreads.
MIN_SIGNAL_RATIO = 1.25  # Positive droplets are at least this many times as bright as negative.
MIN_SPREAD_GAPS = 0.01  # This is added to a spread, which would be zero for equal signals.
CUT_RANGE_GAPS = (0.25, 0.75)  # The cut lies between these distances above the dim median.
VALLEY_REACH_GAPS = 0.1  # The histogram's valley is looked for this near the cut.
MAX_VALLEY_SHARE = 0.3  # A valley holds fewer droplets than this share of the smaller class.

# Fitting the lighting.
MIN_DROPLETS_FOR_QUARTIC = 200  # With fewer, the polynomial is a quadratic.
MAX_DROPLETS_FITTED = 20_000
FIT_ITERATIONS = 4
RIDGE = 0.0025  # The penalty on the squared coefficients of the polynomial.
MIN_GAIN_OF_TWO_CLASS_START = 2.0  # That start must separate the classes this many times better.
SIGNAL_FLOOR_SHARE = 0.02  # A signal below this share of the largest has no useful logarithm.
MAX_LOG_LIGHT = 3  # The lighting stays within a factor of e³, or 20, of its median.
MIN_WEIGHT = 1e-3  # This is added to every weight, so that no class is weightless.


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

    `signal` and `is_used` are (n,). `positions` are (n, 2), and run from -1 to 1 over the picture.
    The log of the signal is modelled as a level for each class plus a polynomial in the position.
    Only the droplets marked `is_used` are fitted, but all n get an estimate.
    """
    stride = is_used.sum() // MAX_DROPLETS_FITTED + 1
    rows = np.flatnonzero(is_used)[::stride]
    sample = signal[rows]
    terms = _polynomial_terms(positions, _degree_for(len(rows)))
    # A fit that starts with one class takes positives that lie together for a patch of light. One
    # that starts with the classes of the raw signal may take a patch of light for positives.
    from_one_class = _fit_lighting(sample, terms, rows, np.ones((len(rows), 1)))
    from_two_classes = _fit_lighting(sample, terms, rows, _class_columns(sample))
    separation_from_one = split(sample / from_one_class[rows]).separation
    separation_from_two = split(sample / from_two_classes[rows]).separation
    if separation_from_two > MIN_GAIN_OF_TWO_CLASS_START * separation_from_one:
        return from_two_classes
    return from_one_class


def _degree_for(droplet_count: int) -> int:
    """Return the degree of the polynomial that this many droplets can support."""
    if droplet_count < MIN_DROPLETS:
        return 0
    return 2 if droplet_count < MIN_DROPLETS_FOR_QUARTIC else 4


def _polynomial_terms(positions: np.ndarray, degree: int) -> np.ndarray:
    """Return a column of yᵃ·xᵇ for each 0 < a + b <= degree, as (n, terms)."""
    exponents = [(a, b) for a in range(degree + 1) for b in range(degree + 1 - a)]
    y_powers, x_powers = (np.vander(along, degree + 1, increasing=True) for along in positions.T)
    terms = np.column_stack([y_powers[:, a] * x_powers[:, b] for a, b in exponents])
    return terms[:, 1:]  # The classes' levels take the place of the constant term.


def _class_columns(signal: np.ndarray) -> np.ndarray:
    """Return two columns, which say whether each droplet is bright and whether it is dim."""
    is_bright = signal > split(signal).cut
    return np.column_stack([is_bright, ~is_bright])


def _fit_lighting(
    sample: np.ndarray, terms: np.ndarray, rows: np.ndarray, classes: np.ndarray
) -> np.ndarray:
    """Return every droplet's lighting, by iteratively reweighted least squares with a ridge.

    `terms` has a row for every droplet. `sample` holds the signals of these `rows`, and `classes`
    their first classes, as (rows, classes). They are classified again after each fit.
    """
    floor = SIGNAL_FLOOR_SHARE * np.abs(sample).max() or 1.0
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
        log_light -= np.median(log_light[rows])
        light = np.exp(np.clip(log_light, -MAX_LOG_LIGHT, MAX_LOG_LIGHT))
        classes = _class_columns(sample / light[rows])
        weights = _robust_weights(log_signal - np.log(light[rows]), is_bright=classes[:, 0])
        weights = np.where(sample > floor, weights, 0) + MIN_WEIGHT
    return light


def _robust_weights(log_signal: np.ndarray, is_bright: np.ndarray) -> np.ndarray:
    """Weigh the tighter class more, and the "rain" of droplets between the classes very little."""
    weights = np.empty(len(log_signal))
    for members in (is_bright, ~is_bright):
        if members.any():
            deviations = np.abs(log_signal[members] - np.median(log_signal[members]))
            spread = 1.5 * np.median(deviations) + 0.01  # A robust sigma, of at least 1%.
            # These are Cauchy weights, which fall off beyond two sigmas.
            weights[members] = 1 / np.hypot(spread, deviations / 2)
    return weights / weights.max()


def split(signal: np.ndarray) -> Split:
    """Divide signals into two classes, which may be very unequal in number.

    The cut lies about equally many robust standard deviations from both classes' medians. Signals
    that are all equal are all dim.
    """
    ordered = np.sort(signal)
    if len(ordered) < 2 or ordered[0] == ordered[-1]:
        return Split(cut=np.inf, separation=0, low=0, high=0)
    dim, bright = np.split(ordered, [_size_of_dim_class(ordered)])
    low, high = float(np.median(dim)), float(np.median(bright))
    gap = high - low
    dim_spread = MAD_TO_SIGMA * np.median(np.abs(dim - low)) + MIN_SPREAD_GAPS * gap
    bright_spread = MAD_TO_SIGMA * np.median(np.abs(bright - high)) + MIN_SPREAD_GAPS * gap
    spread = dim_spread + bright_spread
    cut = low + np.clip(dim_spread / spread, *CUT_RANGE_GAPS) * gap
    # The tail of one broad class can pass for a second class, but leaves no valley at the cut.
    near_cut = np.count_nonzero(np.abs(ordered - cut) < VALLEY_REACH_GAPS * gap)
    has_valley = near_cut < MAX_VALLEY_SHARE * min(len(dim), len(bright))
    separation = float(gap / spread) if has_valley else 0.0
    return Split(float(cut), separation, low, high)


def _size_of_dim_class(ordered: np.ndarray) -> int:
    """Count the sorted signals below the minimum-error (Kittler-Illingworth) threshold.

    It minimises the log of the classes' pooled standard deviation plus the entropy of their shares.
    """
    count = len(ordered)
    dim_counts = np.arange(1, count)  # Every array below has a value for each of these thresholds.
    bright_counts = count - dim_counts
    dim_sums = (ordered - ordered.mean()).cumsum()[:-1]
    between_class_variance = dim_sums**2 / (dim_counts * bright_counts)
    pooled_variance = np.maximum(ordered.var() - between_class_variance, 1e-9 * ordered.var())
    share = dim_counts / count
    entropy = -(share * np.log(share) + (1 - share) * np.log(1 - share))
    cost = np.log(pooled_variance) / 2 + entropy
    is_allowed = np.minimum(dim_counts, bright_counts) >= min(MIN_DROPLETS_PER_CLASS, count // 2)
    return dim_counts[is_allowed][cost[is_allowed].argmin()]
