"""Tracks, events and line crossings of one movie's droplets."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from napari_droptrack.tracking import counting, tracks
from napari_droptrack.tracking.events import find_events
from napari_droptrack.tracking.linking import link
from napari_droptrack.tracking.matching import Sightings
from napari_droptrack.workflows.settings import AnalysisSettings
from napari_droptrack.workflows.source import Source

_DIRECTIONS = {"auto": 0j, "right": 1 + 0j, "left": -1 + 0j, "down": 1j, "up": -1j}


class Links(NamedTuple):
    track: np.ndarray  # of each sighting
    events: pd.DataFrame


class Followed(NamedTuple):
    sightings: pd.DataFrame
    tracks: pd.DataFrame
    events: pd.DataFrame
    line: np.ndarray | None  # the (y, x) ends of the counting line

    @property
    def real(self) -> pd.DataFrame:
        """The tracks that are droplets."""
        return self.tracks[~self.tracks.fleeting & ~self.tracks.debris]

    @property
    def graph(self) -> dict[int, list[int]]:
        """Each track's parents."""
        parents: dict[int, list[int]] = {}
        for event, whole, *parts in self.events[["event", "whole", "part_1", "part_2"]].to_numpy():
            parents |= {part: [whole] for part in parts} if event == "breakup" else {whole: parts}
        return parents


def follow(
    kept: pd.DataFrame, source: Source, settings: AnalysisSettings, links: Links | None
) -> Followed:
    """Link the droplets, unless their `links` are known."""
    squaring, frames = source.calibrated(settings).squaring, kept.frame.to_numpy()
    table = kept.assign(picture=source.pictures[frames], clock=source.clock(settings)[frames])
    if links is None:
        seen = Sightings(
            tracks.places(table, squaring),
            table.diameter_px.to_numpy() / 2,
            table.border.to_numpy(),
        )
        table["track"] = link(
            frames, source.pictures[frames], seen, _DIRECTIONS[settings.flow_direction]
        )
        links = Links(*find_events(table))
    table["track"], events = links
    table = table.join(tracks.motion(table, squaring))
    per_track = tracks.per_track(table, squaring)
    countable = table[table.track.isin(per_track.track[~per_track.inside & ~per_track.fleeting])]
    drawn = settings.counting_line
    line = np.array(drawn) if drawn else counting.automatic_line(countable, source.shape)
    crossings = pd.Series(dtype=float) if line is None else counting.crossing_times(countable, line)
    per_track["crossing_frame"] = per_track.track.map(crossings).astype(float)
    return Followed(table, per_track, events, line)
