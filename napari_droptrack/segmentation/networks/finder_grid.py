"""Translate between the finder's grid of output cells and ellipses in the pixels of its input.

A cell has six numbers: the logit of its score, the offset of the drop's centre in radii (y, x),
the drop's log radius less a typical one, and its stretches e1 and e2 (see `outlines.ellipses`).
"""

import numpy as np
from scipy.special import expit, logit

from napari_droptrack.outlines import ellipses
from napari_droptrack.outlines.ellipses import CENTRE, E1, LOG_RADIUS
from napari_droptrack.segmentation.networks.architecture import STRIDE_PX

# Each pyramid level finds about one octave of radii, up to this many of its own pixels.
# The full-size level also finds everything smaller.
MAX_RADIUS_PX = 15.5
TYPICAL_LOG_RADIUS = 2.0
MIN_LOG_RADIUS, MAX_LOG_RADIUS = 0.3, 3.3  # outputs beyond these limits are clipped
MAX_STRETCH = 1.3
CENTRAL_RADII = 0.35  # cells this near to a drop's centre should score high
NEAR_RADII = 0.55  # cells this near learn the drop's ellipse, and those beyond should score low
WEIGHT_PER_DROP = 2.5  # a drop's central cells share this weight in the loss


def level_for(radius: np.ndarray) -> np.ndarray:
    """The finest pyramid level at which the finder sees a drop of each radius."""
    return np.ceil(np.log2(radius / (0.95 * MAX_RADIUS_PX))).clip(0).astype(int)


def centres(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The (y, x) centres of cells, in the pixels of the input."""
    return np.stack([rows, columns], axis=-1) * STRIDE_PX + (STRIDE_PX - 1) / 2


def decode(outputs: np.ndarray, min_score: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The proposals in (tiles, 6, h, w) outputs: each one's tile, ellipse and score."""
    tile, rows, columns = np.nonzero(outputs[:, 0] > logit(min_score))
    found = outputs[tile, 1:, rows, columns].astype(float)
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
    target = np.zeros((n * n, 6), np.float32)
    score_weight = np.ones(n * n)
    ellipse_weight = np.zeros(n * n)
    radii = np.exp(drops[:, LOG_RADIUS])
    # A drop that is a little too large for this level is learned neither as a drop nor as none.
    nearly_in_range = radii < 1.25 * MAX_RADIUS_PX
    if nearly_in_range.any():
        drops = drops[nearly_in_range]
        clarity = clarity[nearly_in_range]
        radii = radii[nearly_in_range]
        cells = centres(*np.indices((n, n)).reshape(2, -1))
        distances = np.linalg.norm(ellipses.to_unit(drops, cells), axis=-1)  # (drops, cells)
        distances[np.arange(len(drops)), distances.argmin(axis=1)] *= 0.1  # every drop gets a cell
        # Each cell learns its nearest drop, but prefers a clear one to a faint one.
        nearest = (distances + 0.2 * (1 - clarity[:, None])).argmin(axis=0)
        distance = distances[nearest, np.arange(n * n)]
        central = distance < CENTRAL_RADII
        in_range = radii[nearest] <= MAX_RADIUS_PX
        target[:, 0] = central * in_range * clarity[nearest]
        target[:, 1:3] = (drops[nearest, CENTRE] - cells) / radii[nearest, None]
        target[:, 3:] = drops[nearest, LOG_RADIUS:] - [TYPICAL_LOG_RADIUS, 0, 0]
        share = WEIGHT_PER_DROP / np.maximum(np.bincount(nearest, central), 1)[nearest]
        score_weight = np.where(central & in_range, share, distance > NEAR_RADII)
        ellipse_weight = (distance < NEAR_RADII) * clarity[nearest] * np.where(central, share, 0.2)
    weights = np.column_stack([score_weight, ellipse_weight]).astype(np.float32)
    return target.T.reshape(6, n, n), weights.T.reshape(2, n, n)
