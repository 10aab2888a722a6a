"""The census holds the sightings, tracks and events that remain after filters and edits.

A sighting is one droplet in one frame. An event is a breakup or a coalescence, and its three
parties are the whole drop and its two parts.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from napari_droptrack.kinds.decision import DEBRIS
from napari_droptrack.tracking.events import PARTIES
from napari_droptrack.tracking.links import Links


class Tracking(NamedTuple):
    tracks: pd.DataFrame
    events: pd.DataFrame
    line: np.ndarray | None = None  # the (y, x) ends of a movie's counting line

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
