"""Run the tracer network on proposed ellipses, to get a trace (a scored outline) for each.

For each crop the tracer gives a depth map, which is the signed distance inside the outline, and
two logits: that the crop shows a drop, and that the drop's edge is dark (its polarity). Ellipses
are rows of (y, x, log radius, e1, e2), and a `batch_index` says which picture a row is in.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain

import numpy as np
import torch
from contourpy import contour_generator
from scipy.special import expit

from napari_droptrack.outlines import ellipses, geometry
from napari_droptrack.outlines.turns import TURNS, Turn
from napari_droptrack.segmentation.networks.architecture import DEPTH_CELLS, TRACER_FEATURES, Tracer
from napari_droptrack.segmentation.networks.crops import CROP_REACH, crops
from napari_droptrack.segmentation.networks.finding import Proposals
from napari_droptrack.segmentation.pyramid import Pyramid
from napari_droptrack.support.columns import Columns
from napari_droptrack.support.devices import in_parallel

TRACE_POINTS = 64
TRACE_HARMONICS = 14  # an outline is smoothed to this many Fourier orders
CROPS_PER_CALL = 32
MIN_DARK_RADIUS_PX = 2.3  # a smaller dark drop cannot be told from dirt
MIN_BRIGHT_RADIUS_PX = 1.6  # dirt is dark, so bright drops may be smaller
DECISIVE_POLARITY_LOGIT = 3.0  # below this, the picture helps to decide whether an edge is dark
RETRACE_MISMATCH = 0.15  # a drop that fits its crop's ellipse worse than this is traced again
MIN_CONFIDENCE_TO_RETRACE = 0.3
MAX_RETRACES = 2


@dataclass
class Traces(Columns):
    """The tracer's rough outlines, with a row for each."""

    batch_index: np.ndarray
    outlines: np.ndarray  # these are whole, even where the picture's edge cuts the drop
    ellipses: np.ndarray  # these fit only the part in view
    finder_score: np.ndarray
    tracer_score: np.ndarray
    dark_edge: np.ndarray  # whether the picture brightens outward across the outline
    snaps_to_edge: np.ndarray  # whether refinement should move the outline to the steepest edge
    appearance: np.ndarray  # the tracer's features, which are alike for crops that look alike

    @classmethod
    def none(cls) -> "Traces":
        outlines = np.empty((0, TRACE_POINTS, 2))
        scores = np.empty(0)
        flags = np.empty(0, bool)
        fitted = np.empty((0, 5))
        appearance = np.empty((0, TRACER_FEATURES), np.uint8)
        batch_index = np.empty(0, int)
        return cls(batch_index, outlines, fitted, scores, scores, flags, flags, appearance)

    @property
    def confidence(self) -> np.ndarray:
        """The geometric mean of the scores: the finder sees context, and the tracer detail."""
        return np.sqrt(self.finder_score * self.tracer_score)

    @property
    def proposals(self) -> Proposals:
        return Proposals(self.batch_index, self.ellipses, self.finder_score)


def trace(
    tracer: Tracer, pyramids: Sequence[Pyramid], proposals: Proposals, all_turns: bool = False
) -> Traces:
    """One trace for each proposal, in order. The pictures must be of one size.

    With `all_turns`, each is the mean of the tracer's answers in all eight orientations.
    """
    if len(proposals) == 0:
        return Traces.none()
    calls = math.ceil(len(proposals) * (len(TURNS) if all_turns else 1) / CROPS_PER_CALL)
    jobs = [proposals[rows] for rows in np.array_split(np.arange(len(proposals)), calls)]
    trace_once = partial(_trace_once, tracer, pyramids, all_turns)
    device = tracer.depth.weight.device
    return Traces.join(in_parallel(device, partial(_trace_until_centred, trace_once), jobs))


def _trace_until_centred(trace_once: Callable[[Proposals], Traces], proposals: Proposals) -> Traces:
    """Trace, and where a drop fits its crop badly, crop around the trace and trace again."""
    traces = trace_once(proposals)
    cropped_around = proposals.ellipses
    for _ in range(MAX_RETRACES):
        off_centre = ellipses.mismatch(cropped_around, traces.ellipses) > RETRACE_MISMATCH
        again = off_centre & (traces.confidence > MIN_CONFIDENCE_TO_RETRACE)
        if not again.any():
            break
        cropped_around = traces.ellipses.copy()
        traces[again] = trace_once(traces.proposals[again])
    return traces


