"""Turn round the tracks of a train that seems to creep backward, since it moves so fast.

Each droplet then moves most of a spacing per picture. Where the channel widens or bends, no common
shift predicts that. But droplets keep their order, so each goes to the next place ahead of it.
"""

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from napari_droptrack.tracking.shifts import CANDIDATES, MAX_MISMATCH
from napari_droptrack.tracking.space import NONE, POSITION_NOISE_PX, Sightings, length

MIN_COSINE_AHEAD = 0.7  # between the direction and the way to a droplet that is ahead


def runs_backward(ids: np.ndarray, seen: Sightings, direction: tuple[float, ...]) -> bool:
    """Whether most steps run against the direction."""
    steps = pd.Series(seen.position @ direction).groupby(ids).diff()
    return (steps < -POSITION_NOISE_PX).sum() > (steps > POSITION_NOISE_PX).sum()


def turned_round(
    ids: np.ndarray, times: np.ndarray, seen: Sightings, direction: tuple[float, ...]
) -> np.ndarray:
    """New track ids, in which the tracks that ran against the direction are linked along it."""
    progress = pd.Series(seen.position @ direction).groupby(ids)
    is_backward = progress.transform("last") < progress.transform("first") - POSITION_NOISE_PX
    is_single = pd.Series(times).groupby(ids).transform("nunique") == 1
    # A node is a track that stays as it is, or else one droplet in one picture.
    is_turned = (is_backward | is_single).to_numpy()
    pieces = pd.DataFrame({"track": ids, "time": np.where(is_turned, times, -1)})
    node = pieces.groupby(["track", "time"], sort=False).ngroup().to_numpy()
    rows = np.flatnonzero(is_turned & ~pieces.duplicated())
    if len(rows) == 0:
        return ids
    # Droplets go on by more than one place in a longer interval, so none is linked across that.
    moments, moment = np.unique(times, return_inverse=True)
    intervals = np.diff(moments)
    picture = np.append(0, np.maximum(np.round(intervals / np.median(intervals)), 1).cumsum())
    picture = picture[moment[rows]]
    ahead = _next_along(seen[rows], picture, np.array(direction))
    behind = _next_along(seen[rows], -picture, -np.array(direction))
    is_mutual = (ahead != NONE) & (behind[ahead] == np.arange(len(rows)))
    links = node[rows[is_mutual]], node[rows[ahead[is_mutual]]]
    graph = coo_array((np.ones(is_mutual.sum()), links), (node.max() + 1,) * 2)
    return connected_components(graph, directed=False)[1][node].astype(int)


def _next_along(seen: Sightings, picture: np.ndarray, direction: np.ndarray) -> np.ndarray:
    """For each sighting, the nearest of like size that is ahead in the next picture, or NONE."""
    # Pictures are laid far apart on an extra axis, so that one search serves all of them.
    apart = length(np.ptp(seen.position, axis=0)) + 1
    tree = KDTree(np.column_stack([seen.position, apart * picture]))
    _, found = tree.query(np.column_stack([seen.position, apart * (picture + 1)]), CANDIDATES)
    found = found.clip(max=len(seen) - 1)  # where there are fewer than were asked for
    steps = seen.position[found] - seen.position[:, None]
    growth = np.log(seen.radius[found] / seen.radius[:, None])
    smaller_is_cut = np.where(growth > 0, seen.cut[:, None], seen.cut[found])
    fits = (picture[found] == picture[:, None] + 1) & (steps @ direction > POSITION_NOISE_PX)
    fits &= steps @ direction > MIN_COSINE_AHEAD * length(steps)
    fits &= (np.abs(growth) < MAX_MISMATCH) | smaller_is_cut
    return np.where(fits.any(axis=1), found[np.arange(len(seen)), fits.argmax(axis=1)], NONE)
