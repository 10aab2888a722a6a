"""Put a solver's outputs on a model's even steps, from nothing later than the last of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median_low

import numpy as np
from numpy.typing import ArrayLike

from napari_droptrack.support.errors import InputError

MOST_STEPS = 20_000
ON_TIME = 0.05  # steps by which printing may have rounded a time
REACH = 0.25  # steps, within which an output counts as that of a step
LONGEST_GAP = 0.15  # of a typical run


def interval(times: np.ndarray) -> float | None:
    """The usual time between outputs, whatever some were missed."""
    if len(times) < 2:
        return None
    gaps = np.diff(times)
    return float((times[-1] - times[0]) / np.rint(gaps / median_low(gaps)).sum())


def standing(times: np.ndarray) -> np.ndarray:
    """Which rows no later row has replaced, as happens when a solver restarts."""
    later = np.minimum.accumulate(times[::-1])[::-1]
    return times < np.append(later[1:], np.inf)


def first_disorder(times: np.ndarray) -> int | None:
    """The first row that goes back in time, if more do than restarts could explain."""
    back = np.flatnonzero(np.diff(times) <= 0) + 1
    is_order = len(back) <= max(3, len(times) / 10) and not (np.diff(back) == 1).any()
    return None if is_order else int(back[0])


def longest_gap(steps: float) -> int:
    return max(4, round(LONGEST_GAP * steps))


@dataclass(frozen=True)
class Clock:
    start: float
    step: float
    longest_gap: int  # steps

    @classmethod
    def of(cls, runs: Sequence[np.ndarray]) -> "Clock":
        """That of the typical run."""
        step = median_low([own for own in map(interval, runs) if own] or [1.0])
        duration = np.median([times[-1] - times[0] for times in runs])
        return cls(
            float(median_low(times[0] for times in runs)), step, longest_gap(duration / step)
        )

    def time(self, steps: ArrayLike) -> np.ndarray:
        return self.start + self.step * np.asarray(steps)

    def _places(self, times: np.ndarray) -> np.ndarray:
        return (times - self.start) / self.step

    def rows_within(self, times: np.ndarray, steps: int) -> int:
        """How many outputs the first steps hold."""
        return int(np.searchsorted(self._places(times), steps - 1 + REACH, "right"))

    def rows_bridged(self, times: np.ndarray) -> int:
        """How many outputs come before any gap that is too long."""
        too_long = np.diff(self._places(times)) > self.longest_gap + REACH
        return int(too_long.argmax()) + 1 if too_long.any() else len(times)

    def steps_in(self, times: np.ndarray) -> int:
        return int(np.floor(self._places(times[-1]) + REACH)) + 1

    def keeps(self, times: np.ndarray) -> bool:
        return bool(np.abs(self._places(times) - np.arange(len(times))).max() < ON_TIME)

    def check(self, times: np.ndarray) -> None:
        if abs(self._places(times[0])) > self.longest_gap + REACH:
            raise InputError(
                f"starts at time {times[0]:g}, too far from the start of the others at "
                f"{self.start:g}; give it from the same start, or shift its times"
            )
        if (rows := self.rows_bridged(times)) < len(times):
            raise InputError(
                f"has no output between the times {times[rows - 1]:g} and {times[rows]:g}; at most "
                f"{self.longest_gap} steps of {self.step:g} can be bridged"
            )
        if self.steps_in(times) < (2 if len(times) > self.longest_gap else 1):
            raise InputError(
                f"has {len(times)} outputs that end at time {times[-1]:g}, within the first "
                f"step of {self.step:g}; are the times in the same unit?"
            )
        if self.steps_in(times) > MOST_STEPS:
            raise InputError(f"spans more than the limit of {MOST_STEPS:,} steps of {self.step:g}")

    def resample(self, times: np.ndarray, values: np.ndarray) -> np.ndarray:
        """In straight lines between the outputs. Before the first, its values hold."""
        if self.keeps(times):
            return values
        steps = self.time(np.arange(self.steps_in(times)))
        return np.column_stack([np.interp(steps, times, column) for column in values.T])

    def pick(self, times: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The output nearest to each step, as it is, and NaN where none is within reach."""
        places = self._places(times)
        steps = np.arange(self.steps_in(times))
        nearest = np.searchsorted((places[1:] + places[:-1]) / 2, steps)
        return np.where(np.abs(places[nearest] - steps)[:, None] <= REACH, values[nearest], np.nan)

    def describe(self, times: np.ndarray) -> str:
        """What resampling does with these outputs."""
        steps = f"{self.steps_in(times)} even steps of {self.step:g}"
        note = f"its {len(times)} outputs were interpolated to {steps}"
        if self._places(times[0]) > 1 - REACH:
            note += f", and the first, at time {times[0]:g}, stands for earlier ones"
        return note
