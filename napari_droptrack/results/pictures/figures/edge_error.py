"""How far the measured diameters may be off, however many droplets there are.

The constants cover the errors on rendered scenes and movies.
"""

import numpy as np
import pandas as pd

from napari_droptrack.results.pictures.movies.motion import MIN_STEADY_CONFIDENCE

# The error that all outlines of an input may share.
SHARED_ERROR_PX = 0.05
MOVIE_ERROR_PX = 0.15  # more for tracks, whose outlines mostly start from earlier ones
BLUR_AREA_PX2 = 3.0  # blur rounds off a small droplet, by this over its diameter
SURE_CONFIDENCE = 0.98
ERROR_PER_CONFIDENCE = 1.0  # the share of the diameter, per unit of confidence below that
MAX_UNSURE_DIAMETER_PX = 100.0  # the edge of a larger droplet is no harder to place
# The error of one outline. Among many it is part of their scatter, which the bootstrap sees.
LONE_ERROR_PX = 0.5
LONE_ERROR_DIAMETERS = 0.015


def edge_margin(drops: pd.DataFrame) -> float:
    """The 95% margin of these droplets' mean diameter, in px, from where their edges were put.

    Outlines with a confidence of 1 were given, and are taken to be exact.
    """
    found = drops[drops.confidence < 1]
    if found.empty:
        return 0.0
    diameters = found.diameter_px
    blurred = SHARED_ERROR_PX + BLUR_AREA_PX2 / diameters
    if "track" in found:
        blurred += MOVIE_ERROR_PX
    confidence = found.confidence
    if "found_confidence" in found:  # a long track shows that it is a droplet, but not its edge
        confidence = np.fmin(confidence, found.found_confidence.clip(lower=MIN_STEADY_CONFIDENCE))
    shortfall = (SURE_CONFIDENCE - confidence).clip(lower=0)
    unsure = ERROR_PER_CONFIDENCE * shortfall * diameters.clip(upper=MAX_UNSURE_DIAMETER_PX)
    shared = np.hypot(blurred, unsure).sum() / len(drops)
    # An attached drop's edge is that of a silhouette, which is as exact at any size.
    by_networks = diameters.where(found.attached.isna(), 0)
    lone = (LONE_ERROR_PX + LONE_ERROR_DIAMETERS * by_networks.mean()) / len(drops)
    return float(np.hypot(shared, lone))
