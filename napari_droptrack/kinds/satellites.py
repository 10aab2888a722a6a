"""Satellites: a separate population of far smaller objects below a narrow main peak."""

import numpy as np

CUT = 0.5  # of the peak's diameter; satellites lie below it
FAR_SMALLER = 0.38  # and their median lies below this
NARROW = 1.35  # upper quartile over lower, which is a CV of about 0.22
NEGLIGIBLE = 0.05  # of the volume
RESOLVED = 10.0  # px; anything narrower may as well be a speck
CROWD = 10  # per droplet; more than these, if resolved, are rather an emulsion around a giant
FEWEST_IN_PEAK = 5


def satellite_limit(diameters: np.ndarray, stills: np.ndarray | None = None) -> float:
    """The diameter below which these objects are satellites, or 0 where there are none.

    `stills` numbers the picture of a folder that each object is in.
    """
    stills = np.zeros(len(diameters)) if stills is None else stills
    total = (diameters**3).sum()
    fewest = 1
    while len(diameters) > fewest:
        peak = _volume_median(diameters)
        small = diameters < CUT * peak
        if small.any() and (~small).sum() >= fewest and _set_apart(diameters, stills, peak, total):
            return CUT * peak
        # A few giants, or the droplets of another picture, may lie above the peak that has them.
        diameters = diameters[small]
        stills = stills[small]
        fewest = FEWEST_IN_PEAK
    return 0.0


def _set_apart(diameters: np.ndarray, stills: np.ndarray, peak: float, total: float) -> bool:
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
    if len(small) > CROWD * len(main) and np.median(small) >= RESOLVED:
        return share < NEGLIGIBLE / 10 and not _narrow(small)
    return share < NEGLIGIBLE


def _narrow(diameters: np.ndarray) -> bool:
    lower, upper = np.quantile(diameters, [0.25, 0.75])
    return bool(upper <= NARROW * lower)


def _volume_median(diameters: np.ndarray) -> float:
    return float(np.quantile(diameters, 0.5, weights=diameters**3, method="inverted_cdf"))
