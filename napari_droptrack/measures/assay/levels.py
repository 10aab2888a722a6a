"""Find the levels at which droplets' signals gather, and put the cut above the lowest.

The lowest level is that of the negatives. There may be several above it, "rain" between them, and
outliers beyond. Each level is found by sigma clipping about a mode, so none disturbs another.
"""

from bisect import bisect
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

MAD_TO_SIGMA = 1.4826  # A normal distribution's standard over its median absolute deviation.
HALF_NORMAL_MAD = 0.4  # That deviation of one half of it, in standard deviations of the whole.
MODE_SHARE = 0.2  # The mode is in the shortest range that holds this share of the signals.
MODE_SIZES = (3, 20)  # Of few signals it holds a third, within these numbers.
STALLED_SHARE = 0.25  # If so many more lie just beyond a level, clipping has stalled within it.
CLIP_SIGMAS = 3.0
CLIPPING_ROUNDS = 30
MIN_SPREAD_BELOW = 0.25  # A level has at least this share of the spread of the one above.
MAX_DEPTH = 5  # What lies beside a level is searched in turn, so many times over.
REACH_SIGMAS = 4.0  # Nearly all of a level's droplets are this near it.

# Whether two levels are distinct. The gap is the distance between their medians.
MIN_SEPARATION = 2.0  # The gap is at least this many times the sum of their spreads.
MIN_GAP_OF_BROAD_SIGMAS = 16.0  # Or it is this many of the lower one's, however broad the upper.
MIN_SIGNAL_RATIO = 1.25
MIN_SPREAD_GAPS = 0.01  # This is added to a spread, which would be zero for equal signals.
CUT_RANGE_GAPS = (0.25, 0.75)  # The boundary lies between these distances above the lower one.
VALLEY_REACH_GAPS = 0.1  # The histogram's valley is looked for this near the boundary.
MAX_VALLEY_SHARE = 0.3  # A valley is less dense than this share of the lower peak.
PEAK_WIDTH_SIGMAS, MIN_PEAK_GAPS = 2.5, 0.08  # A peak is so wide, but no wider than a valley.

MIN_NEGATIVES = 3
MAX_DARKNESS = (
    0.2  # A few droplets further below the background, as a share of the top, are faulty.
)
MIN_SHARE_OF_NEGATIVES = 0.025  # Fewer, below two other levels, are taken for droplets without dye.
MIN_SHARE_OF_POSITIVE_LEVEL = 0.12  # Of those above the negatives. Fewer are rain or outliers.
# A level under this share of the height of another, with so many droplets, is that one's glare.
MAX_HEIGHT_OF_GLARE, MIN_PLAIN = 0.12, 6
MIN_RATIO_OF_OUTLIER = 1.5


class Level(NamedTuple):
    median: float
    spread: float  # A robust standard deviation.
    size: int  # Its number of droplets.


class Split(NamedTuple):
    """A division of droplets into negative and positive."""

    cut: float  # A higher signal is positive.
    negative: Level
    positives: list[Level]  # From the lowest up.
    dimmer: int  # So many lie in levels below the negatives', and count as negative.

    @property
    def gap(self) -> float:
        return self.positives[0].median - self.negative.median

    def is_rain(self, signal: np.ndarray) -> np.ndarray:
        """Whether each signal is clear of the negatives, yet nearer to them than to positives."""
        spread, _ = _spreads(self.negative, self.positives[0])
        height = signal - self.negative.median
        return (height > REACH_SIGMAS * spread) & (height < self.gap / 2)

    def is_outlier(self, signal: np.ndarray) -> np.ndarray:
        """Whether each signal is far above the highest level, as that of a grain of dust may be."""
        top = self.positives[-1]
        return signal > max(
            MIN_RATIO_OF_OUTLIER * top.median, top.median + 2 * REACH_SIGMAS * top.spread
        )


