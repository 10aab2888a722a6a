"""Measure the motion of linked sightings (one droplet in one frame), and sum up each track.

An `exposure` is a distinct picture, and `clock` is the time in frames at which it first appeared.
`border` marks a droplet that the picture's edge cuts. `to_square` scales (y, x) to square pixels.
`inside` is the id of the droplet that encloses a sighting, and `added` marks one drawn by hand.
"""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from napari_droptrack.support.compiling import compiled, contiguous
from napari_droptrack.tracking.events import MIN_LASTING_PICTURES

# A path is measured in strides of at least these lengths, so that jitter adds little to it.
MIN_STRIDE_DIAMETERS = 0.1
MIN_STRIDE_PX = 3.0
MIN_STRIDE_JITTERS = 8.0
END_JITTERS = 2.0  # the length of path at either end that jitter may have brought into view
MIN_SPEED_RADII = 0.02  # per frame: a slower droplet has no direction in which to look ahead
NEIGHBOURS = 7  # among which the next droplet ahead is sought
MAX_ANGLE_AHEAD_RAD = np.pi / 4  # between a droplet's heading and the way to one that is ahead

MAX_SPECK_SIZE_RATIO = 0.5  # a speck's diameter over the median of the brief tracks
MIN_LASTING_RATIO = 2  # most tracks last if they have this many times the brief ones' sightings

# In a spray, the drops that are seen only once are many, nearly all, and much of the area.
MIN_SPRAY_DROPS = 10
MIN_SPRAY_TRACK_SHARE = 0.9
MAX_SPRAY_AREA_RATIO = 3  # the area of all sightings over that of those drops


