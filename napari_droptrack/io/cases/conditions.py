"""Tables of operating conditions, with a row per case."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from napari_droptrack.forecast.data.cases import Case
from napari_droptrack.forecast.data.features import name_key
from napari_droptrack.io.cases import tables
from napari_droptrack.io.files import reading
from napari_droptrack.io.writing import PathLike
from napari_droptrack.support.errors import InputError

_NAMES = ("case", "casename", "name", "run", "file", "filename")
_ROW_NUMBERS = ("", "id", "no", "no.", "nr", "index", "#")
_REMARKS = ("remark", "remarks", "note", "notes", "comment", "comments")
_DATE_OR_TIME = r"\d+[-/.]\d+[-/.]\d+.*|\d+:\d\d.*"
_FILE_ENDING = rf"(_G?Vol)?({'|'.join(map(re.escape, tables.SUFFIXES))})?$"


def read_conditions(path: PathLike, known: Sequence[str] = ()) -> dict[str, dict[str, float]]:
    """By the name of the case. Columns of text are no conditions.

    The names are in a `case` column, or else in the first. If that is one of the `known`
    conditions, each row is named by its values.
    """
    with reading(path, "a table of conditions"):
        table = tables.read_table(Path(path))
        if not table.has_header:
            raise InputError("has no header that names the conditions")
        keys = {name_key(column): column for column in table.cells}
        first = [] if next(iter(keys)) in map(name_key, known) else list(keys)[:1]
        naming = next((keys[key] for key in (*_NAMES, *first) if key in keys), None)
        others = [own for key, own in keys.items() if own != naming and key not in _ROW_NUMBERS]
        table = replace(
            table, cells=table.cells.assign(**{c: _bare(table.cells[c]) for c in others})
        )
        columns = {own: table.numbers(own) for own in others if table.holds_numbers(own)}
        if not columns:
            raise InputError("has no column of numbers beside the names of the cases")
        rows = pd.DataFrame(columns).to_dict("records")
        described = [", ".join(f"{own} {value:g}" for own, value in row.items()) for row in rows]
        names = pd.Series(described, table.cells.index) if naming is None else table.cells[naming]
        if (twice := names.duplicated()).any():
            line = twice.idxmax()
            raise InputError(f"line {line}: case {names[line]} has a second row")
        pairs = zip(names, rows, strict=True)
        return {name: row for name, row in pairs if name_key(name) != "total"}


def read_runs(path: PathLike) -> dict[str, dict[str, float | str]]:
    """A lab's notes on its runs, by name. Text is a condition too, and a cell may be empty."""
    with reading(path, "a table of conditions"):
        table = tables.read_table(Path(path), may_be_words=True)
        if not table.has_header or table.cells.shape[1] < 2:
            raise InputError("needs a header, a column of names and one of conditions")
        keys = {name_key(column): column for column in table.cells}
        naming = next(
            (keys[key] for key in (*_NAMES, "input") if key in keys), table.cells.columns[0]
        )
        skipped = (*_ROW_NUMBERS, *_REMARKS)
        others = [own for key, own in keys.items() if own != naming and key not in skipped]
        rows = pd.DataFrame({own: _values(table, own) for own in others}, table.cells.index)
        if (twice := (names := table.cells[naming]).duplicated()).any():
            raise InputError(f"line {twice.idxmax()}: {names[twice.idxmax()]} has a second row")
        return {names[line]: row.dropna().to_dict() for line, row in rows.iterrows()}


def _values(table: tables.Table, column: str) -> pd.Series:
    """Numbers, also with a unit or as ratios such as 1:2, or else text."""
    cells = table.cells[column]
    cells = cells[cells != ""]
    ratios = cells.str.extract(r"^([\d.,]+) ?: ?([\d.,]+)$")
    if len(cells) and ratios.notna().all(axis=None) and "time" not in column.lower():
        above, below = (pd.Series(tables.as_numbers(ratios[side]), cells.index) for side in (0, 1))
        return above / below
    if len(cells) and not cells.str.fullmatch(_DATE_OR_TIME).any():
        filled = replace(table, cells=table.cells.loc[cells.index].assign(**{column: _bare(cells)}))
        if filled.holds_numbers(column):
            return pd.Series(filled.numbers(column), cells.index)
    return cells


def _bare(cells: pd.Series) -> pd.Series:
    """Without a unit that stands in every cell, as in "5 Hz"."""
    parts = cells.str.extract(r"^([-+]?[\d.,]+(?:[eE][-+]?\d+)?)\s*(?![eE][-+]?\d)([^\d\s.,].*)$")
    if parts[1].isna().all():
        return cells
    if parts[1].nunique(dropna=False) > 1 and parts[1].notna().mean() > 0.5:
        raise InputError(f"column {cells.name} mixes units; give its numbers in one")
    return parts[0] if parts[1].notna().all() else cells


def with_conditions(cases: Sequence[Case], path: PathLike) -> list[Case]:
    """A row may name its case or the case's file, in any letter case if that leaves no doubt."""
    rows = {
        re.sub(_FILE_ENDING, "", name, count=1): row for name, row in read_conditions(path).items()
    }

    def row_for(case: Case) -> dict[str, float]:
        alike = [name for name in rows if name_key(name) == name_key(case.name)]
        if case.name not in rows and len(alike) != 1:
            raise InputError(f"{path}: has {'several rows' if alike else 'no row'} for {case.name}")
        return rows.get(case.name) or rows[alike[0]]

    return [replace(case, conditions=row_for(case)) for case in cases]
