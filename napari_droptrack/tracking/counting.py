"""Count the droplets that cross a line, and derive their frequency and flow rate.

Positions are complex numbers, x + iy, so dividing by a direction rotates it onto the x axis.
An `exposure` is a distinct picture, and `clock` is the time in frames at which it first appeared.
`sightings` has a row per droplet and frame, in order of time, and `tracks` a row per droplet.
"""

import numpy as np
import pandas as pd

from napari_droptrack.measures.population import Statistics, bootstrap
from napari_droptrack.outlines.geometry import to_complex

# A gap in the recording can hide a crossing if it is longer than both of these.
MAX_GAP_OF_PASSAGE = 0.25  # as a share of the time for which a droplet is in view
MAX_GAP_FRAMES = 2.5

MIN_WAIT_FRAMES = 1e-9  # keeps the frequency finite if droplets cross at the same time


def crossing_times(sightings: pd.DataFrame, line: np.ndarray) -> pd.Series:
    """For each track that ends up across the line, the time in frames at which it first crossed."""
    by_track = crossings(sightings, line).time.groupby(level=0)
    ends_across = by_track.size() % 2 == 1  # an even number of crossings leads back
    return by_track.first()[ends_across]


def crossings(sightings: pd.DataFrame, line: np.ndarray) -> pd.DataFrame:
    """Each crossing's `time`, place `along` the line and `side` of departure, indexed by track."""
    start, end = to_complex(line)
    path = sightings[["track", "exposure", "clock", "y_px", "x_px"]]
    path = path.drop_duplicates(["track", "exposure"]).sort_values("track", kind="stable")
    track = path.track.to_numpy()
    clock = path.clock.to_numpy()
    place = (to_complex(path[["y_px", "x_px"]].to_numpy()) - start) / (end - start)
    along, across = place.real, place.imag  # `along` is 0 and 1 at the line's two ends

    # Find the steps in which a track changes sides, and interpolate to where `across` is 0.
    side = across > 0
    before = np.flatnonzero((track[1:] == track[:-1]) & (side[1:] != side[:-1]))
    after = before + 1
    share = across[before] / (across[before] - across[after])
    along_at_crossing = along[before] + share * (along[after] - along[before])
    times = clock[before] + share * (clock[after] - clock[before])
    columns = {"time": times, "along": along_at_crossing, "side": side[before]}
    is_between_ends = (along_at_crossing >= 0) & (along_at_crossing <= 1)
    return pd.DataFrame(columns, track[before])[is_between_ends]


def flow(tracks: pd.DataFrame, frame_times: np.ndarray) -> tuple[Statistics, dict[str, np.ndarray]]:
    """The frequency, flow rate and velocity of the tracks that crossed, and their 95% intervals.

    If fewer than two crossed, only the velocity is known, and it is that of all the tracks.
    """
    crossed = tracks.dropna(subset="crossing_clock").sort_values("crossing_clock")
    # A wait is the time since the previous crossing. It is timed if the recording did not pause.
    is_timed = _without_pause_before(crossed, frame_times)
    waits = np.diff(crossed.crossing_clock, prepend=np.nan)
    if not (waits[is_timed] > 0).any():
        speeds = tracks.velocity_px_per_frame.dropna().to_numpy()
        if len(speeds) == 0:
            return {}, {}
        return _mean_velocity(speeds), bootstrap(_mean_velocity, speeds)
    waits = np.where(is_timed, waits, 0)
    volumes = crossed.volume_px3.fillna(crossed.volume_px3.mean()).to_numpy()
    speeds = crossed.velocity_px_per_frame.fillna(crossed.velocity_px_per_frame.mean()).to_numpy()

    def statistics(rows: np.ndarray) -> Statistics:
        """`rows` picks crossings, and is (crossings,) or (resamples, crossings)."""
        count = is_timed[rows].sum(axis=-1)
        # If no wait in a resample is timed, it gets one wait of the mean length.
        waited = np.where(count > 0, waits[rows].sum(axis=-1), waits[is_timed].mean())
        frequency = np.maximum(count, 1) / np.maximum(waited, MIN_WAIT_FRAMES)
        flow_rate = frequency * volumes[rows].mean(axis=-1)
        rates = {"frequency_per_frame": frequency, "flow_rate_px3_per_frame": flow_rate}
        return rates | _mean_velocity(speeds[rows])

    rows = np.arange(len(crossed))
    return statistics(rows), bootstrap(statistics, rows)


def timed_waits(tracks: pd.DataFrame, frame_times: np.ndarray) -> np.ndarray:
    """The frames from each crossing to the next, without those in which the recording paused."""
    crossed = tracks.dropna(subset="crossing_clock").sort_values("crossing_clock")
    waits = np.diff(crossed.crossing_clock, prepend=np.nan)
    return waits[_without_pause_before(crossed, frame_times)]


def _mean_velocity(speeds: np.ndarray) -> Statistics:
    return {"velocity_px_per_frame": speeds.mean(axis=-1)}


def _without_pause_before(crossed: pd.DataFrame, frame_times: np.ndarray) -> np.ndarray:
    """Mark the crossings for which the recording did not pause since the previous crossing."""
    passage = (crossed.travel_px / crossed.velocity_px_per_frame).median()
    is_pause = np.diff(frame_times) > max(MAX_GAP_OF_PASSAGE * passage, MAX_GAP_FRAMES)
    times = crossed.crossing_clock.to_numpy()
    pause_starts, pause_ends = frame_times[:-1][is_pause], frame_times[1:][is_pause]
    # No pause lies between two crossings if all that began before the second ended by the first.
    begun_before_second = np.searchsorted(pause_starts, times[1:])
    ended_by_first = np.searchsorted(pause_ends, times[:-1], "right")
    is_timed = np.zeros(len(times), bool)  # the first crossing has no previous one
    is_timed[1:] = begun_before_second == ended_by_first
    return is_timed
