"""Turn outlines into table rows, frame by frame, and then into measures and codes."""

from collections import defaultdict

import numpy as np
import pandas as pd

from napari_droptrack.kinds.fixtures import CONTRASTS
from napari_droptrack.measures import brightness, droplets
from napari_droptrack.outlines.calibration import Calibration
from napari_droptrack.outlines.nesting import enclosed_pairs
from napari_droptrack.outlines.store import ContourStore
from napari_droptrack.progress import Progress, Work
from napari_droptrack.segmentation.found import Found
from napari_droptrack.shape.model import ShapeModel

BATCH = 4096
UNFAMILIAR = 0.05  # shape error, in radii, past which a code does not stand for the outline


class Collector:
    """Outlines go to the store at once; only a few numbers for each stay in memory."""

    def __init__(self, store: ContourStore) -> None:
        self.store = store
        self._columns: dict[str, list[np.ndarray]] = defaultdict(list)

    def add(self, frame: int, found: Found, picture: np.ndarray | None) -> None:
        ids = self.store.append(found.outlines)
        columns = {
            "frame": np.full(len(ids), frame),
            "droplet": ids,
            "confidence": found.confidence,
        }
        if picture is None:
            columns |= {"border": np.zeros(len(ids), bool), "fit_chance": np.ones(len(ids))}
            columns["mean_intensity"] = np.full(len(ids), np.nan)
        else:
            columns |= droplets.against_edge(found.outlines, picture.shape)
            columns["mean_intensity"] = brightness.mean_intensity(found.outlines, picture)
            columns |= zip(CONTRASTS, brightness.contrast(found.outlines, picture).T, strict=True)
        if found.labels is not None:
            columns["label"] = found.labels
        for name, column in columns.items():
            self._columns[name].append(column)

    @property
    def table(self) -> pd.DataFrame:
        columns = {name: np.concatenate(parts) for name, parts in self._columns.items()}
        return pd.DataFrame(columns).assign(added=False, deleted=False)


def nests(table: pd.DataFrame, store: ContourStore) -> np.ndarray:
    """Rows of (outer, inner) ids, among outlines that are in order of frame."""
    frames, ids, pairs = table.frame.to_numpy(), table.droplet.to_numpy(), []
    for rows in np.split(
        np.arange(len(ids)), np.unique(np.searchsorted(frames, frames[BATCH::BATCH]))
    ):
        pairs.append(ids[rows][np.column_stack(enclosed_pairs(store[ids[rows]], frames[rows]))])
    return np.concatenate(pairs)


def describing(
    table: pd.DataFrame, store: ContourStore, calibration: Calibration, model: ShapeModel
) -> Work[pd.DataFrame]:
    """The table with each outline's measures, code and pose."""
    parts, done = [], 0
    for ids in np.array_split(table.droplet.to_numpy(), len(table) // BATCH + 1):
        contours = store[ids]
        codes, angle, phase, error = model.describe(calibration.physical(contours))
        shape = {
            "z1": codes[:, 0],
            "z2": codes[:, 1],
            "shape_error": error,
            "unfamiliar": error > UNFAMILIAR,
            "angle_rad": angle,
            "phase_rad": phase,
        }
        parts.append(pd.DataFrame(droplets.measure(contours, calibration.squaring) | shape))
        yield Progress("Describing", done := done + len(ids), len(table))
    return table.assign(**pd.concat(parts).set_axis(table.index))
