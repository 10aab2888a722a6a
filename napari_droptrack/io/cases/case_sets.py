"""Read sets of cases (simulation runs) from files and folders, with their operating conditions.

A case's role is "train", "validation" or "test", after the folder in which it lies.
"""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Protocol, Self

from napari_droptrack.forecast.data.cases import ROLES, Case, Split
from napari_droptrack.io.cases import tables
from napari_droptrack.io.cases.conditions import attach_conditions
from napari_droptrack.io.cases.roles import ColumnRoles, parse_columns
from napari_droptrack.io.cases.series import read_case
from napari_droptrack.io.files import files_in, reading
from napari_droptrack.io.writing import PathLike
from napari_droptrack.support.errors import InputError

Paths = PathLike | Iterable[PathLike]
ANALYSIS_CASE_FILE = "case.csv"  # what `analyze` writes for a movie


def _was_written_by_analysis(file: Path) -> bool:
    """Return whether this is the case file in a folder of results from `droptrack analyze`."""
    beside = (file.with_name(name) for name in ("droplets.csv", "drops.csv"))
    return file.name == ANALYSIS_CASE_FILE and any(map(Path.exists, beside))


def _case_name(case: Case, file: Path, is_name_taken: bool) -> str:
    """Name a case after its folder too, where its file's name does not tell it from others."""
    folder = file.resolve().parent.name
    if _was_written_by_analysis(file):
        return folder
    return f"{folder}/{file.name}" if is_name_taken else case.name


def _case_files(path: Path) -> list[Path]:
    """Return the file itself, or the case files in a folder and its train/, validation/, test/."""
    if not path.is_dir():
        return [path]
    # The folder may hold the results of one analysed movie, or a subfolder for each of several.
    for pattern in (ANALYSIS_CASE_FILE, f"*/{ANALYSIS_CASE_FILE}"):
        analysed = sorted(filter(_was_written_by_analysis, path.glob(pattern)))
        if analysed:
            return analysed
    files = files_in(path, tables.SUFFIXES)
    files = [file for file in files if file.stem.lower() not in ("readme", "conditions")]
    for role in ROLES:
        if (path / role).is_dir():
            files += _case_files(path / role)
    if not files:
        raise InputError(
            f"{path} holds no case files ({' '.join(tables.SUFFIXES)}); "
            "droptrack case makes one from a solver's fields"
        )
    return files


class CaseSource(Protocol):
    """Where a case came from, so that it can be read again once its run has gone on."""

    @property
    def path(self) -> Path: ...

    @property
    def has_changed(self) -> bool: ...

    def read_again(self, case: Case) -> tuple[Case, Self]: ...


@dataclass(frozen=True)
class CaseFile:
    """The table that a case came from."""

    path: Path
    columns: ColumnRoles
    size_and_time: tuple[int, int]  # the file's size and modification time (ns), before it was read

    @classmethod
    def snapshot(cls, path: Path, columns: ColumnRoles) -> "CaseFile":
        """Record the file's present size and modification time."""
        with reading(path, "a table"):
            status = path.stat()
        return cls(path, columns, (status.st_size, status.st_mtime_ns))

    @property
    def has_changed(self) -> bool:
        """Whether the file's size or modification time differs from the recorded one.

        It is polled, since a cluster's file system does not announce what other nodes write.
        """
        return self.path.exists() and self.snapshot(self.path, self.columns) != self

    def read_again(self, case: Case) -> tuple[Case, "CaseFile"]:
        """Return the case as its file now holds it, and a new record of the file."""
        file = self.snapshot(self.path, self.columns)
        again = read_case(self.path, self.columns)
        return replace(again, name=case.name, conditions=case.conditions), file


class ListedCase(NamedTuple):
    case: Case
    role: str | None  # if it lies in a folder named train, validation or test
    file: CaseSource


def as_paths(paths: Paths) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | os.PathLike) else list(map(Path, paths))


def read_with_roles(
    paths: Paths, columns: str | None = None, conditions: PathLike | None = None
) -> list[ListedCase]:
    """Do as `read_cases`, and return each case with its role and its file."""
    by_real_path = {file.resolve(): file for path in as_paths(paths) for file in _case_files(path)}
    files = list(by_real_path.values())  # each file once, even if it was given twice
    if conditions is not None:
        files = [file for file in files if file.resolve() != Path(conditions).resolve()]
    sources = [CaseFile.snapshot(file, parse_columns(columns)) for file in files]
    cases = [read_case(source.path, source.columns) for source in sources]
    folders = [file.resolve().parent.name for file in files]
    name_counts = Counter(case.name for case in cases)
    names = [
        _case_name(case, file, name_counts[case.name] > 1)
        for case, file in zip(cases, files, strict=True)
    ]
    if len(set(names)) < len(names):
        raise InputError(f"two cases are named {max(names, key=names.count)}; rename one")
    cases = [replace(case, name=name) for case, name in zip(cases, names, strict=True)]
    if conditions is not None:
        cases = attach_conditions(cases, conditions)
    roles = [folder if folder in ROLES else None for folder in folders]
    return list(map(ListedCase, cases, roles, sources))


def read_cases(
    paths: Paths, columns: str | None = None, conditions: PathLike | None = None
) -> list[Case]:
    """Read the cases in one or more files and folders.

    Args:
        paths: Tables, folders of them, or folders that `analyze` wrote for movies.
        columns: Which column is which, where the headers do not say, as in "time=2,volume=4".
        conditions: A table of operating conditions, with a row per case.

    Raises:
        InputError: Naming the file and line, for anything that could be read in two ways.
    """
    return [listed.case for listed in read_with_roles(paths, columns, conditions)]


def read_split(
    paths: Sequence[PathLike],
    role: str,
    columns: str | None = None,
    conditions: PathLike | None = None,
) -> Split:
    """Read cases, and sort them by role.

    In a folder that has a train/, the subfolders give the roles. Every other case gets `role`.
    """
    split_folders = [path for path in paths if Path(path, "train").is_dir()]
    others = read_cases([path for path in paths if path not in split_folders], columns, conditions)
    by_role: dict[str, list[Case]] = {name: [] for name in ROLES}
    for listed in read_with_roles(split_folders, columns, conditions):
        by_role[listed.role or role].append(listed.case)
    by_role[role] += others
    return Split(**by_role)
