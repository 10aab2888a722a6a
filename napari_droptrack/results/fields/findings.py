"""What was found in a field over time. No setting or edit changes it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from napari_droptrack.measures.population import DIAMETERS
from napari_droptrack.shape.model import Model
from napari_droptrack.tracking.links import Links
from napari_droptrack.volumes.field_type import FieldType
from napari_droptrack.volumes.geometry import PLANAR, Geometry

_MICROMETRES_PER_UNIT = {"m": 1e6, "um": 1.0}
_SUFFIXES = {1: "_um", 2: "_um2", 3: "_um3"}  # by the power of length
_EXPONENTS = {1: "", 2: "²", 3: "³"}
_POWERS_OF_LENGTH = {
    **dict.fromkeys(("z", "y", "x", "diameter", "length", "width", "thickness", *DIAMETERS), 1),
    **dict.fromkeys(("ring_radius", "travel", "path"), 1),
    **dict.fromkeys(("area", "wetted_area", "total_area"), 2),
    **dict.fromkeys(("volume", "total_volume"), 3),
}


@dataclass(frozen=True, eq=False)
class FieldSource:
    """What a result remembers of its field. Lengths and times are in the input's own units."""

    name: str
    path: str | None
    times: np.ndarray
    bounds: np.ndarray  # its two corners, as (z, y, x)
    spacing: np.ndarray  # the sides of a grid's cell, or of a typical cell of a mesh
    length_unit: str | None
    time_unit: str | None
    field_type: FieldType  # what its values are, such as a volume fraction or a level set
    geometry: Geometry
    notes: tuple[str, ...]  # on how it was read
    written: tuple[int, ...]  # when each time's file was, in ns, or 0 if it has none of its own
    loss: float  # the largest share of the phase's volume that lies in no drop

    @property
    def frames(self) -> int:
        return len(self.times)

    @property
    def origin(self) -> np.ndarray:
        """The centre of the first cell."""
        return self.bounds[0] + self.spacing / 2

    @property
    def is_planar(self) -> bool:
        return self.geometry.kind == PLANAR

    def power_of(self, name: str) -> int:
        """The power of length in a column or a figure, or 0 if it is no length, area or volume."""
        power = _POWERS_OF_LENGTH.get(name, 0)
        return power - 1 if self.is_planar and power > 1 else power

    def unit_of(self, name: str) -> str:
        """The unit of a column or a figure, such as "m³", or "" if it has none."""
        length = {None: "input unit", "um": "µm"}.get(self.length_unit, self.length_unit)
        power = _POWERS_OF_LENGTH.get(name)
        if power is None:
            time = self.time_unit or "input unit"
            return {"time": time, "velocity": f"{length}/{time}"}.get(name, "")
        unit = f"{length}{_EXPONENTS[power]}"
        return f"{unit} per {length} of depth" if power > self.power_of(name) else unit

    def in_micrometres(self, name: str) -> tuple[str, float] | None:
        """The name and the factor that put a length, an area or a volume in µm, if it is known."""
        power = self.power_of(name)
        if not power or self.length_unit not in _MICROMETRES_PER_UNIT:
            return None
        return name + _SUFFIXES[power], _MICROMETRES_PER_UNIT[self.length_unit] ** power


@dataclass(frozen=True, eq=False)
class FieldFindings:
    source: FieldSource
    table: pd.DataFrame  # a row per drop and time; a drop's id is its row
    descriptors: np.ndarray  # the harmonics of each row's surface or outline, at a radius of 1
    model: Model  # the shape model that gave the table's shape codes, z1 and z2
    links: Links  # the tracks, and the breakups and mergers
    series: Any = None  # the `Series` that it was found in, while that is at hand
