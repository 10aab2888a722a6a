"""Rough drops as ellipses: rows of (y, x, log r, e1, e2).

An ellipse is the unit disc mapped by r · exp([[e1, e2], [e2, -e1]]). That matrix is symmetric, so
unlike axes and an angle it changes smoothly as a shape passes through a circle.
"""

import numpy as np
from scipy.spatial import KDTree

from napari_droptrack.outlines import geometry

_SIZE_WEIGHT = 1.5  # makes a mismatch in size cost as much overlap as one in place or shape


def fit(outlines: np.ndarray) -> np.ndarray:
    """The ellipse with each outline's second moments."""
    yy, xx, yx = np.moveaxis(geometry.covariance(outlines), -1, 0)
    mean = (yy + xx) / 2
    split = np.hypot((yy - xx) / 2, yx) + 1e-12
    major, minor = (np.log(4 * np.maximum(mean + sign * split, 1e-3)) / 2 for sign in (1, -1))
    stretch = (major - minor) / 2 / split
    shape = [(major + minor) / 2, stretch * (yy - xx) / 2, stretch * yx]
    return np.concatenate([geometry.centroid(outlines), np.stack(shape, axis=-1)], axis=-1)


def stretch(ellipses: np.ndarray) -> np.ndarray:
    """Half the log of the aspect ratio."""
    return np.hypot(ellipses[..., 3], ellipses[..., 4])


def matrices(ellipses: np.ndarray, inverse: bool = False) -> np.ndarray:
    """The symmetric maps from the unit disc to each ellipse, or back."""
    log_r, e1, e2 = np.moveaxis(-ellipses[..., 2:] if inverse else ellipses[..., 2:], -1, 0)
    amount = stretch(ellipses) + 1e-9
    even, odd = np.exp(log_r) * np.cosh(amount), np.exp(log_r) * np.sinh(amount) / amount
    entries = np.stack([even + odd * e1, odd * e2, odd * e2, even - odd * e1], axis=-1)
    return entries.reshape(*amount.shape, 2, 2)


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
    if len(ellipses) < 2:
        return np.empty(0, int), np.empty(0, int)
    major = np.exp(ellipses[:, 2] + stretch(ellipses))
    places = ellipses[:, :2] if frame is None else np.column_stack([ellipses[:, :2], 1e7 * frame])
    found = KDTree(places).query_ball_point(places, reach * major)
    first = np.repeat(np.arange(len(found)), [len(near) for near in found])
    second = np.concatenate(found)
    return first[first != second], second[first != second]


def survivors(scores: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Indices left when, best first, each keeps its place and removes its listed rivals."""
    winner = np.where(scores[first] >= scores[second], first, second)
    loser = first + second - winner
    alive = np.ones(len(scores), bool)
    order = np.argsort(-scores[winner], kind="stable")
    for better, worse in zip(winner[order].tolist(), loser[order].tolist(), strict=True):
        alive[worse] &= not alive[better]
    return np.flatnonzero(alive)


def distinct(
    ellipses: np.ndarray, scores: np.ndarray, tolerance: float, frame: np.ndarray
) -> np.ndarray:
    """Indices of the best of each group of near-equal ellipses."""
    first, second = neighbours(ellipses, tolerance, frame)
    same = mismatch(ellipses[first], ellipses[second]) < tolerance
    return survivors(scores, first[same], second[same])
