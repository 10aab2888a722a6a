"""Find the table in a text file or workbook: its separator, its header and its numbers.

Cells stay text until a column is asked for, so that an error can name the file's line. A "mark" is
a point or a comma within a number, which sets off either its decimals or its thousands.
"""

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

from napari_droptrack.io.cases.headings import Row, with_classes_named
from napari_droptrack.support.errors import InputError

SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".xlsx")
_BLANK = r"(?i)|-?nan|#?n/?a"
MAX_FILE_BYTES = 500 * 10**6
MAX_COLUMNS = 500
SAMPLE_CHARACTERS = 200_000  # the separator is found from this much of a file
SAMPLE_LINES = 60  # and from this many lines of that
ROWS_FOR_WIDTH = 200  # the table's width is the commonest among this many rows

# Digits with marks, then any exponent (Fortran writes D for E, or no letter), then any % sign.
_NUMBER = re.compile(r"[-+]?(\d[\d.,]*|[.,]\d+)([eEdD][-+]?\d+|[-+]\d{3})?( ?%)?")
# In Fortran's fixed-width output, a minus sign may take the only space between two numbers.
_TOUCHING_FIELDS = re.compile(r"(?<=\d)(?=-\d*\.\d)")
_LIST = r"\[\s*(\d.*|\])"  # numbers in brackets, or empty brackets
_DATE = r"\d{4}-\d\d-\d\d.*"
# A cell of data is a number, a list, a date, or NaN.
_VALUE = re.compile(rf"{_NUMBER.pattern}|{_LIST}|{_DATE}|(?i:nan)", re.DOTALL)
# By mark, the pattern of a whole number such as 12,345 in which it separates thousands.
_WITH_THOUSANDS = {
    ",": r"[-+]?[1-9]\d{0,2}(?:,\d{3})+",
    ".": r"[-+]?[1-9]\d{0,2}(?:\.\d{3})+",
}
_UNIT = re.compile(r"[(\[].*[)\]]|-|m?s|m\^?[23²³]")  # anything in brackets, -, s, ms, m², m³


@dataclass
class Table:
    """A table's cells as text, with what was learnt about its file's layout."""

    cells: pd.DataFrame  # text, indexed by line number; columns are 1, 2, … if there is no header
    has_header: bool
    separator: str
    units: dict[str, str]  # by column, from a row below the header
    overlong: dict[int, int]  # the lines with more cells than there are columns, and how many
    short: list[int]  # the lines with fewer, whose cells may have moved to other columns
    ends_line: bool = True  # whether the file ends with a line end; if not, it may be cut short

    def unit(self, column: str) -> str:
        """Return a column's unit, from brackets after its name or from a row of units."""
        bracketed = re.search(r"[(\[](.*)[)\]]$", column)
        unit = bracketed[1] if bracketed else self.units.get(column, "").strip("()[]")
        return unit.strip("- ")

    def numbers(self, column: str, may_be_blank: np.ndarray | bool = False) -> np.ndarray:
        """Return a column as finite numbers, or raise an InputError that names the line.

        In the rows that `may_be_blank`, an empty cell or a word such as nan is NaN.
        """
        overlong = self.cells.index.intersection(list(self.overlong))
        if len(overlong):
            line, columns = overlong[0], self.cells.shape[1]
            raise InputError(f"line {line}: {self.overlong[line]} cells, but {columns} columns")
        text = self.cells[column]
        for mark in self._ambiguous_marks:
            ambiguous = text[text.str.fullmatch(_WITH_THOUSANDS[mark])]
            if len(ambiguous):
                line, cell = ambiguous.index[0], ambiguous.iloc[0]
                raise InputError(
                    f"line {line}, column {column}: {cell} could hold decimals or thousands; "
                    "save the numbers without thousands separators"
                )
        values = as_numbers(text)
        is_blank = text.str.fullmatch(_BLANK) & ~text.index.isin(self.short) & may_be_blank
        unreadable = text[~np.isfinite(values) & ~is_blank]
        if len(unreadable):
            line, cell = unreadable.index[0], unreadable.iloc[0]
            problem = f"{cell[:30]!r} is not a plain number" if cell else "the value is missing"
            raise InputError(f"line {line}, column {column}: {problem}")
        return values

    def holds_numbers(self, column: str) -> bool:
        return bool(self.cells[column].str.fullmatch(_NUMBER).any())

    @cached_property
    def _ambiguous_marks(self) -> set[str]:
        """The marks that might separate thousands in this file.

        The comma in 1,234 counts as a decimal mark only if other numbers, such as 1,5, show that.
        With no such evidence the point is the decimal mark, unless semicolons separate the cells.
        """
        cells = pd.Series(self.cells.to_numpy().ravel(), dtype="str")
        decimal_marks = set()
        for mark, with_thousands in _WITH_THOUSANDS.items():
            could_be_decimal = cells.str.fullmatch(rf"[-+]?\d*\{mark}\d+([eE].*)?")
            if (could_be_decimal & ~cells.str.fullmatch(with_thousands)).any():
                decimal_marks.add(mark)
        if not decimal_marks and self.separator != ";":
            decimal_marks = {"."}
        both_marks = {",", "."}
        if len(decimal_marks) == 1:
            return both_marks - decimal_marks
        return both_marks  # there is no evidence, or it conflicts


