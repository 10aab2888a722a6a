"""Find the attached drops of an input, and put them in place of what the networks made of them."""

from copy import copy
from itertools import compress

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage
from skimage.segmentation import clear_border

from napari_droptrack.outlines import geometry
from napari_droptrack.segmentation.attached.closing import Attached
from napari_droptrack.segmentation.attached.following import Follower
from napari_droptrack.segmentation.attached.lines import Line
from napari_droptrack.segmentation.attached.recognising import Known, recognise
from napari_droptrack.segmentation.attached.silhouette import is_plain, levels_of
from napari_droptrack.segmentation.batch import CELL_PX, Batch
from napari_droptrack.segmentation.outcome import Run, Segmentation
from napari_droptrack.segmentation.pyramid import values_at

FRAMES_BETWEEN_SEARCHES = 32  # a drop that is found is followed back through those before
CONFIDENCE = 0.99  # the rig bears it out
MIN_SHARE_OF_RIM = 0.25  # of a free drop's outline, which lies at a dark patch of its own


class AttachedDrops:
    """Goes through the frames of one input in order."""

    def __init__(self, baseline: ArrayLike | None, is_movie: bool) -> None:
        """`baseline` is two (y, x) points, if the user gave it."""
        self._known = Known(
            None if baseline is None else Line.through(*geometry.to_complex(np.array(baseline)))
        )
        self._is_movie = is_movie
        self._follower: Follower | None = None
        self._patience = 0  # every frame is searched for a while after a drop was last seen

    def find(self, batch: Batch) -> list[list[Attached]]:
        """The drops of each frame of the next batch."""
        found: list[list[Attached]] = [[] for _ in range(len(batch))]
        searched = -1
        for index in range(len(batch)):
            is_due = (index + 1) % FRAMES_BETWEEN_SEARCHES == 0 or index + 1 == len(batch)
            self._patience -= 1
            if self._patience > 0 or is_due:
                found[index] = self._next(batch, index, is_due)
                if found[index]:
                    self._patience = FRAMES_BETWEEN_SEARCHES
                    backward = copy(self)
                    backward._follower = copy(self._follower)
                    for earlier in range(index - 1, searched, -1):
                        found[earlier] = backward._next(batch, earlier, is_due=False)
                searched = index
        return found

    def _next(self, batch: Batch, index: int, is_due: bool) -> list[Attached]:
        """Follow the drops into a frame. Recognise them if that fails, and anyway now and then."""
        grey = batch.grey[index]
        followed = self._follower.step(grey) if self._follower else []
        if followed and not is_due:
            return followed
        levels = levels_of(batch.cells[index])
        is_worth_it = self._known.given or is_plain(batch.cells[index], levels)
        drops = recognise(grey, levels, self._known) if is_worth_it else []
        if not drops:
            self._follower = self._follower if followed else None
            return followed
        if self._is_movie:
            self._follower = Follower(drops, grey, levels)
            if (surface := drops[0].rig.surface) and surface.is_mirror:
                self._known = self._known._replace(mirror=surface.baseline)
        return drops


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
        rows = slice(*np.searchsorted(index, [frame, frame + 1]))
        is_free[rows] = _are_free(found.outlines[rows], drops[frame], batch.cells[frame])
    found = found.only(is_free)
    assert found.appearance is not None
    joined = Segmentation(
        np.concatenate(
            [found.outlines, [drop.outline for drop in added]], dtype=found.outlines.dtype
        ),
        np.append(found.confidence, np.full(len(added), CONFIDENCE, found.confidence.dtype)),
        np.pad(found.appearance, [(0, len(added)), (0, 0)]),
    )
    index = np.append(index[is_free], np.arange(run.length).repeat(list(map(len, drops))))
    order = np.argsort(index, kind="stable")
    rows_of_added = np.argsort(order)[-len(added) :].tolist()
    return Run(run.length, index[order], joined.only(order)), dict(
        zip(rows_of_added, added, strict=True)
    )


def _are_free(outlines: np.ndarray, drops: list[Attached], cells: np.ndarray) -> np.ndarray:
    """Whether each outline is of another drop, which casts a silhouette apart from the rig's."""
    middles = geometry.to_complex(outlines[:, ::10].mean(axis=1))
    is_free = ~np.any([drop.holds(middles) for drop in drops], axis=0)
    if not is_free.any() or all(drop.is_on_lower_edge for drop in drops):  # which is no rig
        return is_free
    levels = levels_of(cells)
    is_dark = cells < (levels.edge + levels.light) / 2  # a small drop's cells are paler
    is_loose = ndimage.binary_dilation(clear_border(is_dark), np.ones((3, 3)))
    at_rims = values_at(is_loose, (outlines[:, ::10] + 0.5) / CELL_PX - 0.5)
    return is_free & (at_rims.mean(axis=1) > MIN_SHARE_OF_RIM)
