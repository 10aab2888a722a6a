"""NorPix .seq files: a header, and blocks of one size that each hold a frame and its time."""

import struct
from pathlib import Path

import numpy as np

from napari_droptrack.io.files import read_bytes, reading
from napari_droptrack.io.pictures import sensors, timing
from napari_droptrack.io.pictures.damage import cut_short
from napari_droptrack.io.pictures.frames import Frames, check_size
from napari_droptrack.io.pictures.views import View
from napari_droptrack.results.pictures.settings import AxisChoice
from napari_droptrack.support.errors import InputError

_HEADER = struct.Struct("<28xi516x3I4x3I4xId16xi8xI")
_GREY = (100, 112)  # image formats; the second has its bits at the top of each value
_MOSAIC = (101, 113)
_COLOURS = {200: [2, 1, 0], 400: [0, 1, 2], 500: [2, 1, 0]}  # where red, green and blue lie
_PATTERNS = {1: "gbrg", 2: "grbg", 3: "bggr", 4: "rggb"}


def open_seq(path: Path, _: AxisChoice) -> Frames:
    header = read_bytes(path, 0, _HEADER.size)
    if not header.startswith(b"\xed\xfe\0\0"):
        raise InputError("is not a NorPix file")
    if len(header) < _HEADER.size:
        raise InputError("is cut short: it ends before its first frame")
    version, width, height, bits, size, kind, listed, block, rate, filter_code, compression = (
        _HEADER.unpack(header)
    )
    check_size(height, width)
    if compression or kind not in (*_GREY, *_MOSAIC, *_COLOURS):
        held = "is compressed" if compression else f"has image format {kind}"
        raise InputError(f"{held}; export it from StreamPix uncompressed, as grey, Bayer or RGB")
    samples = (4 if kind == 500 else 3,) if kind in _COLOURS else ()
    sample_bits = bits // samples[0] if samples else bits
    # StreamPix 6 moved the first frame, and added microseconds to the stamps.
    start, stamp = (8192, "<IHH") if version >= 5 else (1024, "<IH")
    room = path.stat().st_size - start - size - struct.calcsize(stamp)
    count = min(max(room // block + 1, 0), listed or np.iinfo(int).max)
    notes = [cut_short(count, listed)] if count < max(listed, 1) else []

    def stored(index: int) -> np.ndarray:
        with reading(path, f"a NorPix file, at frame {index}"):
            data = read_bytes(path, start + index * block, size)
            return sensors.unpacked(data, sample_bits, (height, width, *samples))

    pattern = kind in _MOSAIC and (_PATTERNS.get(filter_code) or sensors.likely_pattern(stored(0)))

    def read(index: int) -> np.ndarray:
        if pattern:
            return sensors.demosaiced(stored(index), pattern)
        return stored(index).take(_COLOURS[kind], axis=2) if samples else stored(index)

    stamps = _stamps(path, start + size + block * np.arange(count), stamp)
    if oldest := _oldest(stamps):
        notes.append(f"it was recorded in a loop, so it starts at its stored frame {oldest}")
    times = timing.from_stamps(np.roll(stamps, -oldest), rate, 1e-6 if version >= 5 else 1e-3)
    return Frames(path.name, count, read, notes=notes, view=View(first_frame=oldest)).timed(times)


def _oldest(stamps: np.ndarray) -> int:
    """In a loop, the last stored frame leads on to the first like any other."""
    steps = np.diff(np.roll(stamps, -stamps.argmin()))
    is_loop = (
        len(steps) and steps.min() >= 0 and stamps[0] - stamps[-1] < 3 * np.median(steps) + 1e-3
    )
    return int(stamps.argmin()) if is_loop else 0


def _stamps(path: Path, places: np.ndarray, layout: str) -> np.ndarray:
    """Seconds since the first frame, from whole seconds, milliseconds and perhaps microseconds."""
    rows = []
    with path.open("rb", buffering=0) as file:
        for place in places:
            file.seek(place)
            rows.append(struct.unpack(layout, file.read(struct.calcsize(layout))))
    parts = np.array(rows) - rows[0]
    return parts @ np.array([1, 1e-3, 1e-6])[: parts.shape[1]]
