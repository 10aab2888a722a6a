"""The default segmentation: find, trace, settle rivalries, refine."""

import numpy as np

from napari_droptrack.outlines import ellipses, geometry
from napari_droptrack.segmentation.confidence import LEAST_CONFIDENCE
from napari_droptrack.segmentation.networks.architecture import Segmenter
from napari_droptrack.segmentation.networks.finding import everywhere
from napari_droptrack.segmentation.networks.searching import search
from napari_droptrack.segmentation.networks.tracing import Traces
from napari_droptrack.segmentation.outcome import Segmentation
from napari_droptrack.segmentation.pyramid import Pyramid
from napari_droptrack.segmentation.stills.cores import with_cores
from napari_droptrack.segmentation.stills.false_detections import checked_confidence
from napari_droptrack.segmentation.stills.model_choice import expert_for
from napari_droptrack.segmentation.stills.refinement import refine

SAME_DROP = 0.4  # mismatch of ellipses


def segment(segmenter: Segmenter, pyramid: Pyramid) -> Segmentation:
    """Every place, at every scale."""
    expert = expert_for(segmenter, pyramid)
    traces = search(expert, [pyramid], everywhere(pyramid), lambda proposals: proposals)
    traces = traces[winners(traces, pyramid.shape)]
    return finished(refine(traces, [pyramid]).outlines, traces, pyramid, expert)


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
    outlines, origins = with_cores(outlines[real], traces[real], pyramid)
    return Segmentation(outlines, confidence[real][origins], passed_over=expert.taught is not None)
