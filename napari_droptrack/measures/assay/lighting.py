"""Even out signals for uneven light (flat-field correction) and for the droplets' sizes."""

import numpy as np
import pandas as pd
from scipy.optimize import lsq_linear

from napari_droptrack.measures.assay import levels
from napari_droptrack.measures.assay.poisson import MIN_CV_OF_UNEQUAL

MIN_DROPLETS = 30  # With fewer, the light is taken to be even.
MIN_DROPLETS_FOR_QUARTIC = 200  # With fewer, the polynomial is a quadratic.
MAX_DROPLETS_FITTED = 20_000
FIT_ITERATIONS = 4
RIDGE = 0.05  # The weight of each coefficient's pull towards 0.
# A signal goes as this power of the diameter: 0 in a flat droplet or a confocal slice, and 1 in a
# sphere, whose whole depth shines.
SIZE_EXPONENTS = (0.0, 1.0)
MIN_GAIN_OF_TWO_CLASS_START = 2.0  # That start must leave this many times less scatter.
OUTLIER_SHARE = 0.02  # So many of the highest signals have no say in the first classes.
SIGNAL_FLOOR_SHARE, SIGNAL_FLOOR_SIGMAS = 0.02, 6.0  # Of the high signals, and of the noise.
MAX_LOG_LIGHT = 3  # The lighting stays within a factor of e³, or 20, of its median.
MIN_WEIGHT = 1e-3  # This is added to every weight, so that no class is weightless.


