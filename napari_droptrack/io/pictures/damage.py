"""Detect files that end before they should, as after a broken copy or a full card."""

import os
from pathlib import Path
from typing import BinaryIO, Literal

from napari_droptrack.support.errors import InputError

CUT_SHORT = "the file is cut short"
_MATROSKA_MAGIC = bytes.fromhex("1a45dfa3")
_MATROSKA_SEGMENT = bytes.fromhex("18538067")
_CLASSIC_TIFF, _BIGTIFF = 42, 43  # the version numbers in a TIFF's header


def cut_short(whole: int, listed: int | None = None) -> str:
    """Return the note on a truncated movie that has `whole` frames left of the `listed` ones.

    Raises:
        InputError: If fewer than two frames are left.
    """
    if listed is not None and listed > whole:
        missing = f"{listed - whole} of its {listed} frames are missing"
    else:
        missing = f"an unknown number of frames is missing after the first {whole}"
    if whole < 2:
        raise InputError(f"is cut short: {missing}")
    return f"{CUT_SHORT}: {missing}"


def ends_early(path: Path) -> bool:
    """Whether a video or PNG is shorter than its headers say, which FFmpeg does not report."""
    with path.open("rb") as file:
        start = file.read(256)
        size = file.seek(0, os.SEEK_END)
        if start.startswith(b"RIFF"):
            return _avi_end(file, size) > size
        if start[4:8] in (b"ftyp", b"moov", b"mdat", b"wide", b"free"):
            return _mp4_end(file, size) > size
        if start.startswith(_MATROSKA_MAGIC) and _MATROSKA_SEGMENT in start:
            return _matroska_end(start) > size
        file.seek(max(size - 4096, 0))
        if start.startswith(b"\x89PNG"):
            return b"IEND" not in file.read()
        return start.startswith(b"GIF8") and _gif_end(file) > size


def _avi_end(file: BinaryIO, size: int) -> int:
    """Where an AVI says that it ends. One of over a gigabyte is a chain of RIFF chunks."""
    end = 0
    while end < size:
        file.seek(end)
        if file.read(4) != b"RIFF":
            break
        length = int.from_bytes(file.read(4), "little")
        if length == 2**32 - 1:  # it was written as a stream, and states no length
            return size
        end += 8 + length
    return end


def _mp4_end(file: BinaryIO, size: int) -> int:
    """Where an MP4 or MOV says that it ends, from the lengths of its top-level boxes."""
    end = 0
    box_type = b""
    while end < size:
        file.seek(end)
        header = file.read(16)
        box_type = header[4:8]
        has_64_bit_length = header[:4] == b"\0\0\0\1"
        length = int.from_bytes(header[8:] if has_64_bit_length else header[:4])
        if length < 8:  # the box runs to the end of the file
            return size
        end += length
    # Some cameras append data that is no box, and whose "length" means nothing.
    return end if box_type in (b"mdat", b"moov", b"moof") else size


def _matroska_end(start: bytes) -> int:
    """Where a Matroska file says that it ends, or 0 for a stream that states no length."""
    position = start.index(_MATROSKA_SEGMENT) + 4
    # The first set bit of an EBML number gives its width in bytes. All ones stands for unknown.
    width = 9 - start[position].bit_length()
    all_ones = 2 ** (7 * width) - 1
    length = int.from_bytes(start[position : position + width]) & all_ones
    return 0 if length == all_ones else position + width + length


def _gif_end(file: BinaryIO) -> int:
    """Where a GIF's blocks end, which is past the file's end if their chain breaks off."""
    extension, picture = b"!", b","
    file.seek(10)
    flags = file.read(1)
    file.seek(2 + _gif_palette_bytes(flags), os.SEEK_CUR)
    while (kind := file.read(1)) in (extension, picture):
        if kind == picture:
            flags = file.read(9)[8:]
            file.seek(_gif_palette_bytes(flags), os.SEEK_CUR)
        file.seek(1, os.SEEK_CUR)  # past an extension's label, or a picture's LZW code size
        while (length := file.read(1)) != b"\0":
            if not length:
                return file.tell() + 1
            file.seek(length[0], os.SEEK_CUR)
    return file.tell()


def _gif_palette_bytes(flags: bytes) -> int:
    """The size of the palette that a byte of flags announces. The byte is missing in a cut file."""
    if not flags or not flags[0] & 0x80:
        return 0
    return 3 * 2 ** ((flags[0] & 0x07) + 1)


def tiff_ends_early(path: Path) -> bool:
    """Whether the chain of a TIFF's page directories (IFDs) leads past the end of the file."""
    with path.open("rb") as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(0)
        order: Literal["little", "big"] = "little" if file.read(2) == b"II" else "big"
        version = int.from_bytes(file.read(2), order)
        if version not in (_CLASSIC_TIFF, _BIGTIFF):
            return False
        offset_bytes, count_bytes, tag_bytes = (8, 8, 20) if version == _BIGTIFF else (4, 2, 12)
        link = offset_bytes  # the place that holds the offset of the next directory
        visited = set()
        while link + offset_bytes <= size:
            if link in visited:
                return False
            visited.add(link)
            file.seek(link)
            directory = int.from_bytes(file.read(offset_bytes), order)
            if directory == 0:
                return False
            file.seek(min(directory, size))
            tags = int.from_bytes(file.read(count_bytes), order)
            link = directory + count_bytes + tags * tag_bytes
        return True
