"""Tell reflections from contents: every droplet shows a reflection in the same place.

So it is with a lamp's glint, a lopsided shadow, or a needle seen through the droplets. Cells lie
anywhere. What is centred is kept, since a core or a settled bead is centred in every droplet too.
"""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from napari_droptrack.contents.crops import SIDE_PX, residuals
from napari_droptrack.support.compiling import compiled

MIN_PEERS = 4  # a droplet is compared with at least this many others
MAX_PEERS = 10
MAX_SIZE_RATIO = 1.25  # of a droplet and its peer
MIN_PROFILE_CORRELATION = 0.95  # print or dirt of a droplet's size is no peer
MAX_DISSENT = 0.2  # this share of the peers may lack a reflection, as where a cell covers it
MIN_SHARE_OF_MEDIAN = 0.7  # a peer agrees with the median of them all if it shows this much of it
MIN_SHARE_OF_SIGHTINGS = 0.1  # a droplet shows a spot that more of its sightings have
MAX_CENTRED_RADII = 0.15  # a spot nearer to the centre is centred
_CELLS_PER_RADIUS = 20  # spots in neighbouring cells of this grid are in the same place


class Sample(NamedTuple):
    """Some sightings, in order of track."""

    tracks: np.ndarray
    places: np.ndarray  # rows of y, x and diameter, in px
    crops: np.ndarray
    residuals: np.ndarray  # flat rows
    profiles: np.ndarray  # radial, with mean 0 and length 1

    @classmethod
    def of(cls, tracks: np.ndarray, places: np.ndarray, crops: np.ndarray) -> "Sample":
        left = residuals(crops)
        half_row = np.s_[:, SIDE_PX // 2, SIDE_PX // 2 :]
        profiles = crops[half_row] - left[half_row]
        profiles -= profiles.mean(axis=1, keepdims=True)
        profiles /= np.linalg.norm(profiles, axis=1, keepdims=True) + 1e-6
        return cls(tracks, places, crops, left.reshape(-1, SIDE_PX**2), profiles)


@compiled
def removed(sample: Sample, pool: Sample) -> tuple[np.ndarray, np.ndarray]:
    """The crops less what their peers in the pool agree on, and whether each had enough peers."""
    cleaned = sample.crops.copy()
    has_peers = np.zeros(len(cleaned), np.bool_)
    for row in range(len(cleaned)):
        peers = _peers(sample.tracks[row], sample.places[row], sample.profiles[row], pool)
        has_peers[row] = len(peers) >= MIN_PEERS
        if has_peers[row]:
            shared = _agreed(pool.residuals, peers)
            _subtract_fitted(cleaned[row].ravel(), sample.residuals[row], shared)
    return cleaned, has_peers


@compiled
def _peers(track: int, place: np.ndarray, profile: np.ndarray, pool: Sample) -> np.ndarray:
    """A row each of the like droplets that came nearest in place and size, and so in lighting."""
    rows = np.empty(len(pool.tracks), np.int64)
    distances = np.empty(len(pool.tracks))
    found = 0
    for row, other in enumerate(pool.tracks):
        y, x, diameter = pool.places[row, 0], pool.places[row, 1], pool.places[row, 2]
        correlation = np.float32(0)
        for ring in range(len(profile)):
            correlation += profile[ring] * pool.profiles[row, ring]
        is_of_size = 1 / MAX_SIZE_RATIO < diameter / place[2] < MAX_SIZE_RATIO
        if other != track and is_of_size and correlation > MIN_PROFILE_CORRELATION:
            distance = (y - place[0]) ** 2 + (x - place[1]) ** 2 + (diameter - place[2]) ** 2
            is_new = found == 0 or pool.tracks[rows[found - 1]] != other
            found += is_new
            if is_new or distance < distances[found - 1]:
                rows[found - 1], distances[found - 1] = row, distance
    peers = np.empty(min(found, MAX_PEERS), np.int64)
    for rank in range(len(peers)):
        nearest = distances[:found].argmin()
        peers[rank], distances[nearest] = rows[nearest], np.inf
    return peers


@compiled
def _agreed(flat: np.ndarray, peers: np.ndarray) -> np.ndarray:
    """At each pixel, the peers' median as far as nearly all of them bear it out."""
    ordered = np.empty((len(peers), flat.shape[1]), np.float32)
    for count, peer in enumerate(peers):  # an insertion sort of all pixels at once
        rising = ordered[count]
        for pixel in range(len(rising)):
            rising[pixel] = flat[peer, pixel]
        for lower in ordered[:count]:
            for pixel in range(len(rising)):
                a, b = lower[pixel], rising[pixel]
                lower[pixel], rising[pixel] = min(a, b), max(a, b)
    dissent = int(MAX_DISSENT * len(peers))
    low, high = ordered[dissent], ordered[-1 - dissent]
    below, above = ordered[(len(peers) - 1) // 2], ordered[len(peers) // 2]
    zero, half, slack = np.float32(0), np.float32(0.5), np.float32(1 / MIN_SHARE_OF_MEDIAN)
    agreed = np.empty_like(low)
    for pixel in range(len(agreed)):
        floor, ceiling = min(slack * high[pixel], zero), max(slack * low[pixel], zero)
        agreed[pixel] = min(max(half * (below[pixel] + above[pixel]), floor), ceiling)
    return agreed


@compiled
def _subtract_fitted(crop: np.ndarray, residual: np.ndarray, shared: np.ndarray) -> None:
    """Fit its strength, so that a droplet unlike its peers does not get their glint in negative."""
    overlap, energy = np.float32(0), np.float32(1e-6)
    for pixel in range(len(crop)):
        overlap += residual[pixel] * shared[pixel]
        energy += shared[pixel] * shared[pixel]
    gain = np.minimum(np.maximum(overlap / energy, np.float32(0)), np.float32(1))
    for pixel in range(len(crop)):
        crop[pixel] -= gain * shared[pixel]


def are_common(
    spots: np.ndarray, owners: np.ndarray, droplets: np.ndarray, min_share: float
) -> np.ndarray:
    """Mark the spots that many droplets show in the same place, off their centres.

    Args:
        spots: Each one's (y, x) from the centre of its droplet, in radii.
        owners: The sighting that each spot lies in, as an index of `droplets`.
        droplets: The droplet of each sighting, with spots or without.
        min_share: Of the droplets, that must show a spot.
    """
    _, droplets, sightings = np.unique(droplets, return_inverse=True, return_counts=True)
    side = 2 * _CELLS_PER_RADIUS + 3
    y, x = np.rint(spots.clip(-1, 1) * _CELLS_PER_RADIUS).astype(int).T + side // 2
    cells = y * side + x
    around = (np.arange(-1, 2)[:, None] * side + np.arange(-1, 2)).ravel()
    keys, times = np.unique(
        (droplets[owners] * side**2 + cells)[:, None] + around, return_counts=True
    )
    droplet, cell = np.divmod(keys, side**2)
    is_shown = times > MIN_SHARE_OF_SIGHTINGS * sightings[droplet]
    shown_by = np.bincount(cell[is_shown], minlength=side**2).reshape(side, side)
    # Contents that are many, or go round, are common all round a ring. A reflection stands out.
    rings = np.rint(np.hypot(*(np.indices(shown_by.shape) - side // 2))).astype(int)
    excess = shown_by - ndimage.median(shown_by, rings, np.arange(rings.max() + 1))[rings]
    is_common = ndimage.maximum_filter(excess, 3) > max(min_share * len(sightings), MIN_PEERS)
    return is_common[y, x] & (np.hypot(*spots.T) > MAX_CENTRED_RADII)
