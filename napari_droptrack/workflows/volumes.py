"""Find the drops of 3-D fields, a time step at a time, and measure, describe and track them.

The result of one simulation is a run. Its case is the time series that Mixer Forecast takes.
"""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from napari_droptrack.forecast.data.cases import Case
from napari_droptrack.io.fields.series import Series
from napari_droptrack.io.fields.sources import open_series
from napari_droptrack.io.models.shape import load_solid_model
from napari_droptrack.results.fields.census import left_out
from napari_droptrack.results.fields.findings import FieldFindings, FieldSource
from napari_droptrack.results.fields.links import link_drops
from napari_droptrack.results.fields.result import AXIS, Dispersion, case_of_drops, verdict_on
from napari_droptrack.results.verdict import RELIABLE
from napari_droptrack.shape import spherical
from napari_droptrack.shape.solids import SolidModel
from napari_droptrack.support.errors import InputError
from napari_droptrack.support.progress import Progress, Work, finish
from napari_droptrack.volumes import grids, meshes
from napari_droptrack.volumes.field_type import FieldType, infer_field_type
from napari_droptrack.volumes.fields import Drop, Field, FoundDrops, Grid, Surface
from napari_droptrack.volumes.measuring import measure_drops
from napari_droptrack.volumes.settings import VolumeSettings

MAX_SHAPE_ERROR_RADII = 0.05  # with a larger reconstruction error, a shape is `unfamiliar`
MAX_UNNOTED_LOSS = 0.01  # a note warns if a larger share of the phase's volume lies in no drop


def analyze_volume(
    source: Any, settings: VolumeSettings | None = None, **changes: Any
) -> Dispersion:
    """Find, measure, describe and track the drops of a 3-D field.

    Args:
        source: An array of ZYX or TZYX, or the path of a .npy, TIFF or VTK file, of a folder with a
            file per time, or of an OpenFOAM case. Time steps are read one by one.
        settings: The settings to start from. All have defaults.
        **changes: Single settings, as in `analyze_volume(field, spacing=(2, 1, 1), periodic="xy")`.

    Returns:
        A result that is corrected, saved, exported and compared like that of a movie. Its `table`
        is drops.csv and its `case` can be forecast. Its `notes` say how the values were read.

    Raises:
        InputError: If the source cannot be used, or does not show what its values are.
    """
    return finish(volume_analysis_steps(source, (settings or VolumeSettings()).changed(**changes)))


def volume_analysis_steps(given: Any, settings: VolumeSettings) -> Work[Dispersion]:
    series = open_series(given, settings)
    model = load_solid_model()
    source, table, descriptors = yield from _measurement_steps(series, settings, model)
    if isinstance(given, str | os.PathLike):
        source = replace(source, path=str(Path(given).resolve()))
    yield Progress("Linking", 0, 0)
    cell_side = np.cbrt(source.spacing.prod())
    links = link_drops(table, source.times, source.bounds, cell_side, settings.wraps)
    return Dispersion(FieldFindings(source, table, descriptors, model, links, series), settings)


def conversion_steps(given: Any, settings: VolumeSettings) -> Work[Case]:
    """Measure the drops and return only their case, without describing or tracking them."""
    source, table, _ = yield from _measurement_steps(open_series(given, settings), settings, None)
    table["counted"] = ~left_out(table, settings)
    case = case_of_drops(table, source)
    verdict = verdict_on(table, source.frames - 1)
    doubts = [] if verdict.level == RELIABLE else [verdict.reason, verdict.advice]
    return replace(case, notes=(*source.notes, *filter(None, doubts), *case.notes))


def case_from_labels(
    labels: Any, spacing: tuple[float, ...] = (1, 1, 1), time_step: float = 1, name: str = "labels"
) -> Case:
    """A case from 3-D labels. For any other field use `analyze_volume(...).case`.

    Args:
        labels: (T, Z, Y, X) labels, or a binary mask. Each connected region is a drop.
        spacing: The voxel's size along Z, Y and X. Volumes and areas are in its unit.
        time_step: The time between volumes.
        name: The name of the case.
    """
    settings = VolumeSettings().changed(holds="labels", spacing=spacing, time_step=time_step)
    return finish(conversion_steps(Series.of(name, labels), settings))


def with_its_field(run: Dispersion, given: Any = None) -> Dispersion:
    """Return a saved run with its field opened again, from `given` or else from its own path."""
    if given is None and run.source.path is None:
        raise InputError(f"{run.name}: its field was in no file, so it is not at hand")
    series = open_series(run.source.path if given is None else given, run.settings)
    if len(series.times) < run.source.frames:  # more are fine: the solver may have run on
        raise InputError(f"{series.name} has fewer times than {run.name} had")
    return replace(run, findings=replace(run.findings, series=series))


