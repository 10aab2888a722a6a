"""Advancing and receding contact angles, from how a drop's two contact points move."""

import numpy as np

# A contact point has moved once it is the larger of these two from where it last was.
MIN_STRIDE_PX = 2.0
MIN_STRIDE_BASES = 0.01
MIN_STRIDES = 3  # with fewer, it is taken to be pinned
MIN_SLIDE_BASES = 0.25  # both contact points of a sliding drop travel this far the same way


def moving_angles(places: np.ndarray, angles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The angles at each stride outward, and those at each stride inward.

    Both arrays are (pictures, 2), left and right, and the places are along the baseline. A stride
    has a fixed length, so the time for which a contact point is pinned does not weigh in.
    """
    stride = max(MIN_STRIDE_PX, MIN_STRIDE_BASES * np.median(np.diff(places)))
    if np.ptp(np.diff(places)) < MIN_STRIDES * stride and not _slides(places):  # the camera shakes
        return np.empty(0), np.empty(0)
    advancing: list[float] = []
    receding: list[float] = []
    for outward, side_angles in zip((places * [-1, 1]).T.tolist(), angles.T.tolist(), strict=True):
        mark = outward[0]
        for place, angle in zip(outward, side_angles, strict=True):
            if abs(place - mark) > stride:
                (advancing if place > mark else receding).append(angle)
                mark = place
    moving = [np.array(each if len(each) >= MIN_STRIDES else []) for each in (advancing, receding)]
    return moving[0], moving[1]


def sliding_speed(places: np.ndarray, times: np.ndarray) -> float:
    """The mean speed of the base's middle, or NaN if the drop does not slide."""
    travel = abs(np.mean(places[-1] - places[0]))
    return travel / (times[-1] - times[0]) if _slides(places) else np.nan


def _slides(places: np.ndarray) -> bool:
    travels = places[-1] - places[0]
    return (travels * np.sign(travels[0])).min() > MIN_SLIDE_BASES * np.median(np.diff(places))
