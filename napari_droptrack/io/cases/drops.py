"""The volume of every drop, from a list per step or from a row per drop."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from napari_droptrack.support.errors import InputError

MOST_DROPS = 1_000_000
ALIKE = 1e-3  # the share by which a restarted solver's volumes may differ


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
    steps = np.split(volumes, starts[1:])
    totals = np.add.reduceat(volumes, starts)
    again = [
        starts[index] + offset
        for index, own in enumerate(steps)
        if (offset := _repeat_in(own) or _surplus_in(own, totals, index))
    ]
    return np.union1d(starts, again).astype(int)


def _repeat_in(volumes: np.ndarray) -> int:
    """The row from which nearly the same drops come again in the same order, or 0."""
    for offset in (np.flatnonzero(np.isclose(volumes[2:], volumes[0], ALIKE, 0))[:5] + 2).tolist():
        again = volumes[offset : 2 * offset]
        differ = np.ptp(again) > 10 * ALIKE * again.max()
        if differ and np.allclose(again, volumes[: len(again)], ALIKE, 0):
            return offset
    return 0


def _surplus_in(volumes: np.ndarray, totals: np.ndarray, step: int) -> int:
    """The rows by which a step exceeds the volume that the steps around it conserve, or 0."""
    if step < 2 or totals[step] < 1.4 * totals[step - 1]:
        return 0
    conserved = totals[step - 1]
    kept = np.abs(volumes[::-1].cumsum()[::-1] - conserved)
    off = np.abs(np.delete(totals[step - 2 : step + 2], 2) - conserved).max()
    return int(kept.argmin()) if max(kept.min(), off) < 10 * ALIKE * conserved else 0
