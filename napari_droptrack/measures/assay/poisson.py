"""Poisson's law for droplets of unequal volume, and a test of whether it holds.

With targets shared out at random, a droplet of volume v is negative with the chance exp(−c v).
"""

import numpy as np
from scipy.optimize import brentq
from scipy.spatial import KDTree

from napari_droptrack.measures.population import NORMAL_95

LOG_COPIES_RANGE = (np.log(1e-9), np.log(500))  # λ is sought within this
MIN_CV_OF_UNEQUAL = 0.03  # of the diameters. A bright droplet is outlined larger by about as much
NEIGHBOURS = 6
MIN_DROPLETS_FOR_PATCHES = 30
# Patches count if neighbours correlate this well, and by this many standard errors.
MIN_CORRELATION_IN_PATCHES = 0.1
MIN_SIGMAS_OF_PATCHES = 5.0
MIN_PAIRS_IN_PATCHES = 5  # of neighbours of the rarer class; fewer may meet by chance


def relative_volumes(volumes: np.ndarray) -> np.ndarray:
    """Each volume over their mean, or 1 where they differ no more than their measurements do."""
    relative = volumes / volumes.mean()
    return relative if np.cbrt(relative).std() > MIN_CV_OF_UNEQUAL else np.ones(len(volumes))


def copies_per_droplet(is_positive: np.ndarray, volumes: np.ndarray) -> tuple[float, np.ndarray]:
    """Return the likeliest λ, the copies in a droplet of the mean volume, and its 95% interval.

    It solves Σ₊ v / (exp(λ v) − 1) = Σ₋ v, and has the score interval. For equal volumes those are
    −ln(share of negatives) and Wilson's interval.
    """
    relative = relative_volumes(volumes)

    def standardised_score(log_copies: float) -> float:
        expected = np.exp(log_copies) * relative
        odds_of_negative = np.exp(-expected) / -np.expm1(-expected)
        score = relative[is_positive] @ odds_of_negative[is_positive] - relative[~is_positive].sum()
        return score / np.sqrt(relative**2 @ odds_of_negative + 1e-300)

    def where_score_is(wanted: float) -> float:
        if wanted >= 0 and not is_positive.any():
            return 0.0
        if wanted <= 0 and is_positive.all():
            return np.inf
        root = brentq(lambda log_copies: standardised_score(log_copies) - wanted, *LOG_COPIES_RANGE)
        return float(np.exp(root))

    return where_score_is(0), np.array([where_score_is(NORMAL_95), where_score_is(-NORMAL_95)])


def lie_in_patches(is_positive: np.ndarray, volumes: np.ndarray, positions: np.ndarray) -> bool:
    """Whether positives neighbour one another more than chance and their volumes explain.

    This is Moran's I of the residuals, between each droplet and its nearest neighbours.
    """
    if len(is_positive) < MIN_DROPLETS_FOR_PATCHES or np.ptp(is_positive.astype(int)) == 0:
        return False
    copies, _ = copies_per_droplet(is_positive, volumes)
    residuals = is_positive + np.expm1(-copies * relative_volumes(volumes))
    _, neighbours = KDTree(positions).query(positions, range(2, NEIGHBOURS + 2))
    correlation = (residuals[:, None] * residuals[neighbours]).mean() / residuals.var()
    is_rare = is_positive ^ (is_positive.mean() > 0.5)
    pairs = (is_rare[:, None] & is_rare[neighbours]).sum() / 2  # most are counted from both ends
    standard_error = np.sqrt(2 / neighbours.size)
    least = max(MIN_CORRELATION_IN_PATCHES, MIN_SIGMAS_OF_PATCHES * standard_error)
    return bool(correlation > least and pairs >= MIN_PAIRS_IN_PATCHES)
