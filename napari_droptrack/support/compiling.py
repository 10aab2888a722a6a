"""Compile loops over pixels, rays and pairs on first use, and cache them on disk where possible."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import numpy as np
from numba import njit
from numba.core.caching import FunctionCache
from numpy.typing import ArrayLike, DTypeLike

Function = TypeVar("Function", bound=Callable[..., Any])
# Sums may be reordered, which lets them vectorise, but NaN keeps its meaning.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}


class _OptionalCache(FunctionCache):
    """numba's cache, except that a full disk or a missing permission does not stop the work."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with suppress(OSError):
            return super().load_overload(sig, target_context)
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):
            super().save_overload(sig, data)


def compiled(function: Function) -> Function:
    """Have numba compile a function, which then runs without the GIL.

    It is cached in NUMBA_CACHE_DIR, beside its source or in the user's cache folder. If none of
    these is writable, each process compiles it again: a cache is code, so it must not go to a
    temporary folder that other users share.
    """
    dispatcher: Any = njit(nogil=True, error_model="numpy", fastmath=_FAST_MATH)(function)
    with suppress(RuntimeError):  # numba found no writable folder
        dispatcher._cache = _OptionalCache(function)  # this is what `cache=True` would set
    return dispatcher


def contiguous(values: ArrayLike, dtype: DTypeLike = float) -> np.ndarray:
    """Return a contiguous, writable array, since numba compiles again for any other layout."""
    array = np.ascontiguousarray(values, dtype)
    return array if array.flags.writeable else array.copy()


@compiled
def nth_smallest(values: np.ndarray, rank: int) -> float:
    """Return `sorted(values)[rank]`. For a few dozen values, counting beats sorting."""
    found = -np.inf
    for value in values:
        below = 0
        for other in range(len(values)):
            below += values[other] < value
        if below <= rank:
            found = max(found, value)
    return found
