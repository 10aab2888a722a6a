"""Sets of cases: files, folders, folders split by role, and their operating conditions."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from napari_droptrack.errors import InputError
from napari_droptrack.forecast.cases import Case, Split
from napari_droptrack.forecast.features import name_key
from napari_droptrack.io import tables
from napari_droptrack.io.cases import parse_columns, read_case
from napari_droptrack.io.files import PathLike, files_in, reading

Paths = PathLike | Iterable[PathLike]
MOVIE_CASE = "case.csv"  # what `analyze` writes for a movie


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    if analysed := [*path.glob(MOVIE_CASE)] or sorted(path.glob(f"*/{MOVIE_CASE}")):
        return analysed
    own = [
        file
        for file in files_in(path, tables.SUFFIXES)
        if file.stem.lower() not in ("readme", "conditions")
    ]
    nested = [
        file for role in Split._fields if (path / role).is_dir() for file in _files(path / role)
    ]
    if not own + nested:
        raise InputError(f"{path} holds no case files ({' '.join(tables.SUFFIXES)})")
    return own + nested


def read_roles(
    paths: Paths, columns: str | None = None, conditions: PathLike | None = None
) -> list[tuple[Case, str | None]]:
    """Each case, with its role if it lies in a folder named train, validation or test."""
    given = [Path(paths)] if isinstance(paths, str | os.PathLike) else list(map(Path, paths))
    files = list({file.resolve(): file for path in given for file in _files(path)}.values())
    if conditions is not None:
        files = [file for file in files if file.resolve() != Path(conditions).resolve()]
    cases = [read_case(file, parse_columns(columns)) for file in files]
    folders, uses = [file.resolve().parent.name for file in files], Counter(c.name for c in cases)
    names = [
        folder
        if file.name == MOVIE_CASE
        else f"{folder}/{file.name}"
        if uses[case.name] > 1
        else case.name
        for case, file, folder in zip(cases, files, folders, strict=True)
    ]
    if len(set(names)) < len(names):
        raise InputError(f"two cases are named {Counter(names).most_common(1)[0][0]}; rename one")
    cases = [replace(case, name=name) for case, name in zip(cases, names, strict=True)]
    if conditions is not None:
        cases = with_conditions(cases, conditions)
    return [(c, f if f in Split._fields else None) for c, f in zip(cases, folders, strict=True)]


def read_cases(
    paths: Paths, columns: str | None = None, conditions: PathLike | None = None
) -> list[Case]:
    """Cases from files and folders. `columns` maps columns, as in "time=2,volume=4"."""
    return [case for case, _ in read_roles(paths, columns, conditions)]


def read_split(
    paths: Sequence[PathLike],
    role: str,
    columns: str | None = None,
    conditions: PathLike | None = None,
) -> Split:
    """A folder that holds train/ gives each case its own role; all others take `role`."""
    parents = {Path(path).resolve() for path in paths if Path(path, "train").is_dir()}
    own = {
        name: [p / name for p in sorted(parents) if (p / name).is_dir()] for name in Split._fields
    }
    own[role] += [Path(path) for path in paths if Path(path).resolve() not in parents]
    return Split(*(read_cases(own[name], columns, conditions) for name in Split._fields))


def with_conditions(cases: Sequence[Case], path: PathLike) -> list[Case]:
    """The table has a `case` column, or else names in its first column, and one of numbers for
    each operating condition.
    """
    with reading(path, "a table of conditions"):
        table = tables.read_table(Path(path))
        if not table.has_header:
            raise InputError("has no header that names the conditions")
        key = next(
            (name for name in table.cells if name_key(name) == "case"), table.cells.columns[0]
        )
        names = table.cells[key].map(name_key)
        if names.duplicated().any():
            line = names.index[names.duplicated()][0]
            raise InputError(f"line {line}: case {table.cells[key][line]} has a second row")
        values = {
            n: table.numbers(n)
            for n in table.cells
            if n not in (key, "") and table.holds_numbers(n)
        }
        rows = {
            name: {n: float(v[row]) for n, v in values.items()} for row, name in enumerate(names)
        }
        if missing := [case.name for case in cases if name_key(case.name) not in rows]:
            raise InputError(f"has no row for {', '.join(missing)}")
    return [replace(case, conditions=rows[name_key(case.name)]) for case in cases]
