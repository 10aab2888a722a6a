"""Find satellites: a separate population of far smaller drops below a narrow main peak.

Two populations are fitted to the sizes. The probability that the smaller one is satellites is a
product of smooth terms, one for each piece of evidence, so a few more drops change it little.
"""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
import pandas as pd

from napari_droptrack.kinds.mixture import Population, fit_populations

MIN_RESOLVED_PX = 10.0  # An object with a smaller diameter may as well be a speck of dust.
CLEAR_DROP_CONFIDENCE = 0.9  # An object with this confidence is clearly a drop.
LIMIT_RATIO = 0.5  # A satellite's diameter is below this share of the main peak's.
READING_PROBABILITIES = (0.9, 0.5, 0.1)  # The probability that each of the `Limits` needs.
MIN_SOFTNESS = 0.1  # Even with many drops, a term is in doubt within about this share of its bound.
SOFTNESS_DROPS = 2  # A term is also in doubt if this many more or fewer drops would change it.
SPREAD_STEADINESS = 10  # A spread is as steady as a count of this many more drops would be.

# The bounds at which the terms are one half.
MAX_PEAK_SPREAD = 0.25  # A narrow peak has at most about this CV.
MAX_MEDIAN_RATIO = 0.38  # The satellites' median diameter, over that of the peak.
MIN_VALLEY_SPREADS = 5.2  # The distance between the two medians, in spreads of the peak.
MIN_GAP_RATIO = 1.65  # The gap below a single large drop, over the small ones' upper half-range.
MAX_VOLUME_SHARE = 0.05  # The satellites' share of the two populations' volume.
NEGLIGIBLE_VOLUME_SHARE = 0.005  # Drops of mixed sizes with less volume are not the sample.
MAX_SATELLITES_PER_DROP = 4  # A drop sheds at most this many of `MIN_RESOLVED_PX` or more.
MAX_SPECKS_PER_DROP = 30  # A drop sheds at most this many satellites of any size.
MIN_DROPS_IN_EMULSION = 7.5  # Fewer clear drops are not a sample of their own.
MIN_DROPS_IN_PEAK = 4.5  # A peak below larger drops, or in one picture of a folder, needs these.
MAX_FINER_SAMPLE_RATIO = 0.7  # A finer sample's d43, over the diameter of the folder's peak.


class Limits(NamedTuple):
    """The diameter below which objects are satellites in three readings, or 0 if none are."""

    certain: float
    likely: float
    possible: float


def satellite_limit(objects: pd.DataFrame) -> float:
    """Return the diameter below which these objects are likely to be satellites, or 0."""
    return satellite_limits(objects).likely


def satellite_limits(objects: pd.DataFrame) -> Limits:
    """Return the limits of one picture's outlines, or of one movie's tracks."""
    return _limits(_candidates(*_diameters_and_clarity(objects)))


def limits_by_still(objects: pd.DataFrame, stills: pd.Series) -> pd.DataFrame:
    """Return a row of `Limits` for each picture of a folder. `stills` has each object's picture.

    They are those of the whole folder, unless the picture shows a sample of its own.
    """
    diameters, is_clear = _diameters_and_clarity(objects)
    pooled = _candidates(diameters, is_clear, stills.to_numpy())
    limits = {}
    for still, rows in stills.groupby(stills).indices.items():
        candidates = _candidates(diameters[rows], is_clear[rows], needs_several=True)
        d43 = np.average(diameters[rows], weights=diameters[rows] ** 3)
        for limit, probability in pooled:
            clear_count = (is_clear[rows] & (diameters[rows] < limit)).sum()
            is_finer = _less(d43, MAX_FINER_SAMPLE_RATIO * limit / LIMIT_RATIO)
            is_finer *= _less(MIN_DROPS_IN_EMULSION, clear_count, clear_count)
            candidates.append((limit, probability * (1 - is_finer)))
        limits[still] = _limits(candidates)
    return pd.DataFrame(list(limits.values()), list(limits), list(Limits._fields), dtype=float)