def as_numbers(cells: pd.Series | list[str]) -> np.ndarray:
    """Convert text to numbers, with NaN for a cell that is no number.

    It reads decimal commas, percentages, and Fortran's exponents: 0.1D-03, and 0.1-100 with no
    letter.
    """
    text = pd.Series(cells, dtype="str")
    for written, plain in ((",", "."), ("\N{MINUS SIGN}", "-"), ("D", "E"), ("d", "e")):
        text = text.str.replace(written, plain)
    values = pd.to_numeric(text, errors="coerce").to_numpy(float, copy=True)
    unread = np.isnan(values)
    rest = text[unread]
    rest = rest.str.replace(r"(\.\d+)([-+]\d{3})$", r"\1E\2", regex=True)  # 0.1-100 to 0.1E-100
    rest = rest.str.replace(r" ?%$", "E-2", regex=True)  # 5% to 5E-2
    values[unread] = pd.to_numeric(rest, errors="coerce")
    return values


def read_table(path: Path, may_be_words: bool = False) -> Table:
    """Read the table in a text file or workbook.

    `may_be_words` also accepts a table with no numbers, whose first row is then its header.
    """
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"is past the limit of {MAX_FILE_BYTES // 10**6} MB")
    if path.suffix.lower() == ".xlsx":
        return _find_table(_workbook_rows(path), separator="", may_be_words=may_be_words)
    # As Excel saves text: with a byte-order mark, or in Windows' code page.
    text = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "cp1252"]).unicode_markup
    text = io.StringIO(text, newline=None).read()  # turns every kind of line end into "\n"
    csv.field_size_limit(MAX_FILE_BYTES)  # one cell may list all the drops of a step
    separator = _guess_separator(text[:SAMPLE_CHARACTERS])
    if may_be_words and separator in (" ", "\t"):
        # Without numbers to go by, take the commonest separator. Words have spaces of their own.
        commonest = max("\t;,", key=text.count)
        if commonest in text:
            separator = commonest
    table = _find_table(_text_rows(text, separator), separator, may_be_words)
    trailing_space = text[len(text.rstrip()) :]
    table.ends_line = "\n" in trailing_space
    return table


def _workbook_rows(path: Path) -> list[Row]:
    """Return the rows of the one sheet that holds a table."""
    sheets = pd.read_excel(path, None, header=None, dtype=str, na_filter=False, engine="calamine")
    with_rows = {name: sheet for name, sheet in sheets.items() if sheet.shape[0] > 1}
    with_columns = {name: sheet for name, sheet in with_rows.items() if sheet.shape[1] > 1}
    filled = with_columns or with_rows  # a lone column counts only if no sheet has more
    if len(filled) > 1:
        raise InputError(f"has tables on several sheets ({', '.join(map(str, filled))}); keep one")
    rows = next(iter(filled.values()), pd.DataFrame()).to_numpy().tolist()
    return [(line, [cell.strip() for cell in row]) for line, row in enumerate(rows, start=1)]


