"""The objects that may be counted wrongly, and what they could do to the figures.

An object is an outline, or a track in a tracked movie. It is in doubt if it counts and may be no
droplet, or if it does not count and would if it were one. A reading is one way in which all those
doubts could turn out, drawn at random. Outlines that are alike tend to turn out alike.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtr

from napari_droptrack.kinds.decision import DEBRIS, DROPLET, MIN_CONFIDENCE_OF_TINY_DROP
from napari_droptrack.measures.population import Changes, margins
from napari_droptrack.outlines.nesting import enclosed_by
from napari_droptrack.results.edits import Edits, Review, deleted
from napari_droptrack.results.pictures.census import (
    PictureCensus,
    is_flow,
    placed_in_time,
    track_table,
    with_crossings,
    with_volumes,
)
from napari_droptrack.results.pictures.filtering import in_region
from napari_droptrack.results.pictures.review import probit
from napari_droptrack.results.pictures.review.belief import Belief, is_reviewed, score
from napari_droptrack.results.pictures.settings import AnalysisSettings
from napari_droptrack.tracking.events import MIN_LASTING_PICTURES, PARTIES
from napari_droptrack.tracking.tracks import is_spray

READINGS = 200
MIN_RISK = 0.002  # an object that is less likely than this to be wrong is not in doubt
MIN_SIZE_RATIO = 0.5  # to the small droplets; a smaller candidate would be a satellite at most
# Where the networks hesitate, they also miss droplets outright. A reading has on average this many
# of those for each mistake that is expected among the outlines.
UNSEEN_PER_MISTAKE = 1.5
CHANCE_OF_OTHER_SATELLITES = 0.25  # that small drops near the boundary are read the other way
GRAZING_PX = 1.0  # a droplet whose outline comes this near to the edge may in truth be cut by it
OBJECTS_PER_BATCH = 10_000


@dataclass(frozen=True, eq=False)
class Doubt:
    # A row per object in doubt, with its measures and whether it is `counted`. `droplet` names its
    # most confident sighting, and `risk` is the chance that an answer would overturn it.
    objects: pd.DataFrame
    changes: np.ndarray  # (READINGS, objects): what each reading adds to each object's count
    broken_tracks: int  # how many of the objects may be pieces of other tracks
    recovered: int  # how many count only thanks to answers, in pictures not yet marked as right

    def count_margins(self, among: pd.Series | None = None) -> np.ndarray:
        """How far down and up a count could move, of all the objects or of those marked."""
        changes = self.changes if among is None else self.changes[:, among.to_numpy(bool)]
        return margins(changes.sum(axis=1))

    def mean_margins(self, values: pd.Series, mean: float, count: int) -> np.ndarray:
        """How far the `mean` of `count` droplets could move. NaN leaves an object out."""
        changes = self.changes[:, values.notna().to_numpy()]
        deviations = values.dropna().to_numpy(np.float32) - np.float32(mean)
        return margins(changes @ deviations / np.maximum(count + changes.sum(axis=1), 1))

    def changes_to(self, drops: pd.DataFrame, column: str) -> Changes | None:
        """The changes to a column of the counted `drops`, which have their edge `weight`."""
        if drops.empty or column not in self.objects:
            return None
        known = self.objects[column].notna().to_numpy()
        order = np.argsort(drops.fit_chance.to_numpy())
        fit_chance, weights = drops.fit_chance.to_numpy()[order], drops.weight.to_numpy()[order]
        weights = np.interp(self.objects.fit_chance.to_numpy(float)[known], fit_chance, weights)
        return Changes(self.objects[column].to_numpy(float)[known], weights, self.changes[:, known])


def assess(
    census: PictureCensus, belief: Belief, settings: AnalysisSettings, edits: Edits
) -> Doubt:
    objects = _with_best_sightings(census)
    is_broken = _may_be_broken(census)
    is_grazing = _may_be_cut(census)
    is_ambiguous = objects.maybe_satellite & (not settings.count_satellites)
    objects = objects.assign(may_vanish=is_broken | is_grazing, is_ambiguous=is_ambiguous)
    is_unsure = objects.counted & (ndtr(-score(objects.best_confidence)) > MIN_RISK)
    is_unsure &= objects.chosen_kind.isna()
    candidates = _candidates(census, settings, edits)
    candidates = candidates.assign(counted=False, may_vanish=False, is_ambiguous=False)
    shown = objects.assign(is_unsure=is_unsure)[is_unsure | objects.may_vanish | is_ambiguous]
    doubtful = pd.concat([shown, candidates.assign(is_unsure=True)], ignore_index=True)
    recovered = objects[objects.counted & objects.droplet.isin(belief.passed_over())]
    for review in edits:
        if isinstance(review, Review):
            doubtful["is_unsure"] &= ~is_reviewed(doubtful, review)
            recovered = recovered[~is_reviewed(recovered, review)]
    # In order of size, so that the readings do not depend on which way up the picture is.
    doubtful = doubtful.sort_values("diameter_px", kind="stable", ignore_index=True)
    risk, changes = _readings(doubtful, belief)
    return Doubt(doubtful.assign(risk=risk), changes, int(is_broken.sum()), len(recovered))


def latent(objects: pd.DataFrame, belief: Belief) -> tuple[np.ndarray, np.ndarray]:
    """As `Belief.latent`. What a filter or its kind keeps out has an even chance at most."""
    mean, features = belief.latent(objects.droplet.to_numpy(int))
    return np.where(objects.counted, mean, np.minimum(mean, 0)), features


def _readings(objects: pd.DataFrame, belief: Belief) -> tuple[np.ndarray, np.ndarray]:
    """Each object's risk, and the change that each reading makes to its count."""
    rng = np.random.default_rng(0)
    counted = objects.counted.to_numpy(bool)
    risk = np.zeros(len(objects))
    present = np.repeat(counted[None], READINGS, axis=0)
    unseen = np.zeros(present.shape, np.int8)
    deviations = belief.weights.deviations(READINGS, rng)
    unseen_rate = rng.exponential(UNSEEN_PER_MISTAKE, (READINGS, 1)).astype(np.float32)
    other_satellites = rng.random((READINGS, 1)) < CHANCE_OF_OTHER_SATELLITES
    unsure = np.flatnonzero(objects.is_unsure)
    for start in range(0, len(unsure), OBJECTS_PER_BATCH):
        rows = unsure[start : start + OBJECTS_PER_BATCH]
        mean, features = latent(objects.iloc[rows], belief)
        chance = probit.chance(mean, belief.weights.variances(features))
        risk[rows] = np.where(counted[rows], 1 - chance, chance)
        noise = rng.standard_normal((READINGS, len(rows)), np.float32)
        present[:, rows] = deviations @ features.T + noise > -mean
        hesitation = np.minimum(chance, 1 - chance).astype(np.float32)
        unseen[:, rows] = unseen_rate * hesitation + rng.random(
            noise.shape, np.float32
        )  # rounded down

    may_vanish = objects.may_vanish.to_numpy(bool)
    present[:, may_vanish] &= rng.random((READINGS, may_vanish.sum())) < 0.5
    ambiguous = objects.is_ambiguous.to_numpy(bool)
    present[:, ambiguous] = np.where(other_satellites, ~counted[ambiguous], present[:, ambiguous])
    return risk, present.astype(np.int8) + unseen - counted


