"""How things are shared out among droplets, beside what chance would give."""

from typing import Any

import numpy as np
from scipy import special

CLASSES = ("0", "1", "2", "more")
_Z = 1.959964


def share_interval(hits: np.ndarray | int, count: int) -> np.ndarray:
    """Wilson's 95% interval, along a last axis. It holds also where a share is 0 or 1."""
    middle = hits + _Z**2 / 2
    reach = _Z * np.sqrt(hits * (count - hits) / count + _Z**2 / 4)
    return np.stack([middle - reach, middle + reach], axis=-1).clip(0) / (count + _Z**2)


def occupancy(counts: np.ndarray) -> dict[str, Any]:
    """λ is the mean count, with the exact interval of a Poisson total."""
    droplets = np.bincount(np.minimum(counts, 3), minlength=4)
    total = counts.sum()
    mean = total / len(counts)
    ends = special.gammaincinv([total, total + 1], [0.025, 0.975]) / len(counts)
    by_chance = np.diff([0, *special.pdtr([0, 1, 2], mean), 1])
    each = {
        "droplets": droplets,
        "shares": droplets / len(counts),
        "shares_95": share_interval(droplets, len(counts)),
        "poisson_shares": by_chance,
    }
    figures = {name: dict(zip(CLASSES, own.tolist(), strict=True)) for name, own in each.items()}
    return figures | {"lambda": float(mean), "lambda_95": np.nan_to_num(ends).tolist()}


def copies_per_droplet(positive: int, count: int) -> tuple[float, np.ndarray]:
    """λ = −ln(share of negatives), since a positive droplet may hold several, and its interval."""
    negatives = np.array([1 - positive / count, *share_interval(count - positive, count)[::-1]])
    with np.errstate(divide="ignore"):
        value, *ends = np.abs(np.log(np.where(negatives > 1e-12, negatives, 0)))
    return float(value), np.array(ends)
