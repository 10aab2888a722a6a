"""Judge tracks by their whole course, which the linker cannot see a picture at a time.

A sighting is one droplet in one picture, and is cut if the picture's edge hides part of it. Rows
are in order of time, which is counted in pictures. The frames that repeat a picture share a time.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from napari_droptrack.support.compiling import contiguous
from napari_droptrack.tracking.assignment import assign
from napari_droptrack.tracking.space import NONE, POSITION_NOISE_PX, Sightings, length

MAX_GAP_PICTURES = 16  # between two sightings on one course
MAX_GROWTH = 0.25  # between two sightings on one course, in the log of the radius
MAX_MISS_PER_TRAVEL = 0.2  # beyond half a radius; it allows for a bend, or a frame that was lost
MIN_STEADY_PICTURES = 5
# False detections line up by chance, but seldom this often and this well.
MAX_USUAL_STEP_PICTURES = 2
MAX_USUAL_MISFIT = 0.35
MAX_GAP_PER_SIGHTING = 3  # a piece bridges this many pictures for each one that shows it
VELOCITY_PICTURES = 5  # the velocity at a track's end is the mean over this many sightings


@dataclass
class _Paths(Sightings):
    """A row per track and picture, sorted by track and then by time."""

    track: np.ndarray
    time: np.ndarray

    @classmethod
    def of(
        cls, track: np.ndarray, times: np.ndarray, seen: Sightings
    ) -> tuple["_Paths", np.ndarray]:
        """The paths, and the row in them of each sighting."""
        order = np.argsort(track, kind="stable")
        is_new = np.ones(len(order), bool)
        is_new[1:] = (np.diff(track[order]) != 0) | (np.diff(times[order]) != 0)
        rows = np.empty(len(order), int)
        rows[order] = np.cumsum(is_new) - 1
        return cls(seen.position, seen.radius, seen.cut, track, times)[order[is_new]], rows


def steady_runs(track: np.ndarray, times: np.ndarray, seen: Sightings) -> np.ndarray:
    """Number the stretches of track that move steadily. The other sightings get -1.

    In such a run each sighting lies between its neighbours, and has their size. It is whole in
    several pictures, and gets further than its diameter.
    """
    paths, rows = _Paths.of(track, times, seen)
    misfit = np.full(len(paths), np.inf)
    misfit[1:-1] = _misfit(paths[:-2], paths[1:-1], paths[2:])
    on_course = misfit < 1
    begins = on_course & ~np.roll(on_course, 1)
    inner = np.where(on_course, np.cumsum(begins), -1)
    # A run includes the neighbour at either end.
    run = np.max([inner, np.roll(inner, 1), np.roll(inner, -1)], axis=0)

    whole = (run >= 0) & ~paths.cut
    places = pd.DataFrame(paths.position[whole]).groupby(run[whole])
    travel = length((places.max() - places.min()).to_numpy())
    columns = pd.DataFrame({"radius": paths.radius, "step": np.diff(paths.time, prepend=0)})
    columns["misfit"] = np.where(on_course, misfit, np.nan)
    usual = columns[whole].groupby(run[whole]).median()
    is_steady = (places.size() >= MIN_STEADY_PICTURES) & (usual.step <= MAX_USUAL_STEP_PICTURES)
    is_steady &= usual.misfit < MAX_USUAL_MISFIT
    is_steady &= travel > 2 * (usual.radius + POSITION_NOISE_PX)
    return np.where(np.isin(run, usual.index[is_steady]), run, -1)[rows]


def _misfit(before: _Paths, middle: _Paths, after: _Paths) -> np.ndarray:
    """How far each middle sighting is from its interpolated place and size, in tolerances."""
    linked = _may_follow(before, middle) & _may_follow(middle, after)
    linked &= before.track == after.track
    share = (middle.time - before.time) / np.where(linked, after.time - before.time, 1)
    travel = after.position - before.position
    miss = length(before.position + share[:, None] * travel - middle.position)
    growth = np.abs(np.log(middle.radius / np.sqrt(before.radius * after.radius)))
    growth[before.cut | middle.cut | after.cut] = 0
    misfit = np.maximum(miss / _reach(middle.radius, length(travel)), growth / MAX_GROWTH)
    return np.where(linked, misfit, np.inf)


def _may_follow(before: _Paths, after: _Paths) -> np.ndarray:
    """Whether the later sighting comes soon enough, and is alike in size as far as that shows."""
    elapsed = after.time - before.time
    growth = np.log(after.radius / before.radius)
    smaller_is_cut = np.where(growth > 0, before.cut, after.cut)
    is_alike = (np.abs(growth) < MAX_GROWTH) | smaller_is_cut
    return is_alike & (elapsed > 0) & (elapsed <= MAX_GAP_PICTURES)


def _reach(radius: np.ndarray, travel: np.ndarray) -> np.ndarray:
    """How far from its course a sighting may lie."""
    return (radius + POSITION_NOISE_PX) / 2 + MAX_MISS_PER_TRAVEL * travel


def close_gaps(track: np.ndarray, times: np.ndarray, seen: Sightings) -> np.ndarray:
    """Return new track ids, in which the pieces of one droplet's track are joined.

    This is the gap closing of Jaqaman et al. (2008). Two pieces are joined if each one's velocity
    leads to the other, and they are chosen by a linear assignment.
    """
    if len(track) == 0:
        return track
    track, _ = pd.factorize(track)
    paths, _ = _Paths.of(track, times, seen)
    first = np.flatnonzero(np.diff(paths.track, prepend=-1))
    last = np.append(first[1:], len(paths)) - 1
    steps = np.minimum(last - first, VELOCITY_PICTURES - 1)
    starts, ends = paths[first], paths[last]
    entering = _velocity(starts, paths[first + steps])
    leaving = _velocity(paths[last - steps], ends)

    candidates, exists = _starts_ahead(ends, leaving, starts)
    before, after = ends[np.arange(len(ends))[:, None]], starts[candidates]
    elapsed = (after.time - before.time)[..., None]
    travel = after.position - before.position
    forward = length(travel - leaving[:, None] * elapsed)
    backward = length(travel - entering[candidates] * elapsed)
    # One sighting has no velocity, so there the other piece's must do.
    miss = np.fmax(forward, backward) / _reach(before.radius, length(travel))
    possible = exists & _may_follow(before, after) & ~before.cut & ~after.cut & (miss < 1)
    longest_gap = MAX_GAP_PER_SIGHTING * (last - first + 1)
    possible &= elapsed[..., 0] <= np.minimum(longest_gap[:, None], longest_gap[candidates])
    columns = assign(np.where(possible, miss - 1, 0), contiguous(candidates, int), len(starts))
    earlier = np.flatnonzero(columns != NONE)

    joined = np.arange(len(starts))
    joined[candidates[earlier, columns[earlier]]] = earlier
    while (joined != joined[joined]).any():  # follow each chain back to its first piece
        joined = joined[joined]
    return joined[track]


def _velocity(before: _Paths, after: _Paths) -> np.ndarray:
    """The mean velocity between two sightings, or NaN where they are one."""
    elapsed = after.time - before.time
    return (after.position - before.position) / np.where(elapsed > 0, elapsed, np.nan)[:, None]


def _starts_ahead(
    ends: _Paths, velocity: np.ndarray, starts: _Paths
) -> tuple[np.ndarray, np.ndarray]:
    """For each end and each later picture, the start nearest to its course, and if there is any."""
    elapsed = np.arange(1, MAX_GAP_PICTURES + 1)
    expected = ends.position[:, None] + np.nan_to_num(velocity)[:, None] * elapsed[:, None]
    # Pictures are laid far apart on an extra axis, so that one search serves all of them.
    apart = length(np.ptp(starts.position, axis=0)) + 2 * starts.radius.max()
    tree = KDTree(np.column_stack([starts.position, apart * starts.time.round()]))
    points = np.dstack([expected, apart * (ends.time.round()[:, None] + elapsed)])
    distance, nearest = tree.query(points, distance_upper_bound=apart)
    exists = np.isfinite(distance)
    return np.where(exists, nearest, 0), exists