def _text_rows(text: str, separator: str, max_rows: int | None = None) -> list[Row]:
    """Cut text into rows of cells. A space as the separator stands for any run of blanks."""
    if separator == " ":
        lines = _TOUCHING_FIELDS.sub(" ", text).split("\n")[:max_rows]
        return [(line, row.split()) for line, row in enumerate(lines, start=1)]
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    rows = []
    line = 1
    for cells in islice(reader, max_rows):
        rows.append((line, [cell.strip() for cell in cells]))
        line = reader.line_num + 1  # a quoted cell may span several lines
    return rows


def _is_data(cells: list[str]) -> bool:
    """Return whether a row holds at least one value, which headers and titles do not."""
    return any(_VALUE.fullmatch(cell) for cell in cells)


def _guess_separator(sample: str) -> str:
    """Return the separator that cuts the most rows of data into the same number of cells."""

    def regularity(separator: str) -> tuple[int, bool]:
        rows = [cells for _, cells in _text_rows(sample, separator, SAMPLE_LINES) if len(cells) > 1]
        widths = Counter(len(cells) for cells in rows if _is_data(cells))
        width, count = widths.most_common(1)[0] if widths else (0, 0)
        fits_header = any(len(cells) == width and not _is_data(cells) for cells in rows)
        return count, fits_header  # the header only breaks a tie

    lines = [line.strip() for line in sample.split("\n")[:SAMPLE_LINES] if line.strip()]
    lone_numbers = [line for line in lines if _NUMBER.fullmatch(line) and "," not in line]
    if 2 * len(lone_numbers) > len(lines):
        return "\t"  # a lone column, whose title must not be cut up
    has_lists = re.search(r"\[[-+\d. e]+[\]\n]", sample)  # such as [1 2 3], with spaces inside
    separators = "\t;,|" if has_lists else "\t;,| "
    return max(separators, key=regularity)


def _count_filled(cells: list[str]) -> int:
    return sum(map(bool, cells))


def _is_units(cells: list[str]) -> bool:
    return not _is_data(cells) and any(map(_UNIT.fullmatch, cells))


def _is_remark(cells: list[str]) -> bool:
    """Return whether a row is a comment or gives units. #DIV/0! and #N/A are broken values."""
    comment = re.match(r"```|#(?!DIV/0|N/A|NAME|NULL|NUM|REF|VALUE|##+$)", cells[0])
    return bool(comment) or _is_units(cells)


def _width_of_data(rows: list[Row]) -> int:
    """Return the commonest number of filled cells in a row of data, or the larger in a tie."""
    widths = Counter(_count_filled(cells) for _, cells in rows[:ROWS_FOR_WIDTH] if _is_data(cells))
    if not widths:
        raise InputError("holds no numbers")
    return max(widths, key=lambda width: (widths[width], width))


def _could_be_header(cells: list[str], width: int) -> bool:
    """Return whether a row is of words, and has enough of them to name `width` columns."""
    min_names = width - 1  # a column of row numbers may have no name
    if width <= 2 and cells[0] != "":
        min_names = width  # or else a title in one cell would pass as a header
    return not _is_data(cells) and _count_filled(cells) >= min_names


def _gives_units(cells: list[str], above: list[str], width: int) -> bool:
    """Return whether a row of words gives the units of the names in the row above."""
    # Even unknown units show by the empty first cell, below a row that names every column.
    lacks_only_first = cells[0] == "" and _count_filled(above) == len(cells) == width
    return _is_units(cells) or lacks_only_first


