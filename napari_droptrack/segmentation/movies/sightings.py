"""A sighting is a trace that has been snapped to the edges of one frame."""

from dataclasses import dataclass, replace
from functools import cache
from typing import ClassVar

import numpy as np

from napari_droptrack.outlines.ellipses import LOG_RADIUS
from napari_droptrack.segmentation.batch import Batch
from napari_droptrack.segmentation.movies.change import Change
from napari_droptrack.segmentation.networks.tracing import Traces
from napari_droptrack.segmentation.stills.refinement import smoothed, snap

SURE_SCORE = 0.85
MAX_SPECK_RADIUS_PX = 6  # a smaller outline fits almost any texture


@dataclass
class Sightings(Traces):
    """Its `outlines` are those that snapping started from."""

    NEW: ClassVar[int] = -1  # the `row` of what the networks have just traced

    snapped: np.ndarray  # these three are the columns of `Snaps`
    offsets: np.ndarray
    slopes: np.ndarray  # scaled to the background's illumination
    row: np.ndarray  # of the kept outline that it started from
    shift: np.ndarray  # from where that one lay, as x + iy in px
    checked_confidence: np.ndarray  # in the light of the frame's other outlines
    has_core: np.ndarray  # whether it is a thin shell, which is reported as two outlines

    @classmethod
    @cache
    def none(cls) -> "Sightings":
        return cls._of(Traces.none(), np.empty((0, 1, 1), np.uint8), np.empty(0))

    @classmethod
    def of(cls, traces: Traces, batch: Batch, change: Change) -> "Sightings":
        """Snap new traces."""
        return cls._of(traces, batch.grey, change.gains) if len(traces) else cls.none()

    @classmethod
    def _of(cls, traces: Traces, grey: np.ndarray, gains: np.ndarray) -> "Sightings":
        starts = smoothed(traces.outlines)
        snaps = snap(grey, traces.batch_index, starts, traces.dark_edge)
        return cls(
            **vars(replace(traces, outlines=starts)),
            snapped=snaps.outlines,
            offsets=snaps.offsets,
            slopes=snaps.slopes * gains[traces.batch_index, None],
            row=np.full(len(traces), cls.NEW),
            shift=np.zeros(len(traces), complex),
            checked_confidence=traces.confidence,
            has_core=np.zeros(len(traces), bool),
        )

    @property
    def is_sure(self) -> np.ndarray:
        """Whether the finder left no doubt about it, and it is more than a speck."""
        return (self.finder_score > SURE_SCORE) & ~self.is_speck

    @property
    def is_speck(self) -> np.ndarray:
        return self.ellipses[:, LOG_RADIUS] < np.log(MAX_SPECK_RADIUS_PX)

    @property
    def measured(self) -> np.ndarray:
        """The outlines to report."""
        return np.where(self.snaps_to_edge[:, None, None], self.snapped, self.outlines)
