"""Put attached drops among the networks' outlines, in place of what those made of the rig."""

from itertools import compress

import numpy as np
from scipy import ndimage
from skimage.segmentation import clear_border

from napari_droptrack.outlines import geometry
from napari_droptrack.segmentation.attached.closing import Attached
from napari_droptrack.segmentation.attached.silhouette import levels_of
from napari_droptrack.segmentation.batch import CELL_PX, Batch
from napari_droptrack.segmentation.networks.architecture import TRACER_FEATURES
from napari_droptrack.segmentation.outcome import Run, Segmentation
from napari_droptrack.segmentation.pyramid import values_at

CONFIDENCE = 0.99  # the rig bears it out
MIN_SHARE_OF_RIM = 0.25  # of a free drop's outline, which lies at a dark patch of its own


def show_nothing_else(drops: list[list[Attached]], batch: Batch) -> bool:
    """Whether each frame has attached drops and nothing loose, so that no network need run."""
    if not (drops and all(map(_have_a_rig, drops))):
        return False
    return not any(_loose(cells).any() for cells in batch.cells)


def empty_run(length: int) -> Run:
    outlines = np.empty((0, geometry.POINTS, 2), np.float32)
    appearance = np.empty((0, TRACER_FEATURES), np.uint8)
    return Run(length, np.empty(0, int), Segmentation(outlines, np.empty(0), appearance))


def with_attached(
    run: Run, drops: list[list[Attached]], batch: Batch
) -> tuple[Run, dict[int, Attached]]:
    """The run with these drops of its frames, and the drops by their rows in it.

    The networks' outlines of those drops, and of their glints, reflections and rig, are left out.
    """
    found, index = run.found, run.batch_index
    added = [drop for frame in drops for drop in frame]
    if not added:
        return run, {}
    is_free = np.ones(len(index), bool)
    for frame in compress(range(run.length), drops):
        if len(rows := np.flatnonzero(index == frame)):
            is_free[rows] = _are_free(found.outlines[rows], drops[frame], batch.cells[frame])
    found = found.only(is_free)
    assert found.appearance is not None
    outlines = np.array([drop.outline for drop in added], found.outlines.dtype)
    joined = Segmentation(
        np.concatenate([found.outlines, outlines]),
        np.append(found.confidence, np.full(len(added), CONFIDENCE)),
        np.pad(found.appearance, [(0, len(added)), (0, 0)]),
    )
    index = np.append(index[is_free], np.arange(run.length).repeat(list(map(len, drops))))
    order = np.argsort(index, kind="stable")
    by_row = dict(zip(np.argsort(order)[-len(added) :].tolist(), added, strict=True))
    return Run(run.length, index[order], joined.only(order)), by_row


def _have_a_rig(drops: list[Attached]) -> bool:
    return not all(drop.is_on_lower_edge for drop in drops)


def _loose(cells: np.ndarray) -> np.ndarray:
    """The dark cells that are not joined to the picture's border, as the rig is."""
    levels = levels_of(cells)
    return clear_border(cells < (levels.edge + levels.light) / 2)  # a small drop's are paler


def _are_free(outlines: np.ndarray, drops: list[Attached], cells: np.ndarray) -> np.ndarray:
    """Whether each outline is of another drop, which casts a silhouette apart from the rig's."""
    middles = geometry.to_complex(outlines[:, ::10].mean(axis=1))
    is_free = ~np.any([drop.holds(middles) for drop in drops], axis=0)
    if not (is_free.any() and _have_a_rig(drops)):
        return is_free
    near_loose = ndimage.maximum_filter(_loose(cells), 3)
    at_rims = values_at(near_loose, (outlines[:, ::10] + 0.5) / CELL_PX - 0.5)
    return is_free & (at_rims.mean(axis=1) > MIN_SHARE_OF_RIM)
