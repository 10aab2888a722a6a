"""What was found in a 3-D field over time. No setting or edit changes it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from napari_droptrack.shape.solids import SolidModel
from napari_droptrack.tracking.links import Links
from napari_droptrack.volumes.field_type import FieldType

_MICROMETRES_PER_UNIT = {"m": 1e6, "um": 1.0}
_SUFFIXES = {1: "_um", 2: "_um2", 3: "_um3"}  # by the power of length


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
    notes: tuple[str, ...]  # on how it was read

    @property
    def frames(self) -> int:
        return len(self.times)

    @property
    def origin(self) -> np.ndarray:
        """The centre of the first cell."""
        return self.bounds[0] + self.spacing / 2

    def in_micrometres(self, name: str, power: int) -> tuple[str, float] | None:
        """The name and factor that put a length (power 1), area or volume in µm, if known."""
        if self.length_unit not in _MICROMETRES_PER_UNIT:
            return None
        return name + _SUFFIXES[power], _MICROMETRES_PER_UNIT[self.length_unit] ** power


@dataclass(frozen=True, eq=False)
class FieldFindings:
    source: FieldSource
    table: pd.DataFrame  # a row per drop and time; a drop's id is its row
    descriptors: np.ndarray  # the spherical harmonics of each row, at an equal-volume radius of 1
    model: SolidModel  # the shape model that gave the table's shape codes, z1 and z2
    links: Links  # the tracks, and the breakups and mergers
    series: Any = None  # the `Series` that it was found in, while that is at hand
