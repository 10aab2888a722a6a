"""Which outlines of a movie are one droplet.

Every outline is linked, before any filter or edit, so that neither changes the tracks' ids. A table
has a row per outline, with its id in `droplet`. Events are breakups and mergers.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from napari_droptrack.measures.droplets import volume
from napari_droptrack.outlines.nesting import enclosed_by
from napari_droptrack.results.pictures.movies.motion import confidence_in_motion
from napari_droptrack.results.pictures.settings import AnalysisSettings
from napari_droptrack.results.pictures.source import Source
from napari_droptrack.segmentation.confidence import DEFAULT_MIN_CONFIDENCE, LIKELY_CONFIDENCE
from napari_droptrack.tracking.courses import close_gaps
from napari_droptrack.tracking.events import MIN_LASTING_PICTURES, Drops
from napari_droptrack.tracking.lines import Stream, find_streams, stream_numbers
from napari_droptrack.tracking.linking import link
from napari_droptrack.tracking.links import Links, find_links
from napari_droptrack.tracking.prediction import MAX_MISSED_PICTURES
from napari_droptrack.tracking.space import Box, Direction, Sightings, length
from napari_droptrack.tracking.stage import stage_course

_PLACES = ["y_px", "x_px"]
_PATH_COLUMNS = ["droplet", "frame", *_PLACES, "diameter_px", "length_px", "width_px"]
_DIRECTIONS = {"auto": None, "right": (0, 1), "left": (0, -1), "down": (1, 0), "up": (-1, 0)}


class LinkBasis(NamedTuple):
    """All that linking takes from the settings. Links hold for as long as this stays the same."""

    direction: Direction  # of the flow, as (y, x)
    turned_streams: tuple[int, ...]
    to_square: tuple[float, ...]  # the factors that scale (y, x) to square pixels
    box: Box  # the picture, in those pixels
    cross_section: tuple[float | None, float | None]  # the channel's depth and width in px

    @classmethod
    def of(cls, source: Source, settings: AnalysisSettings) -> "LinkBasis":
        to_square = tuple(source.calibrated(settings).to_square)
        box = Box(tuple(np.multiply(source.shape, to_square)))
        direction = _DIRECTIONS[settings.flow_direction]
        turned = settings.turned_streams or ()
        return cls(direction, turned, to_square, box, source.cross_section(settings))

    def sightings(self, table: pd.DataFrame) -> Sightings:
        """Positions in square pixels from the picture's corner, radii, and which are cut."""
        position = (table[_PLACES].to_numpy(float) + 0.5) * self.to_square
        radius = table.diameter_px.to_numpy(float) / 2
        return Sightings(position, radius, table.border.to_numpy(bool))


class _Turn(NamedTuple):
    """The outlines of one stream, which are linked on their own and the other way."""

    droplets: pd.Series
    direction: Direction


def link_all(
    table: pd.DataFrame, nested_pairs: np.ndarray, source: Source, basis: LinkBasis
) -> tuple[pd.DataFrame, Links]:
    """The table with the confidence that motion adds, and the tracks and events of its movie.

    What the pictures alone gave stays in `found_confidence`, from which every linking starts.
    """
    found = table.get("found_confidence", table.confidence)
    as_found = table.assign(confidence=found, found_confidence=found)
    clear = as_found[(found >= DEFAULT_MIN_CONFIDENCE) & ~table.border]
    positions = clear[_PLACES].to_numpy(float)
    course = stage_course(clear.frame.to_numpy(), positions, source.shape, source.frames)
    if course is not None and basis.direction is None:
        return _link_on_moving_stage(as_found, nested_pairs, source, basis, course)
    table, links = _link_by_confidence(as_found, nested_pairs, source, basis)
    if turns := list(_turns(table, links, source, basis)):
        return _link_by_confidence(as_found, nested_pairs, source, basis, turns)
    return table, links


def streams_of(table: pd.DataFrame, links: Links, source: Source, basis: LinkBasis) -> list[Stream]:
    """The streams that the confident, whole outlines show."""
    paths = table.loc[(table.confidence >= DEFAULT_MIN_CONFIDENCE) & ~table.border, _PATH_COLUMNS]
    paths = paths.assign(
        track=links.track[paths.droplet].to_numpy(),
        exposure=source.exposures[paths.frame],
        clock=source.picture_times[paths.frame],
    )
    return find_streams(paths, source.shape, np.array(basis.to_square))


def extend_tracks_to_all(
    known: pd.Series, table: pd.DataFrame, source: Source, basis: LinkBasis
) -> pd.Series:
    """Give each outline that has no `known` track the one that it would join, or else a new id."""
    return _inherited(known, table, _link(table, source, basis))


def _turns(table: pd.DataFrame, links: Links, source: Source, basis: LinkBasis) -> Iterator[_Turn]:
    if not basis.turned_streams:
        return
    streams = streams_of(table, links, source, basis)
    for number, (line, path) in enumerate(streams, start=1):
        if number in basis.turned_streams and line is not None:
            tracked = table[_PLACES].assign(track=links.track[table.droplet].to_numpy())
            is_member = tracked.track.map(stream_numbers(tracked, streams)) == number
            places = path.groupby("track")[_PLACES]
            back = (places.first() - places.last()).sum().to_numpy() * basis.to_square
            yield _Turn(table.droplet[is_member], tuple(back / length(back)))


