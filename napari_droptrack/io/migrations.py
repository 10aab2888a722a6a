"""Bring projects of earlier formats up to date."""

from dataclasses import replace

import numpy as np
import pandas as pd

from napari_droptrack.results.edits import Deletion, Edits
from napari_droptrack.results.pictures.filtering import passes_filters
from napari_droptrack.results.pictures.findings import Findings, linked
from napari_droptrack.results.pictures.links import LinkBasis, Links, link_tracks
from napari_droptrack.results.pictures.settings import AnalysisSettings
from napari_droptrack.tracking.events import PARTIES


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
        findings = replace(findings, source=replace(findings.source, sizes=[extent.astype(int)]))
    if tracks is None:
        return linked(findings, settings), edits
    shown = passes_filters(table, findings.source, settings) & ~table.deleted
    shown &= table.diameter_px >= settings.min_diameter_px
    track = pd.Series(tracks, table.droplet[shown].to_numpy())
    hidden = table[~shown]
    hidden_tracks = _tracks_for_all(findings, settings, track)[hidden.droplet]
    links = Links(pd.concat([track, hidden_tracks]), _with_droplet_ids(events, track))
    return replace(findings, links=links), edits


def _tracks_for_all(findings: Findings, settings: AnalysisSettings, known: pd.Series) -> pd.Series:
    """Link all outlines anew, and give each the `known` track that it joins, or else a new id."""
    table = findings.table
    basis = LinkBasis.of(findings.source, settings)
    relinked = pd.Series(link_tracks(table, findings.source, basis), table.droplet.to_numpy())
    inherited = (
        known.reindex(relinked.index).groupby(relinked).transform(lambda ids: ids.ffill().bfill())
    )
    # A track cannot be in one frame twice.
    taken = pd.MultiIndex.from_arrays([known, table.set_index("droplet").frame[known.index]])
    inherited[pd.MultiIndex.from_arrays([inherited, table.frame]).isin(taken)] = np.nan
    new = inherited.isna() & ~relinked.index.isin(known.index)
    inherited[new] = known.to_numpy().max(initial=-1) + 1 + pd.factorize(relinked[new])[0]
    return inherited.fillna(known).astype(int)


def _with_droplet_ids(events: pd.DataFrame, track: pd.Series) -> pd.DataFrame:
    """Replace the track ids in the events with droplet ids.

    A track that ends at the event gives its last droplet, and one that starts there its first.
    """
    sightings = track.index.to_series().groupby(track)
    first = sightings.first()
    last = sightings.last()
    for party in PARTIES:
        ends_there = (events.event == "breakup") == (party == "whole")
        events[party] = events[party].map(last).where(ends_there, events[party].map(first))
    return events
