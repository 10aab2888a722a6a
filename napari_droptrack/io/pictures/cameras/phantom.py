"""Phantom .cine files.

FFmpeg reads them too, but not their time stamps, mirroring, rotation or 12-bit packing, and it
does not undo the gamma curve of packed 10-bit values.
"""

import os
import struct
from pathlib import Path
from typing import BinaryIO

import numpy as np

from napari_droptrack.io.files import read_bytes, reading
from napari_droptrack.io.pictures import sensors, timing
from napari_droptrack.io.pictures.damage import cut_short
from napari_droptrack.io.pictures.frames import Frames, check_size
from napari_droptrack.io.pictures.views import View
from napari_droptrack.results.pictures.settings import AxisChoice
from napari_droptrack.support.errors import InputError

_JPEG_COMPRESSION = 1
_RAW_BAYER_COMPRESSION = 2
_PACKED_BITS = {256: 10, 1024: 12}  # by the compression field of the bitmap header
_BAYER_PATTERNS = {3: "gbrg", 4: "rggb", 5: "grbg", 6: "bggr"}
_TIME_BLOCK_TYPE = 1002
# The offsets of the 32-bit fields that we need in the camera's SETUP structure.
_SETUP_OFFSETS = {
    "flip_x": 756,
    "flip_y": 760,
    "rate": 768,
    "colour_filter": 808,
    "rotation": 884,  # degrees anticlockwise
    "decimation": 1556,
}


def open_cine(path: Path, _: AxisChoice) -> Frames:
    with path.open("rb") as file:
        if file.read(2) != b"CI":
            raise InputError("is not a Phantom file")
        compression, listed, bitmap_at, setup_at, offsets_at = _read_numbers(file, 4, "H14x4I")
        if compression == _JPEG_COMPRESSION:
            raise InputError("is compressed; save it from PCC as a raw cine")
        width, height, bits, packing = _read_numbers(file, bitmap_at + 4, "2i2xHI")
        check_size(height, width)
        (setup_bytes,) = _read_numbers(file, setup_at + 142, "H")  # SETUP's Length field
        setup = _read_setup(file, setup_at, setup_bytes)
        stamps = _read_stamps(file, setup_at + setup_bytes, offsets_at)
        offsets = _read_numbers(file, offsets_at, f"{listed}Q")
    is_bgr = bits in (24, 48)
    shape = (height, width, 3) if is_bgr else (height, width)
    sample_bits = _PACKED_BITS.get(packing, bits // 3 if is_bgr else bits)
    frame_bytes = height * width * (bits if is_bgr else sample_bits) // 8
    frame_ends = np.array(offsets) + 8 + frame_bytes  # at least 8 bytes precede the pixels
    count = int(np.count_nonzero(frame_ends <= path.stat().st_size))
    notes = [cut_short(count, listed)] if count < listed else []

    def read_raw(index: int) -> np.ndarray:
        with reading(path, f"a Phantom file, at frame {index}"):
            data = _frame_data(path, offsets[index])
            stored_bits = sample_bits
            if len(data) < frame_bytes:  # some software packs the pixels and does not say so
                stored_bits = len(data) * 8 // (height * width)
            pixels = sensors.unpack(data, stored_bits, shape)
        if stored_bits == 10:
            return _LINEAR_VALUE_OF_CODE[pixels]
        if stored_bits == 12:
            return pixels
        # Frames that are not packed are Windows bitmaps, which are stored bottom up and as BGR.
        return np.ascontiguousarray(pixels[::-1, :, ::-1] if is_bgr else pixels[::-1])

    pattern = _BAYER_PATTERNS.get(setup["colour_filter"] & 0xFF)
    is_mosaic = compression == _RAW_BAYER_COMPRESSION
    read = sensors.demosaicing_reader(read_raw, pattern) if is_mosaic else read_raw
    if len(stamps) >= count:
        times = timing.from_stamps(stamps[:count], setup["rate"], resolution=1e-6)
    else:
        times = timing.Timing(setup["rate"] / max(setup["decimation"], 1) or None)
    flipped = View(flip_y=bool(setup["flip_y"]), flip_x=bool(setup["flip_x"]))
    view = flipped.turned(setup["rotation"] // 90)
    return Frames(path.name, count, read, notes=notes, view=view).timed(times)


def _read_setup(file: BinaryIO, start: int, length: int) -> dict[str, int]:
    file.seek(start)
    data = file.read(length).ljust(1560, b"\0")  # older software wrote fewer fields
    return {name: struct.unpack_from("<i", data, at)[0] for name, at in _SETUP_OFFSETS.items()}


def _frame_data(path: Path, offset: int) -> bytes:
    """A frame's pixel bytes. A block before them starts with its own size, and ends with theirs."""
    start = offset + int.from_bytes(read_bytes(path, offset, 4), "little")
    length = int.from_bytes(read_bytes(path, start - 4, 4), "little")
    return read_bytes(path, start, length)


def _read_numbers(file: BinaryIO, at: int, layout: str) -> tuple[int, ...]:
    """The little-endian numbers of a `struct` layout, at an offset in the file's headers."""
    size = struct.calcsize(f"<{layout}")
    if file.seek(0, os.SEEK_END) < at + size:
        raise InputError("is cut short: it ends before its first frame")
    file.seek(at)
    return struct.unpack(f"<{layout}", file.read(size))


def _read_stamps(file: BinaryIO, at: int, end: int) -> np.ndarray:
    """The seconds since the first frame, from the tagged blocks between two offsets, if any."""
    while at + 8 < end:
        size, kind = _read_numbers(file, at, "IH")
        if kind == _TIME_BLOCK_TYPE:
            stamps = _read_numbers(file, at + 8, f"{size // 8 - 1}Q")
            # A stamp is a fixed-point number of seconds, with 32 bits of fraction.
            return np.array([(stamp - stamps[0]) / 2**32 for stamp in stamps])
        at += max(size, 8)
    return np.empty(0)


def _linear_values() -> np.ndarray:
    """The linear 12-bit value of each packed 10-bit code, by the inverse Rec. 709 gamma curve.

    Black is at 64. The result is within 3 of the maker's look-up table.
    """
    level = (np.arange(1024) - 64) / (1014 - 64)
    light = np.where(level < 0.081, level / 4.5, ((level + 0.099) / 1.099) ** (1 / 0.45))
    return np.where(level > 1, 4095, np.ceil(64 + light * (4064 - 64))).astype(np.uint16)


_LINEAR_VALUE_OF_CODE = _linear_values()
