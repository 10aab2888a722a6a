"""Measure the motion of linked sightings (one droplet in one frame), and sum up each track.

An `exposure` is a distinct picture, and `clock` is the time in frames at which it first appeared.
`border` marks a droplet that the picture's edge cuts. `to_square` scales (y, x) to square pixels.
"""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from napari_droptrack.support.compiling import compiled, contiguous
from napari_droptrack.tracking.events import MIN_LASTING_PICTURES

# A path is measured in strides of at least these lengths, so that jitter adds nothing to it.
MIN_STRIDE_DIAMETERS = 0.1
MIN_STRIDE_PX = 3.0
MIN_SPEED_RADII = 0.02  # per frame: a slower droplet has no direction in which to look ahead
NEIGHBOURS = 7  # among which the next droplet ahead is sought


def measure_paths(
    track: np.ndarray,
    times: np.ndarray,
    positions: np.ndarray,
    diameters: ArrayLike,
    min_stride: float = 0,
) -> pd.DataFrame:
    """Each track's net displacement (`travel`), `path` length, and speed along it (`velocity`).

    The sightings are in order of time, and `positions` is (n, ndim).
    """
    order = np.argsort(track, kind="stable")
    ids, starts, counts = np.unique(track[order], return_index=True, return_counts=True)
    first, last = order[starts], order[starts + counts - 1]
    strides = np.maximum(MIN_STRIDE_DIAMETERS * np.asarray(diameters), min_stride)
    bounds = contiguous(np.append(starts, len(order)), int)
    table = pd.DataFrame(index=ids)
    table["travel"] = np.linalg.norm(positions[last] - positions[first], axis=1)
    table["path"] = _path_lengths(contiguous(positions[order]), contiguous(strides[order]), bounds)
    table["velocity"] = table.path / (times[last] - times[first])
    return table


@compiled
def _path_lengths(positions: np.ndarray, strides: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Sum each track's strides. Track k has the rows from bounds[k] to bounds[k + 1]."""
    lengths = np.zeros(len(bounds) - 1)
    for track in range(len(lengths)):
        start, last = bounds[track], bounds[track + 1] - 1
        for row in range(start, last + 1):
            squares = 0.0
            for axis in range(positions.shape[1]):
                squares += (positions[row, axis] - positions[start, axis]) ** 2
            if squares >= strides[row] ** 2 or row == last:
                lengths[track] += np.sqrt(squares)
                start = row
    return lengths


def per_track(sightings: pd.DataFrame, to_square: np.ndarray, medians: list[str]) -> pd.DataFrame:
    """Return a row per track. The columns in `medians` get their median over uncut sightings."""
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
    moves = measure_paths(track, clock, positions.to_numpy(), whole.diameter_px, MIN_STRIDE_PX)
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
    is_speck = tracks.travel_px < tracks.diameter_px
    is_speck &= tracks.diameter_px < tracks.diameter_px[is_brief].median() / 2
    lasting_sightings = tracks.pictures[~is_brief & ~is_speck].sum()
    most_tracks_last = lasting_sightings > 2 * tracks.pictures[is_brief].sum()
    mid_movie = tracks.first_frame > tracks.first_frame.min()
    mid_movie &= tracks.last_frame < tracks.last_frame.max()
    return is_brief & mid_movie & (most_tracks_last and not is_spray(tracks))


def is_spray(tracks: pd.DataFrame) -> bool:
    """Whether no drop is seen twice, apart from a few things that last."""
    whole = ~tracks.border.to_numpy()
    pictures = tracks.pictures.to_numpy()[whole]
    area = pictures * tracks.diameter_px.to_numpy()[whole] ** 2
    seen_once = pictures == 1
    are_nearly_all = seen_once.sum() > max(10, 0.9 * len(pictures))
    return are_nearly_all and area[seen_once].sum() > area.sum() / 3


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
    after, before = by_track.shift(-1).fillna(here), by_track.shift(1).fillna(here)
    steps = after - before
    velocities = path[keys].join(steps[positions.columns].div(steps.clock, axis=0))
    return sightings[keys].merge(velocities, how="left", on=keys)[positions.columns].to_numpy()


def _spacings(positions: np.ndarray, frames: np.ndarray, headings: np.ndarray) -> np.ndarray:
    """Return the distance to the nearest droplet within 45° of the heading (any, if that is 0)."""
    # Frames are laid far apart on an extra axis, so that one search serves all of them.
    reach = np.linalg.norm(np.ptp(positions, axis=0)) + 1
    points = np.column_stack([positions, 2 * reach * frames])
    distances, neighbours = KDTree(points).query(points, min(NEIGHBOURS, len(points)))
    along = np.vecdot(positions[neighbours] - positions[:, None], headings[:, None])
    is_ahead = along >= distances * np.linalg.norm(headings, axis=1)[:, None] * np.cos(np.pi / 4)
    is_ahead &= (distances > 0) & (distances < reach)
    nearest = np.where(is_ahead, distances, np.inf).min(axis=1)
    return np.where(np.isfinite(nearest), nearest, np.nan)
