"""The default segmentation: find, trace, settle rivalries, refine."""

from collections.abc import Callable, Sequence

import numpy as np

from napari_droptrack.outlines import ellipses, geometry
from napari_droptrack.segmentation.cores import thin_shelled
from napari_droptrack.segmentation.experts import expert_for
from napari_droptrack.segmentation.finding import Proposals, Window, everywhere, find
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
SAME_CORE = 0.2

Sift = Callable[[Proposals], Proposals]  # leaves those that are worth tracing


def segment(segmenter: Segmenter, pyramid: Pyramid) -> Segmentation:
    """Every place, at every scale."""
    expert = expert_for(segmenter, pyramid)
    traces = search(expert, [pyramid], everywhere(pyramid), lambda proposals: proposals)
    traces = traces[winners(traces, pyramid.shape)]
    return finished(refine(traces, [pyramid]).outlines, traces, pyramid, expert)


def search(
    segmenter: Segmenter, pyramids: Sequence[Pyramid], windows: list[Window], sift: Sift
) -> Traces:
    """In these windows, and once more without the glare of any far brighter drops."""
    found = [_traced(segmenter, pyramids, windows, sift)]
    for slot in sorted({window.slot for window in windows}):
        pyramid = pyramids[slot]
        if (ceiling := dim_ceiling(pyramid.levels[1], pyramid.low, pyramid.span)) is not None:
            dimmed = [Pyramid(np.minimum(pyramid.levels[0], ceiling))] * len(pyramids)
            dim = _traced(segmenter, dimmed, [own for own in windows if own.slot == slot], sift)
            within = dim.outlines - 0.3 * (dim.outlines - dim.ellipses[:, None, :2])
            in_glare = pyramid.at(within).mean(axis=1) * pyramid.span + pyramid.low > ceiling
            found.append(dim[~in_glare & (dim.confidence > SURE_WHEN_DIM)])
    return Traces.join(found)


def _traced(
    segmenter: Segmenter, pyramids: Sequence[Pyramid], windows: list[Window], sift: Sift
) -> Traces:
    if not windows:
        return Traces.none()
    proposals = find(segmenter.finder, pyramids, windows)
    return trace(segmenter.tracer, pyramids, sift(proposals))


def winners(traces: Traces, shape: tuple[int, ...]) -> np.ndarray:
    """The row of one trace for each drop, in order of picture and then from the top."""
    confidence = traces.confidence
    # What fills half the picture and runs out of it is a window or a puddle, not a drop to measure.
    vast = np.pi * np.exp(2 * traces.ellipses[:, 2]) > 0.5 * shape[0] * shape[1]
    vast[vast] = ~geometry.in_view(traces.outlines[vast], shape).all(axis=1)
    rows = np.flatnonzero((confidence >= LEAST_CONFIDENCE) & ~vast)
    own = traces.ellipses[rows], confidence[rows], SAME_DROP, traces.slot[rows]
    rows = rows[ellipses.distinct(*own)]
    rows = rows[ellipses.survivors(confidence[rows], *_parts(traces[rows]))]
    return rows[np.lexsort([traces.ellipses[rows, 0], traces.slot[rows]])]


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


def finished(
    outlines: np.ndarray, traces: Traces, pyramid: Pyramid, expert: Segmenter
) -> Segmentation:
    """One picture's refined outlines, without illusions and with the cores of thin shells."""
    confidence = checked_confidence(outlines, traces.confidence, traces.dark_edge, pyramid)
    real = confidence >= LEAST_CONFIDENCE
    outlines, confidence = outlines[real], confidence[real]
    hosts, cores = thin_shelled(outlines, pyramid)
    if len(hosts):
        # Two rims so close pull a trace between them, further than one snap can mend.
        pairs = traces[np.flatnonzero(real)[np.tile(hosts, 2)]]
        pairs.slot[:] = 0
        pairs.outlines = np.concatenate([outlines[hosts], cores])
        for _ in range(2):
            pairs.outlines = refine(pairs, [pyramid]).outlines
        outlines[hosts], cores = np.split(pairs.outlines, 2)
        mismatch = ellipses.mismatch(ellipses.fit(outlines), ellipses.fit(cores)[:, None])
        kept = np.append((mismatch > SAME_CORE).all(axis=0), np.ones(len(hosts), bool))
        kept[hosts] = True
        outlines = np.concatenate([outlines, cores])[kept]
        confidence = np.append(confidence, confidence[hosts])[kept]
    return Segmentation(outlines, confidence, passed_over=expert.taught is not None)
