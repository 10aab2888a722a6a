"""Turn a picture into one grey channel that keeps its contrast, without gaps or hot pixels.

A colour axis is the three weights with which R, G and B are summed to grey.
"""

from collections.abc import Sequence

import numpy as np

from napari_droptrack.support.compiling import compiled, contiguous

CAMERA_TYPES = (np.uint8, np.uint16)  # compiled loops read these as they are
AVERAGE = np.full(3, 1 / 3, np.float32)  # this mix keeps the values of grey that is saved as RGB
LUMINANCE = np.array([0.3, 0.59, 0.11], np.float32)
FULL_SAMPLE_PIXELS = 200_000  # a colour axis is estimated from about this many pixels
QUICK_SAMPLE_PIXELS = 4_000  # this many usually show that a movie's axis is still good
GREY_PREFERENCE = 0.05  # how much the grey axis is favoured, as a share of the total variance
MIN_VARIANCE_KEPT = 0.999  # a movie keeps its colour axis down to this share of the best variance
MIN_VARIANCE_IN_LUMA = 0.98  # with a smaller share of that variance, a video needs its colours

RANGE_SAMPLE_PIXELS = 10_000  # the usual range of values is estimated from this many pixels
TAIL_SHARE = 0.002  # the usual range of values leaves out this share of the pixels at either end
OUTLIER_RANGES = 2.0  # an outlier lies outside the usual range by this many times its width
MAX_OUTLIERS_TOGETHER = 4  # more outliers within 5 × 5 px are a drop or a rim, and are kept


def to_grey(
    picture: np.ndarray, axis: np.ndarray | None = None, out: np.ndarray | None = None
) -> np.ndarray:
    """A float32 grey picture. Colours are mixed along `axis`, by default the `contrast_axis`.

    Gaps (NaN or infinite), as in a simulation's solids, take the median. Hot and dead pixels are
    clipped.
    """
    grey = np.empty(picture.shape[:2], np.float32) if out is None else out
    if picture.ndim == 2:
        grey[:] = picture
    else:
        axis = contrast_axis(picture) if axis is None else axis
        _mix_into(grey.ravel(), _interleaved_rgb(picture), axis, np.float32(0))
    if picture.dtype.kind == "f":
        finite = np.isfinite(grey)
        if not finite.all():
            grey[~finite] = np.median(grey[finite]) if finite.any() else 0
    _clip_isolated_outliers(grey, *_usual_range(grey))
    return grey