def _link_on_moving_stage(
    table: pd.DataFrame,
    nested_pairs: np.ndarray,
    source: Source,
    basis: LinkBasis,
    course: np.ndarray,
) -> tuple[pd.DataFrame, Links]:
    """Link in the stage's own coordinates, within a box that holds all that was ever in view."""
    to_stage = course.max(axis=0) - course
    on_stage = table.assign(**table[_PLACES] + to_stage[table.frame])
    box = Box(tuple((source.shape + np.ptp(course, axis=0)) * basis.to_square))
    linked, links = _link_by_confidence(on_stage, nested_pairs, source, basis._replace(box=box))
    events = links.events
    events = events.assign(**events[_PLACES] - to_stage[events.frame.to_numpy(int)])
    return linked.assign(**table[_PLACES]), links._replace(events=events)


def _link_by_confidence(
    table: pd.DataFrame,
    nested_pairs: np.ndarray,
    source: Source,
    basis: LinkBasis,
    turns: Sequence[_Turn] = (),
) -> tuple[pd.DataFrame, Links]:
    """All outlines are linked, to see which move steadily.

    The likely ones, which now include those, are then linked alone, so that an unlikely one cannot
    take a droplet's track.
    """
    of_all = _link(table, source, basis, turns)
    if (table.confidence < DEFAULT_MIN_CONFIDENCE).any():
        times, seen = source.picture_times[table.frame], basis.sightings(table)
        confidence = confidence_in_motion(table, of_all, times, seen, nested_pairs)
        table = table.assign(confidence=confidence)
    likely = table[table.confidence >= LIKELY_CONFIDENCE]
    of_likely = of_all if len(likely) == len(table) else _link(likely, source, basis, turns)
    track, events = _with_events(likely, of_likely, nested_pairs, source, basis)
    return table, Links(_inherited(track, table, of_all), events)


def _link(
    table: pd.DataFrame, source: Source, basis: LinkBasis, turns: Sequence[_Turn] = ()
) -> np.ndarray:
    frames = table.frame.to_numpy()
    times, seen = source.picture_times[frames], basis.sightings(table)
    track = link(frames, times, seen, basis.box, basis.direction)
    for droplets, direction in turns:
        rows = table.droplet.isin(droplets).to_numpy()
        turned = link(frames[rows], times[rows], seen[rows], basis.box, direction)
        track[rows] = track.max() + 1 + turned
    return close_gaps(track, times, seen)


def _inherited(known: pd.Series, table: pd.DataFrame, of_all: np.ndarray) -> pd.Series:
    """A track for every outline, from the `known` ones and from a linking `of_all` outlines."""
    if len(known) == len(table):
        return known
    relinked = pd.Series(of_all, table.droplet.to_numpy())
    # Along each of these new tracks, an outline inherits the id of the last known one, or the next.
    known = known.reindex(relinked.index)
    by_relinked = known.groupby(relinked)
    inherited = by_relinked.ffill().fillna(by_relinked.bfill())
    # A track cannot be in one frame twice. There the known outline keeps it.
    places = pd.DataFrame({"track": inherited, "frame": table.frame.to_numpy()})
    known_first = np.argsort(known.isna(), kind="stable")
    is_repeat = places.iloc[known_first].duplicated()
    inherited = inherited.mask(is_repeat)
    is_new = inherited.isna()
    first_free = int(known.max()) + 1 if known.notna().any() else 0
    inherited[is_new] = first_free + pd.factorize(relinked[is_new])[0]
    return inherited.astype(int)


def _with_events(
    table: pd.DataFrame, ids: np.ndarray, nested_pairs: np.ndarray, source: Source, basis: LinkBasis
) -> Links:
    """Find the events on the tracks with these ids. Doubtful and enclosed outlines have none."""
    confident = (table.confidence >= DEFAULT_MIN_CONFIDENCE).to_numpy()
    enclosed = table.droplet.isin(enclosed_by(nested_pairs, table.droplet[confident])).to_numpy()
    frames = table.frame.to_numpy()
    # Pictures on either side of a long gap are numbered far apart, so that they make no event.
    gaps = np.cumsum(np.diff(source.picture_times, prepend=0) > MAX_MISSED_PICTURES + 1)
    seen = basis.sightings(table)
    drops = Drops(
        position=seen.position,
        radius=seen.radius,
        cut=seen.cut,
        droplet=table.droplet.to_numpy(),
        frame=frames,
        time=source.picture_times[frames],
        exposure=(source.exposures + gaps * MIN_LASTING_PICTURES)[frames],
        length=table.length_px.to_numpy(),
        volume=volume(table.diameter_px.to_numpy(), *basis.cross_section),
        necked=table.necked.to_numpy(bool),
        eligible=confident & ~enclosed,
    )
    track, events = find_links(drops, ids, basis.box, table[_PLACES])
    # The tracks that show by default are numbered first, so that their ids have no gaps.
    ids = track.to_numpy()
    in_order = pd.Index(pd.unique(np.concatenate([ids[confident], ids])))
    return Links(pd.Series(in_order.get_indexer(ids), track.index), events)
