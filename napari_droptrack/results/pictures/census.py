"""From findings, settings and edits to the tables: what is there, of what kind, and what counts."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from napari_droptrack.kinds import decision
from napari_droptrack.measures.droplets import surface_area, volume
from napari_droptrack.measures.population import edge_weights
from napari_droptrack.measures.registry import TRACK_MEDIANS
from napari_droptrack.outlines import geometry
from napari_droptrack.results.census import Census, Tracking, remaining_events
from napari_droptrack.results.edits import Edits, deleted, marks
from napari_droptrack.results.pictures.filtering import filtered_outlines, in_region, large_enough
from napari_droptrack.results.pictures.findings import Findings, with_additions
from napari_droptrack.results.pictures.measuring import assays, attached, contents, lapses, liquids
from napari_droptrack.results.pictures.measuring.assays import Assay
from napari_droptrack.results.pictures.movies.links import LinkBasis, streams_of
from napari_droptrack.results.pictures.places import match_by_place
from napari_droptrack.results.pictures.settings import AnalysisSettings
from napari_droptrack.results.pictures.source import MAX_FPS_OF_LAPSE, Source, liquids_in
from napari_droptrack.tracking import counting, lines, tracks
from napari_droptrack.tracking.lines import Stream
from napari_droptrack.tracking.links import Links
from napari_droptrack.tracking.returns import count_returns
from napari_droptrack.tracking.stage import MAX_DRIFT_VIEWS

_OF_ATTACHED = [
    *("contact_angle_deg", "contact_angle_left_deg", "contact_angle_right_deg", "base_px"),
    *("bond_number", *liquids.TENSIONS),
]
_MEDIANS = [*TRACK_MEDIANS, "confidence", "found_confidence", "z1", "z2"]


@dataclass(frozen=True, eq=False)
class PictureCensus(Census):
    """Its sightings are the outlines that pass the filters."""

    findings: Findings = field(kw_only=True)  # with the drawn outlines, and after the answers
    assays: Sequence[Assay] = ()  # one for each channel that has one
    has_marks: bool = False  # whether the user has said what any droplet holds

    @property
    def is_lapse(self) -> bool:
        """Whether its tracks are of droplets at rest."""
        return "at_rest" in self.objects

    @property
    def assay(self) -> Assay | None:
        """The main one, which gives the columns `signal` and `positive`."""
        return self.assays[0] if self.assays else None


def take_census(
    findings: Findings, settings: AnalysisSettings, edits: Edits, confidence: np.ndarray
) -> PictureCensus:
    """`confidence` is that of each outline that was found, after the user's answers.

    A movie's sightings have their `track` even where the settings ask for no tracks.
    """
    streams = _streams(findings, settings)
    was_hidden = findings.table.droplet[findings.table.confidence < settings.min_confidence]
    findings = replace(findings, table=findings.table.assign(confidence=confidence))
    findings = _without_redrawn(with_additions(findings, settings, edits), was_hidden, edits)
    source = findings.source
    table = with_volumes(filtered_outlines(findings, settings, edits), source, settings)
    table = table.assign(attached=attached.kinds(table))
    table = liquids.with_tensions(table, source.calibrated(settings), liquids_in(settings))
    if findings.links is not None:
        census = _of_movie(table, findings, findings.links, settings, streams)
    else:
        kinds = decision.of_outlines(table, len(source.stills), source.area)
        table = decision.with_kinds(table, kinds, settings.count_satellites)
        census = Census(large_enough(table, findings.nested_pairs, source.diameters(settings)[0]))
    census = _with_contents(census, findings, settings, edits)
    return replace(_with_assay(census, findings, settings), has_marks=bool(marks(edits)))


def _without_redrawn(findings: Findings, hidden: pd.Series, edits: Edits) -> Findings:
    """Take all confidence from the hidden outlines of droplets that the user has since drawn."""
    table = findings.table
    if not table.added.any():
        return findings
    drawn = table[table.added & ~table.droplet.isin(deleted(edits))]
    is_redrawn = table.droplet.isin(match_by_place(drawn, table[table.droplet.isin(hidden)]))
    return replace(findings, table=table.assign(confidence=table.confidence.mask(is_redrawn, 0)))


def with_volumes(
    outlines: pd.DataFrame, source: Source, settings: AnalysisSettings
) -> pd.DataFrame:
    """With the volume and the surface that a channel gives, if the settings name one."""
    depth, width = source.cross_section(settings)
    if depth is None:
        return outlines
    diameters = outlines.diameter_px.to_numpy()
    return outlines.assign(
        volume_px3=volume(diameters, depth, width),
        surface_px2=surface_area(diameters, depth, width),
    )


def placed_in_time(
    outlines: pd.DataFrame, findings: Findings, settings: AnalysisSettings
) -> pd.DataFrame:
    """With each outline's `track`, and the `exposure` and the `clock` of its frame."""
    assert findings.links is not None
    return outlines.assign(
        track=findings.links.track[outlines.droplet].to_numpy(),
        exposure=findings.source.exposures[outlines.frame],
        clock=findings.source.clock(settings)[outlines.frame],
    )


