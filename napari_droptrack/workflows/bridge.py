"""From a movie, or a series of 3-D labels, to a case for Mixer Forecast."""

from pathlib import PurePath
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from napari_droptrack.errors import InputError
from napari_droptrack.forecast.cases import Case
from napari_droptrack.kinds.decision import are_drops
from napari_droptrack.measures.droplets import surface_area
from napari_droptrack.measures.voxels import drops_in_3d
from napari_droptrack.progress import Progress, Work, finish
from napari_droptrack.segmentation.labels import pieces

if TYPE_CHECKING:
    from napari_droptrack.workflows.result import Result


def to_case(result: "Result", name: str | None = None) -> Case:
    """A step per distinct picture, from its whole droplets and satellites. In µm and s if known."""
    source, calibration = result.source, result.calibration
    if not source.is_movie:
        raise InputError(f"{source.name} is not a movie, so it has no time steps")
    kept = result.sightings
    kept = kept[are_drops(kept, satellites=True) & kept.frame.isin(source.first_frames)]
    size, steps = calibration.pixel_um or 1.0, len(source.first_frames)
    step = source.pictures[kept.frame]
    volumes = np.split(kept.volume_px3.to_numpy() * size**3, np.searchsorted(step, range(1, steps)))
    areas = surface_area(kept.diameter_px.to_numpy(), *source.channel(result.settings))
    area = np.bincount(step, areas * size**2, steps)
    interval = source.frames_per_picture / calibration.fps if calibration.fps else 1
    table = pd.DataFrame(
        {"ND": np.bincount(step, minlength=steps), "IA": area}, np.arange(steps) * interval
    )
    return Case(
        name or PurePath(source.name).stem,
        table,
        volumes,
        length_unit="um" if calibration.pixel_um else "px",
    )


def converting_labels(
    labels: Any, spacing: tuple[float, ...], time_step: float, name: str, unit: str | None = None
) -> Work[Case]:
    if len(labels.shape) != 4:
        raise InputError(f"{name}: 3-D labels over time have axes TZYX, not shape {labels.shape}")
    volumes, areas = [], []
    for step in range(labels.shape[0]):
        own, area = drops_in_3d(pieces(np.asarray(labels[step])), spacing)
        volumes.append(own)
        areas.append(area.sum())
        yield Progress("Measuring drops", step + 1, labels.shape[0])
    table = pd.DataFrame(
        {"ND": list(map(len, volumes)), "IA": areas}, time_step * np.arange(len(areas))
    )
    return Case(name, table, volumes, length_unit=unit)


def case_from_labels(
    labels: Any, spacing: tuple[float, ...] = (1, 1, 1), time_step: float = 1, name: str = "labels"
) -> Case:
    """From (T, Z, Y, X) labels or a binary mask. For 2-D labels use `analyze(method="labels")`."""
    return finish(converting_labels(labels, spacing, time_step, name))
