"""What a user should look at: outlines like a false one, and doubtful droplets and links."""

import numpy as np
import pandas as pd

from napari_droptrack.kinds.decision import DROPLET
from napari_droptrack.measures.brightness import CONTRASTS
from napari_droptrack.results.census import object_ids
from napari_droptrack.results.edits import Edits, touched
from napari_droptrack.results.pictures.census import PictureCensus
from napari_droptrack.results.pictures.measuring.tabulate import MAX_SHAPE_ERROR_RADII
from napari_droptrack.results.pictures.source import Source
from napari_droptrack.tracking.events import PARTIES

# By how much two false detections of one kind usually differ in each feature.
_FEATURE_SCALES = {"log_size": 0.3, "taylor": 0.15, "confidence": 0.25}
_FEATURE_SCALES |= dict.fromkeys(CONTRASTS, 0.15)
MAX_FEATURE_DISTANCE = 2.0  # between outlines that are alike, in units of those scales

UNSURE = "The segmenter is unsure of it"  # the one reason that questions cover too
MIN_UNDOUBTED_CONFIDENCE = 0.75
MAX_SIZE_STEP = 0.2  # the share by which a diameter may change from one picture to the next
MAX_SWERVE_DIAMETERS = 0.5  # by which a droplet may leave the course of its last step


def find_resembling(sightings: pd.DataFrame, example: pd.Series) -> pd.DataFrame:
    """The outlines that are like the example, and more like it than like the main droplets.

    A track is judged as a whole. What the user drew or gave a kind is spared.
    """
    features = _features(sightings).groupby(object_ids(sightings)).transform("median")
    of_example = _features(example.to_frame().T).iloc[0]
    from_example = np.linalg.norm(features - of_example, axis=1)
    is_alike = from_example < MAX_FEATURE_DISTANCE
    if sightings.counted.any():
        main = features[sightings.counted]
        volumes = sightings.diameter_px[sightings.counted] ** 3
        typical = np.quantile(main, 0.5, axis=0, weights=volumes, method="inverted_cdf")
        from_main = np.linalg.norm(features - typical, axis=1)
        is_alike &= from_main > np.maximum(from_example, MAX_FEATURE_DISTANCE / 2)
        is_alike &= np.linalg.norm(of_example - typical) > MAX_FEATURE_DISTANCE
    return sightings[is_alike & ~sightings.added & sightings.chosen_kind.isna()]


def _features(outlines: pd.DataFrame) -> pd.DataFrame:
    features = outlines.assign(log_size=np.log(outlines.diameter_px.astype(float)))
    features = features.reindex(columns=list(_FEATURE_SCALES)).astype(float).fillna(0)
    return features / pd.Series(_FEATURE_SCALES)


def doubts(census: PictureCensus, edits: Edits) -> pd.DataFrame:
    """The `droplet`, `frame` and `reason` of each doubt that no edit has met, the gravest first.

    Each reason gives every outline a score, and a score above 1 is a doubt.
    """
    sightings = census.sightings
    whole = sightings[~sightings.border & (sightings.kind == DROPLET) & ~sightings.added]
    objects = object_ids(whole)
    typical = whole[["confidence", "shape_error"]].groupby(objects).transform("median")
    # A doubt about a whole track is shown once, at its least confident sighting.
    typical = typical[whole.index.isin(whole.confidence.groupby(objects).idxmin())]
    by_reason = {
        UNSURE: (1 - typical.confidence) / (1 - MIN_UNDOUBTED_CONFIDENCE),
        "Its shape is odd": typical.shape_error / (2 * MAX_SHAPE_ERROR_RADII),
    }
    if census.tracking is not None:
        by_reason |= _doubtful_steps(whole[whole.counted])
        by_reason |= _doubtful_ends(sightings, census.tracking.events, census.findings.source)
    scores = pd.DataFrame(by_reason, whole.index).fillna(0)[~whole.droplet.isin(touched(edits))]
    gravest = scores.max(axis=1).sort_values(ascending=False, kind="stable")
    rows = gravest.index[gravest > 1]
    reasons = scores.columns[scores.loc[rows].to_numpy().argmax(axis=1)]
    return whole.loc[rows, ["droplet", "frame"]].assign(reason=reasons).reset_index(drop=True)


def _doubtful_steps(sightings: pd.DataFrame) -> dict[str, pd.Series]:
    path = sightings.drop_duplicates(["track", "exposure"])
    growth = path.groupby("track").diameter_px.diff().abs() / path.diameter_px
    # A camera that drops frames changes every step's length, so only the direction tells.
    step = path.groupby("track")[["y_px", "x_px"]].diff()
    last_step = step.groupby(path.track).shift()
    sideways = (step.y_px * last_step.x_px - step.x_px * last_step.y_px).abs()
    backwards = -(step * last_step).sum(axis=1).clip(upper=0)
    last_length = np.hypot(last_step.y_px, last_step.x_px)
    swerve = np.hypot(sideways, backwards) / np.maximum(last_length, 1) / path.diameter_px
    return {
        "Its size leaps, so its track may have changed droplets": growth / MAX_SIZE_STEP,
        "It swerves, so its track may have changed droplets": swerve / MAX_SWERVE_DIAMETERS,
    }


def _doubtful_ends(
    sightings: pd.DataFrame, events: pd.DataFrame, source: Source
) -> dict[str, pd.Series]:
    """A track should start and end at the picture's edge, at an event or with the movie."""
    by_track = sightings.groupby("track")
    is_checked = sightings.counted & ~sightings.track.isin(events[PARTIES].to_numpy().ravel())
    is_checked &= by_track.frame.transform("size") > 1

    places = sightings[["y_px", "x_px"]]
    steps = by_track[["y_px", "x_px"]].diff().abs().where(by_track.exposure.diff() > 0)
    usual_step = steps.groupby(sightings.track).transform("median").fillna(0)
    to_edge = np.minimum(places, list(source.shape) - places) - 1.5 * usual_step
    is_checked &= to_edge.min(axis=1) > sightings.width_px / 2 - 1

    starts = ~sightings.track.duplicated() & (sightings.exposure > sightings.exposure.min())
    ends = ~sightings.track.duplicated(keep="last") & (sightings.frame < sightings.frame.max())
    return {
        "Its track starts in mid-picture": 2.0 * (is_checked & starts),
        "Its track ends in mid-picture": 2.0 * (is_checked & ends),
    }
