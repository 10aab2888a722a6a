"""How bright each outline is, in the picture's own values."""

from collections.abc import Iterable

import numpy as np

from napari_droptrack.outlines.raster import crossings_of
from napari_droptrack.support.compiling import compiled, plain, ranked

CONTRASTS = ["contrast_r", "contrast_g", "contrast_b"]
MEAN = "mean"
COLOURS = ("red", "green", "blue")
GROUND = 48  # pixels that a background is the median of
CORE = 0.4  # of the radius
AROUND = 1.1  # times the radius, where the surroundings are read
CLEARANCE = 2.0  # px further out


def measure(outlines: np.ndarray, picture: np.ndarray) -> dict[str, np.ndarray]:
    """Means are over every pixel whose centre is within the outline; the plain one over R, G, B."""
    pixels = _compilable(picture)
    outlines = plain(outlines)
    within, around = _levels(outlines, pixels)
    columns = dict(zip(columns_of(MEAN), (within.mean(axis=0), around.mean(axis=0)), strict=True))
    for colour, *levels in zip(COLOURS * (len(within) > 1), within, around, strict=False):
        columns |= zip(columns_of(colour), levels, strict=True)
    return columns | dict(zip(CONTRASTS, _contrasts(outlines, pixels), strict=True))


def of_channel(outlines: np.ndarray, picture: np.ndarray, name: str) -> dict[str, np.ndarray]:
    levels = _levels(plain(outlines), _compilable(picture))
    return dict(zip(columns_of(name), (own.mean(axis=0) for own in levels), strict=True))


def columns_of(channel: str) -> tuple[str, str]:
    """Its intensity, and its local background."""
    if channel == MEAN:
        return "mean_intensity", "background"
    return f"intensity_{channel}", f"background_{channel}"


def channels_of(picture: np.ndarray) -> list[str]:
    return channels_in(measure(np.empty((0, 1, 2)), picture[:1, :1]))


def channels_in(columns: Iterable[str]) -> list[str]:
    """A file's own channels or colours, or else their mean."""
    columns = list(columns)
    named = [name.removeprefix("intensity_") for name in columns if name.startswith("intensity_")]
    return named or [MEAN] * ("background" in columns)


def _compilable(picture: np.ndarray) -> np.ndarray:
    as_it_is = picture.dtype.isnative and picture.dtype != np.float16
    pixels = np.ascontiguousarray(np.atleast_3d(picture), None if as_it_is else np.float32).view()
    pixels.flags.writeable = False  # one compiled version then serves both kinds of array
    return pixels


@compiled
def _levels(outlines: np.ndarray, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(colours, n) twice: the mean within each outline, and the median of what lies around it."""
    height, width, _ = pixels.shape
    colours = min(pixels.shape[2], 3)
    sums = np.zeros((colours, len(outlines)))
    counts = np.zeros((colours, len(outlines)))
    cover = np.zeros((height, width), np.uint8)  # how many outlines hold each pixel
    crossings = np.empty(outlines.shape[1])
    for index in range(len(outlines)):
        y, x = outlines[index, :, 0], outlines[index, :, 1]
        for row in range(max(int(np.ceil(y.min())), 0), min(int(y.max()) + 1, height)):
            crossed = crossings_of(y, x, float(row), crossings)
            for span in range(0, crossed - 1, 2):
                left = max(int(np.ceil(crossings[span])), 0)
                right = min(int(np.ceil(crossings[span + 1])), width)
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
    around = np.empty(sums.shape)
    for index in range(len(outlines)):
        _surroundings(outlines[index], pixels, cover, around[:, index])
    return sums / counts, around


@compiled
def _surroundings(
    outline: np.ndarray, pixels: np.ndarray, cover: np.ndarray, medians: np.ndarray
) -> None:
    """The pixels near it that are clear of it and of its neighbours, but not of any host."""
    height, width = cover.shape
    middle = complex(outline[:, 1].mean(), outline[:, 0].mean())
    level = 255
    for y, x in outline[::10]:
        place = middle + 0.8 * (complex(x, y) - middle)
        row, column = (
            min(max(round(place.imag), 0), height - 1),
            min(max(round(place.real), 0), width - 1),
        )
        level = min(level, max(cover[row, column] - 1, 0))
    found = np.empty((len(medians), GROUND))
    count = 0
    for share, clearance in ((1.15, 2), (1.3, 2), (1.6, 2), (1.1, 0)):  # the last for a tight pack
        for point in range(len(outline)):
            y, x = outline[point * 77 % len(outline)]  # evenly all round, wherever it stops
            ray = complex(x, y) - middle
            place = middle + ray * (share + clearance / (abs(ray) + 1e-9))
            row, column = round(place.imag), round(place.real)
            if count == GROUND or not (0 <= row < height and 0 <= column < width):
                continue
            rows = max(row - clearance, 0), min(row + clearance, height - 1)
            columns = max(column - clearance, 0), min(column + clearance, width - 1)
            beside = max(cover[rows[0], column], cover[rows[1], column])
            beside = max(beside, cover[row, columns[0]], cover[row, columns[1]])
            if max(cover[row, column], beside) <= level and np.isfinite(
                np.float64(pixels[row, column, 0])
            ):
                for colour in range(len(medians)):
                    found[colour, count] = pixels[row, column, colour]
                count += 1
        if count >= GROUND // 4:
            break
    for colour in range(len(medians)):
        medians[colour] = ranked(found[colour, :count], count // 2) if count else np.nan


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