def split(signal: np.ndarray) -> Split | None:
    """Divide signals into negative and positive, or return None if they show only one level."""
    ordered = np.sort(signal)
    found = levels(ordered)
    dimmer = 0
    while len(found) > 1 and not _may_be_negative(found, len(ordered)):
        dimmer += found.pop(0).size
    if len(found) < 2:
        return None
    negative, *above = found
    least = MIN_SHARE_OF_POSITIVE_LEVEL * sum(level.size for level in above)
    positives = [level for level in above if level.size >= least] or above
    heights = [level.median - negative.median for level in positives]
    plain = [
        height for height, level in zip(heights, positives, strict=True) if level.size >= MIN_PLAIN
    ]
    least = MAX_HEIGHT_OF_GLARE * max(plain, default=0)
    positives = [level for level in positives if level.median - negative.median >= least]
    return Split(_cut(ordered, negative, positives[0]), negative, positives, dimmer)


def levels(ordered: np.ndarray) -> list[Level]:
    """The distinct levels of sorted signals, from the lowest up."""
    found = _distinct(ordered, _clusters(ordered, noise_of(ordered), MAX_DEPTH))
    # Clipping may stall within a level of few signals, so each is measured again on all near it.
    boundaries = [_boundary(low, high) for low, high in pairwise(found)]
    parts = np.split(ordered, np.searchsorted(ordered, boundaries))
    pairs = zip(found, parts, strict=False)
    return _distinct(ordered, (_measured_again(level, part) for level, part in pairs))


def noise_of(signal: np.ndarray) -> float:
    """The spread of droplets without any dye, from those that chance puts below the background."""
    below = signal[signal < 0]
    if len(below) < MIN_NEGATIVES:
        return 0.0
    deviation = np.median(np.abs(below - np.median(below)))
    return float(deviation / HALF_NORMAL_MAD)


def _distinct(ordered: np.ndarray, candidates: Iterable[Level]) -> list[Level]:
    kept: list[Level] = []
    for level in sorted(candidates, key=lambda level: -level.size):
        place = bisect(kept, level)
        beside = sorted([*kept[max(place - 1, 0) : place + 1], level])
        if all(_are_distinct(ordered, low, high) for low, high in pairwise(beside)):
            kept.insert(place, level)
    return kept


def _measured_again(level: Level, part: np.ndarray) -> Level:
    if len(part) == 0:
        return level
    median = float(np.median(part))
    spread = max(MAD_TO_SIGMA * float(np.median(np.abs(part - median))), level.spread / 2)
    size = np.count_nonzero(np.abs(part - median) <= CLIP_SIGMAS * spread)
    is_same = abs(median - level.median) <= CLIP_SIGMAS * max(spread, level.spread)
    return Level(median, spread, int(size)) if is_same and size >= level.size else level


