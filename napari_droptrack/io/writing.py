"""Atomic writes, and the checks that keep them from replacing what they should not."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from napari_droptrack.io import scratch
from napari_droptrack.support.errors import AlreadyThere, InputError

PathLike = str | os.PathLike[str]
# By the table that tells them apart, since all write summary.json.
_JOBS = {"droplets.csv": "an analysis", "forecast.csv": "a forecast", "drops.csv": "fields"}
_LOCKED = "if another program such as Excel has it open, close it there"


def _flush(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())


@contextmanager
def _naming(target: Path, staged: Path) -> Iterator[None]:
    """A failure names the user's file, and not the scratch that stood in for it."""
    try:
        yield
    except OSError as error:
        failed = Path(os.fsdecode(error.filename2 or error.filename or staged))
        if failed.is_relative_to(staged):
            failed = target / failed.name if staged.is_dir() and failed.is_file() else target
        cause = error.strerror or str(error)
        if isinstance(error, PermissionError) and failed.is_file() and _LOCKED not in cause:
            cause = f"{cause}; {_LOCKED}"
        raise type(error)(error.errno, cause, str(failed)) from None


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` only once it is whole and on disk."""
    target = Path(path).absolute()
    target.parent.mkdir(parents=True, exist_ok=True)
    staged = scratch.within(target.parent, target.suffix)
    try:
        with _naming(target, staged):
            yield staged
            _flush(staged)
            staged.replace(target)
    finally:
        with suppress(OSError):
            staged.unlink()


def check_writable(folder: PathLike) -> None:
    """By trying, since neither root nor a network share goes by the permissions."""
    place = Path(folder).absolute()
    nearest = next(own for own in (place, *place.parents) if os.path.exists(own))  # noqa: PTH110
    if nearest.is_file():
        raise InputError(f"{nearest} is a file; name a folder")
    try:
        probe = scratch.within(nearest)
        probe.mkdir()
        probe.rmdir()
    except OSError as error:
        raise InputError(f"{folder}: cannot write there: {error.strerror}") from None


def check_free(path: PathLike, overwrite: bool) -> None:
    if Path(path).is_dir():
        raise InputError(f"{path} is a folder; name a file")
    if Path(path).exists() and not overwrite:
        raise AlreadyThere(f"{path} already exists")
    if os.access(path, os.W_OK):
        try:
            Path(path).open("rb+").close()
        except PermissionError:
            raise InputError(f"{path} is locked; {_LOCKED}") from None


def check_model_destination(path: PathLike, overwrite: bool) -> None:
    """A slip of the hand must not put a model in the place of a case or a movie."""
    if Path(path).is_file():
        with Path(path).open("rb") as file:
            if (start := file.read(10)) and start[8:] != b'{"':
                raise InputError(f"{path} is not a model, so it will not be replaced by one")
    check_free(path, overwrite)
    check_writable(Path(path).parent)


def check_destination(
    folder: PathLike, names: Sequence[str], overwrite: bool, inputs: Iterable[PathLike] = ()
) -> None:
    """Whether files of these names may be written there."""
    folder = Path(folder).resolve()
    check_writable(folder)
    if {folder, *(folder / name for name in names)} & {Path(path).resolve() for path in inputs}:
        raise InputError(f"{folder}: results there would mix with or replace the input")
    for table, job in _JOBS.items():
        if "summary.json" in names and table not in names and (folder / table).exists():
            raise InputError(f"{folder} holds the results of {job}; choose another folder")
    for name in names:
        check_free(folder / name, overwrite)


@contextmanager
def filling(folder: PathLike, names: Sequence[str], overwrite: bool) -> Iterator[Path]:
    """Yield a scratch folder. Its files take the place of older `names`: all of them, or none."""
    folder = Path(folder).absolute()
    check_destination(folder, names, overwrite)
    folder.parent.mkdir(parents=True, exist_ok=True)
    staged = scratch.within(folder if folder.exists() else folder.parent)
    new = staged / "new"
    try:
        with _naming(folder, staged):
            new.mkdir(parents=True)
            yield new
            for file in new.iterdir():
                check_free(folder / file.name, overwrite)
                _flush(file)
            if folder.exists():
                scratch.swap(staged, folder, names)
            else:
                new.rename(folder)
    finally:
        scratch.discard(staged)
