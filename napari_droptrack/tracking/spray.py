"""Tell a spray, in which no drop is seen twice and every link is chance, from a flow.

A sighting is one droplet in one picture, and a link joins it to a track. A clear link has no rival.
"""

import numpy as np
import pandas as pd

from napari_droptrack.tracking.costs import Pairs
from napari_droptrack.tracking.space import Box, Sightings, length

MAX_SHARE_SEEN_AGAIN = 0.15  # in a spray, less of the moving droplets' area is clearly linked
MIN_MOVING_SIGHTINGS = 20  # fewer are too little evidence
# In a spray, a track is believed only if it is this long and this slow.
MIN_LINKS_OF_REAL_TRACK = 4
MAX_SPEED_OF_REAL_TRACK = 0.3  # radii per picture, beyond 1 px


class SprayTest:
    """Sums the droplet area with unambiguous links. The sums shrink by `fading` per picture."""

    def __init__(self, fading: float) -> None:
        self._fading = fading
        self._resting_area = 0.0
        self._moving_area = 0.0
        self._area_seen_again = 0.0  # the part of the moving area that was clearly linked
        self._moving_sightings = 0

    def add(self, seen: Sightings, pairs: Pairs, at_rest: np.ndarray) -> None:
        """Take in one picture's links, and whether the track of each was at rest."""
        area = np.where(seen.cut, 0, seen.radius**2)
        resting = area[pairs.sightings[pairs.clear & at_rest]]
        seen_again = area[pairs.sightings[pairs.clear & ~at_rest]]
        self._resting_area = self._fading * self._resting_area + resting.sum()
        self._moving_area = self._fading * self._moving_area + area.sum() - resting.sum()
        self._area_seen_again = self._fading * self._area_seen_again + seen_again.sum()
        self._moving_sightings += int(np.count_nonzero(area)) - len(resting)

    @property
    def is_spray(self) -> bool:
        return (
            self._moving_sightings >= MIN_MOVING_SIGHTINGS
            and self._moving_area > self._resting_area / 2
            and self._area_seen_again < MAX_SHARE_SEEN_AGAIN * self._moving_area
        )


def cut_chance_links(
    ids: np.ndarray, times: np.ndarray, sightings: Sightings, box: Box
) -> np.ndarray:
    """Return new track ids for a spray, in which only long and slow tracks stay linked."""
    steps = pd.DataFrame(sightings.position).groupby(ids).diff().to_numpy()
    elapsed = pd.Series(times).groupby(ids).diff()
    distances = length(box.displacement(np.zeros(steps.shape), steps))
    speeds = (distances / elapsed.where(elapsed > 0)).groupby(ids)
    is_real = speeds.transform("count") >= MIN_LINKS_OF_REAL_TRACK
    is_real &= speeds.transform("mean") < 1 + MAX_SPEED_OF_REAL_TRACK * sightings.radius
    # The frames that repeat one picture share a time, and so still share a track.
    pieces = pd.DataFrame({"track": ids, "time": np.where(is_real, -1, times)})
    return pieces.groupby(["track", "time"], sort=False).ngroup().to_numpy()
