"""Find the table in a text file or workbook: its separator, its header and its numbers."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
from bs4 import UnicodeDammit

from napari_droptrack.support.errors import InputError

SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".xlsx")
MOST_BYTES = 500 * 10**6
MOST_COLUMNS = 500
_NUMBER = re.compile(r"[-+]?(\d[\d.,]*|[.,]\d+)([eEdD][-+]?\d+|[-+]\d{3})?( ?%)?")
_GLUED = re.compile(r"(?<=\d)(?=-\d*\.\d)")  # a minus sign takes the last space of a Fortran field
_VALUE = re.compile(rf"{_NUMBER.pattern}|\[\s*(\d.*|\])|\d{{4}}-\d\d-\d\d.*|(?i:nan)", re.DOTALL)
_GROUPED = {mark: rf"[-+]?[1-9]\d{{0,2}}(?:\{mark}\d{{3}})+" for mark in ",."}
_UNIT = re.compile(r"[(\[].*[)\]]|-|m?s|m\^?[23²³]")

Row = tuple[int, list[str]]  # a line number and its cells


@dataclass
class Table:
    cells: pd.DataFrame  # text, indexed by line number; columns are 1, 2, … if there is no header
    has_header: bool
    separator: str
    units: dict[str, str]  # by column, from a row below the header
    overlong: dict[int, int]  # the lines with more cells than there are columns, and how many
    ends_line: bool = True  # if not, its last line may be half-written

    def unit(self, column: str) -> str:
        """In brackets after its name, or in a row of units."""
        bracketed = re.search(r"[(\[](.*)[)\]]$", column)
        unit = bracketed[1] if bracketed else self.units.get(column, "").strip("()[]")
        return unit.strip("- ")

    def numbers(self, column: str) -> np.ndarray:
        for line in self.cells.index.intersection(list(self.overlong))[:1]:
            columns = self.cells.shape[1]
            raise InputError(f"line {line}: {self.overlong[line]} cells, but {columns} columns")
        text = self.cells[column]
        for mark in self._doubtful_marks:
            for line, cell in text[text.str.fullmatch(_GROUPED[mark])].items():
                raise InputError(
                    f"line {line}, column {column}: {cell} could hold decimals or thousands; "
                    "save the numbers without thousands separators"
                )
        values = as_numbers(text)
        for line, cell in text[~np.isfinite(values)].items():
            problem = f"{cell[:30]!r} is not a plain number" if cell else "the value is missing"
            raise InputError(f"line {line}, column {column}: {problem}")
        return values

    def holds_numbers(self, column: str) -> bool:
        return bool(self.cells[column].str.fullmatch(_NUMBER).any())

    @cached_property
    def _doubtful_marks(self) -> set[str]:
        """1,234 is a fraction only if the file's other numbers show the comma to be decimal."""
        cells = pd.Series(self.cells.to_numpy().ravel(), dtype="str")
        decimal = {
            mark
            for mark, grouped in _GROUPED.items()
            if (
                cells.str.fullmatch(rf"[-+]?\d*\{mark}\d+([eE].*)?") & ~cells.str.fullmatch(grouped)
            ).any()
        }
        usual = set() if self.separator == ";" else {"."}
        return {",", "."} - (decimal or usual) if len(decimal) < 2 else {",", "."}


def as_numbers(cells: pd.Series | list[str]) -> np.ndarray:
    """NaN for what is no number. Fortran writes its exponents with a D, or past 99 with nothing."""
    text = pd.Series(cells, dtype="str")
    for written, plain in ((",", "."), ("\N{MINUS SIGN}", "-"), ("D", "E"), ("d", "e")):
        text = text.str.replace(written, plain)
    values = pd.to_numeric(text, errors="coerce").to_numpy(float, copy=True)
    odd = np.isnan(values)
    text = text[odd].str.replace(r"(\.\d+)([-+]\d{3})$", r"\1E\2", regex=True)
    values[odd] = pd.to_numeric(text.str.replace(r" ?%$", "E-2", regex=True), errors="coerce")
    return values


def read_table(path: Path, may_be_words: bool = False) -> Table:
    """A table that `may_be_words` need hold no plain number. Its first row is then its header."""
    if path.stat().st_size > MOST_BYTES:
        raise InputError(f"is past the limit of {MOST_BYTES // 10**6} MB")
    if path.suffix.lower() == ".xlsx":
        return _find_table(_workbook_rows(path), "", may_be_words)
    # As Excel saves text: with a byte-order mark, or in Windows' code page.
    text = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "cp1252"]).unicode_markup
    text = io.StringIO(text, newline=None).read()
    csv.field_size_limit(MOST_BYTES)
    separator = _separator(text[:200_000])
    if may_be_words and separator in " \t":
        separator = max(separator + "\t;,", key=lambda own: text.count(own) * (own != " "))
    table = _find_table(_text_rows(text, separator), separator, may_be_words)
    table.ends_line = "\n" in text[len(text.rstrip()) :]
    return table


def _workbook_rows(path: Path) -> list[Row]:
    sheets = pd.read_excel(path, None, header=None, dtype=str, na_filter=False, engine="calamine")
    long = {name: sheet for name, sheet in sheets.items() if sheet.shape[0] > 1}
    filled = {name: sheet for name, sheet in long.items() if sheet.shape[1] > 1} or long
    if len(filled) > 1:
        raise InputError(f"has tables on several sheets ({', '.join(map(str, filled))}); keep one")
    rows = next(iter(filled.values()), pd.DataFrame()).to_numpy().tolist()
    return [(line, [cell.strip() for cell in row]) for line, row in enumerate(rows, start=1)]


