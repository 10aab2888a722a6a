"""Size statistics of a population, and how uncertain they are.

`bootstrap` gives an interval (low, high) for the chance in sampling. `doubt_margins` gives a margin
(down, up) for the doubtful drops, which are the outlines that may or may not be real. A "reading"
is one random guess at which of them are real. `widened` joins an interval and a margin.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse, special

RESAMPLES = 400
MAX_RESAMPLE_SIZE = 1000
DOUBT_BINS = 128  # this many bins of equal count are overlaid with as many of equal width
NORMAL_95 = 1.96  # standard deviations
MAX_ADDED_WEIGHT = 0.02  # edge correction adds at most this share of the sample to one droplet
DIAMETERS = ("d10", "d32", "d43", "dv10", "dv50", "dv90")  # the statistics that are lengths

Statistics = dict[str, Any]  # by name: a number, or an array with a number per resample


class Changes(NamedTuple):
    """How a sample would differ in each of many readings of its doubtful drops."""

    values: np.ndarray  # (drops,)
    weights: np.ndarray  # (drops,)
    counts: np.ndarray  # (drops, readings): 1 adds a drop to the sample, and -1 takes it out


def edge_weights(fit_chance: np.ndarray, sample: np.ndarray | None = None) -> np.ndarray:
    """Weigh each drop by 1 / its chance to fit in the picture (the Miles-Lantuéjoul correction).

    The median weight is 1. With few drops the correction only adds noise, so weights stay near 1.
    Give the chances of a `sample` to weigh other drops as they would weigh in that.
    """
    sample = fit_chance if sample is None else sample
    if len(sample) == 0:
        return np.ones(len(fit_chance))
    limit = 1 + MAX_ADDED_WEIGHT * len(sample)
    return np.clip(np.median(sample) / fit_chance, 1 / limit, limit)


def size_statistics(diameters: np.ndarray, weights: np.ndarray) -> Statistics:
    """The mean diameters, the percentiles of the volume, the span and the CV, along the last axis.

    Both arrays are (drops,) or (resamples, drops). Each statistic is a number or (resamples,).
    The mean diameters are d_pq = (Σw·dᵖ / Σw·d^q)^(1/(p−q)), so d32 is Sauter's.
    """
    order = np.argsort(diameters, kind="stable")  # which is quickest on what is already in order
    d = np.take_along_axis(diameters, order, -1)
    w = np.take_along_axis(weights, order, -1) / weights.sum(axis=-1, keepdims=True)
    volumes = w * d * d * d
    mean = np.vecdot(w, d)
    squares = np.vecdot(w * d, d)
    cubes = np.vecdot(w * d, d * d)
    fourths = np.vecdot(volumes, d)

    share_below = (volumes.cumsum(axis=-1) - volumes / 2) / cubes[..., None]
    dv10, dv50, dv90 = _interpolate_rows([0.1, 0.5, 0.9], share_below, d)

    bessel = 1 - np.vecdot(w, w) if d.shape[-1] > 1 else np.nan  # (n − 1) / n for equal weights
    variance = np.vecdot(w, (d - mean[..., None]) ** 2) / bessel
    return {
        "d10": mean,
        "d32": cubes / squares,
        "d43": fourths / cubes,
        "dv10": dv10,
        "dv50": dv50,
        "dv90": dv90,
        "span": (dv90 - dv10) / dv50,
        "cv": np.sqrt(variance) / mean,
    }


def _interpolate_rows(at: list[float], x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Apply `np.interp` along the last axis of x and y. Returns (len(at),) or (len(at), rows)."""
    if x.ndim == 1:
        return np.interp(at, x, y)
    return np.array([np.interp(at, x_row, y_row) for x_row, y_row in zip(x, y, strict=True)]).T


