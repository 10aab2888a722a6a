"""A layer as a series of 3-D fields."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from napari_droptrack.gui.common.viewer import scales
from napari_droptrack.gui.common.viewer.inputs import pixels_of
from napari_droptrack.io.fields.series import Series
from napari_droptrack.io.fields.sources import open_series
from napari_droptrack.support.errors import InputError
from napari_droptrack.volumes.settings import VolumeSettings


def series_of(layer: Any) -> Series:
    """Read a layer of ZYX or TZYX, calibrated by its scale and units, or else by its file."""
    series = Series.of(layer.name, pixels_of(layer))
    if layer.source.path:
        with suppress(InputError):
            series = _apply_file_calibration(series, layer.source.path)
    series = _apply_layer_spacing(series, layer)
    return _apply_layer_time_step(series, layer) if layer.ndim == 4 else series


def _apply_file_calibration(series: Series, path: str) -> Series:
    """Take the lengths and times from the file, which napari's own reader leaves out."""
    stated = open_series(path, VolumeSettings())
    has_units = stated.length_unit or stated.time_unit
    if not has_units or len(stated.times) != len(series.times):
        return series
    spaced = series.with_spacing(stated.read(0).spacing)  # type: ignore[union-attr]
    return replace(stated, name=series.name, read=spaced.read)


def _apply_layer_spacing(series: Series, layer: Any) -> Series:
    sides_um: Any = tuple(scales.step(layer, axis, "um") for axis in (-3, -2, -1))
    if all(sides_um):
        return series.with_spacing(sides_um, "um")
    sides = tuple(scales.step(layer, axis) or 1 for axis in (-3, -2, -1))
    return series if sides == (1, 1, 1) else series.with_spacing(sides)


def _apply_layer_time_step(series: Series, layer: Any) -> Series:
    if seconds := scales.step(layer, 0, "s"):
        return series.with_time_step(seconds, "s")
    interval = scales.step(layer, 0)
    return series if interval == 1 else series.with_time_step(interval or 1)
