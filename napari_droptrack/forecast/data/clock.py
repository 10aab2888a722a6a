"""Resample a solver's outputs, which may be uneven in time, onto a forecast model's steps.

An output is one row that the solver wrote, and `times` holds the time of each. A step is one point
of the model's time grid. `values` are (outputs, features).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median_low

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import make_interp_spline

from napari_droptrack.support.errors import InputError

MAX_STEPS = 20_000
MAX_ROUNDING_STEPS = 0.05  # a time this near to a step is taken to differ only by rounding
MAX_OFFSET_STEPS = 0.25  # an output this near to a step counts as that step's
MAX_GAP_SHARE = 0.15  # the longest gap that is interpolated, as a share of a typical run
MIN_SLOWING = 3  # samples whose intervals grow by this factor, and steadily, keep their own times
ALWAYS_BRIDGED_STEPS = 4  # a gap this short is interpolated even in a short run


def usual_interval(times: np.ndarray) -> float | None:
    """Return the usual time between outputs, even if some outputs are missing."""
    if len(times) < 2:
        return None
    gaps = np.diff(times)
    interval_count = np.rint(gaps / median_low(gaps)).sum()  # a double gap counts as two
    return float((times[-1] - times[0]) / interval_count)


def rows_kept_after_restarts(times: np.ndarray) -> np.ndarray:
    """Mark the rows that no later row replaces. A restarted solver writes some times again."""
    earliest_from_here = np.minimum.accumulate(times[::-1])[::-1]
    return times < np.append(earliest_from_here[1:], np.inf)


def first_row_out_of_order(times: np.ndarray) -> int | None:
    """Return the first row that goes back in time, or None if restarts explain all such rows.

    Restarts are rare (three, or one in ten rows), and never come in two successive rows.
    """
    backward = np.flatnonzero(np.diff(times) <= 0) + 1
    are_few = len(backward) <= max(3, len(times) / 10)
    are_adjacent = (np.diff(backward) == 1).any()
    return None if are_few and not are_adjacent else int(backward[0])


def longest_gap(steps: float) -> int:
    """Return the longest gap, in steps, that is interpolated in runs of this length."""
    return max(ALWAYS_BRIDGED_STEPS, round(MAX_GAP_SHARE * steps))


def _slows_down(times: np.ndarray) -> bool:
    """Tell whether the intervals grow from each third of the outputs to the next, as a lab's do."""
    if len(times) < 5:
        return False
    early, middle, late = map(np.median, np.array_split(np.diff(times), 3))
    return bool(early < middle < late and late >= MIN_SLOWING * early)


@dataclass(frozen=True)
class Clock:
    """A model's time grid: step n is at the time `start + n * step`. Model files store it.

    Where samples are taken ever less often, the steps are at their `times`, and `step` is the
    interval after those.
    """

    start: float
    step: float
    longest_gap: int  # in steps
    times: Sequence[float] = ()

    @classmethod
    def fit(cls, runs: Sequence[np.ndarray]) -> "Clock":
        """Return the grid with the median start and the median interval of these runs' times."""
        if 2 * sum(map(_slows_down, runs)) > len(runs):
            times = max(filter(_slows_down, runs), key=len)
            last_interval = float(times[-1] - times[-2])
            return cls(float(times[0]), last_interval, longest_gap(len(times)), times.tolist())
        intervals = [interval for interval in map(usual_interval, runs) if interval]
        step = median_low(intervals) if intervals else 1.0
        start = float(median_low(times[0] for times in runs))
        duration = np.median([times[-1] - times[0] for times in runs])
        return cls(start, step, longest_gap(duration / step))

    def time(self, steps: ArrayLike) -> np.ndarray:
        """Convert step numbers to times."""
        if self.times:
            return make_interp_spline(range(len(self.times)), self.times, k=1)(steps)
        return self.start + self.step * np.asarray(steps)

    def _to_steps(self, times: np.ndarray) -> np.ndarray:
        """Convert times to fractional step numbers."""
        if self.times:
            return make_interp_spline(self.times, range(len(self.times)), k=1)(times)
        return (times - self.start) / self.step

    def count_rows_within(self, times: np.ndarray, steps: int) -> int:
        """Count the outputs that lie within the first `steps` steps."""
        last_position = steps - 1 + MAX_OFFSET_STEPS
        return int(np.searchsorted(self._to_steps(times), last_position, "right"))

    def count_rows_before_gap(self, times: np.ndarray) -> int:
        """Count the outputs before the first gap that is too long to interpolate."""
        too_long = np.diff(self._to_steps(times)) > self.longest_gap + MAX_OFFSET_STEPS
        return int(too_long.argmax()) + 1 if too_long.any() else len(times)

    def count_steps(self, times: np.ndarray) -> int:
        """Count the steps from the start to the last output."""
        return int(np.floor(self._to_steps(times[-1]) + MAX_OFFSET_STEPS)) + 1

    def matches(self, times: np.ndarray) -> bool:
        """Return whether there is one output at each step, so that none needs resampling."""
        offsets = self._to_steps(times) - np.arange(len(times))
        return bool(np.abs(offsets).max() < MAX_ROUNDING_STEPS)

    def check(self, times: np.ndarray) -> None:
        """Raise an InputError if outputs at these times cannot be resampled onto the grid."""
        if abs(self._to_steps(times[0])) > self.longest_gap + MAX_OFFSET_STEPS:
            raise InputError(
                f"starts at time {times[0]:g}, too far from the start of the others at "
                f"{self.start:g}; give it from the same start, or shift its times"
            )
        rows = self.count_rows_before_gap(times)
        if rows < len(times):
            raise InputError(
                f"has no output between the times {times[rows - 1]:g} and {times[rows]:g}; at most "
                f"{self.longest_gap} steps of {self.step:g} can be bridged"
            )
        min_steps = 2 if len(times) > self.longest_gap else 1
        if self.count_steps(times) < min_steps:
            raise InputError(
                f"has {len(times)} outputs that end at time {times[-1]:g}, within the first "
                f"step of {self.step:g}; are the times in the same unit?"
            )
        if self.count_steps(times) > MAX_STEPS:
            raise InputError(f"spans more than the limit of {MAX_STEPS:,} steps of {self.step:g}")

    def resample(self, times: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Interpolate linearly onto the steps. Steps before the first output take its values."""
        if self.matches(times):
            return values
        grid = self.time(np.arange(self.count_steps(times)))
        return np.column_stack([np.interp(grid, times, column) for column in values.T])

    def nearest_outputs(self, times: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Return the output nearest to each step, or NaN where there is none near enough."""
        positions = self._to_steps(times)
        steps = np.arange(self.count_steps(times))
        midpoints = (positions[1:] + positions[:-1]) / 2
        nearest = np.searchsorted(midpoints, steps)
        is_near = np.abs(positions[nearest] - steps) <= MAX_OFFSET_STEPS
        return np.where(is_near[:, None], values[nearest], np.nan)

    def resampling_note(self, times: np.ndarray) -> str:
        """Tell the user what `resample` does to outputs at these times."""
        kind = "of the training cases' times" if self.times else f"even steps of {self.step:g}"
        steps = f"{self.count_steps(times)} {kind}"
        note = f"its {len(times)} outputs were interpolated to {steps}"
        if self._to_steps(times[0]) > 1 - MAX_OFFSET_STEPS:
            note += f", and the first, at time {times[0]:g}, stands for earlier ones"
        return note
