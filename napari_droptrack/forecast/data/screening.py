"""Find the training cases that would mislead a forecast model: copies, outliers and stubs.

A case is one simulation run, as a (steps, features) array. The mask `is_size_bin` marks the
features that are shares of a size histogram. The distance between two cases is the RMS of their
differences on a logarithmic scale, in units of the range that each feature covers during a typical
run.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from napari_droptrack.forecast.data.cases import MIN_TRAINING_CASES
from napari_droptrack.forecast.data.training_set import pad_with_nan, usual_length

MAX_COPY_DISTANCE = 1e-3
MAX_ROUNDED_COPY_DISTANCE = 0.02  # for a copy that was saved with fewer digits
MIN_AGREEING_SHARE = 0.9  # the share of such a copy's values that must agree to three digits
MIN_OUTLIER_DISTANCE = 0.15
SMALL_SAMPLE_DISTANCE = 1.6  # among n cases, an outlier's distance must also exceed this / n
MIN_OUTLIER_RATIO = 6.0  # an outlier's distance to its neighbour exceeds this × the median one
MAX_LOG_RANGE_OF_CONSTANT = 0.01  # a feature that varies less during a run is ignored
MIN_LOG_RANGE = 0.2  # keeps a difference of a few per cent from making an outlier
MAX_COMPARED_STEPS = 200


def _subsample(cases: Sequence[np.ndarray]) -> np.ndarray:
    """Stack evenly spaced steps as (cases, steps, features), with NaN after each case ends."""
    lengths = np.array([len(case) for case in cases])
    stride = math.ceil(usual_length(lengths) / MAX_COMPARED_STEPS)
    return pad_with_nan([case[::stride] for case in cases])


def _log_scale(values: np.ndarray, is_size_bin: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the stacked cases on an arcsinh scale, and each feature's median range in a run."""
    magnitudes = _nanmean(np.abs(values), axis=1)  # (cases, features)
    # The arcsinh is logarithmic above the knee. A feature that is always zero gets any finite knee.
    knee = np.min(magnitudes, axis=0, where=magnitudes > 0, initial=1e300) / 2
    logs = np.where(is_size_bin, values, np.arcsinh(values / knee))
    highest, lowest = np.fmax.reduce(logs, axis=1), np.fmin.reduce(logs, axis=1)  # these skip NaN
    ranges = np.nan_to_num(highest - lowest)
    return logs, np.where(is_size_bin, 1, np.median(ranges, axis=0))


def _nanmean(values: np.ndarray, axis: int | tuple[int, int]) -> np.ndarray:
    """Do as `np.nanmean`, but without its warning where all values are NaN."""
    counts = np.count_nonzero(~np.isnan(values), axis=axis)
    return np.nansum(values, axis=axis) / np.where(counts, counts, np.nan)


def _distances(values: np.ndarray, rows: slice = slice(None)) -> np.ndarray:
    """Return the RMS distance from each case in `rows` to every case, over their common steps."""
    return np.sqrt([_nanmean((values - case) ** 2, axis=(1, 2)) for case in values[rows]])


def find_copies(
    cases: Sequence[np.ndarray], is_size_bin: np.ndarray, rows: slice = slice(None)
) -> np.ndarray:
    """Return a (rows, cases) mask of which cases are copies of each case in `rows`."""
    values = _subsample(cases)
    logs, ranges = _log_scale(values, is_size_bin)
    distances = _distances(logs / np.where(ranges > 0, ranges, 1), rows)
    is_copy = distances < MAX_COPY_DISTANCE
    may_be_rounded_copy = ~is_copy & (distances < MAX_ROUNDED_COPY_DISTANCE)
    for row, other in np.argwhere(may_be_rounded_copy):
        first = _round_to_three_digits(values[rows][row])
        second = _round_to_three_digits(values[other])
        agreeing = np.isclose(first, second, rtol=1e-9, atol=0).sum()
        compared = np.isfinite(first + second).sum()
        is_copy[row, other] = agreeing > MIN_AGREEING_SHARE * compared
    return is_copy


