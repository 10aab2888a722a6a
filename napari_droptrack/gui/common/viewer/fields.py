"""A layer as a series of fields."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from napari_droptrack.gui.common.viewer import scales
from napari_droptrack.gui.common.viewer.inputs import pixels_of
from napari_droptrack.io.fields.series import Series
from napari_droptrack.io.fields.sources import open_series
from napari_droptrack.support.errors import InputError
from napari_droptrack.volumes.geometry import PLANAR
from napari_droptrack.volumes.settings import VolumeSettings


def series_of(layer: Any, geometry: str = "auto") -> Series:
    """Read a layer as `Series.of` does, calibrated by its scale and units, or else by its file."""
    stated = None  # napari's own reader leaves out what a file says of its axes, lengths and times
    if layer.source.path:
        with suppress(InputError):
            stated = open_series(layer.source.path, VolumeSettings().changed(geometry=geometry))
    is_movie = stated is not None and len(stated.times) > 1 and layer.ndim == 3
    series = Series.of(layer.name, pixels_of(layer), PLANAR if is_movie else geometry)
    if (
        stated
        and (stated.length_unit or stated.time_unit)
        and len(stated.times) == len(series.times)
    ):
        spaced = series.with_spacing(stated.read(0).spacing)  # type: ignore[union-attr]
        series = replace(stated, name=layer.name, read=spaced.read)
    has_time = layer.ndim == 4 or len(series.times) > 1
    series = _apply_layer_spacing(series, layer, range(has_time - layer.ndim, 0))
    return _apply_layer_time_step(series, layer) if has_time else series


def _apply_layer_spacing(series: Series, layer: Any, axes: range) -> Series:
    sides_um: Any = tuple(scales.step(layer, axis, "um") for axis in axes)
    if all(sides_um):
        return series.with_spacing(sides_um, "um")
    sides = tuple(scales.step(layer, axis) or 1 for axis in axes)
    return series if set(sides) == {1} else series.with_spacing(sides)


def _apply_layer_time_step(series: Series, layer: Any) -> Series:
    if seconds := scales.step(layer, 0, "s"):
        return series.with_time_step(seconds, "s")
    interval = scales.step(layer, 0)
    return series if interval == 1 else series.with_time_step(interval or 1)
