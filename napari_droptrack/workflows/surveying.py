"""Measure the drops of a field's times, one at a time, and go on as the solver writes more."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from napari_droptrack.io.fields.series import Series
from napari_droptrack.io.models.shape import load_shape_model, load_solid_model
from napari_droptrack.measures.droplets import MIN_FIT_CHANCE_PER_AXIS
from napari_droptrack.results.fields import shapes
from napari_droptrack.results.fields.findings import FieldSource
from napari_droptrack.support.errors import InputError
from napari_droptrack.support.progress import Progress, Work
from napari_droptrack.volumes.field_type import INTENSITY, LABELS, FieldType, infer_field_type
from napari_droptrack.volumes.fields import Field, FoundDrops, Grid
from napari_droptrack.volumes.finding import decide_geometry, find_drops
from napari_droptrack.volumes.geometry import PLANAR, Geometry
from napari_droptrack.volumes.measuring import measure_planar, measure_solids
from napari_droptrack.volumes.settings import VolumeSettings
from napari_droptrack.volumes.unfolding import domains_in_whole

MAX_UNNOTED_LOSS = 0.01  # a note warns if a larger share of the phase's volume lies in no drop


class Survey(NamedTuple):
    source: FieldSource
    table: pd.DataFrame  # a row per drop and time
    descriptors: np.ndarray  # empty if the shapes were not asked for


def shape_model_of(geometry: Geometry) -> Any:
    return load_shape_model() if geometry.kind == PLANAR else load_solid_model()


def survey_steps(
    series: Series, settings: VolumeSettings, with_shapes: bool, earlier: Survey | None = None
) -> Work[Survey]:
    """Measure each time that an `earlier` survey of this run lacks, or that was written again.

    The earlier times stay, also if the solver has deleted them since.
    """
    yield Progress("Reading", 0, 0)
    reader = _Reader(series)
    # A run often starts from a bare mask, which passes for labels until a later time shows more.
    if earlier is None or earlier.source.field_type.holds == LABELS:
        field_type, geometry = _decide_how_to_read(reader, settings)
        earlier = earlier if earlier and earlier.source.field_type == field_type else None
    if earlier is not None:
        field_type, geometry = earlier.source.field_type, earlier.source.geometry
    written = series.written or [0] * len(series.times)
    kept, first_new = _count_unchanged(earlier, series.times, written)
    tables, times, stamps, loss = [], [], [], 0.0
    if earlier is not None:
        source = earlier.source
        tables.append(earlier.table[earlier.table.frame < kept])
        times, stamps = list(source.times[:kept]), list(source.written[:kept])
        bounds, spacing, loss = source.bounds, source.spacing, source.loss
    descriptors, model = [], shape_model_of(geometry) if with_shapes else None

    for step in range(first_new, len(series.times)):
        field = reader.read(step)
        if field is None:
            break
        found = find_drops(field, field_type, geometry)
        del field  # two time steps must never be in memory together
        table, described = _measure(found, field_type, geometry, model)
        if found.phase_volume:
            in_drops = table.volume @ table.copies / domains_in_whole(geometry)
            loss = max(loss, 1 - in_drops / found.phase_volume)
        tables.append(table.assign(frame=len(times), time=series.times[step]))
        descriptors.append(described)
        times.append(series.times[step])
        stamps.append(written[step])
        bounds, spacing = found.bounds, found.spacing
        found.drops.clear()
        yield Progress("Measuring drops", step + 1, len(series.times))

    notes = [f"read as {geometry}, and as {field_type}", *series.notes, *reader.notes]
    if loss > MAX_UNNOTED_LOSS:
        notes.append(
            f"up to {loss:.0%} of the phase is in no drop, but in wisps that half fill no cell"
        )
    source = FieldSource(
        name=series.name,
        path=None,
        times=np.array(times),
        bounds=bounds,
        spacing=spacing,
        length_unit=series.length_unit,
        time_unit=series.time_unit,
        field_type=field_type,
        geometry=geometry,
        notes=tuple(notes),
        written=tuple(stamps),
        loss=loss,
    )
    table = pd.concat(tables, ignore_index=True)
    table["droplet"] = table.index
    return Survey(source, table, np.concatenate(descriptors or [np.empty(0)]))


def _count_unchanged(
    earlier: Survey | None, times: np.ndarray, written: Sequence[int]
) -> tuple[int, int]:
    """Return how many times of an earlier survey still hold, and the first step to measure."""
    if earlier is None:
        return 0, 0
    known = set(zip(earlier.source.times, earlier.source.written, strict=True))
    is_known = [pair in known for pair in zip(times, written, strict=True)]
    if all(is_known):
        return int((earlier.source.times <= times[-1]).sum()), len(times)
    first_new = is_known.index(False)
    return int((earlier.source.times < times[first_new]).sum()), first_new


class _Reader:
    """Reads a series, and leaves out a last time that the solver has not finished writing."""

    def __init__(self, series: Series) -> None:
        self.series = series
        self.notes: list[str] = []
        self.kept: dict[int, Field] = {}  # a field that was read ahead of its turn

    def read(self, step: int) -> Field | None:
        series, time = self.series, self.series.times[step]
        try:
            field = self.kept.pop(step, None) or series.read(step)
        except InputError:
            if not 0 < step == len(series.times) - 1:
                raise
            self.notes = [f"time {time:g} looks half-written, and is left out"]
            return None
        if not np.isfinite([field.values.min(), field.values.max()]).all():
            raise InputError(f"{series.name}: the field at {time:g} holds NaN or infinity")
        return field


def _decide_how_to_read(reader: _Reader, settings: VolumeSettings) -> tuple[FieldType, Geometry]:
    """Decide what the field's values are, such as labels or volume fractions, and its geometry.

    Of the last, middle and first time step, the first with partly filled cells decides, since a run
    often starts from a bare mask or an empty field.
    """
    last = len(reader.series.times) - 1
    binary_steps = []
    for step in dict.fromkeys([last, last // 2, 0]):
        field = reader.read(step)
        if field is None:
            continue
        low, high = float(field.values.min()), float(field.values.max())
        if last == 0 or ((field.values > low) & (field.values < high)).any():
            break
        if low < high:
            binary_steps.append(step)
    else:
        step = binary_steps[0] if binary_steps else 0
        field = reader.read(step)
    assert field is not None
    if step == 0:
        reader.kept[0] = field
    try:
        sizes = None if isinstance(field, Grid) else field.sizes
        field_type = infer_field_type(field.values, settings, sizes)
        geometry = decide_geometry(field, field_type, settings)
        is_guessed = settings.holds == settings.geometry == "auto" and settings.threshold is None
        if is_guessed and field_type.holds == INTENSITY and geometry.kind == PLANAR:
            raise InputError(
                "it holds 2-D pictures and is no volume; use Droplet Shapes (droptrack analyze), "
                "or set geometry"
            )
    except InputError as question:
        raise InputError(f"{reader.series.name}: {question}") from None
    return field_type, geometry


def _measure(
    found: FoundDrops, field_type: FieldType, geometry: Geometry, model: Any
) -> tuple[pd.DataFrame, np.ndarray]:
    """Return a table of one time's drops and, with a shape model, their descriptors."""
    if geometry.kind == PLANAR:
        table, outlines = measure_planar(found.drops, geometry)
        described = model and shapes.describe_outlines(outlines, model)
    else:
        table = measure_solids(found.drops)
        described = model and shapes.describe_surfaces(found.drops, model)
    table = table.assign(border=False, fit_chance=1.0)
    if field_type.holds == INTENSITY:  # A stack's sides are the edge of the view, and no walls.
        extents = np.reshape(
            [np.ptp(drop.surface.vertices, axis=0) for drop in found.drops], (-1, 3)
        )
        chances = np.maximum(1 - extents / np.ptp(found.bounds, axis=0), MIN_FIT_CHANCE_PER_AXIS)
        is_open = np.isin(range(3), geometry.axes) & (geometry.periods == 0)
        fit_chance = chances[:, is_open].prod(axis=1)
        table = table.assign(border=table.wall, fit_chance=fit_chance, wall=False, wetted_area=0.0)
    if not described:
        return table, np.empty(0)
    return table.join(described[0]), described[1].astype(np.float32)
