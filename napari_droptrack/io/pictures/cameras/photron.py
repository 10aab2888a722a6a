"""Photron recordings: a .cihx or .cih header, beside raw pixels in a .mraw or an exported movie.

PFV is Photron's software. The library pyMRAW is not used, because its source is marked GPL and it
loads 12-bit movies whole.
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
    """The XML of a .cihx, or the "name : value" lines of a .cih."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with reading(path, "a Photron header"):
            text = path.read_bytes().decode(errors="replace")
            self._find: Callable[[str], str | None]
            if xml := re.search(r"<cih>.*</cih>", text, re.DOTALL):  # after a binary preamble
                self._find = ElementTree.fromstring(xml[0]).findtext
            else:
                self._find = dict(re.findall(r"^(.+?) *: *(.*)", text, re.MULTILINE)).get
            self._names = {
                field: xml_path if xml else line_name
                for field, (xml_path, line_name) in _FIELDS.items()
            }
            if not self.text("rate"):
                raise InputError("is not a Photron header")

    def text(self, field: str) -> str:
        return (self._find(self._names[field]) or "").strip()

    def number(self, field: str, default: float | None = None) -> float:
        """A field's value. Only one that is absent may take the default."""
        text = self.text(field)
        if re.fullmatch(r"\d+(\.\d*)?", text):
            return float(text)
        if text or default is None:
            raise InputError(f"{self.path}: the header lacks a number at {self._names[field]}")
        return default

    @property
    def timing(self) -> Timing:
        """The rate of the saved frames, which is the record rate over the frame skip."""
        rate = self.number("rate")
        skip = max(self.number("skip", 1), 1)
        notes = []
        last_saved_frame = (self.number("count") - 1) * skip
        if last_saved_frame >= self.number("recorded", np.inf) and skip > 1:
            notes.append(
                f"its frame skip of {skip:g} exceeds its recording, so {rate:g} frames/s is used"
            )
            skip = 1
        elif skip > 1:
            notes.append(f"one frame in {skip:g} was saved, out of {rate:g} frames/s")
        has_scale = self.text("scale").rstrip("0.") not in ("", "1")  # neither 0 nor 1
        if has_scale:
            notes.append("the scale that was set in PFV is not read, so give the pixel size")
        return Timing(rate / skip or None, notes=tuple(notes))


def open_photron(path: Path, _: AxisChoice) -> Frames:
    header_path = path if path.suffix.lower() in HEADERS else beside(path, HEADERS)
    if header_path is None:
        raise InputError(f"needs its header, {path.with_suffix('.cihx').name}, beside it")
    header = _Header(header_path)
    pixels = beside(path, [PIXELS])
    if pixels is None:
        raise InputError(f"has no pictures beside it, such as {path.with_suffix(PIXELS).name}")
    height, width, bits, listed = (
        int(header.number(field)) for field in ("height", "width", "bits", "count")
    )
    check_size(height, width)
    if bits not in (8, 10, 12, 16, 24, 30, 36, 48):
        raise InputError(f"has {bits} bits to a pixel, which no Photron camera saves")
    is_rgb = bits > 16
    shape = (height, width, 3) if is_rgb else (height, width)
    frame_bytes = height * width * bits // 8
    count = min(pixels.stat().st_size // frame_bytes, listed)
    notes = [cut_short(count, listed)] if count < max(listed, 1) else []

    def read_raw(index: int) -> np.ndarray:
        with reading(pixels, f"Photron frames, at frame {index}"):
            data = read_bytes(pixels, index * frame_bytes, frame_bytes)
            return sensors.unpack(data, bits // 3 if is_rgb else bits, shape)

    is_mosaic = not is_rgb and re.search("bayer|colou?r", header.text("colour").lower())
    read = sensors.demosaicing_reader(read_raw) if is_mosaic else read_raw
    return Frames(path.name, count, read, notes=notes).timed(header.timing)


def with_header(export: Frames, path: Path) -> Frames:
    """Give an exported movie the rate in a Photron header, if that lists as many frames."""
    try:
        header = _Header(path)
        listed = int(header.number("count"))
        times = header.timing
    except InputError as error:
        return replace(export, notes=[*export.notes, f"the rate is unknown, since {error}"])
    # The header's count includes any frames that the export has dropped.
    length = len(export) if export.ticks is None else export.ticks[-1] + 1
    if listed != length and not any(note.startswith(CUT_SHORT) for note in export.notes):
        note = f"{path.name} lists {listed} frames and not {len(export)}, so its rate is not used"
        return replace(export, notes=[*export.notes, note])
    notes = (f"the rate is that of {path.name}", *times.notes)
    return export.timed(Timing(times.fps, export.ticks, notes))