def to_bytes(picture: np.ndarray, axis: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` with the mean of 8-bit colours, weighted by an axis with no negative part."""
    _mix_into(out.ravel(), _interleaved_rgb(picture), axis / axis.sum(), np.float32(0.5))


def without_hot_pixels(grey: np.ndarray) -> np.ndarray:
    """A camera's integers as they are, unless they have outliers that `to_grey` may clip."""
    if grey.dtype not in CAMERA_TYPES:
        return grey
    low, high = _usual_range(grey)
    excess = max(low - grey.min(), grey.max() - high)
    return to_grey(grey) if excess > OUTLIER_RANGES * (high - low) else grey


def contrast_axis(picture: np.ndarray) -> np.ndarray:
    """The first principal component of R, G and B, signed so that light stays light.

    Plain luminance would erase a red drop on a green or blue ground of the same brightness.
    """
    _, eigenvectors = np.linalg.eigh(_colour_covariance(picture, FULL_SAMPLE_PIXELS))
    axis = eigenvectors[:, -1]
    return (axis if axis @ LUMINANCE >= 0 else -axis).astype(np.float32)


class SteadyAxis:
    """Gives the colour axis for each frame of a movie.

    It keeps one axis for as long as that is nearly the best, since a new one changes every grey
    value and so makes the whole frame seem to have changed.
    """

    def __init__(self) -> None:
        self._axis = np.zeros(3, np.float32)  # this suits no picture, so the first replaces it

    def __call__(self, pictures: Sequence[np.ndarray]) -> list[np.ndarray]:
        """The axis for each of the next frames. A grey frame leaves the axis as it was."""
        axes = []
        for picture in pictures:
            is_good = picture.ndim != 3 or self._suits(picture, QUICK_SAMPLE_PIXELS)
            if not is_good and not self._suits(picture, FULL_SAMPLE_PIXELS):
                self._axis = contrast_axis(picture)
            axes.append(self._axis)
        return axes

    def _suits(self, picture: np.ndarray, pixels: int) -> bool:
        """Whether the current axis keeps nearly all of the variance that the best axis would."""
        covariance = _colour_covariance(picture, pixels)
        variance = self._axis @ covariance @ self._axis
        best_variance = np.linalg.eigvalsh(covariance)[-1]
        return bool(variance > MIN_VARIANCE_KEPT * best_variance)


def luma_suffices(samples: np.ndarray) -> bool:
    """Whether the luma of each of a video's frames shows what the `contrast_axis` would.

    `samples` has some pixels of each frame, as (frames, 3, rows, columns) of Y, Cb and Cr.
    """
    covariances = _covariances(samples.reshape(len(samples), 3, -1))
    covariances[:, 0, 0] += 1  # a frame with no contrast at all needs no colour
    variances, axes = np.linalg.eigh(covariances)
    # This is the squared correlation between the luma and the first principal component.
    shared = variances[:, -1] * axes[:, 0, -1] ** 2 / covariances[:, 0, 0]
    return bool((shared > MIN_VARIANCE_IN_LUMA).all())


def _colour_covariance(picture: np.ndarray, pixels: int) -> np.ndarray:
    """The covariance of R, G and B, from a grid of at least this many pixels."""
    step = max(1, int(np.sqrt(picture.size / 3 / pixels)))
    planes = contiguous(np.moveaxis(picture[::step, ::step, :3], 2, 0), readable_type(picture))
    (covariance,) = _covariances(planes.reshape(1, 3, -1))
    # Adding a constant to every entry favours the grey axis when the picture shows only noise.
    return covariance + GREY_PREFERENCE * np.trace(covariance) + 1e-30


def readable_type(picture: np.ndarray) -> np.dtype:
    """The type in which compiled loops read a picture: a camera's own, or else float32."""
    return picture.dtype if picture.dtype in CAMERA_TYPES else np.dtype(np.float32)


def _interleaved_rgb(picture: np.ndarray) -> np.ndarray:
    """A flat array of R, G, B, R, G, B, ..."""
    return contiguous(picture[..., :3], readable_type(picture)).reshape(-1)


@compiled
def _covariances(samples: np.ndarray) -> np.ndarray:
    """The 3 × 3 covariance of each of (n, 3, pixels) samples, without pixels that are not finite.

    On a full sample this loop is a hundred times as fast as `np.cov`.
    """
    covariances = np.empty((len(samples), 3, 3))
    for index, sample in enumerate(samples):
        count = r = g = b = 0.0  # the sum of each channel
        rr = gg = bb = rg = rb = gb = 0.0  # the sum of each product of two channels
        for at in range(sample.shape[1]):
            red = np.float64(sample[0, at])
            green = np.float64(sample[1, at])
            blue = np.float64(sample[2, at])
            # The compiler would optimise `isfinite` of a sum away.
            is_finite = abs(red + green + blue) < np.inf
            if not is_finite:
                red = green = blue = np.float64(0)
            count, r, g, b = count + is_finite, r + red, g + green, b + blue
            rr, gg, bb = rr + red * red, gg + green * green, bb + blue * blue
            rg, rb, gb = rg + red * green, rb + red * blue, gb + green * blue
        count = max(count, 1)
        products = ((rr, rg, rb), (rg, gg, gb), (rb, gb, bb))
        for row, row_sum in enumerate((r, g, b)):
            for column, column_sum in enumerate((r, g, b)):
                centred = products[row][column] - row_sum * column_sum / count
                covariances[index, row, column] = centred / count
    return covariances


@compiled
def _mix_into(grey: np.ndarray, samples: np.ndarray, axis: np.ndarray, offset: np.float32) -> None:
    """Fill the flat array `grey` with the weighted sum of each pixel's interleaved R, G and B.

    An `offset` of one half makes integers round to the nearest.
    """
    red, green, blue = axis
    for pixel in range(len(grey)):
        # Unsigned indices spare numba its check for negative ones, so that the loop vectorises.
        grey[pixel] = (
            offset
            + red * np.float32(samples[np.uint64(3 * pixel)])
            + green * np.float32(samples[np.uint64(3 * pixel + 1)])
            + blue * np.float32(samples[np.uint64(3 * pixel + 2)])
        )


def _usual_range(grey: np.ndarray) -> tuple[float, float]:
    """The lowest and the highest value of a sample of pixels, but for a few at either end."""
    step = int(np.sqrt(grey.size / RANGE_SAMPLE_PIXELS)) + 1
    sample = np.sort(grey[::step, ::step].astype(np.float32), axis=None)
    tail = max(int(TAIL_SHARE * sample.size), MAX_OUTLIERS_TOGETHER)
    tail = min(tail, (sample.size - 1) // 2)  # in a tiny picture, the two tails must not cross
    return float(sample[tail]), float(sample[-1 - tail])


@compiled
def _clip_isolated_outliers(grey: np.ndarray, low: float, high: float) -> None:
    """Clip to the usual range the pixels far outside it that are nearly alone, in place."""
    if low == high:
        return
    outlier_below = np.float32(low - OUTLIER_RANGES * (high - low))
    outlier_above = np.float32(high + OUTLIER_RANGES * (high - low))
    isolated = []
    for y in range(len(grey)):
        row = grey[y]
        if _count_outside(row, outlier_below, outlier_above) == 0:
            continue
        for x in range(len(row)):
            if outlier_below <= row[x] <= outlier_above:
                continue
            together = 0
            for near_row in grey[max(y - 2, 0) : y + 3]:
                near = near_row[max(x - 2, 0) : x + 3]
                together += _count_outside(near, outlier_below, outlier_above)
            if together <= MAX_OUTLIERS_TOGETHER:
                isolated.append((y, x))
    for y, x in isolated:
        grey[y, x] = min(max(grey[y, x], low), high)


@compiled
def _count_outside(values: np.ndarray, low: np.float32, high: np.float32) -> int:
    count = 0
    for index in range(len(values)):
        count += (values[index] < low) | (values[index] > high)
    return count