def measure_paths(
    track: np.ndarray,
    times: np.ndarray,
    positions: np.ndarray,
    diameters: ArrayLike,
    in_pictures: bool = False,
) -> pd.DataFrame:
    """Each track's net displacement (`travel`), `path` length, and speed along it (`velocity`).

    The sightings are in order of time, and `positions` is (n, ndim). Those that were measured
    `in_pictures` jitter, by noise or as the camera shakes, and the path leaves that out.
    """
    order = np.argsort(track, kind="stable")
    ids, starts, counts = np.unique(track[order], return_index=True, return_counts=True)
    first, last = contiguous(starts, int), contiguous(starts + counts - 1, int)
    diameters = np.asarray(diameters)[order]
    min_strides = MIN_STRIDE_DIAMETERS * diameters
    points, times = contiguous(positions[order]), contiguous(times[order])
    jitters = np.zeros((len(ids), positions.shape[1], positions.shape[1]))
    if in_pictures:
        jitters = _nearest_covariances(_jitters(points, times, first, last))
        min_strides = min_strides.clip(MIN_STRIDE_PX)
    jitter = np.sqrt(jitters.trace(axis1=1, axis2=2))
    min_strides = contiguous(np.maximum(min_strides, MIN_STRIDE_JITTERS * jitter.repeat(counts)))
    travel = np.linalg.norm(points[last] - points[first], axis=1)
    path = _path_lengths(points, min_strides, jitters, first, last)

    # A passing droplet is first and last whole when jitter takes it inward, so its ends mislead.
    passes = travel > diameters[first]
    end_share = END_JITTERS * jitter / np.where(passes & (path > 0), path, np.inf)
    left_out = np.minimum(end_share * (counts - 1), counts // 4).astype(int)
    first, last = first + left_out, last - left_out
    timed_path = _path_lengths(points, min_strides, jitters, first, last)
    velocity = timed_path / pd.Series(times[last] - times[first], ids)
    return pd.DataFrame({"travel": travel, "path": path, "velocity": velocity})


@compiled
def _jitters(
    positions: np.ndarray, times: np.ndarray, firsts: np.ndarray, lasts: np.ndarray
) -> np.ndarray:
    """Estimate the covariance of each track's jitter, as (tracks, ndim, ndim).

    A sighting's residual is its offset from the line between its neighbours. In a bend successive
    residuals point the same way. Jitter opposes them: their covariance is minus its own.
    """

    def residual(row: int, axis: int) -> float:
        share = (times[row] - times[row - 1]) / (times[row + 1] - times[row - 1])
        before, after = positions[row - 1, axis], positions[row + 1, axis]
        return positions[row, axis] - before - share * (after - before)

    ndim = positions.shape[1]
    covariances = np.zeros((len(firsts), ndim, ndim))
    for track in range(len(firsts)):
        rows = range(firsts[track] + 1, lasts[track] - 1)
        for row in rows:
            for i in range(ndim):
                for j in range(ndim):
                    covariances[track, i, j] -= residual(row, i) * residual(row + 1, j) / len(rows)
    return covariances


def _nearest_covariances(estimates: np.ndarray) -> np.ndarray:
    """Make each matrix symmetric, with no negative variance in any direction."""
    variances, axes = np.linalg.eigh((estimates + estimates.mT) / 2)
    return axes * variances.clip(0)[:, None] @ axes.mT


@compiled
def _path_lengths(
    positions: np.ndarray,
    min_strides: np.ndarray,
    jitters: np.ndarray,
    firsts: np.ndarray,
    lasts: np.ndarray,
) -> np.ndarray:
    """Sum each track's strides. Track k has the rows from firsts[k] to lasts[k].

    A stride ends at the first row that is `min_strides[row]` from its start, or with the track.
    Jitter along it cancels in the sum. That across it, at both its ends, is taken off its square.
    """
    lengths = np.zeros(len(firsts))
    for track in range(len(lengths)):
        start, last = firsts[track], lasts[track]
        for row in range(start, last + 1):
            squared_distance = 0.0
            for axis in range(positions.shape[1]):
                squared_distance += (positions[row, axis] - positions[start, axis]) ** 2
            if squared_distance > 0 and (squared_distance >= min_strides[row] ** 2 or row == last):
                across = _variance_across(jitters[track], positions[start], positions[row])
                lengths[track] += np.sqrt(max(squared_distance - 2 * across, 0.0))
                start = row
    return lengths


@compiled
def _variance_across(covariance: np.ndarray, start: np.ndarray, end: np.ndarray) -> float:
    total = along = squared_distance = 0.0
    for i in range(len(start)):
        total += covariance[i, i]
        squared_distance += (end[i] - start[i]) ** 2
        for j in range(len(start)):
            along += (end[i] - start[i]) * covariance[i, j] * (end[j] - start[j])
    return total - along / squared_distance


def per_track(sightings: pd.DataFrame, to_square: np.ndarray, medians: list[str]) -> pd.DataFrame:
    """Return a row per track. The columns in `medians` get their median over uncut sightings.

    `fleeting` marks a track so brief that it is taken for a false detection.
    """
    distinct = sightings.drop_duplicates(["track", "exposure"])
    whole = distinct[~distinct.border]
    by_track = distinct.groupby("track")
    frames = sightings.groupby("track").frame
    tracks = pd.DataFrame(
        {
            "first_frame": frames.min(),
            "last_frame": frames.max(),
            "pictures": by_track.size(),
            "border": by_track.border.all(),
            "inside": distinct.inside.notna().groupby(distinct.track).mean() > 0.5,
        }
    )
    tracks = tracks.join(whole.filter(medians).groupby(whole.track).median())

    positions = whole[["y_px", "x_px"]] * to_square
    track, clock = whole.track.to_numpy(), whole.clock.to_numpy()
    moves = measure_paths(track, clock, positions.to_numpy(), whole.diameter_px, in_pictures=True)
    tracks["travel_px"] = moves.travel
    tracks["path_px"] = moves.path
    tracks["velocity_px_per_frame"] = moves.velocity
    moved = positions.groupby(track).last() - positions.groupby(track).first()
    tracks["heading_deg"] = np.degrees(np.arctan2(moved.y_px, moved.x_px))

    # A brief track is real if it only grazes the view, or if the user added it.
    is_excused = by_track.border.any() | by_track.added.any()
    tracks["fleeting"] = _are_false_detections(tracks) & ~is_excused
    return tracks.reset_index()


def _are_false_detections(tracks: pd.DataFrame) -> pd.Series:
    """Mark brief tracks in mid-movie as false detections, provided that most tracks last."""
    is_brief = tracks.pictures < MIN_LASTING_PICTURES
    # Small specks at rest last too, but do not show that droplets can be followed.
    is_speck = tracks.travel_px < tracks.diameter_px
    is_speck &= tracks.diameter_px < MAX_SPECK_SIZE_RATIO * tracks.diameter_px[is_brief].median()
    lasting_sightings = tracks.pictures[~is_brief & ~is_speck].sum()
    most_tracks_last = lasting_sightings > MIN_LASTING_RATIO * tracks.pictures[is_brief].sum()
    mid_movie = tracks.first_frame > tracks.first_frame.min()
    mid_movie &= tracks.last_frame < tracks.last_frame.max()
    if not most_tracks_last or is_spray(tracks):
        return pd.Series(False, tracks.index)
    return is_brief & mid_movie


def is_spray(tracks: pd.DataFrame) -> bool:
    """Whether no drop is seen twice, apart from a few things that last."""
    whole = ~tracks.border.to_numpy()
    pictures = tracks.pictures.to_numpy()[whole]
    area = pictures * tracks.diameter_px.to_numpy()[whole] ** 2
    seen_once = pictures == 1
    are_nearly_all = seen_once.sum() > max(MIN_SPRAY_DROPS, MIN_SPRAY_TRACK_SHARE * len(pictures))
    return are_nearly_all and area[seen_once].sum() > area.sum() / MAX_SPRAY_AREA_RATIO


def motion(sightings: pd.DataFrame, to_square: np.ndarray) -> pd.DataFrame:
    """For each sighting of a movie, its speed and the distance to the next counted droplet."""
    positions = sightings[["y_px", "x_px"]] * to_square
    velocities = _velocities(sightings, positions)
    speeds = np.linalg.norm(velocities, axis=1)
    is_moving = speeds > MIN_SPEED_RADII * sightings.diameter_px.to_numpy() / 2
    headings = np.where(is_moving[:, None], velocities, 0)

    counted = sightings.counted.to_numpy()
    spacings = np.full(len(sightings), np.nan)
    if counted.sum() > 1:
        frames = sightings.frame.to_numpy()
        spacings[counted] = _spacings(
            positions.to_numpy()[counted], frames[counted], headings[counted]
        )
    return pd.DataFrame({"velocity_px_per_frame": speeds, "spacing_px": spacings}, sightings.index)


def _velocities(sightings: pd.DataFrame, positions: pd.DataFrame) -> np.ndarray:
    """Return (y, x) velocities in px per frame, by central differences of uncut sightings."""
    keys = ["track", "clock"]
    path = sightings[keys].join(positions)[~sightings.border].drop_duplicates(keys)
    by_track = path.groupby("track")
    here = path.drop(columns="track")
    # At either end of a track, the sighting itself stands in for the missing neighbour.
    after, before = by_track.shift(-1).fillna(here), by_track.shift(1).fillna(here)
    steps = after - before
    velocities = path[keys].join(steps[positions.columns].div(steps.clock, axis=0))
    # A repeated picture gets the velocity of its first showing, and a cut sighting gets NaN.
    return sightings[keys].merge(velocities, how="left", on=keys)[positions.columns].to_numpy()


def _spacings(positions: np.ndarray, frames: np.ndarray, headings: np.ndarray) -> np.ndarray:
    """Return each droplet's distance to the nearest one ahead in its frame, or NaN if none is.

    `positions` and `headings` are (n, 2). If a heading is zero, every direction counts as ahead.
    """
    # Frames are laid far apart on an extra axis, so that one search serves all of them.
    max_distance_in_frame = np.linalg.norm(np.ptp(positions, axis=0)) + 1
    points = np.column_stack([positions, 2 * max_distance_in_frame * frames])
    distances, neighbours = KDTree(points).query(points, min(NEIGHBOURS, len(points)))
    offsets = positions[neighbours] - positions[:, None]  # (n, NEIGHBOURS, 2)
    speeds = np.linalg.norm(headings, axis=1)[:, None]
    dot_products = np.vecdot(offsets, headings[:, None])
    is_ahead = dot_products >= distances * speeds * np.cos(MAX_ANGLE_AHEAD_RAD)
    is_ahead &= (distances > 0) & (distances < max_distance_in_frame)  # another of the same frame
    nearest = np.where(is_ahead, distances, np.inf).min(axis=1)
    return np.where(np.isfinite(nearest), nearest, np.nan)
