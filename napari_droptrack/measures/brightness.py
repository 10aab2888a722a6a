"""Measure the brightness in and around each outline, in the picture's own values.

Outlines are (outlines, points, y and x). A channel is a colour, one of a file's numbered channels,
or `MEAN`. The compiled functions write a point as the complex number x + iy.
"""

from collections.abc import Iterable

import numpy as np

from napari_droptrack.outlines.raster import crossings_of
from napari_droptrack.support.compiling import compiled, contiguous, nth_smallest

CONTRASTS = ["contrast_r", "contrast_g", "contrast_b"]
MEAN = "mean"
COLOURS = ("red", "green", "blue")
BACKGROUND_SAMPLES = 48  # A droplet's background is the median of up to this many pixels.
MIN_BACKGROUND_SAMPLES = 12  # With fewer, the next ring is read too.
SCATTERING_STRIDE = 77  # Steps of this many of an outline's 200 points visit all, in mixed order.
HOST_RING_RADII = 0.8  # The outlines that enclose a droplet are counted on this ring within it.

# Contrast compares a ring inside a droplet with a ring just outside it.
INNER_RING_RADII = 0.4
OUTER_RING_RADII = 1.1
OUTER_RING_GAP_PX = 2.0
CONTRAST_POINT_STEP = 8  # The rings have a point for every eighth of the outline's points.

# The rings that the background is read from, in turn: their size in radii, and their clearance
# from any droplet in px. The last is for tight packs.
_BACKGROUND_RINGS = ((1.15, 2), (1.3, 2), (1.6, 2), (1.1, 0))


def measure(outlines: np.ndarray, picture: np.ndarray) -> dict[str, np.ndarray]:
    """Return columns of each outline's mean intensity, background and contrast.

    A mean is over every pixel whose centre lies within the outline. For a colour picture
    `mean_intensity` averages red, green and blue, and each colour has its own columns too.
    """
    pixels = _for_numba(picture)
    outlines = contiguous(outlines)
    means, backgrounds = _means_and_backgrounds(outlines, pixels)
    columns = _as_columns(MEAN, means.mean(axis=0), backgrounds.mean(axis=0))
    if len(means) > 1:
        for colour, mean, background in zip(COLOURS, means, backgrounds, strict=False):
            columns |= _as_columns(colour, mean, background)
    return columns | dict(zip(CONTRASTS, _contrasts(outlines, pixels), strict=True))


def measure_channel(outlines: np.ndarray, picture: np.ndarray, name: str) -> dict[str, np.ndarray]:
    """Return the intensity and background columns for one named channel's picture."""
    means, backgrounds = _means_and_backgrounds(contiguous(outlines), _for_numba(picture))
    return _as_columns(name, means.mean(axis=0), backgrounds.mean(axis=0))


def _as_columns(channel: str, mean: np.ndarray, background: np.ndarray) -> dict[str, np.ndarray]:
    intensity_column, background_column = column_names(channel)
    return {intensity_column: mean, background_column: background}


def column_names(channel: str) -> tuple[str, str]:
    """Return the names of a channel's intensity column and its background column."""
    if channel == MEAN:
        return "mean_intensity", "background"
    return f"intensity_{channel}", f"background_{channel}"


def channels_of(picture: np.ndarray) -> list[str]:
    """Return the names of the channels that `measure` gives for this picture."""
    no_outlines = np.empty((0, 1, 2))
    return channels_in(measure(no_outlines, picture[:1, :1]))


def channels_in(columns: Iterable[str]) -> list[str]:
    """Return the channels or colours that these columns measure, or "mean" for a grey picture."""
    columns = list(columns)
    named = [name.removeprefix("intensity_") for name in columns if name.startswith("intensity_")]
    if named:
        return named
    return [MEAN] if "background" in columns else []


def _for_numba(picture: np.ndarray) -> np.ndarray:
    """Return the picture as (height, width, channels), in a form that numba accepts."""
    is_supported = picture.dtype.isnative and picture.dtype != np.float16
    dtype = None if is_supported else np.float32
    pixels = np.ascontiguousarray(np.atleast_3d(picture), dtype).view()
    pixels.flags.writeable = False  # One compiled version then serves writable arrays too.
    return pixels


