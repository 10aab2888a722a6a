"""The volume of every drop, from a list per step or from a row per drop."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from napari_droptrack.support.errors import InputError

MOST_DROPS = 1_000_000


def volume_list(line: object, cell: str) -> np.ndarray:
    if "..." in cell or "…" in cell:
        raise InputError(f"line {line}: drops are missing, as the list was printed with '...'")
    if not cell or cell.startswith("[") != cell.endswith("]"):
        raise InputError(f"line {line}: the list of volumes is missing or cut short")
    words = re.sub(r",\s", " ", cell.strip("[]")).split()  # a lone drop is printed without brackets
    if len(words) > MOST_DROPS:
        raise InputError(
            f"line {line}: {len(words):,} drops in a step; the limit is {MOST_DROPS:,}"
        )
    try:
        return positive(np.array(words, float), [line] * len(words))
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"line {line}: {error}") from None


def positive(volumes: np.ndarray, lines: Sequence[object] | pd.Index) -> np.ndarray:
    for row in np.flatnonzero(~(np.isfinite(volumes) & (volumes > 0)))[:1]:
        raise InputError(
            f"line {lines[row]}: a drop's volume must be positive, not {volumes[row]:g}"
        )
    return volumes


def listings(times: np.ndarray, volumes: np.ndarray, numbers: np.ndarray | None) -> np.ndarray:
    """The rows at which a step's drops begin. After a restart, a step may be listed again."""
    starts = np.flatnonzero(np.diff(times, prepend=np.nan) != 0)
    sizes = np.diff(starts, append=len(times))
    if sizes.max() > MOST_DROPS:
        raise InputError(f"has {sizes.max():,} drops in a step; the limit is {MOST_DROPS:,}")
    if numbers is not None:
        return np.flatnonzero(numbers == numbers[starts].repeat(sizes))
    again = [
        start + offset
        for start, own in zip(starts, np.split(volumes, starts[1:]), strict=True)
        for offset in np.flatnonzero(own == own[0])[1:2]
        if offset > 1 and np.array_equal(own[:offset], own[offset : 2 * offset])
    ]
    return np.union1d(starts, again).astype(int)