def _round_to_three_digits(values: np.ndarray) -> np.ndarray:
    exponent = np.floor(np.log10(np.abs(values) + 1e-300))
    last_digit = 10 ** (exponent - 2)
    return np.round(values / last_digit) * last_digit


def _pair_copies_with_originals(
    cases: Sequence[np.ndarray], is_size_bin: np.ndarray
) -> Iterator[tuple[int, int]]:
    """Yield the index of each copy and of its original, which is the one with more outputs."""
    is_copy = find_copies(cases, is_size_bin)
    fullest_first = np.argsort([-np.isfinite(case).sum() for case in cases], stable=True)
    kept: list[int] = []
    for index in fullest_first.tolist():
        originals = [other for other in kept if is_copy[index, other]]
        if originals:
            yield index, originals[0]
        else:
            kept.append(index)


def find_outliers(
    cases: Sequence[np.ndarray], is_size_bin: np.ndarray, sensitivity: float = 1
) -> np.ndarray:
    """Mark the cases that are far from their second nearest neighbour (a k-NN outlier test).

    A group of three similar cases is therefore never marked. With only three cases in all, the
    nearest neighbour is used. A higher `sensitivity` marks more cases.
    """
    logs, ranges = _log_scale(_subsample(cases), is_size_bin)
    is_compared = ~is_size_bin & (ranges > MAX_LOG_RANGE_OF_CONSTANT)
    if not is_compared.any():
        is_compared = is_size_bin if is_size_bin.any() else ~is_size_bin
    normalised = logs / np.maximum(ranges, MIN_LOG_RANGE)
    distances = _distances(normalised[..., is_compared])
    neighbour_rank = min(MIN_TRAINING_CASES - 1, len(cases) - 2)  # rank 0 is the case itself
    to_neighbour = np.sort(distances, axis=1)[:, neighbour_rank]
    limit = max(
        SMALL_SAMPLE_DISTANCE / len(cases),
        MIN_OUTLIER_DISTANCE,
        MIN_OUTLIER_RATIO * np.median(to_neighbour),
    )
    return sensitivity * to_neighbour > limit


def reasons_to_set_aside(
    names: Sequence[str],
    cases: Sequence[np.ndarray],
    uninterpolated: Sequence[np.ndarray],
    is_size_bin: np.ndarray,
    min_steps: int,
) -> dict[int, str]:
    """Return why each case should not be trained on, by its index.

    `uninterpolated` holds the same cases with NaN at the steps that had no output. `min_steps` is
    the shortest length that the model can learn from.
    """
    lengths = np.array([len(case) for case in cases])
    usual_steps = usual_length(lengths)
    reasons = {
        copy: f"it repeats {names[original]}"
        for copy, original in _pair_copies_with_originals(uninterpolated, is_size_bin)
    }

    def remaining() -> list[int]:
        return [index for index in range(len(cases)) if index not in reasons]

    def can_spare_one() -> bool:
        return len(remaining()) > MIN_TRAINING_CASES

    min_length = min(min_steps, usual_steps)
    for index in sorted(remaining(), key=lambda index: lengths[index]):
        if can_spare_one() and lengths[index] < min_length:
            reasons[index] = f"it has {lengths[index]} steps, and training needs {min_steps}"
    if not can_spare_one():
        return reasons
    kept = remaining()
    is_outlier = find_outliers([cases[index] for index in kept], is_size_bin)
    first_thirds = [cases[index][: usual_steps // 3 + 1] for index in kept]
    starts_as_outlier = find_outliers(first_thirds, is_size_bin, sensitivity=2)
    for row, index in enumerate(kept):
        if is_outlier[row] and can_spare_one():
            reasons[index] = "it is unlike the other cases"
            if not starts_as_outlier[row]:
                reasons[index] += " after a like start, and the band does not allow for such a turn"
    return reasons
