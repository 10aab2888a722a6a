"""Size statistics of a population, with bootstrap intervals over droplets."""

from collections.abc import Callable
from typing import Any

import numpy as np

RESAMPLES = 400
MAX_RESAMPLE_SIZE = 5000
MAX_ADDED_WEIGHT = 0.02  # edge correction adds at most this share of the sample to one droplet
DIAMETERS = ("d10", "d32", "d43", "dv10", "dv50", "dv90")  # the statistics that are lengths

Statistics = dict[str, Any]  # by name: a number, or an array with a number per resample


def edge_weights(fit_chance: np.ndarray) -> np.ndarray:
    """Weigh each drop by 1 / its chance to fit in the picture (the Miles-Lantuéjoul correction).

    The median weight is 1. With few drops the correction only adds noise, so weights stay near 1.
    """
    if len(fit_chance) == 0:
        return np.ones(0)
    limit = 1 + MAX_ADDED_WEIGHT * len(fit_chance)
    return np.clip(np.median(fit_chance) / fit_chance, 1 / limit, limit)


def size_statistics(diameters: np.ndarray, weights: np.ndarray) -> Statistics:
    """The mean diameters, the percentiles of the volume, the span and the CV, along the last axis.

    The mean diameters are d_pq = (Σw·dᵖ / Σw·d^q)^(1/(p−q)), so d32 is Sauter's.
    """
    order = np.argsort(diameters)
    d = np.take_along_axis(diameters, order, -1)
    w = np.take_along_axis(weights, order, -1) / weights.sum(axis=-1, keepdims=True)
    volumes = w * d * d * d
    mean = np.vecdot(w, d)
    squares = np.vecdot(w * d, d)
    cubes = np.vecdot(w * d, d * d)
    fourths = np.vecdot(volumes, d)

    share_below = (volumes.cumsum(axis=-1) - volumes / 2) / cubes[..., None]
    samples = zip(np.atleast_2d(share_below), np.atleast_2d(d), strict=True)
    percentiles = np.array([np.interp([0.1, 0.5, 0.9], *sample) for sample in samples])
    dv10, dv50, dv90 = percentiles.T.reshape(3, *d.shape[:-1])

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


def bootstrap(statistics: Callable[..., Statistics], *columns: np.ndarray) -> dict[str, np.ndarray]:
    """The 95% percentile-bootstrap interval of each statistic, from resampling the columns' rows.

    A large population is resampled in part, and the spread scaled down to match (the m out of n
    bootstrap). A single row has no intervals.
    """
    count = len(columns[0])
    if count < 2:
        return {}
    size = min(count, MAX_RESAMPLE_SIZE)
    rows = np.random.default_rng(0).integers(count, size=(RESAMPLES, size))
    values = statistics(*columns)
    draws = statistics(*(column[rows] for column in columns))
    spreads = np.quantile([draws[name] for name in values], [0.025, 0.975], axis=1).T
    return {
        name: value + (spread - value) * np.sqrt(size / count)
        for (name, value), spread in zip(values.items(), spreads, strict=True)
    }