def _split_header_and_body(rows: list[Row]) -> tuple[list[str], list[str], list[Row]]:
    """Return the header, any row of units, and the rows of data.

    The header is the last row of words, before the data, that is about as wide as the data.
    """
    width = _width_of_data(rows)
    all_cells = [cells for _, cells in rows]
    first_full_row = next(
        index
        for index, cells in enumerate(all_cells)
        if _is_data(cells) and _count_filled(cells) >= width
    )
    candidates = [
        index for index in range(first_full_row) if _could_be_header(all_cells[index], width)
    ]
    units: list[str] = []
    while len(candidates) > 1:  # the last candidates may be rows of units below the header
        last = candidates[-1]
        if not _gives_units(all_cells[last], all_cells[last - 1], width):
            break
        units = all_cells[candidates.pop()]
    if not candidates:
        # There is no header. The data start at the first row that is full or begins with a value.
        start = next(
            index
            for index, cells in enumerate(all_cells)
            if index == first_full_row or _VALUE.fullmatch(cells[0])
        )
        return [], [], [(line, cells) for line, cells in rows[start:] if not _is_remark(cells)]
    header_row = candidates[-1]
    header, below = all_cells[header_row], all_cells[header_row + 1]
    if _is_units(below):
        units = below
    # A restarted solver may write the header and the units again.
    body = [
        (line, cells)
        for line, cells in rows[header_row + 1 :]
        if cells not in (header, units) and not _is_remark(cells)
    ]
    return _strip_comment_signs(header), _strip_comment_signs(units), body


def _strip_comment_signs(cells: list[str]) -> list[str]:
    return [cell.lstrip("# ") for cell in cells if cell != "#"]


def _remove_thousands_marks(table: pd.DataFrame) -> pd.DataFrame:
    """Remove thousands marks, if a number such as 1,250.5 shows which mark that is.

    A column with any cell that does not fit that reading is left as it is.
    """
    text = "\n".join(table.to_numpy().ravel())
    if "," not in text or "." not in text:
        return table
    table = table.copy()
    for thousands_mark, decimal_mark in ((",", "."), (".", ",")):
        with_thousands = _WITH_THOUSANDS[thousands_mark]
        decimals = re.escape(decimal_mark) + r"\d+"
        if re.search(f"^{with_thousands}{decimals}$", text, re.MULTILINE):
            number_or_empty = rf"(({with_thousands}|[-+]?\d+)({decimals})?)?"
            for column in table.columns:
                if table[column].str.fullmatch(number_or_empty).all():
                    table[column] = table[column].str.replace(thousands_mark, "")
    return table


def _find_table(rows: list[Row], separator: str, may_be_words: bool) -> Table:
    """Find the header and the data among a file's rows, and check that they make a table."""
    rows = [(line, cells) for line, cells in rows if any(cells)]
    rows = rows if may_be_words else with_classes_named(rows)
    units: list[str] = []
    if may_be_words and rows and not any(_is_data(cells) for _, cells in rows):
        _, header = rows[0]
        body = rows[1:]
    else:
        header, units, body = _split_header_and_body(rows)
    if not body:
        raise InputError("holds no numbers")
    _, first_cells = body[0]
    names = header or [str(number + 1) for number in range(len(first_cells))]
    if _count_filled(names) > MAX_COLUMNS:
        raise InputError(f"has {len(names)} columns; the limit is {MAX_COLUMNS}")
    overlong = {line: len(cells) for line, cells in body if any(cells[len(names) :])}
    short = [line for line, cells in body if len(cells) < len(names)]
    # Cut or pad each row to the number of names.
    padded = [cells[: len(names)] + [""] * (len(names) - len(cells)) for _, cells in body]
    table = pd.DataFrame(padded, [line for line, _ in body], dtype="str").set_axis(names, axis=1)
    has_values = (table != "").any().to_numpy()
    has_name = table.columns != ""
    table = table.loc[:, has_values | has_name]
    if "" in table.columns[1:]:  # the first may hold row numbers, which need no name
        raise InputError("a column of values has no name in the header")
    is_duplicate = table.columns.str.casefold().duplicated()
    if is_duplicate.any():
        raise InputError(f"has two columns named {table.columns[is_duplicate][0]}")
    table = _remove_thousands_marks(table)
    unit_by_name = dict(zip(names, units, strict=False))
    return Table(table, bool(header), separator, unit_by_name, overlong, short)
