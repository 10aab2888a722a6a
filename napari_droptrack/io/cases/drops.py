"""Read the volume of every drop in a solver's table, which has a list per step or a row per drop.

A step is one output time. A solver that was stopped and restarted may list a step twice.
"""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from napari_droptrack.support.errors import InputError

MAX_DROPS_PER_STEP = 1_000_000
RESTART_TOLERANCE = 1e-3  # the share by which a volume may differ when a solver writes it again
MIN_REAL_DIFFERENCE = 10 * RESTART_TOLERANCE  # volumes that differ by this share are not the same
MIN_REPEATED_VOLUME_RATIO = 1.4  # a step with this × the volume of the one before may hold a repeat
MAX_TRIED_REPEATS = 5  # a repeat is looked for at this many rows of a step


def parse_volume_list(line: object, cell: str) -> np.ndarray:
    """Return the volumes in a cell such as "[1e-9 2e-9]". `line` serves for error messages."""
    if "..." in cell or "…" in cell:
        raise InputError(f"line {line}: drops are missing, as the list was printed with '...'")
    if not cell or cell.startswith("[") != cell.endswith("]"):
        raise InputError(f"line {line}: the list of volumes is missing or cut short")
    words = re.sub(r",\s", " ", cell.strip("[]")).split()  # a lone drop is printed without brackets
    if len(words) > MAX_DROPS_PER_STEP:
        raise InputError(
            f"line {line}: {len(words):,} drops in a step; the limit is {MAX_DROPS_PER_STEP:,}"
        )
    try:
        volumes = np.array(words, float)
    except ValueError as error:
        raise InputError(f"line {line}: {error}") from None
    check_positive(volumes, [line] * len(words))
    return volumes


def check_positive(volumes: np.ndarray, lines: Sequence[object] | pd.Index) -> None:
    """Raise an InputError that names the line of the first volume that is not positive."""
    is_valid = np.isfinite(volumes) & (volumes > 0)
    if not is_valid.all():
        row = int(is_valid.argmin())
        raise InputError(
            f"line {lines[row]}: a drop's volume must be positive, not {volumes[row]:g}"
        )


def step_starts(times: np.ndarray, volumes: np.ndarray, drop_ids: np.ndarray | None) -> np.ndarray:
    """Return the rows at which a step's drops begin, in a table with a row per drop.

    A restarted solver may list its last step again, so one time can hold two starts. The second is
    where the first drop's id comes again or, without ids, where the volumes show a repeat.
    """
    starts = np.flatnonzero(np.diff(times, prepend=np.nan) != 0)
    counts = np.diff(starts, append=len(times))
    if counts.max() > MAX_DROPS_PER_STEP:
        raise InputError(
            f"has {counts.max():,} drops in a step; the limit is {MAX_DROPS_PER_STEP:,}"
        )
    if drop_ids is not None:
        first_id_of_step = drop_ids[starts].repeat(counts)
        return np.flatnonzero(drop_ids == first_id_of_step)
    totals = np.add.reduceat(volumes, starts)
    second_starts = []
    for step, step_volumes in enumerate(np.split(volumes, starts[1:])):
        offset = _start_of_repeat(step_volumes) or _count_surplus_rows(step_volumes, totals, step)
        if offset:
            second_starts.append(starts[step] + offset)
    return np.union1d(starts, second_starts).astype(int)


def _start_of_repeat(volumes: np.ndarray) -> int:
    """Return the row from which nearly the same drops come again in the same order, or 0."""
    is_like_first = np.isclose(volumes, volumes[0], rtol=RESTART_TOLERANCE, atol=0)
    is_like_first[:2] = False  # it takes at least two drops to show a repeat
    for offset in np.flatnonzero(is_like_first)[:MAX_TRIED_REPEATS].tolist():
        repeat = volumes[offset : 2 * offset]
        # Drops that are all of one size would match without any restart.
        sizes_vary = np.ptp(repeat) > MIN_REAL_DIFFERENCE * repeat.max()
        matches = np.allclose(repeat, volumes[: len(repeat)], rtol=RESTART_TOLERANCE, atol=0)
        if sizes_vary and matches:
            return offset
    return 0


def _count_surplus_rows(volumes: np.ndarray, totals: np.ndarray, step: int) -> int:
    """Count the leading rows without which a step has the same total volume as its neighbours.

    This finds a step that was listed again in another order, and is 0 for an ordinary step.
    `volumes` are those of this step's rows, and `totals` has the total volume of every step.
    """
    if step < 2 or totals[step] < MIN_REPEATED_VOLUME_RATIO * totals[step - 1]:
        return 0
    previous_total = totals[step - 1]
    total_from_row = volumes[::-1].cumsum()[::-1]
    mismatch = np.abs(total_from_row - previous_total)
    # The test holds only if the total is conserved in the two steps before and in any step after.
    other_totals = np.append(totals[step - 2], totals[step + 1 : step + 2])
    drift = np.abs(other_totals - previous_total).max()
    if max(mismatch.min(), drift) < MIN_REAL_DIFFERENCE * previous_total:
        return int(mismatch.argmin())
    return 0
