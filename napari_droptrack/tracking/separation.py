"""Sort a movie's tracks into separate streams, such as those of opposed or parallel channels.

Tracks whose paths overlap are one group, so a bend, a junction or a reversal divides nothing.
Groups are then told apart by their heading, and by their place across the flow, wherever the gap
between them is too wide for chance. So the scattered paths of one wide channel stay together.

Positions are complex numbers, x + iy, in square pixels. A width is a droplet's.
"""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from napari_droptrack.outlines.geometry import to_complex, to_points

MAX_TRACKS = 1000  # of more, a sample shows the streams as well
MIN_TRAVEL_SHARE = 0.25  # of the usual travel; a shorter track is too little to show a stream
MAX_OVERLAP_WIDTHS = 0.5  # paths overlap where they are this near
STRIDE_WIDTHS = 0.25  # between the points of a path, and the side of the cells that gather them
AXES = 8  # a cell holds a place for each of this many orientations
MIN_TRAFFIC_SHARE = 0.25  # of that at the busiest place on the same track
MIN_TURN_RAD = np.pi / 6  # between the headings of streams
MIN_PITCH_WIDTHS = 1.1  # between the paths of parallel streams, which leaves room for a wall
MAX_CHANCE_OF_GAP = 0.001


def separate(sightings: pd.DataFrame, to_square: np.ndarray) -> pd.Series:
    """Label tracks that travel far by their stream. `sightings` are in order of time."""
    positions = to_complex(sightings[["y_px", "x_px"]].to_numpy() * to_square)
    paths = sightings[["track", "clock", "width_px", "length_px"]].assign(position=positions)
    tracks = _travellers(paths)
    if len(tracks) < 2:
        return pd.Series(0, tracks.index)
    tracks["group"] = _overlapping_groups(paths[paths.track.isin(tracks.index)], tracks)

    streams: list[pd.Series] = []
    for alike in _split(tracks, _headings(tracks), MIN_TURN_RAD):
        axis = np.sqrt((alike.travel**2).sum())  # squares add up even if the flow reverses
        across = (alike.middle * np.exp(-1j * np.angle(axis))).to_numpy().imag
        # A short track is less than one sample of the places, as it may be a piece of another.
        passages = alike.travel.abs() / alike.travel.abs().max()
        parts = _split(alike, across, MIN_PITCH_WIDTHS * alike.width, passages)
        streams += [part.group for part in parts]
    stream_of = {group: label for label, groups in enumerate(streams) for group in groups.unique()}
    return tracks.group.map(stream_of)


def _travellers(paths: pd.DataFrame) -> pd.DataFrame:
    """The `travel`, `middle`, `width` and `length` of the tracks that go far enough to tell."""
    by_track = paths.groupby("track")
    first = paths.drop_duplicates("track").set_index("track").position
    last = paths.drop_duplicates("track", keep="last").set_index("track").position
    sizes = {"width": by_track.width_px.median(), "length": by_track.length_px.median()}
    tracks = pd.DataFrame({"travel": last - first, "middle": (first + last) / 2} | sizes)
    tracks = tracks[(tracks.travel.abs() > tracks.length) & (tracks.width > 0)].sort_index()
    if tracks.empty:
        return tracks
    distance = tracks.travel.abs()
    usual = np.quantile(distance, 0.5, weights=distance * tracks.width**2, method="inverted_cdf")
    tracks = tracks[distance > MIN_TRAVEL_SHARE * usual]
    return tracks.sample(min(len(tracks), MAX_TRACKS), random_state=0).sort_index()


def _overlapping_groups(paths: pd.DataFrame, tracks: pd.DataFrame) -> np.ndarray:
    """Label the `tracks` by the connected component of places in which most of each one lies.

    Places are connected where they overlap, and along the tracks. As in DBSCAN, one with little
    traffic connects nothing, so that a wrong link does not join two channels.
    """
    widths = tracks.width.to_numpy()
    typical_width = np.average(widths, weights=widths**2)
    stride = STRIDE_WIDTHS * typical_width
    track, points, axes = _trace(paths, tracks, stride)
    place, example = _gather(points / stride, axes)
    count = len(example)
    points, axes, widths = points[example], axes[example], widths[track[example]]

    tree = KDTree(to_points(points))
    pairs = tree.query_pairs(MAX_OVERLAP_WIDTHS * typical_width, output_type="ndarray").T
    one, other = pairs
    overlap = np.abs(points[one] - points[other]) < MAX_OVERLAP_WIDTHS * widths[pairs].max(axis=0)
    overlap &= (axes[one] * axes[other].conj()).real >= 0  # paths that merely cross stay apart
    is_overrun = axes == 0  # these places have their own traffic: the tracks that end nearby
    near = _marks(pairs[:, overlap & (is_overrun[one] == is_overrun[other])], (count, count))

    visits = _marks(np.array([track, place]), (len(tracks), count))
    traffic = (visits + visits @ (near + near.T)).sum(axis=0)[place]  # in tracks, at each point
    busiest = pd.Series(traffic).groupby(track).transform("max").to_numpy()
    is_busy = np.zeros(count, bool)
    is_busy[place[traffic >= MIN_TRAFFIC_SHARE * busiest]] = True

    steps = np.array([place[:-1], place[1:]])[:, track[:-1] == track[1:]]
    edges = np.hstack([pairs[:, overlap], steps])
    edges = edges[:, is_busy[edges].all(axis=0)]
    _, component = connected_components(_marks(edges, (count, count)), directed=False)
    return commonest(track, component[place]).to_numpy()


