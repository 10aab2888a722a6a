"""Compare the number of cells or beads per droplet with Poisson loading."""

from typing import NamedTuple

import numpy as np
from scipy import special

from napari_droptrack.measures.population import widened

CLASSES = ("0", "1", "2", "more")


class Occupancy(NamedTuple):
    droplets: np.ndarray  # how many are in each of the CLASSES
    poisson_shares: np.ndarray  # the share of each class under Poisson loading
    mean: float  # λ, the mean count per droplet
    mean_interval: np.ndarray


def share_interval(hits: int, count: int) -> np.ndarray:
    """Wilson's 95% score interval of a share. It holds also where the share is 0 or 1."""
    from statsmodels.stats.proportion import proportion_confint

    return np.array(proportion_confint(hits, count, method="wilson")).clip(0, 1)


def occupancy(counts: np.ndarray) -> Occupancy:
    """Summarise the droplets' counts. The mean λ has the exact (Garwood) 95% Poisson interval."""
    from statsmodels.stats.rates import confint_poisson

    class_of_each = np.minimum(counts, len(CLASSES) - 1)
    droplets = np.bincount(class_of_each, minlength=len(CLASSES))
    total = counts.sum()
    mean = float(total / len(counts))
    interval = np.array(confint_poisson(total, len(counts), method="exact-c"))
    cumulative_shares = special.pdtr([0, 1, 2], mean)  # the Poisson distribution function
    poisson_shares = np.diff([0, *cumulative_shares, 1])
    return Occupancy(droplets, poisson_shares, mean, interval)


def copies_per_droplet(
    positive: int, count: int, margin: np.ndarray | None = None
) -> tuple[float, np.ndarray]:
    """Return digital PCR's Poisson estimate λ = −ln(share of negatives), and its 95% interval.

    `margin` is how far down and up the doubtful droplets could move the share of positives.
    """
    interval = share_interval(positive, count)
    if margin is not None:
        interval = widened(positive / count, interval, margin).clip(0, 1)
    negative_shares = 1 - np.array([positive / count, *interval])
    negative_shares = np.where(negative_shares > 1e-12, negative_shares, 0)  # undoes rounding
    with np.errstate(divide="ignore"):  # with no negative droplet, λ is infinite
        copies = np.abs(np.log(negative_shares))  # a minus sign would give -0.0 for no positives
    return float(copies[0]), copies[1:]
