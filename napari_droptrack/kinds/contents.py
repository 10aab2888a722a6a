"""Tell whether an outline within another is held by it, or only lies in front of it.

A drop in front is there by chance. So drops of its size are as common outside the large ones as
within them, and they cross the large ones' rims. Cells, beads and cores do neither.
The droplet that encloses an outline is called its host.
"""

import numpy as np
import pandas as pd
from scipy import special

from napari_droptrack.kinds.satellites import satellite_limit
from napari_droptrack.outlines import ellipses

SAME_SIZE_RATIO = 1.5  # Two diameters within this ratio count as one size.
MIN_CORE_RATIO = 0.7  # A drop this large, relative to its host, hardly fits inside it by chance.
MIN_FREE_DROPS = 3  # This many drops of a size must lie outside before one inside can be chance.
CLUSTERING_FACTOR = 2.0  # This allows for real drops not being spread quite evenly.
CROSSING_DETECTION_RATE = 0.3  # This share of the drops on a rim are found, and seen to cross it.
CHANCE_SIGNIFICANCE = 0.01  # Below this p-value, too many outlines are enclosed for chance.
CROSSING_SIGNIFICANCE = 0.05  # Below this p-value, too few drops cross a rim.
ENCLOSED_REACH = 0.8  # A drop is enclosed if its centre is this share of its radius inside a rim.
MIN_ROOM = 0.5  # An enclosed drop's centre is free to lie within at least this many host radii.
SMALL_HOST_QUANTILE = 0.1  # Crossings count on the rims of drops above this quantile of the hosts.
MAX_COVER = 0.7  # Hosts are taken to cover at most this share of the picture.
MAX_OUTLINES_SEARCHED = 20_000


def are_contents(outlines: pd.DataFrame, area: float) -> np.ndarray:
    """Mark the outlines that are the contents of another.

    The rows are in order of frame, and `inside` names the droplet that encloses each. `area` is
    that of all the pictures together.
    """
    enclosed = outlines.inside.notna().to_numpy(copy=True)
    if enclosed.any():
        host_diameters = outlines.inside.map(outlines.set_index("droplet").diameter_px)
        is_large = outlines.diameter_px > MIN_CORE_RATIO * host_diameters
        is_core = is_large.fillna(False).to_numpy(bool)
        in_front = _as_common_outside(outlines, enclosed, area) & ~is_core
        if not _too_few_cross_rims(outlines, in_front):
            enclosed &= ~in_front
    return enclosed


def _as_common_outside(outlines: pd.DataFrame, enclosed: np.ndarray, area: float) -> np.ndarray:
    """Mark the enclosed outlines whose size is common enough outside to explain them by chance."""
    diameters = outlines.diameter_px.to_numpy()
    whole = outlines[~enclosed & ~outlines.border]
    free = np.sort(whole.diameter_px[whole.diameter_px >= satellite_limit(whole)])
    inner = diameters[enclosed]

    def count_of_same_size(ordered: np.ndarray) -> np.ndarray:
        """Count, for each enclosed outline, the sorted diameters that are of its size."""
        end = np.searchsorted(ordered, inner * SAME_SIZE_RATIO)
        return end - np.searchsorted(ordered, inner / SAME_SIZE_RATIO)

    hosts = np.sort(diameters[~enclosed])
    host_areas = np.pi / 4 * hosts**2
    area_above = np.append(np.cumsum(host_areas[::-1])[::-1], 0)  # of each host and all larger ones
    area_of_larger = area_above[np.searchsorted(hosts, inner * SAME_SIZE_RATIO)]
    cover = np.minimum(area_of_larger / area, MAX_COVER)
    free_count = count_of_same_size(free)
    expected = CLUSTERING_FACTOR * free_count * cover / (1 - cover)
    # The Poisson probability of at least as many enclosed outlines as there are.
    p_value = special.gammainc(count_of_same_size(np.sort(inner)), expected)
    common = np.zeros(len(enclosed), bool)
    common[enclosed] = (free_count >= MIN_FREE_DROPS) & (p_value > CHANCE_SIGNIFICANCE)
    return common


def _too_few_cross_rims(outlines: pd.DataFrame, in_front: np.ndarray) -> bool:
    """Tell by a Poisson test whether too few drops cross a rim for these to lie in front."""
    outlines = outlines[:MAX_OUTLINES_SEARCHED]
    in_front = in_front[:MAX_OUTLINES_SEARCHED]
    if not in_front.any():
        return False
    radius = outlines.diameter_px.to_numpy() / 2
    centres = outlines[["y_px", "x_px"]].to_numpy()
    discs = np.column_stack([centres, np.log(radius), np.zeros_like(centres)])  # round ellipses
    large, small = ellipses.neighbours(discs, 1.0, outlines.frame.to_numpy())
    hosts = pd.Index(outlines.droplet).get_indexer(outlines.inside[in_front])
    # A centre within `room` host radii puts a drop wholly inside. In the ring beyond, it crosses.
    room = np.maximum(1 - ENCLOSED_REACH * radius[in_front] / radius[hosts], MIN_ROOM)
    expected = (1 / room**2 - 1).sum()
    crossing = (radius[small] < radius[large]) & outlines.inside.isna().to_numpy()[small]
    crossing &= radius[large] >= np.quantile(radius[hosts], SMALL_HOST_QUANTILE)
    p_value = special.pdtr(crossing.sum(), CROSSING_DETECTION_RATE * expected)
    return bool(p_value < CROSSING_SIGNIFICANCE)
