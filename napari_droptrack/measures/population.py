"""Size statistics of a population, with bootstrap intervals over droplets."""

from collections.abc import Callable

import numpy as np

RESAMPLES = 400
MOST_RESAMPLED = 5000
MOST_ADDED = 0.02  # of a sample: the most that the edge correction may add to one droplet


def edge_weights(fit_chance: np.ndarray) -> np.ndarray:
    """A large drop is less likely to fit whole in a picture, so each that does stands for more.

    Among few drops that would only add noise, so the weights are held near the typical one's.
    """
    if len(fit_chance) == 0:
        return np.ones(0)
    most = 1 + MOST_ADDED * len(fit_chance)
    return np.clip(np.median(fit_chance) / fit_chance, 1 / most, most)


def size_statistics(diameters: np.ndarray, weights: np.ndarray) -> dict[str, float]:
    """d_pq = (Σw·dᵖ / Σw·d^q)^(1/(p−q)), and percentiles of the volume."""
    order = np.argsort(diameters)
    d = diameters[order]
    w = weights[order] / weights.sum()
    moments = [w @ d**power for power in range(5)]
    volume = w * d**3 / moments[3]
    dv10, dv50, dv90 = np.interp([0.1, 0.5, 0.9], volume.cumsum() - volume / 2, d)
    variance = w @ (d - moments[1]) ** 2 / (1 - w @ w) if len(d) > 1 else np.nan
    return {
        "d10_px": moments[1],
        "d32_px": moments[3] / moments[2],
        "d43_px": moments[4] / moments[3],
        "dv10_px": dv10,
        "dv50_px": dv50,
        "dv90_px": dv90,
        "span": (dv90 - dv10) / dv50,
        "cv": np.sqrt(variance) / moments[1],
    }


def bootstrap(
    statistics: Callable[..., dict[str, float]], *columns: np.ndarray
) -> dict[str, np.ndarray]:
    """The 95% interval of each statistic, from resampling the rows of the columns."""
    count = len(columns[0])
    rng = np.random.default_rng(0)
    if count < 2:
        return {}
    # A large population is resampled in part, and the spread scaled down to match.
    size = min(count, MOST_RESAMPLED)
    whole = statistics(*columns)
    draws = [
        statistics(*(c[rows] for c in columns))
        for rows in rng.integers(count, size=(RESAMPLES, size))
    ]
    spreads = {name: np.quantile([draw[name] for draw in draws], [0.025, 0.975]) for name in whole}
    return {n: value + (spreads[n] - value) * np.sqrt(size / count) for n, value in whole.items()}
