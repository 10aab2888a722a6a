"""Describe how a droplet's signal rises, with no model of the reaction.

The time at which it reaches a level is its start plus all the time that it spends below that level,
which noise hardly moves. A rise's width is the time from a quarter to three quarters of the way up.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage

MIN_SAMPLES_FOR_ENDS = 4  # in a shorter curve, one picture may well hold the whole rise
QUARTILES = np.array([0.25, 0.5, 0.75])
SETTLING_WIDTHS = 1.0  # so long after three quarters, a logistic curve is within 4% of its plateau

Curve = tuple[np.ndarray, np.ndarray]  # its times and signals


class Rise(NamedTuple):
    onset: float  # when it is half-way up
    rate: float  # the mean slope between a quarter and three quarters
    baseline: float  # NaN if it was rising from the first
    plateau: float  # NaN if it was still rising at the last


def despiked(signal: np.ndarray) -> np.ndarray:
    """The running median of three, which leaves out what shows in one picture only.

    By Tukey's end-point rule, an end may go no further than the trend beside it suggests.
    """
    smooth = ndimage.median_filter(signal, 3, mode="nearest")
    if len(signal) > MIN_SAMPLES_FOR_ENDS:
        for end, beside, further in ((0, 1, 2), (-1, -2, -3)):
            trend = 3 * smooth[beside] - 2 * smooth[further]
            smooth[end] = sorted([signal[end], smooth[beside], trend])[1]
    return smooth


def rises(curves: Sequence[Curve]) -> list[Rise]:
    """Describe each curve. One that is cut off in its rise is taken to span what the others do."""
    first = [_rise(*curve) for curve in curves]
    baselines, plateaus = (np.array([rise[end] for rise in first]) for end in (2, 3))
    baseline, plateau = (
        np.nanmedian(ends) if np.isfinite(ends).any() else np.nan for ends in (baselines, plateaus)
    )
    described = []
    for curve, rise in zip(curves, first, strict=True):
        if np.isnan(rise.baseline) or np.isnan(rise.plateau):
            low = baseline if np.isnan(rise.baseline) else np.nan
            high = plateau if np.isnan(rise.plateau) else np.nan
            onset, rate, *_ = _rise(*curve, low, high)
            rise = rise._replace(onset=onset, rate=rate)
        described.append(rise)
    return described


def _rise(times: np.ndarray, signal: np.ndarray, low: float = np.nan, high: float = np.nan) -> Rise:
    """The rise of one curve, from `low` to `high` if those lie beyond its own range."""
    smooth = despiked(signal)
    peak = int(smooth.argmax())
    own_low, own_high = smooth[: peak + 1].min(), smooth[peak]
    if own_high <= own_low:
        return Rise(np.nan, np.nan, np.nan, np.nan)

    def reached(low: float, high: float) -> np.ndarray:
        return _times_reached(times[: peak + 1], smooth[: peak + 1], low + QUARTILES * (high - low))

    # The extremes are those of the noise too, so the two ends are the medians of the flat parts.
    start, _, end = reached(own_low, own_high)
    settling = SETTLING_WIDTHS * (end - start)
    before = smooth[times <= start - settling]
    after = signal[(times >= end + settling) & (smooth > (own_low + 3 * own_high) / 4)]
    baseline, plateau = (
        float(np.median(flat)) if len(flat) else np.nan for flat in (before, after)
    )
    low = baseline if len(before) else np.fmin(low, own_low)
    high = plateau if len(after) else np.fmax(high, own_high)
    # Only the part of the rise that was seen can be timed.
    heights = (low + QUARTILES * (high - low)).clip(own_low, own_high)
    start, middle, end = _times_reached(times[: peak + 1], smooth[: peak + 1], heights)
    rate = (heights[2] - heights[0]) / (end - start) if end > start else np.nan
    return Rise(
        middle if own_low < (low + high) / 2 < own_high else np.nan, rate, baseline, plateau
    )


def _times_reached(times: np.ndarray, signal: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """When a signal reaches each height. It is taken to run straight between its samples."""
    lower, upper = np.minimum(signal[:-1], signal[1:]), np.maximum(signal[:-1], signal[1:])
    span = np.maximum(upper - lower, 1e-12)
    share_below = (heights[:, None] - lower).clip(0, span) / span
    return times[0] + share_below @ np.diff(times)