def _with_best_sightings(census: PictureCensus) -> pd.DataFrame:
    if census.tracking is None:
        return census.sightings.assign(best_confidence=census.sightings.confidence)
    return _with_best_of(census.sightings, census.tracking.tracks)


def _with_best_of(sightings: pd.DataFrame, tracks: pd.DataFrame) -> pd.DataFrame:
    """With each track's most confident whole sighting, which stands for it in a question."""
    ranked = sightings.sort_values(["border", "confidence"], ascending=[False, True], kind="stable")
    best = ranked.drop_duplicates("track", keep="last").set_index("track")
    columns = best[["droplet", "frame", "y_px", "x_px"]].assign(
        best_confidence=best.confidence, chosen_kind=sightings.groupby("track").chosen_kind.last()
    )
    return tracks.join(columns, on="track")


def _may_be_cut(census: PictureCensus) -> pd.Series:
    """Mark the counted outlines that graze the picture's edge. A track has other sightings."""
    objects, source = census.objects, census.findings.source
    grazes = pd.Series(False, objects.index)
    if census.tracking is not None:
        return grazes
    sizes = np.array(source.sizes)[objects.frame] if source.sizes else np.array([source.shape])
    last = np.broadcast_to(sizes - 1, (len(objects), 2))
    places = objects[["y_px", "x_px"]].to_numpy()
    is_near = np.minimum(places, last - places).min(axis=1) < objects.length_px
    is_near &= objects.counted & (objects.confidence < 1)
    outlines = census.findings.store[objects.droplet[is_near].to_numpy()]
    gaps = np.minimum(outlines, last[is_near, None] - outlines).min(axis=(1, 2))
    grazes[is_near] = gaps < GRAZING_PX
    return grazes


