"""A field over time, whichever kind of file or array holds it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from napari_droptrack.support.errors import InputError
from napari_droptrack.volumes.fields import Field, Grid, check_size
from napari_droptrack.volumes.geometry import AXISYMMETRIC, PLANAR
from napari_droptrack.volumes.settings import VolumeSettings


@dataclass(frozen=True, eq=False)
class Series:
    """The times of a field, and a function that reads the field at a step on demand."""

    name: str
    read: Callable[[int], Field]
    times: np.ndarray
    length_unit: str | None = None
    time_unit: str | None = None
    notes: tuple[str, ...] = ()
    written: Sequence[int] = ()  # When each time was, in ns, if each has a file of its own.
    last_files: Sequence[Path] = ()  # Those of the last time, which a solver may still be writing.

    @classmethod
    def of(
        cls, name: str, array: Any, geometry: str = "auto", take: Callable[[Any], Any] | None = None
    ) -> "Series":
        """Wrap an array of YX, ZYX or TZYX, or of TYX if its `geometry` is 2-D.

        A lazy array is read one step at a time. If `take` is given, it is called with an index in
        place of indexing the array.
        """
        shape = tuple(array.shape)
        if len(shape) not in (2, 3, 4) or np.dtype(array.dtype).kind not in "buif":
            raise InputError(
                f"a field holds numbers along YX, ZYX or TZYX, not {array.dtype} of shape {shape}"
            )
        is_flat = geometry in (PLANAR, AXISYMMETRIC) and 1 not in shape
        has_time = len(shape) == 4 or (len(shape) == 3 and is_flat)
        check_size(shape[has_time:])
        take = take or array.__getitem__

        def read(step: int) -> Grid:
            return Grid(np.array(take(step if has_time else ...), copy=None, ndmin=3))

        return cls(name, read, np.arange(shape[0] if has_time else 1, dtype=float))

    def with_spacing(self, spacing: tuple[float, ...], unit: str | None = None) -> "Series":
        """Return the series with these cell sides along Z, Y and X, or the two of a 2-D field."""

        def read(step: int) -> Field:
            field = self.read(step)
            if not isinstance(field, Grid):
                raise InputError("a mesh has its own lengths, so it takes no spacing")
            sides = list(spacing)
            if len(sides) == 2:
                if 1 not in field.values.shape:
                    raise InputError("it is 3-D, so its spacing needs three lengths")
                sides.insert(field.values.shape.index(1), min(sides))
            return Grid(field.values, tuple(sides))

        return replace(self, read=read, length_unit=unit)

    def with_time_step(self, time_step: float, unit: str | None = None) -> "Series":
        """Return the series with evenly spaced times."""
        return replace(self, times=time_step * np.arange(len(self.times)), time_unit=unit)

    def with_settings(self, settings: VolumeSettings) -> "Series":
        """Return the series with any spacing and time step that the settings give."""
        series = self.with_spacing(settings.spacing) if settings.spacing else self
        return series.with_time_step(settings.time_step) if settings.time_step else series
