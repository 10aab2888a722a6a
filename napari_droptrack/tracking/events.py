"""Find breakups and coalescences. One search finds both, since each is the other reversed in time.

The parties to an event are the whole drop and its two parts: the newcomer, which starts a track,
and its sibling. The parts must touch and add up to the whole in volume or area, and all three must
be seen in several pictures. Two touching drops that are outlined as one also add up in area, so
area is no evidence if the whole always had a neck.

Where volumes are exact, as in a solver's field, one picture of each party is enough, area and
contact are ignored, and a whole may have many parts. Each part beyond the first is then an event.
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
MIN_SHARE_OVER_JITTER = 2  # so is one under this many times the usual change of the whole's area
MAX_EXACT_PARTS = 8
MAX_LENGTHS_TO_WHOLE = 1.5  # the distance from a new part to its whole, in lengths of the whole
MAX_LENGTHS_TO_SIBLING = 1.3  # the distance between two parts, in lengths of the whole
MAX_GAP_LENGTHS = 1.0  # between parts that touch, in lengths of the smaller: a neck is so long
MIN_VOLUME_KEPT = 0.5  # a part with less of its usual volume is dissolving, or has just nucleated
USUAL_PICTURES = 9  # what is usual for a party is the median over this many sightings
PARTIES = ["whole", "part_1", "part_2"]
FORWARD, BACKWARD = 1, -1  # the steps of a slice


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
    """An event, as the rows in `Drops` of the sightings on either side of it."""

    whole: int
    sibling: int
    newcomer: int
    volume_ratio: float  # the parts' volume over the whole's


class _Candidate(NamedTuple):
    """One way to explain a newcomer. Candidates sort by their misfit."""

    misfit: float
    volume_ratio: float
    whole: int
    parts: list[int]  # the sibling, the newcomer, and any further parts


def find_events(
    drops: Drops, track: np.ndarray, box: Box, places: pd.DataFrame, exact: bool
) -> tuple[np.ndarray, pd.DataFrame]:
    """New track ids, in which every party to an event has its own track, and the events.

    `track` has each drop's track id, and `places` the coordinates to report for it. The events name
    their parties by droplet id, and lie where their wholes do. `exact` says that volumes are exact.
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
    """The sightings in forward order, to find breakups, or reversed, to find coalescences.

    "Before", "new" and "next" refer to that order. A sighting is an index into this class's arrays.
    """

    def __init__(
        self, drops: Drops, track: np.ndarray, rows: np.ndarray, box: Box, step: int, exact: bool
    ) -> None:
        rows = rows[::step]
        self._box = box
        self._exact = exact
        self._min_pictures = 1 if exact else MIN_LASTING_PICTURES
        self._row_in_drops = rows
        self._track = track[rows]
        self._time = step * drops.exposure[rows]  # in pictures, rising in either order
        self._position = drops.position[rows]
        self._length = drops.length[rows]
        self._necked = drops.necked[rows]
        self._volume = drops.volume[rows]
        self._sizes = np.column_stack([self._volume, drops.radius[rows] ** 2])  # volume, area / π
        by_track = pd.Series(rows).groupby(self._track)
        self._age = by_track.cumcount().to_numpy()  # how many sightings of its track are earlier
        self._remaining = by_track.cumcount(ascending=False).to_numpy()  # and how many are later
        self._rows_of_track = by_track.indices
        # Where the recording stops one picture too soon for a party to last, it is excused that.
        first, last = self._time[[0, -1]] if len(rows) else (0, 0)
        needed = self._min_pictures - 1
        self._lasted = self._age >= np.clip(self._time - first, needed - 1, needed)
        self._lasts = self._remaining >= np.clip(last - self._time, needed - 1, needed)

    def splits(self) -> Iterator[_Split]:
        """Yield each place where a new track parts from another droplet."""
        # A sighting may be the whole of only one event, and a part in only one.
        used_as_whole = np.zeros(len(self._time), bool)
        used_as_part = np.zeros(len(self._time), bool)
        newcomers = (self._age == 0) & self._lasts
        for newcomer in np.flatnonzero(newcomers).tolist():
            if used_as_part[newcomer]:
                continue
            best = min(self._candidates(newcomer, used_as_whole, used_as_part), default=None)
            if best is None:
                continue
            used_as_whole[best.whole] = True
            used_as_part[best.parts] = True
            sibling, *new_parts = self._row_in_drops[best.parts]
            for part in new_parts:
                yield _Split(self._row_in_drops[best.whole], sibling, part, best.volume_ratio)

    def _candidates(
        self, newcomer: int, used_as_whole: np.ndarray, used_as_part: np.ndarray
    ) -> Iterator[_Candidate]:
        """Yield each unused whole and set of parts, with this newcomer, whose sizes add up."""
        for whole in self._possible_wholes(newcomer):
            for sibling in self._possible_siblings(whole, newcomer):
                if used_as_whole[whole] or used_as_part[sibling]:
                    continue
                parts = [sibling, newcomer]
                if self._exact:
                    parts += self._further_parts(whole, sibling, newcomer, used_as_part)
                elif not self._touched(whole, sibling, newcomer) or self._nucleates(newcomer):
                    continue
                misfit, volume_ratio = self._misfit(whole, parts)
                if misfit < 1:
                    yield _Candidate(misfit, volume_ratio, whole, parts)

    def _sightings_between(
        self, newcomer: int, first: int, last: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """All sightings from `first` to `last` pictures after this one, and their distances."""
        now = self._time[newcomer]
        start, stop = np.searchsorted(self._time, [now + first, now + last + 1])
        offsets = self._box.displacement(self._position[newcomer], self._position[start:stop])
        return np.arange(start, stop), length(offsets)

    def _possible_wholes(self, newcomer: int) -> list[int]:
        """The larger droplets nearby, just before, from which this one may have parted."""
        rows, distance = self._sightings_between(newcomer, first=-2, last=-1)
        # A whole whose track ends may have gone unseen for one picture.
        just_before = (self._time[rows] == self._time[newcomer] - 1) | (self._remaining[rows] == 0)
        larger = self._volume[rows] > self._volume[newcomer]
        near = distance < MAX_LENGTHS_TO_WHOLE * self._length[rows]
        return rows[just_before & larger & self._lasted[rows] & near].tolist()

    def _possible_siblings(self, whole: int, newcomer: int) -> list[int]:
        """The whole's next sighting, or other new tracks nearby if the whole's track ends here."""
        rows, distance = self._sightings_between(newcomer, first=0, last=1)
        if self._remaining[whole] == 0:
            related = (self._age[rows] == 0) & (rows != newcomer)
        else:
            same_track = self._track[rows] == self._track[whole]
            related = same_track & (self._age[rows] == self._age[whole] + 1)
        near = distance < MAX_LENGTHS_TO_SIBLING * self._length[whole]
        return rows[related & self._lasts[rows] & near].tolist()

    def _touched(self, whole: int, sibling: int, newcomer: int) -> bool:
        """Whether the two parts are near enough to have touched since the whole was last seen."""
        now = self._time[newcomer]
        velocity = self._velocity(sibling)
        sibling_now = self._position[sibling] - velocity * (self._time[sibling] - now)
        distance = length(self._box.displacement(sibling_now, self._position[newcomer]))
        lengths = self._length[[sibling, newcomer]]
        parting = length(self._velocity(newcomer) - velocity) * (now - self._time[whole])
        return distance - lengths.mean() < MAX_GAP_LENGTHS * lengths.min() + parting

    def _velocity(self, row: int) -> np.ndarray:
        """The velocity from this sighting to the next."""
        following = self._track_from(row, FORWARD)[1]
        step = self._box.displacement(self._position[row], self._position[following])
        return step / (self._time[following] - self._time[row])

    def _nucleates(self, newcomer: int) -> bool:
        """Whether it grows from next to nothing. In reverse order, that is to dissolve in place."""
        volumes = self._volume[self._track_from(newcomer, FORWARD)[:USUAL_PICTURES]]
        return volumes[0] < MIN_VOLUME_KEPT * np.median(volumes)

    def _further_parts(
        self, whole: int, sibling: int, newcomer: int, used_as_part: np.ndarray
    ) -> list[int]:
        """Return the nearest new droplets, as many as best make up the whole's missing volume."""
        rows, distance = self._sightings_between(newcomer, first=0, last=0)
        is_free = (self._age[rows] == 0) & ~used_as_part[rows]
        is_free &= (rows != sibling) & (rows != newcomer)
        is_free &= distance < self._length[whole]
        nearest_first = rows[is_free][distance[is_free].argsort()]
        nearest = nearest_first[: MAX_EXACT_PARTS - 2]  # besides the sibling and the newcomer
        missing = self._volume[whole] - self._volume[sibling] - self._volume[newcomer]
        still_missing = missing - np.cumsum([0, *self._volume[nearest]])  # with 0, 1, … of them
        best_count = np.abs(still_missing).argmin()
        return nearest[:best_count].tolist()

    def _track_from(self, row: int, step: int) -> np.ndarray:
        """Return the rows of this sighting's track, from it FORWARD or BACKWARD."""
        rows = self._rows_of_track[self._track[row]]
        return rows[self._age[row] :: step]

    def _median_size(self, row: int, step: int) -> np.ndarray:
        """The median volume and area over a few sightings from this one on, or back."""
        return np.median(self._sizes[self._track_from(row, step)[: self._min_pictures]], axis=0)

    def _jitter(self, whole: int) -> float:
        """The share by which the whole's area usually changes from one sighting to the next."""
        areas = self._sizes[self._track_from(whole, BACKWARD)[:USUAL_PICTURES], 1]
        return float(np.median(np.abs(np.diff(np.log(areas)))))

    def _misfit(self, whole: int, parts: list[int]) -> tuple[float, float]:
        """Return the misfit (below 1 if the parts add up), and their volume over the whole's."""
        sizes = np.array([self._median_size(part, FORWARD) for part in parts])
        volume_shares, area_shares = (sizes / self._median_size(whole, BACKWARD)).T
        ratio = sum(volume_shares)
        by_volume = _misfit_of_shares(volume_shares, VOLUME_TOLERANCE)
        by_area = _misfit_of_shares(area_shares, AREA_TOLERANCE)
        if self._exact:
            return by_volume, ratio
        if area_shares.min() < max(MIN_AREA_SHARE, MIN_SHARE_OVER_JITTER * self._jitter(whole)):
            return np.inf, ratio
        always_had_neck = self._necked[self._track_from(whole, BACKWARD)].all()
        if always_had_neck:
            return by_volume, ratio
        return min(by_volume, by_area), ratio


def _misfit_of_shares(shares: np.ndarray, tolerance: float) -> float:
    """Return how many tolerances the parts' shares of the whole are from adding up to 1."""
    new_parts = shares[1:]  # the first part is the sibling
    # Tolerate at most half the smallest new part, or any speck nearby would pass as a part.
    return abs(sum(shares) - 1) / min(tolerance, new_parts.min() / 2)
