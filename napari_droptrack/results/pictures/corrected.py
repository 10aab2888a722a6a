"""Training labels from a corrected result: its true outlines, and where the user has checked."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from napari_droptrack.kinds.decision import DEBRIS
from napari_droptrack.results.edits import Answers, Review, asked, deleted, touched
from napari_droptrack.results.pictures.result import PictureResult
from napari_droptrack.segmentation.teaching.labelled import mask_around, mask_of

MAX_REVIEWED_GAP_DIAMETERS = 8.0  # a smaller gap between two corrections counts as reviewed
# Some confident outlines count as reviewed too. With only deletions to learn from, the networks
# would learn to find nothing.
MIN_CONFIDENCE_WITHOUT_REVIEW = 0.85
MAX_OUTLINES_WITHOUT_REVIEW = 20  # in each frame


class CorrectedFrame(NamedTuple):
    outlines: np.ndarray  # all that are true, after the corrections
    removed: np.ndarray  # the outlines that the user deleted or called debris
    corrected: np.ndarray  # every outline that the user changed, other than by an answer
    answered: np.ndarray  # those that they were asked about, which say nothing of what lies between
    confident: np.ndarray  # a sample of the true outlines that hardly need checking
    regions: list[np.ndarray | None]  # polygons declared right; None is the whole picture

    def reviewed(self, shape: tuple[int, ...]) -> np.ndarray:
        """The mask of the pixels where whatever has no outline is known to be background."""
        polygons = [region for region in self.regions if region is not None]
        if len(polygons) < len(self.regions):
            return np.ones(shape, bool)
        if polygons:
            return mask_of([*polygons, *self.removed, *self.answered], shape)
        between = mask_around(self.corrected, shape, MAX_REVIEWED_GAP_DIAMETERS)
        return between | mask_of([*self.removed, *self.answered, *self.confident], shape)


def corrected_frames(result: PictureResult) -> dict[int, CorrectedFrame]:
    """Each frame that was corrected, answered for or declared right.

    If the analysis was limited to a `region`, that stands in for the whole picture, and counts as
    reviewed in every corrected frame that has no review of its own.
    """
    edits = result.edits
    unfiltered = result.census.findings.table
    store = result.findings.store
    sightings = result.sightings
    reviews = [edit for edit in edits if isinstance(edit, Review)]
    by_hand = tuple(edit for edit in edits if not isinstance(edit, Answers))
    corrections = unfiltered[unfiltered.droplet.isin(touched(by_hand))]
    questions = unfiltered[unfiltered.droplet.isin(list(asked(edits)))]
    removed = [*deleted(edits), *sightings.droplet[sightings.chosen_kind == DEBRIS]]
    analysed_region = result.settings.region
    frames = {}
    for frame in sorted(
        {*corrections.frame, *questions.frame, *(review.frame for review in reviews)}
    ):
        corrected = corrections.droplet[corrections.frame == frame]
        answered = questions.droplet[questions.frame == frame]
        changed = pd.concat([corrected, answered]).drop_duplicates()
        true = sightings.droplet[(sightings.frame == frame) & (sightings.kind != DEBRIS)]
        confident = true[sightings.confidence > MIN_CONFIDENCE_WITHOUT_REVIEW]
        confident = confident.sample(frac=1, random_state=0)[:MAX_OUTLINES_WITHOUT_REVIEW]
        regions = [review.region or analysed_region for review in reviews if review.frame == frame]
        if analysed_region and len(corrected) and not regions:
            regions = [analysed_region]
        frames[frame] = CorrectedFrame(
            outlines=store[true.to_numpy()],
            removed=store[changed[changed.isin(removed)].to_numpy()],
            corrected=store[corrected.to_numpy()],
            answered=store[answered.to_numpy()],
            confident=store[confident.to_numpy()],
            regions=[None if region is None else np.array(region) for region in regions],
        )
    return frames