def _text_rows(text: str, separator: str, most: int | None = None) -> list[Row]:
    if separator == " ":
        lines = _GLUED.sub(" ", text).split("\n")[:most]
        return [(line, row.split()) for line, row in enumerate(lines, start=1)]
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    rows = []
    line = 1
    for cells in islice(reader, most):
        rows.append((line, [cell.strip() for cell in cells]))
        line = reader.line_num + 1
    return rows


def _is_data(cells: list[str]) -> bool:
    """At least one value. Headers and titles are words."""
    return any(_VALUE.fullmatch(cell) for cell in cells)


def _separator(sample: str) -> str:
    """The one that cuts the most rows into the same number of cells, some of them values."""

    def tidiness(separator: str) -> float:
        rows = [cells for _, cells in _text_rows(sample, separator, 60) if len(cells) > 1]
        widths = Counter(len(cells) for cells in rows if _is_data(cells))
        width, count = widths.most_common(1)[0] if widths else (0, 0)
        return count + 0.5 * any(len(cells) == width and not _is_data(cells) for cells in rows)

    lines = [line.strip() for line in sample.split("\n")[:60] if line.strip()]
    if 2 * sum(bool(_NUMBER.fullmatch(line)) and "," not in line for line in lines) > len(lines):
        return "\t"  # a lone column, whose title must not be cut up
    volume_lists = "[" in sample and re.search(r"\[[-+\d. e]+[\]\n]", sample)
    return max("\t;,|" if volume_lists else "\t;,| ", key=tidiness)


def _filled(cells: list[str]) -> int:
    return sum(map(bool, cells))


def _is_units(cells: list[str]) -> bool:
    return not _is_data(cells) and any(map(_UNIT.fullmatch, cells))


def _is_remark(cells: list[str]) -> bool:
    """A comment or a row of units. #DIV/0! and #N/A are broken values, not comments."""
    comment = re.match(r"```|#(?!DIV/0|N/A|NAME|NULL|NUM|REF|VALUE|##+$)", cells[0])
    return bool(comment) or _is_units(cells)


def _header_and_body(rows: list[Row]) -> tuple[list[str], list[str], list[Row]]:
    """The header, any units, and the data. The header is the last full row of words before that."""
    widths = Counter(_filled(cells) for _, cells in rows[:200] if _is_data(cells))
    if not widths:
        raise InputError("holds no numbers")
    width = max(widths, key=lambda size: (widths[size], size))
    data = next(
        i for i, (_, cells) in enumerate(rows) if _is_data(cells) and _filled(cells) >= width
    )

    def could_name(cells: list[str]) -> bool:  # a column of row numbers may have no name
        enough = width - 1 if cells[0] == "" else max(width - 1, min(width, 2))
        return not _is_data(cells) and _filled(cells) >= enough

    def gives_units(index: int) -> bool:  # of which the first column may have none
        above, own = rows[index - 1][1], rows[index][1]
        return _is_units(own) or (own[0] == "" and _filled(above) == len(own) == width)

    worded = [index for index, (_, cells) in enumerate(rows[:data]) if could_name(cells)]
    units: list[str] = []
    while len(worded) > 1 and gives_units(worded[-1]):
        units = rows[worded.pop()][1]
    if not worded:
        first = next(i for i, (_, c) in enumerate(rows) if i == data or _VALUE.fullmatch(c[0]))
        return [], [], [row for row in rows[first:] if not _is_remark(row[1])]
    header = rows[worded[-1]][1]
    below = rows[worded[-1] + 1][1]
    units = below if _is_units(below) else units
    body = [
        (line, cells)
        for line, cells in rows[worded[-1] + 1 :]
        if cells not in (header, units) and not _is_remark(cells)
    ]
    header, units = ([cell.lstrip("# ") for cell in own if cell != "#"] for own in (header, units))
    return header, units, body


def _without_thousands_marks(table: pd.DataFrame) -> pd.DataFrame:
    """Where a number such as 1,250.5 shows which mark that is, in the columns that agree."""
    text = "\n".join(table.to_numpy().ravel())
    if "," not in text or "." not in text:
        return table
    for mark, point in ((",", "."), (".", ",")):
        if re.search(rf"(?m)^{_GROUPED[mark]}\{point}\d+$", text):
            number = rf"(({_GROUPED[mark]}|[-+]?\d+)(\{point}\d+)?)?"
            for column in table.columns:
                if table[column].str.fullmatch(number).all():
                    table[column] = table[column].str.replace(mark, "")
    return table


def _find_table(rows: list[Row], separator: str, may_be_words: bool) -> Table:
    rows = [row for row in rows if any(row[1])]
    is_words = may_be_words and rows and not any(_is_data(cells) for _, cells in rows)
    header, units, body = (rows[0][1], [], rows[1:]) if is_words else _header_and_body(rows)
    if not body:
        raise InputError("holds no numbers")
    names = header or [str(number + 1) for number in range(len(body[0][1]))]
    if _filled(names) > MOST_COLUMNS:
        raise InputError(f"has {len(names)} columns; the limit is {MOST_COLUMNS}")
    overlong = {line: len(cells) for line, cells in body if any(cells[len(names) :])}
    padded = [cells[: len(names)] + [""] * (len(names) - len(cells)) for _, cells in body]
    table = pd.DataFrame(padded, [line for line, _ in body], dtype="str").set_axis(names, axis=1)
    table = table.loc[:, (table != "").any().to_numpy() | (table.columns != "")]
    if "" in table.columns[1:]:
        raise InputError("a column of values has no name in the header")
    if (twice := table.columns.str.casefold().duplicated()).any():
        raise InputError(f"has two columns named {table.columns[twice][0]}")
    table = _without_thousands_marks(table)
    return Table(table, bool(header), separator, dict(zip(names, units, strict=False)), overlong)
