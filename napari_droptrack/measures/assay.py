"""Positive and negative droplets, as digital PCR counts them."""

from typing import NamedTuple

import numpy as np

ROUNDS = 4
FEWEST = 30  # droplets
FEWEST_OF_A_KIND = 3
APART = 2.0  # the distance between the two kinds, over the sum of their spreads
BRIGHTER = 1.25  # the least ratio of their signals
MOST_FITTED = 20_000


class Split(NamedTuple):
    cut: float
    separation: float
    low: float  # the median of each kind
    high: float

    @property
    def is_plain(self) -> bool:
        return self.separation > APART and self.high > BRIGHTER * self.low


def lighting(signal: np.ndarray, places: np.ndarray, fitted: np.ndarray) -> np.ndarray:
    """How brightly each droplet is lit, around 1: a smooth surface that scales both kinds alike.

    `places` run from -1 to 1 over the picture. Only the `fitted` rows have a say.
    """
    rows = np.flatnonzero(fitted)[:: fitted.sum() // MOST_FITTED + 1]
    degree = int(np.searchsorted([FEWEST, 200], len(rows), "right")) * 2
    powers = [(a, b) for a in range(degree + 1) for b in range(degree + 1 - a)]
    terms = np.column_stack([places[:, 0] ** a * places[:, 1] ** b for a, b in powers])
    own = signal[rows]
    floor = 0.02 * np.abs(own).max() or 1.0
    levels = np.log(np.maximum(own, floor))
    kinds = np.ones((len(rows), 1))
    weights = np.ones(len(rows))
    for _ in range(ROUNDS):
        design = np.hstack([kinds, terms[rows, 1:]]) * weights[:, None]
        ridge = 0.05 * np.eye(design.shape[1])[kinds.shape[1] :]
        fit = np.linalg.lstsq(
            np.vstack([design, ridge]), np.pad(levels * weights, (0, len(ridge)))
        )[0]
        surface = terms[:, 1:] @ fit[kinds.shape[1] :]
        light = np.exp(np.clip(surface - np.median(surface[rows]), -3, 3))
        high = own / light[rows] > split(own / light[rows]).cut
        kinds = np.column_stack([high, ~high]).astype(float)
        weights = _trust(levels - np.log(light[rows]), high) * (own > floor) + 1e-3
    return light


def _trust(levels: np.ndarray, high: np.ndarray) -> np.ndarray:
    """The steadier kind says more of the light, and the rain between the two next to nothing."""
    trust = np.empty(len(levels))
    for kind in (own for own in (high, ~high) if own.any()):
        off = np.abs(levels[kind] - np.median(levels[kind]))
        spread = 1.5 * np.median(off) + 0.01
        trust[kind] = 1 / np.hypot(spread, off / 2)
    return trust / trust.max()


def split(signal: np.ndarray) -> Split:
    """The likeliest two kinds, however unequal in number, with the cut as unlikely for either."""
    ordered = np.sort(signal)
    count = len(ordered)
    if count < 2 or ordered[0] == ordered[-1]:
        return Split(np.inf, 0, 0, 0)
    below = np.arange(1, count)
    sums = (ordered - ordered.mean()).cumsum()[:-1]
    within = ordered.var() - sums**2 / (below * (count - below))
    share = below / count
    cost = np.log(np.maximum(within, 1e-9 * ordered.var())) / 2
    cost -= share * np.log(share) + (1 - share) * np.log(1 - share)
    cost[np.minimum(below, count - below) < min(FEWEST_OF_A_KIND, count // 2)] = np.inf
    kinds = np.split(ordered, [below[cost.argmin()]])
    low, high = (float(np.median(own)) for own in kinds)
    spreads = [
        1.4826 * np.median(np.abs(own - np.median(own))) + 0.01 * (high - low) for own in kinds
    ]
    cut = low + np.clip(spreads[0] / sum(spreads), 0.25, 0.75) * (high - low)
    separation = (high - low) / sum(spreads)
    # The few brightest of one broad kind lie far from its middle too, but right beside its edge.
    crowd = np.count_nonzero(np.abs(ordered - cut) < 0.1 * (high - low))
    return Split(float(cut), float(separation * (crowd < 0.3 * min(map(len, kinds)))), low, high)
