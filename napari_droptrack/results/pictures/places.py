"""Tell which outlines of two tables are of the same droplet, by their frame, place and size."""

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

# Two discs with this mismatch overlap by about half of their union.
MAX_MISMATCH = 0.55
NEIGHBOURS = 4


def match_by_place(outlines: pd.DataFrame, others: pd.DataFrame) -> pd.Series:
    """Pair outlines one to one, the best pairs first. Maps each paired id to its id in `others`."""
    if outlines.empty or others.empty:
        return pd.Series(dtype=int)
    ours, theirs = (rows[["frame", "y_px", "x_px"]].to_numpy(float) for rows in (outlines, others))
    diameters = outlines.diameter_px.to_numpy()[:, None]
    scale = [10 * diameters.max(), 1, 1]  # which sets the frames too far apart to match
    nearest = range(1, min(NEIGHBOURS, len(others)) + 1)
    distances, rows = KDTree(theirs * scale).query(ours * scale, list(nearest))
    log_ratios = np.log(others.diameter_px.to_numpy()[rows] / diameters)
    pairs = pd.DataFrame(
        {
            "ours": np.repeat(outlines.droplet.to_numpy(), len(nearest)),
            "theirs": others.droplet.to_numpy()[rows].ravel(),
            "mismatch": np.hypot(2 * distances / diameters, 1.6 * log_ratios).ravel(),
        }
    )
    pairs = pairs[pairs.mismatch < MAX_MISMATCH].sort_values("mismatch")
    pairs = pairs.drop_duplicates("ours").drop_duplicates("theirs")
    return pd.Series(pairs.theirs.to_numpy(), pairs.ours.to_numpy())
