"""The pixel sizes, times and channels that ImageJ, OME, Zeiss (LSM) or MetaMorph (STK) state."""

import re
from typing import Any

import numpy as np

from napari_droptrack.io.microscopes.acquisition import Channel
from napari_droptrack.io.pictures import timing
from napari_droptrack.io.pictures.tiff import ome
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
        self.stamps: np.ndarray | None = None  # each time's in seconds, in other formats
        self.channels: list[Channel] = []
        self.notes: list[str] = []
        imagej = stack.tiff.imagej_metadata or {}
        if stack.tiff.ome_metadata:
            self._read_ome(stack)
        elif stack.tiff.lsm_metadata:
            self._read_lsm(stack.tiff.lsm_metadata)
        elif stack.tiff.stk_metadata:
            self._read_stk(stack.tiff.stk_metadata)
        elif "XResolution" in stack.page.tags and all(stack.page.resolution):
            x_resolution, y_resolution = stack.page.resolution
            self.aspect = x_resolution / y_resolution
            self._read_imagej(imagej, x_resolution, y_resolution)
        self._record_step("T", imagej.get("finterval"), imagej.get("tunit", "s"))
        self.channels = self.channels or _imagej_channels(imagej)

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
        elements = ome.pixels_elements(stack.tiff, ome.is_companion(stack.path))
        if stack.chosen.number >= len(elements):
            return
        pixels = elements[stack.chosen.number]
        for axis in "ZYX":
            name = f"PhysicalSize{axis}"
            self._record_step(axis, pixels.get(name), pixels.get(f"{name}Unit", "um"))
        if "PhysicalSizeY" not in pixels.attrib and "X" in self.sizes:
            self.sizes["Y"] = self.sizes["X"]
        self._record_step("T", pixels.get("TimeIncrement"), pixels.get("TimeIncrementUnit", "s"))
        self.planes = [plane.attrib for plane in pixels.iterfind("{*}Plane[@DeltaT]")]
        for channel in pixels.iterfind("{*}Channel"):
            rgba = channel.get("Color")  # as a signed integer
            colour = f"#{int(rgba) >> 8 & 0xFFFFFF:06x}" if rgba else None
            self.channels.append(Channel(channel.get("Name") or channel.get("Fluor"), colour))

    def _read_lsm(self, given: dict[str, Any]) -> None:
        for axis in "ZYX":
            self._record_step(axis, given[f"VoxelSize{axis}"], "m")
        self._record_step("T", given["TimeIntervall"], "s")  # Zeiss's spelling
        self.stamps = given.get("TimeStamps")
        shown = given.get("ChannelColors", {})
        for name, rgba in zip(shown.get("ColorNames", []), shown.get("Colors", []), strict=False):
            self.channels.append(Channel(name, f"#{bytes(rgba[:3]).hex()}"))

    def _read_stk(self, given: dict[str, Any]) -> None:
        if given.get("SpatialCalibration"):
            unit = given.get("CalibrationUnits", "")
            self._record_step("X", given.get("XCalibration"), unit)
            self._record_step("Y", given.get("YCalibration"), unit)
            self._record_step("Z", abs(given.get("ZDistance", [0])[0]), unit)
        if (created := given.get("DatetimeCreated")) is not None:
            self.stamps = (created - created[0]) / np.timedelta64(1, "s")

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

    def timing(self, frames: np.ndarray, plane: int = 0) -> timing.Timing:
        """The timing of these frames. The time of each plane outranks the stated interval."""
        rate = 1 / self.sizes["T"] if "T" in self.sizes else None
        times = self._plane_times(plane) if self.stamps is None else dict(enumerate(self.stamps))
        stamps = np.array([times.get(frame, np.nan) for frame in frames.tolist()])
        if np.isnan(stamps).any() or np.ptp(stamps) == 0:
            since_first = frames - float(frames[0])
            has_gaps = since_first[-1] >= len(frames)
            return timing.Timing(rate, since_first if has_gaps else None)
        return timing.from_stamps(stamps, rate, timing.rounding_of(stamps, rate))

    def _plane_times(self, plane: int) -> dict[int, float]:
        """The time in seconds of each frame of a Z plane's first channel, by the frame's index."""
        units = {attributes.get("DeltaTUnit", "s") for attributes in self.planes}
        seconds_per = {unit: unit_size(unit, "s") or np.nan for unit in units}
        times = {}
        for attributes in self.planes:
            if (int(attributes.get("TheC", 0)), int(attributes.get("TheZ", 0))) == (0, plane):
                frame = int(attributes.get("TheT", 0))
                unit = attributes.get("DeltaTUnit", "s")
                times[frame] = _to_float(attributes["DeltaT"]) * seconds_per[unit]
        return times


def _imagej_channels(given: dict[str, Any]) -> list[Channel]:
    """A channel's colour is the top of its look-up table, and its name the label of its slices.

    Labels are names only if each channel has one throughout, unlike "c:1/2 t:5/20".
    """
    count = given.get("channels", 1)
    labels = [str(label).partition("\n")[0] for label in np.ravel(given.get("Labels", []))]
    names: list[Any] = labels[:count]
    if len(set(names)) < count or labels != names * (len(labels) // count) or "c:1/" in names[0]:
        names = [None] * count
    tables = np.reshape(given.get("LUTs", []), (-1, 3, 256)).astype(np.uint8)
    colours: list[Any] = [f"#{bytes(table[:, -1]).hex()}" for table in tables] + [None] * count
    return list(map(Channel, names, colours))


def _to_float(value: object) -> float:
    """The value as a float, or NaN if it is no number."""
    is_number = re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", str(value))
    return float(str(value)) if is_number else np.nan
