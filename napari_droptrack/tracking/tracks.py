"""Measure the motion of linked sightings (one droplet in one frame), and sum up each track.

An `exposure` is a distinct picture, and `clock` is the time in frames at which it first appeared.
`border` marks a droplet that the picture's edge cuts. `to_square` scales (y, x) to square pixels.
"""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from napari_droptrack.support.compiling import compiled, contiguous

MIN_LASTING_PICTURES = 3
# A path is measured in strides of at least these lengths, so that jitter adds nothing to it.
MIN_STRIDE_DIAMETERS = 0.1
MIN_STRIDE_PX = 3.0
MIN_SPEED_RADII = 0.02  # per frame: a slower droplet has no direction in which to look ahead
NEIGHBOURS = 7  # among which the next droplet ahead is sought


def journeys(
    track: np.ndarray,
    times: np.ndarray,
    places: np.ndarray,
    diameters: ArrayLike,
    min_stride: float = 0,
) -> pd.DataFrame:
    """Each track's net displacement (`travel`), `path` length, and speed along it (`velocity`).

    The sightings are in order of time, and `places` is (n, ndim).
    """
    order = np.argsort(track, kind="stable")
    ids, starts, counts = np.unique(track[order], return_index=True, return_counts=True)
    first, last = order[starts], order[starts + counts - 1]
    strides = np.maximum(MIN_STRIDE_DIAMETERS * np.asarray(diameters), min_stride)
    bounds = contiguous(np.append(starts, len(order)), int)
    table = pd.DataFrame(index=ids)
    table["travel"] = np.linalg.norm(places[last] - places[first], axis=1)
    table["path"] = _path_lengths(contiguous(places[order]), contiguous(strides[order]), bounds)
    table["velocity"] = table.path / (times[last] - times[first])
    return table


@compiled
def _path_lengths(places: np.ndarray, strides: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    lengths = np.zeros(len(bounds) - 1)
    for track in range(len(lengths)):
        start, last = bounds[track], bounds[track + 1] - 1
        for row in range(start, last + 1):
            squares = 0.0
            for axis in range(places.shape[1]):
                squares += (places[row, axis] - places[start, axis]) ** 2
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

    places = whole[["y_px", "x_px"]] * to_square
    track, clock = whole.track.to_numpy(), whole.clock.to_numpy()
    moves = journeys(track, clock, places.to_numpy(), whole.diameter_px, MIN_STRIDE_PX)
    tracks = tracks.assign(
        travel_px=moves.travel, path_px=moves.path, velocity_px_per_frame=moves.velocity
    )
    moved = places.groupby(track).last() - places.groupby(track).first()
    tracks["heading_deg"] = np.degrees(np.arctan2(moved.y_px, moved.x_px))

    is_excused = by_track.border.any() | by_track.added.any()
    tracks["fleeting"] = _fleeting(tracks) & ~is_excused
    return tracks.reset_index()


def _fleeting(tracks: pd.DataFrame) -> pd.Series:
    """Mark brief tracks in mid-movie as false detections, provided that most tracks last."""
    is_brief = tracks.pictures < MIN_LASTING_PICTURES
    is_speck = tracks.travel_px < tracks.diameter_px
    is_speck &= tracks.diameter_px < tracks.diameter_px[is_brief].median() / 2
    most_last = tracks.pictures[~is_brief & ~is_speck].sum() > 2 * tracks.pictures[is_brief].sum()
    mid_movie = tracks.first_frame > tracks.first_frame.min()
    mid_movie &= tracks.last_frame < tracks.last_frame.max()
    return is_brief & mid_movie & (most_last and not is_spray(tracks))


def is_spray(tracks: pd.DataFrame) -> bool:
    """Whether no drop is seen twice, apart from a few things that last."""
    whole = ~tracks.border.to_numpy()
    pictures = tracks.pictures.to_numpy()[whole]
    area = pictures * tracks.diameter_px.to_numpy()[whole] ** 2
    once = pictures == 1
    return once.sum() > max(10, 0.9 * len(once)) and area[once].sum() > area.sum() / 3


def motion(sightings: pd.DataFrame, to_square: np.ndarray) -> pd.DataFrame:
    """For each sighting of a movie, its speed and the distance to the next counted droplet."""
    places = sightings[["y_px", "x_px"]] * to_square
    velocities = _velocities(sightings, places)
    speeds = np.linalg.norm(velocities, axis=1)
    is_moving = speeds > MIN_SPEED_RADII * sightings.diameter_px.to_numpy() / 2
    headings = np.where(is_moving[:, None], velocities, 0)

    counted = sightings.counted.to_numpy()
    spacings = np.full(len(sightings), np.nan)
    if counted.sum() > 1:
        frames = sightings.frame.to_numpy()
        spacings[counted] = _spacings(
            places.to_numpy()[counted], frames[counted], headings[counted]
        )
    return pd.DataFrame({"velocity_px_per_frame": speeds, "spacing_px": spacings}, sightings.index)


def _velocities(sightings: pd.DataFrame, places: pd.DataFrame) -> np.ndarray:
    """Return (y, x) velocities in px per frame, by central differences of uncut sightings."""
    keys = ["track", "clock"]
    path = sightings[keys].join(places)[~sightings.border].drop_duplicates(keys)
    by_track = path.groupby("track")
    here = path.drop(columns="track")
    steps = by_track.shift(-1).fillna(here) - by_track.shift(1).fillna(here)
    velocities = path[keys].join(steps[places.columns].div(steps.clock, axis=0))
    return sightings[keys].merge(velocities, how="left", on=keys)[places.columns].to_numpy()


def _spacings(places: np.ndarray, frames: np.ndarray, headings: np.ndarray) -> np.ndarray:
    """Return the distance to the nearest droplet within 45° of the heading (any, if that is 0)."""
    # Frames are laid far apart on an extra axis, so that one search serves all of them.
    reach = np.linalg.norm(np.ptp(places, axis=0)) + 1
    points = np.column_stack([places, 2 * reach * frames])
    distances, neighbours = KDTree(points).query(points, min(NEIGHBOURS, len(points)))
    along = np.vecdot(places[neighbours] - places[:, None], headings[:, None])
    is_ahead = along >= distances * np.linalg.norm(headings, axis=1)[:, None] * np.cos(np.pi / 4)
    is_ahead &= (distances > 0) & (distances < reach)
    nearest = np.where(is_ahead, distances, np.inf).min(axis=1)
    return np.where(np.isfinite(nearest), nearest, np.nan)
