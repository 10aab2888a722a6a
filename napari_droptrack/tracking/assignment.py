"""Choose the links between two pictures that cost least in all.

This is the linear assignment problem of Jaqaman et al. (2008), in which a track may stay unlinked.
"""

import numpy as np
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

MAX_DENSE_CELLS = 10_000  # for a larger matrix, the sparse solver is the quicker
COST_STEPS = 1e6  # per unit of cost; whole numbers keep the sparse solver from cycling on ties


def assign(costs: np.ndarray, candidates: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The cells of `costs` with the least sum that use no track and no sighting twice.

    Both arrays have a row per track. `candidates` says which of the `count` sightings each cost is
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
        # A link that beats all its rivals together is in the optimum. Most do, and setting them
        # aside keeps the time near linear.
        rivals = _sum_by(rows, values) + _sum_by(columns, values) - 2 * values
        chosen = values < rivals
        is_open = _sum_by(rows, chosen) + _sum_by(columns, chosen) == 0
        if is_open.any():
            chosen[is_open] = _solve_sparse(rows[is_open], columns[is_open], values[is_open])
    return rows[chosen], ranks[chosen]


def _sum_by(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each value, the sum over its group."""
    return np.bincount(groups, values)[groups]


def _solve_sparse(rows: np.ndarray, columns: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """Whether each link is in the optimum."""
    rows = np.unique(rows, return_inverse=True)[1]
    columns = np.unique(columns, return_inverse=True)[1]
    # A sparse matrix cannot hold a cost of 0, so every cost is lowered by one step.
    links = sparse.coo_array((np.round(COST_STEPS * costs) - 1, (rows, columns)))
    no_links = -sparse.eye_array(links.shape[0])
    partners = min_weight_full_bipartite_matching(sparse.hstack([links, no_links], "csr"))[1]
    return partners[rows] == columns
