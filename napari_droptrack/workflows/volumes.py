"""From a series of 3-D labels to a case for Mixer Forecast."""

from typing import Any

import numpy as np
import pandas as pd

from napari_droptrack.forecast.data.cases import Case
from napari_droptrack.measures.voxels import drops_in_3d
from napari_droptrack.segmentation.labels import pieces
from napari_droptrack.support.errors import InputError
from napari_droptrack.support.progress import Progress, Work, finish


def converting_labels(
    labels: Any, spacing: tuple[float, ...], time_step: float, name: str, unit: str | None = None
) -> Work[Case]:
    if len(labels.shape) != 4:
        raise InputError(f"{name}: 3-D labels over time have axes TZYX, not shape {labels.shape}")
    volumes = []
    areas = []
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
    """A case from a simulation's 3-D drops. For 2-D labels use `analyze(method="labels")`.

    Args:
        labels: (T, Z, Y, X) labels, or a binary mask. Each connected region is a drop.
        spacing: The voxel's size along Z, Y and X. Volumes and areas are in its unit.
        time_step: The time between volumes.
        name: Of the case.
    """
    return finish(converting_labels(labels, spacing, time_step, name))
