"""Tell a spray, in which no drop is seen twice and every link is chance, from a flow.

A sighting is one droplet in one picture, and a link joins it to a track. A clear link has no rival.
"""

import numpy as np
import pandas as pd

from napari_droptrack.support.compiling import compiled
from napari_droptrack.tracking.prediction import is_at_rest
from napari_droptrack.tracking.space import NONE, Box, Record, Sightings, length

MAX_SHARE_SEEN_AGAIN = 0.15  # in a spray, less of the moving droplets' area is clearly linked
MIN_MOVING_SIGHTINGS = 20  # fewer are too little evidence
# In a spray, a track is believed only if it is this long and this slow.
MIN_LINKS_OF_REAL_TRACK = 4
MAX_SPEED_OF_REAL_TRACK = 0.3  # radii per picture, beyond 1 px

# The evidence of a spray: sums over the pictures, of which the areas shrink by `fading` in each.
EVIDENCE = np.dtype(
    [
        ("fading", float),
        ("resting_area", float),
        ("moving_area", float),
        ("area_seen_again", float),  # the part of the moving area that was clearly linked
        ("moving_sightings", int),
    ]
)


@compiled
def add_evidence(evidence: Record, tracks: np.ndarray, seen: np.ndarray) -> None:
    """Take in one picture's links."""
    evidence.resting_area *= evidence.fading
    evidence.moving_area *= evidence.fading
    evidence.area_seen_again *= evidence.fading
    for index in range(len(seen)):
        if not seen[index].cut:
            evidence.moving_area += seen[index].radius ** 2
            evidence.moving_sightings += 1
    for row in range(len(tracks)):
        track = tracks[row]
        # Some shift will always pair a droplet or two, even in a spray, so a guess is no evidence.
        if track.link == NONE or not track.clear or track.guessed:
            continue
        area = seen[track.link].radius ** 2
        if is_at_rest(track):
            evidence.resting_area += area
            evidence.moving_area -= area
            evidence.moving_sightings -= 1
        else:
            evidence.area_seen_again += area


def is_spray(evidence: Record) -> bool:
    return bool(
        evidence["moving_sightings"] >= MIN_MOVING_SIGHTINGS
        and evidence["moving_area"] > evidence["resting_area"] / 2
        and evidence["area_seen_again"] < MAX_SHARE_SEEN_AGAIN * evidence["moving_area"]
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
