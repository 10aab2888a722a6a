"""TIFF pictures and stacks, with ImageJ or OME calibration."""

import threading
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile

from napari_droptrack.io.files import reading
from napari_droptrack.io.pictures.frames import Frames, frame_reader, guess_axes
from napari_droptrack.outlines.calibration import Calibration, unit_size
from napari_droptrack.results.settings import AxisChoice


def open_tiff(path: Path, choice: AxisChoice) -> Frames:
    tiff = tifffile.TiffFile(path)
    lock = threading.Lock()
    try:
        series = tiff.series[0]
        page = tiff.series[0].keyframe
        shape = series.shape
        axes = series.axes
        # Written page by page, a movie shows up as many series of one picture each.
        loose = (
            len(tiff.series) > 1
            and not tiff.is_ome
            and {s.shape for s in tiff.series} == {page.shape}
        )
        if loose:
            shape = (len(tiff.series), *shape)
            axes = "T" + axes
        leading = shape[: len(shape) - len(page.shape)]

        def take(index: tuple[Any, ...]) -> np.ndarray:
            outer, inner = index[: len(leading)], index[len(leading) :]
            numbers = np.arange(int(np.prod(leading))).reshape(leading)[outer]
            pages = np.stack([read_page(int(number)) for number in np.ravel(numbers)])
            whole = (slice(None),) * np.ndim(numbers)
            return pages.reshape(*np.shape(numbers), *page.shape)[*whole, *inner]

        def read_page(number: int) -> np.ndarray:
            with lock, reading(path, f"a TIFF, at page {number}"):
                if loose:
                    return tiff.series[number].asarray().ravel()
                if series.dataoffset is None:
                    return tiff.asarray(key=number, series=0).ravel()
                # Past 4 GB, ImageJ indexes only the first page of its unbroken block.
                tiff.filehandle.seek(series.dataoffset + number * page.nbytes)
                stored = np.dtype(page.dtype).newbyteorder(tiff.byteorder)
                pixels = np.frombuffer(tiff.filehandle.read(page.nbytes), stored, page.size)
                return pixels.astype(page.dtype)

        if set(axes) & set("QI"):  # the file does not say
            axes = _unnamed(leading) + page.axes
        elif tiff.is_imagej and "T" not in axes and "spacing" not in (tiff.imagej_metadata or {}):
            axes = axes.replace("Z", "T")  # ImageJ calls the pictures of any plain stack slices
        count, read = frame_reader(shape, axes, choice, take)
        notes = []
        if len(tiff.series) > 1 and not loose:
            notes.append(f"only the first of {len(tiff.series)} image series was read")
        return Frames(path.name, count, read, _calibration(tiff), notes=notes, close=tiff.close)
    except BaseException:
        tiff.close()
        raise


def _unnamed(leading: tuple[int, ...]) -> str:
    return guess_axes((*leading, 4, 4), colour=False)[:-2]


def _calibration(tiff: tifffile.TiffFile) -> Calibration:
    """A plain TIFF's resolution is a printing size, such as 72 dpi, and is ignored."""
    if tiff.ome_metadata:
        pixels = ElementTree.fromstring(tiff.ome_metadata).find(".//{*}Pixels")
        given = {} if pixels is None else pixels.attrib
        height, width = (
            _convert(
                given.get(f"PhysicalSize{axis}"), given.get(f"PhysicalSize{axis}Unit", "um"), "um"
            )
            for axis in "YX"
        )
        interval = _convert(given.get("TimeIncrement"), given.get("TimeIncrementUnit", "s"), "s")
    else:
        given = tiff.imagej_metadata or {}
        unit = str(given.get("unit", "")).replace("\\u00B5", "u")
        width, height = (
            _convert(1 / density if density else None, unit, "um")
            for density in tiff.pages.first.resolution
        )
        interval = _convert(given.get("finterval"), given.get("tunit", "s"), "s")
    fps = 1 / interval if interval else None
    return Calibration.of_pixel(height, width, fps) if height and width else Calibration(fps=fps)


def _convert(value: str | float | None, unit: str, wanted: str) -> float | None:
    size = unit_size(unit, wanted) if value and unit else None
    return float(value) * size if value and size and float(value) > 0 else None
