"""Decide what kind each object is, and whether it counts. No other module decides this.

An object is an outline in a still, or a track in a movie. Outlines come with `is_content`, which
marks the contents of another droplet, and `chosen_kind`, which the user has set and which is final.
`added` marks those drawn by hand, and `border` those that the picture's edge cuts. `confidence` is
the segmenter's, and `taylor` is Taylor's deformation, which is 0 for a circle.

`maybe_satellite` marks a whole object that is a droplet in one plausible reading of the sizes, and
a satellite in another. Its `kind` is that of the more probable reading. `maybe_trapped` marks a
track that is debris only because it rests outside the flow, as a trapped droplet would too.
"""

import numpy as np
import pandas as pd

from napari_droptrack.kinds.fixtures import (
    LOOSE_SIZE_FACTORS,
    MAX_CONFIDENCE_GAP,
    MIN_DROPS_IN_STREAM,
    MIN_PICTURES_AT_REST,
    appearance_gaps,
    fixtures,
    is_layer,
    out_of_flow,
    recurring,
)
from napari_droptrack.kinds.satellites import (
    CLEAR_DROP_CONFIDENCE,
    MIN_RESOLVED_PX,
    limits_by_still,
    satellite_limits,
)
from napari_droptrack.measures.brightness import CONTRASTS

KINDS = ("droplet", "satellite", "content", "debris")
DROPLET, SATELLITE, CONTENT, DEBRIS = KINDS
TINY_RATIO = 0.25  # An object below this share of the median diameter is tiny.
MAX_TAYLOR_OF_TINY_DROP = 0.2  # Surface tension keeps a tiny drop round.
MIN_CONFIDENCE_OF_TINY_DROP = 0.75
MAX_DUST_PX = 2 * MIN_RESOLVED_PX  # Where nothing is clearly a drop, a smaller object is tiny.
JITTER_PX = 2.0  # The centre of an object at rest may seem to move this far.
MAX_RESTING_TRAVEL = 0.15  # A resting object moves less than this share of what the flow does.
MAX_DRIFT_OF_PRINT = 0.05  # With a camera that drifts, print moves up to this share as fast.
MIN_PRESENCE_OF_PRINT = 0.5  # Print shows in this share of the pictures.
MAX_STEADY_SIZE_CHANGE = 0.2  # A steady object's diameter varies by less than this share.
MIN_CONFIDENCE_OF_GROWING_DROP = 0.75  # A doubtful outline's size varies anyway.
MAX_FLICKER_DURATION = 0.5  # A flickering track lasts less than this share of the droplets' time.
_MEDIAN_COLUMNS = ["diameter_px", "length_px", "taylor", "confidence", *CONTRASTS]


def of_outlines(outlines: pd.DataFrame, stills: int, area: float) -> pd.DataFrame:
    """Return the `kind` and `maybe_satellite` of each untracked outline.

    `stills` is the number of pictures in a folder, or 0 for any other input. `area` is that of one
    picture. What recurs in one place in the pictures of a folder may be a fixture, such as dirt.
    """
    if stills == 0:
        return _classify(outlines, debris=pd.Series(False, outlines.index))
    may_be_debris = _may_be_debris(outlines)
    resting = may_be_debris & recurring(outlines, stills)
    moving = may_be_debris & ~resting & ~outlines.border
    objects = outlines.assign(presence=1 / stills)  # the share of the pictures that show each
    debris = fixtures(objects, resting, moving, area)
    return _classify(outlines, debris, still_of_object=outlines.frame)


def _may_be_debris(objects: pd.DataFrame) -> pd.Series:
    """Mark the objects that are not another droplet's contents, drawn by hand, or held by a rig."""
    return ~objects.is_content & ~objects.added & objects.attached.isna()


