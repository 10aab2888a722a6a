"""The default segmentation: find, trace, settle rivalries, refine."""

from collections.abc import Sequence

import numpy as np
import torch

from napari_droptrack.devices import fast_precision
from napari_droptrack.outlines import ellipses
from napari_droptrack.segmentation import finding
from napari_droptrack.segmentation.found import Found
from napari_droptrack.segmentation.networks import Segmenter
from napari_droptrack.segmentation.pyramid import Pyramid
from napari_droptrack.segmentation.refinement import refine
from napari_droptrack.segmentation.tracing import Traces, trace

LEAST_CONFIDENCE = 0.3  # anything below is discarded; the user's filter starts higher
SAME_DROP = 0.4  # mismatch of ellipses


@torch.no_grad()
def propose(
    segmenter: Segmenter, pyramids: Sequence[Pyramid], windows: Sequence[Sequence[finding.Window]]
) -> list[np.ndarray]:
    with fast_precision(next(segmenter.parameters()).device):
        return finding.find(segmenter.finder, pyramids, windows)


@torch.no_grad()
def outline(
    segmenter: Segmenter, pyramids: Sequence[Pyramid], proposals: Sequence[np.ndarray]
) -> list[tuple[Found, np.ndarray]]:
    """Per picture, its droplets and the proposals that would find them again."""
    traces = trace(segmenter.tracer, pyramids, [rows[:, :5] for rows in proposals])
    scores = np.concatenate(proposals)[:, 5]
    traces.confidence = np.sqrt(traces.confidence * scores)
    kept = np.concatenate([_winners(traces, index) for index in range(len(pyramids))])
    traces, again = traces[kept], np.column_stack([traces.ellipses, scores])[kept]
    outlines = refine(traces, pyramids)
    pictures = traces.picture == np.arange(len(pyramids))[:, None]
    return [(Found(outlines[own], traces.confidence[own]), again[own]) for own in pictures]


def _winners(traces: Traces, picture: int) -> np.ndarray:
    rows = np.flatnonzero((traces.picture == picture) & (traces.confidence >= LEAST_CONFIDENCE))
    rows = rows[ellipses.distinct(traces.ellipses[rows], traces.confidence[rows], SAME_DROP)]
    return rows[np.lexsort(traces.ellipses[rows, 1::-1].T)]


def segment(segmenter: Segmenter, grey: np.ndarray) -> Found:
    pyramids = [Pyramid(grey)]
    proposals = propose(segmenter, pyramids, [finding.everywhere(pyramids[0])])
    return outline(segmenter, pyramids, proposals)[0][0]
