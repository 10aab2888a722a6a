"""From findings, settings and edits to the tables: what is there, of what kind, and what counts."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from napari_droptrack.kinds import decision
from napari_droptrack.measures.droplets import volume
from napari_droptrack.measures.registry import TRACK_MEDIANS
from napari_droptrack.results.edits import Edits
from napari_droptrack.results.filtering import filtered
from napari_droptrack.results.findings import Findings, with_additions
from napari_droptrack.results.settings import AnalysisSettings
from napari_droptrack.results.source import Source
from napari_droptrack.tracking import counting, tracks
from napari_droptrack.tracking.events import PARTIES

_MEDIANS = [*TRACK_MEDIANS, "volume_px3", "confidence", "z1", "z2"]


class Tracking(NamedTuple):
    tracks: pd.DataFrame
    events: pd.DataFrame
    line: np.ndarray | None  # the (y, x) ends of the counting line

    @property
    def graph(self) -> dict[int, list[int]]:
        """Each track's parents."""
        parents: dict[int, list[int]] = {}
        for event, whole, *parts in self.events[["event", *PARTIES]].to_numpy():
            parents |= {part: [whole] for part in parts} if event == "breakup" else {whole: parts}
        return parents


class Census(NamedTuple):
    sightings: pd.DataFrame  # the outlines that pass the filters, in order of frame
    tracking: Tracking | None = None

    @property
    def objects(self) -> pd.DataFrame:
        """A row per track of a tracked movie, and otherwise per outline."""
        return self.sightings if self.tracking is None else self.tracking.tracks


def take_census(findings: Findings, settings: AnalysisSettings, edits: Edits) -> Census:
    """Where a movie is not tracked, `same_droplet` still says which sightings belong together."""
    findings = with_additions(findings, settings, edits)
    source = findings.source
    table = filtered(findings, settings, edits)
    table["volume_px3"] = volume(table.diameter_px.to_numpy(), *source.cross_section(settings))
    if (links := findings.links) is not None:
        table["track" if settings.track else "same_droplet"] = links.track[table.droplet].to_numpy()
        if settings.track:
            return _tracked(table, links.events, source, settings)
    kinds = decision.of_outlines(table, len(source.stills), source.area)
    return Census(decision.with_kinds(table, kinds, settings.count_satellites))


def _tracked(
    table: pd.DataFrame, events: pd.DataFrame, source: Source, settings: AnalysisSettings
) -> Census:
    to_square = source.calibrated(settings).to_square
    table["exposure"] = source.exposures[table.frame]
    table["clock"] = source.clock(settings)[table.frame]
    per_track = tracks.per_track(table, to_square, _MEDIANS)
    kinds = decision.of_tracks(table, per_track, source.area)
    per_track = decision.with_kinds(per_track, kinds, settings.count_satellites)
    per_track["debris"] = (per_track.kind == decision.DEBRIS) & ~per_track.fleeting
    table = decision.with_kinds(table, kinds[table.track], settings.count_satellites)
    table = table.join(tracks.motion(table, to_square))
    spacing = table.drop_duplicates(["track", "exposure"]).groupby("track").spacing_px.median()
    per_track["spacing_px"] = per_track.track.map(spacing)

    countable = table[table.track.isin(per_track.track[per_track.counted])]
    drawn = settings.counting_line
    line = np.array(drawn) if drawn else counting.automatic_line(countable, source.shape)
    crossings = pd.Series(dtype=float) if line is None else counting.crossing_times(countable, line)
    per_track["crossing_frame"] = per_track.track.map(crossings).astype(float)
    return Census(table, Tracking(per_track, _between_tracks(events, table), line))


def _between_tracks(events: pd.DataFrame, sightings: pd.DataFrame) -> pd.DataFrame:
    """The events whose three parties are still there, as three tracks of drops."""
    parties = sightings[sightings.droplet.isin(events[PARTIES].to_numpy().ravel())]
    track_of = parties[parties.kind != decision.DEBRIS].set_index("droplet").track
    events = events.assign(**{party: events[party].map(track_of) for party in PARTIES})
    standing = events[events[PARTIES].nunique(axis=1) == len(PARTIES)]
    return standing.astype(dict.fromkeys(PARTIES, int)).reset_index(drop=True)
