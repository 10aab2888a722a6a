"""Channels that were saved as separate files, such as well1_BF.tif and well1_GFP.tif.

Their names differ in one word. A group is the files of one recording, by their channels' names.
Names alone can mislead, since C1 and C2 may as well be wells. So unless they are plainly those of
a bright field and its dyes, the pictures must show one scene too.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from napari_droptrack.io.microscopes.acquisition import Channel
from napari_droptrack.io.pictures import scenes
from napari_droptrack.io.pictures.frames import MAX_UNASKED_CHANNELS, Frames
from napari_droptrack.support.errors import InputError

TRANSMITTED = r"bf|bright(?:[ _-]?field)?|phase|phc|dic|trans|tl|tpmt"
# Each colour, and the dyes and filters that are shown in it.
DYES = {
    "blue": r"dapi|hoechst|bfp",
    "cyan": r"cfp",
    "green": r"e?gfp|fitc|fam|sybr|evagreen|(?:af|alexa) ?488|calcein|fluo(?:r|rescence|rescein)?",
    "yellow": r"yfp|hex|vic",
    "red": r"rfp|tritc|mcherry|cy3|rox|txred|texas[ _-]?red|rhodamine|resorufin|(?:af|alexa) ?5..",
    "magenta": r"cy5|cy7|(?:af|alexa) ?6\d\d",
}
_PLAIN = "|".join([TRANSMITTED, *DYES.values()])
_VAGUE = (
    r"(?:ch|channel|c|d|w)_?\d{1,2}|red|green|blue|ph|fl|(?:405|488|532|561|594|63\d|64\d)(?:nm)?"
)
_OVERLAYS = re.compile(r"merged?|overlay|composite", re.IGNORECASE)
_WORD = re.compile(rf"(?<![a-z])(?:w\d)?(?:{_PLAIN}|{_VAGUE})(?![a-z]|(?<=\d)\d)", re.IGNORECASE)

Member = TypeVar("Member")  # a file, or a layer
Group = dict[str, Path]
OpenFile = Callable[[Path], Frames]


def _is(words: str, name: str) -> bool:
    """Whether a channel's name is one of these words, perhaps after MetaMorph's w1."""
    return bool(re.fullmatch(rf"(?:w\d)?(?:{words})", name, re.IGNORECASE))


def colour_by_name(name: str) -> str | None:
    """The colour in which a channel of this name is usually shown."""
    colours = {"gray": TRANSMITTED} | {colour: f"{colour}|{dyes}" for colour, dyes in DYES.items()}
    words = re.split(r"[ _/-]", name)
    found = (c for c, dyes in colours.items() if any(_is(dyes, word) for word in [name, *words]))
    return next(found, None)


def has_channel_word(name: str) -> bool:
    return bool(_WORD.search(name))


def group_by_name(names: Mapping[Member, str]) -> list[dict[str, Member]]:
    """The groups that the names suggest, each with any bright field first.

    One name with a channel's word is a pattern, such as "well1_*", that others may fit.
    """
    patterns = {
        (name[: word.start()], name[word.end() :]): word[0]
        for name in names.values()
        for word in _WORD.finditer(name)
    }
    lengths = {(len(before), len(after)) for before, after in patterns}
    fitting: dict[tuple[str, str], dict[str, Member]] = defaultdict(dict)
    for member, name in names.items():
        for start, end in ((before, len(name) - after) for before, after in lengths):
            if start < end and (name[:start], name[end:]) in patterns:
                fitting[name[:start], name[end:]][name[start:end]] = member

    def precedence(pattern: tuple[str, str]) -> tuple[bool, int, int]:
        """In C3_GFP the well is no channel, and in well10_GFP the pattern is not "well1*"."""
        plain = [name for name in fitting[pattern] if _is(_PLAIN, name)]
        return not plain, -len(pattern[0]), -len(pattern[1])

    groups = []
    taken: set[Member] = set()
    for pattern in sorted(fitting, key=precedence):
        group = {name: member for name, member in fitting[pattern].items() if member not in taken}
        if 1 < len(group) <= MAX_UNASKED_CHANNELS:
            order = sorted(group, key=lambda name: (not _is(TRANSMITTED, name), name.casefold()))
            groups.append({name: group[name] for name in order})
            taken.update(group.values())
    return groups


def are_plainly_channels(names: Sequence[str]) -> bool:
    """Whether these are the names of a bright field and of its dyes."""
    return _is(TRANSMITTED, names[0]) and all(_is(_PLAIN, name) for name in names)


def are_channels(frames: Mapping[str, Frames]) -> bool:
    """Whether pictures under these names are the channels of one recording."""
    pictures = [one.read(len(one) - 1) for one in frames.values()]  # a dye may show only late
    layouts = {(len(one), p.shape[:2]) for one, p in zip(frames.values(), pictures, strict=True)}
    if len(layouts) > 1 or any(one.channels for one in frames.values()):
        return False
    return are_plainly_channels(list(frames)) or scenes.show_same_places(pictures)


def find_groups(paths: Iterable[Path], open_file: OpenFile) -> dict[Path, Group]:
    """The recordings among these files that have a file per channel, by their first file.

    Groups with the same channels are taken for channels all together, or none of them.
    """
    alike = defaultdict(list)
    by_folder: dict[Path, dict[Path, str]] = defaultdict(dict)
    for path in paths:
        by_folder[path.parent][path] = path.name
    for names in by_folder.values():
        for group in group_by_name(names):
            alike[tuple(group)].append(group)
    found: dict[Path, Group] = {}
    for groups in alike.values():
        # Any damage is reported when the file is read for good.
        with suppress(InputError), ExitStack() as opened:
            files = _without_overlay(groups[-1])
            frames = {name: opened.enter_context(open_file(path)) for name, path in files.items()}
            if len(frames) > 1 and are_channels(frames):
                found |= {next(iter(_without_overlay(one).values())): one for one in groups}
    return found


def _without_overlay(group: Group) -> Group:
    """An overlay of the channels is of the same recording, and shows nothing new."""
    return {name: path for name, path in group.items() if not _OVERLAYS.fullmatch(name)}


def one_per_group(paths: Sequence[Path], groups: Mapping[Path, Group]) -> list[Path]:
    """Replace the files of each group by its first."""
    first_of = {path: first for first, group in groups.items() for path in group.values()}
    return list(dict.fromkeys(first_of.get(path, path) for path in paths))


def open_group(group: Group, open_file: OpenFile) -> Frames:
    files = _without_overlay(group)
    with ExitStack() as opened:
        parts = {name: opened.enter_context(open_file(path)) for name, path in files.items()}
        frames = joined(parts)
        note = (
            f"the files named {', '.join(files)} are read as channels; if they are separate "
            "pictures, set axes"
        )
        return replace(frames, notes=[*frames.notes, note], close=opened.pop_all().close)


def joined(parts: Mapping[str, Frames]) -> Frames:
    """Frames with these as their channels, and with the calibration and times of the first."""
    first = next(iter(parts.values()))
    for part in parts.values():
        if len(part) != len(first):
            raise InputError(f"{part.name} has {len(part)} frames, and {first.name} {len(first)}")
    reads = [part.read for part in parts.values()]
    frames = first.with_channels(reads, [Channel(name) for name in parts])
    notes = dict.fromkeys(note for part in parts.values() for note in part.notes)
    return replace(frames, notes=list(notes))
