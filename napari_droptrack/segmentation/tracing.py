"""Run the tracer on proposed ellipses, to get an outline and a confidence for each."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from contourpy import contour_generator
from scipy.special import expit

from napari_droptrack.outlines import ellipses, geometry
from napari_droptrack.segmentation.networks import FIELD, Tracer
from napari_droptrack.segmentation.pyramid import CROP_REACH, Pyramid

TRACE_POINTS = 64
BATCH = 128
OFF_CENTRE = 0.1  # a crop that fits its drop worse than this is cut and traced again


@dataclass
class Traces:
    """Outlines from several pictures, in order of picture."""

    picture: np.ndarray
    outlines: np.ndarray  # whole, even where the picture's edge cuts them
    ellipses: np.ndarray  # of the part in view
    confidence: np.ndarray
    dark_edge: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> "Traces":
        return Traces(*(column[rows] for column in vars(self).values()))

    def __setitem__(self, rows: np.ndarray, other: "Traces") -> None:
        for name, column in vars(self).items():
            column[rows] = getattr(other, name)


def trace(tracer: Tracer, pyramids: Sequence[Pyramid], proposals: Sequence[np.ndarray]) -> Traces:
    """`proposals` holds the (n, 5) ellipses of each picture. Pictures are of one size."""
    picture = np.repeat(np.arange(len(pyramids)), [len(own) for own in proposals])
    around = np.concatenate(proposals)
    traces = _trace_once(tracer, pyramids, picture, around)
    for _ in range(2):
        moved = ellipses.mismatch(around, traces.ellipses) > OFF_CENTRE
        again = moved & (traces.confidence > 0.1)
        around = traces.ellipses.copy()
        if again.any():
            traces[again] = _trace_once(tracer, pyramids, picture[again], around[again])
    return traces


def _trace_once(
    tracer: Tracer, pyramids: Sequence[Pyramid], picture: np.ndarray, around: np.ndarray
) -> Traces:
    depth, verdict = np.empty((len(around), FIELD, FIELD)), np.empty((len(around), 2))
    device = next(tracer.parameters()).device
    for rows in (slice(start, start + BATCH) for start in range(0, len(around), BATCH)):
        crops = [
            pyramids[i].crops(around[rows][picture[rows] == i]) for i in np.unique(picture[rows])
        ]
        outputs = tracer(torch.cat(crops).to(device))
        depth[rows], verdict[rows] = (output.float().cpu().numpy() for output in outputs)
    unit, exists = _zero_contours(depth)
    outlines = ellipses.from_unit(around, geometry.low_pass(unit, 14))
    in_view = geometry.clip(outlines, pyramids[0].shape)
    exists &= geometry.radius(in_view) > 1.5
    confidence = expit(verdict[:, 0]) * exists
    return Traces(picture, outlines, ellipses.fit(in_view), confidence, verdict[:, 1] > 0)


def _zero_contours(depth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The longest closed contour of each field, in its ellipse's frame, and whether it has one."""
    outlines, exists = np.zeros((len(depth), TRACE_POINTS, 2)), np.zeros(len(depth), bool)
    if len(depth) == 0:
        return outlines, exists
    # One call contours all the fields, stacked into a strip with "outside" between them.
    strip = np.pad(depth, ((0, 0), (1, 1), (1, 1)), constant_values=-2).reshape(-1, FIELD + 2)
    lines = sorted(contour_generator(z=strip).lines(0.0), key=len)
    longest = {int(line[0, 1] // (FIELD + 2)): line[:-1, ::-1] for line in lines}  # type: ignore[index,call-overload]
    owners = np.array(list(longest), int)
    cells = geometry.resample(list(longest.values()), TRACE_POINTS)
    cells[..., 0] -= owners[:, None] * (FIELD + 2)
    outlines[owners], exists[owners] = ((cells - 0.5) / FIELD * 2 - 1) * CROP_REACH, True
    return outlines, exists
