"""The tracer's input: a crop around an ellipse, warped so that the ellipse is a standard disc.

A pyramid holds a picture at several levels, each half as large as the one before. Ellipses are rows
of (y, x, log radius, e1, e2), and `batch_index` says which pyramid each is in.
"""

from collections.abc import Sequence

import numpy as np

from napari_droptrack.outlines import ellipses
from napari_droptrack.segmentation.pyramid import Pyramid, bilinear_at
from napari_droptrack.support.compiling import compiled, contiguous

CROP_PX = 48
CROP_REACH = 1.7  # half the crop's side, in semi-axes of its ellipse


def crop_grid(size: int) -> np.ndarray:
    """The centres of size × size cells over a crop, where its ellipse is the unit disc."""
    cells = (np.indices((size, size)).reshape(2, -1).T + 0.5) / size
    return ((2 * cells - 1) * CROP_REACH).astype(np.float32)


_GRID_Y, _GRID_X = contiguous(crop_grid(CROP_PX).T, np.float32)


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
    for index, level, centre, matrix, crop in zip(
        batch_index.tolist(), levels.tolist(), centres, matrices, out, strict=True
    ):
        pyramid = pyramids[index]
        image, low, span = pyramid.levels[level], pyramid.low, pyramid.span
        _fill_crop(image, 0.5**level, pyramid.shape, low, span, centre, matrix, crop)
    return out.reshape(-1, 2, CROP_PX, CROP_PX)


@compiled
def _fill_crop(
    image: np.ndarray,
    scale: float,
    shape: tuple[int, ...],
    low: float,
    span: float,
    centre: np.ndarray,
    matrix: np.ndarray,
    crop: np.ndarray,
) -> None:
    """`image` is a picture of this `shape` at this `scale`. `low` and `span` give brightness."""
    (yy, yx), (xy, xx) = (matrix * scale).astype(np.float32)
    # These are measured from the picture's corner, which all levels have in common.
    centre_y, centre_x = ((centre + 0.5) * scale).astype(np.float32)
    bottom, right = np.float32(shape[0] * scale), np.float32(shape[1] * scale)
    y, x = np.empty_like(_GRID_Y), np.empty_like(_GRID_X)
    for cell in range(len(y)):
        down = centre_y + yy * _GRID_Y[cell] + yx * _GRID_X[cell]
        across = centre_x + xy * _GRID_Y[cell] + xx * _GRID_X[cell]
        crop[1, cell] = (down > 0) & (down < bottom) & (across > 0) & (across < right)
        y[cell], x[cell] = down - np.float32(0.5), across - np.float32(0.5)
    for cell, value in enumerate(bilinear_at(image, y, x)):
        crop[0, cell] = (value - low) / span
