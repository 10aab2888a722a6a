"""Approximate drops as ellipses, which are rows of (y, x, log r, e1, e2).

An ellipse is the unit disc mapped by r · exp([[e1, e2], [e2, -e1]]). That matrix is symmetric, so
unlike axes and an angle it changes smoothly as a shape passes through a circle. r is the radius of
the disc of equal area, e1 > 0 stretches along y, and e2 > 0 along the diagonal y = x.
"""

import numpy as np

from napari_droptrack.outlines import geometry
from napari_droptrack.support.compiling import compiled, contiguous

Y, X, LOG_RADIUS, E1, E2 = range(5)  # The columns.
CENTRE = slice(2)  # The columns Y and X.
_MIN_VARIANCE_PX2 = 1e-3  # This keeps the logarithm finite for a flat outline.
_FRAME_SPACING_PX = 1e7  # Frames are laid side by side this far apart, so that no pair spans two.
_SIZE_WEIGHT = 1.5  # This makes an error of size lose as much overlap as one of position or shape.


def fit(outlines: np.ndarray) -> np.ndarray:
    """Return the ellipse that has each outline's centroid and second moments."""
    moments = geometry.moments(outlines).reshape(-1, 6)
    return fit_to_moments(moments).reshape(*outlines.shape[:-2], 5)


@compiled
def fit_to_moments(moments: np.ndarray) -> np.ndarray:
    fitted = np.empty((len(moments), 5))
    for row in range(len(moments)):
        _, fitted[row, Y], fitted[row, X], yy, xx, yx = moments[row]
        # The variances along the axes are mean ± half_difference. A semi-axis is two sigmas.
        mean = (yy + xx) / 2
        half_difference = np.hypot((yy - xx) / 2, yx) + 1e-12
        log_major = np.log(4 * max(mean + half_difference, _MIN_VARIANCE_PX2)) / 2
        log_minor = np.log(4 * max(mean - half_difference, _MIN_VARIANCE_PX2)) / 2
        # (e1, e2) has the direction of ((yy - xx) / 2, yx), and half the log aspect as its length.
        scale = (log_major - log_minor) / 2 / half_difference
        fitted[row, LOG_RADIUS] = (log_major + log_minor) / 2
        fitted[row, E1], fitted[row, E2] = scale * (yy - xx) / 2, scale * yx
    return fitted


def stretch(ellipses: np.ndarray) -> np.ndarray:
    """Return half the logarithm of each ellipse's aspect ratio."""
    return np.hypot(ellipses[..., E1], ellipses[..., E2])


def matrices(ellipses: np.ndarray, inverse: bool = False) -> np.ndarray:
    """Return the symmetric 2 × 2 maps from the unit disc to each ellipse, or their inverses."""
    # The inverse of exp(M) is exp(-M), so negating log r, e1 and e2 inverts the map.
    rows = contiguous(-ellipses if inverse else ellipses).reshape(-1, 5)
    return matrices_of_rows(rows).reshape(*ellipses.shape[:-1], 2, 2)


@compiled
def matrices_of_rows(ellipses: np.ndarray) -> np.ndarray:
    maps = np.empty((len(ellipses), 2, 2))
    for row, (_, _, log_r, e1, e2) in enumerate(ellipses):
        maps[row, 0, 0], maps[row, 1, 1], maps[row, 0, 1] = _matrix(log_r, e1, e2)
        maps[row, 1, 0] = maps[row, 0, 1]
    return maps


@compiled
def _matrix(log_r: float, e1: float, e2: float) -> tuple[float, float, float]:
    """Its yy, xx and yx, by exp(E) = cosh(s)·I + sinh(s) / s·E for E = [[e1, e2], [e2, -e1]]."""
    s = np.sqrt(e1 * e1 + e2 * e2) + 1e-7  # the stretch
    long, short = np.exp(log_r + s), np.exp(log_r - s)
    cosh_term, sinh_term = (long + short) / 2, (long - short) / (2 * s)
    return cosh_term + sinh_term * e1, cosh_term - sinh_term * e1, sinh_term * e2


