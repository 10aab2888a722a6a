"""What all readers and writers share: clear errors, file names, CSV and JSON."""

import errno
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from napari_droptrack.io.writing import PathLike, replacing
from napari_droptrack.support.errors import InputError, UnclearAxes
from napari_droptrack.support.options import Options

_OUT_OF_RESOURCES = (
    *(errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS),
    *(errno.EMFILE, errno.ENFILE, errno.ENOMEM),
)
_NO_ACCESS = (errno.EACCES, errno.EPERM, errno.EIO, errno.ESTALE)
_FORMULA_STARTS = tuple("=+-@\t\r")


@contextmanager
def reading(path: PathLike, what: str) -> Iterator[None]:
    """Turn any failure to read a file into an InputError that names the file and the cause.

    Libraries fail on damaged files in too many ways to list. Only a lack of disk space or of
    other resources stays an OSError, since it is no fault of the file's.
    """
    try:
        if not Path(path).exists():
            raise InputError(f"{path}: no such file or folder")
        yield
    except InputError as error:
        kind = UnclearAxes if isinstance(error, UnclearAxes) else InputError
        raise kind(str(error) if Path(path).name in str(error) else f"{path}: {error}") from None
    except MemoryError:
        raise InputError(f"{path}: there is not enough memory to read it") from None
    except Exception as error:
        # FFmpeg's errors borrow the system's codes, such as EPERM for a damaged frame.
        if isinstance(error, OSError) and type(error).__module__ == "builtins":
            _raise_if_the_machine_failed(error, path)
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0] or "it is damaged"
        raise InputError(f"{path}: cannot be read as {what}: {cause}") from error


def _raise_if_the_machine_failed(error: OSError, path: PathLike) -> None:
    """Raise if the error comes from the disk, memory or permissions, and not from the contents."""
    if "No usable temporary directory" in str(error):
        raise OSError(error.errno, error.strerror, "the temporary folder") from None
    if error.errno in _OUT_OF_RESOURCES:
        raise OSError(error.errno, error.strerror, error.filename or str(path)) from None
    if error.errno in _NO_ACCESS:
        raise InputError(f"{error.filename or path}: {error.strerror}") from error


def natural_order(path: Path) -> list[Any]:
    """A sort key that puts frame_2 before frame_10."""
    parts = re.split(r"(\d+)", path.stem.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def files_in(folder: Path, suffixes: Iterable[str]) -> list[Path]:
    """The files with these suffixes in natural order, without hidden ones and Office's locks."""
    wanted = set(suffixes)
    visible = (path for path in folder.iterdir() if not path.name.startswith((".", "~$")))
    files = [path for path in visible if path.suffix.lower() in wanted and path.is_file()]
    return sorted(files, key=natural_order)


def beside(path: Path, suffixes: Iterable[str]) -> Path | None:
    """Find a file with this path's stem and the first possible suffix, in lower or upper case."""
    for suffix in suffixes:
        for sibling in (path.with_suffix(suffix), path.with_suffix(suffix.upper())):
            if sibling.is_file():
                return sibling
    return None


def read_bytes(path: Path, start: int, count: int) -> bytes:
    """Read part of a file. It keeps no file open, so any thread may call it."""
    with path.open("rb") as file:
        file.seek(start)
        return file.read(count)


def safe_name(text: str) -> str:
    """Turn text into a file name, with no separator or ".." that could lead out of its folder."""
    return re.sub(r"[^\w.+-]+", "_", text).strip(".")[:100] or "_"


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write a table without its index, and escape text that a spreadsheet takes for a formula."""
    text = table.select_dtypes(include=["object", "string"])
    table = table.assign(**{name: column.map(_escape_formula) for name, column in text.items()})
    table = table.rename(columns=_escape_formula)
    table.to_csv(path, index=False, float_format="%.9g", errors="replace")


def _escape_formula(cell: Any) -> Any:
    """The cell, with an apostrophe in front if a spreadsheet would take it for a formula."""
    is_formula = isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_STARTS)
    return f"'{cell}" if is_formula else cell


def jsonable(value: Any) -> Any:
    """The value in JSON's types, with null for what is not a finite number."""
    if isinstance(value, dict):
        return {str(key): jsonable(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return jsonable(value.tolist())
    if isinstance(value, list | tuple):
        return [jsonable(item) for item in value]
    return None if isinstance(value, float) and not np.isfinite(value) else value


def write_json(record: dict[str, Any], path: Path) -> None:
    path.write_text(
        json.dumps(jsonable(record), indent=2, ensure_ascii=False) + "\n",
        encoding="utf-8",
        errors="backslashreplace",
    )


def read_json(path: PathLike) -> dict[str, Any]:
    with reading(path, "JSON"):
        return dict(json.loads(Path(path).read_bytes()))


def read_settings(path: PathLike, kind: type[Options]) -> dict[str, Any]:
    """Return the settings in a JSON file, after checking that `kind` accepts them."""
    with reading(path, "settings"):
        saved = read_json(path)
        kind().changed(**saved)
        return saved


def write_settings(settings: Options, path: PathLike) -> None:
    with replacing(path) as scratch:
        write_json(asdict(settings), scratch)


def check_version(header: dict[str, Any], kind: str, newest: int) -> None:
    """Raise InputError unless a file's header is of this kind, and of a format that we can read."""
    if "kind" not in header:
        raise InputError(f"is not a {kind}")
    if header["kind"] != kind:
        raise InputError(f"is not a {kind} but a {header['kind']}")
    if header["format"] > newest:
        raise InputError(
            f"has format {header['format']}, from a newer napari-droptrack; this one reads up to "
            f"{newest}, so upgrade it"
        )
