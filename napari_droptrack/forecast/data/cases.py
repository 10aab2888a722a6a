"""One simulation run, as it was loaded."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from napari_droptrack.support.errors import InputError

FEWEST_CASES = 3  # to train on, so that some can be left out for calibration


@dataclass(frozen=True, eq=False)
class Case:
    """One run. `Case(name, table)` is enough; with `volumes`, ND, d32 and size bins are derived."""

    name: str
    table: pd.DataFrame  # a column per feature, indexed by evenly spaced times
    volumes: Sequence[np.ndarray] | None = None  # of every drop, at each step
    conditions: Mapping[str, float] = field(default_factory=dict)
    length_unit: str | None = None  # where the file states it

    def __len__(self) -> int:
        return len(self.table)

    def head(self, steps: int) -> "Case":
        if not 1 <= steps <= len(self):
            raise InputError(f"{self.name}: cannot observe {steps} steps of the {len(self)} it has")
        volumes = None if self.volumes is None else self.volumes[:steps]
        return replace(self, table=self.table.iloc[:steps], volumes=volumes)

    @property
    def start(self) -> float:
        return float(self.table.index[0])

    @property
    def time_step(self) -> float | None:
        return (
            (float(self.table.index[-1]) - self.start) / (len(self) - 1) if len(self) > 1 else None
        )


class Split(NamedTuple):
    train: list[Case]
    validation: list[Case]
    test: list[Case]


def split_cases(
    cases: Sequence[Case], validation: float = 0.15, test: float = 0.25, seed: int = 0
) -> Split:
    """Train, validation and test cases, drawn at random with these shares for the last two.

    Cases are shared out whole, since windows of one case are not independent.
    """
    shuffled = [cases[i] for i in np.random.default_rng(seed).permutation(len(cases))]
    a, b = round(test * len(cases)), round(test * len(cases)) + round(validation * len(cases))
    return Split(shuffled[b:], shuffled[a:b], shuffled[:a])
