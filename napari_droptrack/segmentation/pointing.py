"""Outline the droplet under a click, which the networks passed over when nobody pointed at it."""

import numpy as np

from napari_droptrack.outlines import ellipses, geometry
from napari_droptrack.segmentation.finding import Proposals, Window, find
from napari_droptrack.segmentation.networks import Segmenter
from napari_droptrack.segmentation.pictures import SAME_DROP
from napari_droptrack.segmentation.pyramid import Pyramid, to_level
from napari_droptrack.segmentation.refinement import refine
from napari_droptrack.segmentation.tracing import Traces, trace

FAINT = 0.01  # the finder's least score
POSSIBLE = 0.03  # the tracer's least verdict
CONTEXT = 40  # px of each level around the click
MOST_PROPOSED = 14
RADII = 3 * 1.3 ** np.arange(22)  # px, of discs that are tried around the click itself


def outline_at(
    segmenter: Segmenter, pyramid: Pyramid, point: np.ndarray, known: np.ndarray
) -> np.ndarray | None:
    """The likeliest outline that holds the (y, x) point, and is none of the `known` outlines."""
    traces = trace(segmenter.tracer, [pyramid], _proposals(segmenter, pyramid, point))
    others = ellipses.fit(known[:, ::4]) if len(known) else np.empty((0, 5))
    traces = traces[
        (traces.verdict > POSSIBLE) & geometry.contains(traces.outlines, point[None])[:, 0]
    ]
    traces = traces[
        ellipses.mismatch(others, traces.ellipses[:, None]).min(axis=1, initial=1) > SAME_DROP
    ]
    if len(traces) == 0:
        return None
    best = int(_merits(traces, point).argmax())
    return refine(traces[best : best + 1], [pyramid]).outlines[0]


def _proposals(segmenter: Segmenter, pyramid: Pyramid, point: np.ndarray) -> Proposals:
    windows = []
    for level, image in enumerate(pyramid.levels):
        top, left = np.maximum(to_level(point, level) - CONTEXT, 0).astype(int).tolist()
        bottom, right = np.minimum([top + 2 * CONTEXT, left + 2 * CONTEXT], image.shape).tolist()
        windows.append(Window(0, level, top, left, bottom, right))
    found = find(segmenter.finder, [pyramid], windows, FAINT)
    found = found[_off_centre(found.ellipses, point) < 1]
    radii = RADII[max(pyramid.shape) / 2 > RADII]
    discs = np.zeros((len(radii), 5))
    discs[:, :2] = point
    discs[:, 2] = np.log(radii)
    around = Proposals(np.zeros(len(discs), int), discs, np.full(len(discs), FAINT))
    return Proposals.join([found[np.argsort(-found.score)[:MOST_PROPOSED]], around])


def _off_centre(drops: np.ndarray, point: np.ndarray) -> np.ndarray:
    return np.linalg.norm(ellipses.to_unit(drops, point[None])[:, 0], axis=1)


def _merits(traces: Traces, point: np.ndarray) -> np.ndarray:
    """Log odds. A real drop is traced from many starts, and people click near its middle."""
    votes = (ellipses.mismatch(traces.ellipses, traces.ellipses[:, None]) < 0.25).sum(axis=1)
    nearness = -3 * _off_centre(traces.ellipses, point) ** 2
    smallness = -1.4 * traces.ellipses[:, 2]  # a large outline holds any click by chance
    return np.log(traces.verdict) + 3 * np.log(votes) + nearness + smallness
