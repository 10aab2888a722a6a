"""Bring projects of earlier formats up to date."""

from dataclasses import replace

import numpy as np
import pandas as pd

from napari_droptrack.results.edits import Deletion, Edits
from napari_droptrack.results.pictures.filtering import passing
from napari_droptrack.results.pictures.findings import Findings, linked
from napari_droptrack.results.pictures.links import LinkBasis, Links, link_tracks
from napari_droptrack.results.pictures.settings import AnalysisSettings
from napari_droptrack.tracking.events import PARTIES


def from_format_1(
    findings: Findings, settings: AnalysisSettings, tracks: np.ndarray | None, events: pd.DataFrame
) -> tuple[Findings, Edits]:
    """The findings and edits of a project of format 1.

    That format marks deletions in a column, has tracks only for the outlines that passed the
    filters, and names the parties to an event by their tracks.
    """
    table = findings.table
    deleted = tuple(table.droplet[table.deleted].tolist())
    edits = (Deletion(deleted),) if deleted else ()
    findings = replace(findings, table=table.drop(columns="deleted"))
    if findings.source.stills:  # their sizes were not kept, so the outlines must tell
        extent = np.ceil(findings.store[table.droplet.to_numpy()].max(axis=(0, 1), initial=0))
        findings = replace(findings, source=replace(findings.source, sizes=[extent.astype(int)]))
    if tracks is None:
        return linked(findings, settings), edits
    shown = passing(table, findings.source, settings) & ~table.deleted
    shown &= table.diameter_px >= settings.min_diameter_px
    track = pd.Series(tracks, table.droplet[shown].to_numpy())
    hidden = table[~shown]
    hidden_tracks = _tracks_for_all(findings, settings, track)[hidden.droplet]
    links = Links(pd.concat([track, hidden_tracks]), _with_droplet_ids(events, track))
    return replace(findings, links=links), edits


def _tracks_for_all(findings: Findings, settings: AnalysisSettings, known: pd.Series) -> pd.Series:
    """A track for every outline: a known one that it links up with, or else a new one."""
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
    """The events, with each party's track replaced by its sighting next to the event."""
    sightings = track.index.to_series().groupby(track)
    first = sightings.first()
    last = sightings.last()
    for party in PARTIES:
        ends_there = (events.event == "breakup") == (party == "whole")
        events[party] = events[party].map(last).where(ends_there, events[party].map(first))
    return events
