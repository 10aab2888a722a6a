"""Each cell's share of the drops' phase."""

import numpy as np
from scipy import ndimage

from napari_droptrack.volumes.field_type import FRACTION, INTENSITY, NOISE, FieldType

PLAIN = 6.0  # times the noise, by which a drop in a stack stands out
DIMMEST = 0.15  # of the brightest drops
SMALLEST = 27  # cells: anything less in a stack is noise


def fractions(
    values: np.ndarray, meaning: FieldType, slopes: np.ndarray | None = None
) -> np.ndarray:
    """On a mesh, `slopes` are the changes of the value across each cell."""
    if meaning[:3] == (FRACTION, 0, 1):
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
    if meaning.holds == INTENSITY:
        level = ndimage.gaussian_filter(level, NOISE / 2)
        level = _without_specks(_against_own_edges(level) if meaning.adapts else level)
        shares = _cut_cells(level)  # of which noise must make no further drop
        return np.where(level > 0, np.maximum(shares, 0.51), np.minimum(shares, 0.5))
    return _cut_cells(level)


def _cut_cells(level: np.ndarray) -> np.ndarray:
    """The share of each cell that is above zero, from the level's slope and curvature."""
    inside = level > 0
    share = inside.astype(np.float32)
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


def _against_own_edges(level: np.ndarray) -> np.ndarray:
    """Drops differ in brightness, and fade with depth and time, so each has its own half-way."""
    smooth = ndimage.gaussian_filter(level, NOISE)
    sample = smooth.ravel()[:: smooth.size // 100_000 | 1]
    low, ground, brightest = np.quantile(sample, [0.16, 0.5, 0.9999])
    stands_out = smooth > ground + max(PLAIN * (ground - low), DIMMEST * (brightest - ground))
    bodies, count = ndimage.label(stands_out)
    edges = np.full(count + 1, np.inf, np.float32)
    for number, box in enumerate(ndimage.find_objects(bodies), 1):
        own = bodies[box] == number
        # Much of a small drop is its blurred edge, so its level is that of its brightest part.
        core = own & (smooth[box] > ground + 0.8 * (np.quantile(smooth[box][own], 0.99) - ground))
        edges[number] = (ground + np.median(level[box][core])) / 2
    nearby = np.where(bodies > 0, bodies, ndimage.maximum_filter(bodies, 5))
    return level - np.minimum(edges[nearby], level.max() + 1)


def _without_specks(level: np.ndarray) -> np.ndarray:
    """Nor with holes in a drop, which are noise too."""
    for sign in (1, -1):
        pieces = ndimage.label(sign * level > 0)[0]
        is_speck = np.bincount(pieces.ravel()) < SMALLEST
        level = np.where(is_speck[pieces] & (pieces > 0), -sign * np.abs(level).mean(), level)
    return level
