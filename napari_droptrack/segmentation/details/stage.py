"""The last step of an outline: onto the near side of any wall, and then along any detour."""

import numpy as np

from napari_droptrack.segmentation.confidence import LIKELY_CONFIDENCE
from napari_droptrack.segmentation.details.detours import with_detours
from napari_droptrack.segmentation.details.walls import within_walls
from napari_droptrack.segmentation.networks.tracing import Traces


def with_details(
    outlines: np.ndarray, confidence: np.ndarray, traces: Traces, grey: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The outlines of these traces with their details, and their confidence.

    That becomes 0 for an outline that proves to be a part of another, such as a bead on a tail.
    Each trace is in its own of the (n, height, width) grey pictures.
    """
    rows = np.flatnonzero(traces.snaps_to_edge & (confidence >= LIKELY_CONFIDENCE))
    if len(rows) == 0:
        return outlines, confidence
    seen_in = grey, traces.batch_index[rows], traces.dark_edge[rows]
    outlines, confidence = outlines.copy(), confidence.copy()
    outlines[rows], is_part = with_detours(within_walls(outlines[rows], *seen_in), *seen_in)
    confidence[rows[is_part]] = 0
    return outlines, confidence
