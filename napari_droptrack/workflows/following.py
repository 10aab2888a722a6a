"""Tracks, events and line crossings of one movie's droplets."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from napari_droptrack.kinds import decision
from napari_droptrack.tracking import counting, tracks
from napari_droptrack.tracking.events import find_events
from napari_droptrack.tracking.linking import link
from napari_droptrack.tracking.matching import Sightings
from napari_droptrack.workflows.settings import AnalysisSettings
from napari_droptrack.workflows.source import Source

_DIRECTIONS = {"auto": 0j, "right": 1 + 0j, "left": -1 + 0j, "down": 1j, "up": -1j}


class Links(NamedTuple):
    track: pd.Series  # by droplet id
    events: pd.DataFrame


class Followed(NamedTuple):
    sightings: pd.DataFrame
    tracks: pd.DataFrame
    events: pd.DataFrame
    line: np.ndarray | None  # the (y, x) ends of the counting line

    @property
    def links(self) -> Links:
        return Links(self.sightings.set_index("droplet").track, self.events)

    @property
    def graph(self) -> dict[int, list[int]]:
        """Each track's parents."""
        parents: dict[int, list[int]] = {}
        for event, whole, *parts in self.events[["event", "whole", "part_1", "part_2"]].to_numpy():
            parents |= {part: [whole] for part in parts} if event == "breakup" else {whole: parts}
        return parents


def linked(rows: pd.DataFrame, source: Source, settings: AnalysisSettings) -> np.ndarray:
    """A track id for each row."""
    places = tracks.places(rows, source.calibrated(settings).squaring)
    seen = Sightings(places, rows.diameter_px.to_numpy() / 2, rows.border.to_numpy())
    frames = rows.frame.to_numpy()
    return link(frames, source.pictures[frames], seen, _DIRECTIONS[settings.flow_direction])


def follow(
    kept: pd.DataFrame, source: Source, settings: AnalysisSettings, links: Links | None
) -> Followed:
    """Link the droplets, apart from those whose `links` are known."""
    squaring, frames = source.calibrated(settings).squaring, kept.frame.to_numpy()
    table = kept.assign(picture=source.pictures[frames], clock=source.clock(settings)[frames])
    if links is None:
        table["track"], events = find_events(table.assign(track=linked(table, source, settings)))
    else:
        track, events = table.droplet.map(links.track), links.events
        if (new := track.isna()).any():
            track[new] = links.track.to_numpy().max(initial=-1) + 1
            track[new] += linked(table[new], source, settings)
        table["track"] = track.astype(int)
    per_track = tracks.per_track(table, squaring)
    kinds = decision.of_tracks(table, per_track, source.area)
    per_track = decision.with_kinds(per_track, kinds, settings.count_satellites)
    per_track["debris"] = (per_track.kind == decision.DEBRIS) & ~per_track.fleeting
    table = decision.with_kinds(table, kinds[table.track], settings.count_satellites)
    table = table.join(tracks.motion(table, squaring))
    spacing = table.drop_duplicates(["track", "picture"]).groupby("track").spacing_px.median()
    per_track["spacing_px"] = per_track.track.map(spacing)
    countable = table[table.track.isin(per_track.track[per_track.counted])]
    drawn = settings.counting_line
    line = np.array(drawn) if drawn else counting.automatic_line(countable, source.shape)
    crossings = pd.Series(dtype=float) if line is None else counting.crossing_times(countable, line)
    per_track["crossing_frame"] = per_track.track.map(crossings).astype(float)
    return Followed(table, per_track, events, line)
