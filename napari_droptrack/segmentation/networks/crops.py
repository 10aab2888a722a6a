"""The tracer's input: a crop around an ellipse, warped so that the ellipse is a standard disc.

A pyramid holds a picture at several levels, each half as large as the one before. Ellipses are rows
of (y, x, log radius, e1, e2), and `batch_index` says which pyramid each is in.
"""

from collections.abc import Sequence

import numpy as np

from napari_droptrack.outlines import ellipses
from napari_droptrack.segmentation.pyramid import Packed, Pyramid, bilinear, by_picture, level_of
from napari_droptrack.support.compiling import compiled, contiguous

CROP_PX = 48
CROP_REACH = 1.7  # half the crop's side, in semi-axes of its ellipse


def crop_grid(size: int) -> np.ndarray:
    """The centres of size × size cells over a crop, where its ellipse is the unit disc."""
    cells = (np.indices((size, size)).reshape(2, -1).T + 0.5) / size
    return ((2 * cells - 1) * CROP_REACH).astype(np.float32)


_PIXEL_GRID = contiguous(crop_grid(CROP_PX))


def crops(pyramids: Sequence[Pyramid], batch_index: np.ndarray, around: np.ndarray) -> np.ndarray:
    """A (2, CROP_PX, CROP_PX) crop around each ellipse: brightness, and 1 within the picture."""
    # Sampling the level whose pixels are about as large as the crop's avoids aliasing.
    log_semi_axis = around[:, ellipses.LOG_RADIUS] - ellipses.stretch(around) / 2
    log_spacing = log_semi_axis + np.log(2 * CROP_REACH / CROP_PX)
    levels = np.floor(log_spacing / np.log(2) + 0.6)
    levels = levels.clip(0, len(pyramids[0].levels) - 1).astype(int)
    centres = contiguous(around[:, ellipses.CENTRE])
    matrices = ellipses.matrices(around)
    out = np.empty((len(around), 2, CROP_PX * CROP_PX), np.float32)
    for pyramid, rows in by_picture(pyramids, batch_index):
        low, span = pyramid.low, pyramid.span
        _fill_crops(pyramid.packed, low, span, rows, levels, centres, matrices, _PIXEL_GRID, out)
    return out.reshape(-1, 2, CROP_PX, CROP_PX)


@compiled
def _fill_crops(
    packed: Packed,
    low: float,
    span: float,
    rows: np.ndarray,
    levels: np.ndarray,
    centres: np.ndarray,
    matrices: np.ndarray,
    grid: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill these rows of `out` from one pyramid, whose values `low` and `span` scale to 0 to 1."""
    height, width = packed[0].shape  # of the full-size level
    for row in rows:
        image = level_of(packed, levels[row])
        scale = 0.5 ** levels[row]
        (yy, yx), (xy, xx) = matrices[row]
        for cell in range(len(grid)):
            # These are measured from the picture's corner, which all levels have in common.
            y = centres[row, 0] + 0.5 + yy * grid[cell, 0] + yx * grid[cell, 1]
            x = centres[row, 1] + 0.5 + xy * grid[cell, 0] + xx * grid[cell, 1]
            out[row, 0, cell] = (bilinear(image, y * scale - 0.5, x * scale - 0.5) - low) / span
            out[row, 1, cell] = 0 < y < height and 0 < x < width
