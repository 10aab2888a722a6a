"""The drops of a 3-D field over time."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd

from napari_droptrack.forecast.data.cases import Case
from napari_droptrack.measures.population import size_statistics
from napari_droptrack.shape import spherical
from napari_droptrack.shape.solids import SolidModel
from napari_droptrack.support.units import shown
from napari_droptrack.volumes.fields import Surface
from napari_droptrack.volumes.settings import VolumeSettings

Triangles = tuple[np.ndarray, np.ndarray]  # vertices as (z, y, x), and faces
AXIS = ["axis_z", "axis_y", "axis_x"]


@dataclass(frozen=True, eq=False, repr=False)
class Dispersion:
    """What `analyze_volume` returns. Lengths and times are in the input's own units."""

    name: str
    table: pd.DataFrame  # drops.csv: a row per drop and time
    descriptors: np.ndarray  # spherical harmonics of each row, at an equal-volume radius of 1
    events: pd.DataFrame  # events.csv: breakups and coalescences
    times: np.ndarray
    length_unit: str | None
    time_unit: str | None
    notes: tuple[str, ...]
    settings: VolumeSettings
    origin: np.ndarray  # of the first cell
    spacing: np.ndarray  # of a grid, or a typical cell of a mesh
    model: SolidModel
    surfaces_at: Callable[[int], list[Surface]]  # which reads that time again

    def __repr__(self) -> str:
        return f"<Dispersion of {self.name}: {len(self.table)} drops at {len(self.times)} times>"

    def rows(self, frame: int) -> slice:
        """The rows of `table` that belong to a time."""
        return slice(*np.searchsorted(self.table.frame, [frame, frame + 1]).tolist())

    @cached_property
    def case(self) -> Case:
        """Drop count, interfacial area and volumes of the counted drops, for Mixer Forecast."""
        return case_of(self.name, self.table, self.times, self.length_unit, self.time_unit)

    @cached_property
    def summary(self) -> dict[str, Any]:
        """summary.json. The counts and sizes are those of the last time."""
        last = self.table[self.rows(len(self.times) - 1)]
        counted = last[last.counted]
        sizes = (
            size_statistics(counted.diameter.to_numpy(), np.ones(len(counted)))
            if len(counted)
            else {}
        )
        return {
            "input": self.name,
            "frames": len(self.times),
            "length_unit": self.length_unit,
            "time_unit": self.time_unit,
            "count": len(counted),
            "at_walls": int(last.wall.sum()),
            "left_out": len(last) - len(counted),
            "volume": float(counted.volume.sum()),
            "area": float(counted.area.sum()),
            "sizes": {name.removesuffix("_px"): float(value) for name, value in sizes.items()},
            "unfamiliar": int(counted.unfamiliar.sum()),
            "breakups": int((self.events.event == "breakup").sum()),
            "coalescences": int((self.events.event == "coalescence").sum()),
            "notes": list(self.notes),
            "shape_model": {"identity": self.model.identity},
            "version": version("napari-droptrack"),
        }

    def harmonic(self, rows: slice | np.ndarray) -> Triangles:
        """These rows' surfaces, rebuilt from their descriptors. All have the same faces."""
        return self._placed(self.descriptors[rows], self.table.iloc[rows])

    def reconstruct(self, rows: slice | np.ndarray) -> Triangles:
        """Likewise from z1, z2 and the pose: the centre, the diameter and the axis."""
        drops = self.table.iloc[rows]
        zonal = self.model.zonal(drops[["z1", "z2"]].to_numpy())
        return self._placed(spherical.turned(zonal, drops[AXIS].to_numpy()), drops)

    @staticmethod
    def _placed(descriptors: np.ndarray, drops: pd.DataFrame) -> Triangles:
        directions, faces = spherical.globe()
        radii = descriptors @ spherical.basis(directions).T * drops.diameter.to_numpy()[:, None] / 2
        return drops[["z", "y", "x"]].to_numpy()[:, None] + radii[..., None] * directions, faces


def case_of(
    name: str,
    table: pd.DataFrame,
    times: np.ndarray,
    length_unit: str | None,
    time_unit: str | None,
) -> Case:
    drops = table[table.counted]
    steps = len(times)
    volumes = np.split(drops.volume.to_numpy(), np.searchsorted(drops.frame, range(1, steps)))
    features = {"ND": list(map(len, volumes)), "IA": np.bincount(drops.frame, drops.area, steps)}
    units = {"time": time_unit} if time_unit else {}
    return Case(name, pd.DataFrame(features, times), volumes, length_unit=length_unit, units=units)


def _length(size: float, unit: str | None) -> str:
    size *= 1e6 if unit == "m" else 1
    return shown("d_um" if unit else "d", size).text(size)


def described(drop: pd.Series, unit: str | None) -> str:
    """One row of the table."""
    marks = {"at a wall": drop.wall, "left out": not drop.counted, "unfamiliar": drop.unfamiliar}
    parts = [
        f"Drop {drop.droplet}",
        f"track {drop.track}",
        f"diameter {_length(drop.diameter, unit)}",
    ]
    parts += [
        f"sphericity {drop.sphericity:.3f}",
        *(name for name, holds in marks.items() if holds),
    ]
    return ", ".join(parts) + "."


def headline(summary: dict[str, Any]) -> str:
    when = f" at the last of {summary['frames']} times" * (summary["frames"] > 1)
    parts = [f"{summary['count']} drop{'s' * (summary['count'] != 1)}{when}"]
    if summary["sizes"]:
        parts.append(f"d32 {_length(summary['sizes']['d32'], summary['length_unit'])}")
    counts = {
        "at walls": "at_walls",
        "left out": "left_out",
        "breakups": "breakups",
        "coalescences": "coalescences",
    }
    others = [
        f"{words.capitalize()}: {summary[key]}" for words, key in counts.items() if summary[key]
    ]
    return " ".join(
        f"{own[0].upper()}{own[1:]}." for own in [", ".join(parts), *others, *summary["notes"]]
    )
