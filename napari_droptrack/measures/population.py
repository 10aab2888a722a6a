"""Size statistics of a population, with bootstrap intervals over droplets."""

from collections.abc import Callable
from typing import Any

import numpy as np

RESAMPLES = 400
MOST_RESAMPLED = 5000
MOST_ADDED = 0.02  # of a sample: the most that the edge correction may add to one droplet

Figures = dict[str, Any]  # a number each, or one for each of many samples


def edge_weights(fit_chance: np.ndarray) -> np.ndarray:
    """A large drop is less likely to fit whole in a picture, so each that does stands for more.

    Among few drops that would only add noise, so the weights are held near the typical one's.
    """
    if len(fit_chance) == 0:
        return np.ones(0)
    most = 1 + MOST_ADDED * len(fit_chance)
    return np.clip(np.median(fit_chance) / fit_chance, 1 / most, most)


def size_statistics(diameters: np.ndarray, weights: np.ndarray) -> Figures:
    """d_pq = (Σw·dᵖ / Σw·d^q)^(1/(p−q)), and percentiles of the volume, along the last axis."""
    order = np.argsort(diameters)
    d = np.take_along_axis(diameters, order, -1)
    w = np.take_along_axis(weights, order, -1) / weights.sum(axis=-1, keepdims=True)
    volume = w * d * d * d
    mean, squares, cubes, fourths = (
        np.vecdot(a, b) for a, b in ((w, d), (w * d, d), (w * d, d * d), (volume, d))
    )
    below = (volume.cumsum(axis=-1) - volume / 2) / cubes[..., None]
    rows = zip(np.atleast_2d(below), np.atleast_2d(d), strict=True)
    dv10, dv50, dv90 = np.array([np.interp([0.1, 0.5, 0.9], *row) for row in rows]).T.reshape(
        3, *d.shape[:-1]
    )
    unbiased = 1 - np.vecdot(w, w) if d.shape[-1] > 1 else np.nan
    variance = np.vecdot(w, (d - mean[..., None]) ** 2) / unbiased
    return {
        "d10_px": mean,
        "d32_px": cubes / squares,
        "d43_px": fourths / cubes,
        "dv10_px": dv10,
        "dv50_px": dv50,
        "dv90_px": dv90,
        "span": (dv90 - dv10) / dv50,
        "cv": np.sqrt(variance) / mean,
    }


def bootstrap(statistics: Callable[..., Figures], *columns: np.ndarray) -> dict[str, np.ndarray]:
    """The 95% interval of each statistic, from resampling the rows of the columns."""
    count = len(columns[0])
    if count < 2:
        return {}
    # A large population is resampled in part, and the spread scaled down to match.
    size = min(count, MOST_RESAMPLED)
    rows = np.random.default_rng(0).integers(count, size=(RESAMPLES, size))
    whole = statistics(*columns)
    draws = statistics(*(column[rows] for column in columns))
    spreads = np.quantile([draws[name] for name in whole], [0.025, 0.975], axis=1).T
    return {
        name: value + (spread - value) * np.sqrt(size / count)
        for (name, value), spread in zip(whole.items(), spreads, strict=True)
    }
