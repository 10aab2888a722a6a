"""Find frames that repeat the picture before them, as screen captures and converted videos do."""

import numpy as np
from scipy import ndimage

from napari_droptrack.support.compiling import compiled

MAX_REPEATS = 8  # in a row; more are a pause in the flow
MAX_CHANGE_OF_REPEAT = 0.2  # as a share of the change of the new pictures on either side
MIN_AREA_IN_VIEW = 0.8  # as a share of the usual area of droplets
MIN_RUNS_PER_PICTURE = 0.15  # with fewer runs of repeats, the movie is taken to have none


@compiled
def changes(pictures: np.ndarray, before: np.ndarray) -> np.ndarray:
    """The greatest difference between each of (n, height, width) pictures and the one before."""
    greatest = np.empty(len(pictures))
    for index in range(len(pictures)):
        now, last = pictures[index].ravel(), (pictures[index - 1] if index else before).ravel()
        # The bits of a positive float are in its order, and a maximum of integers vectorises.
        greatest[index] = np.int32(np.abs(now - last).view(np.int32).max()).view(np.float32)
    return greatest


def exposure_numbers(changes: np.ndarray, areas: np.ndarray) -> np.ndarray:
    """Number the distinct pictures from 0, and return the number that each frame shows.

    `changes` says how much each frame differs from the one before, and `areas` how much of it
    droplets cover. A blank view between two droplets is quiet too, so it is no evidence.
    """
    is_new = changes > MAX_CHANGE_OF_REPEAT * np.quantile(changes, 0.95)
    # A frame is quiet if it changes far less than some frame shortly before, and one shortly after.
    nearby_change = np.minimum(_recent_maximum(changes), _recent_maximum(changes[::-1])[::-1])
    quiet = changes < MAX_CHANGE_OF_REPEAT * nearby_change
    quiet[0] = False
    runs, _ = ndimage.label(quiet)
    lengths = np.bincount(runs)

    usual_area = np.median(areas[is_new]) if is_new.any() else np.inf
    has_droplets = areas >= MIN_AREA_IN_VIEW * usual_area
    picture_count = np.count_nonzero(is_new & has_droplets)
    repeat_runs = np.unique(runs[has_droplets & quiet & (lengths[runs] <= MAX_REPEATS)])
    if len(repeat_runs) < max(2, MIN_RUNS_PER_PICTURE * picture_count):
        return np.arange(len(changes))

    period = int(np.median(lengths[repeat_runs])) + 1  # the frames that show one picture
    repeats = quiet & (lengths[runs] <= period)
    # If most pictures repeat, assume a new picture every `period` frames in long lulls too.
    if 2 * len(repeat_runs) > picture_count:
        calm = quiet | (nearby_change < MAX_CHANGE_OF_REPEAT * changes.max())
        lulls, _ = ndimage.label(calm & ~is_new & ~repeats)
        for (lull,) in ndimage.find_objects(lulls):
            frame_count = lull.stop - lull.start
            if frame_count > period:
                repeats[lull] = np.arange(1, frame_count + 1) % period != 0
    repeats[0] = False
    return np.cumsum(~repeats) - 1


def _recent_maximum(changes: np.ndarray) -> np.ndarray:
    """The greatest change over each frame and those just before it.

    The time before the first frame counts as having the movie's greatest change.
    """
    window = {"size": MAX_REPEATS + 1, "origin": MAX_REPEATS // 2}
    return ndimage.maximum_filter1d(changes, mode="constant", cval=changes.max(), **window)
