"""What stays put while droplets come and go: dirt, lettering and parts of the rig."""

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from napari_droptrack.kinds.satellites import PLAIN, RESOLVED, satellite_limit
from napari_droptrack.measures.brightness import CONTRASTS

STREAM = 5  # so many moving droplets show what sizes a droplet can have
STREAM_SIZES = (0.6, 2.0)  # times the smallest and the largest of them
ANY_SIZES = (1 / 3, np.inf)  # with fewer
CONTRAST_GAP = 0.15
CONFIDENCE_GAP = 0.15
LAYER_COUNT = 12  # so many resting objects are a layer of drops,
LAYER_COVER = 0.04  # if they cover so much of the picture,
LAYER_CONFIDENCE = 0.8  # counting only those that look like drops
FEWEST_STILLS = 3
MOST_STILLS = 30


def fixtures(
    objects: pd.DataFrame, resting: pd.Series, moving: pd.Series, area: float
) -> pd.Series:
    """The resting objects that look unlike the moving ones. `area` is that of one picture."""
    debris = pd.Series(False, objects.index)
    movers = objects[moving]
    still = objects[resting]
    if movers.empty or still.empty:
        return debris
    specks = (movers.diameter_px < RESOLVED) & (movers.confidence < PLAIN)
    movers = movers if specks.all() else movers[~specks]  # which do not show what a drop is like
    movers = movers[movers.diameter_px >= satellite_limit(movers)]
    least, typical, most = movers.diameter_px.quantile([0.05, 0.5, 1])
    smallest, largest = STREAM_SIZES if len(movers) >= STREAM else ANY_SIZES
    unlike = (still.diameter_px > largest * most) & (still.confidence < 1)  # not a given label
    unlike |= still.confidence < movers.confidence.median() - CONFIDENCE_GAP
    unlike |= _contrast_gap(still, movers) > CONTRAST_GAP
    # Specks that swim by do not make a large drop part of the rig, nor a bubble a layer of drops.
    unlike &= (typical >= RESOLVED) | (still.diameter_px < 3 * typical)
    debris[resting] = unlike | (still.diameter_px < smallest * least)
    presence = still.presence[debris[resting] & (still.confidence >= LAYER_CONFIDENCE)]
    cover = (presence * np.pi / 4 * still.diameter_px**2).sum() / area
    if presence.sum() >= LAYER_COUNT and cover > LAYER_COVER:
        debris[resting] &= still.diameter_px < STREAM_SIZES[0] * still.diameter_px.median()
    return debris


def _contrast_gap(still: pd.DataFrame, movers: pd.DataFrame) -> np.ndarray:
    """To the most similar mover. Outlines that came without a picture have no contrast."""
    known, wanted = (
        np.nan_to_num(rows.reindex(columns=CONTRASTS).to_numpy(float)) for rows in (movers, still)
    )
    return KDTree(np.unique(known.round(2), axis=0)).query(wanted, p=np.inf)[0]


def recurring(outlines: pd.DataFrame, stills: int) -> pd.Series:
    """The outlines that most pictures of a folder show in the same place, at the same size."""
    asked = np.unique(np.linspace(0, stills - 1, MOST_STILLS).astype(int))
    points = outlines[["y_px", "x_px", "diameter_px"]].to_numpy()
    seen = np.zeros(len(outlines))
    for still in asked:
        distance, _ = KDTree(points[outlines.frame == still]).query(points)
        seen += distance < 2 + 0.1 * points[:, 2]
    return pd.Series(seen >= max(FEWEST_STILLS, len(asked) / 2), outlines.index)
