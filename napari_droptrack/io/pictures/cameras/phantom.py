"""Phantom .cine files.

FFmpeg reads them too, but not their time stamps, mirroring, rotation or 12-bit packing, and it
leaves packed 10-bit values on their curve.
"""

import struct
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from napari_droptrack.io.files import read_bytes, reading
from napari_droptrack.io.pictures import sensors, timing
from napari_droptrack.io.pictures.damage import cut_short
from napari_droptrack.io.pictures.frames import Frames, check_size
from napari_droptrack.io.pictures.views import View
from napari_droptrack.results.pictures.settings import AxisChoice
from napari_droptrack.support.errors import InputError

_JPEG = 1
_MOSAIC = 2
_PACKED_BITS = {256: 10, 1024: 12}  # by the bitmap's compression
_PATTERNS = {3: "gbrg", 4: "rggb", 5: "grbg", 6: "bggr"}
_TIME_BLOCK = 1002


class _Setup(NamedTuple):
    length: int
    flip_x: int
    flip_y: int
    rate: int
    colour_filter: int
    rotation: int  # degrees anticlockwise
    decimation: int

    @classmethod
    def read(cls, file: BinaryIO, start: int) -> "_Setup":
        """Older software wrote fewer fields."""
        (length,) = _numbers(file, start + 142, "H")
        file.seek(start)
        data = file.read(length).ljust(1560, b"\0")
        places = (756, 760, 768, 808, 884, 1556)
        return cls(length, *(struct.unpack_from("<i", data, at)[0] for at in places))


def open_cine(path: Path, _: AxisChoice) -> Frames:
    with path.open("rb") as file:
        if file.read(2) != b"CI":
            raise InputError("is not a Phantom file")
        compression, listed, bitmap_at, setup_at, offsets_at = _numbers(file, 4, "H14x4I")
        if compression == _JPEG:
            raise InputError("is compressed; save it from PCC as a raw cine")
        width, height, bits, packing = _numbers(file, bitmap_at + 4, "2i2xHI")
        check_size(height, width)
        setup = _Setup.read(file, setup_at)
        stamps = _stamps(file, setup_at + setup.length, offsets_at)
        offsets = _numbers(file, offsets_at, f"{listed}Q")
    samples = (3,) if bits in (24, 48) else ()
    sample_bits = _PACKED_BITS.get(packing, bits // 3 if samples else bits)
    size = height * width * (bits if samples else sample_bits) // 8
    count = int(np.count_nonzero(np.array(offsets) + 8 + size <= path.stat().st_size))
    notes = [cut_short(count, listed)] if count < listed else []

    def stored(index: int) -> np.ndarray:
        with reading(path, f"a Phantom file, at frame {index}"):
            at = offsets[index] + int.from_bytes(read_bytes(path, offsets[index], 4), "little")
            data = read_bytes(path, at, int.from_bytes(read_bytes(path, at - 4, 4), "little"))
            # Some software packs the pixels and does not say so.
            own_bits = sample_bits if len(data) >= size else len(data) * 8 // (height * width)
            pixels = sensors.unpacked(data, own_bits, (height, width, *samples))
        if own_bits in _PACKED_BITS.values():
            return _LINEAR[pixels] if own_bits == 10 else pixels
        return np.ascontiguousarray(pixels[::-1, :, ::-1] if samples else pixels[::-1])  # a bitmap

    read = stored
    if compression == _MOSAIC:
        pattern = _PATTERNS.get(setup.colour_filter & 0xFF) or sensors.likely_pattern(stored(0))
        read = lambda index: sensors.demosaiced(stored(index), pattern)  # noqa: E731
    if len(stamps) >= count:
        times = timing.from_stamps(stamps[:count], setup.rate, 1e-6)
    else:
        times = timing.Timing(setup.rate / max(setup.decimation, 1) or None)
    view = View(flip_y=bool(setup.flip_y), flip_x=bool(setup.flip_x)).turned(setup.rotation // 90)
    return Frames(path.name, count, read, notes=notes, view=view).timed(times)


def _numbers(file: BinaryIO, at: int, layout: str) -> tuple[int, ...]:
    size = struct.calcsize(f"<{layout}")
    if file.seek(0, 2) < at + size:
        raise InputError("is cut short: it ends before its first frame")
    file.seek(at)
    return struct.unpack(f"<{layout}", file.read(size))


def _stamps(file: BinaryIO, at: int, end: int) -> np.ndarray:
    """Seconds since the first frame, from among the tagged blocks."""
    while at + 8 < end:
        size, kind = _numbers(file, at, "IH")
        if kind == _TIME_BLOCK:
            stamps = _numbers(file, at + 8, f"{size // 8 - 1}Q")
            return np.array([(stamp - stamps[0]) / 2**32 for stamp in stamps])
        at += max(size, 8)
    return np.empty(0)


def _linear_values() -> np.ndarray:
    """Packed 10-bit codes are 12-bit values on the curve of Rec. 709, from black at 64 to white.

    This is within 3 of the maker's look-up table.
    """
    level = (np.arange(1024) - 64) / (1014 - 64)
    light = np.where(level < 0.081, level / 4.5, ((level + 0.099) / 1.099) ** (1 / 0.45))
    return np.where(level > 1, 4095, np.ceil(64 + light * (4064 - 64))).astype(np.uint16)


_LINEAR = _linear_values()
