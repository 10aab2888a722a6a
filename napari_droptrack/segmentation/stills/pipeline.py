"""Segment one picture with the networks: find, trace, remove duplicates, refine and check.

A trace is a candidate drop: an outline, with its ellipse and the networks' confidence in it.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from napari_droptrack.outlines import ellipses, geometry
from napari_droptrack.segmentation.confidence import LIKELY_CONFIDENCE, MIN_CANDIDATE_CONFIDENCE
from napari_droptrack.segmentation.details.stage import with_details
from napari_droptrack.segmentation.networks.architecture import Segmenter
from napari_droptrack.segmentation.networks.finding import (
    MIN_SCORE,
    Proposals,
    full_windows,
)
from napari_droptrack.segmentation.networks.model_choice import model_for
from napari_droptrack.segmentation.networks.searching import search
from napari_droptrack.segmentation.networks.tracing import Traces, trace
from napari_droptrack.segmentation.outcome import Segmentation
from napari_droptrack.segmentation.pyramid import Pyramid
from napari_droptrack.segmentation.stills.cores import add_cores
from napari_droptrack.segmentation.stills.false_detections import checked_confidence
from napari_droptrack.segmentation.stills.refinement import refine

# The finder's weak proposals never pass the default filter, but the user may say that they are
# drops. That matters most where there are few, so only the best of them are traced.
MIN_WEAK_SCORE = 0.08
MAX_WEAK_PROPOSALS = 64
CONFIDENCE_OF_DOUBT = (0.3, 0.85)
MAX_SECOND_LOOKS = 32

SAME_DROP_MISMATCH = 0.4  # traces with a smaller `ellipses.mismatch` are of the same drop
# If more than this share of an inner outline lies on an outer one, only the more confident stays.
MAX_SHARED_RIM = 0.45
MAX_OFFSET_SEMI_AXES = 0.8  # between their centres, in long semi-axes of the outer one
MAX_LOG_RADIUS_RATIO = 1.0  # an inner one under 1/e of the outer radius is a cell or a speck


def segment(segmenter: Segmenter, pyramid: Pyramid) -> Segmentation:
    """Search the whole picture at every scale, and outline its drops.

    The likely outlines come first, and then the other candidates, each from top to bottom.
    """
    model = model_for(segmenter, pyramid)
    turn = pyramid.turn  # turning it whole lets its tiles and levels begin at the same corner too
    turned = Pyramid(turn.of(pyramid.levels[0])) if any(turn) else pyramid
    traces = _with_second_look(search_in_full(model, [turned], [0]), model, turned)
    traces = traces[best_per_drop(traces, turned.shape)]
    found = finalise(refine(traces, turned), traces, turned, model)
    outlines = turn.outlines_back(found.outlines, pyramid.shape)
    order = np.lexsort([outlines[:, ::10, 0].mean(axis=1), found.confidence < LIKELY_CONFIDENCE])
    return found._replace(outlines=outlines).only(order)


def search_in_full(model: Segmenter, pyramids: Sequence[Pyramid], which: Iterable[int]) -> Traces:
    """Trace all that the finder proposes, at any scale, in these pictures of a batch."""
    windows = [window for index in which for window in full_windows(pyramids[index], index)]
    return search(model, pyramids, windows, _with_best_of_weak, MIN_WEAK_SCORE)


def _with_second_look(traces: Traces, model: Segmenter, pyramid: Pyramid) -> Traces:
    """Trace the largest doubtful drops again from all sides, since a few of those decide d32."""
    low, high = CONFIDENCE_OF_DOUBT
    doubtful = np.flatnonzero((low < traces.confidence) & (traces.confidence < high))
    by_size = np.argsort(-traces.ellipses[doubtful, ellipses.LOG_RADIUS])
    rows = doubtful[by_size[:MAX_SECOND_LOOKS]]
    traces[rows] = trace(model.tracer, [pyramid], traces.proposals[rows], all_turns=True)
    return traces


def _with_best_of_weak(proposals: Proposals) -> Proposals:
    """Keep all proposals that reach `MIN_SCORE` and each picture's best others, in their order."""
    is_kept = proposals.score >= MIN_SCORE
    for index in np.unique(proposals.batch_index):
        weak = np.flatnonzero(~is_kept & (proposals.batch_index == index))
        is_kept[weak[np.argsort(-proposals.score[weak])[:MAX_WEAK_PROPOSALS]]] = True
    return proposals[is_kept]


