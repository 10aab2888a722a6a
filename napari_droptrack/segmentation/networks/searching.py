"""Find and trace, with a second look for dim drops where bright ones would hide them."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.spatial import KDTree

from napari_droptrack.segmentation.glare import dim_ceiling
from napari_droptrack.segmentation.networks import finder_grid
from napari_droptrack.segmentation.networks.architecture import Segmenter
from napari_droptrack.segmentation.networks.finding import Proposals, Window, find
from napari_droptrack.segmentation.networks.tracing import Traces, trace
from napari_droptrack.segmentation.pyramid import Pyramid

SURE_WHEN_DIM = 0.8
CROWD = 30  # drops
ONE_SIZE = 0.25  # in the log of the radius
COMPRESSED = 0.03  # of the range of brightness, below which its logarithm is linear

Sift = Callable[[Proposals], Proposals]  # leaves those that are worth tracing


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
        elif len(bright := _bright_crowd(found[0], slot)):
            own = [window for window in windows if window.slot == slot]
            found.append(_dim_among(bright, segmenter, pyramids, own, sift))
    return Traces.join(found)


def _bright_crowd(traces: Traces, slot: int) -> Traces:
    """Many glowing drops of one size, as in an assay, or else none."""
    own = traces[(traces.slot == slot) & (traces.confidence > SURE_WHEN_DIM)]
    if len(own) < CROWD or own.dark_edge.mean() > 0.2:
        return Traces.none()
    spread = np.ptp(np.quantile(own.ellipses[:, 2], [0.25, 0.75]))
    return own if spread < ONE_SIZE else Traces.none()


def _dim_among(
    bright: Traces,
    segmenter: Segmenter,
    pyramids: Sequence[Pyramid],
    windows: list[Window],
    sift: Sift,
) -> Traces:
    """A dim drop among bright ones passes for a gap, until the brightness is compressed."""
    pyramid = pyramids[windows[0].slot]
    level = np.maximum(pyramid.levels[0] - pyramid.low, 0) / pyramid.span
    size = np.median(bright.ellipses[:, 2])

    def in_gaps(proposals: Proposals) -> Proposals:
        proposals = sift(proposals[np.abs(proposals.ellipses[:, 2] - size) < ONE_SIZE])
        clearance = KDTree(bright.ellipses[:, :2]).query(proposals.ellipses[:, :2])[0]
        return proposals[clearance > 1.5 * np.exp(size)]

    compressed = [Pyramid(np.log(level + COMPRESSED))] * len(pyramids)
    at_that_size = [own for own in windows if own.level == finder_grid.level_for(np.exp(size))]
    dim = _traced(segmenter, compressed, at_that_size, in_gaps)
    return dim[~dim.dark_edge & (dim.confidence > SURE_WHEN_DIM)]


def _traced(
    segmenter: Segmenter, pyramids: Sequence[Pyramid], windows: list[Window], sift: Sift
) -> Traces:
    if not windows:
        return Traces.none()
    proposals = find(segmenter.finder, pyramids, windows)
    return trace(segmenter.tracer, pyramids, sift(proposals))
