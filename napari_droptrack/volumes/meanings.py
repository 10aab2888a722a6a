"""What a field's values are, and each cell's share of the drops' phase that follows from that."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage
from skimage.filters import threshold_otsu

from napari_droptrack.support.errors import InputError
from napari_droptrack.volumes.settings import VolumeSettings

FRACTION, LEVEL_SET, LABELS, INTENSITY = "fraction", "level-set", "labels", "intensity"
SAMPLE = 300_000  # cells
PURE = 0.02  # of the range: so near its end, a cell is of one phase
MOSTLY = 0.5
EVEN = 0.4  # a share of the volume from which either phase could be the drops
NOISE = 1.0  # cells, over which an intensity is smoothed
_ASK = "set holds to fraction, level-set, labels or intensity"


class Meaning(NamedTuple):
    holds: str
    outside: float = 0  # the value of the continuous phase, and that of the drops;
    inside: float = 1  # for a level set or an intensity, the edge lies half-way between

    def __str__(self) -> str:
        edge = (self.inside + self.outside) / 2
        side = "above" if self.inside > self.outside else "below"
        return {
            FRACTION: f"a volume fraction that is {self.inside:g} within drops",
            LEVEL_SET: f"a level set, with drops {side} zero",
            LABELS: "labels",
            INTENSITY: f"an intensity, with drops {side} {edge:.4g}",
        }[self.holds]


def meaning_of(
    values: np.ndarray,
    limits: tuple[float, float],
    settings: VolumeSettings,
    sizes: np.ndarray | None = None,
) -> Meaning:
    """From a time that shows both phases. `sizes` are those of a mesh's cells."""
    low, high = limits
    step = values.size // SAMPLE | 1
    sample = values.ravel()[::step].astype(float)
    holds = INTENSITY if settings.threshold is not None else settings.holds
    holds = _guess(values, sample, low, high) if holds == "auto" else holds
    if holds == LABELS:
        return Meaning(LABELS)
    if holds == FRACTION:
        low, high = _pure_values(values.dtype, sample, low, high)
    elif holds == LEVEL_SET:
        low, high = -1, 1
    else:
        edge = _half_way(values) if settings.threshold is None else settings.threshold
        low, high = edge - 1, edge + 1
    share = np.average(sample > (low + high) / 2, weights=None if sizes is None else sizes[::step])
    if settings.phase == "auto" and EVEN < share < 1 - EVEN:
        raise InputError(
            f"its high values fill {share:.0%} of it, so either phase could be the drops; "
            "set phase to high or low"
        )
    is_high = share < 0.5 if settings.phase == "auto" else settings.phase == "high"
    return Meaning(holds, low, high) if is_high else Meaning(holds, high, low)


def _guess(values: np.ndarray, sample: np.ndarray, low: float, high: float) -> str:
    margin = PURE * (high - low)
    pure = (sample <= low + margin) | (sample >= high - margin)
    is_whole = values.dtype.kind in "biu" or all(
        (own == own.round()).all() for own in (sample, values)
    )
    if is_whole and low >= 0 and (low == 0 or low == high):
        between = (values > 0) & (values < high)
        if not between.any() or _are_patches(values, between):
            return LABELS
        if high < 1 / PURE:
            raise InputError(
                f"its whole numbers from 0 to {high:g} could be several things; {_ASK}"
            )
    if low > -PURE and high < 1 + PURE and pure.mean() > MOSTLY:
        return FRACTION
    if low < -margin and high > margin:
        # A phase field is flat on both sides, and a level set on at most one.
        is_flat = pure.mean() > MOSTLY and abs(low + high) < 2 * margin
        return FRACTION if is_flat else LEVEL_SET if _is_smooth(values) else INTENSITY
    if values.ndim == 3 and not _is_smooth(values) and np.mean(sample == low) < MOSTLY:
        return INTENSITY
    if pure.mean() > MOSTLY:
        return FRACTION
    raise InputError(f"its values from {low:.4g} to {high:.4g} could be several things; {_ASK}")


