"""Record what holds each attached drop, once all of an input's outlines are known."""

from collections.abc import Mapping

import numpy as np

from napari_droptrack.outlines import geometry
from napari_droptrack.physics.attached import Attachment
from napari_droptrack.results.pictures.measuring.attached import as_columns
from napari_droptrack.results.pictures.measuring.tabulate import Collector
from napari_droptrack.segmentation.attached.closing import Attached
from napari_droptrack.segmentation.confidence import DEFAULT_MIN_CONFIDENCE

MIN_RADIUS_OF_LIKE_DROP = 0.4  # over that of what lies on the lower edge
MAX_OUTLINES_COMPARED = 1000


class Holders:
    def __init__(self, collector: Collector) -> None:
        self._collector = collector
        self._attachments: dict[int, Attachment] = {}  # by id
        self._on_lower_edge: list[int] = []

    def add(self, ids: np.ndarray, drops: Mapping[int, Attached]) -> None:
        """Take the attached drops among these ids, by their rows."""
        for row, drop in drops.items():
            self._attachments[ids[row]] = drop.attachment
            if drop.is_on_lower_edge:
                self._on_lower_edge.append(ids[row])

    @property
    def needle_px(self) -> float | None:
        widths = [held.needle_px for held in self._attachments.values() if held.is_on_needle]
        return float(np.median(widths)) if widths else None

    def settle(self) -> list[str]:
        """Give the collector the attached drops' columns, and return any caution about them."""
        rests_on_edge = bool(self._on_lower_edge) and not self._shows_free_drops()
        if not rests_on_edge:
            for droplet in self._on_lower_edge:
                del self._attachments[droplet]
        if self._attachments:
            ids = np.array(list(self._attachments))
            self._collector.add_columns(ids, as_columns(list(self._attachments.values())))
            whole = {"border": np.zeros(len(ids), bool), "fit_chance": np.ones(len(ids))}
            self._collector.amend(ids, whole)
        return ["the picture's lower edge is taken for the surface"] if rests_on_edge else []

    def _shows_free_drops(self) -> bool:
        """Whether there are others of that size, so that the lower edge more likely cuts a drop."""
        table, store = self._collector.table, self._collector.store
        is_free = (table.confidence >= DEFAULT_MIN_CONFIDENCE) & ~table.droplet.isin(
            self._attachments
        )
        free, on_edge = (
            geometry.radius(store[np.array(ids, int)[:: len(ids) // MAX_OUTLINES_COMPARED + 1]])
            for ids in (table.droplet[is_free], self._on_lower_edge)
        )
        return bool(free.max(initial=0) > MIN_RADIUS_OF_LIKE_DROP * np.median(on_edge))
