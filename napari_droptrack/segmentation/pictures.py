"""The default segmentation: find, trace, settle rivalries, refine."""

from collections.abc import Sequence

import numpy as np

from napari_droptrack.outlines import ellipses, geometry
from napari_droptrack.segmentation.finding import everywhere, find
from napari_droptrack.segmentation.glare import dim_ceiling
from napari_droptrack.segmentation.illusions import checked_confidence
from napari_droptrack.segmentation.networks import Segmenter
from napari_droptrack.segmentation.outcome import Segmentation
from napari_droptrack.segmentation.pyramid import Pyramid
from napari_droptrack.segmentation.refinement import refine
from napari_droptrack.segmentation.tracing import Traces, trace

LEAST_CONFIDENCE = 0.5  # anything below is discarded; the user's filter starts higher
SURE_WHEN_DIM = 0.8
SAME_DROP = 0.4  # mismatch of ellipses


def segment(segmenter: Segmenter, pyramid: Pyramid) -> Segmentation:
    return finished(search(segmenter, pyramid), [pyramid])[0]


def search(segmenter: Segmenter, pyramid: Pyramid) -> Traces:
    """Every place at every scale, and once more without the glare of any far brighter drops."""
    traces = _traced(segmenter, pyramid)
    if (ceiling := dim_ceiling(pyramid.levels[1])) is not None:
        dim = _traced(segmenter, Pyramid(np.minimum(pyramid.levels[0], ceiling)))
        within = dim.outlines - 0.3 * (dim.outlines - dim.ellipses[:, None, :2])
        in_glare = pyramid.at(within).mean(axis=1) * pyramid.span + pyramid.low > ceiling
        traces = Traces.join([traces, dim[~in_glare & (dim.confidence > SURE_WHEN_DIM)]])
    return winners(traces, pyramid.shape)


def _traced(segmenter: Segmenter, pyramid: Pyramid) -> Traces:
    proposals = find(segmenter.finder, [pyramid], everywhere(pyramid))
    return trace(segmenter.tracer, [pyramid], proposals)


def winners(traces: Traces, shape: tuple[int, ...]) -> Traces:
    """One trace for each drop, in order of picture and then from the top."""
    traces = traces[traces.confidence >= LEAST_CONFIDENCE]
    # What fills half the picture and runs out of it is a window or a puddle, not a drop to measure.
    vast = np.pi * np.exp(2 * traces.ellipses[:, 2]) > 0.5 * np.prod(shape)
    traces = traces[
        ~vast | (geometry.clip(traces.outlines, shape) == traces.outlines).all(axis=(1, 2))
    ]
    traces = traces[ellipses.distinct(traces.ellipses, traces.confidence, SAME_DROP, traces.slot)]
    traces = traces[ellipses.survivors(traces.confidence, *_parts(traces))]
    return traces[np.lexsort([traces.ellipses[:, 0], traces.slot])]


def _parts(traces: Traces) -> tuple[np.ndarray, np.ndarray]:
    """Pairs that claim the same rim, such as a slug and its front half. Only one can be real."""
    size = traces.ellipses[:, 2]
    outer, inner = ellipses.neighbours(traces.ellipses, 0.8, traces.slot)
    comparable = (size[inner] < size[outer]) & (size[inner] > size[outer] - 1)
    outer, inner = outer[comparable], inner[comparable]
    depth = geometry.signed_depth(traces.outlines[outer], traces.outlines[inner, ::2])
    reach = 0.5 + 0.1 * np.exp(size[inner, None])
    shared = ((np.abs(depth) < reach).mean(axis=1) > 0.45) & (depth > -2 * reach).all(axis=1)
    return outer[shared], inner[shared]


def finished(traces: Traces, pyramids: Sequence[Pyramid]) -> list[Segmentation]:
    """The refined droplets of each picture."""
    bounds = np.searchsorted(traces.slot, range(1, len(pyramids)))
    found = []
    columns = refine(traces, pyramids), traces.confidence, traces.dark_edge
    parts = (np.split(column, bounds) for column in columns)
    for outlines, confidence, dark_edge, pyramid in zip(*parts, pyramids, strict=True):
        checked = checked_confidence(outlines, confidence, dark_edge, pyramid)
        real = checked >= LEAST_CONFIDENCE
        found.append(Segmentation(outlines[real], checked[real]))
    return found