def best_per_drop(traces: Traces, shape: tuple[int, ...]) -> np.ndarray:
    """The row of each drop's most confident trace, by non-maximum suppression.

    The traces may be of a batch of pictures. The rows are sorted by picture, then top to bottom.
    """
    confidence = traces.confidence
    # What fills half the picture and runs out of it is a window or a puddle, not a drop to measure.
    area = np.pi * np.exp(2 * traces.ellipses[:, ellipses.LOG_RADIUS])
    huge = np.flatnonzero(area > 0.5 * shape[0] * shape[1])
    too_large = np.zeros(len(traces), bool)
    too_large[huge] = ~geometry.in_view(traces.outlines[huge], shape).all(axis=1)
    rows = np.flatnonzero((confidence >= MIN_CANDIDATE_CONFIDENCE) & ~too_large)
    distinct = ellipses.distinct(
        traces.ellipses[rows], confidence[rows], SAME_DROP_MISMATCH, traces.batch_index[rows]
    )
    rows = rows[distinct]
    outer, inner = _pairs_sharing_a_rim(traces[rows])
    rows = rows[ellipses.non_maximum_suppression(confidence[rows], outer, inner)]
    return rows[np.lexsort([traces.ellipses[rows, ellipses.Y], traces.batch_index[rows]])]


def _pairs_sharing_a_rim(traces: Traces) -> tuple[np.ndarray, np.ndarray]:
    """The outer and inner rows of pairs such as a slug and its front half. Only one is real."""
    log_radius = traces.ellipses[:, ellipses.LOG_RADIUS]
    outer, inner = ellipses.neighbours(traces.ellipses, MAX_OFFSET_SEMI_AXES, traces.batch_index)
    smaller = log_radius[inner] < log_radius[outer]
    comparable = smaller & (log_radius[inner] > log_radius[outer] - MAX_LOG_RADIUS_RATIO)
    outer, inner = outer[comparable], inner[comparable]
    # How far each point of the inner outline lies inside the outer one.
    depth = geometry.signed_depth(traces.outlines[outer], traces.outlines[inner, ::2])
    tolerance_px = 0.5 + 0.1 * np.exp(log_radius[inner, None])
    shared = (np.abs(depth) < tolerance_px).mean(axis=1) > MAX_SHARED_RIM
    enclosed = (depth > -2 * tolerance_px).all(axis=1)
    return outer[shared & enclosed], inner[shared & enclosed]


def finalise(
    outlines: np.ndarray, traces: Traces, pyramid: Pyramid, model: Segmenter
) -> Segmentation:
    """Lower the confidence of false detections, and add details and the cores of thin shells."""
    confidence = checked_confidence(outlines, traces.confidence, traces.dark_edge, pyramid)
    outlines, confidence = with_details(outlines, confidence, traces, pyramid.levels[0][None])
    is_likely = confidence >= LIKELY_CONFIDENCE
    likely = np.flatnonzero(is_likely)
    unlikely = np.flatnonzero(~is_likely & (confidence >= MIN_CANDIDATE_CONFIDENCE))
    # `origins` gives, for each outline that comes back, the row that it came from.
    with_both_rims, origins = add_cores(outlines[likely], traces[likely], pyramid)
    rows = np.append(likely[origins], unlikely)
    return Segmentation(
        np.concatenate([with_both_rims, outlines[unlikely]]),
        confidence[rows],
        traces.appearance[rows],
        # This is set only when the shipped networks ran although fine-tuned ones exist.
        fine_tuning_unused=model.taught is not None,
    )
