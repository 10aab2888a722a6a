"""From a series of 3-D labels to a case for Mixer Forecast."""

from typing import Any

import numpy as np
import pandas as pd

from napari_droptrack.forecast.data.cases import Case
from napari_droptrack.io.pictures.volumes import Volumes
from napari_droptrack.measures.voxels import drops_in_3d
from napari_droptrack.segmentation.labels import pieces
from napari_droptrack.support.progress import Progress, Work, finish


def converting_labels(labels: Volumes) -> Work[Case]:
    volumes = []
    areas = []
    for step in range(len(labels.times)):
        own, area = drops_in_3d(pieces(np.asarray(labels.read(step))), labels.spacing)
        volumes.append(own)
        areas.append(area.sum())
        yield Progress("Measuring drops", step + 1, len(labels.times))
    table = pd.DataFrame({"ND": list(map(len, volumes)), "IA": areas}, labels.times)
    units = {"time": labels.time_unit} if labels.time_unit else {}
    return Case(
        labels.name, table, volumes, length_unit=labels.length_unit, units=units, notes=labels.notes
    )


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
    return finish(converting_labels(Volumes.of(name, labels).spaced(spacing).paced(time_step)))
