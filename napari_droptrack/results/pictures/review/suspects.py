"""Find the objects that may be counted wrongly. An object is an outline, or a movie's track.

A counted object is a suspect if it may be no droplet, be cut by the edge, or be a piece of another
track. An uncounted one is a suspect if it would count, were it a droplet.
"""

import numpy as np
import pandas as pd
from scipy.special import ndtr

from napari_droptrack.kinds.decision import DEBRIS, DROPLET, MIN_CONFIDENCE_OF_TINY_DROP
from napari_droptrack.outlines.nesting import enclosed_by
from napari_droptrack.results.census import Tracking
from napari_droptrack.results.edits import Edits, deleted
from napari_droptrack.results.pictures.census import (
    PictureCensus,
    is_flow,
    placed_in_time,
    track_table,
    with_crossings,
    with_volumes,
)
from napari_droptrack.results.pictures.filtering import in_region
from napari_droptrack.results.pictures.review.belief import is_reviewed, score
from napari_droptrack.results.pictures.settings import AnalysisSettings
from napari_droptrack.tracking.events import MIN_LASTING_PICTURES, PARTIES
from napari_droptrack.tracking.tracks import is_spray

MIN_RISK = 0.002  # a counted object that is less likely than this to be false is no suspect
MIN_SIZE_RATIO = 0.5  # to the small droplets; a smaller candidate would be a satellite at most
GRAZING_PX = 1.0  # a droplet whose outline comes this near to the edge may in truth be cut by it
_GROUNDS = ["is_unsure", "is_grazing", "is_piece", "is_ambiguous"]


def find_suspects(census: PictureCensus, settings: AnalysisSettings, edits: Edits) -> pd.DataFrame:
    """A row per suspect, with its measures, whether it is `counted`, and the grounds for doubt.

    `is_unsure`: the networks are not sure that it is a droplet. `is_grazing`: it may be cut.
    `is_piece`: it may belong to another track. `is_ambiguous`: it may or may not be a satellite.
    A track is named by the `droplet` id of its most confident sighting.
    """
    if census.tracking is None:
        shown = census.sightings.assign(best_confidence=census.sightings.confidence)
    else:
        shown = _with_best_of(census.sightings, census.tracking.tracks)
    may_be_false = ndtr(-score(shown.best_confidence)) > MIN_RISK
    shown = shown.assign(
        is_unsure=shown.counted & may_be_false & shown.chosen_kind.isna(),
        is_grazing=_may_be_cut(census),
        is_piece=_may_be_piece(census),
        is_ambiguous=shown.maybe_satellite & (not settings.count_satellites),
    )
    candidates = _hidden_outlines(census, settings, edits)
    if census.tracking is not None and len(candidates):
        candidates = _hidden_tracks(candidates, census, census.tracking, settings, edits)
    grounds = dict.fromkeys(_GROUNDS, False) | {"is_unsure": True}
    candidates = candidates.assign(counted=False, **grounds)
    suspects = pd.concat([shown[shown[_GROUNDS].any(axis=1)], candidates], ignore_index=True)
    suspects.loc[is_reviewed(suspects, edits), ["is_unsure", "is_grazing"]] = False
    return suspects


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


def _may_be_piece(census: PictureCensus) -> pd.Series:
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
    is_explained |= tracks.path_px > 2 * (tracks.travel_px + tracks.diameter_px)  # it turned back
    is_explained |= tracks.track.isin(census.tracking.events[PARTIES].to_numpy().ravel())
    return tracks.counted & in_mid_movie & ~is_explained


def _settled_ids(census: PictureCensus, edits: Edits) -> np.ndarray:
    """The outlines that are deleted or in the census, but for debris that may be a faint drop."""
    sightings = census.sightings
    may_be_drop = (sightings.kind == DEBRIS) & sightings.chosen_kind.isna()
    if census.tracking is None:
        may_be_drop &= sightings.confidence < MIN_CONFIDENCE_OF_TINY_DROP
    return np.append(sightings.droplet[~may_be_drop], deleted(edits)).astype(int)


def _hidden_outlines(
    census: PictureCensus, settings: AnalysisSettings, edits: Edits
) -> pd.DataFrame:
    """The outlines that do not count for want of confidence, and would if they were droplets."""
    findings = census.findings
    source = findings.source
    outlines = findings.table
    span = source.span(settings)
    would_count = ~outlines.droplet.isin(_settled_ids(census, edits)) & ~outlines.border
    # The confidence is 0 for a field stop or an outline that was redrawn, and 1 for a given one.
    would_count &= outlines.confidence.between(0, 1, inclusive="neither")
    would_count &= outlines.frame.between(span.start, span.stop - 1)
    would_count &= outlines.diameter_px.between(*source.diameters(settings))

    drops = census.sightings[census.sightings.kind == DROPLET]
    if len(drops) and not settings.count_satellites:
        sizes = drops.diameter_px.where(~drops.border, drops.length_px)
        would_count &= outlines.diameter_px > MIN_SIZE_RATIO * sizes.quantile(0.05)
    if drops.inside.isna().all():  # no droplet lies in front of another, so these would be contents
        would_count &= ~outlines.droplet.isin(enclosed_by(findings.nested_pairs, drops.droplet))
    outlines = outlines[would_count]
    return with_volumes(outlines[in_region(outlines, settings)], source, settings)


def _hidden_tracks(
    outlines: pd.DataFrame,
    census: PictureCensus,
    tracking: Tracking,
    settings: AnalysisSettings,
    edits: Edits,
) -> pd.DataFrame:
    """The tracks that consist of these hidden outlines, and last and move as the droplets do."""
    findings = census.findings
    assert findings.links is not None
    outlines = placed_in_time(outlines, findings, settings).assign(inside=np.nan, chosen_kind=None)
    outlines = outlines[~outlines.track.isin(findings.links.track[_settled_ids(census, edits)])]
    tracks = _with_best_of(outlines, track_table(outlines, findings.source, settings))
    tracks = with_crossings(
        tracks.assign(counted=True), outlines, tracking.streams, findings.source
    )
    tracks["maybe_trapped"] = tracks.track.isin(tracking.tracks.query("maybe_trapped").track)
    if is_spray(tracking.tracks):
        return tracks
    is_like_a_drop = tracks.pictures >= MIN_LASTING_PICTURES
    if is_flow(tracking.tracks[tracking.tracks.counted]):
        is_like_a_drop &= (tracks.travel_px > tracks.diameter_px) | tracks.maybe_trapped
    return tracks[is_like_a_drop]
