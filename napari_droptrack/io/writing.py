"""Atomic writes, and the checks that keep them from replacing what they should not."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from napari_droptrack.io import scratch
from napari_droptrack.support.errors import AlreadyThere, InputError

PathLike = str | os.PathLike[str]
# Every job writes summary.json, so its main table is what tells whose results a folder holds.
_JOB_OF_TABLE = {"droplets.csv": "an analysis", "forecast.csv": "a forecast", "drops.csv": "fields"}
_ADVICE_IF_LOCKED = "if another program such as Excel has it open, close it there"


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` only once it is whole and on disk."""
    target = Path(path).absolute()
    target.parent.mkdir(parents=True, exist_ok=True)
    staging = scratch.new_path(target.parent, target.suffix)
    try:
        with _naming_target_in_errors(target, staging):
            yield staging
            _flush(staging)
            staging.replace(target)
    finally:
        scratch.discard(staging)


@contextmanager
def filling(
    folder: PathLike, names: Sequence[str] | Callable[[], Sequence[str]], overwrite: bool
) -> Iterator[Path]:
    """Yield a scratch folder whose files then go into `folder`: all of them, or none.

    Writers of one folder take turns, so it ends up with the files of one of them.

    Args:
        folder: Where the files go. It is made if need be.
        names: The files of earlier results, which are replaced or removed. If they depend on what
            the folder holds, give a function, since another writer may change that meanwhile.
        overwrite: Whether to replace such files. If not, finding one is an error.
    """
    folder = Path(folder).absolute()
    list_names = names if callable(names) else lambda: names
    check_destination(folder, list_names(), overwrite)
    folder.parent.mkdir(parents=True, exist_ok=True)
    # A new folder appears by one rename. An existing one is locked while the files move in.
    staging = scratch.new_path(folder if folder.exists() else folder.parent)
    try:
        with _naming_target_in_errors(folder, staging):
            (staging / "new").mkdir(parents=True)
            yield staging / "new"
            written = list((staging / "new").iterdir())
            for file in written:
                _flush(file)
            if staging.parent != folder:
                if _try_rename_folder(staging / "new", folder):
                    return
                staging = staging.rename(folder / staging.name)
        with _naming_target_in_errors(folder, staging), scratch.locked(folder):
            replaced = list_names()
            _check_job(folder, replaced)
            if not overwrite and any((folder / name).exists() for name in replaced):
                raise AlreadyThere(f"{folder} holds results that another run wrote in the meantime")
            for file in written:
                check_free(folder / file.name, overwrite)
            scratch.move_into_place(staging, replaced)
    finally:
        scratch.discard(staging)


def _try_rename_folder(source: Path, folder: Path) -> bool:
    """Rename a folder in one step. Returns False if another writer has taken the name."""
    if folder.exists():
        return False
    try:
        source.rename(folder)
    except OSError:
        if folder.is_dir():
            return False
        raise
    return True


def _flush(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())


@contextmanager
def _naming_target_in_errors(target: Path, staging: Path) -> Iterator[None]:
    """Make an OSError name the user's file, and not the scratch path that stood in for it."""
    try:
        yield
    except OSError as error:
        failed = Path(os.fsdecode(error.filename2 or error.filename or staging))
        if failed.is_relative_to(staging):
            failed = target / failed.name if staging.is_dir() and failed.is_file() else target
        cause = error.strerror or str(error)
        may_be_locked = isinstance(error, PermissionError) and failed.is_file()
        if may_be_locked and _ADVICE_IF_LOCKED not in cause:
            cause = f"{cause}; {_ADVICE_IF_LOCKED}"
        raise type(error)(error.errno, cause, str(failed)) from None


def check_destination(
    folder: PathLike, names: Sequence[str], overwrite: bool, inputs: Iterable[PathLike] = ()
) -> None:
    """Raise InputError unless files of these names may be written into the folder."""
    folder = Path(folder).resolve()
    check_writable(folder)
    outputs = {folder, *(folder / name for name in names)}
    if outputs & {Path(path).resolve() for path in inputs}:
        raise InputError(f"{folder}: results there would mix with or replace the input")
    _check_job(folder, names)
    for name in names:
        check_free(folder / name, overwrite)


def _check_job(folder: Path, names: Sequence[str]) -> None:
    """Refuse to replace the summary of another kind of job, whose tables would stay behind."""
    for table, job in _JOB_OF_TABLE.items():
        if "summary.json" in names and table not in names and (folder / table).exists():
            raise InputError(f"{folder} holds the results of {job}; choose another folder")


def check_model_destination(path: PathLike, overwrite: bool) -> None:
    """Raise InputError unless a model may be written there. It may replace only another model."""
    if Path(path).is_file():
        with Path(path).open("rb") as file:
            start = file.read(10)
        if start and start[8:] != b'{"':  # safetensors has JSON after an 8-byte length
            raise InputError(f"{path} is not a model, so it will not be replaced by one")
    check_free(path, overwrite)
    check_writable(Path(path).parent)


def check_writable(folder: PathLike) -> None:
    """Raise InputError unless the folder, or the nearest one above it that exists, is writable.

    It tries a write, since permission bits mislead for root and on network shares.
    """
    absolute = Path(folder).absolute()
    nearest = next(filter(os.path.exists, (absolute, *absolute.parents)))
    if nearest.is_file():
        raise InputError(f"{nearest} is a file; name a folder")
    try:
        probe = scratch.new_path(nearest)
        probe.mkdir()
        probe.rmdir()
    except OSError as error:
        raise InputError(f"{folder}: cannot write there: {error.strerror}") from None


def check_free(path: PathLike, overwrite: bool) -> None:
    """Raise InputError if the path is a folder, a locked file, or a file that is to be kept."""
    if Path(path).is_dir():
        raise InputError(f"{path} is a folder; name a file")
    if Path(path).exists() and not overwrite:
        raise AlreadyThere(f"{path} already exists")
    if os.access(path, os.W_OK):
        try:
            Path(path).open("rb+").close()
        except PermissionError:
            raise InputError(f"{path} is locked; {_ADVICE_IF_LOCKED}") from None
        except FileNotFoundError:
            pass  # another writer has just removed it
