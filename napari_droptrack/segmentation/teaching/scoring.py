"""Score found outlines against those of a labelled picture."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from napari_droptrack.outlines import ellipses, geometry
from napari_droptrack.segmentation.teaching.labelled import LabelledPicture

MAX_MATCH_MISMATCH = 0.5  # at this `ellipses.mismatch`, intersection over union is about a half


class Score(NamedTuple):
    true_positives: int
    false_positives: int
    false_negatives: int
    total_mismatch: float  # summed over the true positives

    @classmethod
    def total(cls, scores: Sequence["Score"]) -> "Score":
        return cls(*(sum(column) for column in zip(*scores, strict=True)))

    @property
    def f1(self) -> float:
        errors = self.false_positives + self.false_negatives
        return 2 * self.true_positives / (2 * self.true_positives + errors) if errors else 1.0

    @property
    def mean_mismatch(self) -> float:
        return self.total_mismatch / max(self.true_positives, 1)


def score(found: np.ndarray, picture: LabelledPicture) -> Score:
    """Pair true and found outlines, each reduced to a disc, by maximum bipartite matching.

    Drops that the picture's edge cuts count neither way, since people disagree on them. Nor does an
    unmatched outline outside the reviewed part.
    """
    true_count = len(picture.outlines)
    outlines = np.concatenate([picture.outlines, found])[:, ::4]  # the true ones come first
    discs = ellipses.fit(outlines)
    discs[:, [ellipses.E1, ellipses.E2]] = 0
    first, second = ellipses.similar_pairs(discs, MAX_MATCH_MISMATCH, np.zeros(len(discs), int))
    true_to_found = (first < true_count) & (second >= true_count)
    pairs = first[true_to_found].astype(np.int32), second[true_to_found].astype(np.int32)
    graph = sparse.csr_array((np.ones(true_to_found.sum()), pairs), (true_count, len(outlines)))
    partner = sparse.csgraph.maximum_bipartite_matching(graph, "column")
    is_paired = partner >= 0

    inner_shape = [side - 2 for side in picture.pyramid.shape]  # less a border of 1 px
    whole = np.asarray(geometry.in_view(outlines - 1, inner_shape).all(axis=1))
    hits = np.flatnonzero(is_paired & whole[:true_count])
    missed = ~is_paired & whole[:true_count]
    is_false = whole[true_count:] & picture.is_reviewed(discs[true_count:, ellipses.CENTRE])
    is_false[partner[is_paired] - true_count] = False
    mismatch = ellipses.mismatch(discs[hits], discs[partner[hits]]).sum()
    return Score(len(hits), int(is_false.sum()), int(missed.sum()), float(mismatch))
