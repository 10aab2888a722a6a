"""How likely each outline is to be a droplet, given the networks' confidence and the answers.

The confidence is the prior. A probit regression on what the outlines look like learns from each
answer how the networks err on this input, so one answer moves all the outlines that are alike.
A score is a probability on the probit scale: 0 is an even chance, and 2 is 98%.
"""

from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from napari_droptrack.measures.brightness import CONTRASTS
from napari_droptrack.outlines import geometry
from napari_droptrack.results.edits import Edits, Review, answers, asked
from napari_droptrack.results.pictures.findings import Findings
from napari_droptrack.results.pictures.review.probit import Weights
from napari_droptrack.segmentation.confidence import DEFAULT_MIN_CONFIDENCE

# Against people's labels, an outline at the default filter is a droplet half of the time, and its
# score rises by this much per unit of the confidence's log odds.
SCORE_PER_LOG_ODDS = 0.95
MAX_CONFIDENCE = 0.9999  # exactly 1 is kept for outlines that a user gave

# How far the networks may err on one input, as standard deviations of the latent value: on all its
# outlines alike, on those of one size or one contrast, and per unit of difference in appearance.
COMMON_ERROR = 0.6
ERROR_BY_SIZE = 0.6
ERROR_BY_CONTRAST = 0.6
ERROR_BY_APPEARANCE = 2.0
_LOG_DIAMETERS = np.arange(0.4, 8, 0.4)  # outlines are alike within about one step of these
_CONTRASTS = np.arange(-1, 1.1, 0.2)
OUTLINES_PER_BATCH = 20_000


class Belief:
    """What these edits teach about the findings' outlines. Rows are those of `findings.table`."""

    def __init__(self, findings: Findings, edits: Edits) -> None:
        self._findings = findings
        self._edits = edits

    @cached_property
    def weights(self) -> Weights:
        table = self._findings.table
        given = pd.Series(asked(self._edits), dtype=bool)
        # An outline that was drawn, given or ruled out says nothing of how the networks err.
        has_chance = table.confidence.between(0, 1, inclusive="neither")
        answered = table[table.droplet.isin(given.index) & has_chance]
        offsets, features = self._cases(answered)
        return Weights.fit(offsets, features, given[answered.droplet].to_numpy())

    def latent(self, droplets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean of these droplets' latent values, and their features."""
        table = self._findings.table
        offsets, features = self._cases(table.iloc[pd.Index(table.droplet).get_indexer(droplets)])
        return offsets + features @ self.weights.mean, features

    def passed_over(self) -> pd.Series:
        """The ids that the networks alone leave below the default filter, once any is answered."""
        table = self._findings.table
        return table.droplet[(table.confidence < DEFAULT_MIN_CONFIDENCE) & bool(asked(self._edits))]

    def confidence(self) -> np.ndarray:
        """Each outline's confidence after the answers.

        What the user has marked as right stays as it was then, whatever they answer later.
        """
        table = self._findings.table
        confidence = table.confidence.to_numpy(float, copy=True)
        if not asked(self._edits):
            return confidence
        is_open = confidence < 1
        for index, edit in enumerate(self._edits):
            if isinstance(edit, Review):
                rows = is_open & is_reviewed(table, (edit,))
                earlier = Belief(self._findings, self._edits[:index])
                confidence[rows] = earlier._updated(table[rows])
                is_open &= ~rows
        confidence[is_open] = self._updated(table[is_open])
        confirmed = [droplet for droplet, answer in answers(self._edits).items() if answer]
        return np.maximum(confidence, MAX_CONFIDENCE * table.droplet.isin(confirmed).to_numpy())

    def _updated(self, outlines: pd.DataFrame) -> np.ndarray:
        if outlines.empty or not len(self.weights.factors):
            return outlines.confidence.to_numpy()
        scores = []
        for start in range(0, len(outlines), OUTLINES_PER_BATCH):
            offsets, features = self._cases(outlines.iloc[start : start + OUTLINES_PER_BATCH])
            mean = offsets + features @ self.weights.mean
            scores.append(mean / np.sqrt(1 + self.weights.variances(features)))
        log_odds = np.concatenate(scores) / SCORE_PER_LOG_ODDS + logit(DEFAULT_MIN_CONFIDENCE)
        return np.minimum(expit(log_odds), MAX_CONFIDENCE)

    def _cases(self, outlines: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """The offsets and the features of some rows of the findings."""
        contrast = outlines.reindex(columns=CONTRASTS).fillna(0).to_numpy().mean(axis=1)
        parts = [
            np.full((len(outlines), 1), COMMON_ERROR),
            ERROR_BY_SIZE * _radial_basis(np.log(outlines.diameter_px.to_numpy()), _LOG_DIAMETERS),
            ERROR_BY_CONTRAST * _radial_basis(contrast, _CONTRASTS),
        ]
        if self._findings.appearance is not None:
            appearance = self._findings.appearance[outlines.droplet.to_numpy()]
            parts.append(np.float32(ERROR_BY_APPEARANCE / 255) * (appearance - self._typical))
        features = np.hstack(parts, dtype=np.float32)
        # With this offset, the chance before any answer is the one that the confidence gives.
        spread = np.sqrt(1 + np.vecdot(features, features))
        return score(outlines.confidence.to_numpy()) * spread, features

    @cached_property
    def _typical(self) -> np.ndarray:
        appearance = self._findings.appearance
        assert appearance is not None
        return (appearance.sum(axis=0) / max(len(appearance), 1)).astype(np.float32)


def score(confidence: np.ndarray) -> np.ndarray:
    log_odds = logit(np.minimum(confidence, MAX_CONFIDENCE))
    return SCORE_PER_LOG_ODDS * (log_odds - logit(DEFAULT_MIN_CONFIDENCE))


def is_reviewed(outlines: pd.DataFrame, edits: Edits) -> np.ndarray:
    """Whether each outline is centred in a frame, or a part of one, that was marked as right."""
    reviewed = np.zeros(len(outlines), bool)
    for review in edits:
        if isinstance(review, Review):
            within = (outlines.frame == review.frame).to_numpy(copy=True)
            if review.region is not None:
                centres = outlines.loc[within, ["y_px", "x_px"]].to_numpy(float)
                within[within] = geometry.contains(np.array(review.region), centres)
            reviewed |= within
    return reviewed


def _radial_basis(values: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """A row of unit length per value, with a Gaussian bump over the evenly spaced knots."""
    steps = (values.clip(knots[0], knots[-1])[:, None] - knots) / (knots[1] - knots[0])
    bumps = np.exp(-np.minimum(steps**2, 30).astype(np.float32))  # the limit avoids underflow
    return bumps / np.linalg.norm(bumps, axis=1, keepdims=True)
