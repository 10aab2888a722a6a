"""What ImageJ and OME state of sizes and times."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import tifffile

from napari_droptrack.io.pictures import timing
from napari_droptrack.io.pictures.tiff.stack import Stack
from napari_droptrack.outlines.calibration import NO_UNIT, Calibration, unit_size

_SCREEN_DPI = (72, 96)


@dataclass
class Stated:
    sizes: dict[str, float] = field(default_factory=dict)  # in µm by axis, and T in s
    aspect: float = 1.0  # where there is no unit
    planes: list[dict[str, str]] = field(default_factory=list)  # OME's, with their times
    notes: list[str] = field(default_factory=list)

    @classmethod
    def by(cls, stack: Stack) -> "Stated":
        """A plain TIFF's resolution is a printing size, and gives only the pixel's shape."""
        stated = cls()
        if stack.tiff.ome_metadata:
            stated._read_ome(stack)
        elif "XResolution" in stack.page.tags and all(density := stack.page.resolution):
            stated.aspect = density[0] / density[1]
            stated._read_imagej_lengths(stack.tiff.imagej_metadata or {}, *density)
        if imagej := stack.tiff.imagej_metadata:
            stated._add("T", imagej.get("finterval"), imagej.get("tunit", "s"))
        return stated

    def _add(self, axis: str, value: object, unit: object) -> None:
        unit = re.sub(r"\\u([0-9A-Fa-f]{4})", lambda code: chr(int(code[1], 16)), str(unit))
        if not 0 < (number := _number(value)) < np.inf or unit.casefold() in NO_UNIT:
            return
        if size := unit_size(unit, "s" if axis == "T" else "um"):
            self.sizes.setdefault(axis, number * size)
            return
        lost = "rate" if axis == "T" else "pixel size"
        if (note := f"its unit {unit!r} is unknown, so its {lost} is not used") not in self.notes:
            self.notes.append(note)

    def _read_imagej_lengths(self, given: dict[str, object], across: float, down: float) -> None:
        unit = given.get("unit", "")
        if unit == "inch" and round(across) in _SCREEN_DPI:
            self.notes.append(f"its {across:.0f} pixels to the inch are a screen's, and not used")
            return
        self._add("X", 1 / across, unit)
        self._add("Y", 1 / down, given.get("yunit", unit))
        self._add("Z", given.get("spacing", 1), given.get("zunit", unit))  # it leaves out a 1
        if "yunit" in given:
            self.aspect = 1.0

    def _read_ome(self, stack: Stack) -> None:
        if (pixels := _own_pixels(stack.tiff)) is None:
            return
        for axis in "ZYX":
            name = f"PhysicalSize{axis}"
            self._add(axis, pixels.get(name), pixels.get(f"{name}Unit", "um"))
        if "PhysicalSizeY" not in pixels.attrib and "X" in self.sizes:
            self.sizes["Y"] = self.sizes["X"]
        self._add("T", pixels.get("TimeIncrement"), pixels.get("TimeIncrementUnit", "s"))
        self.planes = [plane.attrib for plane in pixels.iterfind("{*}Plane[@DeltaT]")]

    @property
    def calibration(self) -> Calibration:
        if {"Y", "X"} <= set(self.sizes):
            return Calibration.of_pixel(self.sizes["Y"], self.sizes["X"])
        return Calibration(aspect=self.aspect)

    @property
    def slices_are_times(self) -> bool:
        """ImageJ calls any plain stack slices. Set Scale then makes them as deep as wide."""
        depth, width = self.sizes.get("Z"), self.sizes.get("X")
        return "T" in self.sizes or bool(depth and width and abs(depth / width - 1) < 1e-3)

    def timing(self, frames: np.ndarray, channel: int = 0, plane: int = 0) -> timing.Timing:
        """Of these frames. Their planes' own times outrank the interval that was asked for."""
        rate = 1 / self.sizes["T"] if "T" in self.sizes else None
        seconds = {
            unit: unit_size(unit, "s") or np.nan
            for unit in {own.get("DeltaTUnit", "s") for own in self.planes}
        }
        times = {
            int(own.get("TheT", 0)): _number(own["DeltaT"]) * seconds[own.get("DeltaTUnit", "s")]
            for own in self.planes
            if (int(own.get("TheC", 0)), int(own.get("TheZ", 0))) == (channel, plane)
        }
        stamps = np.array([times.get(frame, np.nan) for frame in frames.tolist()])
        if np.isnan(stamps).any() or np.ptp(stamps) == 0:
            ticks = frames - float(frames[0])
            return timing.Timing(rate, ticks if ticks[-1] >= len(ticks) else None)
        in_whole_ms = np.allclose(stamps * 1000, (stamps * 1000).round(), 0, 1e-4)
        counts_frames = not rate and np.isclose(np.diff(stamps).min(), 1e-3)
        return timing.from_stamps(stamps, rate, 1e-3 * (in_whole_ms and not counts_frames))


def _number(value: object) -> float:
    return float(str(value)) if re.fullmatch(r"[-+]?[\d.]+([eE][-+]?\d+)?", str(value)) else np.nan


def _own_pixels(tiff: tifffile.TiffFile) -> ElementTree.Element | None:
    """Every file of an acquisition may describe all of its images."""
    root = ElementTree.fromstring(tiff.ome_metadata or "<OME/>")
    every = root.findall(".//{*}Pixels")

    def is_own(pixels: ElementTree.Element) -> bool:
        return any(
            tiff.filename == file.get("FileName") or root.get("UUID", "") == file.text
            for file in pixels.iterfind("{*}TiffData/{*}UUID")
        )

    return next(filter(is_own, every), every[0] if every else None)


def files_of(path: Path) -> list[Path]:
    """All the files of an OME recording."""
    if ".ome." not in path.name.lower():
        return [path]
    with tifffile.TiffFile(path) as tiff:
        pixels = _own_pixels(tiff)
    files = () if pixels is None else pixels.iterfind("{*}TiffData/{*}UUID[@FileName]")
    names = dict.fromkeys(file.attrib["FileName"] for file in files)
    return [path.parent / name for name in names] if path.name in names else [path]
