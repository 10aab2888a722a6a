"""Find breakups and coalescences. One search finds both, since each is the other reversed in time.

The parties to an event are the whole drop and its two parts: the newcomer, which starts a track,
and its sibling. The parts must add up to the whole in volume or area, and all three must be seen in
several pictures. Two touching drops that are outlined as one also add up in area, so area is no
evidence if the whole always had a neck.

Where volumes are exact, as in a solver's field, one picture of each party is enough, area is
ignored, and a whole may have many parts. Each part beyond the first is then an event.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from napari_droptrack.tracking.space import Box, Sightings, length

MIN_LASTING_PICTURES = 3  # a briefer track may be a false detection
VOLUME_TOLERANCE = 0.15  # the parts may miss the whole's volume by this share
AREA_TOLERANCE = 0.08
MIN_AREA_SHARE = 0.01  # a part's area over the whole's; a smaller part is lost in the noise
MAX_EXACT_PARTS = 8
MAX_LENGTHS_TO_WHOLE = 1.5  # the distance from a new part to its whole, in lengths of the whole
MAX_LENGTHS_TO_SIBLING = 1.3  # the distance between two parts, in lengths of the whole
PARTIES = ["whole", "part_1", "part_2"]
FORWARD, BACKWARD = 1, -1


@dataclass
class Drops(Sightings):
    """A row per droplet and frame of a movie or run, with all that tracks and events need."""

    droplet: np.ndarray  # the id of each sighting
    frame: np.ndarray
    time: np.ndarray  # in pictures
    exposure: np.ndarray  # a picture's number; events are sought between consecutive ones
    length: np.ndarray
    volume: np.ndarray
    necked: np.ndarray  # whether its outline is concave, as at the neck between two drops
    eligible: np.ndarray  # whether it may take part in an event

    @property
    def sightings(self) -> Sightings:
        return Sightings(self.position, self.radius, self.cut)


class _Split(NamedTuple):
    whole: int  # rows of the sightings on either side of the event
    sibling: int
    newcomer: int
    volume_ratio: float


def find_events(
    drops: Drops, track: np.ndarray, box: Box, places: pd.DataFrame, exact: bool
) -> tuple[np.ndarray, pd.DataFrame]:
    """New track ids, in which every party to an event has its own track, and the events.

    The events name their parties by droplet id, and have the `places` of their wholes.
    """
    usable = np.flatnonzero(drops.eligible & ~drops.cut)
    keys = pd.DataFrame({"track": track[usable], "exposure": drops.exposure[usable]})
    usable = usable[~keys.duplicated().to_numpy()]  # a repeated picture counts once
    starts_piece = np.zeros(len(drops), bool)
    events = []
    for name, step in (("breakup", FORWARD), ("coalescence", BACKWARD)):
        for split in _Timeline(drops, track, usable, box, step, exact).splits():
            parties = [split.whole, split.sibling, split.newcomer]
            # Where the linker carried a track through the event, it is cut at the later sighting.
            if track[split.whole] == track[split.sibling]:
                starts_piece[max(split.whole, split.sibling)] = True
            frame = drops.frame[parties].max()
            place = places.iloc[split.whole]
            events.append((name, frame, *drops.droplet[parties], *place, split.volume_ratio))
    if starts_piece.any():
        piece = pd.Series(starts_piece).groupby(track).cumsum().to_numpy()
        track = track * (piece.max() + 1) + piece  # a distinct id for each piece of each track
    table = pd.DataFrame(events, columns=["event", "frame", *PARTIES, *places, "volume_ratio"])
    return track, table.sort_values("frame", kind="stable", ignore_index=True)


class _Timeline:
    """The sightings in forward order, to find breakups, or reversed, to find coalescences."""

    def __init__(
        self, drops: Drops, track: np.ndarray, rows: np.ndarray, box: Box, step: int, exact: bool
    ) -> None:
        rows = rows[::step]
        self._box = box
        self._exact = exact
        self._min_pictures = 1 if exact else MIN_LASTING_PICTURES
        # From here on, a sighting is an index into the arrays below.
        self._row = rows
        self._track = track[rows]
        self._time = step * drops.exposure[rows]
        self._position = drops.position[rows]
        self._length = drops.length[rows]
        self._necked = drops.necked[rows]
        self._volume = drops.volume[rows]
        self._sizes = np.column_stack([self._volume, drops.radius[rows] ** 2])  # volume, area / π
        by_track = pd.Series(rows).groupby(self._track)
        self._age = by_track.cumcount().to_numpy()  # the earlier sightings of its track
        self._remaining = by_track.cumcount(ascending=False).to_numpy()  # the later ones
        self._rows_of_track = by_track.indices

    def splits(self) -> Iterator[_Split]:
        """Each place where a new track parts from another droplet."""
        split_wholes: set[int] = set()
        taken = np.zeros(len(self._row), bool)
        newcomers = (self._age == 0) & (self._remaining >= self._min_pictures - 1)
        for newcomer in np.flatnonzero(newcomers).tolist():
            candidates = []
            for whole in self._possible_wholes(newcomer):
                for sibling in self._possible_siblings(whole, newcomer):
                    if whole in split_wholes or taken[sibling] or taken[newcomer]:
                        continue
                    parts = [sibling, newcomer]
                    if self._exact:
                        parts += self._further_parts(whole, sibling, newcomer, taken)
                    misfit, ratio = self._misfit(whole, parts)
                    if misfit < 1:
                        candidates.append((misfit, ratio, whole, parts))
            if candidates:
                _, ratio, whole, parts = min(candidates)
                split_wholes.add(whole)
                taken[parts] = True
                sibling, *new_parts = self._row[parts]
                for part in new_parts:
                    yield _Split(self._row[whole], sibling, part, ratio)

    def _sightings_near(
        self, newcomer: int, first: int, last: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The sightings from `first` to `last` pictures after this one, and their distances."""
        start, stop = np.searchsorted(self._time, self._time[newcomer] + [first, last + 1])
        offsets = self._box.displacement(self._position[newcomer], self._position[start:stop])
        return np.arange(start, stop), length(offsets)

    def _possible_wholes(self, newcomer: int) -> list[int]:
        """The larger droplets nearby, just before, from which this one may have parted."""
        rows, distance = self._sightings_near(newcomer, -2, -1)
        just_before = (self._time[rows] == self._time[newcomer] - 1) | (self._remaining[rows] == 0)
        larger = self._volume[rows] > self._volume[newcomer]
        lasted = self._age[rows] >= self._min_pictures - 1
        near = distance < MAX_LENGTHS_TO_WHOLE * self._length[rows]
        return rows[just_before & larger & lasted & near].tolist()

    def _possible_siblings(self, whole: int, newcomer: int) -> list[int]:
        """The whole's next sighting, or other new tracks nearby if the whole's track ends here."""
        rows, distance = self._sightings_near(newcomer, 0, 1)
        if self._remaining[whole] == 0:
            related = (self._age[rows] == 0) & (rows != newcomer)
        else:
            same_track = self._track[rows] == self._track[whole]
            related = same_track & (self._age[rows] == self._age[whole] + 1)
        lasts = self._remaining[rows] >= self._min_pictures - 1
        near = distance < MAX_LENGTHS_TO_SIBLING * self._length[whole]
        return rows[related & lasts & near].tolist()

    def _further_parts(
        self, whole: int, sibling: int, newcomer: int, taken: np.ndarray
    ) -> list[int]:
        """Return the nearest new droplets, as many as best make up the whole's missing volume."""
        rows, distance = self._sightings_near(newcomer, 0, 0)
        is_free = (self._age[rows] == 0) & ~taken[rows] & (rows != sibling) & (rows != newcomer)
        is_free &= distance < self._length[whole]
        nearest_first = rows[is_free][distance[is_free].argsort()]
        nearest = nearest_first[: MAX_EXACT_PARTS - 2]
        missing = self._volume[whole] - self._volume[sibling] - self._volume[newcomer]
        still_missing = missing - np.cumsum([0, *self._volume[nearest]])
        return nearest[: np.abs(still_missing).argmin()].tolist()

    def _track_from(self, row: int, step: int) -> np.ndarray:
        """Return the rows of this sighting's track, from it FORWARD or BACKWARD."""
        return self._rows_of_track[self._track[row]][self._age[row] :: step]

    def _median_size(self, row: int, step: int) -> np.ndarray:
        """The median volume and area over a few sightings from this one on, or back."""
        return np.median(self._sizes[self._track_from(row, step)[: self._min_pictures]], axis=0)

    def _misfit(self, whole: int, parts: list[int]) -> tuple[float, float]:
        """Return the misfit (below 1 if the parts add up), and their volume over the whole's."""
        sizes = np.array([self._median_size(part, FORWARD) for part in parts])
        volume_shares, area_shares = (sizes / self._median_size(whole, BACKWARD)).T
        ratio = sum(volume_shares)
        # Tolerate at most half the smallest newcomer, or any speck nearby would pass as a part.
        by_volume = abs(ratio - 1) / min(VOLUME_TOLERANCE, volume_shares[1:].min() / 2)
        by_area = abs(sum(area_shares) - 1) / min(AREA_TOLERANCE, area_shares[1:].min() / 2)
        if self._exact:
            return by_volume, ratio
        if area_shares.min() < MIN_AREA_SHARE:
            return np.inf, ratio
        only_touching = self._necked[self._track_from(whole, BACKWARD)].all()
        return by_volume if only_touching else min(by_volume, by_area), ratio
