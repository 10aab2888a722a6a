"""The one place that says what each object is, and whether it counts.

An object is an outline of a still, or a track of a movie. Outlines come with `held`, which says
that one is the content of another, and `chosen_kind`, which is the user's word and is final.
"""

import numpy as np
import pandas as pd

from napari_droptrack.kinds.fixtures import CONFIDENCE_GAP, STREAM, fixtures, recurring
from napari_droptrack.kinds.satellites import PLAIN, RESOLVED, limits_by_still, satellite_limit
from napari_droptrack.measures.brightness import CONTRASTS

DROPLET, SATELLITE, CONTENT, DEBRIS = KINDS = ("droplet", "satellite", "content", "debris")
TINY = 0.25  # of the median diameter
ROUND = 0.2  # of Taylor deformation: a tiny drop is a sphere
SURE = 0.75  # the confidence that a tiny drop needs
JITTER = 2.0  # px
LAGGING = 0.15  # of the way that the moving droplets go in the same time
STEADY = 0.2  # of the diameter
FEWEST_AT_REST = 3  # pictures
_TRAITS = ["diameter_px", "length_px", "taylor", "confidence", *CONTRASTS]


def of_outlines(outlines: pd.DataFrame, stills: int, area: float) -> pd.Series:
    """The kind of each untracked outline. `stills` counts a folder's pictures, and is else 0."""
    free = ~outlines.held & ~outlines.added
    if stills == 0:
        return _kinds(outlines, pd.Series(False, outlines.index))
    resting = free & recurring(outlines, stills)
    objects = outlines.assign(presence=1 / stills)
    debris = fixtures(objects, resting, free & ~resting & ~outlines.border, area)
    return _kinds(outlines, debris, outlines.frame)


def of_tracks(sightings: pd.DataFrame, tracks: pd.DataFrame, area: float, spray: bool) -> pd.Series:
    """The kind of each track, by its id. In a `spray`, what is seen once has moved."""
    tracks = tracks.set_index("track")
    by_track = sightings.groupby("track")
    telling = sightings[~sightings.border | sightings.track.map(tracks.border)]
    objects = telling.reindex(columns=_TRAITS).groupby(telling.track).median()
    objects["border"] = tracks.border
    objects["held"] = by_track.held.mean() > 0.5
    objects["added"] = by_track.added.any()
    objects["chosen_kind"] = by_track.chosen_kind.last()
    objects["presence"] = tracks.pictures / sightings.exposure.nunique()
    paths = telling.groupby("track")[["y_px", "x_px", "frame", "diameter_px"]]
    spans = paths.max() - paths.min()
    reach = np.hypot(spans.y_px, spans.x_px)
    duration = spans.frame
    free = ~objects.held & ~objects.added
    moving = free & (reach > objects.diameter_px) & ~objects.border & ~tracks.fleeting
    # A large drop in a slow flow also stays within its radius, but it keeps pace with the others.
    carried = np.inf if spray else (reach / duration)[moving].median() * duration
    resting = free & (paths.size() >= FEWEST_AT_REST)
    resting &= reach < JITTER + np.minimum(objects.diameter_px / 2, LAGGING * carried)
    moving |= spray & free & (tracks.pictures == 1) & ~objects.border
    debris = fixtures(objects, resting, moving, area) | tracks.fleeting
    if moving.sum() >= STREAM and not spray:
        # A drop comes with the flow or grows. What just appears and vanishes is a digit or a light.
        mid_movie = (tracks.first_frame > 0) & (tracks.last_frame < sightings.frame.max())
        steady = spans.diameter_px < STEADY * objects.diameter_px
        debris |= resting & steady & mid_movie & ~objects.border
    return _kinds(objects, debris | free & _flickering(objects, tracks.pictures))


def _flickering(objects: pd.DataFrame, pictures: pd.Series) -> pd.Series:
    """Tracks that are both far shorter and far less sure than those of the main droplets."""
    weights = pictures * objects.diameter_px**2
    if not weights.any():
        return pd.Series(False, objects.index)
    length, confidence = (
        np.quantile(values, 0.5, weights=weights, method="inverted_cdf")
        for values in (pictures, objects.confidence)
    )
    return (pictures < length / 2) & (objects.confidence < confidence - CONFIDENCE_GAP)


def _kinds(objects: pd.DataFrame, debris: pd.Series, stills: pd.Series | None = None) -> pd.Series:
    sized = ~objects.held & ~debris & ~objects.border & (objects.chosen_kind != DEBRIS)
    limit: float | pd.Series = (
        satellite_limit(objects[sized])
        if stills is None
        else stills.map(limits_by_still(objects[sized], stills[sized])).fillna(0)
    )
    # The edge may hide most of a droplet, but seldom most of its length.
    size = objects.diameter_px.where(~objects.border, objects.length_px)
    small = (size < limit) & ~objects.added
    # Where nothing is plainly a drop, the median is no measure of what is tiny.
    shows_drops = (objects.confidence[sized] >= PLAIN).any()
    least = max(TINY * objects.diameter_px[sized].median(), 0 if shows_drops else 2 * RESOLVED)
    tiny = small | (size < least) & ~objects.added
    # What was given as a label, or cut from a simulation, is certain and has no dirt.
    ragged = (objects.taylor > ROUND) & (objects.confidence < 1)
    dirt = tiny & (ragged | (objects.confidence < SURE)) & ~objects.border
    codes = [KINDS.index(kind) for kind in (CONTENT, DEBRIS, SATELLITE)]
    kinds = np.select([objects.held, debris | dirt, small], codes, KINDS.index(DROPLET))
    return objects.chosen_kind.fillna(
        pd.Series(pd.Categorical.from_codes(kinds, KINDS), objects.index)
    )


def with_kinds(rows: pd.DataFrame, kinds: pd.Series, satellites: bool) -> pd.DataFrame:
    """The rows with their `kind`, and whether each is `counted` in the main figures."""
    rows = rows.assign(kind=kinds.array)
    return rows.assign(counted=are_drops(rows, satellites))


def are_drops(rows: pd.DataFrame, satellites: bool) -> pd.Series:
    """The whole droplets, and perhaps the whole satellites."""
    return rows.kind.isin([DROPLET, SATELLITE] if satellites else [DROPLET]) & ~rows.border
