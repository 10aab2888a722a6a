"""How bright each outline is, in the picture's own values."""

import numpy as np
from numba import njit

CONTRASTS = ["contrast_r", "contrast_g", "contrast_b"]
CORE = 0.4  # of the radius
AROUND = 1.1  # times the radius, where the surroundings are read
CLEARANCE = 2.0  # px further out


def measure(outlines: np.ndarray, picture: np.ndarray) -> dict[str, np.ndarray]:
    contrasts = dict(zip(CONTRASTS, contrast(outlines, picture).T, strict=True))
    return {"mean_intensity": mean_intensity(outlines, picture)} | contrasts


def mean_intensity(outlines: np.ndarray, picture: np.ndarray) -> np.ndarray:
    """Over every pixel whose centre is within the outline, and over R, G and B."""
    compilable = picture.dtype.isnative and picture.dtype != np.float16
    pixels = np.ascontiguousarray(np.atleast_3d(picture), None if compilable else np.float32).view()
    pixels.flags.writeable = False  # one compiled version then serves both kinds of array
    return _scanned_means(np.array(outlines, float, order="C"), pixels)


@njit(cache=True, nogil=True)
def _scanned_means(outlines: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    height, width, channels = pixels.shape
    means = np.empty(len(outlines))
    crossings = np.empty(outlines.shape[1])
    for index in range(len(outlines)):
        y, x = outlines[index, :, 0], outlines[index, :, 1]
        total = 0.0
        count = 0
        for row in range(max(int(np.ceil(y.min())), 0), min(int(y.max()) + 1, height)):
            crossed = _crossings(y, x, row, crossings)
            for span in range(0, crossed - 1, 2):
                left, right = int(np.ceil(crossings[span])), int(np.ceil(crossings[span + 1]))
                for column in range(max(left, 0), min(right, width)):
                    for channel in range(min(channels, 3)):
                        value = np.float64(pixels[row, column, channel])
                        if np.isfinite(value):
                            total += value
                            count += 1
        means[index] = total / count if count else np.nan
    return means


@njit(cache=True, nogil=True)
def _crossings(y: np.ndarray, x: np.ndarray, row: int, found: np.ndarray) -> int:
    """Fill `found` with where the outline crosses this row, from the left. Returns how often."""
    count = 0
    for end in range(len(y)):
        if (y[end - 1] > row) != (y[end] > row):
            at = x[end] + (row - y[end]) / (y[end - 1] - y[end]) * (x[end - 1] - x[end])
            slot = count
            while slot and found[slot - 1] > at:
                found[slot] = found[slot - 1]
                slot -= 1
            found[slot] = at
            count += 1
    return count


def contrast(outlines: np.ndarray, picture: np.ndarray) -> np.ndarray:
    """(n, 3): (core − surroundings) / (core + surroundings) in R, G and B, from -1 to about 1."""
    middle = outlines[:, ::8].mean(axis=1, keepdims=True)
    rays = outlines[:, ::8] - middle
    beyond = AROUND + CLEARANCE / (np.linalg.norm(rays, axis=2, keepdims=True) + 1e-9)
    places = np.rint(middle + np.stack([CORE * rays, beyond * rays])).astype(int)
    y, x = (places[..., axis].clip(0, picture.shape[axis] - 1) for axis in (0, 1))
    samples = np.sort(np.nan_to_num(np.atleast_3d(picture)[y, x, :3]), axis=2)
    core, around = samples[:, :, samples.shape[2] // 2].astype(float)
    level = (np.abs(core) + np.abs(around)).mean(axis=1, keepdims=True)
    return (core - around) / np.where(level > 0, level, 1) * np.ones(3)
