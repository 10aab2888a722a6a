"""Apply the settings and the user's edits to the drops that were found in a 3-D run.

That gives its census: a table with a row per drop and time, a table of tracks, and a table of
events, which are breakups and mergers. The column `droplet` is the id of a row.
"""

import numpy as np
import pandas as pd

from napari_droptrack.kinds.decision import DROPLET, KINDS
from napari_droptrack.results.census import Census, Tracking, remaining_events
from napari_droptrack.results.edits import Edits, chosen_kinds, deleted, edited_links
from napari_droptrack.results.fields.findings import FieldFindings, FieldSource
from napari_droptrack.tracking.tracks import measure_paths
from napari_droptrack.volumes.settings import VolumeSettings

_FIRST_COLUMNS = [
    *("frame", "time", "droplet", "track", "z", "y", "x"),
    *("volume", "area", "z1", "z2", "shape_error"),
]
_TRACK_MEDIANS = [
    *("volume", "area", "diameter", "sphericity"),
    *("length", "width", "thickness", "z1", "z2"),
]


def take_census(findings: FieldFindings, settings: VolumeSettings, edits: Edits) -> Census:
    table = findings.table
    links = edited_links(findings.links, table, edits)
    kinds = table.droplet.map(chosen_kinds(edits)).astype(pd.CategoricalDtype(KINDS))
    kinds = kinds.fillna(DROPLET)  # unless the user chose another kind, such as debris
    table = table.assign(track=links.track[table.droplet].to_numpy(), kind=kinds)
    table["counted"] = (table.kind == DROPLET) & ~left_out(table, settings)
    table = table[~table.droplet.isin(deleted(edits))].reset_index(drop=True)
    table = table[_FIRST_COLUMNS + [name for name in table if name not in _FIRST_COLUMNS]]

    tracks = _per_track(table, findings.source, settings)
    events = remaining_events(links, tracks)
    events.insert(2, "time", findings.source.times[events.frame.to_numpy(int)])
    return Census(table, Tracking(tracks, events))


def left_out(drops: pd.DataFrame, settings: VolumeSettings) -> pd.Series:
    """Whether the setting `leave_out` keeps each drop from being counted."""
    if settings.leave_out == "largest":
        return drops.groupby("frame").volume.rank(method="first", ascending=False) == 1
    return drops.wall & (settings.leave_out == "walls")


def _per_track(drops: pd.DataFrame, source: FieldSource, settings: VolumeSettings) -> pd.DataFrame:
    by_track = drops.groupby("track")
    tracks = by_track.agg(
        first_frame=("frame", "min"),
        last_frame=("frame", "max"),
        kind=("kind", "last"),
        counted=("counted", "any"),
        wall=("wall", "any"),
    )
    periods = np.ptp(source.bounds, axis=0) * settings.wraps  # 0 along an axis that is not periodic
    places = _unwrapped(drops, periods)
    moves = measure_paths(drops.track.to_numpy(), drops.time.to_numpy(), places, drops.diameter)
    return tracks.join(by_track[_TRACK_MEDIANS].median()).join(moves).reset_index()


def _unwrapped(drops: pd.DataFrame, periods: np.ndarray) -> np.ndarray:
    """The drops' centres, with no jump where a track leaves through a periodic side."""
    places = drops[["z", "y", "x"]]
    steps = places.groupby(drops.track).diff().fillna(0)
    laps = (steps / np.where(periods > 0, periods, np.inf)).round()
    return (places - laps.groupby(drops.track).cumsum() * periods).to_numpy()
