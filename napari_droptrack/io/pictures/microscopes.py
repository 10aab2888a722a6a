"""A microscope's file as `Frames`."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np

from napari_droptrack.io.microscopes.acquisition import Acquisition
from napari_droptrack.io.microscopes.opening import Hyperstack
from napari_droptrack.io.pictures import timing
from napari_droptrack.io.pictures.frames import Frames, sliced_frames
from napari_droptrack.outlines.calibration import Calibration
from napari_droptrack.results.pictures.settings import AxisChoice


def open_microscope(path: Path, choice: AxisChoice) -> Frames:
    """The file names its axes, so the user's letters are not needed, and not used."""
    with ExitStack() as on_failure:
        stack = on_failure.enter_context(Hyperstack(path, choice.series))
        acquisition = stack.acquisition
        choice = replace(choice, axes=stack.axes)
        frames = sliced_frames(
            stack.chosen.name, stack.shape, choice, stack.__getitem__, acquisition.channels
        )
        steps = acquisition.steps_um
        if {"Y", "X"} <= set(steps):
            frames.calibration = Calibration.of_pixel(steps["Y"], steps["X"])
        frames = replace(frames, notes=stack.notes, close=stack.close).timed(timing_of(acquisition))
        on_failure.pop_all()
    return frames


def timing_of(acquisition: Acquisition) -> timing.Timing:
    if acquisition.sizes["T"] < 2:
        return timing.Timing()
    rate = 1 / acquisition.interval if acquisition.interval else None
    stamps = acquisition.stamps
    if stamps is None or not np.isfinite(stamps).all():
        return timing.Timing(rate)
    return timing.from_stamps(stamps, rate, timing.rounding_of(stamps, rate))
