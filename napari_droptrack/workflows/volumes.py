"""From 3-D fields to their drops, and to a case for Mixer Forecast."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from napari_droptrack.forecast.data.cases import Case
from napari_droptrack.io.fields.series import Series
from napari_droptrack.io.fields.sources import open_series
from napari_droptrack.io.models.shape import load_solid_model
from napari_droptrack.results.fields.result import AXIS, Dispersion, case_of
from napari_droptrack.shape import spherical
from napari_droptrack.shape.solids import SolidModel
from napari_droptrack.support.errors import InputError
from napari_droptrack.support.progress import Progress, Work, finish
from napari_droptrack.tracking.solids import tracked
from napari_droptrack.volumes import grids, meshes
from napari_droptrack.volumes.field_type import FieldType, field_type_of
from napari_droptrack.volumes.fields import Drop, Field, Found, Grid, Surface
from napari_droptrack.volumes.measuring import measured
from napari_droptrack.volumes.settings import VolumeSettings

UNFAMILIAR = 0.05  # radii
NOTABLE = 0.01  # of the phase's volume
BULK = 0.9  # likewise: one body with so much of it may be a pool
_FIRST = [
    "frame",
    "time",
    "droplet",
    "track",
    "z",
    "y",
    "x",
    "volume",
    "area",
    "z1",
    "z2",
    "shape_error",
]


def analyze_volume(
    source: Any, settings: VolumeSettings | None = None, **changes: Any
) -> Dispersion:
    """Find, measure, describe and track the drops of a 3-D field.

    Args:
        source: An array of ZYX or TZYX, or the path of a .npy, TIFF or VTK file, of a folder with a
            file per time, or of an OpenFOAM case. One time is in memory at once.
        settings: The settings to start from. None has to be set.
        **changes: Single settings, as in `analyze_volume(field, spacing=(2, 1, 1), periodic="xy")`.

    Returns:
        The drops. Its `table` is drops.csv and its `case` can be forecast. Its `notes` say how the
        values were read.

    Raises:
        InputError: If the source cannot be used, or does not show what its values are.
    """
    return finish(analysing_volume(source, (settings or VolumeSettings()).changed(**changes)))


class _Census(NamedTuple):
    table: pd.DataFrame
    descriptors: np.ndarray
    notes: tuple[str, ...]
    meaning: FieldType
    last: Found


def analysing_volume(source: Any, settings: VolumeSettings) -> Work[Dispersion]:
    series = open_series(source, settings)
    model = load_solid_model()
    table, descriptors, notes, meaning, last = yield from _counting(series, settings, model)
    yield Progress("Linking", 0, 0)
    table["track"], events = tracked(
        table, series.times, last.bounds, np.cbrt(last.spacing.prod()), settings.wraps
    )

    def surfaces_at(step: int) -> list[Surface]:
        return [drop.surface for drop in _found(series.read(step), meaning, settings).drops]

    table = table[list(dict.fromkeys([*_FIRST, *table]))]
    units = series.length_unit, series.time_unit
    return Dispersion(
        series.name,
        table,
        descriptors,
        events,
        series.times,
        *units,
        notes,
        settings,
        last.bounds[0] + last.spacing / 2,
        last.spacing,
        model,
        surfaces_at,
    )


def converting(source: Any, settings: VolumeSettings) -> Work[Case]:
    """To a case alone, which needs no shapes or tracks."""
    series = open_series(source, settings)
    census = yield from _counting(series, settings, None)
    case = case_of(series.name, census.table, series.times, series.length_unit, series.time_unit)
    return replace(case, notes=(*census.notes, *case.notes))


def case_from_labels(
    labels: Any, spacing: tuple[float, ...] = (1, 1, 1), time_step: float = 1, name: str = "labels"
) -> Case:
    """A case from 3-D labels. For any other field use `analyze_volume(...).case`.

    Args:
        labels: (T, Z, Y, X) labels, or a binary mask. Each connected region is a drop.
        spacing: The voxel's size along Z, Y and X. Volumes and areas are in its unit.
        time_step: The time between volumes.
        name: Of the case.
    """
    settings = VolumeSettings().changed(holds="labels", spacing=spacing, time_step=time_step)
    return finish(converting(Series.of(name, labels), settings))


def _counting(series: Series, settings: VolumeSettings, model: SolidModel | None) -> Work[_Census]:
    yield Progress("Reading", 0, 0)
    meaning, first = _meaning(series, settings)
    tables, descriptors, lost = [], [], [0.0]
    for step, time in enumerate(series.times):
        found = _found(first.pop() if first else _checked(series, step), meaning, settings)
        table = measured(found.drops).assign(frame=step, time=time)
        table["counted"] = _are_counted(table, settings)
        if model is not None:
            shapes, own = _described(found.drops, model)
            table = table.join(shapes)
            descriptors.append(own)
        if found.total:
            lost.append(1 - table.volume.sum() / found.total)
        tables.append(table)
        found.drops.clear()
        yield Progress("Measuring drops", step + 1, len(series.times))
    table = pd.concat(tables, ignore_index=True)
    table["droplet"] = table.index
    notes = (f"read as {meaning}", *series.notes, *_cautions(table, max(lost)))
    return _Census(table, np.concatenate(descriptors or [np.empty(0)]), notes, meaning, found)


def _limits(field: Field, series: Series, step: int) -> tuple[float, float]:
    limits = float(field.values.min()), float(field.values.max())
    if not np.isfinite(limits).all():
        raise InputError(
            f"{series.name}: the field at {series.times[step]:g} holds NaN or infinity"
        )
    return limits


def _checked(series: Series, step: int) -> Field:
    _limits(field := series.read(step), series, step)
    return field


def _meaning(series: Series, settings: VolumeSettings) -> tuple[FieldType, list[Field]]:
    """Judged on the last time, since the first is often a bare mask, or empty. With that field, if
    it is also the first.
    """
    last = len(series.times) - 1
    for step in dict.fromkeys([last, last // 2, 0]):
        field = series.read(step)
        if np.ptp(limits := _limits(field, series, step)):
            break
    try:
        sizes = None if isinstance(field, Grid) else meshes.sizes_of(field)
        return field_type_of(field.values, limits, settings, sizes), [field] * (step == 0)
    except InputError as question:
        raise InputError(f"{series.name}: {question}") from None


def _found(field: Field, meaning: FieldType, settings: VolumeSettings) -> Found:
    if isinstance(field, Grid):
        return grids.drops_in(field, meaning, settings.wraps)
    if settings.periodic:
        raise InputError("periodic sides need a box of equal cells")
    return meshes.drops_in(field, meaning)


def _are_counted(table: pd.DataFrame, settings: VolumeSettings) -> pd.Series:
    largest = table.volume.rank(method="first", ascending=False) == 1
    return ~{"nothing": largest & False, "largest": largest, "walls": table.wall}[
        settings.leave_out
    ]


def _described(drops: list[Drop], model: SolidModel) -> tuple[pd.DataFrame, np.ndarray]:
    """`shape_error` is the RMS distance from the surface itself to the rebuilt one, in radii."""
    centred = [own.surface.vertices - own.centre for own in drops]
    each = [
        spherical.of_surface(points, own.surface.faces)
        for points, own in zip(centred, drops, strict=True)
    ]
    descriptors = np.reshape(each, (-1, len(spherical.DEGREES)))
    codes = model.encode(descriptors)
    zonal = model.zonal(codes)
    axes = spherical.best_axes(zonal, descriptors)
    errors = np.array([spherical.misfit(*own) for own in zip(centred, zonal, axes, strict=True)])
    columns = dict(zip(["z1", "z2", *AXIS], np.hstack([codes, axes]).T, strict=True))
    shapes = pd.DataFrame(columns | {"shape_error": errors, "unfamiliar": ~(errors <= UNFAMILIAR)})
    return shapes, descriptors.astype(np.float32)


def _cautions(table: pd.DataFrame, lost: float) -> Iterator[str]:
    if table.empty:
        yield "no drop was found"
    if lost > NOTABLE:
        yield f"up to {lost:.0%} of the phase is in no drop, but in wisps that half fill no cell"
    counted = table[table.counted]
    volumes = counted.groupby("frame").volume
    is_bulk = (counted.volume > BULK * volumes.transform("sum")) & counted.wall
    if (is_bulk & (volumes.transform("size") > 1)).any():
        yield "one body at a wall has nearly all the volume; if it is a pool or jet, set leave_out"
