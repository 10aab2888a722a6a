"""Files that end before they should, as after a broken copy or a full card."""

import os
from pathlib import Path
from typing import BinaryIO, Literal

from napari_droptrack.support.errors import InputError

CUT_SHORT = "the file is cut short"
_MATROSKA_SEGMENT = bytes.fromhex("18538067")


def cut_short(whole: int, listed: int | None = None) -> str:
    """The note on a movie that is analysed as far as it goes. What is no movie any more is not."""
    if listed is not None and listed > whole:
        missing = f"{listed - whole} of its {listed} frames are missing"
    else:
        missing = f"an unknown number of frames is missing after the first {whole}"
    if whole < 2:
        raise InputError(f"is cut short: {missing}")
    return f"{CUT_SHORT}: {missing}"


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
        return start.startswith(b"GIF8") and _gif_end(file) > size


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
    head = b""
    while end < size:
        file.seek(end)
        head = file.read(16)
        length = int.from_bytes(head[8:] if head[:4] == b"\0\0\0\1" else head[:4])
        if length < 8:  # it runs to the end
            return size
        end += length
    return end if head[4:8] in (b"mdat", b"moov", b"moof") else size  # or else a maker's trailer


def _segment_end(start: bytes) -> int:
    """EBML marks a number's width with its first set bit. All ones is a stream of no length."""
    at = start.index(_MATROSKA_SEGMENT) + 4
    width = 9 - start[at].bit_length()
    unknown = 2 ** (7 * width) - 1
    length = int.from_bytes(start[at : at + width]) & unknown
    return 0 if length == unknown else at + width + length


def _gif_end(file: BinaryIO) -> int:
    """Extensions and pictures are each a short head and a chain of blocks."""

    def palette(flags: bytes) -> int:
        return (flags >= b"\x80") * 3 * 2 ** (sum(flags) % 8 + 1)

    file.seek(10)
    file.seek(2 + palette(file.read(1)), os.SEEK_CUR)
    while (kind := file.read(1)) in (b"!", b","):
        file.seek(1 + (palette(file.read(9)[8:]) if kind == b"," else 0), os.SEEK_CUR)
        while (length := file.read(1)) != b"\0":
            if not length:
                return file.tell() + 1
            file.seek(length[0], os.SEEK_CUR)
    return file.tell()


def tiff_ends_early(path: Path) -> bool:
    """Whether the chain of a TIFF's pages leads past its end."""
    with path.open("rb") as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(0)
        order: Literal["little", "big"] = "little" if file.read(2) == b"II" else "big"
        if (version := int.from_bytes(file.read(2), order)) not in (42, 43):
            return False
        pointer, counter, entry = (4, 2, 12) if version == 42 else (8, 8, 20)
        at = pointer
        seen = set()
        while at + pointer <= size and at not in seen:
            seen.add(file.seek(at))
            if (page := int.from_bytes(file.read(pointer), order)) == 0:
                return False
            file.seek(min(page, size))
            at = page + counter + entry * int.from_bytes(file.read(counter), order)
        return at not in seen
