"""What a corrected result can teach: where the user has looked, and what they marked."""

from typing import NamedTuple

import numpy as np

from napari_droptrack.kinds.decision import DEBRIS
from napari_droptrack.results.edits import Review, deleted, touched
from napari_droptrack.results.pictures.findings import with_additions
from napari_droptrack.results.pictures.result import PictureResult
from napari_droptrack.segmentation.teaching.labelled import around, mask_of

NEAR_A_CORRECTION = 8.0  # diameters: the gaps between corrections that count as looked at
SURE = 0.85  # confidence
MOST_UNREVIEWED = 20  # outlines of a frame, which keep a lesson of only false ones in bounds


class Corrected(NamedTuple):
    outlines: np.ndarray  # that are true
    false: np.ndarray  # that the user took out
    corrections: np.ndarray  # every outline that they touched
    sure: np.ndarray  # some that they left alone, and that hardly need a look
    regions: list[np.ndarray | None]  # that they declared right; None is the whole picture

    def reviewed(self, shape: tuple[int, ...]) -> np.ndarray:
        if any(region is None for region in self.regions):
            return np.ones(shape, bool)
        declared = mask_of([own for own in self.regions if own is not None], shape)
        if self.regions:
            return declared | mask_of(self.false, shape)
        between = around(self.corrections, shape, NEAR_A_CORRECTION)
        return between | mask_of([*self.false, *self.sure], shape)


def corrected_frames(result: PictureResult) -> dict[int, Corrected]:
    """Each frame that was corrected or declared right. A `region` declares itself on those."""
    edits = result.edits
    every = with_additions(result.findings, result.settings, edits).table
    store = result.findings.store
    sightings = result.sightings
    reviews = [edit for edit in edits if isinstance(edit, Review)]
    corrections = every[every.droplet.isin(touched(edits))]
    taken_out = [*deleted(edits), *sightings.droplet[sightings.chosen_kind == DEBRIS]]
    limit = result.settings.region
    frames = {}
    for frame in sorted({*corrections.frame, *(review.frame for review in reviews)}):
        own = corrections.droplet[corrections.frame == frame]
        true = sightings.droplet[(sightings.frame == frame) & (sightings.kind != DEBRIS)]
        sure = true[sightings.confidence > SURE].sample(frac=1, random_state=0)[:MOST_UNREVIEWED]
        regions = [review.region or limit for review in reviews if review.frame == frame]
        regions = regions or [limit] * bool(limit)
        frames[frame] = Corrected(
            store[true.to_numpy()],
            store[own[own.isin(taken_out)].to_numpy()],
            store[own.to_numpy()],
            store[sure.to_numpy()],
            [None if region is None else np.array(region) for region in regions],
        )
    return frames
