"""Run the finder network and then the tracer, and search again where dim drops may be hidden.

They may be hidden by glare, which is a patch far brighter than the rest of the picture, or by the
bright drops of a fluorescence assay. The finder proposes ellipses in windows, which are rectangles
of a picture's pyramid. The tracer turns each proposal into a trace, which is a scored outline.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from napari_droptrack.outlines.ellipses import CENTRE, LOG_RADIUS
from napari_droptrack.segmentation.networks import finder_grid
from napari_droptrack.segmentation.networks.architecture import Segmenter
from napari_droptrack.segmentation.networks.finding import MIN_SCORE, Proposals, Window, find
from napari_droptrack.segmentation.networks.tracing import Traces, trace
from napari_droptrack.segmentation.pyramid import Pyramid

MIN_CONFIDENCE_OF_DIM_DROP = 0.8

GLARE_RATIO = 20.0  # glare has over this many times the range of the rest of the picture
GLARE_MARGIN_PX = 5  # this much around the glare is left out too, in the pixels of level 1
MIN_RANGE_OVER_NOISE = 20.0  # with less, the rest of the picture is not worth a second search

MIN_ASSAY_DROPS = 30
MIN_CONFIDENCE_OF_ASSAY_DROP = 0.8
ASSAY_LOG_RADIUS_SPREAD = 0.25  # drops whose log radii differ by less are of one size
LOG_OFFSET = 0.03  # this is added to the brightness before its logarithm is taken

ProposalFilter = Callable[[Proposals], Proposals]


def search(
    segmenter: Segmenter,
    pyramids: Sequence[Pyramid],
    windows: list[Window],
    select: ProposalFilter = lambda proposals: proposals,
    min_score: float = MIN_SCORE,
) -> Traces:
    """Trace the drops in these windows. `select` picks the proposals that are worth tracing."""
    traces = _find_and_trace(segmenter, pyramids, windows, select, min_score)
    found = [traces]
    for index in sorted({window.batch_index for window in windows}):
        its_windows = [window for window in windows if window.batch_index == index]
        ceiling = _ceiling_below_glare(pyramids[index])
        if ceiling is not None:
            found.append(_search_beside_glare(ceiling, segmenter, pyramids, its_windows, select))
            continue
        confident = traces.confidence > MIN_CONFIDENCE_OF_ASSAY_DROP
        drops = traces[confident & (traces.batch_index == index)]
        if _is_assay(drops):
            found.append(_search_gaps_of_assay(drops, segmenter, pyramids, its_windows, select))
    return Traces.join(found)


def _find_and_trace(
    segmenter: Segmenter,
    pyramids: Sequence[Pyramid],
    windows: list[Window],
    select: ProposalFilter,
    min_score: float = MIN_SCORE,
) -> Traces:
    if not windows:
        return Traces.none()
    proposals = find(segmenter.finder, pyramids, windows, min_score)
    return trace(segmenter.tracer, pyramids, select(proposals))


def _ceiling_below_glare(pyramid: Pyramid) -> float | None:
    """The highest value outside the glare. None if there is no glare, or only noise beside it."""
    image = pyramid.levels[1]
    dim_range = pyramid.span / GLARE_RATIO
    # A few rows are enough to rule out most pictures.
    rows = image[:: len(image) // 16 + 1]
    dim = rows[rows <= pyramid.low + dim_range]
    if 2 * len(dim) < rows.size or MIN_RANGE_OVER_NOISE * _noise(dim) > 2 * dim_range:
        return None
    glare = image > pyramid.low + dim_range
    rest = image[~ndimage.maximum_filter(glare, 2 * GLARE_MARGIN_PX + 1)]
    if len(rest) and np.ptp(rest) > MIN_RANGE_OVER_NOISE * _noise(rest):
        return float(rest.max())
    return None


def _noise(values: np.ndarray) -> float:
    """The median absolute difference between neighbours."""
    return float(np.median(np.abs(np.diff(values)))) if len(values) > 1 else np.inf


def _search_beside_glare(
    ceiling: float,
    segmenter: Segmenter,
    pyramids: Sequence[Pyramid],
    windows: list[Window],
    select: ProposalFilter,
) -> Traces:
    """Search one picture again with its values clipped at the ceiling, outside the glare."""
    pyramid = pyramids[windows[0].batch_index]
    clipped = Pyramid(np.minimum(pyramid.levels[0], ceiling))
    # It is repeated so that the windows' `batch_index` still finds it.
    dim = _find_and_trace(segmenter, [clipped] * len(pyramids), windows, select)
    interior = dim.outlines - 0.3 * (dim.outlines - dim.ellipses[:, None, CENTRE])
    brightness = pyramid.at(interior).mean(axis=1)  # from 0 to 1, unlike the ceiling
    in_glare = brightness * pyramid.span + pyramid.low > ceiling
    return dim[~in_glare & (dim.confidence > MIN_CONFIDENCE_OF_DIM_DROP)]


def _is_assay(drops: Traces) -> bool:
    """Whether these are many glowing drops of one size, as in a fluorescence assay."""
    if len(drops) < MIN_ASSAY_DROPS or drops.dark_edge.mean() > 0.2:
        return False
    interquartile_range = np.ptp(np.quantile(drops.ellipses[:, LOG_RADIUS], [0.25, 0.75]))
    return bool(interquartile_range < ASSAY_LOG_RADIUS_SPREAD)


def _search_gaps_of_assay(
    bright: Traces,
    segmenter: Segmenter,
    pyramids: Sequence[Pyramid],
    windows: list[Window],
    select: ProposalFilter,
) -> Traces:
    """Search the gaps between one picture's bright drops again, in log brightness.

    On a linear scale, a dim drop among bright ones looks like a gap.
    """
    pyramid = pyramids[windows[0].batch_index]
    brightness = np.maximum(pyramid.levels[0] - pyramid.low, 0) / pyramid.span
    log_radius = np.median(bright.ellipses[:, LOG_RADIUS])

    def in_gaps(proposals: Proposals) -> Proposals:
        same_size = np.abs(proposals.ellipses[:, LOG_RADIUS] - log_radius) < ASSAY_LOG_RADIUS_SPREAD
        proposals = select(proposals[same_size])
        distance, _ = KDTree(bright.ellipses[:, CENTRE]).query(proposals.ellipses[:, CENTRE])
        return proposals[distance > 1.5 * np.exp(log_radius)]

    logarithmic = Pyramid(np.log(brightness + LOG_OFFSET))
    level = finder_grid.level_for(np.exp(log_radius))
    windows = [window for window in windows if window.level == level]
    dim = _find_and_trace(segmenter, [logarithmic] * len(pyramids), windows, in_gaps)
    return dim[~dim.dark_edge & (dim.confidence > MIN_CONFIDENCE_OF_DIM_DROP)]
