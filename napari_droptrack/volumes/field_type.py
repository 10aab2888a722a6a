"""Tell from a field's values whether they are a fraction, a level set, labels or an intensity.

The two phases are the drops and the continuous fluid around them. A pure cell holds only one.
Where the values do not show their type, or which phase is the drops, an `InputError` asks the user.
"""

from typing import NamedTuple

import numpy as np
from scipy import ndimage
from skimage.filters import threshold_otsu

from napari_droptrack.support.errors import InputError
from napari_droptrack.volumes.settings import VolumeSettings

FRACTION, LEVEL_SET, LABELS, INTENSITY = "fraction", "level-set", "labels", "intensity"
USUAL_RANGES = ((0, 1), (-1, 1), (0, 100), (0, 255), (0, 65535))  # A fraction usually spans one.

SAMPLE_CELLS = 300_000  # The type of a larger field is judged on about this many cells.
PURE_MARGIN = 0.02  # A cell within this share of the range from either end holds one phase alone.
MIN_PURE_SHARE = 0.1  # A phase forms a plateau if at least this share of its cells are pure.
MIN_PLATEAU_CELLS = 8  # Fewer cells may share the highest value by chance.
MAX_PATCH_CELLS = 100_000  # Labels are told from a fraction on at most this many cells.
MIN_SHARE_OF_SIDE = 0.05  # A phase touches a side of the box if it covers this share of it.
MIN_SIDES_TOUCHED = 4  # The continuous phase touches at least this many of the six sides.
MAX_DISPERSED_SHARE = 0.4  # If both phases fill more than this, either could be the drops.
MIN_CONVEX_EXCESS = 0.1  # The drops of a stack bulge at this much over half of their edge.
SMOOTHING_CELLS = 1.0  # The sigma of the Gaussian that takes the noise out of an intensity.
MAX_SHARP_WIDTH_CELLS = 1.3  # `_interface_width` is below this for a sharp interface.
MIN_DIFFUSE_WIDTH_CELLS = 2.6  # `_interface_width` is above this for a diffuse interface.

# Noise makes values zigzag: rise and then fall, or fall and then rise, from cell to cell.
MIN_ZIGZAG_STEP = PURE_MARGIN / 4  # A step counts from about this share of the range.
MIN_ZIGZAG_SHARE = 0.25  # A field is noisy if this share of all its cells zigzag.
MIN_ZIGZAG_SHARE_IN_DROPS = 0.35  # A field is also noisy if this share of its bright cells zigzag.
SPARE_ZIGZAGS = 10  # This many more are allowed in bright cells, for the peaks of tiny drops.

_WIDE_INTERFACE = (
    ". Its interface is wide, so these sums exceed the volumes within the half-way level; for "
    "those, set threshold"
)
_ASK = "set holds to fraction, level-set, labels or intensity"


class FieldType(NamedTuple):
    """How to read a field's values.

    The edge of a level set or an intensity lies half-way between `outside` and `inside`.
    """

    holds: str  # FRACTION, LEVEL_SET, LABELS or INTENSITY.
    outside: float = 0  # The value in the continuous phase.
    inside: float = 1  # The value in the drops.
    adapts: bool = False  # Whether each drop of an intensity gets a threshold of its own.
    is_diffuse: bool = False  # Whether a fraction's interface is several cells wide.

    def __str__(self) -> str:
        side = "above" if self.inside > self.outside else "below"
        if self.holds == FRACTION:
            caution = _WIDE_INTERFACE if self.is_diffuse else ""
            return f"a volume fraction that is {self.inside:g} within drops{caution}"
        if self.holds == LEVEL_SET:
            return f"a level set, with drops {side} zero"
        if self.holds == INTENSITY:
            edge = "the background" if self.adapts else f"{(self.inside + self.outside) / 2:.4g}"
            return f"an intensity, with drops {side} {edge}"
        return (
            "labels" if self.inside > self.outside else f"a mask that is {self.inside:g} in drops"
        )


