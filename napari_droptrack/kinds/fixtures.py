"""Find what stays in place while droplets come and go: dirt, lettering and parts of the rig."""

import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from napari_droptrack.kinds.satellites import (
    CLEAR_DROP_CONFIDENCE,
    MIN_RESOLVED_PX,
    satellite_limit,
)
from napari_droptrack.measures.brightness import CONTRASTS

MIN_PICTURES_AT_REST = 3
MIN_DROPS_IN_STREAM = 5  # This many moving droplets show what sizes a droplet can have.
STREAM_SIZE_FACTORS = (0.6, 2.0)  # A resting droplet's size limits, over those of the moving ones.
LOOSE_SIZE_FACTORS = (1 / 3, np.inf)  # The factors where too few droplets move to form a stream.
SMALL_MOVER_QUANTILE = 0.05  # This quantile stands for the smallest moving droplet.
MAX_SIZE_OVER_SPECKS = 3  # Moving specks say nothing about an object this many times their size.
MAX_CONTRAST_GAP = 0.15  # A resting droplet's contrast is this close to some moving droplet's.
MAX_CONFIDENCE_GAP = 0.15  # A droplet's confidence is at most this far below the typical one.
# In the tracer's features, of length 1, a resting droplet is this close to some moving sighting.
MAX_APPEARANCE_GAP = 0.4
MAX_SIGHTINGS_COMPARED = 500
MAX_DIAMETERS_FROM_FLOW = 1.25  # A droplet in the flow is this near to the centre of a passing one.

# Resting objects are a layer of drops if enough confident ones cover enough of the picture.
MIN_LAYER_COUNT = 12
MIN_LAYER_COVER = 0.04
MIN_LAYER_CONFIDENCE = 0.8

MIN_RECURRENCES = 3  # A fixed mark appears in at least this many pictures of a folder.
MAX_STILLS_COMPARED = 30
RECURRENCE_TOLERANCE_PX = 2.0  # A fixed mark's place and size may differ this much.
RECURRENCE_TOLERANCE_RATIO = 0.1  # This share of the mark's diameter is added to the tolerance.


def fixtures(
    objects: pd.DataFrame, resting: pd.Series, moving: pd.Series, area: float
) -> pd.Series:
    """Mark the resting objects that look unlike the moving ones. `area` is that of one picture.

    The objects may have an `appearance_gap`, from `appearance_gaps`.
    """
    debris = pd.Series(False, objects.index)
    movers = objects[moving]
    at_rest = objects[resting]
    if movers.empty or at_rest.empty:
        return debris
    specks = (movers.diameter_px < MIN_RESOLVED_PX) & (movers.confidence < CLEAR_DROP_CONFIDENCE)
    if not specks.all():  # Specks do not show what a droplet looks like.
        movers = movers[~specks]
    movers = movers[movers.diameter_px >= satellite_limit(movers)]
    smallest, typical, largest = movers.diameter_px.quantile([SMALL_MOVER_QUANTILE, 0.5, 1])
    lower_factor, upper_factor = (
        STREAM_SIZE_FACTORS if len(movers) >= MIN_DROPS_IN_STREAM else LOOSE_SIZE_FACTORS
    )
    # A confidence of 1 marks a label that the user gave, which may have any size.
    unlike = (at_rest.diameter_px > upper_factor * largest) & (at_rest.confidence < 1)
    unlike |= at_rest.confidence < movers.confidence.median() - MAX_CONFIDENCE_GAP
    unlike |= _contrast_gap(at_rest, movers) > MAX_CONTRAST_GAP
    unlike |= at_rest.get("appearance_gap", 0) > MAX_APPEARANCE_GAP
    # If only specks move, a much larger resting drop cannot be judged by them.
    unlike &= (typical >= MIN_RESOLVED_PX) | (at_rest.diameter_px < MAX_SIZE_OVER_SPECKS * typical)
    debris[resting] = unlike | (at_rest.diameter_px < lower_factor * smallest)

    # A resting layer of drops is not debris just because a different drop passes over it.
    if is_layer(at_rest[debris[resting]], area):
        smallest_in_layer = STREAM_SIZE_FACTORS[0] * at_rest.diameter_px.median()
        debris[resting] &= at_rest.diameter_px < smallest_in_layer
    return debris


def is_layer(at_rest: pd.DataFrame, area: float) -> bool:
    """Whether these resting objects are too many, and too confident, to be anything but drops."""
    drops = at_rest[at_rest.confidence >= MIN_LAYER_CONFIDENCE]
    cover = (drops.presence * np.pi / 4 * drops.diameter_px**2).sum() / area
    return drops.presence.sum() >= MIN_LAYER_COUNT and cover > MIN_LAYER_COVER


def out_of_flow(at_rest: pd.DataFrame, moving: pd.DataFrame) -> pd.Index:
    """The resting tracks near which no moving one ever passes. The tables are of sightings."""
    places = ["y_px", "x_px"]
    at_rest = at_rest[~at_rest[["track", *places]].round().duplicated()]
    moving = moving[~moving[places].round().duplicated()]
    distance, nearest = KDTree(moving[places]).query(at_rest[places])
    touching = (at_rest.diameter_px + moving.diameter_px.to_numpy()[nearest]) / 2
    is_near = (distance < MAX_DIAMETERS_FROM_FLOW * touching).groupby(at_rest.track).any()
    return is_near.index[~is_near]


def appearance_gaps(
    at_rest: pd.DataFrame, moving: pd.DataFrame, appearance: np.ndarray
) -> pd.Series:
    """How far each resting track is from the most similar sighting of a moving one.

    This tells a printed O from a droplet of its size and contrast. The tables are of sightings,
    and `appearance` has the tracer's features of each `droplet`, as bytes.
    """
    first = at_rest.groupby("track").head(MIN_PICTURES_AT_REST)
    resting = pd.DataFrame(appearance[first.droplet] / 255).groupby(first.track.to_numpy()).mean()
    compared = moving.droplet.to_numpy()[:: len(moving) // MAX_SIGHTINGS_COMPARED + 1]
    return pd.Series(cdist(resting, appearance[compared] / 255).min(axis=1), resting.index)


def _contrast_gap(at_rest: pd.DataFrame, movers: pd.DataFrame) -> np.ndarray:
    """Return how far each resting object's contrast is from that of the most similar moving one.

    Outlines that came without a picture count as having no contrast.
    """
    moving_contrasts, resting_contrasts = (
        np.nan_to_num(rows.reindex(columns=CONTRASTS).to_numpy(float)) for rows in (movers, at_rest)
    )
    tree = KDTree(np.unique(moving_contrasts.round(2), axis=0))
    return tree.query(resting_contrasts, p=np.inf)[0]


def recurring(outlines: pd.DataFrame, stills: int) -> pd.Series:
    """Mark the outlines that recur, in place and size, in half of a folder's `stills` pictures."""
    compared = np.unique(np.linspace(0, stills - 1, MAX_STILLS_COMPARED).astype(int))
    points = outlines[["y_px", "x_px", "diameter_px"]].to_numpy()
    tolerance = RECURRENCE_TOLERANCE_PX + RECURRENCE_TOLERANCE_RATIO * points[:, 2]
    seen = np.zeros(len(outlines))
    for still in compared:
        distance, _ = KDTree(points[outlines.frame == still]).query(points)
        seen += distance < tolerance
    return pd.Series(seen >= max(MIN_RECURRENCES, len(compared) / 2), outlines.index)
