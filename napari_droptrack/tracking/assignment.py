"""Choose the links between tracks and a picture's droplets that have the least total cost.

This is the linear assignment problem of Jaqaman et al. (2008), in which a track may stay unlinked.
"""

import numpy as np
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

MAX_DENSE_CELLS = 10_000  # for a larger matrix, the sparse solver is the quicker
COST_STEPS = 1e6  # per unit of cost; whole numbers keep the sparse solver from cycling on ties


def assign(costs: np.ndarray, candidates: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the (rows, columns) of `costs` with the least sum that use no track or droplet twice.

    Both arrays have a row per track. `candidates` says which of the `count` droplets each cost is
    for. To stay unlinked costs 0, so only negative costs are chosen.
    """
    tracks, columns = np.nonzero(costs < 0)
    drops = candidates[tracks, columns]
    values = costs[tracks, columns]
    if len(costs) * count <= MAX_DENSE_CELLS:
        matrix = np.zeros((len(costs), count + len(costs)))  # further columns stand for no link
        matrix[tracks, drops] = values
        _, drop_of_track = linear_sum_assignment(matrix)
        chosen = drop_of_track[tracks] == drops
    else:
        # A link that costs less than the sum of the best rivals at its two ends is in the optimum.
        # Most links do, and setting them aside keeps the time near linear.
        chosen = values < _best_rival(tracks, values) + _best_rival(drops, values)
        is_open = ~np.isin(tracks, tracks[chosen]) & ~np.isin(drops, drops[chosen])
        if is_open.any():
            chosen[is_open] = _solve_sparse(tracks[is_open], drops[is_open], values[is_open])
    return tracks[chosen], columns[chosen]


def _best_rival(ends: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """For each link, the lowest cost of another link with the same end, or 0 if there is none."""
    lowest, second_lowest = np.zeros((2, ends.max(initial=0) + 1))
    np.minimum.at(lowest, ends, costs)
    is_lowest = costs == lowest[ends]
    np.minimum.at(second_lowest, ends[~is_lowest], costs[~is_lowest])
    is_sole_lowest = is_lowest & (np.bincount(ends, is_lowest)[ends] == 1)
    return np.where(is_sole_lowest, second_lowest[ends], lowest[ends])


def _solve_sparse(tracks: np.ndarray, drops: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """Whether each link is in the optimum."""
    _, rows = np.unique(tracks, return_inverse=True)
    _, columns = np.unique(drops, return_inverse=True)
    # A sparse matrix cannot hold a cost of 0, so every cost is lowered by one step.
    links = sparse.coo_array((np.round(COST_STEPS * costs) - 1, (rows, columns)))
    no_links = -sparse.eye_array(links.shape[0])
    _, column_of_row = min_weight_full_bipartite_matching(sparse.hstack([links, no_links], "csr"))
    return column_of_row[rows] == columns
