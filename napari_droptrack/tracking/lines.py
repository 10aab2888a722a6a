"""Find a movie's streams, and lay a counting line across each.

Positions are complex numbers, x + iy, so dividing by a direction rotates it onto the x axis.
`sightings` and `paths` have a row per droplet and frame, in order of time.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from napari_droptrack.outlines.geometry import to_complex, to_points
from napari_droptrack.tracking.counting import crossings
from napari_droptrack.tracking.separation import commonest, separate

MIN_NET_TRAVEL_SHARE = 0.5  # of the distance that droplets travel; with less, there is no net flow
LINE_QUANTILES = (0.3, 0.7)  # the line lies between these quantiles of the places along the flow

MIN_STREAM_TRACKS = 3  # a flow is divided only if two streams have this many
MIN_STREAM_CROSSINGS = 2  # which give a frequency
MAX_STREAMS = 16  # more are the rows of a lattice, which is counted as a whole
LINE_OVERHANG_DIAMETERS = 0.75  # by which a stream's line outreaches its outermost path

# The search for a trunk, where the flow winds or branches.
MAX_REPEATED_CROSSINGS = 0.2  # as a share of all; with more, a line across the view does not suit
MAX_TRIED_TRACKS = 100
STATIONS = 16  # along a track, between each two of which a line is tried
MIN_SHARE_IN_TRUNK = 0.7  # of the sightings, whose tracks pass it


class Stream(NamedTuple):
    """Droplets that follow one another, as through one channel."""

    line: np.ndarray | None  # the (y, x) ends of its counting line
    path: pd.DataFrame  # the sightings by which it was found


def find_streams(
    sightings: pd.DataFrame, shape: tuple[int, ...], to_square: np.ndarray
) -> list[Stream]:
    """The separate streams in reading order, or else a single one that has all the sightings."""
    labels = separate(sightings, to_square)
    sizes = labels.value_counts()
    labels = labels[labels.map(sizes) >= MIN_STREAM_CROSSINGS]
    streams, middles = [], []
    if (sizes >= MIN_STREAM_TRACKS).sum() > 1 and labels.nunique() <= MAX_STREAMS:
        for _, path in sightings.groupby(sightings.track.map(labels)):
            if (line := line_of_stream(path, shape)) is not None:
                streams.append(Stream(line, path))
                middles.append(line.mean(axis=0))
    if len(streams) < 2:
        return [Stream(automatic_line(sightings, shape), sightings)]
    axis = np.ptp(middles, axis=0).argmax()  # whether they form a column or a row
    return [streams[index] for index in np.array(middles)[:, axis].argsort()]


def stream_numbers(sightings: pd.DataFrame, streams: Sequence[Stream]) -> pd.Series:
    """For each track, the stream to which most of its sightings are nearest. They count from 1."""
    paths = [stream.path[["y_px", "x_px"]].round().drop_duplicates() for stream in streams]
    numbers = 1 + np.repeat(range(len(paths)), [len(path) for path in paths])
    _, nearest = KDTree(np.vstack(paths)).query(sightings[["y_px", "x_px"]].to_numpy(float))
    return commonest(sightings.track.to_numpy(int), numbers[nearest])


def line_of_stream(path: pd.DataFrame, shape: tuple[int, ...]) -> np.ndarray | None:
    """The automatic line of one stream among others, no longer than that stream is wide."""
    line = automatic_line(path, shape)
    if line is None:
        return None
    along = crossings(path, line).along
    along = along[along.groupby(level=0).transform("size") % 2 == 1]  # as others lead back
    if along.index.nunique() < MIN_STREAM_CROSSINGS:
        return None
    start, end = to_complex(line)
    overhang = LINE_OVERHANG_DIAMETERS * path.diameter_px.median() / abs(end - start)
    shares = np.array([along.min() - overhang, along.max() + overhang])
    return to_points(start + (end - start) * shares)


def automatic_line(sightings: pd.DataFrame, shape: tuple[int, ...]) -> np.ndarray | None:
    """Return the (y, x) ends of a line across the flow of the larger droplets, if they have one.

    It spans the view, unless that does not suit a flow that winds or branches.
    """
    paths = _of_larger_travellers(sightings)
    if paths.empty:
        return None
    line = _line_across_view(paths, shape)
    if line is not None:
        crossing_tracks = crossings(paths, line).index
        if crossing_tracks.nunique() > (1 - MAX_REPEATED_CROSSINGS) * len(crossing_tracks):
            return line
    across_trunk = _line_across_trunk(paths, shape)
    return line if across_trunk is None else across_trunk


def _of_larger_travellers(sightings: pd.DataFrame) -> pd.DataFrame:
    """The sightings of the larger droplets that travel further than their diameter."""
    diameter = sightings.groupby("track").diameter_px.max()
    moving = np.abs(_travel(sightings)) > diameter
    if moving.any():
        # The mean is weighted by volume, so that specks do not lower it.
        moving &= diameter > np.average(diameter[moving], weights=diameter[moving] ** 3) / 2
    return sightings[sightings.track.isin(diameter.index[moving])]


def _travel(sightings: pd.DataFrame) -> np.ndarray:
    """Each track's net displacement, in order of track."""
    positions = sightings.groupby("track")[["y_px", "x_px"]]
    return to_complex((positions.last() - positions.first()).to_numpy())


