"""What the objects that may be counted wrongly, the suspects, could do to the figures.

This is a Monte Carlo method. A reading is one way in which all the doubts could turn out, drawn at
random, and outlines that are alike tend to turn out alike. A figure's margins are how far down and
up it moves over the readings.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from napari_droptrack.measures.population import Changes, edge_weights, margins
from napari_droptrack.results.census import object_ids
from napari_droptrack.results.edits import Edits
from napari_droptrack.results.pictures.census import PictureCensus, is_flow
from napari_droptrack.results.pictures.review import probit
from napari_droptrack.results.pictures.review.belief import Belief, is_reviewed
from napari_droptrack.results.pictures.review.suspects import find_suspects
from napari_droptrack.results.pictures.settings import AnalysisSettings

READINGS = 200
# Where the networks hesitate, they also miss droplets outright. A reading has on average this many
# of those for each mistake that is expected among the outlines.
UNSEEN_PER_MISTAKE = 2.0
# It has fewer where mistakes are under this share of the count, and in a crowd at most so many.
MISTAKES_WHEN_UNFAMILIAR = 0.05
MAX_UNSEEN_PER_MISTAKE = 2.0
MAX_UNSEEN_BEYOND_THAT = 15
CHANCE_OF_OTHER_SATELLITES = 0.25  # that small drops near the boundary are read the other way
CHANCE_OF_CUT_OR_PIECE = 0.5  # that a grazing droplet is cut, or a stray track a piece of another
OBJECTS_PER_BATCH = 10_000


@dataclass(frozen=True, eq=False)
class Doubt:
    objects: pd.DataFrame  # the suspects, with the `risk` that an answer would overturn each
    changes: np.ndarray  # (objects, READINGS): what each reading adds to each object's count
    recovered: int  # how many count only thanks to answers, in pictures not yet marked as right

    def count_margins(self, among: pd.Series | None = None) -> np.ndarray:
        """How far down and up a count could move, of all the objects or of those marked."""
        chosen = slice(None) if among is None else among.to_numpy(bool)
        down, up = margins(self.changes[chosen].sum(axis=0))
        # The other reading of the satellites is always covered.
        is_ambiguous = self.objects.is_ambiguous.to_numpy(bool)[chosen]
        counted = self.objects.counted.to_numpy(bool)[chosen][is_ambiguous]
        return np.array([min(down, -counted.sum()), max(up, (~counted).sum())])

    def mean_margins(self, values: pd.Series, mean: float, count: int) -> np.ndarray:
        """How far the `mean` of `count` droplets could move. NaN leaves an object out."""
        changes = self.changes[values.notna().to_numpy()]
        deviations = values.dropna().to_numpy(np.float32) - np.float32(mean)
        return margins(deviations @ changes / np.maximum(count + changes.sum(axis=0), 1))

    def changes_to(self, drops: pd.DataFrame, column: str) -> Changes | None:
        """The changes to a column of the counted `drops`, weighted for the edge as those are."""
        if drops.empty or column not in self.objects:
            return None
        known = self.objects[column].notna().to_numpy()
        weights = np.ones(known.sum())
        if not is_flow(drops):
            fit_chance = self.objects.fit_chance.to_numpy(float)[known]
            weights = edge_weights(fit_chance, sample=drops.fit_chance.to_numpy())
        return Changes(self.objects[column].to_numpy(float)[known], weights, self.changes[known])


def assess(
    census: PictureCensus, belief: Belief, settings: AnalysisSettings, edits: Edits
) -> Doubt:
    # In order of size, so that the readings do not depend on which way up the picture is.
    suspects = find_suspects(census, settings, edits)
    suspects = suspects.sort_values("diameter_px", kind="stable", ignore_index=True)
    risk, changes = _draw_readings(suspects, belief, int(census.objects.counted.sum()))

    counted = census.sightings[census.sightings.counted]
    needs_answers = counted.droplet.isin(belief.passed_over()) & ~is_reviewed(counted, edits)
    recovered = needs_answers.groupby(object_ids(counted)).all().sum()
    return Doubt(suspects.assign(risk=risk), changes, int(recovered))


def latent(objects: pd.DataFrame, belief: Belief) -> tuple[np.ndarray, np.ndarray]:
    """As `Belief.latent`. What a filter or its kind keeps out has an even chance at most."""
    mean, features = belief.latent(objects.droplet.to_numpy(int))
    return np.where(objects.counted, mean, np.minimum(mean, 0)), features


def _draw_readings(
    suspects: pd.DataFrame, belief: Belief, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each suspect's risk, and what each reading adds to its count. `count` is the result's."""
    rng = np.random.default_rng(0)
    counted = suspects.counted.to_numpy(bool)
    risk = np.zeros(len(suspects))
    counts = np.repeat(counted[:, None], READINGS, axis=1)  # whether it counts, in each reading
    weight_errors = belief.weights.deviations(READINGS, rng)
    other_satellites = rng.random(READINGS) < CHANCE_OF_OTHER_SATELLITES

    unsure = np.flatnonzero(suspects.is_unsure)
    for start in range(0, len(unsure), OBJECTS_PER_BATCH):
        rows = unsure[start : start + OBJECTS_PER_BATCH]
        mean, features = latent(suspects.iloc[rows], belief)
        chance = probit.chance(mean, belief.weights.variances(features))
        risk[rows] = np.where(counted[rows], 1 - chance, chance)
        noise = rng.standard_normal((len(rows), READINGS), np.float32)
        counts[rows] = features @ weight_errors.T + noise > -mean[:, None].astype(np.float32)

    may_vanish = (suspects.is_grazing | suspects.is_piece).to_numpy(bool)
    counts[may_vanish] &= rng.random((may_vanish.sum(), READINGS)) > CHANCE_OF_CUT_OR_PIECE
    ambiguous = suspects.is_ambiguous.to_numpy(bool)
    counts[ambiguous] = np.where(other_satellites, ~counted[ambiguous, None], counts[ambiguous])
    # What may be trapped is in doubt for its place, not because the networks hesitate.
    hesitation = np.where(suspects.get("maybe_trapped", False), 0, np.minimum(risk, 1 - risk))
    unseen = _draw_unseen(hesitation, count, rng)
    return risk, counts.astype(np.int8) + unseen - counted[:, None]


def _draw_unseen(hesitation: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """For each suspect and reading, how many droplets like it have no outline at all."""
    mistakes = hesitation.sum()
    unfamiliarity = min(mistakes / max(count, 1) / MISTAKES_WHEN_UNFAMILIAR, 1)
    rates = rng.exponential(UNSEEN_PER_MISTAKE * unfamiliarity, READINGS)
    rates = np.minimum(rates, MAX_UNSEEN_PER_MISTAKE + MAX_UNSEEN_BEYOND_THAT / max(mistakes, 1))
    expected = np.multiply(hesitation[:, None], rates, dtype=np.float32)
    return (expected + rng.random(expected.shape, np.float32)).astype(np.int8)  # rounded at random
