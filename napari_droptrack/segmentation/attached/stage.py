"""Find the attached drops of an input."""

from copy import copy

import numpy as np
from numpy.typing import ArrayLike

from napari_droptrack.outlines import geometry
from napari_droptrack.outlines.lines import Line
from napari_droptrack.segmentation.attached.closing import Attached
from napari_droptrack.segmentation.attached.following import Follower
from napari_droptrack.segmentation.attached.recognising import Known, recognise
from napari_droptrack.segmentation.attached.silhouette import is_plain, levels_of
from napari_droptrack.segmentation.batch import Batch

FRAMES_BETWEEN_SEARCHES = 32  # a drop that is found is followed back through those before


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
