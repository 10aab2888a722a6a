"""Droplets that cross a line, and the frequency and flow rate that follow."""

import numpy as np
import pandas as pd

from napari_droptrack.measures.population import Figures, bootstrap
from napari_droptrack.outlines.geometry import to_complex, to_points

PAUSE = 0.25  # of the time for which a droplet is in view: a longer gap can hide a crossing


def automatic_line(table: pd.DataFrame, shape: tuple[int, ...]) -> np.ndarray | None:
    """Two (y, x) ends of a line across the flow of the larger droplets, if they go anywhere."""
    by_track = table.groupby("track")
    places = by_track[["y_px", "x_px"]]
    travel = to_complex((places.last() - places.first()).to_numpy())
    diameter = by_track.diameter_px.max().to_numpy()
    moving = np.abs(travel) > diameter
    if not moving.any():
        return None
    moving &= diameter > np.average(diameter[moving], weights=diameter[moving] ** 3) / 2
    if abs(travel[moving].sum()) < 0.5 * np.abs(travel[moving]).sum():
        return None
    heading = np.sign(travel[moving].sum())
    centre = complex(shape[1], shape[0]) / 2
    paths = table[table.track.isin(by_track.size().index[moving])]
    along = ((to_complex(paths[["y_px", "x_px"]].to_numpy()) - centre) / heading).real
    middle = centre + heading * np.clip(0, *np.quantile(along, [0.3, 0.7]))
    reach = abs(heading.real) * shape[0] / 2 + abs(heading.imag) * shape[1] / 2
    return to_points(middle + 1j * heading * reach * np.array([-1, 1]))


def crossing_times(table: pd.DataFrame, line: np.ndarray) -> pd.Series:
    """Per track that ends up across the line, the time in frames at which it first crossed."""
    start, end = to_complex(line)
    path = table.drop_duplicates(["track", "exposure"]).sort_values("track", kind="stable")
    track = path.track.to_numpy()
    clock = path.clock.to_numpy()
    place = (to_complex(path[["y_px", "x_px"]].to_numpy()) - start) / (end - start)
    side = place.imag > 0
    steps = np.flatnonzero((track[1:] == track[:-1]) & (side[1:] != side[:-1]))
    share = place.imag[steps] / (place.imag[steps] - place.imag[steps + 1])
    where = place.real[steps] + share * (place.real[steps + 1] - place.real[steps])
    times = pd.Series(clock[steps] + share * (clock[steps + 1] - clock[steps]), track[steps])
    by_track = times[(where >= 0) & (where <= 1)].groupby(level=0)
    return by_track.first()[by_track.size() % 2 == 1]


def flow(
    tracks: pd.DataFrame, frame_times: np.ndarray
) -> tuple[dict[str, float], dict[str, np.ndarray]]:
    """Figures and their 95% intervals, from the counted tracks.

    They are those of the tracks that crossed. With fewer than two, only the velocity is known.
    """
    crossed = tracks.dropna(subset="crossing_clock").sort_values("crossing_clock")
    watched = _watched(crossed, frame_times)
    gaps = np.diff(crossed.crossing_clock, prepend=np.nan)
    if not (gaps[watched] > 0).any():
        return _velocity(tracks.velocity_px_per_frame.dropna().to_numpy())

    gaps = np.where(watched, gaps, 0)
    volume, velocity = (
        column.fillna(column.mean()).to_numpy()
        for column in (crossed.volume_px3, crossed.velocity_px_per_frame)
    )

    def figures(rows: np.ndarray) -> Figures:
        counted = watched[rows].sum(axis=-1)
        waited = gaps[rows].sum(axis=-1) + (counted == 0) * gaps[watched].mean()
        frequency = np.maximum(counted, 1) / np.maximum(waited, 1e-9)
        return {
            "frequency_per_frame": frequency,
            "flow_rate_px3_per_frame": frequency * volume[rows].mean(axis=-1),
            "velocity_px_per_frame": velocity[rows].mean(axis=-1),
        }

    rows = np.arange(len(crossed))
    return figures(rows), bootstrap(figures, rows)


def _watched(crossed: pd.DataFrame, frame_times: np.ndarray) -> np.ndarray:
    """Whether the camera ran all the time since the crossing before, so that none was missed."""
    steps = np.diff(frame_times)
    passage = (crossed.travel_px / crossed.velocity_px_per_frame).median()
    pauses = steps > max(PAUSE * passage, 2.5)
    times = crossed.crossing_clock.to_numpy()
    begun = np.searchsorted(frame_times[:-1][pauses], times[1:])
    over = np.searchsorted(frame_times[1:][pauses], times[:-1], "right")
    return np.append(False, begun == over)[: len(times)]


def _velocity(speeds: np.ndarray) -> tuple[dict[str, float], dict[str, np.ndarray]]:
    def figures(sample: np.ndarray) -> Figures:
        return {"velocity_px_per_frame": sample.mean(axis=-1)}

    return (figures(speeds), bootstrap(figures, speeds)) if len(speeds) else ({}, {})
