"""Run the tracer on proposed ellipses, to get an outline and a confidence for each."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from contourpy import contour_generator
from scipy.special import expit

from napari_droptrack.outlines import ellipses, geometry
from napari_droptrack.segmentation.networks.architecture import FIELD, Tracer
from napari_droptrack.segmentation.networks.finding import Proposals
from napari_droptrack.segmentation.pyramid import CROP_REACH, Pyramid, crops
from napari_droptrack.support.columns import Columns
from napari_droptrack.support.devices import in_parallel

TRACE_POINTS = 64
BATCH = 32
SMALLEST_DARK = 2.3  # px of radius; anything less may as well be a speck
SMALLEST_BRIGHT = 1.6  # dirt is dark, so these can be told from it sooner
SURE_POLARITY = 3.0  # the logit below which the picture itself has a say in an edge's polarity
OFF_CENTRE = 0.15  # a crop that fits its drop worse than this is cut and traced again


@dataclass
class Traces(Columns):
    slot: np.ndarray
    outlines: np.ndarray  # whole, even where the picture's edge cuts them
    ellipses: np.ndarray  # of the part in view
    score: np.ndarray  # the finder's
    verdict: np.ndarray  # the tracer's
    dark_edge: np.ndarray
    snaps: np.ndarray  # whether it goes on to the steepest edge

    @classmethod
    def none(cls) -> "Traces":
        outlines = np.empty((0, TRACE_POINTS, 2))
        scores = np.empty(0)
        flags = np.empty(0, bool)
        return cls(np.empty(0, int), outlines, np.empty((0, 5)), scores, scores, flags, flags)

    @property
    def confidence(self) -> np.ndarray:
        """The finder sees the context and the tracer the detail, so both must agree."""
        return np.sqrt(self.score * self.verdict)

    @property
    def proposals(self) -> Proposals:
        return Proposals(self.slot, self.ellipses, self.score)


def trace(tracer: Tracer, pyramids: Sequence[Pyramid], proposals: Proposals) -> Traces:
    """The pictures are of one size."""
    batches = np.array_split(np.arange(len(proposals)), -(-len(proposals) // BATCH) or 1)
    jobs = [proposals[rows] for rows in batches if len(rows)]
    traced = in_parallel(tracer.depth.weight.device, partial(_centred, tracer, pyramids), jobs)
    return Traces.join([Traces.none(), *traced])


def _centred(tracer: Tracer, pyramids: Sequence[Pyramid], proposals: Proposals) -> Traces:
    traces = _trace_once(tracer, pyramids, proposals)
    around = proposals.ellipses
    for _ in range(2):
        again = (ellipses.mismatch(around, traces.ellipses) > OFF_CENTRE) & (
            traces.confidence > 0.3
        )
        if not again.any():
            break
        around = traces.ellipses.copy()
        traces[again] = _trace_once(tracer, pyramids, traces.proposals[again])
    return traces


@torch.inference_mode()
def _trace_once(tracer: Tracer, pyramids: Sequence[Pyramid], proposals: Proposals) -> Traces:
    slot = proposals.slot
    around = proposals.ellipses
    inputs = torch.from_numpy(crops(pyramids, slot, around)).to(tracer.depth.weight.device)
    depth, logits = (output.cpu().numpy().astype(float) for output in tracer(inputs))
    unit, exists = _zero_contours(depth)
    outlines = ellipses.from_unit(around, geometry.low_pass(unit, 14))
    fitted = ellipses.fit(geometry.clip(outlines[:, ::2], pyramids[0].shape))
    polarity = logits[:, 1]
    for row in np.flatnonzero(np.abs(polarity) < SURE_POLARITY):
        polarity[row] += SURE_POLARITY * brightening(outlines[row], pyramids[slot[row]])
    dark_edge = polarity > 0
    resolved = fitted[:, 2] > np.log(np.where(dark_edge, SMALLEST_DARK, SMALLEST_BRIGHT))
    verdict = expit(logits[:, 0]) * exists * resolved
    snaps = np.full(len(slot), tracer.snaps)
    return Traces(slot, outlines, fitted, proposals.score, verdict, dark_edge, snaps)


def brightening(
    outlines: np.ndarray, pyramid: Pyramid, reach: np.ndarray | float = 1.0
) -> np.ndarray:
    """From 1, if the picture brightens outward all along an outline, to -1 if it darkens."""
    outward = reach * geometry.normals(outlines)
    rise = pyramid.at(outlines + outward) - pyramid.at(outlines - outward)
    return rise.sum(axis=-1) / (np.abs(rise).sum(axis=-1) + 1e-12)


def _zero_contours(depth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The longest closed contour of each field, in its ellipse's frame, and whether it has one."""
    outlines = np.zeros((len(depth), TRACE_POINTS, 2))
    exists = np.zeros(len(depth), bool)
    # One call contours all the fields, stacked into a strip with "outside" between them.
    strip = np.pad(depth, ((0, 0), (1, 1), (1, 1)), constant_values=-2).reshape(-1, FIELD + 2)
    lines = sorted(map(np.asarray, contour_generator(z=strip).lines(0.0)), key=len)
    longest = {int(line[0, 1] // (FIELD + 2)): line[:-1, ::-1] for line in lines}
    owners = np.array(list(longest), int)
    cells = geometry.resample(list(longest.values()), TRACE_POINTS)
    cells[..., 0] -= owners[:, None] * (FIELD + 2)
    outlines[owners] = ((cells - 0.5) / FIELD * 2 - 1) * CROP_REACH
    exists[owners] = True
    return outlines, exists
