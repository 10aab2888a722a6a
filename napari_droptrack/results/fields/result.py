"""The drops of a 3-D field over time."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from napari_droptrack.results.cases import build_case
from napari_droptrack.results.census import Census
from napari_droptrack.results.fields.census import take_census
from napari_droptrack.results.fields.figures import field_figures
from napari_droptrack.results.fields.findings import FieldFindings, FieldSource
from napari_droptrack.results.figures import Figure
from napari_droptrack.results.result import Result, Rows, derived
from napari_droptrack.results.verdict import CHECK, RELIABLE, Verdict
from napari_droptrack.shape import spherical
from napari_droptrack.support.units import several
from napari_droptrack.volumes.settings import VolumeSettings

if TYPE_CHECKING:
    from napari_droptrack.forecast.data.cases import Case

Triangles = tuple[np.ndarray, np.ndarray]  # vertices as (z, y, x), and faces
AXIS = ["axis_z", "axis_y", "axis_x"]
MIN_SHARE_OF_POOL = 0.9  # of the phase's volume


@dataclass(frozen=True, eq=False, repr=False)
class Dispersion(Result):
    """What `analyze_volume` returns. Its `table` is drops.csv, in the input's own units."""

    findings: FieldFindings
    settings: VolumeSettings

    @property
    def source(self) -> FieldSource:
        return self.findings.source

    @property
    def times(self) -> np.ndarray:
        return self.source.times

    @property
    def length_unit(self) -> str | None:
        """The unit of the lengths in its tables: "m", "um", or None if the input states none."""
        return self.source.length_unit

    @property
    def time_unit(self) -> str | None:
        return self.source.time_unit

    @property
    def noun(self) -> str:
        return "drop"

    @property
    @derived
    def census(self) -> Census:
        return take_census(self.findings, self.settings, self.edits)

    @property
    @derived
    def population(self) -> pd.DataFrame:
        """The counted drops of the last time."""
        last = self.table[self.rows(self.source.frames - 1)]
        return last[last.counted].assign(weight=1.0)

    @property
    @derived
    def verdict(self) -> Verdict:
        if self.sightings.empty and self.edits:
            return Verdict(CHECK, "every drop has been deleted")
        return verdict_on(self.sightings, self.source.frames - 1)

    @property
    def remarks(self) -> tuple[str, ...]:
        return tuple(self.source.notes)

    @property
    @derived
    def case(self) -> "Case":
        """The count, interfacial area and volumes of the counted drops, for Mixer Forecast."""
        return case_of_drops(self.sightings, self.source)

    @property
    def counted_in_words(self) -> str:
        drops = several(len(self.population), self.noun)
        times = self.source.frames
        return f"{drops} at the last of {times} times" if times > 1 else drops

    def descriptors(self, rows: Rows = slice(None)) -> np.ndarray:
        """The spherical harmonics of some rows of `table`, at an equal-volume radius of 1."""
        return self.findings.descriptors[self.sightings.droplet.to_numpy()[rows]]

    def descriptor_table(self, rows: Rows) -> pd.DataFrame:
        degrees = range(spherical.DEGREE + 1)
        names = [f"c_{n}_{m}" for n in degrees for m in range(-n, n + 1)]
        values = self.descriptors(rows).astype(float).round(5)
        return pd.DataFrame(values, self.sightings.droplet.iloc[rows], names)

    def harmonic(self, rows: Rows = slice(None)) -> Triangles:
        """The surfaces of some rows, rebuilt from their descriptors. All have the same faces."""
        return _placed(self.descriptors(rows), self.sightings.iloc[rows])

    def reconstruct(self, rows: Rows = slice(None)) -> Triangles:
        """The surfaces rebuilt from z1, z2 and the pose: the centre, the diameter and the axis."""
        drops = self.sightings.iloc[rows]
        zonal = self.model.zonal(drops[["z1", "z2"]].to_numpy())
        return _placed(spherical.rotate_to_axes(zonal, drops[AXIS].to_numpy()), drops)

    def _published(self, table: pd.DataFrame) -> pd.DataFrame:
        twins = {}
        for name, power in (("diameter", 1), ("area", 2), ("volume", 3)):
            if name in table and (conversion := self.source.in_micrometres(name, power)):
                twin, factor = conversion
                twins[twin] = table[name] * factor
        return table.assign(**twins)

    def _measured_figures(self) -> Iterator[Figure]:
        return field_figures(self.sightings[self.rows(self.source.frames - 1)], self.source)

    def _described(self, figures: dict[str, Any]) -> dict[str, Any]:
        units = {"length_unit": self.length_unit, "time_unit": self.time_unit}
        figures["sizes_95"] = figures.setdefault("sizes", {}).pop("intervals_95", {})
        return units | figures | {"shape_model": {"identity": self.model.identity}}

    def _findings_for(self, settings: VolumeSettings) -> FieldFindings:
        return self.findings


def case_of_drops(drops: pd.DataFrame, source: FieldSource) -> "Case":
    counted = drops[drops.counted].rename(columns={"frame": "step"})
    return build_case(source.name, counted, source.times, source.length_unit, source.time_unit)


def verdict_on(drops: pd.DataFrame, last_frame: int) -> Verdict:
    if drops.empty:
        return Verdict(CHECK, "no drop was found", "check the field and the phase")
    counted = drops[drops.counted]
    volumes = counted.groupby("frame").volume
    is_pool = counted.wall & (counted.volume > MIN_SHARE_OF_POOL * volumes.transform("sum"))
    if (is_pool & (volumes.transform("size") > 1)).any():
        reason = "one body at a wall has nearly all the volume"
        return Verdict(CHECK, reason, "if it is a pool or jet, set leave_out")
    if not (counted.frame == last_frame).any():
        is_empty = not (drops.frame == last_frame).any()
        cause = "none was found there" if is_empty else "all are left out"
        return Verdict(CHECK, f"no drop counts at the last time, since {cause}")
    return Verdict(RELIABLE, "the field's own values say where each drop ends")


def _placed(descriptors: np.ndarray, drops: pd.DataFrame) -> Triangles:
    """The surfaces of these descriptors, at each drop's size and centre."""
    directions, faces = spherical.globe()
    radii = descriptors @ spherical.basis(directions).T * drops.diameter.to_numpy()[:, None] / 2
    return drops[["z", "y", "x"]].to_numpy()[:, None] + radii[..., None] * directions, faces
