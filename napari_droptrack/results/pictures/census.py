"""From findings, settings and edits to the tables: what is there, of what kind, and what counts."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from napari_droptrack.kinds import decision
from napari_droptrack.measures.droplets import volume
from napari_droptrack.measures.registry import TRACK_MEDIANS
from napari_droptrack.outlines import geometry
from napari_droptrack.results.edits import Edits
from napari_droptrack.results.pictures import contents
from napari_droptrack.results.pictures.assays import Assay, read_assay
from napari_droptrack.results.pictures.filtering import candidates, in_region, large_enough
from napari_droptrack.results.pictures.findings import Findings, with_additions
from napari_droptrack.results.pictures.links import Links
from napari_droptrack.results.pictures.settings import AnalysisSettings
from napari_droptrack.results.pictures.source import Source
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
    assay: Assay | None = None

    @property
    def objects(self) -> pd.DataFrame:
        """A row per track of a tracked movie, and otherwise per outline."""
        return self.sightings if self.tracking is None else self.tracking.tracks


def take_census(findings: Findings, settings: AnalysisSettings, edits: Edits) -> Census:
    """A movie's sightings have their `track` even where the settings ask for no tracks."""
    line = _counting_line(findings, settings)
    findings = with_additions(findings, settings, edits)
    source = findings.source
    table = candidates(findings, settings, edits)
    table["volume_px3"] = volume(table.diameter_px.to_numpy(), *source.cross_section(settings))
    if findings.links is not None:
        census = _of_movie(table, findings, findings.links, settings, line)
    else:
        kinds = decision.of_outlines(table, len(source.stills), source.area)
        table = decision.with_kinds(table, kinds, settings.count_satellites)
        census = Census(large_enough(table, findings.nests, source.diameters(settings)[0]))
    return _with_assay(_with_holdings(census, findings, settings, edits), source, settings)


def _with_holdings(
    census: Census, findings: Findings, settings: AnalysisSettings, edits: Edits
) -> Census:
    taught = settings.contents_model != AnalysisSettings.contents_model
    table = contents.with_counts(census.sightings, findings.nests, edits, taught)
    table = contents.with_cores(table, findings.source.calibrated(settings).to_square)
    if (tracking := census.tracking) is None:
        return Census(table)
    steady = table.groupby("track")[["inner_count", "inner_doubt"]].first()
    measures = table.filter(regex=r"^(mean_intensity|intensity_|background|core_|shell_)")
    medians = measures[~table.border].groupby(table.track).median()
    per_track = tracking.tracks.join(steady.join(medians), on="track")
    return Census(table, tracking._replace(tracks=per_track))


def _with_assay(census: Census, source: Source, settings: AnalysisSettings) -> Census:
    table, tracking, _ = census
    places = table[["y_px", "x_px"]] / np.maximum(source.shape, 1) * 2 - 1
    if tracking is not None:
        places = places.groupby(table.track).mean().loc[tracking.tracks.track]
    if (assay := read_assay(census.objects, places.to_numpy(), settings)) is None:
        return census
    objects = assay.added_to(census.objects)
    if tracking is None:
        return Census(objects, None, assay)
    table = table.join(objects.set_index("track").filter(["signal", "positive"]), on="track")
    return Census(table, tracking._replace(tracks=objects), assay)


def _counting_line(findings: Findings, settings: AnalysisSettings) -> np.ndarray | None:
    """No filter or edit moves the automatic line, except a region that it misses altogether."""
    if settings.counting_line or findings.links is None:
        return np.array(settings.counting_line) if settings.counting_line else None
    table = findings.table
    table = table[(table.confidence >= AnalysisSettings.min_confidence) & ~table.border]
    table = table.assign(track=findings.links.track[table.droplet].to_numpy())
    line = counting.automatic_line(table, findings.source.shape)
    if line is None or not settings.region:
        return line
    if geometry.contains(np.array(settings.region), np.linspace(line[0], line[1], 500)).any():
        return line
    return counting.automatic_line(table[in_region(table, settings)], findings.source.shape)


def _of_movie(
    every: pd.DataFrame,
    findings: Findings,
    links: Links,
    settings: AnalysisSettings,
    line: np.ndarray | None,
) -> Census:
    source = findings.source
    to_square = source.calibrated(settings).to_square
    every["track"] = links.track[every.droplet].to_numpy()
    every["exposure"] = source.exposures[every.frame]
    every["clock"] = source.clock(settings)[every.frame]
    per_track = tracks.per_track(every, to_square, _MEDIANS)
    per_track["fleeting"] &= settings.track  # without tracks, a drop may well be seen only once
    kinds = decision.of_tracks(every, per_track, source.area, tracks.is_spray(per_track))
    table = large_enough(every, findings.nests, source.diameters(settings)[0])
    table = decision.with_kinds(table, kinds[table.track], settings.count_satellites)
    if not settings.track:
        return Census(table)

    if len(table) < len(every):
        fleeting = per_track.set_index("track").fleeting
        per_track = tracks.per_track(table, to_square, _MEDIANS)
        per_track["fleeting"] = fleeting[per_track.track].to_numpy()
    per_track = decision.with_kinds(per_track, kinds[per_track.track], settings.count_satellites)
    per_track["debris"] = (per_track.kind == decision.DEBRIS) & ~per_track.fleeting
    table = table.join(tracks.motion(table, to_square))
    spacing = table.drop_duplicates(["track", "exposure"]).groupby("track").spacing_px.median()
    per_track["spacing_px"] = per_track.track.map(spacing)

    countable = table[table.track.isin(per_track.track[per_track.counted])]
    crossings = pd.Series(dtype=float) if line is None else counting.crossing_times(countable, line)
    per_track["crossing_clock"] = when = per_track.track.map(crossings).astype(float)
    per_track["crossing_frame"] = np.interp(when, source.frame_times, np.arange(source.frames))
    events = _standing_events(links, per_track, settings)
    events = events[events.frame.isin(source.span(settings))].reset_index(drop=True)
    return Census(table, Tracking(per_track, events, line))


def _standing_events(
    links: Links, per_track: pd.DataFrame, settings: AnalysisSettings
) -> pd.DataFrame:
    """Those in the region whose parties are still three tracks of drops, named by these tracks."""
    events = links.events
    parties = events[PARTIES].map(links.track.get).astype(int)
    drops = per_track.track[per_track.kind != decision.DEBRIS]
    standing = np.isin(parties, drops).all(axis=1) & (parties.nunique(axis=1) == len(PARTIES))
    return events.assign(**parties)[standing & in_region(events, settings)]
