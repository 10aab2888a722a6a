"""A user's corrections are stored as edits, which are applied on top of what was found.

An edit names droplets by id. Each id stands for one sighting: one droplet in one frame.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from napari_droptrack.kinds.decision import DROPLET
from napari_droptrack.tracking.links import Links


@dataclass(frozen=True)
class Deletion:
    droplets: tuple[int, ...]


@dataclass(frozen=True)
class Addition:
    """An outline drawn by hand. In a movie it starts a track, or joins droplet `beside`'s track."""

    row: dict[str, Any]  # its id, its frame, and the measures that need the picture
    beside: int | None = None


@dataclass(frozen=True)
class KindChange:
    droplets: tuple[int, ...]
    kind: str


@dataclass(frozen=True)
class Cut:
    """This sighting and the later ones of its track become a new track."""

    droplet: int


@dataclass(frozen=True)
class Join:
    """The track of droplet `second` becomes part of the track of droplet `first`."""

    first: int
    second: int


@dataclass(frozen=True)
class Mark:
    """The user's count of the contents, such as cells or beads, of each of these droplets."""

    droplets: tuple[int, ...]
    counts: tuple[int, ...]


@dataclass(frozen=True)
class Review:
    """The user confirms the outlines of this frame, or only those within the polygon `region`."""

    frame: int
    region: Sequence[Sequence[float]] | None = None


@dataclass(frozen=True)
class Answers:
    """The user says whether each `asked` outline is a droplet, and with it its whole track."""

    asked: tuple[int, ...]
    yes: tuple[int, ...]
    no: tuple[int, ...]


Edit = Deletion | Addition | KindChange | Cut | Join | Mark | Review | Answers
Edits = tuple[Edit, ...]  # in the order in which they were made


# The fields of edits that hold one id, or a tuple of them.
_ID_FIELDS = ("droplet", "droplets", "first", "second", "beside", "asked", "yes", "no")


def ids_in(edit: Edit) -> list[int]:
    """The id of every outline that an edit names."""
    ids = [edit.row["droplet"]] if isinstance(edit, Addition) else []
    for name, value in vars(edit).items():
        if name in _ID_FIELDS and value is not None:
            ids += value if isinstance(value, tuple) else [value]
    return ids


def with_ids(edit: Edit, new_ids: Mapping[int, int]) -> Edit:
    """The same edit, on outlines that have other ids."""
    changes: dict[str, Any] = {}
    for name, value in vars(edit).items():
        if name in _ID_FIELDS and value is not None:
            is_several = isinstance(value, tuple)
            changes[name] = tuple(new_ids[old] for old in value) if is_several else new_ids[value]
    if isinstance(edit, Addition):
        changes["row"] = edit.row | {"droplet": new_ids[edit.row["droplet"]]}
    return replace(edit, **changes)


def answers(edits: Edits) -> dict[int, bool]:
    """Whether each outline that the user has answered for, or deleted, is a droplet."""
    latest: dict[int, bool] = {}
    for edit in edits:
        if isinstance(edit, Deletion):
            latest |= dict.fromkeys(edit.droplets, False)
        elif isinstance(edit, Answers):
            latest |= dict.fromkeys(edit.yes, True) | dict.fromkeys(edit.no, False)
    return latest


def asked(edits: Edits) -> dict[int, bool]:
    """The answers about the very outlines that the user was shown."""
    shown = [droplet for edit in edits if isinstance(edit, Answers) for droplet in edit.asked]
    latest = answers(edits) if shown else {}
    return {droplet: latest[droplet] for droplet in shown}


def deleted(edits: Edits) -> list[int]:
    return [droplet for droplet, is_droplet in answers(edits).items() if not is_droplet]


def added(edits: Edits) -> pd.DataFrame:
    return pd.DataFrame([edit.row for edit in edits if isinstance(edit, Addition)])


def chosen_kinds(edits: Edits) -> dict[int, str]:
    kinds: dict[int, str] = {}
    for edit in edits:
        if isinstance(edit, KindChange):
            kinds |= dict.fromkeys(edit.droplets, edit.kind)
        elif isinstance(edit, Answers):
            kinds |= dict.fromkeys(edit.yes, DROPLET)
    return kinds


def marks(edits: Edits) -> dict[int, int]:
    """The latest count that was given for each droplet."""
    counts: dict[int, int] = {}
    for edit in edits:
        if isinstance(edit, Mark):
            counts.update(zip(edit.droplets, edit.counts, strict=True))
    return counts


def touched(edits: Edits) -> list[int]:
    """The outlines that the user drew, deleted, confirmed, gave a kind, cut or joined at."""
    ends = [droplet for edit in edits if isinstance(edit, Cut | Join) for droplet in ids_in(edit)]
    return [*added(edits).get("droplet", []), *deleted(edits), *chosen_kinds(edits), *ends]


def all_ids(found: pd.DataFrame, edits: Edits) -> np.ndarray:
    """The id of every droplet, found or drawn, deleted or not."""
    return np.append(found.droplet, added(edits).get("droplet", []))


def edited_links(links: Links, sightings: pd.DataFrame, edits: Edits) -> Links:
    """Return the links after all cuts and joins, with a track for each hand-drawn outline.

    A new track takes the next free id, so no edit changes the id of a track that it leaves alone.
    """
    frames = sightings.set_index("droplet").frame
    tracks = links.track.reindex(frames.index, fill_value=-1).to_numpy(copy=True)
    row_of = frames.index.get_loc
    free = links.track.to_numpy().max(initial=-1) + 1
    for edit in edits:
        match edit:
            case Addition(row, None):
                tracks[row_of(row["droplet"])] = free
                free += 1
            case Addition(row, beside):
                tracks[row_of(row["droplet"])] = tracks[row_of(beside)]
            case Cut(droplet):
                later = frames.to_numpy() >= frames[droplet]
                tracks[later & (tracks == tracks[row_of(droplet)])] = free
                free += 1
            case Join(first, second):
                np.putmask(tracks, tracks == tracks[row_of(second)], tracks[row_of(first)])
    return links._replace(track=pd.Series(tracks, frames.index))
