"""The last step of an outline: onto the near side of any wall, and then along any detour."""

import numpy as np

from napari_droptrack.outlines import geometry
from napari_droptrack.segmentation.confidence import LIKELY_CONFIDENCE
from napari_droptrack.segmentation.details.detours import with_detours
from napari_droptrack.segmentation.details.walls import within_walls
from napari_droptrack.segmentation.networks.tracing import Traces

MIN_SHARED_RIM = 0.3  # an outline with this share on another's detour is a part of that drop
ON_RIM_PX = 2.5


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
    outlines[rows] = within_walls(outlines[rows], *seen_in)
    for position, whole in with_detours(outlines[rows], *seen_in).items():
        row = rows[position]
        if confidence[row] == 0:
            continue
        others = np.setdiff1d(np.flatnonzero(traces.batch_index == traces.batch_index[row]), row)
        # A surer outline is a part of this drop only if it lies on what the detours have added.
        was_within = geometry.contains(outlines[row], geometry.centroid(outlines[others]))
        others = others[~was_within | (confidence[others] < confidence[row])]
        confidence[others[_are_parts(outlines[others], whole)]] = 0
        outlines[row] = whole
    return outlines, confidence


def _are_parts(others: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """Whether each of some outlines lies within a drop's, and shares much of its rim."""
    is_part = geometry.contains(whole, geometry.centroid(others))
    depths = geometry.signed_depth(np.tile(whole, (is_part.sum(), 1, 1)), others[is_part, ::5])
    is_part[is_part] = (np.abs(depths) < ON_RIM_PX).mean(axis=1) > MIN_SHARED_RIM
    return is_part
