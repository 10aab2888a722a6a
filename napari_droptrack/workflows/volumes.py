"""Find the drops of fields, a time step at a time, and measure, describe and track them.

The result of one simulation is a run. Its case is the time series that Mixer Forecast takes.
"""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from napari_droptrack.forecast.data.cases import Case
from napari_droptrack.io.fields.series import Series
from napari_droptrack.io.fields.sources import open_series
from napari_droptrack.results.fields.census import left_out
from napari_droptrack.results.fields.findings import FieldFindings
from napari_droptrack.results.fields.links import link_drops
from napari_droptrack.results.fields.result import Dispersion, case_of_drops, verdict_on
from napari_droptrack.results.verdict import RELIABLE
from napari_droptrack.support.errors import InputError
from napari_droptrack.support.progress import Progress, Work, finish
from napari_droptrack.volumes.fields import Surface
from napari_droptrack.volumes.finding import find_drops
from napari_droptrack.volumes.settings import VolumeSettings
from napari_droptrack.workflows.surveying import Survey, shape_model_of, survey_steps


def analyze_volume(
    source: Any, settings: VolumeSettings | None = None, **changes: Any
) -> Dispersion:
    """Find, measure, describe and track the drops of a 3-D, planar or axisymmetric field.

    Args:
        source: An array of YX, ZYX or TZYX, or the path of a .npy, TIFF or VTK file, of a folder
            with a file per time, or of an OpenFOAM case. Time steps are read one by one.
        settings: The settings to start from. All have defaults.
        **changes: Single settings, as in `analyze_volume(field, spacing=(2, 1, 1), periodic="xy")`.

    Returns:
        A result that is corrected, saved, exported and compared like that of a movie. Its `table`
        is drops.csv and its `case` can be forecast. Its `notes` say how the field was read.

    Raises:
        InputError: If the source cannot be used, or does not show what its values are.
    """
    return finish(volume_analysis_steps(source, (settings or VolumeSettings()).changed(**changes)))


def volume_analysis_steps(given: Any, settings: VolumeSettings) -> Work[Dispersion]:
    series = open_series(given, settings)
    source, table, descriptors = yield from survey_steps(series, settings, with_shapes=True)
    if isinstance(given, str | os.PathLike):
        source = replace(source, path=str(Path(given).resolve()))
    yield Progress("Linking", 0, 0)
    cell_side = np.cbrt(source.spacing.prod())
    links = link_drops(table, source.times, source.bounds, cell_side, source.geometry)
    model = shape_model_of(source.geometry)
    return Dispersion(FieldFindings(source, table, descriptors, model, links, series), settings)


def conversion_steps(given: Any, settings: VolumeSettings) -> Work[Case]:
    """Measure the drops and return only their case, without describing or tracking them."""
    survey = yield from survey_steps(open_series(given, settings), settings, with_shapes=False)
    return case_of_survey(survey, settings)


def case_of_survey(survey: Survey, settings: VolumeSettings) -> Case:
    source = survey.source
    table = survey.table.assign(counted=~left_out(survey.table, source, settings))
    case = case_of_drops(table, source)
    verdict = verdict_on(table, source)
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
    drops = find_drops(series.read(frame), run.source.field_type, run.geometry).drops
    found = run.findings.table[run.findings.table.frame == frame]
    volumes = [drop.volume for drop in drops]
    if len(drops) != len(found) or not np.allclose(volumes, found.volume, rtol=1e-4, atol=0):
        raise InputError(f"{series.name} no longer holds the drops that were found in it")
    by_id = dict(zip(found.droplet, drops, strict=True))
    return [by_id[droplet].surface for droplet in run.sightings.droplet.iloc[run.rows(frame)]]