def _clusters(ordered: np.ndarray, min_spread: float, depth: int) -> Iterator[Level]:
    """Yield the densest cluster, and then those of what is left on either side of it."""
    if len(ordered) == 0 or depth == 0:
        return
    least = np.clip(len(ordered) // 3, *MODE_SIZES)
    size = min(max(round(MODE_SHARE * len(ordered)), int(least)), len(ordered))
    start = int(np.argmin(ordered[size - 1 :] - ordered[: len(ordered) - size + 1]))
    level, start, stop = _clipped(ordered, start, start + size, min_spread)
    yield level
    spread_below = max(MIN_SPREAD_BELOW * level.spread, noise_of(ordered))
    # Noise grows with the signal. So a few signals that lie close together by chance are no peak.
    yield from _clusters(ordered[:start], spread_below, depth - 1)
    yield from _clusters(ordered[stop:], level.spread, depth - 1)


def _clipped(
    ordered: np.ndarray, start: int, stop: int, min_spread: float
) -> tuple[Level, int, int]:
    """Sigma clipping from a range of the sorted signals. Returns the level and its own range."""
    for _ in range(CLIPPING_ROUNDS):
        median = float(np.median(ordered[start:stop]))
        deviation = float(np.median(np.abs(ordered[start:stop] - median)))
        spread = max(MAD_TO_SIGMA * deviation, min_spread)
        reach = CLIP_SIGMAS * spread + 1e-9 * abs(median)  # with room for rounding
        before = start, stop
        start = int(np.searchsorted(ordered, median - reach, "left"))
        stop = int(np.searchsorted(ordered, median + reach, "right"))
        if (start, stop) == before:
            wider = np.searchsorted(ordered, [median - 2 * reach, median + 2 * reach], "right")
            on_each_side = min(start - wider[0], wider[1] - stop)
            if on_each_side < STALLED_SHARE / 2 * (stop - start):
                break
            start, stop = wider
    return Level(median, spread, stop - start), start, stop


def _spreads(low: Level, high: Level) -> tuple[float, float]:
    least = MIN_SPREAD_GAPS * (high.median - low.median)
    return low.spread + least, high.spread + least


def _boundary(low: Level, high: Level) -> float:
    """The signal that is about equally many of their spreads from two levels."""
    below, above = _spreads(low, high)
    share = np.clip(below / (below + above), *CUT_RANGE_GAPS)
    return float(low.median + share * (high.median - low.median))


def _are_distinct(ordered: np.ndarray, low: Level, high: Level) -> bool:
    gap = high.median - low.median
    if gap <= 0 or high.median <= MIN_SIGNAL_RATIO * low.median:
        return False
    if gap > MIN_GAP_OF_BROAD_SIGMAS * low.spread and low.size > high.size:
        return True
    # The tail of one broad level can pass for another, but leaves no valley between them.
    valley = _boundary(low, high) + VALLEY_REACH_GAPS * gap * np.array([-1, 1])
    in_valley = np.diff(np.searchsorted(ordered, valley)).item()
    narrowest = MIN_PEAK_GAPS * gap
    peak = min(
        one.size / np.clip(PEAK_WIDTH_SIGMAS * one.spread, narrowest, np.ptp(valley))
        for one in (low, high)
    )
    has_valley = in_valley / np.ptp(valley) < MAX_VALLEY_SHARE * peak
    return has_valley and gap > MIN_SEPARATION * sum(_spreads(low, high))


def _may_be_negative(found: list[Level], count: int) -> bool:
    """Whether the lowest level may be that of the negatives, and not of a few faulty droplets."""
    lowest, following, *others = found
    is_few = lowest.size < MIN_SHARE_OF_NEGATIVES * count
    are_two_above = any(level.size > lowest.size for level in others)
    is_dark = lowest.median < -MAX_DARKNESS * max(found[-1].median, 0)
    is_tiny = lowest.size < min(MIN_NEGATIVES, following.size)
    return not (is_tiny or (is_few and (is_dark or are_two_above)))


def _cut(ordered: np.ndarray, negative: Level, positive: Level) -> float:
    """The boundary, moved down through any rain as far as the negatives' own tail.

    Rain is mostly positives that started late. It is taken to be as dense everywhere as it is in
    the middle of the gap. Where the signals are over twice as dense, most are of negatives.
    """
    boundary = _boundary(negative, positive)
    least = MIN_SPREAD_GAPS * (positive.median - negative.median)
    low = negative.median + REACH_SIGMAS * max(negative.spread, least)
    high = positive.median - REACH_SIGMAS * max(positive.spread, least)
    if high <= boundary or boundary <= low:
        return boundary
    density = np.diff(np.searchsorted(ordered, [boundary, high])).item() / (high - boundary)
    between = ordered[(ordered > low) & (ordered <= boundary)]
    ends = np.array([boundary, *between[::-1], low])
    cuts = np.append(boundary, (ends[1:-1] + ends[2:]) / 2)  # The nth has n more signals above it.
    gains = 2 * density * (boundary - cuts) - np.arange(len(cuts))
    return float(cuts[gains.argmax()])
