"""How bright each outline is, in the picture's own values."""

import numpy as np

from napari_droptrack.support.compiling import compiled, plain, ranked

CONTRASTS = ["contrast_r", "contrast_g", "contrast_b"]
CORE = 0.4  # of the radius
AROUND = 1.1  # times the radius, where the surroundings are read
CLEARANCE = 2.0  # px further out


def measure(outlines: np.ndarray, picture: np.ndarray) -> dict[str, np.ndarray]:
    """`mean_intensity` is over every pixel whose centre is within the outline, and over R, G, B."""
    compilable = picture.dtype.isnative and picture.dtype != np.float16
    pixels = np.ascontiguousarray(np.atleast_3d(picture), None if compilable else np.float32).view()
    pixels.flags.writeable = False  # one compiled version then serves both kinds of array
    outlines = plain(outlines)
    contrasts = dict(zip(CONTRASTS, _contrasts(outlines, pixels), strict=True))
    return {"mean_intensity": _scanned_means(outlines, pixels)} | contrasts


@compiled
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


@compiled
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


@compiled
def _contrasts(outlines: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """(3, n): (core − surroundings) / (core + surroundings) in R, G and B, from -1 to about 1."""
    height, width, channels = pixels.shape
    contrasts = np.empty((3, len(outlines)))
    for index in range(len(outlines)):
        y, x = outlines[index, ::8, 0], outlines[index, ::8, 1]
        middle = complex(x.mean(), y.mean())
        samples = np.empty((2, 3, len(y)))
        for point in range(len(y)):
            ray = complex(x[point], y[point]) - middle
            for ring, share in enumerate((CORE, AROUND + CLEARANCE / (abs(ray) + 1e-9))):
                place = middle + share * ray
                row = min(max(round(place.imag), 0), height - 1)
                column = min(max(round(place.real), 0), width - 1)
                for colour in range(3):
                    value = np.float64(pixels[row, column, colour if channels > 2 else 0])
                    samples[ring, colour, point] = value if np.isfinite(value) else 0
        level = 0.0
        for colour in range(3):
            core = ranked(samples[0, colour], len(y) // 2)
            around = ranked(samples[1, colour], len(y) // 2)
            contrasts[colour, index] = core - around
            level += (abs(core) + abs(around)) / 3
        for colour in range(3):
            contrasts[colour, index] /= level if level > 0 else 1
    return contrasts
