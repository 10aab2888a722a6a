"""Breakup and coalescence. A coalescence is a breakup with time reversed, so one search finds both.

An event needs the parts to add up to the whole, and all three to last. Two drops that touch and
are outlined as one keep their area and their neck, so they make no event.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

PERSISTENCE = 3  # pictures
VOLUME_TOLERANCE = 0.15
AREA_TOLERANCE = 0.08
MOST_PARTS = 8  # of one whole, where volumes are exact
PARTIES = ["whole", "part_1", "part_2"]
COLUMNS = ["event", "frame", *PARTIES, "y_px", "x_px", "volume_ratio"]


class _Fork(NamedTuple):
    whole: int  # rows of the sightings on either side of the event
    sibling: int
    newcomer: int
    ratio: float


def find_events(
    table: pd.DataFrame, eligible: pd.Series, exact: bool = False
) -> tuple[np.ndarray, pd.DataFrame]:
    """New track ids, in which every party to an event has its own track, and the events.

    `table` holds sightings with `track`, `exposure` and `volume_px3`, in order of frame. Only the
    `eligible` ones take part in events, which name them by their droplet ids. Where volumes are
    `exact`, as in a solver's field, the parties need not last, and a whole may have many parts.
    Each part beyond the first is then an event.
    """
    table = table.reset_index(drop=True)
    track, frame, exposure = (table[name].to_numpy() for name in ("track", "frame", "exposure"))
    usable = table[~table.border & eligible.to_numpy()].drop_duplicates(["track", "exposure"])
    forks = [(sign, fork) for sign in (1, -1) for fork in _Timeline(usable, sign, exact).forks()]
    # Where the linker carried a track through an event, it is cut at the later sighting.
    cuts = np.zeros(len(table), bool)
    for sign, fork in forks:
        if track[fork.whole] == track[fork.sibling]:
            cuts[fork.sibling if sign == 1 else fork.whole] = True
    ids = track
    if cuts.any():
        piece = pd.Series(cuts).groupby(track).cumsum()
        ids = pd.factorize(track * (len(forks) + 1) + piece.to_numpy())[0]
    rows = [
        (
            "breakup" if sign == 1 else "coalescence",
            frame[max(fork[:3], key=lambda row: exposure[row])],
            *table.droplet[list(fork[:3])],
            table.y_px[fork.whole],
            table.x_px[fork.whole],
            fork.ratio,
        )
        for sign, fork in forks
    ]
    return ids, pd.DataFrame(rows, columns=COLUMNS).sort_values("frame", ignore_index=True)


class _Timeline:
    """Sightings with time running forward (1), to find breakups, or backward (-1) for mergers."""

    def __init__(self, sightings: pd.DataFrame, sign: int, exact: bool) -> None:
        self._persistence = 1 if exact else PERSISTENCE
        self._most_parts = MOST_PARTS if exact else 2
        sightings = sightings.iloc[::sign]
        by_track = sightings.groupby("track")
        self._row = sightings.index.to_numpy()
        self._track = sightings.track.to_numpy()
        self._time = sign * sightings.exposure.to_numpy()
        self._place = sightings.filter(["x_px", "y_px", "depth_px"]).to_numpy()
        self._length = sightings.length_px.to_numpy()
        self._necked = sightings.necked.to_numpy()
        self._sizes = np.column_stack([sightings.volume_px3, sightings.diameter_px**2])
        self._age = by_track.cumcount().to_numpy()
        self._left = by_track.cumcount(ascending=False).to_numpy()
        self._members = by_track.indices

    def forks(self) -> Iterator[_Fork]:
        """Places where a droplet parts from another."""
        wholes: set[int] = set()
        taken = np.zeros(len(self._row), bool)
        for newcomer in np.flatnonzero(
            (self._age == 0) & (self._left >= self._persistence - 1)
        ).tolist():
            splits = [
                (whole, self._with_further_parts(whole, [sibling, newcomer], taken))
                for whole in self._wholes(newcomer)
                for sibling in self._siblings(whole, newcomer)
                if whole not in wholes and not (taken[sibling] or taken[newcomer])
            ]
            options = [(*self._misfit(*split), *split) for split in splits]
            if options and min(options)[0] < 1:
                _, ratio, whole, parts = min(options)
                wholes.add(whole)
                taken[parts] = True
                for part in parts[1:]:
                    yield _Fork(self._row[whole], self._row[parts[0]], self._row[part], ratio)

    def _with_further_parts(self, whole: int, pair: list[int], taken: np.ndarray) -> list[int]:
        """As many of the nearest new droplets as come closest to making up the whole."""
        if self._most_parts == len(pair):
            return pair
        rows, distance = self._near(pair[1], 0, 0)
        is_free = (self._age[rows] == 0) & ~taken[rows] & (rows != pair[0]) & (rows != pair[1])
        is_free &= distance < self._length[whole]
        nearest = rows[is_free][distance[is_free].argsort()][: self._most_parts - 2]
        volumes = self._sizes[:, 0]
        missing = volumes[whole] - volumes[pair].sum() - np.cumsum([0, *volumes[nearest]])
        return pair + nearest[: np.abs(missing).argmin()].tolist()

    def _near(self, newcomer: int, first: int, last: int) -> tuple[np.ndarray, np.ndarray]:
        """The sightings from `first` to `last` pictures after this one, and their distances."""
        span = np.searchsorted(self._time, self._time[newcomer] + np.array([first, last + 1]))
        return np.arange(*span), np.linalg.norm(
            self._place[slice(*span)] - self._place[newcomer], axis=1
        )

    def _wholes(self, newcomer: int) -> list[int]:
        rows, distance = self._near(newcomer, -2, -1)
        just_before = (self._time[rows] == self._time[newcomer] - 1) | (self._left[rows] == 0)
        larger = self._sizes[rows, 0] > self._sizes[newcomer, 0]
        lasted = self._age[rows] >= self._persistence - 1
        return rows[just_before & larger & lasted & (distance < 1.5 * self._length[rows])].tolist()

    def _siblings(self, whole: int, newcomer: int) -> list[int]:
        """Another new track if the whole's ends here, and otherwise the next step of its own."""
        rows, distance = self._near(newcomer, 0, 1)
        if self._left[whole] == 0:
            related = (self._age[rows] == 0) & (rows != newcomer)
        else:
            same_track = self._track[rows] == self._track[whole]
            related = same_track & (self._age[rows] == self._age[whole] + 1)
        lasts = self._left[rows] >= self._persistence - 1
        return rows[related & lasts & (distance < 1.3 * self._length[whole])].tolist()

    def _stretch(self, row: int, way: int) -> np.ndarray:
        """A track's sightings from this one on (1) or back (-1)."""
        return self._members[self._track[row]][self._age[row] :: way]

    def _misfit(self, whole: int, parts: list[int]) -> tuple[float, float]:
        """Below 1 if the parts add up to the whole. Also their volume over the whole's."""
        total, sibling, *new = (
            np.median(self._sizes[self._stretch(row, way)[: self._persistence]], axis=0)
            for row, way in ((whole, -1), *((part, 1) for part in parts))
        )
        ratio = (sibling + sum(new)) / total
        # The whole must lose what each newcomer has, or a speck beside it would do.
        allowed = np.minimum([VOLUME_TOLERANCE, AREA_TOLERANCE], 0.5 * np.min(new, axis=0) / total)
        by_volume, by_area = np.abs(ratio - 1) / allowed
        only_touching = self._necked[self._stretch(whole, -1)].all()
        return by_volume if only_touching else min(by_volume, by_area), ratio[0]
