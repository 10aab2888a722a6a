"""The census holds the sightings, tracks and events that remain after filters and edits.

A sighting is one droplet in one frame. An event is a breakup or a coalescence, and its three
parties are the whole drop and its two parts.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from napari_droptrack.kinds.decision import DEBRIS
from napari_droptrack.tracking.events import PARTIES
from napari_droptrack.tracking.lines import Stream
from napari_droptrack.tracking.links import Links


class Tracking(NamedTuple):
    tracks: pd.DataFrame
    events: pd.DataFrame
    streams: Sequence[Stream] = ()  # of a movie; if there are several, each track has its `stream`
    returns: int = 0  # how many of a movie's counted tracks may be of droplets that came back

    @property
    def by_stream(self) -> dict[int, pd.DataFrame]:
        """The tracks that crossed, by the number of their stream, if those of several did."""
        if len(self.streams) < 2:
            return {}
        crossed = dict(list(self.tracks.dropna(subset="crossing_frame").groupby("stream")))
        return crossed if len(crossed) > 1 else {}

    @property
    def lines(self) -> dict[int, np.ndarray]:
        """The counting lines by number of stream: those that were crossed, or all if none was."""
        numbered = enumerate(self.streams, start=1)
        lines = {number: stream.line for number, stream in numbered if stream.line is not None}
        if len(lines) < 2:
            return lines
        crossed = set(self.tracks.stream[self.tracks.crossing_frame.notna()]) or set(lines)
        return {number: line for number, line in lines.items() if number in crossed}

    @property
    def line(self) -> np.ndarray | None:
        """The (y, x) ends of the counting line, unless there is none or each stream has its own."""
        distinct = np.unique(list(self.lines.values()), axis=0)
        return distinct[0] if len(distinct) == 1 else None

    @property
    def graph(self) -> dict[int, list[int]]:
        """The parents of each track that began in an event."""
        parents: dict[int, list[int]] = {}
        for event, whole, *parts in self.events[["event", *PARTIES]].to_numpy():
            parents |= {part: [whole] for part in parts} if event == "breakup" else {whole: parts}
        return parents


@dataclass(frozen=True, eq=False)
class Census:
    sightings: pd.DataFrame  # a row per droplet and frame, in order of frame
    tracking: Tracking | None = None

    @property
    def objects(self) -> pd.DataFrame:
        """A row per track where there are tracks, and otherwise per sighting."""
        return self.sightings if self.tracking is None else self.tracking.tracks


def object_ids(sightings: pd.DataFrame) -> pd.Series:
    """Return each sighting's track id, or its droplet id if there are no tracks."""
    return sightings["track" if "track" in sightings else "droplet"]


def remaining_events(links: Links, tracks: pd.DataFrame) -> pd.DataFrame:
    """Return the events that still join three distinct tracks, none debris, named by track id."""
    parties = links.events[PARTIES].map(links.track.get).astype(int)
    drops = tracks.track[tracks.kind != DEBRIS]
    remains = np.isin(parties, drops).all(axis=1) & (parties.nunique(axis=1) == len(PARTIES))
    return links.events.assign(**parties)[remains].reset_index(drop=True)
