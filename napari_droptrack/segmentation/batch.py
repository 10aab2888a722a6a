"""Consecutive frames in grey, as one array, so that a compiled loop can take them all at once.

A cell is a block of 4 × 4 px. Most frames of a movie are only ever read around their droplets and
as the means of their cells, so a frame's whole pyramid is made only if the networks need it.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from napari_droptrack.segmentation.colour import CAMERA_TYPES, to_bytes, to_grey, without_hot_pixels
from napari_droptrack.segmentation.pyramid import Pyramid, halved
from napari_droptrack.support.compiling import compiled

CELL_LEVEL = 2  # the cells are the pixels of this level of the pyramid
CELL_PX = 2**CELL_LEVEL


class Batch(Sequence[Pyramid]):
    """`grey` is (frames, height, width): a camera's integers, or else the result of `to_grey`."""

    def __init__(
        self, grey: np.ndarray, coarse: tuple[np.ndarray, np.ndarray] | None = None
    ) -> None:
        """`coarse` is the frames' `cells` and `spans`, if those are known already."""
        self.grey = grey
        self.shape = grey.shape[1:]
        self.cells, self.spans = coarse or _cells_and_spans(grey)
        self._pyramids: dict[int, Pyramid] = {}

    def __len__(self) -> int:
        return len(self.grey)

    def __getitem__(self, index: Any) -> Any:
        """The pyramid of one frame, or a batch of several."""
        if isinstance(index, slice | np.ndarray):
            return Batch(self.grey[index], (self.cells[index], self.spans[index]))
        if index not in self._pyramids:
            self._pyramids[index] = Pyramid(without_hot_pixels(self.grey[index]))
        return self._pyramids[index]


def grey_of(
    pictures: Sequence[np.ndarray], axes: Sequence[np.ndarray], may_round: bool = True
) -> np.ndarray:
    """Pictures of one kind as the `grey` of a batch. Each has a colour axis, as in `to_grey`.

    With `may_round`, 8-bit colour may become 8-bit grey, as it does in a video's luma.
    """
    first = pictures[0]
    if first.ndim == 2 and first.dtype in CAMERA_TYPES:
        return np.stack(pictures)
    in_bytes = may_round and first.dtype == np.uint8 and np.min(axes) >= 0
    grey = np.empty((len(pictures), *first.shape[:2]), np.uint8 if in_bytes else np.float32)
    for picture, axis, out in zip(pictures, axes, grey, strict=True):
        (to_bytes if in_bytes else to_grey)(picture, axis, out)
    return grey


def _cells_and_spans(grey: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each frame's cells, and their range, which is 1 if they are all the same."""
    cells = _cell_means(grey)
    ranges = np.ptp(cells.reshape(len(cells), -1), axis=1)
    return cells, np.where(ranges > 0, ranges, 1)


@compiled
def _cell_means(grey: np.ndarray) -> np.ndarray:
    frames, height, width = grey.shape
    cells = np.empty((frames, -(-height // CELL_PX), -(-width // CELL_PX)), np.float32)
    for frame in range(frames):
        half = halved(grey[frame], 0, 0, height, width)
        means = halved(half, 0, 0, half.shape[0], half.shape[1]).ravel()
        out = cells[frame].ravel()
        for cell in range(len(means)):  # numba's own copy is several times slower
            out[cell] = means[cell]
    return cells
