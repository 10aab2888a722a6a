"""Atomic writes, and the checks that keep them from replacing what they should not."""

import os
import shutil
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from napari_droptrack.support.errors import InputError

PathLike = str | os.PathLike[str]
_JOBS = {"droplets.csv": "an analysis", "forecast.csv": "a forecast"}  # both write summary.json


def _scratch(beside: Path) -> Path:
    return beside.with_name(f".{uuid.uuid4().hex[:8]}.partial{beside.suffix}")


def _flush(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` only once it is whole and on disk."""
    target = Path(path).absolute()
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = _scratch(target)
    try:
        yield scratch
        _flush(scratch)
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


def check_free(path: PathLike, overwrite: bool) -> None:
    if Path(path).is_dir():
        raise InputError(f"{path} is a folder; name a file")
    if Path(path).exists() and not overwrite:
        raise InputError(f"{path} already exists; use --overwrite to replace it")


def check_model_destination(path: PathLike, overwrite: bool) -> None:
    """A slip of the hand must not put a model in the place of a case or a movie."""
    if Path(path).is_file():
        with Path(path).open("rb") as file:
            if (start := file.read(10)) and start[8:] != b'{"':
                raise InputError(f"{path} is not a model, so it will not be replaced by one")
    check_free(path, overwrite)


def check_destination(
    folder: PathLike, names: Sequence[str], overwrite: bool, inputs: Iterable[PathLike] = ()
) -> None:
    """Whether files of these names may be written there."""
    folder = Path(folder).resolve()
    if folder.is_file():
        raise InputError(f"{folder} is a file; name a folder")
    if {folder, *(folder / name for name in names)} & {Path(path).resolve() for path in inputs}:
        raise InputError(f"{folder}: results there would mix with or replace the input")
    for table, job in _JOBS.items():
        if "summary.json" in names and table not in names and (folder / table).exists():
            raise InputError(f"{folder} holds the results of {job}; choose another folder")
    for name in names:
        check_free(folder / name, overwrite)


@contextmanager
def filling(folder: PathLike, names: Sequence[str], overwrite: bool) -> Iterator[Path]:
    """Yield a scratch folder. Once it is full its files move in, and older `names` are removed."""
    folder = Path(folder).absolute()
    check_destination(folder, names, overwrite)
    scratch = _scratch(folder / "results" if folder.exists() else folder)
    scratch.mkdir(parents=True)
    try:
        yield scratch
        written = sorted(path.name for path in scratch.iterdir())
        for name in written:
            check_free(folder / name, overwrite)
            _flush(scratch / name)
        if not folder.exists():
            scratch.rename(folder)
            return
        for name in written:
            (scratch / name).replace(folder / name)
        for name in set(names) - set(written):
            (folder / name).unlink(missing_ok=True)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
