"""From colour to one channel without losing contrast."""

import numpy as np

from napari_droptrack.segmentation.glare import calm_wild_pixels
from napari_droptrack.support.compiling import compiled, plain

AVERAGE = np.full(3, 1 / 3, np.float32)  # keeps the values of a grey picture saved in colour
LUMINANCE = np.array([0.3, 0.59, 0.11], np.float32)
SAMPLED = 200_000  # pixels
GLANCED = 4_000
SERVING = 0.999  # of the variance along the best mix


def contrast_axis(picture: np.ndarray) -> np.ndarray:
    """The mix of R, G and B along which a picture varies most, signed so that light stays light.

    Plain luminance would erase a red drop on a green or blue ground of the same brightness.
    """
    axis = np.linalg.eigh(_spread(picture, SAMPLED))[1][:, -1]
    return (axis if axis @ LUMINANCE >= 0 else -axis).astype(np.float32)


class SteadyAxis:
    """For a movie: one mix while it serves, since another changes every grey value."""

    def __init__(self) -> None:
        self._axis = np.zeros(3, np.float32)

    def __call__(self, picture: np.ndarray) -> np.ndarray:
        if picture.ndim == 3 and not any(self._serves(picture, n) for n in (GLANCED, SAMPLED)):
            self._axis = contrast_axis(picture)
        return self._axis

    def _serves(self, picture: np.ndarray, pixels: int) -> bool:
        spread = _spread(picture, pixels)
        return bool(self._axis @ spread @ self._axis > SERVING * np.linalg.eigvalsh(spread)[-1])


def _spread(picture: np.ndarray, pixels: int) -> np.ndarray:
    """The covariance of R, G and B, from at least this many pixels."""
    step = max(1, int(np.sqrt(picture.size / 3 / pixels)))
    spread = _covariance(_samples(picture[::step, ::step]))
    # Leaning a little towards grey settles the case where the picture shows only noise.
    return spread + 0.05 * np.trace(spread) + 1e-30


def _samples(picture: np.ndarray) -> np.ndarray:
    """R, G and B in turn, in the file's own type if it is a usual one."""
    usual = picture.dtype in (np.uint8, np.uint16)
    return plain(picture[..., :3], picture.dtype if usual else np.float32).reshape(-1)


@compiled
def _covariance(samples: np.ndarray) -> np.ndarray:
    count = r = g = b = rr = gg = bb = rg = rb = gb = 0.0
    for at in range(0, len(samples), 3):
        red, green, blue = (
            np.float64(samples[at]),
            np.float64(samples[at + 1]),
            np.float64(samples[at + 2]),
        )
        if np.isfinite(red + green + blue):
            count, r, g, b = count + 1, r + red, g + green, b + blue
            rr, gg, bb = rr + red * red, gg + green * green, bb + blue * blue
            rg, rb, gb = rg + red * green, rb + red * blue, gb + green * blue
    sums = np.array([[rr, rg, rb], [rg, gg, gb], [rb, gb, bb]])
    for row, first in enumerate((r, g, b)):
        for column, second in enumerate((r, g, b)):
            sums[row, column] = (sums[row, column] - first * second / max(count, 1)) / max(count, 1)
    return sums


def _mix(picture: np.ndarray, axis: np.ndarray | None) -> np.ndarray:
    grey = np.empty(picture.shape[:2], np.float32)
    _mix_into(grey.ravel(), _samples(picture), contrast_axis(picture) if axis is None else axis)
    return grey


@compiled
def _mix_into(grey: np.ndarray, samples: np.ndarray, axis: np.ndarray) -> None:
    red, green, blue = axis
    for pixel in range(len(grey)):
        grey[pixel] = (
            red * np.float32(samples[np.uint64(3 * pixel)])
            + green * np.float32(samples[np.uint64(3 * pixel + 1)])
            + blue * np.float32(samples[np.uint64(3 * pixel + 2)])
        )


def to_grey(picture: np.ndarray, axis: np.ndarray | None = None) -> np.ndarray:
    """A float32 picture, mixed along this axis or its own best one.

    Gaps (NaN or infinite), as in a simulation's solids, take the median.
    """
    grey = picture.astype(np.float32, order="C") if picture.ndim == 2 else _mix(picture, axis)
    if picture.dtype.kind == "f" and not (known := np.isfinite(grey)).all():
        grey[~known] = np.median(grey[known]) if known.any() else 0
    calm_wild_pixels(grey)
    return grey