def _are_patches(values: np.ndarray, between: np.ndarray) -> bool:
    """A label has its like beside it along every axis, and a partly filled cell has not."""
    cells = np.array(np.nonzero(between))
    cells = cells[:, :: cells.shape[1] // 100_000 + 1]
    alike = np.ones(cells.shape[1], bool)
    for axis, step in enumerate(np.eye(values.ndim, dtype=int)[..., None]):
        beside = (np.abs(cells + step * way) for way in (1, -1))
        same = [values[*own % np.array(values.shape)[:, None]] == values[*cells] for own in beside]
        alike &= np.any(same, axis=0) | (values.shape[axis] == 1)
    return bool(alike.mean() > MOSTLY)


def _is_smooth(values: np.ndarray) -> bool:
    """A camera's noise turns at every other cell."""
    if values.ndim < 3:
        return True
    steps = np.diff(values[:: len(values) // 8 + 1].astype(float))
    return bool(np.mean(steps[..., 1:] * steps[..., :-1] < 0) < 0.25)


def _pure_values(
    dtype: np.dtype, sample: np.ndarray, low: float, high: float
) -> tuple[float, float]:
    """Small drops may fill no cell, so the usual ranges are preferred to the field's own."""
    for start, end in ((0, 1), (-1, 1), (0, 100), (0, 255), (0, 65535)):
        margin = PURE * (end - start)
        reaches = high > (0 if end == 1 else end - margin) and low < start + (end - start) / 2
        if reaches and start - 2 * margin <= low and high <= end + 2 * margin:
            return start, end
    if dtype == np.uint8 and low == 0:
        return 0, 255
    return (low, high) if high > low else (0, high or 1)


def _half_way(values: np.ndarray) -> float:
    smooth = ndimage.gaussian_filter(values.astype(np.float32), NOISE).ravel()[
        :: values.size // SAMPLE | 1
    ]
    upper = smooth > threshold_otsu(smooth)
    if upper.all() or not upper.any():
        return float(smooth.max() + 1)
    # Much of a small drop is its blurred edge, so its level is an outer quantile.
    quantiles = (0.5, 0.85) if upper.mean() < 0.5 else (0.15, 0.5)
    return (
        float(np.quantile(smooth[~upper], quantiles[0]) + np.quantile(smooth[upper], quantiles[1]))
        / 2
    )


def fractions(values: np.ndarray, meaning: Meaning, slopes: np.ndarray | None = None) -> np.ndarray:
    """On a mesh, `slopes` are the changes of the value across each cell."""
    if meaning == Meaning(FRACTION, 0, 1):
        return values.astype(np.float32, copy=False).clip(0, 1)
    if meaning.holds == FRACTION:
        scaled = np.subtract(values, meaning.outside, dtype=np.float32, casting="unsafe")
        scaled /= meaning.inside - meaning.outside
        return scaled.clip(0, 1, out=scaled)
    # The edge is at zero from here on, which keeps the digits of a level set in metres.
    sign = np.float32(np.sign(meaning.inside - meaning.outside))
    level = sign * (values - (meaning.inside + meaning.outside) / 2).astype(np.float32)
    if slopes is not None:
        return np.clip(0.5 + level / np.maximum(slopes, 1e-30), 0, 1)
    level = ndimage.gaussian_filter(level, NOISE / 2) if meaning.holds == INTENSITY else level
    return _cut_cells(level)


def _cut_cells(level: np.ndarray) -> np.ndarray:
    """The share of each cell that is above zero, from the level's slope and curvature."""
    share = (level > 0).astype(np.float32)
    inside = level > 0
    cells = np.array(
        np.nonzero(ndimage.maximum_filter(inside, 3) & ~ndimage.minimum_filter(inside, 3))
    )
    own = level[*cells].astype(float)
    mean, slope = own.copy(), np.zeros(len(own))
    for axis, step in enumerate(np.eye(3, dtype=int)[..., None]):
        last = np.array(level.shape)[:, None] - 1
        ahead, behind = np.minimum(cells + step, last), np.maximum(cells - step, 0)
        apart = ahead[axis] - behind[axis]
        slope += ((level[*ahead] - level[*behind].astype(float)) / np.maximum(apart, 1)) ** 2
        mean += (apart == 2) * (level[*ahead] + level[*behind] - 2 * own) / 24
    share[*cells] = np.clip(0.5 + mean / np.maximum(np.sqrt(slope), 1e-300), 0, 1)
    return share
