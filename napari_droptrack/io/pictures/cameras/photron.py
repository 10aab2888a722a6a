"""Photron recordings: a .cihx or .cih header, beside bare pixels in a .mraw or beside an export.

Read here because pyMRAW's source is marked GPL, and it loads 12-bit movies whole.
"""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from napari_droptrack.io.files import beside, read_bytes, reading
from napari_droptrack.io.pictures import sensors
from napari_droptrack.io.pictures.damage import CUT_SHORT, cut_short
from napari_droptrack.io.pictures.frames import Frames, check_size
from napari_droptrack.io.pictures.timing import Timing
from napari_droptrack.results.pictures.settings import AxisChoice
from napari_droptrack.support.errors import InputError

HEADERS = (".cihx", ".cih")
PIXELS = ".mraw"
_FIELDS = {  # as the XML of a .cihx and the lines of a .cih name them
    "height": ("imageDataInfo/resolution/height", "Image Height"),
    "width": ("imageDataInfo/resolution/width", "Image Width"),
    "bits": ("imageDataInfo/colorInfo/bit", "Color Bit"),
    "colour": ("imageDataInfo/colorInfo/type", "Color Type"),
    "count": ("frameInfo/totalFrame", "Total Frame"),
    "recorded": ("frameInfo/recordedFrame", "Original Total Frame"),
    "skip": ("frameInfo/skipFrame", "Save Step"),
    "rate": ("recordInfo/recordRate", "Record Rate(fps)"),
    "scale": ("plugin/calibration/sizeOfPixel", ""),
}


class _Header:
    def __init__(self, path: Path) -> None:
        self.path = path
        with reading(path, "a Photron header"):
            text = path.read_bytes().decode(errors="replace")
            self._find: Callable[[str], str | None]
            if xml := re.search(r"<cih>.*</cih>", text, re.DOTALL):  # after a binary preamble
                self._find = ElementTree.fromstring(xml[0]).findtext
            else:
                self._find = dict(re.findall(r"^(.+?) *: *(.*)", text, re.MULTILINE)).get
            self._form = 0 if xml else 1
            if not self.text("rate"):
                raise InputError("is not a Photron header")

    def text(self, field: str) -> str:
        return (self._find(_FIELDS[field][self._form]) or "").strip()

    def number(self, field: str, default: float | None = None) -> float:
        if re.fullmatch(r"\d+(\.\d*)?", text := self.text(field)):
            return float(text)
        if text or default is None:
            name = _FIELDS[field][self._form]
            raise InputError(f"{self.path}: the header lacks a number at {name}")
        return default

    @property
    def timing(self) -> Timing:
        rate = self.number("rate")
        skip = max(self.number("skip", 1), 1)
        notes = []
        if (self.number("count") - 1) * skip >= self.number("recorded", np.inf) and skip > 1:
            notes.append(
                f"its frame skip of {skip:g} exceeds its recording, so {rate:g} frames/s is used"
            )
            skip = 1
        elif skip > 1:
            notes.append(f"one frame in {skip:g} was saved, out of {rate:g} frames/s")
        if self.text("scale").rstrip("0.") not in ("", "1"):
            notes.append("the scale that was set in PFV is not read, so give the pixel size")
        return Timing(rate / skip or None, notes=tuple(notes))


def open_photron(path: Path, _: AxisChoice) -> Frames:
    header_path = path if path.suffix.lower() in HEADERS else beside(path, HEADERS)
    if header_path is None:
        raise InputError(f"needs its header, {path.with_suffix('.cihx').name}, beside it")
    header = _Header(header_path)
    if (pixels := beside(path, [PIXELS])) is None:
        raise InputError(f"has no pictures beside it, such as {path.with_suffix(PIXELS).name}")
    height, width, bits, listed = (
        int(header.number(field)) for field in ("height", "width", "bits", "count")
    )
    check_size(height, width)
    if bits not in (8, 10, 12, 16, 24, 30, 36, 48):
        raise InputError(f"has {bits} bits to a pixel, which no Photron camera saves")
    shape = (height, width, 3) if bits > 16 else (height, width)
    size = height * width * bits // 8
    count = min(pixels.stat().st_size // size, listed)
    notes = [cut_short(count, listed)] if count < max(listed, 1) else []

    def stored(index: int) -> np.ndarray:
        with reading(pixels, f"Photron frames, at frame {index}"):
            data = read_bytes(pixels, index * size, size)
            return sensors.unpacked(data, bits // 3 if bits > 16 else bits, shape)

    is_mosaic = bits <= 16 and re.search("bayer|colou?r", header.text("colour").lower())
    pattern = is_mosaic and sensors.likely_pattern(stored(0))

    def read(index: int) -> np.ndarray:
        return sensors.demosaiced(stored(index), pattern) if pattern else stored(index)

    return Frames(path.name, count, read, notes=notes).timed(header.timing)


def with_header(export: Frames, path: Path) -> Frames:
    """A movie that PFV exported takes the rate of the header beside it, if they belong together."""
    try:
        header = _Header(path)
        listed = int(header.number("count"))
        times = header.timing
    except InputError as error:
        return replace(export, notes=[*export.notes, f"the rate is unknown, since {error}"])
    length = len(export) if export.ticks is None else export.ticks[-1] + 1
    if listed != length and not any(note.startswith(CUT_SHORT) for note in export.notes):
        note = f"{path.name} lists {listed} frames and not {len(export)}, so its rate is not used"
        return replace(export, notes=[*export.notes, note])
    notes = (f"the rate is that of {path.name}", *times.notes)
    return export.timed(Timing(times.fps, export.ticks, notes))
