"""Which training cases would mislead a model or its band: copies, oddities and early stops."""

from collections.abc import Iterator, Sequence

import numpy as np

from napari_droptrack.forecast.data.cases import FEWEST_CASES
from napari_droptrack.forecast.data.library import pad, usual_length

# Distances are root mean squares, in the range that a feature covers during a typical run.
COPY = 1e-3
ROUNDED_COPY = 0.02  # if nearly all values agree to three digits
FAR = 1.6  # over the number of cases, since a few may lie close together by chance
NEVER_FAR = 0.15
UNLIKE = 6.0  # times the distance at which a typical case has two neighbours
STILL = 0.01  # the range of the log of a feature that is a constant of its run
LEAST_RANGE = 0.2  # likewise, so that a few per cent never make a case unlike
TOO_SHORT = 0.6  # of the usual length; the rest of such a run would be mostly made up
SAMPLED_STEPS = 200


def _sampled(cases: Sequence[np.ndarray]) -> np.ndarray:
    every = -(-usual_length(np.array([len(case) for case in cases])) // SAMPLED_STEPS)
    return pad([case[::every] for case in cases])


def _logs_and_ranges(values: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    sizes = _mean(np.abs(values), axis=1)
    knee = np.fmin.reduce(np.where(sizes > 0, sizes, np.nan), initial=1e300) / 2
    logs = np.where(shares, values, np.arcsinh(values / knee))
    ranges = np.nan_to_num(np.fmax.reduce(logs, axis=1) - np.fmin.reduce(logs, axis=1))
    return logs, np.where(shares, 1, np.median(ranges, axis=0))


def _mean(values: np.ndarray, axis: int | tuple[int, int]) -> np.ndarray:
    """Of what is not NaN, and NaN if there is none."""
    counts = np.count_nonzero(~np.isnan(values), axis=axis)
    return np.nansum(values, axis=axis) / np.where(counts, counts, np.nan)


def _apart(values: np.ndarray, rows: slice = slice(None)) -> np.ndarray:
    """From the cases in these rows to every case, over the steps that both have."""
    return np.sqrt([_mean((values - own) ** 2, axis=(1, 2)) for own in values[rows]])


def same(cases: Sequence[np.ndarray], shares: np.ndarray, rows: slice = slice(None)) -> np.ndarray:
    """Whether each case in these rows has the content of each case. NaN is no output."""
    values = _sampled(cases)
    logs, ranges = _logs_and_ranges(values, shares)
    apart = _apart(logs / np.where(ranges > 0, ranges, 1), rows)
    found = apart < COPY
    for row, other in np.argwhere(~found & (apart < ROUNDED_COPY)):
        a, b = (_three_digits(own) for own in (values[rows][row], values[other]))
        found[row, other] = np.isclose(a, b, 1e-9, 0).sum() > 0.9 * np.isfinite(a + b).sum()
    return found


def _three_digits(values: np.ndarray) -> np.ndarray:
    unit = 10 ** (np.floor(np.log10(np.abs(values) + 1e-300)) - 2)
    return np.round(values / unit) * unit


def copies(cases: Sequence[np.ndarray], shares: np.ndarray) -> Iterator[tuple[int, int]]:
    """Each case that repeats another, or part of it, with the one that is kept."""
    repeats = same(cases, shares)
    kept: list[int] = []
    for index in np.argsort([-np.isfinite(case).sum() for case in cases], stable=True).tolist():
        if originals := [other for other in kept if repeats[index, other]]:
            yield index, originals[0]
        else:
            kept.append(index)


def unlike(cases: Sequence[np.ndarray], shares: np.ndarray, severity: float = 1) -> np.ndarray:
    """Which are far from the rest, and too few to be a kind of their own."""
    logs, ranges = _logs_and_ranges(_sampled(cases), shares)
    telling = next(own for own in (~shares & (ranges > STILL), shares, ~shares) if own.any())
    apart = _apart((logs / np.maximum(ranges, LEAST_RANGE))[..., telling])
    reach = np.sort(apart, axis=1)[:, min(FEWEST_CASES - 1, len(cases) - 2)]
    return severity * reach > max(FAR / len(cases), NEVER_FAR, UNLIKE * np.median(reach))


def reasons_to_set_aside(
    names: Sequence[str],
    cases: Sequence[np.ndarray],
    written: Sequence[np.ndarray],
    shares: np.ndarray,
    needed: int,
) -> dict[int, str]:
    """By the index of the case. `written` lacks the interpolated steps of the `cases`.

    `needed` is the fewest steps that a model can learn from.
    """
    lengths = np.array([len(case) for case in cases])
    usual = usual_length(lengths)
    reasons = {copy: f"it repeats {names[own]}" for copy, own in copies(written, shares)}

    def rest() -> list[int]:
        return [index for index in range(len(cases)) if index not in reasons]

    enough = min(max(TOO_SHORT * usual, needed), usual)
    for index in sorted(rest(), key=lambda index: lengths[index]):
        if len(rest()) > FEWEST_CASES and lengths[index] < enough:
            reasons[index] = f"it is unfinished, with {lengths[index]} of {usual} steps"
    if len(kept := rest()) > FEWEST_CASES:
        odd = unlike([cases[index] for index in kept], shares)
        odd_early = unlike([cases[index][: usual // 3 + 1] for index in kept], shares, severity=2)
        for index, early in zip(np.array(kept)[odd].tolist(), odd_early[odd], strict=True):
            if len(rest()) > FEWEST_CASES:
                turn = " after a like start, and the band does not allow for such a turn"
                reasons[index] = "it is unlike the other cases" + ("" if early else turn)
    return reasons
