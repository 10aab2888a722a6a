"""Keep the names in a list apart, and find the one that a user means."""

from collections.abc import Container, Iterable, Sequence
from itertools import count

from napari_droptrack.support.errors import InputError

MAX_NAMES_LISTED = 8


def unused_name(name: str, taken: Container[str]) -> str:
    """Return the name, with a number after it if it is taken."""
    if name not in taken:
        return name
    numbered = (f"{name} ({number})" for number in count(2))
    return next(candidate for candidate in numbered if candidate not in taken)


def distinct_names(names: Iterable[str | None], reserved: Iterable[str] = ()) -> list[str]:
    """Number the names that recur or are reserved. One that is missing becomes its index."""
    taken = set(reserved)
    distinct = []
    for index, name in enumerate(names):
        distinct.append(unused_name((name or "").strip() or str(index), taken))
        taken.add(distinct[-1])
    return distinct


def index_of(wanted: int | str, names: Sequence[str], what: str) -> int:
    """Find a channel or the like by its number from 0, or by its name in any letter case."""
    text = str(wanted).strip()
    is_name = isinstance(wanted, str) and text in names  # which may be "1", as a number may
    if text.isdecimal() and int(text) < len(names) and not is_name:
        return int(text)
    for spelling in (str, str.casefold):
        if spelling(text) in (spelled := [spelling(name) for name in names]):
            return spelled.index(spelling(text))
    raise InputError(f"there is no {what} {text!r}; choose from {listed(names)}")


def listed(names: Sequence[str]) -> str:
    """The first few names, with commas between them."""
    others = len(names) - MAX_NAMES_LISTED
    return ", ".join(names[:MAX_NAMES_LISTED]) + (f" and {others} more" if others > 0 else "")