def _line_across_view(paths: pd.DataFrame, shape: tuple[int, ...]) -> np.ndarray | None:
    travel = _travel(paths)
    net_travel = travel.sum()
    if abs(net_travel) < MIN_NET_TRAVEL_SHARE * np.abs(travel).sum():
        return None
    heading = np.sign(net_travel)  # a complex number's sign is its unit vector

    # The line goes through the picture's centre, unless the droplets are seldom seen that far.
    height, width = shape[:2]
    centre = complex(width, height) / 2
    from_centre = to_complex(paths[["y_px", "x_px"]].to_numpy()) - centre
    downstream = (from_centre / heading).real
    min_offset, max_offset = np.quantile(downstream, LINE_QUANTILES)
    offset = np.clip(0, min_offset, max_offset)  # as near to the centre as these allow
    middle = centre + heading * offset
    across = 1j * heading  # a quarter turn from the flow
    half_length = abs(heading.real) * height / 2 + abs(heading.imag) * width / 2  # spans the view
    return to_points(middle + across * half_length * np.array([-1, 1]))


def _line_across_trunk(paths: pd.DataFrame, shape: tuple[int, ...]) -> np.ndarray | None:
    """A short line across a single file that most droplets pass once, and all the same way."""
    paths = paths[paths.track.isin(paths.track.unique()[:MAX_TRIED_TRACKS])]
    sightings = paths.track.value_counts()
    centre = complex(shape[1], shape[0]) / 2
    tried = _cross_sections(paths[paths.track == sightings.index[0]])
    for middle, across in sorted(tried, key=lambda section: abs(section[0] - centre)):
        # A line twice as long shows whether any droplets pass just beside this one.
        passed = crossings(paths, to_points(middle + across * np.array([-2, 2])))
        is_single_file = passed.along.between(0.25, 0.75).all() and passed.side.nunique() == 1
        has_most = sightings[passed.index].sum() > MIN_SHARE_IN_TRUNK * len(paths)
        are_enough = has_most and len(passed) >= MIN_STREAM_TRACKS
        if is_single_file and passed.index.is_unique and are_enough:
            return to_points(middle + across * np.array([-1, 1]))
    return None


def _cross_sections(path: pd.DataFrame) -> Iterator[tuple[complex, complex]]:
    """Yield places along one track, each with the vector from there to the end of a short line."""
    points = to_complex(path[["y_px", "x_px"]].to_numpy())
    half_length = LINE_OVERHANG_DIAMETERS * path.diameter_px.median()
    for before, after in pairwise(points[np.linspace(0, len(points) - 1, STATIONS).astype(int)]):
        if before != after:
            yield (before + after) / 2, 1j * np.sign(after - before) * half_length
