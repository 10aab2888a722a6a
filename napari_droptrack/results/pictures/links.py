"""Which outlines of a movie are one droplet.

Every outline is linked, before any filter or edit. That is why track ids outlive both.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from napari_droptrack.measures.droplets import volume
from napari_droptrack.outlines.nesting import enclosed_by
from napari_droptrack.results.pictures.settings import AnalysisSettings
from napari_droptrack.results.pictures.source import Source
from napari_droptrack.tracking.events import PERSISTENCE, find_events
from napari_droptrack.tracking.linking import MEMORY, link
from napari_droptrack.tracking.links import Links
from napari_droptrack.tracking.matching import Sightings

_DIRECTIONS = {"auto": 0j, "right": 1 + 0j, "left": -1 + 0j, "down": 1j, "up": -1j}


class LinkBasis(NamedTuple):
    """All that linking takes from the settings. Links hold for as long as this stays the same."""

    direction: complex
    to_square: tuple[float, ...]
    cross_section: tuple[float | None, float | None]

    @classmethod
    def of(cls, source: Source, settings: AnalysisSettings) -> "LinkBasis":
        to_square = tuple(source.calibrated(settings).to_square)
        return cls(_DIRECTIONS[settings.flow_direction], to_square, source.cross_section(settings))


def link_tracks(table: pd.DataFrame, source: Source, basis: LinkBasis) -> np.ndarray:
    """A track id for each row, from 0."""
    places = (
        table.x_px.to_numpy() * basis.to_square[1] + 1j * table.y_px.to_numpy() * basis.to_square[0]
    )
    height, width = np.multiply(source.shape, basis.to_square)
    seen = Sightings(places, table.diameter_px.to_numpy() / 2, table.border.to_numpy())
    frames = table.frame.to_numpy()
    return link(frames, source.beats[frames], seen, complex(width, height), basis.direction)


def link_all(table: pd.DataFrame, nests: np.ndarray, source: Source, basis: LinkBasis) -> Links:
    sure = table.confidence >= AnalysisSettings.min_confidence
    enclosed = table.droplet.isin(enclosed_by(nests, table.droplet[sure]))
    # What lies on either side of a long gap makes no event.
    breaks = np.cumsum(np.diff(source.beats, prepend=0) > MEMORY + 1)
    sightings = table.assign(
        track=link_tracks(table, source, basis),
        exposure=(source.exposures + breaks * PERSISTENCE)[table.frame],
        volume_px3=volume(table.diameter_px.to_numpy(), *basis.cross_section),
    )
    ids, events = find_events(sightings, sure & ~enclosed)
    # The tracks that show by default are numbered first, so that their ids have no gaps.
    in_order = pd.Index(pd.unique(np.concatenate([ids[sure], ids])))
    return Links(pd.Series(in_order.get_indexer(ids), table.droplet.to_numpy()), events)
