"""Sets of cases: files, folders, folders split by role, and their operating conditions."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from napari_droptrack.forecast.data.cases import Case, Split
from napari_droptrack.forecast.data.features import name_key
from napari_droptrack.io.cases import tables
from napari_droptrack.io.cases.series import parse_columns, read_case
from napari_droptrack.io.files import files_in, reading
from napari_droptrack.io.writing import PathLike
from napari_droptrack.support.errors import InputError

Paths = PathLike | Iterable[PathLike]
MOVIE_CASE = "case.csv"  # what `analyze` writes for a movie


def _is_analysed_movie(file: Path) -> bool:
    return file.name == MOVIE_CASE and file.with_name("droplets.csv").exists()


def _name(case: Case, file: Path, is_shared: bool) -> str:
    folder = file.resolve().parent.name
    if _is_analysed_movie(file):
        return folder
    return f"{folder}/{file.name}" if is_shared else case.name


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    for pattern in (MOVIE_CASE, f"*/{MOVIE_CASE}"):  # one analysed movie, or a campaign
        if analysed := sorted(filter(_is_analysed_movie, path.glob(pattern))):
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
    folders = [file.resolve().parent.name for file in files]
    uses = Counter(c.name for c in cases)
    names = [_name(c, file, uses[c.name] > 1) for c, file in zip(cases, files, strict=True)]
    if len(set(names)) < len(names):
        raise InputError(f"two cases are named {Counter(names).most_common(1)[0][0]}; rename one")
    cases = [replace(case, name=name) for case, name in zip(cases, names, strict=True)]
    if conditions is not None:
        cases = with_conditions(cases, conditions)
    return [(c, f if f in Split._fields else None) for c, f in zip(cases, folders, strict=True)]


def read_cases(
    paths: Paths, columns: str | None = None, conditions: PathLike | None = None
) -> list[Case]:
    """The cases in one or more files and folders.

    Args:
        paths: Tables, folders of them, or folders that `analyze` wrote for movies.
        columns: Which column is which, where the headers do not say, as in "time=2,volume=4".
        conditions: A table of operating conditions, with a row per case.

    Raises:
        InputError: Naming the file and line, for anything that could be read in two ways.
    """
    return [case for case, _ in read_roles(paths, columns, conditions)]


def read_split(
    paths: Sequence[PathLike],
    role: str,
    columns: str | None = None,
    conditions: PathLike | None = None,
) -> Split:
    """A folder that holds train/ gives each case its own role; all others take `role`."""
    parents = [path for path in paths if Path(path, "train").is_dir()]
    others = read_cases([path for path in paths if path not in parents], columns, conditions)
    entries = [*read_roles(parents, columns, conditions), *((case, None) for case in others)]
    return Split(*([c for c, own in entries if (own or role) == name] for name in Split._fields))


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
