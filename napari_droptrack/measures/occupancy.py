"""Compare the number of cells or beads per droplet with Poisson loading."""

from typing import NamedTuple

import numpy as np
from scipy import special

from napari_droptrack.measures.assay.poisson import copies_per_droplet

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


def occupancy(counts: np.ndarray, volumes: np.ndarray | None = None) -> Occupancy:
    """Summarise the droplets' counts. The mean λ has the exact (Garwood) 95% Poisson interval.

    Give their `volumes` if a count only tells full from empty. λ then follows from the empty ones.
    """
    from statsmodels.stats.rates import confint_poisson

    class_of_each = np.minimum(counts, len(CLASSES) - 1)
    droplets = np.bincount(class_of_each, minlength=len(CLASSES))
    if volumes is None:
        mean = float(counts.mean())
        interval = np.array(confint_poisson(counts.sum(), len(counts), method="exact-c"))
    else:
        mean, interval = copies_per_droplet(counts > 0, volumes)
    cumulative_shares = special.pdtr([0, 1, 2], mean)  # the Poisson distribution function
    poisson_shares = np.diff([0, *cumulative_shares, 1])
    return Occupancy(droplets, poisson_shares, mean, interval)
