"""What a user should look at: outlines like a false one, and doubtful droplets and links.

A sighting is one outline in one frame. An object is a track in a movie, or else a single outline.
An `exposure` is a distinct picture, and `border` marks an outline that the picture's edge cuts.
"""

import numpy as np
import pandas as pd

from napari_droptrack.kinds.decision import DROPLET
from napari_droptrack.measures.brightness import CONTRASTS
from napari_droptrack.results.census import object_ids
from napari_droptrack.results.edits import Edits, touched
from napari_droptrack.results.pictures.census import PictureCensus
from napari_droptrack.results.pictures.measuring.tabulate import MAX_SHAPE_ERROR_RADII
from napari_droptrack.results.pictures.movies.leaving import far_from_edge
from napari_droptrack.results.pictures.source import Source
from napari_droptrack.tracking.events import PARTIES

# By how much two false detections of one kind usually differ in each feature.
_FEATURE_SCALES = {"log_size": 0.3, "taylor": 0.15, "confidence": 0.25}
_FEATURE_SCALES |= dict.fromkeys(CONTRASTS, 0.15)
MAX_FEATURE_DISTANCE = 2.0  # between outlines that are alike, in units of those scales

UNSURE = "The segmenter is unsure of it"  # the review panel leaves this reason to its questions
MIN_UNDOUBTED_CONFIDENCE = 0.75
MAX_SIZE_STEP = 0.2  # the share by which a diameter may change from one picture to the next
MAX_SWERVE_DIAMETERS = 0.5  # by which a droplet may leave the course of its last step
MAX_UNDOUBTED_SHAPE_ERROR_RADII = 2 * MAX_SHAPE_ERROR_RADII
LOOSE_END_SCORE = 2.0  # ranks a track's unexplained start or end among the other doubts


def find_resembling(sightings: pd.DataFrame, example: pd.Series) -> pd.DataFrame:
    """The outlines that are like the example, and more like it than like the main droplets.

    A track is judged as a whole. What the user drew or gave a kind is spared.
    """
    features = _features(sightings).groupby(object_ids(sightings)).transform("median")
    of_example = _features(example.to_frame().T).iloc[0]
    from_example = np.linalg.norm(features - of_example, axis=1)
    is_alike = from_example < MAX_FEATURE_DISTANCE
    if sightings.counted.any():
        # The main droplets are represented by the median of the counted ones, weighted by volume.
        main = features[sightings.counted]
        volumes = sightings.diameter_px[sightings.counted] ** 3
        typical = np.quantile(main, 0.5, axis=0, weights=volumes, method="inverted_cdf")
        from_main = np.linalg.norm(features - typical, axis=1)
        # Spare what is near the main droplets, and everything if the example is like them.
        is_alike &= from_main > np.maximum(from_example, MAX_FEATURE_DISTANCE / 2)
        is_alike &= np.linalg.norm(of_example - typical) > MAX_FEATURE_DISTANCE
    return sightings[is_alike & ~sightings.added & sightings.chosen_kind.isna()]


def _features(outlines: pd.DataFrame) -> pd.DataFrame:
    """Return a row of features for each outline, in units of `_FEATURE_SCALES`."""
    features = outlines.assign(log_size=np.log(outlines.diameter_px.astype(float)))
    features = features.reindex(columns=list(_FEATURE_SCALES)).astype(float).fillna(0)
    return features / pd.Series(_FEATURE_SCALES)


def doubts(census: PictureCensus, edits: Edits) -> pd.DataFrame:
    """The `droplet`, `frame` and `reason` of each doubt on an unedited droplet, the worst first.

    Each reason gives every outline a score, and a score above 1 is a doubt.
    """
    sightings = census.sightings
    whole = sightings[~sightings.border & (sightings.kind == DROPLET) & ~sightings.added]
    objects = object_ids(whole)
    typical = whole[["confidence", "shape_error"]].groupby(objects).transform("median")
    # A doubt about a whole track is shown once, at its least confident sighting.
    least_confident = whole.confidence.groupby(objects).idxmin()
    typical = typical[whole.index.isin(least_confident)]
    by_reason = {
        UNSURE: (1 - typical.confidence) / (1 - MIN_UNDOUBTED_CONFIDENCE),
        "Its shape is odd": typical.shape_error / MAX_UNDOUBTED_SHAPE_ERROR_RADII,
    }
    if census.tracking is not None:
        by_reason |= _doubtful_steps(whole[whole.counted])
        by_reason |= _doubtful_ends(sightings, census.tracking.events, census.findings.source)
    scores = pd.DataFrame(by_reason, whole.index).fillna(0)  # a column per reason
    scores = scores[~whole.droplet.isin(touched(edits))]
    worst = scores.max(axis=1).sort_values(ascending=False, kind="stable")
    rows = worst.index[worst > 1]
    reasons = scores.columns[scores.loc[rows].to_numpy().argmax(axis=1)]
    return whole.loc[rows, ["droplet", "frame"]].assign(reason=reasons).reset_index(drop=True)


def _doubtful_steps(sightings: pd.DataFrame) -> dict[str, pd.Series]:
    """Score each sighting's change of size and of course, by the reason for doubt."""
    path = sightings.drop_duplicates(["track", "exposure"])
    growth = path.groupby("track").diameter_px.diff().abs() / path.diameter_px
    swerve = _swerve_px(path) / path.diameter_px
    return {
        "Its size leaps, so its track may have changed droplets": growth / MAX_SIZE_STEP,
        "It swerves, so its track may have changed droplets": swerve / MAX_SWERVE_DIAMETERS,
    }


def _swerve_px(path: pd.DataFrame) -> pd.Series:
    """Return how far each step goes sideways or backwards, as seen along the step before it.

    How far it goes forwards is ignored, since a camera that drops frames changes that.
    """
    step = path.groupby("track")[["y_px", "x_px"]].diff()
    last_step = step.groupby(path.track).shift()
    # These products are the step's sideways and forward parts, times the last step's length.
    cross_product = step.y_px * last_step.x_px - step.x_px * last_step.y_px
    dot_product = (step * last_step).sum(axis=1)
    backward_product = dot_product.clip(upper=0)
    last_length = np.hypot(last_step.y_px, last_step.x_px)
    # A step of less than a pixel has no clear direction, and so counts for less.
    return np.hypot(cross_product, backward_product) / np.maximum(last_length, 1)


def _doubtful_ends(
    sightings: pd.DataFrame, events: pd.DataFrame, source: Source
) -> dict[str, pd.Series]:
    """Score the starts and ends of tracks that no edge, event or end of the movie explains."""
    has_event = sightings.track.isin(events[PARTIES].to_numpy().ravel())
    is_seen_again = sightings.groupby("track").frame.transform("size") > 1
    is_checked = sightings.counted & ~has_event & is_seen_again & far_from_edge(sightings, source)
    starts = ~sightings.track.duplicated() & (sightings.exposure > sightings.exposure.min())
    ends = ~sightings.track.duplicated(keep="last") & (sightings.frame < sightings.frame.max())
    return {
        "Its track starts in mid-picture": LOOSE_END_SCORE * (is_checked & starts),
        "Its track ends in mid-picture": LOOSE_END_SCORE * (is_checked & ends),
    }
