"""Breakup and coalescence. A coalescence is a breakup with time reversed, so one search finds both.

An event needs the parts to add up to the whole, and all three to last. Two drops that touch and
are outlined as one keep their area and their neck, so they make no event.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

PERSISTENCE = 3  # pictures
VOLUME_TOLERANCE, AREA_TOLERANCE = 0.15, 0.08
COLUMNS = ["event", "frame", "whole", "part_1", "part_2", "y_px", "x_px", "volume_ratio"]


class _Fork(NamedTuple):
    whole: int  # rows of the sightings on either side of the event
    sibling: int
    newcomer: int
    ratio: float


def find_events(table: pd.DataFrame) -> tuple[np.ndarray, pd.DataFrame]:
    """New track ids, in which every party to an event has its own track, and the events.

    `table` holds sightings with `track`, `picture` and `volume_px3`, in order of frame.
    """
    table = table.reset_index(drop=True)
    track, frame, picture = (table[name].to_numpy() for name in ("track", "frame", "picture"))
    usable = table[~table.border & table.inside.isna()].drop_duplicates(["track", "picture"])
    forks = [(sign, fork) for sign in (1, -1) for fork in _forks(usable, sign)]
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
            frame[max(fork[:3], key=lambda row: picture[row])],
            *ids[list(fork[:3])],
            table.y_px[fork.whole],
            table.x_px[fork.whole],
            fork.ratio,
        )
        for sign, fork in forks
    ]
    return ids, pd.DataFrame(rows, columns=COLUMNS).sort_values("frame", ignore_index=True)


def _forks(sightings: pd.DataFrame, sign: int) -> Iterator[_Fork]:
    """Places where one droplet becomes two, with time running forward (1) or backward (-1)."""
    sightings = sightings.iloc[::sign]
    row, track = sightings.index.to_numpy(), sightings.track.to_numpy()
    time, length = sign * sightings.picture.to_numpy(), sightings.length_px.to_numpy()
    place = sightings.x_px.to_numpy() + 1j * sightings.y_px.to_numpy()
    sizes = np.column_stack([sightings.volume_px3, sightings.diameter_px**2])
    necked, by_track = sightings.necked.to_numpy(), sightings.groupby("track")
    before, after = by_track.cumcount().to_numpy(), by_track.cumcount(ascending=False).to_numpy()
    members = by_track.indices

    def typical(index: int, way: int) -> np.ndarray:
        own = members[track[index]][before[index] :: way][:PERSISTENCE]
        return np.median(sizes[own], axis=0)

    def during(first: int, last: int) -> np.ndarray:
        return np.arange(np.searchsorted(time, first), np.searchsorted(time, last, "right"))

    lasts, lasted = after >= PERSISTENCE - 1, before >= PERSISTENCE - 1
    taken: set[int] = set()
    for newcomer in np.flatnonzero((before == 0) & lasts).tolist():
        wholes = during(time[newcomer] - 2, time[newcomer] - 1)
        wholes = wholes[(time[wholes] == time[newcomer] - 1) | (after[wholes] == 0)]
        wholes = wholes[lasted[wholes] & (sizes[wholes, 0] > sizes[newcomer, 0])]
        options = []
        for whole in wholes[np.abs(place[wholes] - place[newcomer]) < 1.5 * length[wholes]]:
            siblings = during(time[newcomer], time[newcomer] + 1)
            ends = after[whole] == 0
            related = before[siblings] == (0 if ends else before[whole] + 1)
            related &= (
                (track[siblings] != track[newcomer]) if ends else track[siblings] == track[whole]
            )
            near = np.abs(place[siblings] - place[newcomer]) < 1.3 * length[whole]
            for sibling in siblings[related & near & lasts[siblings]]:
                total, small, other = typical(whole, -1), typical(newcomer, 1), typical(sibling, 1)
                ratio = (small + other) / total
                # The whole must lose what the newcomer has, or a speck beside it would do.
                error = np.abs(ratio - 1) / np.minimum(
                    [VOLUME_TOLERANCE, AREA_TOLERANCE], 0.5 * small / total
                )
                always_necked = necked[members[track[whole]][: before[whole] + 1]].all()
                if (misfit := error[0] if always_necked else error.min()) < 1:
                    options.append((misfit, whole, sibling, ratio[0]))
        if options and newcomer not in taken:
            _, whole, sibling, ratio = min(options)
            if taken.isdisjoint({sibling, -whole - 1}):
                taken |= {sibling, newcomer, -whole - 1}
                yield _Fork(row[whole], row[sibling], row[newcomer], float(ratio))
