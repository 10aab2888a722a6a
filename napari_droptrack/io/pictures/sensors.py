"""Decode a sensor's raw pixels, which are packed into bytes and may lie behind a Bayer filter."""

import av
import imagecodecs
import numpy as np

from napari_droptrack.io.pictures.frames import Read
from napari_droptrack.io.pictures.views import pixel_format


def unpack(data: bytes, bits: int, shape: tuple[int, ...]) -> np.ndarray:
    """Unpack a frame of `bits` per value, and drop any padding at the ends of its rows.

    Whole bytes are little-endian, and packed bits have the most significant first.
    """
    if bits % 8:
        values = imagecodecs.packints_decode(data, np.uint16, bits)
    else:
        values = np.frombuffer(data, f"<u{bits // 8}")
    height, row_length = shape[0], np.prod(shape[1:])
    padded_length = len(values) // height
    rows = values[: height * padded_length].reshape(height, padded_length)
    return rows[:, :row_length].reshape(shape).copy()


def demosaic(mosaic: np.ndarray, pattern: str) -> np.ndarray:
    """Interpolate a Bayer mosaic to RGB. `pattern` names its first 2 × 2 pixels, as in "rggb"."""
    height, width = mosaic.shape
    even = np.pad(mosaic, ((0, height % 2), (0, width % 2)), "reflect")
    depth = "8" if mosaic.itemsize == 1 else "16le"
    frame = av.VideoFrame.from_ndarray(even, f"bayer_{pattern}{depth}")
    colour = frame.reformat(format=pixel_format(mosaic.itemsize, colour=True), threads=1)
    return colour.to_ndarray()[:height, :width]


def demosaicing_reader(read_mosaic: Read, stated_pattern: str | None = None) -> Read:
    """Wrap a reader of mosaics to give RGB. An unstated pattern is guessed from the first frame."""
    pattern = stated_pattern or guess_pattern(read_mosaic(0))
    return lambda index: demosaic(read_mosaic(index), pattern)


def guess_pattern(mosaic: np.ndarray) -> str:
    """Guess a mosaic's Bayer pattern: the greens lie on the diagonal whose values agree best.

    Red and blue may come out swapped, which moves no edge.
    """
    height, width = np.array(mosaic.shape) // 2
    cells = mosaic[: 2 * height, : 2 * width].reshape(height, 2, width, 2).astype(np.float32)
    main_diagonal = np.abs(cells[:, 0, :, 0] - cells[:, 1, :, 1]).mean()
    antidiagonal = np.abs(cells[:, 0, :, 1] - cells[:, 1, :, 0]).mean()
    return "gbrg" if main_diagonal < antidiagonal else "rggb"
