"""Apply the settings and the user's edits to the drops that were found in a run of fields.

That gives its census: a table with a row per drop and time, a table of tracks, and a table of
events, which are breakups and mergers. The column `droplet` is the id of a row.
"""

import pandas as pd

from napari_droptrack.kinds.decision import DROPLET, KINDS
from napari_droptrack.results.census import Census, Tracking, remaining_events
from napari_droptrack.results.edits import Edits, chosen_kinds, deleted, edited_links
from napari_droptrack.results.fields.findings import FieldFindings, FieldSource
from napari_droptrack.results.fields.links import unwrapped
from napari_droptrack.results.fields.pools import is_pool
from napari_droptrack.tracking.tracks import measure_paths
from napari_droptrack.volumes.settings import VolumeSettings

_FIRST_COLUMNS = [
    *("frame", "time", "droplet", "track", "z", "y", "x"),
    *("volume", "area", "z1", "z2", "shape_error"),
]
_TRACK_MEDIANS = [
    *("volume", "area", "diameter", "sphericity", "circularity", "taylor"),
    *("length", "width", "thickness", "z1", "z2"),
]


def take_census(findings: FieldFindings, settings: VolumeSettings, edits: Edits) -> Census:
    table = findings.table
    links = edited_links(findings.links, table, edits)
    kinds = table.droplet.map(chosen_kinds(edits)).astype(pd.CategoricalDtype(KINDS))
    kinds = kinds.fillna(DROPLET)  # unless the user chose another kind, such as debris
    table = table.assign(track=links.track[table.droplet].to_numpy(), kind=kinds)
    table["counted"] = (table.kind == DROPLET) & ~left_out(table, findings.source, settings)
    table = table[~table.droplet.isin(deleted(edits))].reset_index(drop=True)
    table = table[_FIRST_COLUMNS + [name for name in table if name not in _FIRST_COLUMNS]]

    tracks = _per_track(table, findings.source)
    events = remaining_events(links, tracks)
    events.insert(2, "time", findings.source.times[events.frame.to_numpy(int)])
    return Census(table, Tracking(tracks, events))


def left_out(drops: pd.DataFrame, source: FieldSource, settings: VolumeSettings) -> pd.Series:
    """Whether each drop is kept from being counted, by `leave_out` or by a stack's sides."""
    if settings.leave_out == "largest":
        return drops.border | is_pool(drops, source.bounds, source.spacing.max())
    return drops.border | (drops.wall & (settings.leave_out == "walls"))


def _per_track(drops: pd.DataFrame, source: FieldSource) -> pd.DataFrame:
    by_track = drops.groupby("track")
    tracks = by_track.agg(
        first_frame=("frame", "min"),
        last_frame=("frame", "max"),
        kind=("kind", "last"),
        counted=("counted", "any"),
        wall=("wall", "any"),
    )
    places = unwrapped(drops, source.geometry)
    moves = measure_paths(drops.track.to_numpy(), drops.time.to_numpy(), places, drops.diameter)
    medians = by_track[[name for name in _TRACK_MEDIANS if name in drops]].median()
    return tracks.join(medians).join(moves).reset_index()