def surfaces_at(run: Dispersion, frame: int) -> list[Surface]:
    """Return the surface of each of this frame's rows of `table`, by reading the field again.

    Raises:
        InputError: If the field has gone or changed.
    """
    series = run.findings.series or with_its_field(run).findings.series
    drops = _find_drops(series.read(frame), run.source.field_type, run.settings).drops
    found = run.findings.table[run.findings.table.frame == frame]
    volumes = [drop.volume for drop in drops]
    if len(drops) != len(found) or not np.allclose(volumes, found.volume, rtol=1e-4, atol=0):
        raise InputError(f"{series.name} no longer holds the drops that were found in it")
    by_id = dict(zip(found.droplet, drops, strict=True))
    return [by_id[droplet].surface for droplet in run.sightings.droplet.iloc[run.rows(frame)]]


def _measurement_steps(
    series: Series, settings: VolumeSettings, model: SolidModel | None
) -> Work[tuple[FieldSource, pd.DataFrame, np.ndarray]]:
    """Return the source, a table of every time's drops and, with a model, their descriptors."""
    yield Progress("Reading", 0, 0)
    field_type, already_read = _decide_field_type(series, settings)
    tables, descriptors = [], []
    loss = 0.0  # the largest share of the phase's volume that lies in no drop
    for step, time in enumerate(series.times):
        field = already_read.pop(step, None) or _read_finite(series, step)
        found = _find_drops(field, field_type, settings)
        del field  # two time steps must never be in memory together
        table = measure_drops(found.drops).assign(frame=step, time=time)
        if model is not None:
            shapes, harmonics = _describe_shapes(found.drops, model)
            table = table.join(shapes)
            descriptors.append(harmonics)
        if found.phase_volume:
            loss = max(loss, 1 - table.volume.sum() / found.phase_volume)
        tables.append(table)
        found.drops.clear()
        yield Progress("Measuring drops", step + 1, len(series.times))
    table = pd.concat(tables, ignore_index=True)
    table["droplet"] = table.index

    notes = [f"read as {field_type}", *series.notes]
    if loss > MAX_UNNOTED_LOSS:
        notes.append(
            f"up to {loss:.0%} of the phase is in no drop, but in wisps that half fill no cell"
        )
    source = FieldSource(
        name=series.name,
        path=None,
        times=series.times,
        bounds=found.bounds,
        spacing=found.spacing,
        length_unit=series.length_unit,
        time_unit=series.time_unit,
        field_type=field_type,
        notes=tuple(notes),
    )
    return source, table, np.concatenate(descriptors or [np.empty(0)])


def _read_finite(series: Series, step: int) -> Field:
    """Return the field at one time step, or raise an error if it has NaN or infinite values."""
    field = series.read(step)
    if not np.isfinite([field.values.min(), field.values.max()]).all():
        time = series.times[step]
        raise InputError(f"{series.name}: the field at {time:g} holds NaN or infinity")
    return field


def _decide_field_type(
    series: Series, settings: VolumeSettings
) -> tuple[FieldType, dict[int, Field]]:
    """Decide what the field's values are, such as labels or volume fractions.

    Of the last, middle and first time step, the first with partly filled cells decides, since a run
    often starts from a bare mask or an empty field. If step 0 decides, its field is returned too,
    as {0: field}, to save reading it again.
    """
    last = len(series.times) - 1
    binary_steps = []
    for step in dict.fromkeys([last, last // 2, 0]):
        field = _read_finite(series, step)
        low, high = float(field.values.min()), float(field.values.max())
        if last == 0 or ((field.values > low) & (field.values < high)).any():
            break
        if low < high:
            binary_steps.append(step)
    else:
        step = binary_steps[0] if binary_steps else 0
        field = _read_finite(series, step)
    try:
        cell_volumes = None if isinstance(field, Grid) else meshes.cell_volumes(field)
        field_type = infer_field_type(field.values, settings, cell_volumes)
    except InputError as question:
        raise InputError(f"{series.name}: {question}") from None
    return field_type, {0: field} if step == 0 else {}


def _find_drops(field: Field, field_type: FieldType, settings: VolumeSettings) -> FoundDrops:
    if isinstance(field, Grid):
        return grids.find_drops(field, field_type, settings.wraps)
    if settings.periodic:
        raise InputError("periodic sides need a box of equal cells")
    return meshes.find_drops(field, field_type)


def _describe_shapes(drops: list[Drop], model: SolidModel) -> tuple[pd.DataFrame, np.ndarray]:
    """Return a table of each drop's two-number shape code and axis, and its spherical harmonics.

    `shape_error` is the RMS distance from the surface itself to the rebuilt one, in radii.
    """
    centred = [drop.surface.vertices - drop.centre for drop in drops]
    harmonics = [
        spherical.describe_surface(vertices, drop.surface.faces)
        for vertices, drop in zip(centred, drops, strict=True)
    ]
    descriptors = np.reshape(harmonics, (-1, len(spherical.DEGREES)))
    codes = model.encode(descriptors)
    rebuilt = model.zonal(codes)
    axes = spherical.best_axes(rebuilt, descriptors)
    shapes = pd.DataFrame(np.hstack([codes, axes]), columns=["z1", "z2", *AXIS])
    errors = map(spherical.rms_distance, centred, rebuilt, axes)
    shapes["shape_error"] = np.fromiter(errors, float)
    shapes["unfamiliar"] = ~(shapes.shape_error <= MAX_SHAPE_ERROR_RADII)
    return shapes, descriptors.astype(np.float32)
