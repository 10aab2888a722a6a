"""Motion of each sighting, and one row per droplet.

Sightings carry `clock`: the time in frames at which their picture first appeared.
"""

import numpy as np
import pandas as pd

from napari_droptrack.outlines.geometry import to_points
from napari_droptrack.support.compiling import compiled, plain
from napari_droptrack.tracking.matching import SIZE_TOLERANCE, nearest

FLEETING = 3  # pictures
STRIDE = 0.1  # of the diameter: a path is measured in steps of at least this,
LEAST_STRIDE = 3.0  # or this in px, so that jitter adds nothing
NEIGHBOURING = 6  # exposures on either side, in which a track is sought for a drawn outline


def places(table: pd.DataFrame, to_square: np.ndarray) -> np.ndarray:
    return table.x_px.to_numpy() * to_square[1] + 1j * table.y_px.to_numpy() * to_square[0]


def motion(table: pd.DataFrame, to_square: np.ndarray) -> pd.DataFrame:
    """Per sighting: its speed, and how far the next counted droplet is (ahead, if it moves)."""
    place = places(table, to_square)
    whole = ~table.border.to_numpy()
    path = pd.DataFrame(
        {"track": table.track, "clock": table.clock, "x": place.real, "y": place.imag}
    )
    distinct = path[whole].drop_duplicates(["track", "clock"])
    by_track = distinct.groupby("track")
    own = distinct[["clock", "x", "y"]]
    step = by_track.shift(-1).fillna(own) - by_track.shift(1).fillna(own)
    rates = distinct[["track", "clock"]].assign(vx=step.x / step.clock, vy=step.y / step.clock)
    rates = path.merge(rates, how="left", on=["track", "clock"])
    velocity = rates.vx.to_numpy() + 1j * rates.vy.to_numpy()

    spacing = np.full(len(table), np.nan)
    radius = table.diameter_px.to_numpy() / 2
    counted = np.flatnonzero(table.counted)
    if len(counted) > 1:
        # Frames are laid far apart, so that one search finds the neighbours in all of them.
        far = 4 * (np.abs(place).max() + 1)
        laid_out = place[counted] + far * table.frame.to_numpy()[counted]
        index = nearest(to_points(laid_out), to_points(laid_out), 7)
        distance = np.abs(laid_out[index] - laid_out[:, None])
        heading = np.where(np.abs(velocity) > 0.02 * radius, velocity, 0)[counted, None]
        toward = (laid_out[index] - laid_out[:, None]) * heading.conj()
        ahead = (distance > 0) & (distance < far / 2) & (toward.real >= np.abs(toward.imag))
        closest = np.where(ahead, distance, np.inf).min(axis=1)
        spacing[counted] = np.where(np.isfinite(closest), closest, np.nan)
    return pd.DataFrame(
        {"velocity_px_per_frame": np.abs(velocity), "spacing_px": spacing}, table.index
    )


def per_track(table: pd.DataFrame, to_square: np.ndarray, medians: list[str]) -> pd.DataFrame:
    """Sizes and shapes are medians over the pictures that show the droplet whole."""
    distinct = table.drop_duplicates(["track", "exposure"])
    every = distinct.groupby("track")
    whole = distinct[~distinct.border].groupby("track")
    ends = ["y_px", "x_px", "clock"]
    moved = whole[ends].last() - whole[ends].first()
    frames = table.groupby("track").frame
    tracks = pd.DataFrame(
        {
            "first_frame": frames.min(),
            "last_frame": frames.max(),
            "pictures": every.size(),
            "border": every.border.all(),
            "inside": distinct.inside.notna().groupby(distinct.track).mean() > 0.5,
        }
    ).join(whole[[name for name in medians if name in table]].median())
    tracks["travel_px"] = travel = pd.Series(np.abs(places(moved, to_square)), moved.index).reindex(
        tracks.index
    )
    tracks["path_px"] = _paths(distinct[~distinct.border], to_square)
    tracks["velocity_px_per_frame"] = tracks.path_px / moved.clock
    tracks["heading_deg"] = pd.Series(np.angle(places(moved, to_square), deg=True), moved.index)
    # Among lasting tracks, a brief one in mid-picture and mid-movie is a false detection.
    brief = tracks.pictures < FLEETING
    specks = (travel < tracks.diameter_px) & (
        tracks.diameter_px < tracks.diameter_px[brief].median() / 2
    )
    lasting = tracks.pictures[~brief & ~specks].sum() > 2 * tracks.pictures[brief].sum()
    lasting &= not is_spray(tracks)
    mid_movie = (tracks.first_frame > table.frame.min()) & (tracks.last_frame < table.frame.max())
    tracks["fleeting"] = brief & lasting & mid_movie & ~every.border.any() & ~every.added.any()
    return tracks.reset_index()


