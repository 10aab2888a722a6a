"""Count specks: dark contents that are too small for the counting network (the counter).

Each picture gives its dips. Only the whole movie can tell specks from dirt, which stays put.
"""

import numpy as np
import pandas as pd

from napari_droptrack.contents.dips import IS_DEEP, LEVEL, OUTLINE, RIM_SHARE, X, Y
from napari_droptrack.contents.reflections import MAX_DISSENT, are_common
from napari_droptrack.outlines import ellipses
from napari_droptrack.support.compiling import compiled, contiguous

MAX_RECURRENCE = 0.25  # dirt makes a dip in more of the other sightings that cover its place
MIN_TRAVEL_RADII = 0.25  # in a droplet that moves less, nothing can be told from dirt
EXPOSURES_PER_PERIOD = 200  # dirt is sought anew this often, since the chip may shift


def count(sightings: pd.DataFrame, fitted: np.ndarray, dips: np.ndarray) -> pd.Series:
    """The number of specks in each sighting of a droplet that moves, at the level with the most.

    `sightings` were searched, are indexed by the ids in `dips`, and have a `track` and an
    `exposure`. `fitted` are their ellipses.
    """
    is_new = ~sightings.duplicated(["track", "exposure"]).to_numpy()  # a video may repeat pictures
    sightings, fitted = sightings[is_new], contiguous(fitted[is_new])
    owners = sightings.index.get_indexer(dips[:, OUTLINE])
    dips, owners = dips[owners >= 0], owners[owners >= 0]
    places = dips[:, [Y, X]]
    in_radii = ellipses.to_unit(fitted[owners], places[:, None])[:, 0]
    is_speck = dips[:, IS_DEEP] > 0
    is_speck &= ~_are_dirt(dips, owners, fitted, sightings.exposure.to_numpy())
    is_speck &= ~are_common(in_radii, owners, sightings.track.to_numpy(), 1 - MAX_DISSENT)
    by_level = np.zeros((len(sightings), dips[:, LEVEL].max(initial=0) + 1))
    np.add.at(by_level, (owners[is_speck], dips[is_speck, LEVEL]), 1)
    centres = pd.DataFrame(fitted[:, ellipses.CENTRE], sightings.index).groupby(sightings.track)
    travel = np.linalg.norm(centres.transform("max") - centres.transform("min"), axis=1)
    moves = travel > MIN_TRAVEL_RADII * np.exp(fitted[:, ellipses.LOG_RADIUS])
    return pd.Series(by_level.max(axis=1), sightings.index)[moves]


def _are_dirt(
    dips: np.ndarray, owners: np.ndarray, fitted: np.ndarray, exposures: np.ndarray
) -> np.ndarray:
    """Mark the dips that recur in other sightings of their place, or whose place has no other."""
    elapsed = exposures - exposures.min()
    duration = elapsed.max() + 1
    period_count = duration // EXPOSURES_PER_PERIOD | 1  # if odd, no exposure is on a boundary
    periods = (2 * elapsed + 1) * period_count // (2 * duration)
    searched = fitted.copy()
    searched[:, ellipses.LOG_RADIUS] += np.log(1 - RIM_SHARE)
    is_dirt = np.zeros(len(dips), bool)
    for period, rows in pd.Series(owners).groupby(periods[owners]).indices.items():
        covers = _times_covered(contiguous(dips[rows][:, [Y, X]], int), searched[periods == period])
        other_dips = _times_dipped(dips[rows]) - 1
        is_dirt[rows] = other_dips >= MAX_RECURRENCE * (covers - 1)
    return is_dirt


@compiled
def _times_covered(places: np.ndarray, fitted: np.ndarray) -> np.ndarray:
    """How many of the ellipses cover each pixel of `places`, by scan lines."""
    height, width = places[:, 0].max() + 1, places[:, 1].max() + 1
    covers = np.zeros((height, width), np.int16)
    maps = ellipses.matrices_of_rows(fitted)
    for index in range(len(fitted)):
        (a, b), (_, d) = maps[index]
        centre_y, centre_x = fitted[index, :2]
        half_height = np.sqrt(a * a + b * b)
        slope, half_chord = b * (a + d) / half_height**2, (a * d - b * b) / half_height
        top, bottom = int(np.ceil(centre_y - half_height)), int(centre_y + half_height)
        for y in range(max(top, 0), min(bottom + 1, height)):
            middle = centre_x + slope * (y - centre_y)
            half = half_chord * np.sqrt(max(1 - ((y - centre_y) / half_height) ** 2, 0))
            chord = covers[y, max(round(middle - half), 0) : max(round(middle + half) + 1, 0)]
            for x in range(len(chord)):
                chord[x] += 1
    return np.array([covers[y, x] for y, x in places])


@compiled
def _times_dipped(dips: np.ndarray) -> np.ndarray:
    """How many outlines have a dip within a pixel, of that dip's level, of each dip."""
    height, width = dips[:, Y].max() + 1, dips[:, X].max() + 1
    times = np.zeros((height, width), np.int16)
    last = np.zeros((height, width), np.int32)  # so that no outline counts twice
    for outline, dip_y, dip_x, level, _ in dips:
        reach = 1 << level
        for y in range(max(dip_y - reach, 0), min(dip_y + reach + 1, height)):
            for x in range(max(dip_x - reach, 0), min(dip_x + reach + 1, width)):
                times[y, x] += last[y, x] != outline + 1
                last[y, x] = outline + 1
    return np.array([times[dip[Y], dip[X]] for dip in dips])
