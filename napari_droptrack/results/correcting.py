"""Turn a correction that a user asks for into an edit, or say why it cannot be done.

`sightings` has a row per outline and frame. Its column `droplet` is that row's id, `track` is the
same for one droplet in all frames, and `inside` is the id of any outline around it.
"""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from napari_droptrack.kinds.decision import CONTENT, KINDS
from napari_droptrack.results.census import object_ids
from napari_droptrack.results.edits import Cut, Deletion, Join, KindChange
from napari_droptrack.support.errors import InputError


def deletion(known_ids: np.ndarray, droplets: Iterable[int]) -> Deletion:
    return Deletion(tuple(_checked_ids(known_ids, droplets).tolist()))


def kind_change(sightings: pd.DataFrame, droplets: Iterable[int], kind: str) -> KindChange:
    """Return the edit that makes these droplets, in all their frames, a kind such as "debris"."""
    if kind not in KINDS:
        raise InputError(f"there is no kind {kind!r}; choose from {', '.join(KINDS)}")
    ids = _checked_ids(sightings.droplet, droplets)
    if kind == CONTENT:
        enclosed = sightings.droplet[sightings.inside.notna()] if "inside" in sightings else []
        free = np.setdiff1d(ids, enclosed)
        if len(free):
            raise InputError(f"droplet {free[0]} cannot be content: it lies within no other")
    return KindChange(tuple(with_their_tracks(sightings, ids).droplet.tolist()), kind)


def cut(sightings: pd.DataFrame, track: int, frame: int) -> Cut:
    """Return the edit that starts a new track at this frame."""
    rows = _rows_of_track(sightings, track)
    first, last = rows.frame.min(), rows.frame.max()
    if not first < frame <= last:
        raise InputError(
            f"track {track} runs from frame {first} to {last}, so a cut at frame {frame} would "
            "leave nothing on one side"
        )
    return Cut(int(rows.droplet[rows.frame >= frame].iloc[0]))


def join(sightings: pd.DataFrame, unfiltered: pd.DataFrame, first: int, second: int) -> Join:
    """Return the edit that joins two tracks, which must share no frame.

    `unfiltered` has the `frame` and `track` of all sightings, even those that a filter hides.
    """
    kept, absorbed = (_rows_of_track(sightings, track) for track in (first, second))
    frames = (unfiltered.frame[unfiltered.track == track] for track in (first, second))
    shared = np.intersect1d(*frames)
    if len(shared):
        raise InputError(
            f"tracks {first} and {second} cannot be one droplet: both are in frame {shared[0]}"
        )
    return Join(int(kept.droplet.iloc[0]), int(absorbed.droplet.iloc[0]))


def with_their_tracks(sightings: pd.DataFrame, droplets: Iterable[int]) -> pd.DataFrame:
    """The rows of these droplets, and all other sightings of their tracks."""
    is_chosen = sightings.droplet.isin(_checked_ids(sightings.droplet, droplets))
    objects = object_ids(sightings)
    return sightings[objects.isin(objects[is_chosen])]


def _checked_ids(known: Iterable[int], droplets: Iterable[int]) -> np.ndarray:
    ids = np.array(list(droplets) if isinstance(droplets, Iterable) else [droplets])
    if ids.dtype == bool or not np.isin(ids, np.asarray(known)).all():
        raise InputError("give ids from the table's droplet column")
    return ids.astype(int)


def _rows_of_track(sightings: pd.DataFrame, track: int) -> pd.DataFrame:
    rows = sightings[sightings.track == track]
    if rows.empty:
        raise InputError(f"there is no track {track}")
    return rows
