"""Keep a few wild or very bright pixels from hiding everything else."""

import numpy as np
from scipy import ndimage

from napari_droptrack.support.compiling import compiled

TAIL = 0.002  # the share of the pixels, at either end, that lies beyond the usual range
WILD = 2.0  # times that range, beyond it
MOST_TOGETHER = 4  # wild pixels in a window of 5 × 5; more are a drop or a rim
GLARE = 20.0  # times the range of the rest of the picture
CLEARANCE = 5  # px of a halved picture, around the glare
ABOVE_NOISE = 20.0


def calm_wild_pixels(grey: np.ndarray) -> None:
    """Bring lone pixels that lie far outside the usual range back to it, in place."""
    step = int(np.sqrt(grey.size / 10_000)) + 1
    sample = np.sort(grey[::step, ::step], axis=None)
    rank = min(max(int(TAIL * sample.size), MOST_TOGETHER), (sample.size - 1) // 2)
    low, high = float(sample[rank]), float(sample[-1 - rank])
    if low < high:
        _calm(grey, low, high)


@compiled
def _calm(grey: np.ndarray, low: float, high: float) -> None:
    least, most = np.float32(low - WILD * (high - low)), np.float32(high + WILD * (high - low))
    lone = []
    for y in range(len(grey)):
        row = grey[y]
        if _beyond(row, least, most):
            for x in range(len(row)):
                if not least <= row[x] <= most:
                    together = 0
                    for near in range(max(y - 2, 0), min(y + 3, len(grey))):
                        together += _beyond(grey[near, max(x - 2, 0) : x + 3], least, most)
                    if together <= MOST_TOGETHER:
                        lone.append((y, x))
    for y, x in lone:
        grey[y, x] = min(max(grey[y, x], low), high)


@compiled
def _beyond(values: np.ndarray, least: np.float32, most: np.float32) -> int:
    count = 0
    for index in range(len(values)):
        count += (values[index] < least) | (values[index] > most)
    return count


def dim_ceiling(halved: np.ndarray, low: float, span: float) -> float | None:
    """Where glare dwarfs the rest of a picture, and that is more than noise: its top brightness."""
    rows = halved[:: len(halved) // 16 + 1]  # a few settle it for most pictures
    dim = rows[rows <= low + span / GLARE]
    if 2 * len(dim) < rows.size or ABOVE_NOISE * _noise(dim) > 2 * span / GLARE:
        return None
    glare = halved > low + span / GLARE
    rest = halved[~ndimage.maximum_filter(glare, 2 * CLEARANCE + 1)]
    return float(rest.max()) if len(rest) and np.ptp(rest) > ABOVE_NOISE * _noise(rest) else None


def _noise(values: np.ndarray) -> float:
    return float(np.median(np.abs(np.diff(values)))) if len(values) > 1 else np.inf
