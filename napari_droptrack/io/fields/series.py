"""A field over time, whatever holds it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from napari_droptrack.support.errors import InputError
from napari_droptrack.volumes.fields import Field, Grid, check_size
from napari_droptrack.volumes.settings import VolumeSettings


@dataclass(frozen=True, eq=False)
class Series:
    name: str
    read: Callable[[int], Field]
    times: np.ndarray
    length_unit: str | None = None
    time_unit: str | None = None
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, name: str, array: Any, take: Callable[[Any], Any] | None = None) -> "Series":
        """An array of ZYX or TZYX, which stays lazy if it slices so."""
        shape = tuple(array.shape)
        if len(shape) not in (3, 4) or np.dtype(array.dtype).kind not in "buif":
            raise InputError(
                f"a field holds numbers along ZYX or TZYX, not {array.dtype} of shape {shape}"
            )
        check_size(shape[-3:])
        take = take or array.__getitem__
        times = np.arange(shape[0] if len(shape) == 4 else 1, dtype=float)
        return cls(
            name, lambda step: Grid(np.asarray(take(step if len(shape) == 4 else ...))), times
        )

    def spaced(self, spacing: tuple[float, ...], unit: str | None = None) -> "Series":
        def read(step: int) -> Field:
            if not isinstance(field := self.read(step), Grid):
                raise InputError("a mesh has its own lengths, so it takes no spacing")
            return Grid(field.values, spacing)

        return replace(self, read=read, length_unit=unit)

    def paced(self, time_step: float, unit: str | None = None) -> "Series":
        return replace(self, times=time_step * np.arange(len(self.times)), time_unit=unit)

    def as_set(self, settings: VolumeSettings) -> "Series":
        series = self.spaced(settings.spacing) if settings.spacing else self
        return series.paced(settings.time_step) if settings.time_step else series
