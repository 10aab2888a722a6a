"""NorPix .seq files: a header, then equal-sized blocks that each hold a frame and its time."""

import struct
from pathlib import Path
from typing import NamedTuple

import numpy as np

from napari_droptrack.io.files import read_bytes, reading
from napari_droptrack.io.pictures import sensors, timing
from napari_droptrack.io.pictures.damage import cut_short
from napari_droptrack.io.pictures.frames import Frames, check_size
from napari_droptrack.io.pictures.views import View
from napari_droptrack.results.pictures.settings import AxisChoice
from napari_droptrack.support.errors import InputError

_HEADER_LAYOUT = struct.Struct("<28xi516x3I4x3I4xId16xi8xI")
_GREY_FORMATS = (100, 112)  # NorPix's format codes; 112 is aligned to the most significant bit
_BAYER_FORMATS = (101, 113)
_BGRX_FORMAT = 500
_RGB_ORDER = {200: [2, 1, 0], 400: [0, 1, 2], _BGRX_FORMAT: [2, 1, 0]}  # by colour format
_BAYER_PATTERNS = {1: "gbrg", 2: "grbg", 3: "bggr", 4: "rggb"}


class _Header(NamedTuple):
    """The fields of `_HEADER_LAYOUT`."""

    version: int
    width: int
    height: int
    bits_per_pixel: int
    frame_bytes: int
    image_format: int
    listed_frames: int
    block_bytes: int
    rate: float
    colour_filter: int
    compression: int


def _read_header(path: Path) -> _Header:
    """The header of a file whose frames we can read."""
    data = read_bytes(path, 0, _HEADER_LAYOUT.size)
    if not data.startswith(b"\xed\xfe\0\0"):
        raise InputError("is not a NorPix file")
    if len(data) < _HEADER_LAYOUT.size:
        raise InputError("is cut short: it ends before its first frame")
    header = _Header._make(_HEADER_LAYOUT.unpack(data))
    check_size(header.height, header.width)
    advice = "export it from StreamPix uncompressed, as grey, Bayer or RGB"
    if header.compression:
        raise InputError(f"is compressed; {advice}")
    if header.image_format not in (*_GREY_FORMATS, *_BAYER_FORMATS, *_RGB_ORDER):
        raise InputError(f"has image format {header.image_format}; {advice}")
    return header


def open_seq(path: Path, _: AxisChoice) -> Frames:
    header = _read_header(path)
    rgb_order = _RGB_ORDER.get(header.image_format)
    shape: tuple[int, ...] = (header.height, header.width)
    sample_bits = header.bits_per_pixel
    if rgb_order:
        samples = 4 if header.image_format == _BGRX_FORMAT else 3
        shape = (*shape, samples)
        sample_bits //= samples
    if header.version >= 5:  # StreamPix 6 moved the first frame, and added microseconds
        start, stamp_layout, resolution_s = 8192, "<IHH", 1e-6
    else:
        start, stamp_layout, resolution_s = 1024, "<IH", 1e-3
    first_stamp = start + header.frame_bytes
    bytes_after_first = path.stat().st_size - first_stamp - struct.calcsize(stamp_layout)
    count = max(bytes_after_first // header.block_bytes + 1, 0)
    listed = header.listed_frames
    if listed:
        count = min(count, listed)
    notes = [cut_short(count, listed)] if count < max(listed, 1) else []

    def read_raw(index: int) -> np.ndarray:
        with reading(path, f"a NorPix file, at frame {index}"):
            data = read_bytes(path, start + index * header.block_bytes, header.frame_bytes)
            pixels = sensors.unpack(data, sample_bits, shape)
        return pixels.take(rgb_order, axis=2) if rgb_order else pixels

    pattern = _BAYER_PATTERNS.get(header.colour_filter)
    is_mosaic = header.image_format in _BAYER_FORMATS
    read = sensors.demosaicing_reader(read_raw, pattern) if is_mosaic else read_raw
    stamp_offsets = first_stamp + header.block_bytes * np.arange(count)
    stamps = _read_stamps(path, stamp_offsets, stamp_layout)
    oldest = _oldest_frame(stamps)
    if oldest:
        notes.append(f"it was recorded in a loop, so it starts at its stored frame {oldest}")
    times = timing.from_stamps(np.roll(stamps, -oldest), header.rate, resolution_s)
    return Frames(path.name, count, read, notes=notes, view=View(first_frame=oldest)).timed(times)


def _oldest_frame(stamps: np.ndarray) -> int:
    """Where a recording that was made in a ring buffer starts, and 0 for any other.

    In a ring buffer the first stored frame follows the last after an ordinary step, which it does
    not where a clock was merely set back.
    """
    oldest = int(stamps.argmin())
    steps = np.diff(np.roll(stamps, -oldest))
    if len(steps) == 0 or steps.min() < 0:
        return 0
    step_across_end = stamps[0] - stamps[-1]
    return oldest if step_across_end < 3 * np.median(steps) + 1e-3 else 0


def _read_stamps(path: Path, offsets: np.ndarray, layout: str) -> np.ndarray:
    """The seconds since the first frame, from stamps in s, ms and perhaps µs at these offsets."""
    rows = []
    with path.open("rb", buffering=0) as file:
        for offset in offsets:
            file.seek(offset)
            rows.append(struct.unpack(layout, file.read(struct.calcsize(layout))))
    parts = np.array(rows) - rows[0]
    return parts @ np.array([1, 1e-3, 1e-6])[: parts.shape[1]]
