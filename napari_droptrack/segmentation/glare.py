"""Keep a few wild or very bright pixels from hiding everything else."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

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
    least, most = low - WILD * (high - low), high + WILD * (high - low)
    if low == high or (least <= grey.min() and grey.max() <= most):
        return
    wild = np.pad((grey < least) | (grey > most), 2)
    y, x = np.divmod(np.flatnonzero(wild), wild.shape[1])
    lone = sliding_window_view(wild, (5, 5))[y - 2, x - 2].sum(axis=(1, 2)) <= MOST_TOGETHER
    places = y[lone] - 2, x[lone] - 2
    grey[places] = grey[places].clip(low, high)


def dim_ceiling(halved: np.ndarray) -> float | None:
    """Where glare dwarfs the rest of a picture, and that is more than noise: its top brightness."""
    low = halved.min()
    span = np.ptp(halved)
    glare = halved > low + span / GLARE
    if glare.mean() > 0.5:
        return None
    rest = halved[~ndimage.maximum_filter(glare, 2 * CLEARANCE + 1)]
    noise = np.median(np.abs(np.diff(rest))) if len(rest) > 1 else np.inf
    return float(rest.max()) if len(rest) and np.ptp(rest) > ABOVE_NOISE * noise else None
