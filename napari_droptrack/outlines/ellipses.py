"""Rough drops as ellipses: rows of (y, x, log r, e1, e2).

An ellipse is the unit disc mapped by r · exp([[e1, e2], [e2, -e1]]). That matrix is symmetric, so
unlike axes and an angle it changes smoothly as a shape passes through a circle.
"""

import numpy as np

from napari_droptrack.outlines import geometry
from napari_droptrack.support.compiling import compiled, plain

_SIZE_WEIGHT = 1.5  # makes a mismatch in size cost as much overlap as one in place or shape


def fit(outlines: np.ndarray) -> np.ndarray:
    """The ellipse with each outline's second moments."""
    return _fitted(geometry.moments(outlines).reshape(-1, 6)).reshape(*outlines.shape[:-2], 5)


@compiled
def _fitted(moments: np.ndarray) -> np.ndarray:
    fitted = np.empty((len(moments), 5))
    for row in range(len(moments)):
        _, fitted[row, 0], fitted[row, 1], yy, xx, yx = moments[row]
        mean = (yy + xx) / 2
        split = np.hypot((yy - xx) / 2, yx) + 1e-12
        major = np.log(4 * max(mean + split, 1e-3)) / 2
        minor = np.log(4 * max(mean - split, 1e-3)) / 2
        stretch = (major - minor) / 2 / split
        fitted[row, 2] = (major + minor) / 2
        fitted[row, 3], fitted[row, 4] = stretch * (yy - xx) / 2, stretch * yx
    return fitted


def stretch(ellipses: np.ndarray) -> np.ndarray:
    """Half the log of the aspect ratio."""
    return np.hypot(ellipses[..., 3], ellipses[..., 4])


def matrices(ellipses: np.ndarray, inverse: bool = False) -> np.ndarray:
    """The symmetric maps from the unit disc to each ellipse, or back."""
    rows = plain(-ellipses if inverse else ellipses).reshape(-1, 5)
    return _matrices(rows).reshape(*ellipses.shape[:-1], 2, 2)


@compiled
def _matrices(ellipses: np.ndarray) -> np.ndarray:
    found = np.empty((len(ellipses), 2, 2))
    for row, (_, _, log_r, e1, e2) in enumerate(ellipses):
        amount = np.hypot(e1, e2) + 1e-9
        even, odd = np.exp(log_r) * np.cosh(amount), np.exp(log_r) * np.sinh(amount) / amount
        found[row, 0, 0], found[row, 1, 1] = even + odd * e1, even - odd * e1
        found[row, 0, 1] = found[row, 1, 0] = odd * e2
    return found


def to_unit(ellipses: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(..., k, 2) points in the frame where each ellipse is the unit disc."""
    return (points - ellipses[..., None, :2]) @ matrices(ellipses, inverse=True)


def from_unit(ellipses: np.ndarray, points: np.ndarray) -> np.ndarray:
    return points @ matrices(ellipses) + ellipses[..., None, :2]


def mismatch(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """0 for equal ellipses, and about 0.5 where intersection over union is a half."""
    shift = to_unit(a, b[..., None, :2])[..., 0, :]
    change = (a[..., 2:] - b[..., 2:]) * [_SIZE_WEIGHT, 1, 1]
    return np.sqrt((shift**2).sum(axis=-1) + (change**2).sum(axis=-1))


def neighbours(
    ellipses: np.ndarray, reach: float, frame: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Pairs (i, j) of one picture, where j's centre is within `reach` long semi-axes of i's."""
    reaches = reach * np.exp(ellipses[:, 2] + stretch(ellipses))
    x = ellipses[:, 1] + (0 if frame is None else 1e7 * frame)  # lays the pictures far apart
    order = np.argsort(x)
    first, second = order[_within(ellipses[order, 0], x[order], reaches[order])]
    return first, second


@compiled
def _within(y: np.ndarray, x: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """(2, pairs), for places in order of x."""
    found = []
    for own in range(len(x)):
        for way in (-1, 1):
            other = own + way
            while 0 <= other < len(x) and abs(x[other] - x[own]) <= reach[own]:
                if (y[other] - y[own]) ** 2 + (x[other] - x[own]) ** 2 <= reach[own] ** 2:
                    found.append((own, other))
                other += way
    pairs = np.empty((2, len(found)), np.int64)
    for column, (own, other) in enumerate(found):
        pairs[0, column], pairs[1, column] = own, other
    return pairs


def alike(
    ellipses: np.ndarray, tolerance: float, frame: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of one picture whose mismatch is within the tolerance."""
    first, second = neighbours(ellipses, tolerance, frame)
    if len(first) == 0:
        return first, second
    same = mismatch(ellipses[first], ellipses[second]) < tolerance
    return first[same], second[same]


def half_sides(ellipses: np.ndarray) -> np.ndarray:
    """(..., 2): half the height and half the width of the box around each."""
    return np.linalg.norm(matrices(ellipses), axis=-1)


def survivors(scores: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Indices left when, best first, each keeps its place and removes its listed rivals."""
    if len(first) == 0:
        return np.arange(len(scores))
    winner = np.where(scores[first] >= scores[second], first, second)
    loser = first + second - winner
    order = np.argsort(-scores[winner], kind="stable")
    return np.flatnonzero(_alive(len(scores), winner[order], loser[order]))


@compiled
def _alive(count: int, winners: np.ndarray, losers: np.ndarray) -> np.ndarray:
    alive = np.ones(count, np.bool_)
    for pair in range(len(winners)):
        alive[losers[pair]] &= not alive[winners[pair]]
    return alive


def distinct(
    ellipses: np.ndarray, scores: np.ndarray, tolerance: float, frame: np.ndarray
) -> np.ndarray:
    """Indices of the best of each group of near-equal ellipses."""
    return survivors(scores, *alike(ellipses, tolerance, frame))
