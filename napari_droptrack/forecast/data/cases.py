"""A case (the time series of one simulation run), and the split of cases for training."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import NamedTuple

import numpy as np
import pandas as pd

from napari_droptrack.forecast.data import clock
from napari_droptrack.support.errors import InputError

MIN_TRAINING_CASES = 3  # so that one can be left out to calibrate the prediction interval
DROP_VOLUME = "drop volume"  # the key in `Case.units` for a unit of volume, such as nL


@dataclass(frozen=True, eq=False)
class Case:
    """One run of a simulation. `Case(name, table)` is enough.

    With `volumes`, the drop count ND, the Sauter diameter d32 and size bins are derived. Its times
    need not be even. Where they start over, as after a restart, later rows replace earlier ones.
    """

    name: str
    table: pd.DataFrame  # a column per feature, indexed by time
    volumes: Sequence[np.ndarray] | None = None  # of every drop, at each time
    conditions: Mapping[str, float] = field(default_factory=dict)
    length_unit: str | None = None  # if the file states it
    units: Mapping[str, str] = field(default_factory=dict)  # stated units, of `time` and features
    notes: tuple[str, ...] = ()  # tell the user which parts of the file were left out
    is_planar: bool = False  # if so, its volumes and its area are per unit depth
    class_edges: tuple[float, ...] = ()  # diameters between which B0, B1, … are shares of volume

    def __post_init__(self) -> None:
        if len(self.table) == 0:
            raise InputError(f"{self.name} has no steps")
        if not all(isinstance(name, str) for name in self.table):
            raise InputError(f"{self.name}: the table's columns must be named with text")
        if not pd.api.types.is_numeric_dtype(self.table.index) or self.table.index.hasnans:
            raise InputError(f"{self.name}: the table's index must hold its times, as numbers")
        times = self.times
        row = clock.first_row_out_of_order(times)
        if row is not None:
            raise InputError(f"{self.name}: time goes back again and again, first at row {row}")
        is_kept = clock.rows_kept_after_restarts(times)
        if not is_kept.all():
            restart_time = times[1:][np.diff(times) <= 0].min()
            note = f"it restarted from time {restart_time:g}, so later outputs replace earlier ones"
            volumes = None if self.volumes is None else list(compress(self.volumes, is_kept))
            # The dataclass is frozen, so its fields cannot be assigned in the usual way.
            vars(self).update(table=self.table[is_kept], volumes=volumes, notes=(*self.notes, note))

    def __len__(self) -> int:
        return len(self.table)

    def head(self, steps: int) -> "Case":
        """Return the case with only its first `steps` rows."""
        if not 1 <= steps <= len(self):
            raise InputError(f"{self.name}: cannot observe {steps} steps of the {len(self)} it has")
        volumes = None if self.volumes is None else self.volumes[:steps]
        return replace(self, table=self.table.iloc[:steps], volumes=volumes)

    @property
    def sphere_volumes(self) -> Sequence[np.ndarray]:
        """The volumes of spheres with the drops' diameters. A planar drop's is that of its disc."""
        if not self.is_planar:
            return self.volumes or []
        return [4 / 3 * np.pi * (areas / np.pi) ** 1.5 for areas in self.volumes or []]

    @property
    def class_shares(self) -> pd.DataFrame:
        """The columns that lie between the `class_edges`."""
        return self.table[[f"B{index}" for index in range(len(self.class_edges) - 1)]]

    @property
    def times(self) -> np.ndarray:
        return self.table.index.to_numpy(float)

    @property
    def time_step(self) -> float | None:
        return clock.usual_interval(self.times)


class Split(NamedTuple):
    train: list[Case]
    validation: list[Case]
    test: list[Case]


ROLES = Split._fields  # what a case can be used for


def split_cases(
    cases: Sequence[Case], validation: float = 0.15, test: float = 0.25, seed: int = 0
) -> Split:
    """Split cases at random into train, validation and test, with these shares for the last two.

    Each case goes to one part whole, since windows of one case are not independent.
    """
    shuffled = [cases[i] for i in np.random.default_rng(seed).permutation(len(cases))]
    test_end = round(test * len(cases))
    validation_end = test_end + round(validation * len(cases))
    return Split(shuffled[validation_end:], shuffled[test_end:validation_end], shuffled[:test_end])
