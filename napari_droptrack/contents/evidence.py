"""Weigh the counter's readings of a droplet, to tell whether it holds anything.

Readings are rows with the columns `COLUMNS`: the log odds of holding anything, the count if it
does, and 1 if what other droplets show too was taken out of the crop first.
"""

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from napari_droptrack.contents.network import MAX_COUNT

COLUMNS = ["holding_odds", "holding_count", "holding_compared"]
MAX_LOG_ODDS = 8.0  # so that no single reading outweighs all the others
# Taken off the log odds of a droplet with many readings and no others to compare it with. What
# they all leave in doubt is more likely a reflection.
LOG_ODDS_PENALTY = 1.0
MIN_LOG_ODDS_OF_CULTURE = 6.0
PRIOR_ITERATIONS = 20
DOUBT_SIGMAS = 2.0  # a droplet is in doubt within this many standard errors of even odds
MIN_SCATTER_LOG_ODDS = 1.5  # of one droplet's readings; two that agree may do so by chance


def log_odds(readings: pd.DataFrame, objects: pd.Series, droplets: pd.Series) -> pd.Series:
    """The log odds that each object that was read holds anything.

    `objects` says whose each reading is. The fewer of the `droplets` among them hold anything, the
    more evidence it takes.
    """
    odds = readings.holding_odds.clip(-MAX_LOG_ODDS, MAX_LOG_ODDS).groupby(objects)
    compared = readings.reindex(columns=COLUMNS).holding_compared.groupby(objects).mean().fillna(0)
    penalty = LOG_ODDS_PENALTY * (1 - 1 / odds.count()) * (1 - compared)
    evidence = np.fmax(odds.mean() - penalty, _of_cultures(readings, objects)).dropna()
    return evidence + logit(_prior(evidence[evidence.index.isin(droplets)].to_numpy()))


def _of_cultures(readings: pd.DataFrame, objects: pd.Series) -> pd.Series:
    """The log odds of each object's clearest reading of a culture, or NaN if it has none.

    A culture grows, so the readings that lack it do not speak against it.
    """
    is_clear = (readings.holding_count == MAX_COUNT) & (
        readings.holding_odds > MIN_LOG_ODDS_OF_CULTURE
    )
    return readings.holding_odds.clip(upper=MAX_LOG_ODDS).where(is_clear).groupby(objects).max()


def _prior(evidence: np.ndarray) -> float:
    """The share of droplets that are occupied, but at most a half.

    It is fitted by expectation-maximisation, with Laplace's rule of succession.
    """
    prior = 0.5
    for _ in range(PRIOR_ITERATIONS):
        occupied = expit(evidence + logit(prior)).sum()
        prior = min((occupied + 1) / (len(evidence) + 2), 0.5)
    return prior


def are_in_doubt(readings: pd.DataFrame, objects: pd.Series) -> pd.Series:
    """Whether more readings might change what each object is said to hold: a sequential test."""
    odds = log_odds(readings, objects, objects)
    scatter = readings.holding_odds.clip(-MAX_LOG_ODDS, MAX_LOG_ODDS).groupby(objects).std()
    counts = readings.holding_count.groupby(objects)
    standard_error = np.fmax(scatter, MIN_SCATTER_LOG_ODDS) / np.sqrt(counts.count())
    return (odds.abs() < DOUBT_SIGMAS * standard_error) | ((odds > 0) & (counts.nunique() > 1))
