"""The pixel sizes and times that a TIFF's ImageJ or OME metadata state."""

import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import tifffile

from napari_droptrack.io.pictures import timing
from napari_droptrack.io.pictures.tiff.stack import Stack
from napari_droptrack.outlines.calibration import NO_UNIT, Calibration, unit_size

_SCREEN_DPI = (72, 96)


class TiffMetadata:
    """The calibration that a TIFF states.

    The resolution of a plain TIFF is a printing size, so it gives only the pixels' shape.
    """

    def __init__(self, stack: Stack) -> None:
        self.sizes: dict[str, float] = {}  # steps along Z, Y, X in µm, and T in s
        self.aspect = 1.0  # a pixel's height over its width, for a file that states no unit
        self.planes: list[dict[str, str]] = []  # the attributes of each OME <Plane> with a DeltaT
        self.notes: list[str] = []
        imagej = stack.tiff.imagej_metadata or {}
        if stack.tiff.ome_metadata:
            self._read_ome(stack)
        elif "XResolution" in stack.page.tags and all(stack.page.resolution):
            x_resolution, y_resolution = stack.page.resolution
            self.aspect = x_resolution / y_resolution
            self._read_imagej(imagej, x_resolution, y_resolution)
        self._record_step("T", imagej.get("finterval"), imagej.get("tunit", "s"))

    def _record_step(self, axis: str, value: object, unit: object) -> None:
        """Record the step along an axis, or a note if its unit is unknown."""
        # ImageJ writes µ as the six characters \u00B5.
        unit = re.sub(r"\\u([0-9A-Fa-f]{4})", lambda code: chr(int(code[1], 16)), str(unit))
        number = _to_float(value)
        if not 0 < number < np.inf or unit.casefold() in NO_UNIT:
            return
        if size := unit_size(unit, "s" if axis == "T" else "um"):
            self.sizes.setdefault(axis, number * size)
            return
        lost = "rate" if axis == "T" else "pixel size"
        note = f"its unit {unit!r} is unknown, so its {lost} is not used"
        if note not in self.notes:
            self.notes.append(note)

    def _read_imagej(
        self, given: dict[str, object], x_resolution: float, y_resolution: float
    ) -> None:
        """Record the lengths, from ImageJ's description and the pixels per unit of length."""
        unit = given.get("unit", "")
        if unit == "inch" and round(x_resolution) in _SCREEN_DPI:
            self.notes.append(
                f"its {x_resolution:.0f} pixels to the inch are a screen's, and not used"
            )
            return
        self._record_step("X", 1 / x_resolution, unit)
        self._record_step("Y", 1 / y_resolution, given.get("yunit", unit))
        depth = given.get("spacing", 1)  # ImageJ omits a 1
        self._record_step("Z", depth, given.get("zunit", unit))
        if "yunit" in given:  # with two units, the resolutions' ratio is not the pixel's shape
            self.aspect = 1.0

    def _read_ome(self, stack: Stack) -> None:
        pixels = _ome_pixels_element(stack.tiff)
        if pixels is None:
            return
        for axis in "ZYX":
            name = f"PhysicalSize{axis}"
            self._record_step(axis, pixels.get(name), pixels.get(f"{name}Unit", "um"))
        if "PhysicalSizeY" not in pixels.attrib and "X" in self.sizes:
            self.sizes["Y"] = self.sizes["X"]
        self._record_step("T", pixels.get("TimeIncrement"), pixels.get("TimeIncrementUnit", "s"))
        self.planes = [plane.attrib for plane in pixels.iterfind("{*}Plane[@DeltaT]")]

    @property
    def calibration(self) -> Calibration:
        if {"Y", "X"} <= set(self.sizes):
            return Calibration.of_pixel(self.sizes["Y"], self.sizes["X"])
        return Calibration(aspect=self.aspect)

    @property
    def slices_are_times(self) -> bool:
        """Whether the slices of an ImageJ stack are likely to be the frames of a movie.

        ImageJ calls the pictures of any plain stack slices, and its Set Scale then gives them a
        depth equal to the pixel's width.
        """
        depth, width = self.sizes.get("Z"), self.sizes.get("X")
        return "T" in self.sizes or bool(depth and width and abs(depth / width - 1) < 1e-3)

    def timing(self, frames: np.ndarray, channel: int = 0, plane: int = 0) -> timing.Timing:
        """The timing of these frames. OME's time of each plane outranks the stated interval."""
        rate = 1 / self.sizes["T"] if "T" in self.sizes else None
        times = self._plane_times(channel, plane)
        stamps = np.array([times.get(frame, np.nan) for frame in frames.tolist()])
        if np.isnan(stamps).any() or np.ptp(stamps) == 0:
            since_first = frames - float(frames[0])
            has_gaps = since_first[-1] >= len(frames)
            return timing.Timing(rate, since_first if has_gaps else None)
        are_whole_ms = np.allclose(stamps * 1000, (stamps * 1000).round(), rtol=0, atol=1e-4)
        # Stamps in whole milliseconds have probably been rounded, unless a camera ran at 1000 Hz.
        is_1000_fps = not rate and np.isclose(np.diff(stamps).min(), 1e-3)
        resolution = 1e-3 if are_whole_ms and not is_1000_fps else 0
        return timing.from_stamps(stamps, rate, resolution)

    def _plane_times(self, channel: int, plane: int) -> dict[int, float]:
        """The time in seconds of each frame of a channel and a Z plane, by the frame's index."""
        units = {attributes.get("DeltaTUnit", "s") for attributes in self.planes}
        seconds_per = {unit: unit_size(unit, "s") or np.nan for unit in units}
        times = {}
        for attributes in self.planes:
            if (int(attributes.get("TheC", 0)), int(attributes.get("TheZ", 0))) == (channel, plane):
                frame = int(attributes.get("TheT", 0))
                unit = attributes.get("DeltaTUnit", "s")
                times[frame] = _to_float(attributes["DeltaT"]) * seconds_per[unit]
        return times


def _to_float(value: object) -> float:
    """The value as a float, or NaN if it is no number."""
    is_number = re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", str(value))
    return float(str(value)) if is_number else np.nan


def _ome_pixels_element(tiff: tifffile.TiffFile) -> ElementTree.Element | None:
    """The <Pixels> element of this file's image. Its XML may list all images of an acquisition."""
    root = ElementTree.fromstring(tiff.ome_metadata or "<OME/>")
    elements = root.findall(".//{*}Pixels")

    def names_this_file(pixels: ElementTree.Element) -> bool:
        return any(
            tiff.filename == file.get("FileName") or root.get("UUID", "") == file.text
            for file in pixels.iterfind("{*}TiffData/{*}UUID")
        )

    return next(filter(names_this_file, elements), elements[0] if elements else None)


def files_of(path: Path) -> list[Path]:
    """All the files of an OME recording."""
    if ".ome." not in path.name.lower():
        return [path]
    with tifffile.TiffFile(path) as tiff:
        pixels = _ome_pixels_element(tiff)
    files = () if pixels is None else pixels.iterfind("{*}TiffData/{*}UUID[@FileName]")
    names = dict.fromkeys(file.attrib["FileName"] for file in files)
    return [path.parent / name for name in names] if path.name in names else [path]
