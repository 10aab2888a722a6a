"""What all readers and writers share: clear errors, JSON, and text that stays text."""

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


@contextmanager
def reading(path: PathLike, what: str) -> Iterator[None]:
    """Libraries fail on damaged files in too many ways to list; name the file whichever it is."""
    if not Path(path).exists():
        raise InputError(f"{path}: no such file or folder")
    try:
        yield
    except InputError as error:
        kind = UnclearAxes if isinstance(error, UnclearAxes) else InputError
        raise kind(str(error) if Path(path).name in str(error) else f"{path}: {error}") from None
    except MemoryError:
        raise InputError(f"{path}: there is not enough memory to read it") from None
    except Exception as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0] or "it is damaged"
        raise InputError(f"{path}: cannot be read as {what}: {cause}") from error


def natural_order(path: Path) -> list[Any]:
    """frame_2 before frame_10."""
    parts = re.split(r"(\d+)", path.stem.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def files_in(folder: Path, suffixes: Iterable[str]) -> list[Path]:
    """Leaves out hidden files and office lock files."""
    visible = (path for path in folder.iterdir() if not path.name.startswith((".", "~$")))
    wanted = set(suffixes)
    return sorted(
        (p for p in visible if p.suffix.lower() in wanted and p.is_file()), key=natural_order
    )


def beside(path: Path, suffixes: Iterable[str]) -> Path | None:
    """The first file of this name with one of these suffixes, in small letters or capitals."""
    cased = (own for suffix in suffixes for own in (suffix, suffix.upper()))
    return next(filter(Path.is_file, map(path.with_suffix, cased)), None)


def read_bytes(path: Path, start: int, count: int) -> bytes:
    """Holds no file open, so any thread may call it."""
    with path.open("rb") as file:
        file.seek(start)
        return file.read(count)


def safe_name(text: str) -> str:
    """A file name that cannot leave its folder."""
    return re.sub(r"[^\w.+-]+", "_", text).strip(".")[:100] or "_"


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """A leading apostrophe keeps a spreadsheet from running a name as a formula."""

    def inert(cell: Any) -> Any:
        is_formula = isinstance(cell, str) and cell.lstrip(" ").startswith(tuple("=+-@\t\r"))
        return f"'{cell}" if is_formula else cell

    text = table.select_dtypes(include=["object", "string"])
    table = table.assign(**{name: column.map(inert) for name, column in text.items()})
    table.rename(columns=inert).to_csv(path, index=False, float_format="%.9g", errors="replace")


def plain(value: Any) -> Any:
    """The value in JSON's types, with null for what is not a finite number."""
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and not np.isfinite(value) else value


def write_json(record: dict[str, Any], path: Path) -> None:
    path.write_text(
        json.dumps(plain(record), indent=2, ensure_ascii=False) + "\n",
        encoding="utf-8",
        errors="backslashreplace",
    )


def read_json(path: PathLike) -> dict[str, Any]:
    with reading(path, "JSON"):
        return dict(json.loads(Path(path).read_bytes()))


def read_settings(path: PathLike, kind: type[Options]) -> dict[str, Any]:
    """The settings that a file names, once they have been checked."""
    with reading(path, "settings"):
        kind().changed(**(saved := read_json(path)))
        return saved


def write_settings(settings: Options, path: PathLike) -> None:
    with replacing(path) as scratch:
        write_json(asdict(settings), scratch)


def check_version(header: dict[str, Any], kind: str, newest: int) -> None:
    if header.get("kind") != kind:
        raise InputError(
            f"is not a {kind}" + (f" but a {header['kind']}" if "kind" in header else "")
        )
    if header["format"] > newest:
        raise InputError(
            f"has format {header['format']}, from a newer napari-droptrack; this one reads up to "
            f"{newest}, so upgrade it"
        )
