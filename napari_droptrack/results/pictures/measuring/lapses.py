"""Measure droplets that are watched at rest, as in a time-lapse.

A `lapse` has a row for each whole droplet in each distinct picture, in order of time.
"""

import numpy as np
import pandas as pd

from napari_droptrack.measures.assay import kinetics

MIN_PICTURES = 3
MIN_SHARE_OF_MOVIE = 0.5  # for which a droplet at rest is seen
END_SHARE_OF_MOVIE = 0.1
MIN_SHARE_AT_REST = 0.6  # of the sightings


def are_at_rest(drops: pd.DataFrame, max_drift_px: float) -> bool:
    """Whether these tracks stay in view, and near their places but for the stage's drift."""
    if "pictures" not in drops or drops.empty or drops.pictures.max() < MIN_PICTURES:
        return False
    movie = drops.last_frame.max() - drops.first_frame.min()
    stays = drops.last_frame - drops.first_frame >= MIN_SHARE_OF_MOVIE * movie
    stays &= drops.travel_px <= np.maximum(drops.diameter_px, max_drift_px)
    return bool(drops.pictures[stays].sum() >= MIN_SHARE_AT_REST * drops.pictures.sum())


def lapse_of(sightings: pd.DataFrame) -> pd.DataFrame:
    return sightings[~sightings.border].drop_duplicates(["track", "exposure"])


def loaded_volumes(drops: pd.DataFrame) -> np.ndarray:
    """Each droplet's volume in px³ as it was made, which set its chance of holding anything."""
    return drops.get("loaded_volume_px3", drops.volume_px3).to_numpy(float)


def first_and_highest(signal: pd.Series, track: pd.Series) -> pd.DataFrame:
    """Each track's signal `at_first`, and its `highest` but for what shows in one picture only."""
    signal = signal.dropna()
    values, rows = signal.to_numpy(), signal.groupby(track).indices
    curves = (kinetics.despiked(values[own]) for own in rows.values())
    ends = [(curve[0], curve.max()) for curve in curves]
    return pd.DataFrame(ends, list(rows), ["at_first", "highest"], float)


def stay_to_the_end(tracks: pd.DataFrame) -> pd.Series:
    """Mark the tracks that are seen for about as long as most, and so had their time to rise."""
    drops = tracks[tracks.counted]
    movie = drops.last_frame.max() - drops.first_frame.min()
    return tracks.last_frame >= drops.last_frame.median() - END_SHARE_OF_MOVIE * movie


def concentration_factor(lapse: pd.DataFrame) -> float:
    """By how much the usual droplet shrinks in volume, which concentrates its dye."""
    volumes = lapse.groupby("track").volume_px3
    return max(float((volumes.first() / volumes.last()).median()), 1.0)


def rises(lapse: pd.DataFrame, signal: pd.Series, frame_times: np.ndarray) -> pd.DataFrame:
    """The onset, rate and plateau of each track's `signal`, for the tracks that have one."""
    signal = signal.dropna()
    rows = signal.groupby(lapse.track).indices
    times, values = lapse.clock[signal.index].to_numpy(), signal.to_numpy()
    found = kinetics.rises([(times[own], values[own]) for own in rows.values()])
    table = pd.DataFrame(found, list(rows), kinetics.Rise._fields, float)
    onsets = np.interp(table.onset, frame_times, np.arange(len(frame_times)))
    columns = {"onset_frame": onsets, "rise_signal_per_frame": table.rate, "plateau": table.plateau}
    return pd.DataFrame(columns, table.index)
