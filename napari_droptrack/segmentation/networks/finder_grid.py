"""Translate between the finder's grid of output cells and ellipses in the pixels of its input.

The finder is the network that proposes drops in a tile, which is part of one pyramid level. An
ellipse is (y, x, log radius, e1, e2), where e1 and e2 are its stretches (see `outlines.ellipses`).
An output cell has six numbers: the logit of its score, and then an ellipse whose centre is an
offset from the cell in radii, and whose log radius is less `TYPICAL_LOG_RADIUS`.
"""

import numpy as np
from scipy.special import expit, logit

from napari_droptrack.outlines import ellipses
from napari_droptrack.outlines.ellipses import CENTRE, E1, LOG_RADIUS
from napari_droptrack.segmentation.networks.architecture import STRIDE_PX

# Each pyramid level finds about one octave of radii, up to this many of its own pixels.
# The full-size level also finds everything smaller.
MAX_RADIUS_PX = 15.5
MAX_CHOSEN_RADIUS_PX = 0.95 * MAX_RADIUS_PX  # a drop's level is chosen with a margin for error
MAX_IGNORED_RADIUS_PX = 1.25 * MAX_RADIUS_PX  # only a drop beyond this is taught as background
TYPICAL_LOG_RADIUS = 2.0
MIN_LOG_RADIUS, MAX_LOG_RADIUS = 0.3, 3.3  # outputs beyond these limits are clipped
MAX_STRETCH = 1.3

CENTRAL_RADII = 0.35  # cells this near to a drop's centre should score high
NEAR_RADII = 0.55  # cells this near learn the drop's ellipse, and those beyond should score low
MIN_REACH_RADIUS_PX = 6.0  # both reach as far around a smaller drop, which may lie between cells
WEIGHT_PER_DROP = 2.5  # a drop's central cells share this weight in the loss
OFF_CENTRE_WEIGHT = 0.2  # the weight of the ellipse in a cell that is near but not central
FAINT_PENALTY_RADII = 0.2  # a cell takes a drop of no clarity to be this much further away


def level_for(radius: np.ndarray) -> np.ndarray:
    """The finest pyramid level at which the finder sees a drop of each radius."""
    return np.ceil(np.log2(radius / MAX_CHOSEN_RADIUS_PX)).clip(0).astype(int)


def centres(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The (y, x) centres of cells, in the pixels of the input."""
    return np.stack([rows, columns], axis=-1) * STRIDE_PX + (STRIDE_PX - 1) / 2


def decode(outputs: np.ndarray, min_score: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The proposals in (tiles, 6, h, w) outputs: each one's tile, ellipse and score."""
    tile, rows, columns = np.nonzero(outputs[:, 0] > logit(min_score))
    found = outputs[tile, 1:, rows, columns].astype(float)  # (proposals, 5)
    log_radius = found[:, LOG_RADIUS] + TYPICAL_LOG_RADIUS
    found[:, LOG_RADIUS] = np.clip(log_radius, MIN_LOG_RADIUS, MAX_LOG_RADIUS)
    found[:, E1:] = np.clip(found[:, E1:], -MAX_STRETCH, MAX_STRETCH)
    offsets_px = found[:, CENTRE] * np.exp(found[:, LOG_RADIUS, None])
    found[:, CENTRE] = centres(rows, columns) + offsets_px
    return tile, found, expit(outputs[tile, 0, rows, columns]).astype(float)


def encode(drops: np.ndarray, clarity: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """The training target for a square tile that shows these ellipses.

    A drop's clarity, from 0 to 1, is the score that it should get. Returns the (6, n, n) target,
    and (2, n, n) weights in the loss: of each cell's score, and of its ellipse.
    """
    n = size // STRIDE_PX
    counted = np.exp(drops[:, LOG_RADIUS]) < MAX_IGNORED_RADIUS_PX
    if counted.any():
        cells = centres(*np.indices((n, n)).reshape(2, -1))
        target, weights = _encode_cells(drops[counted], clarity[counted], cells)
    else:
        target, weights = np.zeros((n * n, 6)), np.zeros((n * n, 2))
        weights[:, 0] = 1  # every cell learns a score of 0, and none learns an ellipse
    target, weights = target.astype(np.float32), weights.astype(np.float32)
    return target.T.reshape(6, n, n), weights.T.reshape(2, n, n)


def _encode_cells(
    drops: np.ndarray, clarity: np.ndarray, cells: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The (cells, 6) target and (cells, 2) weights, for cells with these (y, x) centres."""
    nearest, distance = _nearest_drops(drops, clarity, cells)
    drop, drop_clarity = drops[nearest], clarity[nearest]  # from here on, a row is a cell
    radius = np.exp(drop[:, LOG_RADIUS])
    central = distance < CENTRAL_RADII
    # At a drop that is a little too large for this level, the score gets no weight either way.
    should_score = central & (radius <= MAX_RADIUS_PX)
    is_background = distance > NEAR_RADII

    score = np.where(should_score, drop_clarity, 0)
    offset_radii = (drop[:, CENTRE] - cells) / radius[:, None]
    log_radius = drop[:, LOG_RADIUS] - TYPICAL_LOG_RADIUS
    target = np.column_stack([score, offset_radii, log_radius, drop[:, E1:]])

    central_cells_per_drop = np.bincount(nearest, weights=central)
    central_weight = WEIGHT_PER_DROP / np.maximum(central_cells_per_drop[nearest], 1)
    score_weight = np.select([should_score, is_background], [central_weight, 1], default=0)
    near = distance < NEAR_RADII
    ellipse_weight = np.select([central, near], [central_weight, OFF_CENTRE_WEIGHT], default=0)
    return target, np.column_stack([score_weight, drop_clarity * ellipse_weight])


def _nearest_drops(
    drops: np.ndarray, clarity: np.ndarray, cells: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each cell, the row of the drop that it learns, and its distance from that in radii."""
    distances = np.linalg.norm(ellipses.to_unit(drops, cells), axis=-1)  # (drops, cells)
    distances *= np.minimum(np.exp(drops[:, LOG_RADIUS, None]) / MIN_REACH_RADIUS_PX, 1)
    # Each drop's closest cell is brought nearer still, so that it is central.
    closest_cell = distances.argmin(axis=1)
    distances[np.arange(len(drops)), closest_cell] *= 0.1
    penalty = FAINT_PENALTY_RADII * (1 - clarity[:, None])
    nearest = (distances + penalty).argmin(axis=0)
    return nearest, distances[nearest, np.arange(len(cells))]