def _gather(points: np.ndarray, axes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Make a place of the points in one cell and orientation.

    Returns each point's place, and the index of one point of each place.
    """
    orientation = np.where(axes == 0, AXES, np.round(np.angle(axes) / (2 * np.pi) * AXES) % AXES)
    place, _ = pd.factorize(np.round(points) * (AXES + 1) + orientation)
    example = np.empty(place.max() + 1, int)
    example[place] = np.arange(len(place))
    return place, example


def _trace(
    paths: pd.DataFrame, tracks: pd.DataFrame, stride: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return points a stride apart along each track, as (row of `tracks`, position, axis).

    An axis is a heading squared, and so the same for opposite headings. A track that begins or
    ends in mid-movie is overrun there, to meet those that it came from or became. The axis of an
    overrun is 0, which suits any other.
    """
    paths = paths.sort_values("track", kind="stable")
    positions = paths.position.to_numpy()
    counts = paths.groupby("track").size().to_numpy()
    last = counts.cumsum() - 1
    arc = np.abs(np.diff(positions, prepend=0)).cumsum()  # one scale of distance for all the tracks
    first = last - counts + 1
    start, end = arc[first], arc[last]
    overrun = tracks.length.to_numpy() + (end - start) / (counts - 1)  # a droplet and a step
    clock = paths.clock.to_numpy()
    before, after = overrun * (clock[first] > clock.min()), overrun * (clock[last] < clock.max())

    strides = ((before + end - start + after) / stride).astype(int) + 1
    track = np.repeat(np.arange(len(tracks)), strides)
    number = np.arange(len(track)) - (strides.cumsum() - strides)[track]
    along = (start - before)[track] + stride * number

    def position_at(distance: np.ndarray) -> np.ndarray:
        return np.interp(distance.clip(start[track], end[track]), arc, positions)

    on_path = along.clip(start[track], end[track])
    headings = np.sign(position_at(on_path + 2 * stride) - position_at(on_path - 2 * stride))
    points = position_at(on_path) + headings * (along - on_path)
    return track, points, np.where(along == on_path, headings**2, 0)


def _marks(cells: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    """A sparse matrix that is true in these (2, n) rows and columns."""
    return sparse.csr_array((np.ones(cells.shape[1], bool), tuple(cells)), shape)


def commonest(keys: np.ndarray, labels: np.ndarray) -> pd.Series:
    """Each key's most frequent label, in order of key. Labels are whole numbers from 0."""
    base = labels.max(initial=0) + 1
    key, label = np.divmod(pd.Series(keys * base + labels).value_counts().index.to_numpy(), base)
    return pd.Series(label).groupby(key).first()


def _headings(tracks: pd.DataFrame) -> np.ndarray:
    """Return angles that wrap around in the widest gap between them.

    They are kept within their group's quartiles, as a piece of a bend heads unlike the whole.
    """
    angles = np.angle(tracks.travel)
    in_order = np.sort(angles)
    gaps = np.diff(in_order, prepend=in_order[-1] - 2 * np.pi)
    headings = pd.Series((angles - in_order[gaps.argmax()]) % (2 * np.pi), tracks.index)
    by_group = headings.groupby(tracks.group)
    low, high = (tracks.group.map(by_group.quantile(share)) for share in (0.25, 0.75))
    return headings.clip(low, high).to_numpy()


def _split(
    tracks: pd.DataFrame,
    values: np.ndarray,
    min_gap: float | pd.Series,
    samples: float | pd.Series = 1,
) -> list[pd.DataFrame]:
    """Divide the tracks at the gaps in their values that chance cannot explain. No group is cut.

    Among n values that are scattered evenly over a span, the chance of a gap of a share g of it is
    at most (n − 1)(1 − g)ⁿ⁻². The likeliest gap is closed, until those that are left are unlikely.
    """
    by_group = tracks.assign(value=values, samples=samples, min_gap=min_gap).groupby("group")
    groups = by_group.value.agg(["min", "max"])
    groups = groups.assign(size=by_group.samples.sum(), min_gap=by_group.min_gap.max())
    groups = groups.sort_values("min")
    low, _, sizes, min_gaps = groups.to_numpy().T
    high = groups["max"].cummax().to_numpy()
    total = np.cumsum([0, *sizes])

    # A cut is the row of the first group after a gap.
    cuts = 1 + np.flatnonzero(low[1:] - high[:-1] > (min_gaps[1:] + min_gaps[:-1]) / 2)
    while len(cuts):
        bounds = np.array([0, *cuts, len(groups)])
        first, stop = bounds[:-2], bounds[2:]  # of the two parts on either side of each cut
        count = np.maximum(total[stop] - total[first], 2)
        share = (low[cuts] - high[cuts - 1]) / (high[stop - 1] - low[first])
        chances = (count - 1) * (1 - share) ** (count - 2)
        if chances.max() < MAX_CHANCE_OF_GAP:
            break
        cuts = np.delete(cuts, chances.argmax())
    return [tracks[tracks.group.isin(part)] for part in np.split(groups.index.to_numpy(), cuts)]