def of_tracks(
    sightings: pd.DataFrame,
    tracks: pd.DataFrame,
    area: float,
    spray: bool,
    appearance: np.ndarray | None,
) -> pd.DataFrame:
    """Return the `kind`, `maybe_satellite` and `maybe_trapped` of each track, indexed by its id.

    In a `spray` drops are too fast to be tracked, so an object that is seen only once has moved.
    A `fleeting` track is so brief that it is taken for a false detection.
    `appearance` has the tracer's features of each outline that the networks found.
    """
    tracks = tracks.set_index("track")
    # Sightings that the edge cuts are used only for a track that is never seen whole.
    usable = sightings[~sightings.border | sightings.track.map(tracks.border)]
    objects = _tracks_as_objects(sightings, usable, tracks)
    paths = usable.groupby("track")[["y_px", "x_px", "frame", "diameter_px"]]
    spans = paths.max() - paths.min()
    travel = np.hypot(spans.y_px, spans.x_px)

    may_be_debris = _may_be_debris(objects)
    moving = may_be_debris & (travel > objects.diameter_px) & ~objects.border & ~tracks.fleeting
    max_resting_travel = objects.diameter_px / 2
    if spray:
        moving |= may_be_debris & (tracks.pictures == 1) & ~objects.border
    else:
        # A large drop in a slow flow also stays within its radius, but keeps pace with the others.
        flow_speed = (travel / spans.frame)[moving].median()  # if NaN, nothing counts as resting
        flow_travel = flow_speed * spans.frame
        max_resting_travel = np.minimum(max_resting_travel, MAX_RESTING_TRAVEL * flow_travel)
    lasting = may_be_debris & (paths.size() >= MIN_PICTURES_AT_REST)
    resting = lasting & (travel < JITTER_PX + max_resting_travel)
    steady = spans.diameter_px < MAX_STEADY_SIZE_CHANGE * objects.diameter_px

    debris = fixtures(objects, resting, moving, area) | tracks.fleeting
    is_stream = moving.sum() >= MIN_DROPS_IN_STREAM and not spray
    may_be_print = resting & ~debris & ~objects.border
    if is_stream and may_be_print.any() and appearance is not None:
        at_rest, movers = (usable[usable.track.map(which)] for which in (may_be_print, moving))
        objects["appearance_gap"] = appearance_gaps(at_rest, movers, appearance)
        debris |= fixtures(objects, resting, moving, area)
    if not moving.any():
        # Drops that grow in place are evidence too, but only against far smaller marks.
        growing = lasting & ~steady & ~objects.border
        growing &= objects.confidence >= MIN_CONFIDENCE_OF_GROWING_DROP
        small = objects.diameter_px < LOOSE_SIZE_FACTORS[0] * objects.diameter_px[growing].min()
        debris |= fixtures(objects, lasting & small & steady & (travel < JITTER_PX), growing, area)
    if is_stream:
        # A drop arrives with the flow, or grows. Whatever just appears is debris, such as a light.
        mid_movie = (tracks.first_frame > 0) & (tracks.last_frame < sightings.frame.max())
        debris |= resting & steady & mid_movie & ~objects.border
    debris |= may_be_debris & _flickering(objects, paths.size(), ~debris & ~objects.border)
    aside = pd.Series(False, objects.index)
    if is_stream:
        is_still = resting | (travel < MAX_DRIFT_OF_PRINT * flow_travel)
        keeps_size = steady | (tracks.found_confidence < MIN_CONFIDENCE_OF_GROWING_DROP)
        still = is_still & lasting & keeps_size & ~debris & ~objects.border
        aside = _aside(objects, usable, still, moving & ~is_still & ~debris, area)
    kinds = _classify(objects, debris | aside)
    return kinds.assign(maybe_trapped=aside & objects.chosen_kind.isna())


def _aside(
    objects: pd.DataFrame, sightings: pd.DataFrame, still: pd.Series, moving: pd.Series, area: float
) -> pd.Series:
    """Mark what stays still where the flow never comes. It is print or rig, however it looks."""
    # A confidence of 1 marks a label that the user gave.
    aside = still & (objects.presence > MIN_PRESENCE_OF_PRINT) & (objects.confidence < 1)
    if not aside.any() or moving.sum() < MIN_DROPS_IN_STREAM or is_layer(objects[aside], area):
        return pd.Series(False, objects.index)
    at_rest, movers = (sightings[sightings.track.map(which)] for which in (aside, moving))
    return aside & objects.index.isin(out_of_flow(at_rest, movers))


def _tracks_as_objects(
    sightings: pd.DataFrame, usable: pd.DataFrame, tracks: pd.DataFrame
) -> pd.DataFrame:
    """Return a row per track, with an outline's columns. Sizes come from the `usable` sightings."""
    by_track = sightings.groupby("track")
    objects = usable.reindex(columns=_MEDIAN_COLUMNS).groupby(usable.track).median()
    objects["border"] = tracks.border
    objects["is_content"] = by_track.is_content.mean() > 0.5
    objects["added"] = by_track.added.any()
    objects["attached"] = by_track.attached.first()
    objects["chosen_kind"] = by_track.chosen_kind.last()
    # `presence` is the share of the movie's pictures that show the object.
    objects["presence"] = tracks.pictures / sightings.exposure.nunique()
    return objects


