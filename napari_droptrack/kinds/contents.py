"""Whether an outline within another is held by it, or only lies in front.

A drop in front is there by chance. So drops of its size are as common outside the large ones as
within them, and they cross the large ones' rims. Cells, beads and cores do neither.
"""

import numpy as np
import pandas as pd
from scipy import special

from napari_droptrack.kinds.satellites import satellite_limit
from napari_droptrack.outlines import ellipses

ALIKE = 1.5  # the ratio within which two diameters count as one size
SNUG = 0.7  # of its host's diameter: chance would hardly fit a drop so large within it
FEWEST_PEERS = 3
LEEWAY = 2.0  # real drops are not spread quite evenly
SEEN_CROSSING = 0.3  # the share of the drops on a rim that are found, and found to cross it
UNLIKELY = 0.01
MOST_COVER = 0.7  # of the picture
MOST_OUTLINES = 20_000  # that are searched for crossings


def held(outlines: pd.DataFrame, area: float) -> np.ndarray:
    """For rows with `inside`, in order of frame. `area` is that of all the pictures together."""
    enclosed = outlines.inside.notna().to_numpy(copy=True)
    if enclosed.any():
        hosts = outlines.inside.map(outlines.set_index("droplet").diameter_px)
        is_core = (outlines.diameter_px > SNUG * hosts).fillna(False).to_numpy(bool)
        in_front = _as_common_outside(outlines, enclosed, area) & ~is_core
        if not _never_cross(outlines, in_front):
            enclosed &= ~in_front
    return enclosed


def _as_common_outside(outlines: pd.DataFrame, enclosed: np.ndarray, area: float) -> np.ndarray:
    diameters = outlines.diameter_px.to_numpy()
    whole = outlines[~enclosed & ~outlines.border]
    free = np.sort(whole.diameter_px[whole.diameter_px >= satellite_limit(whole)])
    inner = diameters[enclosed]

    def of_that_size(ordered: np.ndarray) -> np.ndarray:
        return np.searchsorted(ordered, inner * ALIKE) - np.searchsorted(ordered, inner / ALIKE)

    hosts = np.sort(diameters[~enclosed])
    area_above = np.append(np.cumsum(np.pi / 4 * hosts[::-1] ** 2)[::-1], 0)
    cover = np.minimum(area_above[np.searchsorted(hosts, inner * ALIKE)] / area, MOST_COVER)
    peers = of_that_size(free)
    chance = special.gammainc(of_that_size(np.sort(inner)), LEEWAY * peers * cover / (1 - cover))
    common = np.zeros(len(enclosed), bool)
    common[enclosed] = (peers >= FEWEST_PEERS) & (chance > UNLIKELY)
    return common


def _never_cross(outlines: pd.DataFrame, in_front: np.ndarray) -> bool:
    """Whether far fewer drops cross a rim than would if these lay in front by chance."""
    outlines = outlines[:MOST_OUTLINES]
    in_front = in_front[:MOST_OUTLINES]
    if not in_front.any():
        return False
    radius = outlines.diameter_px.to_numpy() / 2
    places = outlines[["y_px", "x_px"]].to_numpy()
    discs = np.column_stack([places, np.log(radius), np.zeros_like(places)])
    large, small = ellipses.neighbours(discs, 1.0, outlines.frame.to_numpy())
    hosts = pd.Index(outlines.droplet).get_indexer(outlines.inside[in_front])
    # Those centred within a rim, yet not wholly inside it, against those wholly inside.
    room = 1 - np.minimum(0.8 * radius[in_front] / radius[hosts], 0.5)
    expected = (1 / room**2 - 1).sum()
    crossing = (radius[small] < radius[large]) & outlines.inside.isna().to_numpy()[small]
    crossing &= radius[large] >= np.quantile(radius[hosts], 0.1)
    return bool(special.pdtr(crossing.sum(), SEEN_CROSSING * expected) < 5 * UNLIKELY)
