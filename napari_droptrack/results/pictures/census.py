"""From findings, settings and edits to the tables: what is there, of what kind, and what counts."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from napari_droptrack.kinds import decision
from napari_droptrack.measures.droplets import volume
from napari_droptrack.measures.registry import TRACK_MEDIANS
from napari_droptrack.outlines import geometry
from napari_droptrack.results.census import Census, Tracking, remaining_events
from napari_droptrack.results.edits import Edits
from napari_droptrack.results.pictures.filtering import filtered_outlines, in_region, large_enough
from napari_droptrack.results.pictures.findings import Findings, with_additions
from napari_droptrack.results.pictures.measuring import contents
from napari_droptrack.results.pictures.measuring.assays import Assay, read_assay
from napari_droptrack.results.pictures.settings import AnalysisSettings
from napari_droptrack.results.pictures.source import Source
from napari_droptrack.tracking import counting, tracks
from napari_droptrack.tracking.links import Links

_MEDIANS = [*TRACK_MEDIANS, "volume_px3", "confidence", "z1", "z2"]


@dataclass(frozen=True, eq=False)
class PictureCensus(Census):
    """Its sightings are the outlines that pass the filters."""

    assay: Assay | None = None


def take_census(findings: Findings, settings: AnalysisSettings, edits: Edits) -> PictureCensus:
    """A movie's sightings have their `track` even where the settings ask for no tracks."""
    line = _counting_line(findings, settings)
    findings = with_additions(findings, settings, edits)
    source = findings.source
    table = filtered_outlines(findings, settings, edits)
    table["volume_px3"] = volume(table.diameter_px.to_numpy(), *source.cross_section(settings))
    if findings.links is not None:
        census = _of_movie(table, findings, findings.links, settings, line)
    else:
        kinds = decision.of_outlines(table, len(source.stills), source.area)
        table = decision.with_kinds(table, kinds, settings.count_satellites)
        census = Census(large_enough(table, findings.nested_pairs, source.diameters(settings)[0]))
    census = _with_contents(census, findings, settings, edits)
    return _with_assay(census, source, settings)


def _counting_line(findings: Findings, settings: AnalysisSettings) -> np.ndarray | None:
    """No filter or edit moves the automatic line, except a region that it misses altogether."""
    if settings.counting_line:
        return np.array(settings.counting_line)
    if findings.links is None:
        return None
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
    outlines: pd.DataFrame,
    findings: Findings,
    links: Links,
    settings: AnalysisSettings,
    line: np.ndarray | None,
) -> Census:
    """Kinds are decided for whole tracks, and before the least size, which must not change them."""
    source = findings.source
    to_square = source.calibrated(settings).to_square
    outlines["track"] = links.track[outlines.droplet].to_numpy()
    outlines["exposure"] = source.exposures[outlines.frame]
    outlines["clock"] = source.clock(settings)[outlines.frame]
    per_track = tracks.per_track(outlines, to_square, _MEDIANS)
    per_track["fleeting"] &= settings.track  # without tracks, a drop may well be seen only once
    kinds = decision.of_tracks(outlines, per_track, source.area, tracks.is_spray(per_track))

    table = large_enough(outlines, findings.nested_pairs, source.diameters(settings)[0])
    table = decision.with_kinds(table, kinds.loc[table.track], settings.count_satellites)
    if not settings.track:
        return Census(table)
    if len(table) < len(outlines):
        fleeting = per_track.set_index("track").fleeting
        per_track = tracks.per_track(table, to_square, _MEDIANS)
        per_track["fleeting"] = fleeting[per_track.track].to_numpy()
    per_track = decision.with_kinds(
        per_track, kinds.loc[per_track.track], settings.count_satellites
    )
    per_track["debris"] = (per_track.kind == decision.DEBRIS) & ~per_track.fleeting

    table = table.join(tracks.motion(table, to_square))
    spacing = table.drop_duplicates(["track", "exposure"]).groupby("track").spacing_px.median()
    per_track["spacing_px"] = per_track.track.map(spacing)
    per_track = _with_crossings(per_track, table, line, source)

    events = remaining_events(links, per_track)
    events = events[in_region(events, settings) & events.frame.isin(source.span(settings))]
    return Census(table, Tracking(per_track, events.reset_index(drop=True), line))


def _with_crossings(
    per_track: pd.DataFrame, sightings: pd.DataFrame, line: np.ndarray | None, source: Source
) -> pd.DataFrame:
    """With when each counted track crossed the line, as a time and as a fractional frame."""
    countable = sightings[sightings.track.isin(per_track.track[per_track.counted])]
    crossings = pd.Series(dtype=float) if line is None else counting.crossing_times(countable, line)
    times = per_track.track.map(crossings).astype(float)
    frames = np.interp(times, source.frame_times, np.arange(source.frames))
    return per_track.assign(crossing_clock=times, crossing_frame=frames)


def _with_contents(
    census: Census, findings: Findings, settings: AnalysisSettings, edits: Edits
) -> Census:
    """With what each droplet holds. Tracks also get their median intensities here."""
    is_taught = settings.contents_model != AnalysisSettings.contents_model
    table = contents.with_counts(census.sightings, findings.nested_pairs, edits, is_taught)
    table = contents.with_cores(table, findings.source.calibrated(settings).to_square)
    if census.tracking is None:
        return Census(table)
    counts = table.groupby("track")[["inner_count", "inner_doubt"]].first()
    measures = table.filter(regex=r"^(mean_intensity|intensity_|background|core_|shell_)")
    medians = measures[~table.border].groupby(table.track).median()
    per_track = census.tracking.tracks.join(counts.join(medians), on="track")
    return Census(table, census.tracking._replace(tracks=per_track))


def _with_assay(census: Census, source: Source, settings: AnalysisSettings) -> PictureCensus:
    table, tracking = census.sightings, census.tracking
    places = table[["y_px", "x_px"]] / np.maximum(source.shape, 1) * 2 - 1
    if tracking is not None:
        places = places.groupby(table.track).mean().loc[tracking.tracks.track]
    assay = read_assay(census.objects, places.to_numpy(), settings)
    if assay is None:
        return PictureCensus(table, tracking)
    objects = assay.added_to(census.objects)
    if tracking is None:
        return PictureCensus(objects, None, assay)
    table = table.join(objects.set_index("track").filter(["signal", "positive"]), on="track")
    return PictureCensus(table, tracking._replace(tracks=objects), assay)