def _flickering(objects: pd.DataFrame, pictures: pd.Series, may_be_main: pd.Series) -> pd.Series:
    """Mark the tracks that are both far shorter and far less confident than the main droplets'."""
    weights = may_be_main * pictures * objects.diameter_px**2
    if not weights.any():
        return pd.Series(False, objects.index)
    # These weighted medians are those of the large, lasting tracks.
    typical_pictures = np.quantile(pictures, 0.5, weights=weights, method="inverted_cdf")
    typical_confidence = np.quantile(
        objects.confidence, 0.5, weights=weights, method="inverted_cdf"
    )
    is_short = pictures < MAX_FLICKER_DURATION * typical_pictures
    return is_short & (objects.confidence < typical_confidence - MAX_CONFIDENCE_GAP)


def _classify(
    objects: pd.DataFrame, debris: pd.Series, still_of_object: pd.Series | None = None
) -> pd.DataFrame:
    """Return each object's `kind` and `maybe_satellite`, given those known to be debris."""
    measurable = ~objects.is_content & ~debris & ~objects.border & (objects.chosen_kind != DEBRIS)
    sample = objects.loc[measurable, ["diameter_px", "confidence"]]
    # Below these three diameters, an object is certainly, probably or possibly a satellite.
    if still_of_object is None:
        certain_limit, likely_limit, possible_limit = satellite_limits(sample)
    else:
        limits = limits_by_still(sample, still_of_object[measurable])
        limits = limits.reindex(still_of_object, fill_value=0.0)
        certain_limit, likely_limit, possible_limit = limits.to_numpy().T
    # The edge may hide most of a droplet, but seldom most of its length.
    size = objects.diameter_px.where(~objects.border, objects.length_px)
    satellite_sized = (size < likely_limit) & ~objects.added
    tiny = satellite_sized | ((size < _tiny_limit(sample)) & ~objects.added)
    # Given labels and simulated drops have a confidence of 1, and are never dirt.
    ragged = (objects.taylor > MAX_TAYLOR_OF_TINY_DROP) & (objects.confidence < 1)
    dirt_if_tiny = (ragged | (objects.confidence < MIN_CONFIDENCE_OF_TINY_DROP)) & ~objects.border
    codes = np.select(  # the first condition that holds decides
        [objects.is_content, debris | (tiny & dirt_if_tiny), satellite_sized],
        [KINDS.index(CONTENT), KINDS.index(DEBRIS), KINDS.index(SATELLITE)],
        default=KINDS.index(DROPLET),
    )
    kind = pd.Series(pd.Categorical.from_codes(codes, KINDS), objects.index)

    between_readings = (size >= certain_limit) & (size < possible_limit)
    set_by_user = objects.added | objects.chosen_kind.notna()
    maybe_satellite = between_readings & measurable & ~dirt_if_tiny & ~set_by_user
    return pd.DataFrame(
        {"kind": objects.chosen_kind.fillna(kind), "maybe_satellite": maybe_satellite}
    )


def _tiny_limit(sample: pd.DataFrame) -> float:
    """Return the diameter below which a ragged or doubtful object is taken for dirt."""
    limit = TINY_RATIO * sample.diameter_px.median()
    if (sample.confidence >= CLEAR_DROP_CONFIDENCE).any():
        return limit
    # If nothing is clearly a drop, the median may be that of dust, so a fixed limit applies too.
    return max(limit, MAX_DUST_PX)


def with_kinds(rows: pd.DataFrame, kinds: pd.DataFrame, satellites: bool) -> pd.DataFrame:
    """Return the rows with `kind`, `maybe_satellite`, and whether each is `counted` in the figures.

    `kinds` has a row for each of the rows, in their order.
    """
    rows = rows.assign(kind=kinds.kind.array)
    maybe_satellite = kinds.maybe_satellite.to_numpy() & ~rows.border
    return rows.assign(counted=are_drops(rows, satellites), maybe_satellite=maybe_satellite)


def are_drops(rows: pd.DataFrame, satellites: bool) -> pd.Series:
    """Mark the droplets that the edge does not cut, and such satellites too if asked."""
    return rows.kind.isin([DROPLET, SATELLITE] if satellites else [DROPLET]) & ~rows.border