def infer_field_type(
    values: np.ndarray, settings: VolumeSettings, cell_volumes: np.ndarray | None = None
) -> FieldType:
    """Decide how to read a field, from its values at a time step that shows both phases.

    `values` is (Z, Y, X) for a grid. For a mesh it is flat, and `cell_volumes` is given too.
    """
    low, high = float(values.min()), float(values.max())
    stride = values.size // SAMPLE_CELLS
    if stride % 2 == 0:  # An even stride could sample only a few columns.
        stride += 1
    sample = values.ravel()[::stride].astype(float)
    holds = INTENSITY if settings.threshold is not None else settings.holds
    if holds == "auto":
        holds = _guess_type(values, sample, low, high)
    # A bare mask, as a solver starts from, has two phases like any fraction.
    has_phases = settings.holds == "auto" or settings.phase != "auto"
    if holds == LABELS and not (has_phases and ((values == low) | (values == high)).all()):
        return FieldType(LABELS, outside=-1 if low == -1 else 0)

    # From here on, `low` and `high` stand for the two phases. For a level set or an intensity they
    # are any two values with the edge half-way between them.
    if holds == LABELS:
        low, high = (low, high) if low < high else (0, high) if high > 0 else (low, low + 1)
    elif holds == FRACTION:
        low, high = _range_of_fraction(values, low, high)
    elif holds == LEVEL_SET:
        low, high = -1, 1
    else:
        edge = _half_way_intensity(values) if settings.threshold is None else settings.threshold
        low, high = edge - 1, edge + 1
    middle = (low + high) / 2
    weights = None if cell_volumes is None else cell_volumes[::stride]
    high_share = float(np.average(sample > middle, weights=weights))

    if settings.phase == "auto":
        drops_are_high = high_share < 0.5
        is_even = MAX_DISPERSED_SHARE < high_share < 1 - MAX_DISPERSED_SHARE
        convex_share = _convex_share(values, middle) if holds == INTENSITY else 0.5
        if abs(convex_share - 0.5) > MIN_CONVEX_EXCESS:  # Packed drops may well be the larger part.
            drops_are_high = convex_share > 0.5
        elif (
            is_even
            or (holds == INTENSITY and not drops_are_high)
            or _is_continuous(values, middle, drops_are_high)
        ):
            raise InputError(
                f"its high values fill {high_share:.0%} of it, and either phase could be the "
                "drops; set phase to high or low"
            )
    else:
        drops_are_high = settings.phase == "high"

    adapts = holds == INTENSITY and settings.threshold is None
    is_diffuse = holds == FRACTION and _interface_width(values, low, high) > MIN_DIFFUSE_WIDTH_CELLS
    outside, inside = (low, high) if drops_are_high else (high, low)
    return FieldType(holds, outside, inside, adapts, is_diffuse)


