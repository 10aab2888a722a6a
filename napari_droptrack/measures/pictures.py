"""The pictures on which outlines are measured: one whole picture, or a box of several frames."""

from typing import NamedTuple

import numpy as np

# A measure may look this far around an outline, as a share of its extent and then in px.
REACH_EXTENTS = 0.6
REACH_PX = 6
BOX_MULTIPLE_PX = 16


class Pictures(NamedTuple):
    pixels: np.ndarray  # (pictures, rows, columns), with perhaps a last axis of colours
    batch_index: np.ndarray  # which of them each outline is in; it never falls
    corner: tuple[int, int]  # the (y, x) of the first pixel, in the whole picture
    shape: tuple[int, ...]  # the whole picture's height and width

    @classmethod
    def of(cls, picture: np.ndarray, outlines: np.ndarray) -> "Pictures":
        """One whole picture, which holds all of these outlines."""
        return cls(picture[None], np.zeros(len(outlines), int), (0, 0), picture.shape[:2])


def box_around(outlines: np.ndarray, shape: tuple[int, ...]) -> tuple[slice, slice]:
    """The rows and columns that a measure of these outlines may read. Their ends are even."""
    spans = []
    for axis, side in enumerate(shape):
        along = np.ascontiguousarray(outlines[..., axis])  # which makes min and max quick
        low, high, middle = along.min(axis=1), along.max(axis=1), along.mean(axis=1)
        start = np.min(low - REACH_EXTENTS * (middle - low), initial=side - 1) - REACH_PX
        stop = np.max(high + REACH_EXTENTS * (high - middle), initial=start) + REACH_PX
        start, stop = (int(end // BOX_MULTIPLE_PX) * BOX_MULTIPLE_PX for end in (start, stop))
        spans.append(slice(max(start, 0), min(stop + BOX_MULTIPLE_PX, side)))
    return spans[0], spans[1]