def track_table(
    sightings: pd.DataFrame, source: Source, settings: AnalysisSettings
) -> pd.DataFrame:
    return tracks.per_track(sightings, source.calibrated(settings).to_square, _MEDIANS)


def is_flow(drops: pd.DataFrame) -> bool:
    """Whether these are tracks, and most travel further than their diameter on a steady stage."""
    if "travel_px" not in drops or "at_rest" in drops:
        return False
    return (drops.travel_px > drops.diameter_px).mean() > 0.5


def with_edge_weights(drops: pd.DataFrame) -> pd.DataFrame:
    """With the `weight` that makes up for large droplets being cut by the edge more often.

    A flow that carries most droplets through the picture shows each of them whole, and needs none.
    """
    return drops.assign(weight=1.0 if is_flow(drops) else edge_weights(drops.fit_chance.to_numpy()))


def _streams(findings: Findings, settings: AnalysisSettings) -> list[Stream]:
    """The streams are those of the outlines as they were found. A user's line serves them all."""
    if findings.links is None or not settings.track:
        return []
    source = findings.source
    streams = streams_of(findings.table, findings.links, source, LinkBasis.of(source, settings))
    if settings.counting_line:
        return [stream._replace(line=np.array(settings.counting_line)) for stream in streams]
    new_line = lines.automatic_line if len(streams) == 1 else lines.line_of_stream
    # No filter or edit moves an automatic line, except a region that it misses altogether.
    return [
        Stream(new_line(path[in_region(path, settings)], source.shape), path)
        if _misses_region(line, settings)
        else Stream(line, path)
        for line, path in streams
    ]


def _misses_region(line: np.ndarray | None, settings: AnalysisSettings) -> bool:
    if line is None or not settings.region:
        return False
    points = np.linspace(line[0], line[1], 500)
    return not geometry.contains(np.array(settings.region), points).any()


def _of_movie(
    outlines: pd.DataFrame,
    findings: Findings,
    links: Links,
    settings: AnalysisSettings,
    streams: Sequence[Stream],
) -> Census:
    """Kinds are decided for whole tracks, and before the least size, which must not change them."""
    source = findings.source
    to_square = source.calibrated(settings).to_square
    outlines = placed_in_time(outlines, findings, settings)
    per_track = track_table(outlines, source, settings)
    per_track["fleeting"] &= settings.track  # without tracks, a drop may well be seen only once
    is_spray = tracks.is_spray(per_track)
    kinds = decision.of_tracks(outlines, per_track, source.area, is_spray, findings.appearance)

    table = large_enough(outlines, findings.nested_pairs, source.diameters(settings)[0])
    table = decision.with_kinds(table, kinds.loc[table.track], settings.count_satellites)
    if not settings.track:
        return Census(table)
    if len(table) < len(outlines):
        fleeting = per_track.set_index("track").fleeting
        per_track = track_table(table, source, settings)
        per_track["fleeting"] = fleeting[per_track.track].to_numpy()
    per_track = decision.with_kinds(
        per_track, kinds.loc[per_track.track], settings.count_satellites
    )
    per_track["debris"] = (per_track.kind == decision.DEBRIS) & ~per_track.fleeting
    per_track["maybe_trapped"] = per_track.track.map(kinds.maybe_trapped)

    if _is_lapse(per_track[per_track.counted], source, settings):
        per_track["at_rest"] = True
        streams = [Stream(None, stream.path) for stream in streams[:1]]
    per_track = with_crossings(per_track, table, streams, source)
    table = table.join(_motion(table, per_track, to_square))
    spacing = table.drop_duplicates(["track", "exposure"]).groupby("track").spacing_px.median()
    per_track["spacing_px"] = per_track.track.map(spacing)

    per_track = _with_physics(per_track, table, source, settings)

    events = remaining_events(links, per_track)
    events = events[in_region(events, settings) & events.frame.isin(source.span(settings))]
    returns = count_returns(table, per_track[per_track.counted])
    return Census(table, Tracking(per_track, events.reset_index(drop=True), streams, returns))


