"""Turn outlines into table rows, frame by frame, and then into measures and shape codes.

An outline's id is its place in the `ContourStore`, and is in the column `droplet`. A shape code is
two numbers, z1 and z2. Its pose is the rotation (`angle_rad`) and starting point (`phase_rad`).
"""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np
import pandas as pd

from napari_droptrack.measures.pictures import Pictures
from napari_droptrack.measures.registry import apply_measures
from napari_droptrack.outlines.calibration import Calibration
from napari_droptrack.outlines.nesting import enclosed_pairs
from napari_droptrack.outlines.store import ContourStore
from napari_droptrack.results.pictures.measuring import attached
from napari_droptrack.segmentation.outcome import Segmentation
from napari_droptrack.shape.model import MAX_SHAPE_ERROR_RADII, OUTLINES_PER_BATCH, ShapeModel
from napari_droptrack.support.progress import Progress, Work


def measure_on_picture(
    segmentation: Segmentation, picture: Pictures | np.ndarray | None
) -> dict[str, np.ndarray]:
    """The columns that need the picture, and so must be measured while it is at hand."""
    if isinstance(picture, np.ndarray):
        picture = Pictures.of(picture, segmentation.outlines)
    count = len(segmentation.outlines)
    columns = {"confidence": segmentation.confidence}
    if segmentation.length_ratio is not None:
        columns["length_ratio"] = segmentation.length_ratio
    if picture is None:
        columns |= {"border": np.zeros(count, bool), "fit_chance": np.ones(count)}
        columns["mean_intensity"] = np.full(count, np.nan)
    else:
        columns |= apply_measures(segmentation.outlines, picture, with_picture=True)
    return columns if segmentation.labels is None else columns | {"label": segmentation.labels}


class Collector:
    """Gathers outlines in a store, and keeps only a few numbers for each in memory."""

    def __init__(self, store: ContourStore) -> None:
        self.store = store
        # Each column is a list of pieces, as (ids, values).
        self._columns: dict[str, list[tuple[np.ndarray, np.ndarray]]] = defaultdict(list)
        self._amendments: list[tuple[np.ndarray, Mapping[str, np.ndarray]]] = []
        self._appearances: list[np.ndarray] = []

    def add(self, frame: int, segmentation: Segmentation, picture: np.ndarray | None) -> np.ndarray:
        """Measure and add a frame's outlines, and return their ids."""
        return self.add_measured(frame, segmentation, measure_on_picture(segmentation, picture))

    def add_measured(
        self, frame: int | np.ndarray, segmentation: Segmentation, columns: dict[str, np.ndarray]
    ) -> np.ndarray:
        """Add outlines with their `measure_on_picture`, and return their ids."""
        if segmentation.appearance is not None:
            self._appearances.append(segmentation.appearance)
        ids = self.store.append(segmentation.outlines)
        self.add_columns(ids, {"frame": np.full(len(ids), frame), "droplet": ids} | columns)
        return ids

    def add_columns(self, ids: np.ndarray, columns: Mapping[str, np.ndarray]) -> None:
        """Add columns for some outlines. The other outlines get NaN in them."""
        for name, column in columns.items():
            self._columns[name].append((ids, column))

    def amend(self, ids: np.ndarray, columns: Mapping[str, np.ndarray]) -> None:
        """Replace some outlines' values in columns that every outline already has."""
        self._amendments.append((ids, columns))

    @property
    def appearance(self) -> np.ndarray | None:
        """A row of the tracer's features for each id, if the outlines came from the networks."""
        return np.concatenate(self._appearances) if self._appearances else None

    @property
    def table(self) -> pd.DataFrame:
        columns = {}
        for name, parts in self._columns.items():
            ids, values = map(np.concatenate, zip(*parts, strict=True))
            columns[name] = pd.Series(values, ids)
        for ids, amended in self._amendments:
            for name, values in amended.items():
                columns[name].loc[ids] = values.astype(columns[name].dtype)
        table = pd.DataFrame(columns).reset_index(drop=True)
        return table.assign(added=False)  # none of these was added by hand


def find_nested_pairs(table: pd.DataFrame, store: ContourStore) -> np.ndarray:
    """The (outer, inner) ids of each outline within another. The table is in order of frame."""
    frames = table.frame.to_numpy()
    ids = table.droplet.to_numpy()
    pairs = []
    first_frames = frames[OUTLINES_PER_BATCH::OUTLINES_PER_BATCH]  # a batch holds whole frames
    batch_starts = np.unique(np.searchsorted(frames, first_frames))
    for rows in np.split(np.arange(len(ids)), batch_starts):
        batch_ids = ids[rows]
        outer, inner = enclosed_pairs(store[batch_ids], frames[rows])
        pairs.append(np.column_stack([batch_ids[outer], batch_ids[inner]]))
    return np.concatenate(pairs)


def description_steps(
    table: pd.DataFrame, store: ContourStore, calibration: Calibration, model: ShapeModel
) -> Work[pd.DataFrame]:
    """The table with each outline's measures, code and pose."""
    parts = []
    done = 0
    for ids in np.array_split(table.droplet.to_numpy(), len(table) // OUTLINES_PER_BATCH + 1):
        contours = store[ids]
        codes, angle, phase, error = model.describe(calibration.physical(contours))
        shape = {
            "z1": codes[:, 0],
            "z2": codes[:, 1],
            "shape_error": error,
            "unfamiliar": error > MAX_SHAPE_ERROR_RADII,
            "angle_rad": angle,
            "phase_rad": phase,
        }
        measures = apply_measures(contours, calibration.to_square, with_picture=False)
        parts.append(pd.DataFrame(measures | shape))
        done += len(ids)
        yield Progress("Describing", done, len(table))
    table = table.assign(**pd.concat(parts).set_axis(table.index))
    if "length_ratio" in table:
        table["circularity"] /= table.length_ratio.fillna(1) ** 2
    return attached.with_measures(table, store, calibration.to_square)


def rebuild_outlines(
    table: pd.DataFrame, rows: slice | np.ndarray, calibration: Calibration, model: ShapeModel
) -> np.ndarray:
    """The inverse of `description_steps`: outlines from the codes and poses in these rows."""
    names = ["z1", "z2", "angle_rad", "phase_rad", "diameter_px", "y_px", "x_px"]
    values = table.iloc[rows].reindex(columns=names).to_numpy(float)
    parts = []
    for batch in np.array_split(values, len(values) // OUTLINES_PER_BATCH + 1):
        codes, centres = batch[:, :2], batch[:, 5:]
        angles, phases, diameters = batch[:, 2:5].T
        of_unit_radius = model.rebuild(codes, angles, phases)
        sized = of_unit_radius * diameters[:, None, None] / 2 / calibration.to_square
        parts.append((sized + centres[:, None]).astype(np.float32))
    return np.concatenate(parts)
