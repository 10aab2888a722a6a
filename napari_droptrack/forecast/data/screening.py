"""Which training cases would mislead a model or its band: copies, oddities and early stops."""

from collections.abc import Iterator, Sequence

import numpy as np

from napari_droptrack.forecast.data.cases import FEWEST_CASES
from napari_droptrack.forecast.data.library import pad, usual_length

# Distances are root mean squares, in the range that a feature covers during a typical run.
COPY = 1e-3  # what rounding may change
FAR = 0.4
UNLIKE = 6.0  # times the distance at which a typical case has two neighbours
TOO_SHORT = 0.6  # of the usual length; the rest of such a run would be mostly made up
SAMPLED_STEPS = 200


def apart(cases: Sequence[np.ndarray], shares: np.ndarray) -> np.ndarray:
    """The distance between every two cases, over the steps that both have."""
    every = -(-usual_length(np.array([len(case) for case in cases])) // SAMPLED_STEPS)
    sampled = [case[::every, ~shares | shares.all()] for case in cases]
    values = pad(sampled)
    sizes = np.nanmean(np.abs(values), axis=1)
    knee = np.where(sizes > 0, sizes, sizes.max(axis=0) + 1e-300).min(axis=0) / 2
    values = np.arcsinh(values / knee)  # so that large cases differ by their ratios
    ranges = np.median(np.nanmax(values, axis=1) - np.nanmin(values, axis=1), axis=0)
    values = (values / np.where(ranges > 0, ranges, 1)).reshape(len(cases), -1)
    return np.sqrt([np.nanmean((values - own) ** 2, axis=1) for own in values])


def copies(cases: Sequence[np.ndarray], shares: np.ndarray) -> Iterator[tuple[int, int]]:
    """Each case that repeats another, or its beginning, with the one that is kept."""
    same = apart(cases, shares) < COPY
    kept: list[int] = []
    for index in sorted(range(len(cases)), key=lambda index: -len(cases[index])):
        if originals := [other for other in kept if same[index, other]]:
            yield index, originals[0]
        else:
            kept.append(index)


def unlike(cases: Sequence[np.ndarray], shares: np.ndarray, severity: float = 1) -> np.ndarray:
    """Which are far from the rest, and too few to be a kind of their own."""
    neighbours = min(FEWEST_CASES - 1, len(cases) - 2)
    reach = np.sort(apart(cases, shares), axis=1)[:, neighbours]
    return severity * reach > max(FAR, UNLIKE * np.median(reach))


def reasons_to_set_aside(
    names: Sequence[str], cases: Sequence[np.ndarray], shares: np.ndarray, needed: int
) -> dict[int, str]:
    """By the index of the case. `needed` is the fewest steps that a model can learn from."""
    lengths = np.array([len(case) for case in cases])
    usual = usual_length(lengths)
    reasons = {copy: f"it repeats {names[own]}" for copy, own in copies(cases, shares)}

    def rest() -> list[int]:
        return [index for index in range(len(cases)) if index not in reasons]

    for index in sorted(rest(), key=lengths.__getitem__):
        if len(rest()) > FEWEST_CASES and lengths[index] < min(
            max(TOO_SHORT * usual, needed), usual
        ):
            reasons[index] = f"it is unfinished, with {lengths[index]} of {usual} steps"
    if len(kept := rest()) > FEWEST_CASES:
        odd = unlike([cases[index] for index in kept], shares)
        odd_early = unlike([cases[index][: usual // 3 + 1] for index in kept], shares, severity=2)
        for index, early in zip(np.array(kept)[odd].tolist(), odd_early[odd], strict=True):
            if len(rest()) > FEWEST_CASES:
                reasons[index] = "it is unlike the other cases" + (
                    ""
                    if early
                    else " after a like start, and the band does not allow for such a turn"
                )
    return reasons
