"""A layer as a series of 3-D fields."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from napari_droptrack.gui.common import scales
from napari_droptrack.io.fields.series import Series
from napari_droptrack.io.fields.sources import open_series
from napari_droptrack.support.errors import InputError
from napari_droptrack.volumes.settings import VolumeSettings


def series_of(layer: Any) -> Series:
    """Of ZYX or TZYX, calibrated by its place in the world, or else by its file."""
    series = Series.of(layer.name, layer.data[0] if layer.multiscale else layer.data)
    with suppress(InputError):
        stated = open_series(layer.source.path, VolumeSettings()) if layer.source.path else series
        if stated.length_unit or stated.time_unit:
            same = len(stated.times) == len(series.times)
            spaced = series.spaced(stated.read(0).spacing)  # type: ignore[union-attr]
            series = replace(stated, name=layer.name, read=spaced.read) if same else series
    sides = [scales.step(layer, axis) or 1 for axis in (-3, -2, -1)]
    in_um = [side for axis in (-3, -2, -1) if (side := scales.step(layer, axis, "um"))]
    if len(in_um) == 3:
        series = series.spaced(tuple(in_um), "um")
    elif sides != [1, 1, 1]:
        series = series.spaced(tuple(sides))
    if layer.ndim == 4 and (seconds := scales.step(layer, 0, "s")):
        return series.paced(seconds, "s")
    interval = scales.step(layer, 0) if layer.ndim == 4 else 1
    return series.paced(interval or 1) if interval != 1 else series
