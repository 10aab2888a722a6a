"""Files that end before they should, as after a broken copy or a full card."""

import os
from pathlib import Path
from typing import BinaryIO

from napari_droptrack.support.errors import InputError

_MATROSKA_SEGMENT = bytes.fromhex("18538067")


def cut_short(whole: int, listed: int | None = None) -> str:
    """The note on a movie that is analysed as far as it goes. What is no movie any more is not."""
    if listed is not None and listed > whole:
        missing = f"{listed - whole} of its {listed} frames are missing"
    else:
        missing = f"an unknown number of frames is missing after the first {whole}"
    if whole < 2:
        raise InputError(f"is cut short: {missing}")
    return f"the file is cut short: {missing}"


def ends_early(path: Path) -> bool:
    """Whether a container is shorter than it says itself. FFmpeg reads on to the end in silence."""
    with path.open("rb") as file:
        start = file.read(256)
        size = file.seek(0, os.SEEK_END)
        if start.startswith(b"RIFF"):
            return _riff_end(file, size) > size
        if start[4:8] in (b"ftyp", b"moov", b"mdat", b"wide", b"free"):
            return _boxes_end(file, size) > size
        if start.startswith(bytes.fromhex("1a45dfa3")) and _MATROSKA_SEGMENT in start:
            return _segment_end(start) > size
        file.seek(max(size - 4096, 0))
        if start.startswith(b"\x89PNG"):
            return b"IEND" not in file.read()
        return start.startswith(b"GIF8") and b"\0;" not in file.read().rstrip(b"\0")[-16:]


def _riff_end(file: BinaryIO, size: int) -> int:
    """An AVI past a gigabyte is several RIFF chunks. A stream's has no length."""
    end = 0
    while end < size and file.seek(end) == end and file.read(4) == b"RIFF":
        length = int.from_bytes(file.read(4), "little")
        if length == 2**32 - 1:
            return size
        end += 8 + length
    return end


def _boxes_end(file: BinaryIO, size: int) -> int:
    end = 0
    while end < size:
        file.seek(end)
        head = file.read(16)
        length = int.from_bytes(head[8:] if head[:4] == b"\0\0\0\1" else head[:4])
        if length < 8 or not head[4:8].isalnum():  # it runs to the end, or is a maker's trailer
            return size
        end += length
    return end


def _segment_end(start: bytes) -> int:
    """EBML marks a number's width with its first set bit. All ones is a stream of no length."""
    at = start.index(_MATROSKA_SEGMENT) + 4
    width = 9 - start[at].bit_length()
    unknown = 2 ** (7 * width) - 1
    length = int.from_bytes(start[at : at + width]) & unknown
    return 0 if length == unknown else at + width + length
