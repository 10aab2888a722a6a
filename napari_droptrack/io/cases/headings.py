"""Recognise a header of size classes, whose headings are numbers such as 0.1, 10 µm or 10-20."""

import re
from itertools import groupby, zip_longest

import numpy as np

SIZE_CLASS = "size class "  # put before each such heading, so that it passes as a name
MIN_CLASSES = 4
MAX_TITLE_ROWS = 200
_SIZE = r"\d*[.,]?\d+(?:[eE][-+]?\d+)?"
_UNIT = r"(?: ?[(\[]?[µμunm]m[)\]]?)?"
_SECOND_SIZE = rf"(?: ?(?:[-\N{{EN DASH}}]|to) ?({_SIZE}){_UNIT})?"
_HEADING = re.compile(rf"(?:{SIZE_CLASS})?({_SIZE}){_UNIT}{_SECOND_SIZE}(?: \(.*\))?")
_NAME = rf"(?i)(?!{SIZE_CLASS}|nan$|inf|n/?a$)[^\W\d]"  # a word, and no broken value

Row = tuple[int, list[str]]  # a line number and its cells


def sizes_in_heading(heading: str) -> list[float]:
    """Return a class's diameter, or the two ends of its range. Other text has none."""
    match = _HEADING.fullmatch(heading)
    return [float(size.replace(",", ".")) for size in match.groups() if size] if match else []


def with_classes_named(rows: list[Row]) -> list[Row]:
    """Turn the headings of any size classes into names.

    They stand in the header, or alone in a row below it. In the first row of numbers they are told
    from values by their order, and by a name beside them that has a time or a number below it.
    """
    for index, (line, cells) in enumerate(rows[:MAX_TITLE_ROWS][:-1]):
        span = _longest_run_of_sizes(cells)
        if len(span) < MIN_CLASSES:
            continue
        sizes = [sizes_in_heading(cells[column])[-1] for column in span]
        steps = np.diff(sizes)
        if min(sizes) <= 0 or not ((steps > 0).all() or (steps < 0).all()):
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
    """Join a header's two rows. What stands above a class, such as a unit, goes into brackets."""
    return [
        f"{size} ({name})" if name and size else name or size
        for name, size in zip_longest(names, classes, fillvalue="")
    ]


def _is_name_above_value(header: list[str], below: list[str]) -> bool:
    return any(
        re.match(_NAME, name) and value[:1].isdigit()
        for name, value in zip(header, below, strict=False)
    )