def _may_be_broken(census: PictureCensus) -> pd.Series:
    """Mark the counted tracks that come and go within a flow, and never cross its counting line."""
    tracks = census.objects
    if census.tracking is None or not is_flow(tracks[tracks.counted]):
        return pd.Series(False, tracks.index)
    sightings = census.sightings
    in_mid_movie = tracks.first_frame > sightings.frame.min()
    in_mid_movie &= tracks.last_frame < sightings.frame.max()
    at_edge = sightings.drop_duplicates("track").set_index("track").border
    at_edge &= sightings.drop_duplicates("track", keep="last").set_index("track").border
    is_explained = tracks.crossing_frame.notna() | tracks.track.map(at_edge)
    is_explained |= tracks.track.isin(census.tracking.events[PARTIES].to_numpy().ravel())
    return tracks.counted & in_mid_movie & ~is_explained


def _candidates(census: PictureCensus, settings: AnalysisSettings, edits: Edits) -> pd.DataFrame:
    """The objects that do not count for want of confidence, and would if they were droplets."""
    findings, sightings = census.findings, census.sightings
    source = findings.source
    span = source.span(settings)
    is_dirt = (sightings.kind == DEBRIS) & sightings.chosen_kind.isna()
    if census.tracking is None:
        is_dirt &= sightings.confidence < MIN_CONFIDENCE_OF_TINY_DROP
    settled = sightings[~is_dirt]
    outlines = findings.table
    is_open = ~outlines.droplet.isin(np.append(settled.droplet, deleted(edits)))
    is_open &= outlines.confidence > 0  # which is left to those that the user has drawn again
    is_open &= outlines.frame.between(span.start, span.stop - 1) & ~outlines.border
    is_open &= outlines.diameter_px.between(*source.diameters(settings))
    drops = sightings[sightings.kind == DROPLET]
    if len(drops) and not settings.count_satellites:
        sizes = drops.diameter_px.where(~drops.border, drops.length_px)
        is_open &= outlines.diameter_px > MIN_SIZE_RATIO * sizes.quantile(0.05)
    if drops.inside.isna().all():  # so an outline within a droplet would be its content
        is_open &= ~outlines.droplet.isin(enclosed_by(findings.nested_pairs, drops.droplet))
    outlines = outlines[is_open]
    outlines = with_volumes(outlines[in_region(outlines, settings)], source, settings)
    if census.tracking is None or outlines.empty:
        return outlines

    outlines = placed_in_time(outlines, findings, settings).assign(inside=np.nan, chosen_kind=None)
    assert findings.links is not None
    judged = findings.links.track[np.append(settled.droplet, deleted(edits))]
    outlines = outlines[~outlines.track.isin(judged)]
    tracks = _with_best_of(outlines, track_table(outlines, source, settings))
    tracks = with_crossings(tracks.assign(counted=True), outlines, census.tracking.line, source)
    shown = census.tracking.tracks
    if is_spray(shown):
        return tracks
    is_like_a_drop = tracks.pictures >= MIN_LASTING_PICTURES
    if is_flow(shown[shown.counted]):
        is_like_a_drop &= tracks.travel_px > tracks.diameter_px
    return tracks[is_like_a_drop]