@compiled
def _means_and_backgrounds(
    outlines: np.ndarray, pixels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean within each outline and the median around it, both as (colours, n)."""
    height, width, _ = pixels.shape
    colours = min(pixels.shape[2], 3)
    sums = np.zeros((colours, len(outlines)))
    counts = np.zeros((colours, len(outlines)))
    cover = np.zeros((height, width), np.uint8)  # The number of outlines over each pixel.
    crossings = np.empty(outlines.shape[1])
    for index in range(len(outlines)):
        y, x = outlines[index, :, 0], outlines[index, :, 1]
        for row in range(max(int(np.ceil(y.min())), 0), min(int(y.max()) + 1, height)):
            # Scanline fill: the outline crosses this row at pairs of x, where it enters and leaves.
            crossing_count = crossings_of(y, x, float(row), crossings)
            for entry in range(0, crossing_count - 1, 2):
                left = max(int(np.ceil(crossings[entry])), 0)
                right = min(int(np.ceil(crossings[entry + 1])), width)
                for column in range(left, right):
                    cover[row, column] += 1
                for colour in range(colours):
                    total = count = 0.0
                    for column in range(left, right):
                        value = np.float64(pixels[row, column, colour])
                        if np.isfinite(value):
                            total += value
                            count += 1
                    sums[colour, index] += total
                    counts[colour, index] += count
    backgrounds = np.empty(sums.shape)
    for index in range(len(outlines)):
        _fill_in_background(outlines[index], pixels, cover, backgrounds[:, index])
    return sums / counts, backgrounds


@compiled
def _fill_in_background(
    outline: np.ndarray, pixels: np.ndarray, cover: np.ndarray, medians: np.ndarray
) -> None:
    """Fill `medians` with the median of each colour just outside an outline.

    Pixels in or beside other droplets are skipped, but not those of a droplet that encloses it.
    """
    height, width = cover.shape
    centre = complex(outline[:, 1].mean(), outline[:, 0].mean())
    host_count = _count_hosts(outline, centre, cover)
    samples = np.empty((len(medians), BACKGROUND_SAMPLES))
    count = 0
    for scale, clearance in _BACKGROUND_RINGS:
        for point in range(len(outline)):
            # The samples then lie all round, even if only the first points are needed.
            y, x = outline[point * SCATTERING_STRIDE % len(outline)]
            ray = complex(x, y) - centre
            position = centre + ray * (scale + clearance / (abs(ray) + 1e-9))
            row, column = round(position.imag), round(position.real)
            if count == BACKGROUND_SAMPLES or not (0 <= row < height and 0 <= column < width):
                continue
            above, below = max(row - clearance, 0), min(row + clearance, height - 1)
            left, right = max(column - clearance, 0), min(column + clearance, width - 1)
            beside = max(cover[above, column], cover[below, column])
            beside = max(beside, cover[row, left], cover[row, right])
            is_clear = max(cover[row, column], beside) <= host_count
            if is_clear and np.isfinite(np.float64(pixels[row, column, 0])):
                for colour in range(len(medians)):
                    samples[colour, count] = pixels[row, column, colour]
                count += 1
        if count >= MIN_BACKGROUND_SAMPLES:
            break
    for colour in range(len(medians)):
        medians[colour] = nth_smallest(samples[colour, :count], count // 2) if count else np.nan


@compiled
def _count_hosts(outline: np.ndarray, centre: complex, cover: np.ndarray) -> int:
    """Count the outlines that enclose this one, from the least cover at points just within it."""
    least_cover = 255  # The most that `cover` can hold.
    for y, x in outline[::10]:
        position = centre + HOST_RING_RADII * (complex(x, y) - centre)
        row, column = _nearest_pixel(position, cover.shape[0], cover.shape[1])
        least_cover = min(least_cover, cover[row, column])
    return max(least_cover - 1, 0)  # The outline itself is no host.


@compiled
def _nearest_pixel(position: complex, height: int, width: int) -> tuple[int, int]:
    """Return the row and column within the picture that are nearest to a point."""
    row = min(max(round(position.imag), 0), height - 1)
    column = min(max(round(position.real), 0), width - 1)
    return row, column


@compiled
def _contrasts(outlines: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """Return the Michelson contrast of each droplet's core against its surroundings, as (3, n).

    That is (core − surroundings) / (core + surroundings), with the sum averaged over R, G and B.
    """
    height, width, channels = pixels.shape
    contrasts = np.empty((3, len(outlines)))
    for index in range(len(outlines)):
        y, x = outlines[index, ::CONTRAST_POINT_STEP, 0], outlines[index, ::CONTRAST_POINT_STEP, 1]
        centre = complex(x.mean(), y.mean())
        samples = np.empty((2, 3, len(y)))  # (inner or outer ring, colour, point)
        for point in range(len(y)):
            ray = complex(x[point], y[point]) - centre
            outer_scale = OUTER_RING_RADII + OUTER_RING_GAP_PX / (abs(ray) + 1e-9)
            for ring, scale in enumerate((INNER_RING_RADII, outer_scale)):
                row, column = _nearest_pixel(centre + scale * ray, height, width)
                for colour in range(3):
                    value = np.float64(pixels[row, column, colour if channels > 2 else 0])
                    samples[ring, colour, point] = value if np.isfinite(value) else 0
        total = 0.0
        for colour in range(3):
            core = nth_smallest(samples[0, colour], len(y) // 2)
            around = nth_smallest(samples[1, colour], len(y) // 2)
            contrasts[colour, index] = core - around
            total += (abs(core) + abs(around)) / 3
        for colour in range(3):
            contrasts[colour, index] /= total if total > 0 else 1
    return contrasts
