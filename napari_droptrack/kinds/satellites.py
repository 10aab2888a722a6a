"""Find satellites: a separate population of far smaller drops below a narrow main peak."""

import numpy as np
import pandas as pd

MAX_SATELLITE_RATIO = 0.5  # A satellite's diameter is below this share of the main peak's.
MAX_MEDIAN_RATIO = 0.38  # The satellites' median diameter is below this share of the peak's.
MAX_QUARTILE_RATIO = 1.35  # A narrow peak's quartiles lie within this ratio: a CV of about 0.22.
MAX_VOLUME_SHARE = 0.05  # Satellites hold less than this share of the whole volume.
MIN_RESOLVED_PX = 10.0  # An object with a smaller diameter may as well be a speck of dust.
CLEAR_DROP_CONFIDENCE = 0.9  # An object with this confidence is clearly a drop.
MAX_RESOLVED_SATELLITES_PER_DROP = 4
MAX_SATELLITES_PER_DROP = 30
MIN_DROPS_IN_EMULSION = 8
MIN_DROPS_IN_PEAK = 5


def satellite_limit(objects: pd.DataFrame, stills: pd.Series | None = None) -> float:
    """Return the diameter below which these objects are satellites, or 0 if there are none.

    For a folder of pictures, `stills` says which picture each object is in.
    """
    remaining = objects[["diameter_px", "confidence"]].assign(still=0 if stills is None else stills)
    total_volume = (remaining.diameter_px**3).sum()
    min_in_peak = 1
    while len(remaining) > min_in_peak:
        peak = _volume_median(remaining.diameter_px.to_numpy())
        small = remaining.diameter_px < MAX_SATELLITE_RATIO * peak
        if (
            small.any()
            and (~small).sum() >= min_in_peak
            and _has_satellites(remaining, peak, total_volume)
        ):
            return MAX_SATELLITE_RATIO * peak
        # That peak may be a few giant drops or another picture's sample, so look below it.
        remaining = remaining[small]
        min_in_peak = MIN_DROPS_IN_PEAK
    return 0.0


def limits_by_still(objects: pd.DataFrame, stills: pd.Series) -> dict[int, float]:
    """Return the satellite limit of each picture in a folder.

    It is that of the whole folder, unless the picture clearly shows a different sample.
    """
    pooled_limit = satellite_limit(objects, stills)
    limits = {}
    for still, in_still in objects.groupby(stills):
        separate_limit = satellite_limit(in_still)
        small = in_still[in_still.diameter_px < pooled_limit]
        peak_count = (in_still.diameter_px >= separate_limit).sum()
        has_a_peak = separate_limit > 0 and peak_count >= MIN_DROPS_IN_PEAK
        volume = (in_still.diameter_px**3).sum()
        small_ones_matter = (small.diameter_px**3).sum() > 5 * MAX_VOLUME_SHARE * volume
        clear_count = (small.confidence >= CLEAR_DROP_CONFIDENCE).sum()
        is_finer = small_ones_matter and clear_count >= MIN_DROPS_IN_EMULSION
        limits[still] = separate_limit if has_a_peak or is_finer else pooled_limit
    return limits


def _has_satellites(objects: pd.DataFrame, peak: float, total_volume: float) -> bool:
    """Tell whether the objects well below this peak diameter are its satellites."""
    diameters, confidence, stills = objects.to_numpy(float).T
    below = diameters < MAX_SATELLITE_RATIO * peak
    main = diameters[~below]
    small = diameters[below]
    count_in_valley = np.count_nonzero(np.abs(diameters / peak - MAX_SATELLITE_RATIO) < 0.1)
    if not _is_narrow(main) or np.median(small) > MAX_MEDIAN_RATIO * peak:
        return False
    if count_in_valley > min(0.2 * len(main), 1 + 0.5 * len(small)):
        return False
    # A few drops are a peak only if the gap below them is wider than the spread of the small ones.
    if len(main) < MIN_DROPS_IN_PEAK and peak / small.max() < small.max() / np.quantile(small, 0.1):
        return False
    # Small drops in pictures that have no large ones are another sample, and not satellites.
    unaccompanied = small[~np.isin(stills[below], stills[~below])]
    mostly_unaccompanied = (unaccompanied**3).sum() > (small**3).sum() / 2
    if mostly_unaccompanied and _volume_median(unaccompanied) >= MIN_RESOLVED_PX:
        return False
    volume_share = (small**3).sum() / total_volume
    if _are_an_emulsion(small, confidence[below], len(main)):
        return volume_share < MAX_VOLUME_SHARE / 10 and not _is_narrow(small)
    return volume_share < MAX_VOLUME_SHARE


def _are_an_emulsion(diameters: np.ndarray, confidence: np.ndarray, large_count: int) -> bool:
    """Tell whether there are more clear small drops than the large ones could have shed."""
    clear_drops = diameters[confidence >= CLEAR_DROP_CONFIDENCE]
    if len(clear_drops) < max(MIN_DROPS_IN_EMULSION, len(diameters) / 2):
        return False
    return (
        len(clear_drops) > MAX_SATELLITES_PER_DROP * large_count
        or (clear_drops >= MIN_RESOLVED_PX).sum() > MAX_RESOLVED_SATELLITES_PER_DROP * large_count
    )


def _is_narrow(diameters: np.ndarray) -> bool:
    lower, upper = np.quantile(diameters, [0.25, 0.75])
    return bool(upper <= MAX_QUARTILE_RATIO * lower)


def _volume_median(diameters: np.ndarray) -> float:
    """Return Dv50, the diameter below which half of the volume lies."""
    return float(np.quantile(diameters, 0.5, weights=diameters**3, method="inverted_cdf"))
