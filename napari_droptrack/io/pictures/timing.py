"""From a file's time stamps to the camera's rate, and to when each frame was taken."""

from typing import NamedTuple

import numpy as np

from napari_droptrack.results.pictures.source import GAP

STEADY = 0.02  # of an interval: less jitter than this is the clock's, not the camera's
WINDOWS_TICK = 1 / 64  # s: the step of the clock that recorders stamp by there
AT_SET_RATE = 0.2  # the share of the steps that shows the set rate to have been reached


class Timing(NamedTuple):
    fps: float | None = None
    ticks: np.ndarray | None = None  # each frame's time in intervals of 1 / fps, if not 0, 1, 2, …
    notes: tuple[str, ...] = ()


def from_stamps(stamps: np.ndarray, set_rate: float | None, resolution: float = 0) -> Timing:
    """The rate is that between the gaps. Stamps are in seconds, rounded to `resolution`."""
    set_rate = set_rate if set_rate and 0 < set_rate < np.inf else None
    steps = np.diff(stamps)
    if not (steps >= 0).all():
        return Timing(set_rate, notes=("its time stamps run backward, so they are not used",))
    if not steps.any():
        return Timing(set_rate)
    beats = steps / WINDOWS_TICK
    if steps.mean() > 0.9 * WINDOWS_TICK and np.abs(beats - beats.round()).max() < 0.064:
        resolution = max(resolution, WINDOWS_TICK)
    usual = _usual_step(steps, set_rate, resolution)
    gaps = (steps > GAP * usual) & (steps > 0.999 * (usual + resolution))
    interval = steps[~gaps].mean() or usual
    # Each unbroken run is off by up to one rounding.
    doubt = 1e-3 * interval + resolution * (gaps.sum() + 1) / np.count_nonzero(~gaps)
    if set_rate and abs(interval - 1 / set_rate) < doubt:
        interval = 1 / set_rate
    notes = []
    if set_rate and abs(interval * set_rate - 1) > 0.01:
        notes.append(
            f"the header sets {set_rate:g} frames/s, but by their time stamps the saved frames run "
            f"at {1 / interval:.5g} frames/s, which is used"
        )
    ticks = _ticks(steps / interval, gaps, STEADY + 1.07 * resolution / interval)
    return Timing(float(1 / interval), ticks, tuple(notes))


def _usual_step(steps: np.ndarray, set_rate: float | None, resolution: float) -> float:
    if set_rate:
        near = np.abs(steps - 1 / set_rate) < max(0.999 * resolution, 0.1 / set_rate)
        # A recorder that soon falls behind keeps to every second or third frame of the camera's.
        on_its_beat = near.sum() >= 3 and np.allclose(
            steps * set_rate, (steps * set_rate).round(), 0, 0.1
        )
        if (near.mean() >= AT_SET_RATE or on_its_beat) and abs(
            steps[near].mean() * set_rate - 1
        ) < 0.1:
            return 1 / set_rate
    middle = np.quantile(steps, 0.5, method="lower")
    return steps[steps <= middle + 1.1 * resolution].mean() or steps.mean()


def _ticks(steps: np.ndarray, gaps: np.ndarray, tolerance: float) -> np.ndarray | None:
    """Without the stamps' rounding, and always rising."""
    whole = np.where(gaps, steps.round(), 1)
    fits = np.abs(steps - whole) <= tolerance
    if fits[~gaps].all():
        return np.cumsum([0, *np.where(fits, whole, steps)]) if gaps.any() else None
    # Frames that share a stamp share the time until the next.
    times, first = np.unique(np.cumsum([0, *steps]), return_index=True)
    end = len(steps) + 1
    return np.interp(np.arange(end), [*first, end], [*times, times[-1] + end - first[-1]])
