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

from napari_droptrack.errors import InputError

SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".xlsx")
MOST_BYTES, MOST_COLUMNS = 500 * 10**6, 500
_NUMBER = re.compile(r"[-+]?(\d[\d.,]*|[.,]\d+)([eE][-+]?\d+)?")
_VALUE = re.compile(rf"{_NUMBER.pattern}|\[\s*(\d.*|\])|\d{{4}}-\d\d-\d\d.*|(?i:nan)", re.DOTALL)
_GROUPED = r"[-+]?[1-9]\d{0,2}(?:MARK\d{3})+"

Row = tuple[int, list[str]]  # a line number and its cells


@dataclass
class Table:
    cells: pd.DataFrame  # text, indexed by line number; columns are 1, 2, … if there is no header
    has_header: bool
    separator: str

    def numbers(self, column: str) -> np.ndarray:
        text = self.cells[column].str.replace("\N{MINUS SIGN}", "-")
        if self._decimal_mark == ",":
            text = text.where(~text.str.contains(".", regex=False), "?").str.replace(",", ".")
        values = pd.to_numeric(text, errors="coerce").to_numpy(float)
        if not np.isfinite(values).all():
            line = text.index[~np.isfinite(values)][0]
            cell = self.cells[column][line]
            problem = f"{cell[:30]!r} is not a plain number" if cell else "the value is missing"
            raise InputError(f"line {line}, column {column}: {problem}")
        return values

    def holds_numbers(self, column: str) -> bool:
        return bool(self.cells[column].str.fullmatch(_NUMBER).any())

    @cached_property
    def _decimal_mark(self) -> str:
        numbers = pd.Series(
            self.cells.to_numpy().ravel(), np.repeat(self.cells.index, self.cells.shape[1]), "str"
        )
        with_mark = {
            m: numbers[numbers.str.fullmatch(rf"[-+]?[\d.,]*\{m}\d*([eE][-+]?\d+)?")] for m in ",."
        }
        grouped = {
            m: own.str.fullmatch(_GROUPED.replace("MARK", rf"\{m}")) for m, own in with_mark.items()
        }
        for mark in ".,":
            if not grouped[mark].all():
                return mark
        # 1,234 may be one or a thousand; so may 1.234, where semicolons suggest decimal commas.
        for mark in ",." if self.separator == ";" else ",":
            if len(doubtful := with_mark[mark]):
                raise InputError(
                    f"line {doubtful.index[0]}: {doubtful.iloc[0]} could hold decimals or "
                    "thousands; save the numbers without thousands separators, between commas"
                )
        return "."


def read_table(path: Path) -> Table:
    if path.stat().st_size > MOST_BYTES:
        raise InputError(f"is past the limit of {MOST_BYTES // 10**6} MB")
    if path.suffix.lower() == ".xlsx":
        return _find_table(_workbook_rows(path), "")
    text = path.read_text(encoding="utf-8-sig")
    csv.field_size_limit(MOST_BYTES)
    separator = _separator(text[:200_000])
    return _find_table(_text_rows(text, separator), separator)


def _workbook_rows(path: Path) -> list[Row]:
    sheets = pd.read_excel(path, None, header=None, dtype=str, na_filter=False, engine="calamine")
    filled = {
        name: sheet for name, sheet in sheets.items() if sheet.shape[0] > 1 and sheet.shape[1] > 1
    }
    if len(filled) > 1:
        raise InputError(f"has tables on several sheets ({', '.join(map(str, filled))}); keep one")
    rows = next(iter(filled.values()), pd.DataFrame()).to_numpy().tolist()
    return [(line, [cell.strip() for cell in row]) for line, row in enumerate(rows, start=1)]


def _text_rows(text: str, separator: str, most: int | None = None) -> list[Row]:
    if separator == " ":
        return [(line, row.split()) for line, row in enumerate(text.split("\n")[:most], start=1)]
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    rows, line = [], 1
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

    volume_lists = "[" in sample and re.search(r"\[[-+\d. e]+[\]\n]", sample)
    return max("\t;,|" if volume_lists else "\t;,| ", key=tidiness)


def _find_table(rows: list[Row], separator: str) -> Table:
    rows = [(line, cells) for line, cells in rows if any(cells)]
    widths = Counter(sum(map(bool, cells)) for _, cells in rows[:200] if _is_data(cells))
    if not widths:
        raise InputError("holds no numbers")
    width = max(widths, key=lambda size: (widths[size], size))
    if width > MOST_COLUMNS:
        raise InputError(f"has {width} columns; the limit is {MOST_COLUMNS}")
    full = next(i for i, (_, c) in enumerate(rows) if _is_data(c) and sum(map(bool, c)) >= width)
    # The header is the last full row of words before the data. Titles come before it.
    above = [
        i
        for i in range(full)
        if not _is_data(rows[i][1]) and sum(map(bool, rows[i][1])) >= max(width - 1, min(width, 2))
    ]
    while len(above) > 1 and above[-2] == above[-1] - 1 and _is_units(rows[above[-1]][1]):
        del rows[above.pop()]
    header = [name for name in rows[above[-1]][1] if name != "#"] if above else []
    body = [
        row
        for row in rows[above[-1] + 1 if above else 0 :]
        if not row[1][0].startswith("#") and row[1] != header
    ]
    if header:
        header[0] = header[0].lstrip("# ")
    else:
        body = body[
            next(
                i
                for i, (_, cells) in enumerate(body)
                if _VALUE.fullmatch(next(filter(None, cells)))
            ) :
        ]
    columns = len(header) or len(body[0][1])
    for line, cells in body:
        if any(cells[columns:]):
            raise InputError(
                f"line {line}: {len(cells)} cells, but the table has {columns} columns"
            )
    names = header or [str(number + 1) for number in range(columns)]
    padded = [cells[:columns] + [""] * (columns - len(cells)) for _, cells in body]
    table = pd.DataFrame(padded, [line for line, _ in body], dtype="str").set_axis(names, axis=1)
    table = table.loc[:, (table != "").any().to_numpy() | (table.columns != "")]
    if "" in table.columns[1:]:
        raise InputError(f"line {rows[above[-1]][0]}: a column of values has no name")
    if (twice := table.columns.str.casefold().duplicated()).any():
        raise InputError(f"has two columns named {table.columns[twice][0]}")
    return Table(table, bool(header), separator)


def _is_units(cells: list[str]) -> bool:
    return any(re.fullmatch(r"[(\[].*[)\]]|-|m?s|m\^?[23²³]", cell) for cell in cells)