def bootstrap(statistics: Callable[..., Statistics], *columns: np.ndarray) -> dict[str, np.ndarray]:
    """The 95% percentile-bootstrap interval of each positive statistic, from resampling the rows.

    `statistics` takes the `columns`, and works along their last axis as `size_statistics` does.
    A large population is resampled in part, and the spread scaled down to match (the m out of n
    bootstrap). A small one's spread is too narrow, so it is expanded as Student's t is over the
    normal distribution. A single row has no intervals.
    """
    count = len(columns[0])
    if count < 2:
        return {}
    size = min(count, MAX_RESAMPLE_SIZE)
    rows = _resampled_rows(count, size)
    values = statistics(*columns)
    draws = statistics(*(column[rows] for column in columns))
    spreads = np.quantile([draws[name] for name in values], [0.025, 0.975], axis=1).T
    expansion = np.sqrt(count / (count - 1)) * special.stdtrit(count - 1, 0.975) / NORMAL_95
    intervals = {}
    for (name, value), spread in zip(values.items(), spreads, strict=True):
        low, high = value + np.sqrt(size / count) * (spread - value)
        added = (expansion - 1) * (high - low) / 2
        intervals[name] = np.array([np.clip(low - added, 0, value), max(high + added, value)])
    return intervals


@lru_cache(maxsize=4)  # since every figure of a result is resampled alike
def _resampled_rows(count: int, size: int) -> np.ndarray:
    """Return (RESAMPLES, size) row numbers below `count`, drawn with replacement."""
    return np.sort(np.random.default_rng(0).integers(count, size=(RESAMPLES, size)))


def doubt_margins(
    statistics: Callable[..., Statistics],
    values: np.ndarray,
    weights: np.ndarray,
    doubt: Changes | None,
) -> dict[str, np.ndarray]:
    """How far down and up each statistic of (values, weights) moves, in 95% of the readings.

    Drops of nearly one value are merged, so the cost hardly depends on their number.
    """
    if doubt is None or len(doubt.values) == 0:
        return {}
    bin_values, as_found, by_reading = _binned(values, weights, doubt)
    has_drops = by_reading.any(axis=1)  # an empty reading has no statistics
    bin_weights = np.vstack([as_found, by_reading[has_drops]])
    with np.errstate(divide="ignore", invalid="ignore"):  # a single drop has no CV
        draws = statistics(np.broadcast_to(bin_values, bin_weights.shape), bin_weights)
        # Row 0 is the sample as it was found.
        return {name: margins(draw - draw[0]) for name, draw in draws.items()}


def _binned(
    values: np.ndarray, weights: np.ndarray, doubt: Changes
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Merge drops of nearly one value into bins, and leave out the empty bins.

    Returns each bin's mean value, its weight in the sample, and its weight in each reading. The
    first two are (bins,), and the last is (readings, bins).
    """
    pooled = np.sort(np.append(values, doubt.values))
    edges_by_rank = pooled[np.linspace(0, len(pooled) - 1, DOUBT_BINS).astype(int)]
    edges = np.union1d(edges_by_rank, np.linspace(pooled[0], pooled[-1], DOUBT_BINS))

    def bins_of(sample: np.ndarray) -> np.ndarray:
        return np.searchsorted(edges, sample, "right") - 1

    members = np.bincount(bins_of(pooled), minlength=len(edges))
    used = members > 0
    value_sums = np.bincount(bins_of(pooled), weights=pooled, minlength=len(edges))
    as_found = np.bincount(bins_of(values), weights=weights, minlength=len(edges))[used]
    # This (bins, doubtful drops) matrix has each drop's weight in the row of its bin.
    drops = np.arange(len(doubt.values))
    to_bins = sparse.csr_array(
        (doubt.weights, (bins_of(doubt.values), drops)), shape=(len(edges), len(drops))
    )
    added = (to_bins @ doubt.counts)[used].T
    by_reading = (as_found + added).round(9).clip(min=0)  # so that an emptied bin is exactly 0
    return value_sums[used] / members[used], as_found, by_reading


def margins(changes: np.ndarray) -> np.ndarray:
    """The 95% range of a figure's changes, stretched to hold 0."""
    changes = np.append(changes[np.isfinite(changes)], 0)
    low = np.quantile(changes, 0.025, method="lower")
    high = np.quantile(changes, 0.975, method="higher")
    return np.array([min(low, 0), max(high, 0)])


def widened(value: float, interval: np.ndarray | None, margin: np.ndarray) -> np.ndarray:
    """Return the (low, high) interval about a value, widened by an independent (down, up) margin.

    They add in quadrature on each side, as in the method of variance estimates recovery (MOVER).
    """
    down, up = np.hypot(0 if interval is None else interval - value, margin)
    return np.array([value - down, value + up])