def is_spray(tracks: pd.DataFrame) -> bool:
    """Whether no drop is seen twice, apart from a few things that last."""
    whole = ~tracks.border.to_numpy()
    pictures = tracks.pictures.to_numpy()[whole]
    area = pictures * tracks.diameter_px.to_numpy()[whole] ** 2
    once = pictures == 1
    return once.sum() > max(10, 0.9 * len(once)) and area[once].sum() > area.sum() / 3


def _paths(sightings: pd.DataFrame, to_square: np.ndarray) -> pd.Series:
    """The length of each track's path."""
    track = sightings.track.to_numpy()
    order = np.argsort(track, kind="stable")
    ids, starts = np.unique(track[order], return_index=True)
    strides = np.maximum(STRIDE * sightings.diameter_px.to_numpy()[order], LEAST_STRIDE)
    bounds = plain(np.append(starts, len(order)), int)
    return pd.Series(_paced(places(sightings, to_square)[order], strides, bounds), ids)


@compiled
def _paced(places: np.ndarray, strides: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    lengths = np.zeros(len(bounds) - 1)
    for track in range(len(lengths)):
        foot = places[bounds[track]]
        for row in range(bounds[track], bounds[track + 1]):
            if abs(places[row] - foot) >= strides[row] or row == bounds[track + 1] - 1:
                lengths[track] += abs(places[row] - foot)
                foot = places[row]
    return lengths


def continued_by(
    sightings: pd.DataFrame, frame: int, exposure: float, place: complex, radius: float
) -> int | None:
    """A sighting of the track that this frame lacks and that should be at this place, if any."""
    near = sightings[(sightings.exposure - exposure).abs() <= NEIGHBOURING]
    flow = _typical_velocity(near)
    near = near[~near.track.isin(near.track[near.frame == frame])]
    near = near[np.abs(np.log(near.diameter_px / 2 / radius)) < SIZE_TOLERANCE]
    misses = {}
    for _, own in near.groupby("track"):
        own = own.drop_duplicates("exposure")
        closest = own.iloc[(own.exposure - exposure).abs().argsort()[:2]]
        where = places(closest, np.ones(2))
        when = closest.exposure.to_numpy()
        # One sighting shows no velocity, so the droplet may be at rest or go with the flow.
        velocities = np.diff(where) / np.diff(when) if len(when) > 1 else np.array([0, flow])
        expected = where[0] + velocities * (exposure - when[0])
        misses[int(closest.droplet.iloc[0])] = np.abs(expected - place).min()
    best = min(misses, key=misses.__getitem__, default=None)
    return best if best is not None and misses[best] < radius else None


def _typical_velocity(sightings: pd.DataFrame) -> complex:
    """Per exposure."""
    whole = sightings[~sightings.border].drop_duplicates(["track", "exposure"])
    steps = whole.groupby("track")[["x_px", "y_px", "exposure"]].diff().dropna()
    return complex(*steps[["x_px", "y_px"]].div(steps.exposure, axis=0).median().fillna(0))
