"""The laws by which droplets at rest change their size: evaporation and Ostwald ripening.

`sizes` has a row per droplet and picture, with its `track`, its time as `clock`, and `diameter_px`.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

MIN_PICTURES = 6
MIN_CHANGE = 0.05  # of the squared diameter or the cubed radius, over the movie
MIN_EXPLAINED = 0.9  # the share of the variance that a law explains, if it fits
MAX_BEND = 0.04  # how far the course may bow from a straight line, as a share of its whole change
MAX_SPREAD_OF_RATES = 0.25  # between the droplets' quartiles, as a share of their median
MAX_LOSS_IN_RIPENING = 0.15  # of the total volume


class Law(NamedTuple):
    rate: float
    interval: np.ndarray  # its 95% interval


def evaporation(sizes: pd.DataFrame) -> Law | None:
    """The K of the d² law, d² = d₀² − K t, if all droplets follow it with about the same one."""
    sizes = sizes[sizes.groupby("track").clock.transform("size") >= MIN_PICTURES]
    if sizes.empty:
        return None
    squares = sizes.diameter_px**2
    times = sizes.clock - sizes.clock.groupby(sizes.track).transform("mean")
    changes = squares - squares.groupby(sizes.track).transform("mean")
    rates = -(times * changes).groupby(sizes.track).sum() / (times**2).groupby(sizes.track).sum()
    low, rate, high = rates.quantile([0.25, 0.5, 0.75])
    loss = rate * np.ptp(sizes.clock)
    if loss < MIN_CHANGE * squares.median() or high - low > MAX_SPREAD_OF_RATES * rate:
        return None
    # Droplets come and go, so their common course is that of the residuals, on the common line.
    course = (changes + rate * times).groupby(sizes.clock).mean()
    line = _straight_line(course - rate * course.index.to_numpy())
    if line is None:
        return None
    between_droplets = stats.t.ppf(0.975, len(rates) - 1) * rates.sem() if len(rates) > 1 else 0
    margin = np.hypot(line.interval[1] - line.rate, between_droplets)
    return Law(float(rate), rate + margin * np.array([-1, 1]))


def ripening(sizes: pd.DataFrame) -> Law | None:
    """The ω of Lifshitz, Slyozov and Wagner's law, r̄³ = r̄₀³ + ω t, if it fits.

    Large droplets must grow at the cost of small ones, so that their total volume stays.
    """
    by_picture = sizes.groupby("clock").diameter_px
    cubes = (by_picture.mean() / 2) ** 3
    if len(cubes) < MIN_PICTURES or cubes.iloc[-1] < (1 + MIN_CHANGE) * cubes.iloc[0]:
        return None
    volumes = (sizes.diameter_px**3).groupby(sizes.clock).sum()
    ends = sizes.groupby("track").diameter_px.agg(["first", "last"])
    growth = ends["last"] / ends["first"]
    is_exchanged = growth.min() < 1 - MIN_CHANGE and growth.max() > 1 + MIN_CHANGE / 3
    if abs(volumes.iloc[-1] / volumes.iloc[0] - 1) > MAX_LOSS_IN_RIPENING or not is_exchanged:
        return None
    return _straight_line(cubes)


def _straight_line(course: pd.Series) -> Law | None:
    """The slope of a course over time, unless it scatters or bends too much to be a line."""
    times, values = course.index.to_numpy(float), course.to_numpy()
    fit = stats.linregress(times, values)
    bow = np.polynomial.Polynomial.fit(times, values, 2).coef[2]  # with time from −1 to 1
    if fit.rvalue**2 < MIN_EXPLAINED or abs(bow) > MAX_BEND * abs(fit.slope) * np.ptp(times):
        return None
    # Successive residuals are alike, so they count as fewer (the effective sample size).
    residuals = values - fit.intercept - fit.slope * times
    alike = np.clip(residuals[1:] @ residuals[:-1] / (residuals @ residuals + 1e-300), 0, 0.95)
    independent = max(len(times) * (1 - alike) / (1 + alike), 3)
    margin = stats.t.ppf(0.975, independent) * fit.stderr * np.sqrt(len(times) / independent)
    return Law(float(fit.slope), fit.slope + margin * np.array([-1, 1]))
