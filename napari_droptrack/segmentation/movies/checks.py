"""The shortcut's check on itself: some frames are also searched in full, for comparison."""

import numpy as np

from napari_droptrack.outlines import geometry
from napari_droptrack.outlines.nesting import enclosed_pairs
from napari_droptrack.segmentation.confidence import DEFAULT_MIN_CONFIDENCE
from napari_droptrack.segmentation.movies.change import Change
from napari_droptrack.segmentation.movies.explaining import rim_contrasts
from napari_droptrack.segmentation.movies.sightings import Sightings
from napari_droptrack.segmentation.stills.pipeline import SAME_DROP_MISMATCH

# The pictures between two checks. Agreement multiplies them by the factor, and a miss divides them.
MIN_INTERVAL = 4
MAX_INTERVAL = 1024
INTERVAL_FACTOR = 3
MAX_WRONG_SHARE = 0.01
MIN_CONFIDENCE_OF_FALSE = 0.8  # less confident outlines come and go in a full search too
MIN_RIM_CONTRAST = 1.6  # in thresholds; a new droplet with a fainter rim may not show as a change
MAX_RIMS = 32


class Checks:
    def __init__(self) -> None:
        self._interval = MIN_INTERVAL
        self.pictures_to_next = MIN_INTERVAL
        self._agrees = True
        self._sees_rims = True

    @property
    def is_trusted(self) -> bool:
        """If not, every frame is to be searched in full."""
        return self._agrees and self._sees_rims

    def test_rims(self, full: Sightings, change: Change) -> None:
        """Note whether the droplets of a full search stand out from the noise of the cells."""
        drops = full[(full.checked_confidence >= DEFAULT_MIN_CONFIDENCE) & ~full.is_speck]
        if len(drops):
            sample = drops[:: len(drops) // MAX_RIMS + 1]
            self._sees_rims = bool(np.median(rim_contrasts(change, sample)) > MIN_RIM_CONTRAST)

    def is_due_after(self, pictures: int) -> bool:
        """Count these pictures off, and say whether the last of them is to be checked."""
        self.pictures_to_next -= pictures
        return self.pictures_to_next == 0

    def compare(self, quick: Sightings, full: Sightings, shape: tuple[int, ...]) -> np.ndarray:
        """Judge the shortcut's sightings of one frame by a full search. Returns which are false."""
        is_whole = geometry.in_view(full.snapped, shape).all(axis=1)
        counted = full[is_whole & (full.checked_confidence >= DEFAULT_MIN_CONFIDENCE)]
        _, inner = enclosed_pairs(counted.snapped)
        is_wanted = np.ones(len(counted), bool)
        is_wanted[inner] = ~counted.is_speck[inner]  # another network counts those
        wanted = counted[is_wanted].proposals
        is_missed = ~wanted.duplicates(quick.proposals, SAME_DROP_MISMATCH)
        is_false = ~quick.proposals.duplicates(full.proposals, SAME_DROP_MISMATCH)
        is_false &= quick.checked_confidence >= MIN_CONFIDENCE_OF_FALSE
        agrees = is_missed.sum() + is_false.sum() <= MAX_WRONG_SHARE * len(wanted)
        self._agrees = agrees or self._interval > MIN_INTERVAL
        interval = self._interval * INTERVAL_FACTOR if agrees else self._interval // INTERVAL_FACTOR
        self._interval = self.pictures_to_next = int(np.clip(interval, MIN_INTERVAL, MAX_INTERVAL))
        return is_false