def _convex_share(values: np.ndarray, middle: float) -> float:
    """Return the share of the edge, in some planes, at which the high values bulge outward."""
    if values.ndim < 3 or min(values.shape[1:]) < 3:
        return 0.5
    planes = values[:: values.size // (4 * SAMPLE_CELLS) + 1].astype(np.float32)
    smooth = ndimage.gaussian_filter(planes, SMOOTHING_CELLS, axes=(1, 2))
    slopes = np.gradient(smooth, axis=(1, 2))
    sizes = np.hypot(*slopes).clip(1e-30)
    divergence = np.gradient(slopes[0] / sizes, axis=1) + np.gradient(slopes[1] / sizes, axis=2)
    at_edge = ndimage.morphological_gradient((smooth > middle).view(np.uint8), (1, 3, 3)) > 0
    return (
        float(np.average(divergence[at_edge] < 0, weights=sizes[at_edge])) if at_edge.any() else 0.5
    )


def _is_continuous(values: np.ndarray, middle: float, is_high: bool) -> bool:
    """Tell whether a phase touches most sides of the box, and is in fewer pieces than the other."""
    if values.ndim < 3:
        return False
    sides = [(values.take(end, axis) > middle) == is_high for axis in range(3) for end in (0, -1)]
    touched_sides = sum(side.mean() > MIN_SHARE_OF_SIDE for side in sides)
    if touched_sides < MIN_SIDES_TOUCHED:
        return False
    in_phase = (values > middle) == is_high
    _, pieces = ndimage.label(in_phase, np.ones((3, 3, 3)))
    _, other_pieces = ndimage.label(~in_phase)
    return pieces < other_pieces


def _interface_width(values: np.ndarray, low: float, high: float) -> float:
    """Return the interface's width in cells, or 0 if the values are a mesh or a single plane.

    It is 6 Σ f(1 − f) / Σ |∇f| for the fraction f, which is exact for a linear ramp.
    """
    if values.ndim < 3 or min(values.shape) < 2:
        return 0
    stride = max(values.size // SAMPLE_CELLS, 1)
    pair_count = len(values) - 1  # Each sampled plane is paired with the one above it.
    first_plane = (stride // 2) % pair_count
    planes = np.arange(first_plane, pair_count, stride)
    plane_pairs = values[[planes, planes + 1]].astype(np.float32)
    fraction, above = np.clip((plane_pairs - low) / (high - low), 0, 1)
    in_plane = np.sum(np.square(np.gradient(fraction, axis=(1, 2))), axis=0)
    slopes = np.sqrt((above - fraction) ** 2 + in_plane)
    return float(6 * (fraction * (1 - fraction)).sum() / max(slopes.sum(), 1e-9))


def _guess_type(values: np.ndarray, sample: np.ndarray, low: float, high: float) -> str:
    """Return what the values are, or raise an error that asks."""
    # Here and below the sample is tried first, since it usually settles the question.
    starts_as_labels_do = low in (0, -1) or low == high
    if starts_as_labels_do and _are_whole(sample) and _are_whole(values):
        between = (values > low) & (values < high)
        if not between.any() or _form_patches(values, between):
            return LABELS
        if high - low < 1 / PURE_MARGIN:  # There are too few levels to tell which cells are pure.
            raise InputError(f"its whole numbers up to {high:g} could be several things; {_ASK}")

    margin = PURE_MARGIN * (high - low)
    is_mostly_pure = np.mean((sample <= low + margin) | (sample >= high - margin)) > 0.5
    has_both_signs = low < -margin and high > margin
    if has_both_signs:
        is_symmetric = abs(low + high) < 2 * margin
        if is_mostly_pure and is_symmetric:  # A fraction from -1 to 1, or a clipped level set.
            is_sharp = 0 < _interface_width(values, low, high) < MAX_SHARP_WIDTH_CELLS
            return FRACTION if is_sharp else LEVEL_SET
        return INTENSITY if _is_noisy(values, low, high) else LEVEL_SET
    if is_mostly_pure and (_has_plateaus(sample, low, high) or _has_plateaus(values, low, high)):
        return FRACTION
    if _is_noisy(values, low, high):
        return INTENSITY
    if is_mostly_pure and low > -PURE_MARGIN and high < 1 + PURE_MARGIN:
        return FRACTION
    raise InputError(f"its values from {low:.4g} to {high:.4g} could be several things; {_ASK}")


def _are_whole(values: np.ndarray) -> bool:
    return values.dtype.kind in "biu" or bool((values == values.round()).all())


def _form_patches(values: np.ndarray, chosen: np.ndarray) -> bool:
    """Tell whether most chosen cells have a neighbour of equal value along every axis.

    That holds for the cells of a label, and not for the partly filled cells of a fraction.
    """
    cells = np.array(np.nonzero(chosen))
    stride = cells.shape[1] // MAX_PATCH_CELLS + 1
    cells = cells[:, ::stride]  # (ndim, n)
    last = np.array(values.shape)[:, None] - 1
    in_patch = np.ones(cells.shape[1], bool)
    for axis, step in enumerate(np.eye(values.ndim, dtype=int)[..., None]):
        if values.shape[axis] > 1:
            # At a wall, the one neighbour stands for both.
            ahead = np.where(cells + step > last, cells - step, cells + step)
            behind = np.where(cells - step < 0, cells + step, cells - step)
            in_patch &= (values[*ahead] == values[*cells]) | (values[*behind] == values[*cells])
    return bool(in_patch.mean() > 0.5)


def _has_plateaus(values: np.ndarray, low: float, high: float) -> bool:
    """Tell whether both phases have many cells at their end of the range."""
    margin = PURE_MARGIN * (high - low)
    high_count = np.count_nonzero(values > (low + high) / 2)
    low_count = values.size - high_count
    return bool(
        np.count_nonzero(values >= high - margin) > MIN_PURE_SHARE * high_count
        and np.count_nonzero(values <= low + margin) > MIN_PURE_SHARE * low_count
    )


def _is_noisy(values: np.ndarray, low: float, high: float) -> bool:
    """Tell whether the values zigzag from cell to cell, as a camera's noise makes them.

    The background may have been cleared, so noise within the drops alone is enough.
    """
    if values.ndim < 3:
        return False
    by_brightness = np.argsort([plane.sum(dtype=np.float32) for plane in values[:, ::2, ::2]])
    darkest_middle_brightest = by_brightness[[0, len(values) // 2, -1]]
    planes = values[darkest_middle_brightest].astype(np.float32)
    steps = np.diff(planes)
    min_step = MIN_ZIGZAG_STEP * (high - low)
    zigzags = steps[..., 1:] * steps[..., :-1] < -(min_step**2)  # The steps have opposite signs.
    if zigzags.size == 0:
        return False
    is_bright = planes[..., 1:-1] > low + (high - low) / 4
    allowed_in_drops = MIN_ZIGZAG_SHARE_IN_DROPS * is_bright.sum() + SPARE_ZIGZAGS
    return bool(zigzags.mean() > MIN_ZIGZAG_SHARE or zigzags[is_bright].sum() > allowed_in_drops)


def _range_of_fraction(values: np.ndarray, low: float, high: float) -> tuple[float, float]:
    """Return the values that a cell has when it holds one phase alone, the lower first.

    Small drops may fill no cell, so a usual range is preferred to the field's own limits.
    """
    for start, end in USUAL_RANGES:
        margin = PURE_MARGIN * (end - start)
        # A range that ends at 1 is so common that the values need not come near its end.
        reaches_top = high > 0 if end == 1 else high > end - margin
        reaches_bottom = low < (start + end) / 2
        fits = start - 2 * margin <= low and high <= end + 2 * margin
        if reaches_top and reaches_bottom and fits:
            return start, end
    if high == low:  # One phase fills the field, so only the number type hints at the range.
        if high != 0:
            return 0, high
        return (0, 255) if values.dtype == np.uint8 else (0, 1)
    could_be_8_bit = low == 0 and high < 255 and _are_whole(values)
    if could_be_8_bit and not _is_flat_topped(values, high):
        return 0, 255
    return low, high


def _is_flat_topped(values: np.ndarray, high: float) -> bool:
    """Tell whether so many cells have exactly the highest value that they must be full."""
    top_count = np.count_nonzero(values == high)
    upper_count = np.count_nonzero(values > high / 2)
    return bool(top_count >= max(MIN_PLATEAU_CELLS, MIN_PURE_SHARE * upper_count))


def _half_way_intensity(values: np.ndarray) -> float:
    """Return the value half-way between the two classes of Otsu's threshold."""
    smooth = ndimage.gaussian_filter(values.astype(np.float32), SMOOTHING_CELLS)
    smooth = smooth.ravel()  # skimage would take a last axis of three cells for colours.
    is_high = smooth > threshold_otsu(smooth)
    if is_high.all() or not is_high.any():  # The field is even, so put the edge above all of it.
        return float(smooth.max() + 1)
    # Much of a small drop is its blurred edge, so the drops' class is read at an outer quantile.
    low_quantile, high_quantile = (0.5, 0.85) if is_high.mean() < 0.5 else (0.15, 0.5)
    low = np.quantile(smooth[~is_high], low_quantile)
    high = np.quantile(smooth[is_high], high_quantile)
    return float(low + high) / 2
