"""Estimate how a microscope's stage moves under droplets at rest, by registering their positions.

A stage drifts, and comes back a little off after each round of its positions. A linker would take
such a jolt for a velocity, so it is taken out first.
"""

from itertools import pairwise

import numpy as np
from scipy.spatial import KDTree

from napari_droptrack.tracking.space import length

MAX_DRIFT_VIEWS = 0.25  # droplets that go further, as a share of the picture, are in a flow
MIN_DROPLETS = 5
MAX_VOTERS = 80
CANDIDATES = 19  # a droplet and two rings of neighbours, in a hexagonal pack
TOLERANCE_PX = 1.5
MIN_SUPPORT = 0.5  # the share of the droplets that move as one, if they are at rest
MIN_SHARE_OF_BEST = 0.9  # a lattice fits several shifts about equally, and the shortest is taken
MAX_SHARE_UNREGISTERED = 0.2  # of the steps, as where a picture is out of focus


def stage_course(
    frames: np.ndarray, positions: np.ndarray, shape: tuple[int, ...], frame_count: int
) -> np.ndarray | None:
    """The stage's (y, x) in each frame, or None if it stands still or the droplets are not at rest.

    `frames` is sorted, and `positions` has a row for each.
    """
    numbers, starts, counts = np.unique(frames, return_index=True, return_counts=True)
    pictures = [
        (number, positions[start : start + count])
        for number, start, count in zip(numbers, starts, counts, strict=True)
        if count >= MIN_DROPLETS
    ]
    if len(pictures) < MIN_SUPPORT * frame_count:
        return None
    steps = np.zeros((frame_count, 2))
    place = np.zeros(2)
    failures = 0
    for done, ((previous, before), (frame, after)) in enumerate(pairwise(pictures)):
        shift = _common_shift(before, after)
        failures += shift is None or frame > previous + 1
        steps[frame] = 0 if shift is None else shift
        place += steps[frame]
        is_far = length(place) > MAX_DRIFT_VIEWS * min(shape)
        if is_far or failures > 1 + MAX_SHARE_UNREGISTERED * done:
            return None
    return steps.cumsum(axis=0) if length(steps).max() > TOLERANCE_PX else None


def _common_shift(before: np.ndarray, after: np.ndarray) -> np.ndarray | None:
    """The offset that takes most droplets to one in the next picture, as in a Hough transform."""
    voters = before[:: len(before) // MAX_VOTERS + 1]
    distances, nearest = KDTree(after).query(voters, min(CANDIDATES, len(after)))
    offsets = after[nearest] - voters[:, None]
    if (distances[:, 0] < TOLERANCE_PX).mean() > MIN_SHARE_OF_BEST:  # as in most steps
        return np.median(offsets[:, 0], axis=0)
    offsets = offsets.reshape(-1, 2)
    votes = KDTree(offsets).query_ball_point(offsets, TOLERANCE_PX, return_length=True)
    if votes.max() < MIN_SUPPORT * len(voters):
        return None
    popular = offsets[votes >= MIN_SHARE_OF_BEST * votes.max()]
    shortest = popular[length(popular).argmin()]
    return np.median(offsets[length(offsets - shortest) < TOLERANCE_PX], axis=0)
