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
    rows, ranks = np.nonzero(costs < 0)
    columns = candidates[rows, ranks]
    values = costs[rows, ranks]
    if len(costs) * count <= MAX_DENSE_CELLS:
        matrix = np.zeros((len(costs), count + len(costs)))  # further columns stand for no link
        matrix[rows, columns] = values
        chosen = linear_sum_assignment(matrix)[1][rows] == columns
    else:
        # A link that costs less than the sum of the best rivals at its two ends is in the optimum.
        # Most links do, and setting them aside keeps the time near linear.
        chosen = values < _best_rival(rows, values) + _best_rival(columns, values)
        is_open = np.bincount(rows, chosen)[rows] + np.bincount(columns, chosen)[columns] == 0
        if is_open.any():
            chosen[is_open] = _solve_sparse(rows[is_open], columns[is_open], values[is_open])
    return rows[chosen], ranks[chosen]


def _best_rival(ends: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """For each link, the lowest cost of another link with the same end, or 0 if there is none."""
    lowest, second_lowest = np.zeros((2, ends.max(initial=0) + 1))
    np.minimum.at(lowest, ends, costs)
    is_lowest = costs == lowest[ends]
    np.minimum.at(second_lowest, ends[~is_lowest], costs[~is_lowest])
    is_sole_lowest = is_lowest & (np.bincount(ends, is_lowest)[ends] == 1)
    return np.where(is_sole_lowest, second_lowest[ends], lowest[ends])


def _solve_sparse(rows: np.ndarray, columns: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """Whether each link is in the optimum."""
    rows = np.unique(rows, return_inverse=True)[1]
    columns = np.unique(columns, return_inverse=True)[1]
    # A sparse matrix cannot hold a cost of 0, so every cost is lowered by one step.
    links = sparse.coo_array((np.round(COST_STEPS * costs) - 1, (rows, columns)))
    no_links = -sparse.eye_array(links.shape[0])
    partners = min_weight_full_bipartite_matching(sparse.hstack([links, no_links], "csr"))[1]
    return partners[rows] == columns