def to_unit(ellipses: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Map (..., k, 2) points to the coordinates in which each ellipse is the unit disc."""
    return (points - ellipses[..., None, CENTRE]) @ matrices(ellipses, inverse=True)


def from_unit(ellipses: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Map points from the unit disc's coordinates to the picture's. This undoes `to_unit`."""
    return points @ matrices(ellipses) + ellipses[..., None, CENTRE]


def mismatch(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return a distance between ellipses: 0 if they are equal, and about 0.5 at an IoU of 0.5.

    IoU is the area of their intersection over that of their union. The shift between the centres
    is measured in the semi-axes of `a`, so the distance is not quite symmetric.
    """
    shape = np.broadcast_shapes(np.shape(a), np.shape(b))
    pairs = (contiguous(np.broadcast_to(side, shape)).reshape(-1, 5) for side in (a, b))
    return _mismatches(*pairs).reshape(shape[:-1])[()]


@compiled
def _mismatches(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.array([_mismatch(a[row], b[row]) for row in range(len(a))])


@compiled
def _mismatch(a: np.ndarray, b: np.ndarray) -> float:
    yy, xx, yx = _matrix(-a[LOG_RADIUS], -a[E1], -a[E2])
    dy, dx = b[Y] - a[Y], b[X] - a[X]
    shift = (yy * dy + yx * dx) ** 2 + (yx * dy + xx * dx) ** 2
    size = (_SIZE_WEIGHT * (a[LOG_RADIUS] - b[LOG_RADIUS])) ** 2
    return np.sqrt(shift + size + (a[E1] - b[E1]) ** 2 + (a[E2] - b[E2]) ** 2)


def neighbours(
    ellipses: np.ndarray, reach: float, frame: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the pairs (i, j) in one frame with centres within `reach` times i's long semi-axis.

    The pairs come as an array of i and an array of j. `frame` is each ellipse's frame number.
    """
    long_semi_axes = np.exp(ellipses[:, LOG_RADIUS] + stretch(ellipses))
    reaches = reach * long_semi_axes
    x = ellipses[:, X] + (0 if frame is None else _FRAME_SPACING_PX * frame)
    order = np.argsort(x)
    first, second = order[_pairs_within(ellipses[order, Y], x[order], reaches[order])]
    return first, second


@compiled
def _pairs_within(y: np.ndarray, x: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """Return the pairs that lie within the first one's reach, as (2, n). `x` must be sorted.

    It runs several times for each frame, and a KDTree takes 17 times as long on 500 drops.
    """
    pair_list = []
    for first in range(len(x)):
        for direction in (-1, 1):
            second = first + direction
            while 0 <= second < len(x) and abs(x[second] - x[first]) <= reach[first]:
                if (y[second] - y[first]) ** 2 + (x[second] - x[first]) ** 2 <= reach[first] ** 2:
                    pair_list.append((first, second))
                second += direction
    pairs = np.empty((2, len(pair_list)), np.int64)
    for column, (first, second) in enumerate(pair_list):
        pairs[0, column], pairs[1, column] = first, second
    return pairs


def similar_pairs(
    ellipses: np.ndarray, tolerance: float, frame: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the pairs (i, j) of one frame whose mismatch is below the tolerance."""
    first, second = neighbours(ellipses, tolerance, frame)
    if len(first) == 0:
        return first, second
    same = mismatch(ellipses[first], ellipses[second]) < tolerance
    return first[same], second[same]


def bounding_boxes(ellipses: np.ndarray, margin: float = 0) -> np.ndarray:
    """Return a row of (top, left, bottom, right) for each ellipse."""
    half_sides = np.linalg.norm(matrices(ellipses), axis=-1) + margin
    return np.hstack([ellipses[:, CENTRE] - half_sides, ellipses[:, CENTRE] + half_sides])


def non_maximum_suppression(
    scores: np.ndarray, first: np.ndarray, second: np.ndarray
) -> np.ndarray:
    """Return the indices that greedy non-maximum suppression keeps.

    `first` and `second` list the pairs that conflict. Of each pair, the lower score is removed
    unless the higher one has been removed already.
    """
    if len(first) == 0:
        return np.arange(len(scores))
    winner = np.where(scores[first] >= scores[second], first, second)
    loser = np.where(winner == first, second, first)
    order = np.argsort(-scores[winner], kind="stable")
    return np.flatnonzero(_not_suppressed(len(scores), winner[order], loser[order]))


@compiled
def _not_suppressed(count: int, winners: np.ndarray, losers: np.ndarray) -> np.ndarray:
    """Mark what survives the pairs' conflicts. The pairs come in order of the best winner first."""
    is_kept = np.ones(count, np.bool_)
    for pair in range(len(winners)):
        if is_kept[winners[pair]]:
            is_kept[losers[pair]] = False
    return is_kept


def distinct(
    ellipses: np.ndarray, scores: np.ndarray, tolerance: float, frame: np.ndarray
) -> np.ndarray:
    """Return the index of the best-scoring ellipse in each group of nearly equal ones."""
    x = ellipses[:, X] + _FRAME_SPACING_PX * frame
    order = np.argsort(x)
    place_in_order = np.argsort(order)
    best_first = place_in_order[np.argsort(-scores, kind="stable")]
    is_kept = _are_distinct(contiguous(ellipses[order]), x[order], best_first, tolerance)
    return np.flatnonzero(is_kept[place_in_order])


@compiled
def _are_distinct(
    ellipses: np.ndarray, x: np.ndarray, best_first: np.ndarray, tolerance: float
) -> np.ndarray:
    """Greedy non-maximum suppression by `mismatch`, taken either way. `x` must be sorted."""
    is_kept = np.ones(len(x), np.bool_)
    for best in best_first:
        if not is_kept[best]:
            continue
        _, _, log_r, e1, e2 = ellipses[best]
        # This allows for the long semi-axis of any ellipse that is like it.
        reach = tolerance * np.exp(log_r + np.hypot(e1, e2) + 1.3 * tolerance)
        for direction in (-1, 1):
            other = best + direction
            while 0 <= other < len(x) and abs(x[other] - x[best]) <= reach:
                if is_kept[other] and abs(ellipses[other, Y] - ellipses[best, Y]) <= reach:
                    a, b = ellipses[best], ellipses[other]
                    is_kept[other] = _mismatch(a, b) >= tolerance and _mismatch(b, a) >= tolerance
                other += direction
    return is_kept