def _is_lapse(drops: pd.DataFrame, source: Source, settings: AnalysisSettings) -> bool:
    """Droplets that move a little are in a flow if the camera is fast, and else they drift."""
    fps = source.calibrated(settings).fps
    if settings.counting_line or (fps and fps > MAX_FPS_OF_LAPSE and is_flow(drops)):
        return False
    is_slow = fps <= MAX_FPS_OF_LAPSE if fps else source.is_from_microscope
    return lapses.are_at_rest(drops, np.inf if is_slow else MAX_DRIFT_VIEWS * min(source.shape))


def _with_physics(
    per_track: pd.DataFrame, sightings: pd.DataFrame, source: Source, settings: AnalysisSettings
) -> pd.DataFrame:
    """A track is `attached` as it was last seen whole: a drop that has let go is a free one."""
    whole = sightings[~sightings.border]
    held = whole.drop_duplicates("track", keep="last").set_index("track").attached
    per_track = per_track.assign(attached=held.reindex(per_track.track).array)
    still_held = sightings[sightings.track.map(held).notna()]
    medians = still_held.filter(_OF_ATTACHED).groupby(still_held.track).median()
    per_track = per_track.join(medians, on="track")
    per_track = liquids.with_courses(per_track, sightings)
    known = source.calibrated(settings), liquids_in(settings)
    per_track = liquids.with_tensions_of_courses(
        per_track, *known, source.cross_section(settings)[0]
    )
    return liquids.with_capillary_numbers(per_track, *known)


def _motion(
    sightings: pd.DataFrame, per_track: pd.DataFrame, to_square: np.ndarray
) -> pd.DataFrame:
    """Each sighting's speed and spacing. The next droplet is one of the same stream."""
    if "stream" not in per_track or sightings.empty:
        return tracks.motion(sightings, to_square)
    by_stream = sightings.groupby(sightings.track.map(per_track.set_index("track").stream))
    return pd.concat(tracks.motion(rows, to_square) for _, rows in by_stream)


def with_crossings(
    per_track: pd.DataFrame, sightings: pd.DataFrame, streams: Sequence[Stream], source: Source
) -> pd.DataFrame:
    """With when each counted track crossed its line, as a time and as a fractional frame.

    Where there are several streams, each track also gets the number of its `stream`.
    """
    if len(streams) > 1:
        numbers = lines.stream_numbers(sightings, streams)
        per_track = per_track.assign(stream=per_track.track.map(numbers))
    times = pd.Series(np.nan, per_track.index)
    for number, (line, _) in enumerate(streams, start=1):
        if line is not None:
            members = per_track.track[per_track.counted & (per_track.get("stream", 1) == number)]
            crossings = counting.crossing_times(sightings[sightings.track.isin(members)], line)
            times[members.index] = members.map(crossings).astype(float)
    frames = np.interp(times, source.frame_times, np.arange(source.frames))
    return per_track.assign(crossing_clock=times, crossing_frame=frames)


def _with_contents(
    census: Census, findings: Findings, settings: AnalysisSettings, edits: Edits
) -> Census:
    """With what each droplet holds. Tracks also get their median intensities here."""
    is_taught = findings.source.is_counter_taught
    table = contents.with_counts(census.sightings, findings.nested_pairs, edits, is_taught)
    table = contents.with_cores(table, findings.source.calibrated(settings).to_square)
    if census.tracking is None:
        return Census(table)
    counts = table.groupby("track")[["inner_count", "inner_doubt"]].first()
    measures = table.filter(regex=r"^(mean_intensity|intensity_|background|core_|shell_)")
    medians = measures[~table.border].groupby(table.track).median()
    per_track = census.tracking.tracks.join(counts.join(medians), on="track")
    return Census(table, census.tracking._replace(tracks=per_track))


def _with_assay(census: Census, findings: Findings, settings: AnalysisSettings) -> PictureCensus:
    table, tracking, source = census.sightings, census.tracking, findings.source
    objects = census.objects
    places = table[["y_px", "x_px"]] / np.maximum(source.shape, 1) * 2 - 1
    lapse = None
    if tracking is not None:
        places = places.groupby(table.track).mean().loc[objects.track]
        if "at_rest" in objects:
            lapse = lapses.lapse_of(table)
            loaded = lapse.groupby("track").volume_px3.first()
            objects = objects.assign(loaded_volume_px3=objects.track.map(loaded))
    found = assays.read_assays(objects, places.to_numpy(), lapse, source, settings)
    columns = assays.columns_of(found)
    objects = objects.assign(**columns)
    if tracking is None:
        return PictureCensus(objects, None, found, findings=findings)
    table = table.join(objects.set_index("track")[list(columns)], on="track")
    if lapse is not None and found:
        table, objects = assays.with_curves(table, objects, found, source)
    return PictureCensus(table, tracking._replace(tracks=objects), found, findings=findings)
