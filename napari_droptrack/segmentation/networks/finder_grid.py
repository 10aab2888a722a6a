"""The finder's output cells, to and from ellipses in the pixels of its input."""

import numpy as np
from scipy.special import expit, logit

from napari_droptrack.outlines import ellipses
from napari_droptrack.segmentation.networks.architecture import STRIDE

# Each pyramid level answers for one octave of radii, with some overlap. The full-size level also
# takes everything smaller.
RADII = (6.5, 15.5)
_TYPICAL_LOG_RADIUS = 2.0


def level_for(radius: np.ndarray) -> np.ndarray:
    """The finest level of a pyramid that answers for each radius."""
    return np.ceil(np.log2(radius / (0.95 * RADII[1]))).clip(0).astype(int)


def centres(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return np.stack([rows, columns], axis=-1) * STRIDE + (STRIDE - 1) / 2


def decode(outputs: np.ndarray, threshold: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """From (n, 6, h, w) outputs: the index of each proposal's output, its ellipse and its score."""
    owner, rows, columns = np.nonzero(outputs[:, 0] > logit(threshold))
    found = outputs[owner, 1:, rows, columns].astype(float)
    found[:, 2] = np.clip(found[:, 2] + _TYPICAL_LOG_RADIUS, 0.3, 3.3)
    found[:, 3:] = np.clip(found[:, 3:], -1.3, 1.3)
    found[:, :2] = centres(rows, columns) + found[:, :2] * np.exp(found[:, 2:3])
    return owner, found, expit(outputs[owner, 0, rows, columns]).astype(float)


def encode(drops: np.ndarray, clarity: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """The (6, n, n) target for a tile, and the (2, n, n) weights of its score and its ellipse."""
    n = size // STRIDE
    target = np.zeros((n * n, 6), np.float32)
    weight = np.zeros((n * n, 2), np.float32)
    weight[:, 0] = 1
    radii = np.exp(drops[:, 2])
    near_range = radii < 1.25 * RADII[1]
    if near_range.any():
        drops = drops[near_range]
        clarity = clarity[near_range]
        radii = radii[near_range]
        cells = centres(*np.indices((n, n)).reshape(2, -1))
        distance = np.linalg.norm(ellipses.to_unit(drops, cells), axis=-1)
        distance[np.arange(len(drops)), distance.argmin(axis=1)] *= 0.1  # every drop gets a cell
        owner = (distance + 0.2 * (1 - clarity[:, None])).argmin(axis=0)
        distance = distance[owner, np.arange(n * n)]
        central = distance < 0.35
        in_range = radii[owner] <= RADII[1]
        target[:, 0] = central * in_range * clarity[owner]
        target[:, 1:3] = (drops[owner, :2] - cells) / radii[owner, None]
        target[:, 3:] = drops[owner, 2:] - [_TYPICAL_LOG_RADIUS, 0, 0]
        share = 2.5 / np.maximum(np.bincount(owner, central), 1)[owner]  # drops count alike
        weight[:, 0] = np.where(central & in_range, share, distance > 0.55)
        weight[:, 1] = (distance < 0.55) * clarity[owner] * np.where(central, share, 0.2)
    return target.T.reshape(6, n, n), weight.T.reshape(2, n, n)