def estimate_lighting(
    signal: np.ndarray, positions: np.ndarray, diameters: np.ndarray, is_used: np.ndarray
) -> np.ndarray:
    """Estimate the factor by which its place and size brighten each droplet. The median is 1.

    `positions` are (n, 2), and run from -1 to 1 over the picture. The other arrays are (n,). The
    log of the signal is modelled as a level for each class, a polynomial in the position and a
    multiple of the log of the diameter. Only the droplets marked `is_used` are fitted.
    """
    rows = np.flatnonzero(is_used)[:: is_used.sum() // MAX_DROPLETS_FITTED + 1]
    sample = signal[rows]
    informative = np.count_nonzero(sample > _floor(sample))
    if informative < MIN_DROPLETS:
        return np.ones(len(signal))
    degree = 2 if informative < MIN_DROPLETS_FOR_QUARTIC else 4
    log_sizes = np.nan_to_num(np.log(diameters / np.median(diameters[rows])))
    log_sizes *= log_sizes[rows].std() > MIN_CV_OF_UNEQUAL
    terms = np.column_stack([_polynomial_terms(positions, degree), log_sizes])
    # A fit that starts with one class takes positives that lie together for a patch of light. One
    # that starts with the classes of the raw signal may take a patch of light for positives.
    from_one_class = _fit_lighting(sample, terms, rows, np.zeros(len(rows), int))
    from_classes = _fit_lighting(sample, terms, rows, _classes(sample))

    if levels.split(sample / from_classes[rows]) is None:
        return from_one_class
    if levels.split(sample / from_one_class[rows]) is None:
        return from_classes
    scatters = [_scatter(sample / light[rows]) for light in (from_classes, from_one_class)]
    return (
        from_classes if MIN_GAIN_OF_TWO_CLASS_START * scatters[0] < scatters[1] else from_one_class
    )


def _scatter(signal: np.ndarray) -> float:
    """The median relative distance of the signals from their classes' medians."""
    signal = signal[signal > _floor(signal)]
    medians = pd.Series(signal).groupby(_classes(signal)).transform("median")
    return float(np.median(np.abs(np.log(signal / medians))))


def _floor(signal: np.ndarray) -> float:
    """A lower signal has no useful logarithm, and tells nothing of the light."""
    high = np.quantile(np.abs(signal), 1 - OUTLIER_SHARE)
    return max(SIGNAL_FLOOR_SHARE * high, SIGNAL_FLOOR_SIGMAS * levels.noise_of(signal)) or 1.0


def _polynomial_terms(positions: np.ndarray, degree: int) -> np.ndarray:
    """Return a column of yᵃ·xᵇ for each 0 < a + b <= degree, as (n, terms)."""
    exponents = [(a, b) for a in range(degree + 1) for b in range(degree + 1 - a)]
    y_powers, x_powers = (np.vander(along, degree + 1, increasing=True) for along in positions.T)
    terms = np.column_stack([y_powers[:, a] * x_powers[:, b] for a, b in exponents])
    return terms[:, 1:]  # The classes' levels take the place of the constant term.


def _classes(signal: np.ndarray) -> np.ndarray:
    """Number each signal's class: its nearest level, or while those are unclear, dim or bright."""
    ordered = np.sort(signal)
    least = max(OUTLIER_SHARE * len(signal), levels.MIN_NEGATIVES)
    medians = np.array([level.median for level in levels.levels(ordered) if level.size >= least])
    if len(medians) > 1:
        return np.searchsorted((medians[1:] + medians[:-1]) / 2, signal)
    usual = ordered[: round((1 - OUTLIER_SHARE) * len(ordered))]
    return (signal > _minimum_error_threshold(usual)).astype(int)


def _fit_lighting(
    sample: np.ndarray, terms: np.ndarray, rows: np.ndarray, classes: np.ndarray
) -> np.ndarray:
    """Return every droplet's lighting, by iteratively reweighted least squares with a ridge.

    `terms` has a row for every droplet, and ends with its size. `sample` holds the signals of these
    `rows`, and `classes` their first classes. They are classified again after each fit.
    """
    floor = _floor(sample)
    log_signal = np.log(np.maximum(sample, floor))
    weights = np.ones(len(rows))
    term_count = terms.shape[1]
    for _ in range(FIT_ITERATIONS):
        design = np.column_stack([terms[rows], classes[:, None] == np.unique(classes)])
        ridge = RIDGE * np.eye(term_count, design.shape[1])
        bounds = np.full((2, design.shape[1]), [[-np.inf], [np.inf]])
        bounds[:, term_count - 1] = SIZE_EXPONENTS
        system = np.vstack([design * weights[:, None], ridge])
        wanted = np.pad(log_signal * weights, (0, term_count))
        log_light = terms @ lsq_linear(system, wanted, tuple(bounds), "bvls").x[:term_count]
        log_light -= np.median(log_light[rows])
        light = np.exp(np.clip(log_light, -MAX_LOG_LIGHT, MAX_LOG_LIGHT))
        classes = _classes(sample / light[rows])
        weights = _robust_weights(log_signal - np.log(light[rows]), classes)
        weights = np.where(sample > floor, weights, 0) + MIN_WEIGHT
    return light


def _robust_weights(log_signal: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Weigh the tighter classes more, and the rain between the classes very little."""
    weights = np.empty(len(log_signal))
    for members in np.unique(classes)[:, None] == classes:
        deviations = np.abs(log_signal[members] - np.median(log_signal[members]))
        spread = 1.5 * np.median(deviations) + 0.01  # A robust sigma, of at least 1%.
        # These are Cauchy weights, which fall off beyond two sigmas.
        weights[members] = 1 / np.hypot(spread, deviations / 2)
    return weights / weights.max()


def _minimum_error_threshold(ordered: np.ndarray) -> float:
    """The Kittler-Illingworth threshold of sorted signals.

    It minimises the log of the classes' pooled standard deviation plus the entropy of their shares.
    """
    if ordered[0] == ordered[-1]:
        return ordered[0]
    count = len(ordered)
    dim_counts = np.arange(1, count)  # Every array below has a value for each of these thresholds.
    bright_counts = count - dim_counts
    dim_sums = (ordered - ordered.mean()).cumsum()[:-1]
    between_class_variance = dim_sums**2 / (dim_counts * bright_counts)
    pooled_variance = np.maximum(ordered.var() - between_class_variance, 1e-9 * ordered.var())
    share = dim_counts / count
    entropy = -(share * np.log(share) + (1 - share) * np.log(1 - share))
    cost = np.log(pooled_variance) / 2 + entropy
    is_allowed = np.minimum(dim_counts, bright_counts) >= levels.MIN_NEGATIVES
    return ordered[:-1][is_allowed][cost[is_allowed].argmin()]