def _diameters_and_clarity(objects: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Return the objects' diameters, and whether each is clearly a drop."""
    is_clear = objects.confidence.to_numpy(float) >= CLEAR_DROP_CONFIDENCE
    return objects.diameter_px.to_numpy(float), is_clear


def _limits(candidates: list[tuple[float, float]]) -> Limits:
    """Return the largest limit that is probable enough for each reading."""
    largest = (
        max((limit for limit, probability in candidates if probability >= needed), default=0.0)
        for needed in READING_PROBABILITIES
    )
    return Limits(*largest)


def _candidates(
    diameters: np.ndarray,
    is_clear: np.ndarray,
    stills: np.ndarray | None = None,
    needs_several: bool = False,
) -> list[tuple[float, float]]:
    """Return a limit below each peak, with the probability that the drops below it are satellites.

    The first peak is at the median by volume, and may be one drop unless it `needs_several`. It may
    also be a giant or another picture's sample, so further peaks are sought below it.
    """
    candidates = []
    has_area = diameters > 0  # An outline that is only a line has no log diameter.
    ordered = remaining = np.sort(diameters[has_area])
    while len(remaining) > 1:
        volumes = np.cumsum(remaining**3)
        peak = remaining[np.searchsorted(volumes, volumes[-1] / 2)]
        remaining = remaining[remaining < LIMIT_RATIO * peak]
        if len(remaining) == 0:
            break
        small, main = fit_populations(ordered, peak)
        limit = LIMIT_RATIO * main.median
        below = has_area & (diameters < limit)
        if below.any():
            terms = _evidence(small, main, diameters[below], is_clear[below])
            if stills is not None:
                terms["beside the large drops"] = _are_accompanied(diameters, below, stills)
            if needs_several:
                terms["several large drops"] = _less(MIN_DROPS_IN_PEAK, main.number, main.number)
            candidates.append((limit, math.prod(terms.values())))
        needs_several = True
    return candidates


def _evidence(
    small: Population, main: Population, diameters: np.ndarray, is_clear: np.ndarray
) -> dict[str, float]:
    """Return the terms, each from 0 to 1, that speak for these small objects being satellites."""
    drops = min(len(diameters), main.number)  # The scarcer population limits what is known.
    spread_drops = main.number + SPREAD_STEADINESS
    sum_of_cubes = (diameters**3).sum()
    volume_share = sum_of_cubes / (sum_of_cubes + main.sum_of_cubes)
    distance = math.log(main.median / small.median)

    # A few large drops may be the upper tail of the small ones, unless a wide gap parts them.
    gap = math.log(main.median / diameters.max())
    upper_half_range = math.log(diameters.max() / small.median)
    is_tail = _less(gap, MIN_GAP_RATIO * upper_half_range / math.sqrt(main.number))

    # An emulsion around a few giants has more clear drops than the giants could have shed.
    clear_count = is_clear.sum()
    resolved_count = (diameters[is_clear] >= MIN_RESOLVED_PX).sum()
    parents = max(resolved_count / MAX_SATELLITES_PER_DROP, clear_count / MAX_SPECKS_PER_DROP)
    is_emulsion = _less(main.number, parents, drops)
    is_emulsion *= _less(max(MIN_DROPS_IN_EMULSION, len(diameters) / 2), clear_count, clear_count)
    is_negligible = _less(volume_share, NEGLIGIBLE_VOLUME_SHARE, len(diameters))
    is_negligible *= _less(MAX_PEAK_SPREAD, small.spread, len(diameters))
    return {
        "narrow peak": _less(main.spread, MAX_PEAK_SPREAD, spread_drops),
        "far smaller": _less(small.median / main.median, MAX_MEDIAN_RATIO),
        "valley": _less(MIN_VALLEY_SPREADS * main.spread, distance, spread_drops),
        "peak is no tail": 1 - is_tail * (1 - is_negligible),
        "little volume": _less(volume_share, MAX_VOLUME_SHARE, drops),
        "no emulsion": 1 - is_emulsion * (1 - is_negligible),
    }


def _are_accompanied(diameters: np.ndarray, below: np.ndarray, stills: np.ndarray) -> float:
    """Return a term that is low if the small drops are mostly in pictures without large ones."""
    alone = ~np.isin(stills, stills[~below]) & (diameters >= MIN_RESOLVED_PX)
    volumes = diameters**3
    return _less(volumes[alone].sum(), volumes[below].sum() / 2, below.sum())


def _less(left: float, right: float, drops: float = math.inf) -> float:
    """Return a smooth `left < right`: the normal distribution function of their log ratio.

    The step is softer if the comparison rests on a few `drops`, since each one then moves it more.
    """
    if left <= 0 or right <= 0:
        return float(left < right)
    softness = MIN_SOFTNESS + SOFTNESS_DROPS / (drops + SOFTNESS_DROPS)
    return NormalDist(sigma=softness).cdf(math.log(right / left))
