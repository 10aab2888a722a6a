"""Recognise a header of size classes, whose headings are such as 0.1, 10 µm, 10-20 or >1000."""

import re
from itertools import groupby, zip_longest
from typing import NamedTuple

import numpy as np

SIZE_CLASS = "size class "  # put before each such heading, so that it passes as a name
MIN_CLASSES = 4
MAX_TITLE_ROWS = 200
LENGTH_UNIT = r"(?<![a-z])(?:[µμunm]m|microns?)\b"
_MICROMETRES = {"nm": 1e-3, "mm": 1e3}
_SIZE = r"\d*[.,]?\d+(?:[eE][-+]?\d+)?"
_UNIT = rf"(?: ?[(\[]?{LENGTH_UNIT}[)\]]?)?"
_HEADING = re.compile(
    rf"(?:{SIZE_CLASS})?(?:% ?|[Qq]3 ?\()?"
    r"(?:(?P<under>[<≤]=?|under|below) ?|(?P<over>[>≥]=?|over|above) ?)?"
    rf"(?P<first>{_SIZE})(?P<plus>\+)?{_UNIT}"
    rf"(?: ?(?:[-\N{{EN DASH}}]|to) ?(?P<second>{_SIZE}){_UNIT})?\)?(?: \(.*\))?"
)
_NAME = rf"(?i)(?!{SIZE_CLASS}|nan$|inf|n/?a$)[^\W\d]"  # a word, and no broken value

Row = tuple[int, list[str]]  # a line number and its cells


class Heading(NamedTuple):
    """A class's range, in µm if it has a unit. A lone diameter is both ends of one."""

    lower: float  # 0 if it is open below
    upper: float  # infinite if it is open above

    @classmethod
    def of(cls, text: str) -> "Heading":
        parts = _HEADING.fullmatch(text)
        assert parts
        units = re.findall(LENGTH_UNIT, text) or [""]
        first = float(parts["first"].replace(",", ".")) * _MICROMETRES.get(units[0], 1)
        if parts["second"]:
            second = float(parts["second"].replace(",", "."))
            return cls(first, second * _MICROMETRES.get(units[-1], 1))
        is_over = parts["over"] or parts["plus"]
        return cls(0 if parts["under"] else first, np.inf if is_over else first)


def with_classes_named(rows: list[Row]) -> list[Row]:
    """Turn the headings of any size classes into names.

    They stand in the header, or alone in a row below it. In the first row of numbers they are told
    from values by their order, and by a name beside them that has a time or a number below it.
    """
    for index, (line, cells) in enumerate(rows[:MAX_TITLE_ROWS][:-1]):
        span = _longest_run_of_sizes(cells)
        if len(span) < MIN_CLASSES:
            continue
        headings = [Heading.of(cells[column]) for column in span]
        in_order = sorted(set(headings))
        if in_order[0].upper <= 0 or headings not in (in_order, in_order[::-1]):
            break
        header = [
            SIZE_CLASS + cell if column in span else cell for column, cell in enumerate(cells)
        ]
        if index and sum(map(bool, cells)) == len(span):
            header = _joined(rows[index - 1][1], header)
        if any(_is_name_above_value(header, below) for _, below in rows[index + 1 : index + 3]):
            return [(line, header), *rows[index + 1 :]]
        break
    return rows


def _longest_run_of_sizes(cells: list[str]) -> list[int]:
    runs = groupby(range(len(cells)), lambda column: bool(_HEADING.fullmatch(cells[column])))
    return max((list(columns) for are_sizes, columns in runs if are_sizes), key=len, default=[])


def _joined(names: list[str], classes: list[str]) -> list[str]:
    """Join a header's two rows. A unit that stands above any class holds for them all."""
    pairs = list(zip_longest(names, classes, fillvalue=""))
    unit = re.search(LENGTH_UNIT, " ".join(name for name, size in pairs if size))
    return [f"{size} ({unit[0]})" if size and unit else size or name for name, size in pairs]


def _is_name_above_value(header: list[str], below: list[str]) -> bool:
    return any(
        re.match(_NAME, name) and value[:1].isdigit()
        for name, value in zip(header, below, strict=False)
    )
