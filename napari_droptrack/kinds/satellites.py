"""Satellites: a separate population of far smaller objects below a narrow main peak."""

import numpy as np
import pandas as pd

CUT = 0.5  # of the peak's diameter; satellites lie below it
FAR_SMALLER = 0.38  # and their median lies below this
NARROW = 1.35  # upper quartile over lower, which is a CV of about 0.22
NEGLIGIBLE = 0.05  # of the volume
RESOLVED = 10.0  # px; anything narrower may as well be a speck
PLAIN = 0.9  # the confidence of what is plainly a drop, and not dust
MOST_SHED = 4  # resolved satellites per droplet
MOST_SHED_UNRESOLVED = 30
FEWEST_IN_EMULSION = 8
FEWEST_IN_PEAK = 5


def satellite_limit(objects: pd.DataFrame, stills: pd.Series | None = None) -> float:
    """The diameter below which these objects are satellites, or 0 where there are none.

    `stills` numbers the picture of a folder that each object is in.
    """
    rest = objects[["diameter_px", "confidence"]].assign(still=0 if stills is None else stills)
    total = (rest.diameter_px**3).sum()
    fewest = 1
    while len(rest) > fewest:
        peak = _volume_median(rest.diameter_px.to_numpy())
        small = rest.diameter_px < CUT * peak
        if small.any() and (~small).sum() >= fewest and _set_apart(rest, peak, total):
            return CUT * peak
        # A few giants, or the droplets of another picture, may lie above the peak that has them.
        rest = rest[small]
        fewest = FEWEST_IN_PEAK
    return 0.0


def limits_by_still(objects: pd.DataFrame, stills: pd.Series) -> dict[int, float]:
    """The folder's limit, unless a picture plainly shows a sample of its own."""
    pooled = satellite_limit(objects, stills)
    limits = {}
    for still, own in objects.groupby(stills):
        alone = satellite_limit(own)
        small = own[own.diameter_px < pooled]
        has_a_peak = alone > 0 and (own.diameter_px >= alone).sum() >= FEWEST_IN_PEAK
        matter = (small.diameter_px**3).sum() > 5 * NEGLIGIBLE * (own.diameter_px**3).sum()
        is_finer = matter and (small.confidence >= PLAIN).sum() >= FEWEST_IN_EMULSION
        limits[still] = alone if has_a_peak or is_finer else pooled
    return limits


def _set_apart(objects: pd.DataFrame, peak: float, total: float) -> bool:
    diameters, confidence, stills = objects.to_numpy(float).T
    below = diameters < CUT * peak
    main = diameters[~below]
    small = diameters[below]
    valley = np.count_nonzero(np.abs(diameters / peak - CUT) < 0.1)
    if not _narrow(main) or np.median(small) > FAR_SMALLER * peak:
        return False
    if valley > min(0.2 * len(main), 1 + 0.5 * len(small)):
        return False
    # A few drops are a peak only if the gap below them is wider than the spread of the rest.
    if len(main) < FEWEST_IN_PEAK and peak / small.max() < small.max() / np.quantile(small, 0.1):
        return False
    # Satellites come with their droplets. What fills pictures of its own is another sample.
    alone = small[~np.isin(stills[below], stills[~below])]
    if (alone**3).sum() > (small**3).sum() / 2 and _volume_median(alone) >= RESOLVED:
        return False
    share = (small**3).sum() / total
    if _are_an_emulsion(small, confidence[below], len(main)):
        return share < NEGLIGIBLE / 10 and not _narrow(small)
    return share < NEGLIGIBLE


def _are_an_emulsion(diameters: np.ndarray, confidence: np.ndarray, giants: int) -> bool:
    """Whether there are more plain drops than these few larger ones could have shed."""
    plain = diameters[confidence >= PLAIN]
    if len(plain) < max(FEWEST_IN_EMULSION, len(diameters) / 2):
        return False
    return (
        len(plain) > MOST_SHED_UNRESOLVED * giants or (plain >= RESOLVED).sum() > MOST_SHED * giants
    )


def _narrow(diameters: np.ndarray) -> bool:
    lower, upper = np.quantile(diameters, [0.25, 0.75])
    return bool(upper <= NARROW * lower)


def _volume_median(diameters: np.ndarray) -> float:
    return float(np.quantile(diameters, 0.5, weights=diameters**3, method="inverted_cdf"))
