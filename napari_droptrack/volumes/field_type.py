"""What a field's values are: told from them where that is plain, and otherwise asked."""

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
FULL = 0.1  # the least share of a phase's cells that are pure
EVEN = 0.4  # a share of the volume from which either phase could be the drops
NOISE = 1.0  # cells, over which an intensity is smoothed
SHARP = 1.3  # cells: the width of an interface that only cuts cells
_WIDE = (
    ". Its interface is wide, so these sums exceed the volumes within the half-way level; for "
    "those, set threshold"
)
_ASK = "set holds to fraction, level-set, labels or intensity"


class FieldType(NamedTuple):
    holds: str
    outside: float = 0  # the value of the continuous phase, and that of the drops;
    inside: float = 1  # for a level set or an intensity, the edge lies half-way between
    adapts: bool = False  # whether each drop of an intensity finds its own edge
    is_diffuse: bool = False

    def __str__(self) -> str:
        edge = (self.inside + self.outside) / 2
        side = "above" if self.inside > self.outside else "below"
        return {
            FRACTION: f"a volume fraction that is {self.inside:g} within drops"
            + _WIDE * self.is_diffuse,
            LEVEL_SET: f"a level set, with drops {side} zero",
            LABELS: "labels",
            INTENSITY: f"an intensity, with drops {side} "
            + ("the background" if self.adapts else f"{edge:.4g}"),
        }[self.holds]


def field_type_of(
    values: np.ndarray,
    limits: tuple[float, float],
    settings: VolumeSettings,
    sizes: np.ndarray | None = None,
) -> FieldType:
    """From a time that shows both phases. `sizes` are those of a mesh's cells."""
    low, high = limits
    step = values.size // SAMPLE | 1
    sample = values.ravel()[::step].astype(float)
    holds = INTENSITY if settings.threshold is not None else settings.holds
    holds = _guess(values, sample, low, high) if holds == "auto" else holds
    if holds == LABELS:
        return FieldType(LABELS, outside=-1 if low == -1 else 0)
    if holds == FRACTION:
        low, high = _pure_values(values.dtype, sample, low, high)
    elif holds == LEVEL_SET:
        low, high = -1, 1
    else:
        edge = _half_way(values) if settings.threshold is None else settings.threshold
        low, high = edge - 1, edge + 1
    middle = (low + high) / 2
    share = float(np.average(sample > middle, weights=None if sizes is None else sizes[::step]))
    is_high = share < 0.5 if settings.phase == "auto" else settings.phase == "high"
    if settings.phase == "auto" and (
        EVEN < share < 1 - EVEN or _surrounds(values, middle, is_high)
    ):
        raise InputError(
            f"its high values fill {share:.0%} of it, and either phase could be the drops; "
            "set phase to high or low"
        )
    adapts = holds == INTENSITY and settings.threshold is None and abs(share - (not is_high)) < 0.5
    is_diffuse = holds == FRACTION and _width(values, low, high) > 2 * SHARP
    return FieldType(holds, *((low, high) if is_high else (high, low)), adapts, is_diffuse)


def _surrounds(values: np.ndarray, middle: float, is_high: bool) -> bool:
    """Whether this phase is one body from side to side, and the other is in more pieces."""
    if values.ndim < 3:
        return False
    sides = [(values.take(end, axis) > middle) == is_high for axis in range(3) for end in (0, -1)]
    if sum(side.mean() > 0.05 for side in sides) < 4:
        return False
    own = (values > middle) == is_high
    return ndimage.label(own, np.ones((3, 3, 3)))[1] < ndimage.label(~own)[1]


def _width(values: np.ndarray, low: float, high: float) -> float:
    """Of the interface, in cells. That of a mesh is not known."""
    if values.ndim < 3 or min(values.shape) < 2:
        return 0
    step = max(values.size // SAMPLE, 1)
    planes = np.arange(step // 2 % (len(values) - 1), len(values) - 1, step)
    own, above = (
        np.clip((values[planes + n].astype(np.float32) - low) / (high - low), 0, 1) for n in (0, 1)
    )
    slopes = np.sqrt((above - own) ** 2 + np.sum(np.square(np.gradient(own, axis=(1, 2))), axis=0))
    return float(6 * (own * (1 - own)).sum() / max(slopes.sum(), 1e-9))


def _guess(values: np.ndarray, sample: np.ndarray, low: float, high: float) -> str:
    margin = PURE * (high - low)
    pure = (sample <= low + margin) | (sample >= high - margin)
    is_whole = values.dtype.kind in "biu" or all(
        (own == own.round()).all() for own in (sample, values)
    )
    if is_whole and low in (0, -1, high):
        between = (values > low) & (values < high)
        if not between.any() or _are_patches(values, between):
            return LABELS
        if high - low < 1 / PURE:
            raise InputError(f"its whole numbers up to {high:g} could be several things; {_ASK}")
    is_flat = pure.mean() > MOSTLY
    if low < -margin and high > margin:
        if is_flat and abs(low + high) < 2 * margin:  # as a phase field or a banded level set is
            return FRACTION if 0 < _width(values, low, high) < SHARP else LEVEL_SET
        return INTENSITY if _is_noisy(values, low, high) else LEVEL_SET
    if is_flat and any(_has_plateaus(own, low, high) for own in (sample, values)):
        return FRACTION
    if _is_noisy(values, low, high):
        return INTENSITY
    if is_flat and low > -PURE and high < 1 + PURE:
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


def _has_plateaus(values: np.ndarray, low: float, high: float) -> bool:
    """Whether the lesser phase, too, has many cells at its own end of the range."""
    margin = PURE * (high - low)
    upper = np.count_nonzero(values > (low + high) / 2)
    tops, bottoms = (
        np.count_nonzero(values >= high - margin),
        np.count_nonzero(values <= low + margin),
    )
    return bool(tops > FULL * upper and bottoms > FULL * (values.size - upper))


def _is_noisy(values: np.ndarray, low: float, high: float) -> bool:
    """A camera's noise turns at every other cell, if only within drops on a cleared background."""
    if values.ndim < 3:
        return False
    planes = np.argsort([plane.sum(dtype=np.float32) for plane in values[:, ::2, ::2]])
    own = values[planes[[0, len(planes) // 2, -1]]].astype(np.float32)
    steps = np.diff(own)
    turns = steps[..., 1:] * steps[..., :-1] < -((PURE * (high - low) / 4) ** 2)
    upper = own[..., 1:-1] > low + (high - low) / 4
    return bool(
        turns.size and (turns.mean() > 0.25 or turns[upper].sum() > 0.35 * upper.sum() + 10)
    )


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
