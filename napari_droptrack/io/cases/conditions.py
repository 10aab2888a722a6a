"""Read tables of operating conditions: the fixed inputs of a run, such as its stirring speed.

A table has a row per run. `read_conditions` reads the numbers that a forecaster takes, for which a
run is called a case. `read_runs` also keeps text, for comparing experiments.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from napari_droptrack.forecast.data.cases import Case
from napari_droptrack.forecast.data.features import name_key
from napari_droptrack.io.cases import tables
from napari_droptrack.io.cases.size_classes import with_plain_headings
from napari_droptrack.io.files import reading
from napari_droptrack.io.writing import PathLike
from napari_droptrack.support.errors import InputError

_NAME_COLUMNS = ("case", "casename", "name", "run", "file", "filename")
_ROW_NUMBER_COLUMNS = ("", "id", "no", "no.", "nr", "index", "#")
_REMARK_COLUMNS = ("remark", "remarks", "note", "notes", "comment", "comments")
_DATE_OR_TIME = r"\d+[-/.]\d+[-/.]\d+.*|\d+:\d\d.*"
_RATIO = r"^(?P<numerator>[\d.,]+) ?: ?(?P<denominator>[\d.,]+)$"
_NUMBER_AND_UNIT = (
    r"^(?P<number>[-+]?[\d.,]+(?:[eE][-+]?\d+)?)\s*"
    r"(?![eE][-+]?\d)(?P<unit>[^\d\s.,].*)$"  # an exponent, as in 1e5, is not a unit
)
# A row may name a case by its file, such as run1.csv, or run1_Vol.csv for a file of drop volumes.
_CASE_FILE_ENDING = rf"(_G?Vol)?({'|'.join(map(re.escape, tables.SUFFIXES))})?$"


def read_conditions(
    path: PathLike, condition_names: Sequence[str] = ()
) -> dict[str, dict[str, float]]:
    """Return each case's numeric conditions, by its name. Columns of text are ignored.

    The names are in a `case` column, or else in the first. If that column is one of the
    `condition_names`, each row is named by its values instead.
    """
    with reading(path, "a table of conditions"):
        table = with_plain_headings(tables.read_table(Path(path)))
        if not table.has_header:
            raise InputError("has no header that names the conditions")
        name_column = _find_column(table, _NAME_COLUMNS)
        first_column = table.cells.columns[0]
        if name_column is None and name_key(first_column) not in map(name_key, condition_names):
            name_column = first_column
        columns = _other_columns(table, name_column, _ROW_NUMBER_COLUMNS)
        without_units = {column: _strip_unit(table.cells[column]) for column in columns}
        table = replace(table, cells=table.cells.assign(**without_units))
        numbers = {
            column: table.numbers(column) for column in columns if table.holds_numbers(column)
        }
        if not numbers:
            raise InputError("has no column of numbers beside the names of the cases")
        rows = pd.DataFrame(numbers).to_dict("records")
        if name_column is None:
            names = pd.Series(map(name_by_values, rows), table.cells.index)
        else:
            names = table.cells[name_column]
        _check_unique(names, prefix="case ")
        pairs = zip(names, rows, strict=True)
        return {name: row for name, row in pairs if name_key(name) != "total"}


def name_by_values(conditions: Mapping[Any, float]) -> str:
    return ", ".join(f"{name} {value:g}" for name, value in conditions.items())


def read_runs(path: PathLike) -> dict[str, dict[str, float | str]]:
    """Return each run's conditions by its name, keeping text columns and allowing empty cells."""
    with reading(path, "a table of conditions"):
        table = tables.read_table(Path(path), may_be_words=True)
        if not table.has_header or table.cells.shape[1] < 2:
            raise InputError("needs a header, a column of names and one of conditions")
        name_column = _find_column(table, (*_NAME_COLUMNS, "input")) or table.cells.columns[0]
        columns = _other_columns(table, name_column, (*_ROW_NUMBER_COLUMNS, *_REMARK_COLUMNS))
        rows = pd.DataFrame(
            {column: _parse_column(table, column) for column in columns}, table.cells.index
        )
        names = table.cells[name_column]
        _check_unique(names)
        return {names[line]: row.dropna().to_dict() for line, row in rows.iterrows()}


def _check_unique(names: pd.Series, prefix: str = "") -> None:
    if names.duplicated().any():
        line = names.duplicated().idxmax()
        raise InputError(f"line {line}: {prefix}{names[line]} has a second row")


def _find_column(table: tables.Table, keys: Sequence[str]) -> str | None:
    """Return the column that matches the earliest of these keys, if any does."""
    by_key = {name_key(column): column for column in table.cells}
    return next((by_key[key] for key in keys if key in by_key), None)


def _other_columns(
    table: tables.Table, name_column: str | None, skipped: Sequence[str]
) -> list[str]:
    """Return the columns other than that of the names and those that match `skipped`."""
    by_key = {name_key(column): column for column in table.cells}
    return [
        column for key, column in by_key.items() if column != name_column and key not in skipped
    ]


def _parse_column(table: tables.Table, column: str) -> pd.Series:
    """Return a column's filled cells as numbers, also from "5 Hz" or "1:2", or else as text."""
    cells = table.cells[column]
    cells = cells[cells != ""]
    ratios = cells.str.extract(_RATIO)
    if len(cells) and ratios.notna().all(axis=None) and "time" not in column.lower():
        numerators = pd.Series(tables.as_numbers(ratios.numerator), cells.index)
        return numerators / tables.as_numbers(ratios.denominator)
    if len(cells) and not cells.str.fullmatch(_DATE_OR_TIME).any():
        filled_rows = table.cells.loc[cells.index].assign(**{column: _strip_unit(cells)})
        filled = replace(table, cells=filled_rows)
        if filled.holds_numbers(column):
            return pd.Series(filled.numbers(column), cells.index)
    return cells


def _strip_unit(cells: pd.Series) -> pd.Series:
    """Remove a unit that every cell of a column has, as in "5 Hz"."""
    parts = cells.str.extract(_NUMBER_AND_UNIT)
    numbers, units = parts["number"], parts["unit"]
    if units.isna().all():
        return cells
    most_have_units = units.notna().mean() > 0.5
    if most_have_units and units.nunique(dropna=False) > 1:
        raise InputError(f"column {cells.name} mixes units; give its numbers in one")
    return numbers if units.notna().all() else cells


def attach_conditions(cases: Sequence[Case], path: PathLike) -> list[Case]:
    """Give each case its row of a table of conditions.

    A row may name the case or its file, in any letter case if that leaves no doubt.
    """
    rows = {
        re.sub(_CASE_FILE_ENDING, "", name, count=1): row
        for name, row in read_conditions(path).items()
    }

    def find_row(case: Case) -> dict[str, float]:
        matches = [name for name in rows if name_key(name) == name_key(case.name)]
        if case.name not in rows and len(matches) != 1:
            problem = "several rows" if matches else "no row"
            raise InputError(f"{path}: has {problem} for {case.name}")
        return rows.get(case.name) or rows[matches[0]]

    return [replace(case, conditions=find_row(case)) for case in cases]
