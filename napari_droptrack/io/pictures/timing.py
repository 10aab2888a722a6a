"""Estimate the camera's frame rate, and each frame's time, from a file's time stamps.

A step is the time between two saved frames. The set rate is the one that the file's header states.
"""

from typing import NamedTuple

import numpy as np

from napari_droptrack.results.pictures.source import MAX_STEP_FRAMES

MAX_JITTER_INTERVALS = 0.02  # in frame intervals; less is put down to the clock, not the camera
WINDOWS_CLOCK_STEP_S = 1 / 64  # recorders on Windows stamp their frames with a clock this coarse
MIN_SHARE_AT_SET_RATE = 0.2  # if this share of steps match the set rate, the camera reached it


class Timing(NamedTuple):
    """A movie's frame rate, and when each of its frames was taken."""

    fps: float | None = None
    ticks: np.ndarray | None = None  # each frame's time in intervals of 1 / fps, if not 0, 1, 2, …
    notes: tuple[str, ...] = ()


def from_stamps(stamps: np.ndarray, set_rate: float | None, resolution: float = 0) -> Timing:
    """Estimate the frame rate from time stamps, leaving out gaps such as dropped frames.

    Args:
        stamps: Each frame's time in seconds.
        set_rate: The rate in the file's header, which is kept if the stamps agree with it.
        resolution: The step in seconds to which the stamps were rounded.
    """
    set_rate = set_rate if set_rate and 0 < set_rate < np.inf else None
    steps = np.diff(stamps)
    if not (steps >= 0).all():
        return Timing(set_rate, notes=("its time stamps run backward, so they are not used",))
    if not steps.any():
        return Timing(set_rate)
    if _are_from_windows_clock(steps):
        resolution = max(resolution, WINDOWS_CLOCK_STEP_S)
    usual = _usual_step(steps, set_rate, resolution)
    # A gap is longer than rounding can explain. Factors such as 0.999 leave room for float error.
    is_gap = (steps > MAX_STEP_FRAMES * usual) & (steps > 0.999 * (usual + resolution))
    interval = steps[~is_gap].mean() or usual
    # The duration of each run of frames between two gaps is off by up to one rounding.
    uncertainty = 1e-3 * interval + resolution * (is_gap.sum() + 1) / np.count_nonzero(~is_gap)
    if set_rate and abs(interval - 1 / set_rate) < uncertainty:
        interval = 1 / set_rate
    notes = []
    if set_rate and abs(interval * set_rate - 1) > 0.01:
        notes.append(
            f"the header sets {set_rate:g} frames/s, but by their time stamps the saved frames run "
            f"at {1 / interval:.5g} frames/s, which is used"
        )
    tolerance = MAX_JITTER_INTERVALS + 1.07 * resolution / interval  # a little over one rounding
    times = _times_in_intervals(steps / interval, is_gap, tolerance)
    return Timing(float(1 / interval), times, tuple(notes))


def rounding_of(stamps: np.ndarray, set_rate: float | None) -> float:
    """The resolution of stamps in seconds that do not state it: a millisecond, or none."""
    are_whole_ms = np.allclose(stamps * 1000, (stamps * 1000).round(), rtol=0, atol=1e-4)
    # Stamps in whole milliseconds have probably been rounded, unless a camera ran at 1000 Hz.
    is_1000_fps = not set_rate and np.isclose(np.diff(stamps).min(), 1e-3)
    return 1e-3 if are_whole_ms and not is_1000_fps else 0


def _are_from_windows_clock(steps: np.ndarray) -> bool:
    """Whether all steps are multiples of the Windows clock's 1/64 s, to within a millisecond."""
    multiples = steps / WINDOWS_CLOCK_STEP_S
    are_whole = np.abs(multiples - multiples.round()).max() < 1e-3 / WINDOWS_CLOCK_STEP_S
    return bool(steps.mean() > 0.9 * WINDOWS_CLOCK_STEP_S and are_whole)


def _usual_step(steps: np.ndarray, set_rate: float | None, resolution: float) -> float:
    """The time between two frames that have no gap between them, in seconds."""
    if set_rate and _ran_at_set_rate(set_rate, steps, resolution):
        return 1 / set_rate
    median = np.quantile(steps, 0.5, method="lower")
    return steps[steps <= median + 1.1 * resolution].mean() or steps.mean()


def _ran_at_set_rate(set_rate: float, steps: np.ndarray, resolution: float) -> bool:
    """Whether the camera ran at the set rate, even if many of its frames were not saved."""
    matches = np.abs(steps - 1 / set_rate) < max(0.999 * resolution, 0.1 / set_rate)
    # A recorder that soon falls behind goes on to save every second or third frame.
    intervals = steps * set_rate
    are_whole = np.allclose(intervals, intervals.round(), rtol=0, atol=0.1)
    skips_frames = matches.sum() >= 3 and are_whole
    if matches.mean() < MIN_SHARE_AT_SET_RATE and not skips_frames:
        return False
    return bool(abs(steps[matches].mean() * set_rate - 1) < 0.1)


def _times_in_intervals(
    steps: np.ndarray, is_gap: np.ndarray, tolerance: float
) -> np.ndarray | None:
    """Each frame's time in frame intervals, or None if the frames are evenly spaced.

    `steps` and `tolerance` are in intervals too. The times always rise, and are free of the
    stamps' rounding if the camera was steady.
    """
    ideal = np.where(is_gap, steps.round(), 1)
    fits = np.abs(steps - ideal) <= tolerance
    if fits[~is_gap].all():
        return np.cumsum([0, *np.where(fits, ideal, steps)]) if is_gap.any() else None
    # Frames that share a stamp are spread evenly over the time until the next stamp.
    times, first_frames = np.unique(np.cumsum([0, *steps]), return_index=True)
    count = len(steps) + 1
    end_time = times[-1] + count - first_frames[-1]
    return np.interp(np.arange(count), [*first_frames, count], [*times, end_time])
