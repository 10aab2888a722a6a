"""Loops over pixels, rays and pairs. Each is compiled on first use, and kept on disk."""

import numpy as np
from numba import njit
from numpy.typing import ArrayLike, DTypeLike

# Sums may be reordered, which lets them vectorise, but NaN keeps its meaning.
compiled = njit(
    cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract", "arcp", "nsz"}
)


def plain(values: ArrayLike, dtype: DTypeLike = float) -> np.ndarray:
    """Contiguous and writable, since every other kind of array would be compiled for anew."""
    array = np.ascontiguousarray(values, dtype)
    return array if array.flags.writeable else array.copy()


@compiled
def ranked(values: np.ndarray, rank: int) -> float:
    """`sorted(values)[rank]`. For a few dozen values, counting is quicker than sorting."""
    found = -np.inf
    for value in values:
        below = 0
        for other in range(len(values)):
            below += values[other] < value
        if below <= rank:
            found = max(found, value)
    return found