@torch.inference_mode()
def _answers(tracer: Tracer, inputs: np.ndarray, turns: list[list[Turn]]) -> list[np.ndarray]:
    """The depth maps, logits and features of crops, each as the mean over its own turns."""
    views = [turn.of(crop) for crop, its in zip(inputs, turns, strict=True) for turn in its]
    outputs = tracer.with_features(torch.from_numpy(np.array(views)).to(tracer.depth.weight.device))
    depth, *others = (output.cpu().numpy().astype(float) for output in outputs)
    depth = np.array(list(map(Turn.back, chain(*turns), depth)))
    return [each.reshape(len(inputs), -1, *each.shape[1:]).mean(1) for each in (depth, *others)]


def _trace_once(
    tracer: Tracer, pyramids: Sequence[Pyramid], all_turns: bool, proposals: Proposals
) -> Traces:
    batch_index = proposals.batch_index
    turns = [TURNS if all_turns else [pyramids[index].turn] for index in batch_index.tolist()]
    inputs = crops(pyramids, batch_index, proposals.ellipses)
    depth, logits, features = _answers(tracer, inputs, turns)
    contours, has_contour = _zero_contours(depth)
    outlines = ellipses.from_unit(proposals.ellipses, geometry.low_pass(contours, TRACE_HARMONICS))
    fitted = ellipses.fit(geometry.clip(outlines[:, ::2], pyramids[0].shape))

    drop_logit, polarity = logits.T
    for row in np.flatnonzero(np.abs(polarity) < DECISIVE_POLARITY_LOGIT):
        measured = edge_polarity(outlines[row], pyramids[batch_index[row]])
        polarity[row] += DECISIVE_POLARITY_LOGIT * measured
    dark_edge = polarity > 0
    min_radius = np.where(dark_edge, MIN_DARK_RADIUS_PX, MIN_BRIGHT_RADIUS_PX)
    large_enough = fitted[:, ellipses.LOG_RADIUS] > np.log(min_radius)
    return Traces(
        batch_index,
        outlines,
        fitted,
        finder_score=proposals.score,
        tracer_score=expit(drop_logit) * (has_contour & large_enough),
        dark_edge=dark_edge,
        snaps_to_edge=np.full(len(outlines), tracer.snaps_to_edge),
        appearance=_as_bytes(features),
    )


def _as_bytes(features: np.ndarray) -> np.ndarray:
    """Scale each row to a length of 255, to keep it in little memory. No feature is negative."""
    lengths = np.linalg.norm(features, axis=1, keepdims=True) + 1e-9
    return np.round(255 * features / lengths).astype(np.uint8)


def edge_polarity(
    outlines: np.ndarray, pyramid: Pyramid, reach_px: np.ndarray | float = 1.0
) -> np.ndarray:
    """Return 1 if the picture brightens outward all along an outline, down to -1 if it darkens."""
    outward = reach_px * geometry.normals(outlines)
    rise = pyramid.at(outlines + outward) - pyramid.at(outlines - outward)
    return rise.sum(axis=-1) / (np.abs(rise).sum(axis=-1) + 1e-12)


def _zero_contours(depth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The longest contour at depth 0 in each depth map, and whether the map has any.

    The contours come from marching squares, in coordinates where the crop's ellipse is a unit disc.
    """
    outlines = np.zeros((len(depth), TRACE_POINTS, 2))
    has_contour = np.zeros(len(depth), bool)
    # One call contours all the maps, stacked into a strip with negative depth between them.
    side = DEPTH_CELLS + 2
    strip = np.pad(depth, ((0, 0), (1, 1), (1, 1)), constant_values=-2).reshape(-1, side)
    lines = sorted(map(np.asarray, contour_generator(z=strip).lines(0.0)), key=len)
    longest = {}
    for line in lines:  # a longer line replaces a shorter one of the same map
        points = line[:-1, ::-1]  # without the repeat of its first point, and as (y, x)
        longest[int(points[0, 0] // side)] = points
    rows = np.array(list(longest), int)
    cells = geometry.resample(list(longest.values()), TRACE_POINTS)
    cells[..., 0] -= rows[:, None] * side
    outlines[rows] = ((cells - 0.5) / DEPTH_CELLS * 2 - 1) * CROP_REACH
    has_contour[rows] = True
    return outlines, has_contour
