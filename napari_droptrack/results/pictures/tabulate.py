"""Turn outlines into table rows, frame by frame, and then into measures and codes."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np
import pandas as pd

from napari_droptrack.measures.registry import measured
from napari_droptrack.outlines.calibration import Calibration
from napari_droptrack.outlines.nesting import enclosed_pairs
from napari_droptrack.outlines.store import ContourStore
from napari_droptrack.segmentation.outcome import Segmentation
from napari_droptrack.shape.model import BATCH, ShapeModel
from napari_droptrack.support.progress import Progress, Work

UNFAMILIAR = 0.05  # shape error, in radii, past which a code does not stand for the outline


def readings(outcome: Segmentation, picture: np.ndarray | None) -> dict[str, np.ndarray]:
    """All that has to be taken while the picture is at hand."""
    count = len(outcome.outlines)
    columns = {"confidence": outcome.confidence}
    if picture is None:
        columns |= {"border": np.zeros(count, bool), "fit_chance": np.ones(count)}
        columns["mean_intensity"] = np.full(count, np.nan)
    else:
        columns |= measured(outcome.outlines, picture, with_picture=True)
    return columns if outcome.labels is None else columns | {"label": outcome.labels}


class Collector:
    """Outlines go to the store at once; only a few numbers for each stay in memory."""

    def __init__(self, store: ContourStore) -> None:
        self.store = store
        self._columns: dict[str, list[tuple[np.ndarray, np.ndarray]]] = defaultdict(list)

    def add(self, frame: int, outcome: Segmentation, picture: np.ndarray | None) -> None:
        self.put(frame, outcome.outlines, readings(outcome, picture))

    def put(self, frame: int, outlines: np.ndarray, columns: dict[str, np.ndarray]) -> np.ndarray:
        """Outlines with their `readings`. Returns their ids."""
        ids = self.store.append(outlines)
        self.note(ids, {"frame": np.full(len(ids), frame), "droplet": ids} | columns)
        return ids

    def note(self, ids: np.ndarray, columns: Mapping[str, np.ndarray]) -> None:
        """More of some outlines' measures. Stills in colour, for one, have more than grey ones."""
        for name, column in columns.items():
            self._columns[name].append((ids, column))

    @property
    def table(self) -> pd.DataFrame:
        columns = {}
        for name, parts in self._columns.items():
            ids, values = map(np.concatenate, zip(*parts, strict=True))
            columns[name] = pd.Series(values, ids)
        return pd.DataFrame(columns).reset_index(drop=True).assign(added=False)


def nests(table: pd.DataFrame, store: ContourStore) -> np.ndarray:
    """Rows of (outer, inner) ids, among outlines that are in order of frame."""
    frames = table.frame.to_numpy()
    ids = table.droplet.to_numpy()
    pairs = []
    for rows in np.split(
        np.arange(len(ids)), np.unique(np.searchsorted(frames, frames[BATCH::BATCH]))
    ):
        pairs.append(ids[rows][np.column_stack(enclosed_pairs(store[ids[rows]], frames[rows]))])
    return np.concatenate(pairs)


def describing(
    table: pd.DataFrame, store: ContourStore, calibration: Calibration, model: ShapeModel
) -> Work[pd.DataFrame]:
    """The table with each outline's measures, code and pose."""
    parts = []
    done = 0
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
        parts.append(
            pd.DataFrame(measured(contours, calibration.to_square, with_picture=False) | shape)
        )
        yield Progress("Describing", done := done + len(ids), len(table))
    return table.assign(**pd.concat(parts).set_axis(table.index))


def rebuilt(
    table: pd.DataFrame, rows: slice | np.ndarray, calibration: Calibration, model: ShapeModel
) -> np.ndarray:
    """The inverse of `describing`: outlines from the codes and poses in these rows."""
    names = ["z1", "z2", "angle_rad", "phase_rad", "diameter_px", "y_px", "x_px"]
    values = table.iloc[rows].reindex(columns=names).to_numpy(float)
    parts = []
    for batch in np.array_split(values, len(values) // BATCH + 1):
        unit = model.rebuild(batch[:, :2], batch[:, 2], batch[:, 3])
        sized = unit * batch[:, 4, None, None] / 2 / calibration.to_square
        parts.append((sized + batch[:, None, 5:]).astype(np.float32))
    return np.concatenate(parts)
