"""High-speed camera files, with the rate of the frames that they really hold."""

import re
import threading
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from napari_droptrack.io.files import reading
from napari_droptrack.io.pictures.frames import Frames, as_picture, check_size
from napari_droptrack.outlines.calibration import Calibration
from napari_droptrack.results.settings import AxisChoice
from napari_droptrack.support.errors import InputError, MissingExtra


def open_with_pims(path: Path, _: AxisChoice) -> Frames:
    """Phantom and NorPix. Time stamps outrank the set rate, since saving can skip frames."""
    try:
        import pims
    except ImportError:
        raise MissingExtra("cameras") from None
    is_cine = path.suffix.lower() == ".cine"
    lock = threading.Lock()
    movie = pims.Cine(str(path)) if is_cine else pims.NorpixSeq(str(path))
    check_size(*movie.frame_shape[:2])
    stamp = movie.get_time_to_trigger if is_cine else movie.get_time_float
    fps = float(movie.frame_rate)
    notes = []
    if (duration := stamp(len(movie) - 1) - stamp(0)) > 0:
        stamped = (len(movie) - 1) / duration
        if abs(stamped - fps) > 0.01 * fps:
            notes.append(
                f"the header sets {fps:g} frames/s, but by their time stamps the saved frames run "
                f"at {stamped:.5g} frames/s, which is used"
            )
            fps = stamped

    def read(index: int) -> np.ndarray:
        with lock, reading(path, f"a camera file, at frame {index}"):
            return as_picture(np.asarray(movie[index]))

    return Frames(
        path.name, len(movie), read, Calibration(fps=fps or None), notes=notes, close=movie.close
    )


def open_photron(path: Path, _: AxisChoice) -> Frames:
    """The .cihx holds XML after a binary preamble, and the .mraw the bare pixels.

    Read here because pyMRAW's source is marked GPL, and it loads 12-bit movies whole.
    """
    header_path = path.with_suffix(".cihx")
    pixels = path.with_suffix(".mraw")
    with reading(header_path, "a Photron header"):
        xml = re.search(rb"<cih>.*</cih>", header_path.read_bytes(), re.DOTALL)
        if xml is None:
            raise InputError("is not a Photron header")
        header = ElementTree.fromstring(xml[0].decode(errors="replace"))

    def number(tag: str) -> int:
        if not (text := (header.findtext(tag) or "").strip()).isdecimal():
            raise InputError(f"the header lacks a whole number at {tag}")
        return int(text)

    height, width = (number(f"imageDataInfo/resolution/{side}") for side in ("height", "width"))
    bits = number("imageDataInfo/colorInfo/bit")
    count = number("frameInfo/totalFrame")
    check_size(height, width)
    if bits not in (8, 12, 16):
        raise InputError(f"has {bits}-bit colour; save it as 8, 12 or 16-bit monochrome")
    size = height * width * bits // 8
    with reading(pixels, "Photron frames"):
        if count == 0 or pixels.stat().st_size < count * size:
            raise InputError(f"is too short for the {count} frames that its header lists")

    def read(index: int) -> np.ndarray:
        raw = np.fromfile(pixels, np.uint8, size, offset=index * size)
        if bits == 12:  # two pixels in three bytes, most significant bits first
            a, b, c = raw.reshape(-1, 3).astype(np.uint16).T
            return np.column_stack([a << 4 | b >> 4, (b & 15) << 8 | c]).reshape(height, width)
        return raw.view(f"<u{bits // 8}").reshape(height, width)

    rate = number("recordInfo/recordRate")
    skip = max(number("frameInfo/skipFrame"), 1)
    notes = []
    if skip > 1:
        possible = (count - 1) * skip < number("frameInfo/recordedFrame")
        notes.append(
            f"one frame in {skip} was saved, out of {rate} frames/s"
            if possible
            else f"its frame skip of {skip} exceeds its recording, so {rate} frames/s is used"
        )
        skip = skip if possible else 1
    return Frames(path.name, count, read, Calibration(fps=rate / skip or None), notes=notes)
