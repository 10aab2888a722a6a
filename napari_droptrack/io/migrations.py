"""Bring projects of earlier formats up to date.

`findings.table` has a row for each outline, whose id is in the column `droplet`.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from napari_droptrack.measures.brightness import channels_in
from napari_droptrack.results.edits import Deletion, Edits
from napari_droptrack.results.pictures.filtering import passes_filters
from napari_droptrack.results.pictures.findings import Findings, link_findings
from napari_droptrack.results.pictures.measuring.tabulate import description_steps
from napari_droptrack.results.pictures.movies.links import LinkBasis, Links, extend_tracks_to_all
from napari_droptrack.results.pictures.settings import AnalysisSettings
from napari_droptrack.support.progress import finish
from napari_droptrack.tracking.events import PARTIES


def with_later_measures(findings: Findings, settings: AnalysisSettings) -> Findings:
    """Add each outline's volume, surface and mode 2, which formats 1 and 2 did not store."""
    calibration = findings.source.calibrated(settings)
    measured = finish(
        description_steps(findings.table, findings.store, calibration, findings.model)
    )
    table = findings.table.assign(**measured[["volume_px3", "surface_px2", "mode_cos", "mode_sin"]])
    return replace(findings, table=table)


def with_later_source(findings: Findings, settings: AnalysisSettings) -> Findings:
    """Add what formats 1 and 2 had only in the columns and the settings.

    They knew a file's channels by their numbers, and took any contents model in a file as taught.
    """
    numbers = tuple(name for name in channels_in(findings.table) if name.isdecimal())
    is_taught = settings.contents_model != AnalysisSettings.contents_model
    source = replace(findings.source, channels=numbers, is_counter_taught=is_taught)
    return replace(findings, source=source)


def from_format_1(
    findings: Findings, settings: AnalysisSettings, tracks: np.ndarray | None, events: pd.DataFrame
) -> tuple[Findings, Edits]:
    """The findings and edits of a project of format 1.

    That format marks deletions in a column, has tracks only for the outlines that passed the
    filters, and names the droplets in a breakup or merger by their track ids.
    """
    table = findings.table
    deleted = tuple(table.droplet[table.deleted].tolist())
    edits = (Deletion(deleted),) if deleted else ()
    findings = replace(findings, table=table.drop(columns="deleted"))
    if findings.source.stills:  # format 1 kept no picture size, so use the outlines' extent
        extent = np.ceil(findings.store[table.droplet.to_numpy()].max(axis=(0, 1), initial=0))
        sizes = [extent.astype(int)] * findings.source.frames
        findings = replace(findings, source=replace(findings.source, sizes=sizes))
    if tracks is None:
        return link_findings(findings, settings), edits
    is_tracked = passes_filters(table, findings.source, settings) & ~table.deleted
    is_tracked &= table.diameter_px >= settings.min_diameter_px
    track = pd.Series(tracks, table.droplet[is_tracked].to_numpy())
    source = findings.source
    track_of_all = extend_tracks_to_all(track, table, source, LinkBasis.of(source, settings))
    links = Links(track_of_all, _with_droplet_ids(events, track))
    return replace(findings, links=links), edits


def _with_droplet_ids(events: pd.DataFrame, track: pd.Series) -> pd.DataFrame:
    """Replace the track ids in the events with droplet ids.

    A track that ends at the event gives its last droplet, and one that starts there its first.
    """
    sightings = track.index.to_series().groupby(track)
    first = sightings.first()
    last = sightings.last()
    for column in PARTIES:  # the whole droplet, and its two parts
        # The whole's track ends at a breakup, and the parts' tracks end at a merger.
        ends_there = (events.event == "breakup") == (column == "whole")
        events[column] = events[column].map(last).where(ends_there, events[column].map(first))
    return events
