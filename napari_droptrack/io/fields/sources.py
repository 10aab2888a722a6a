"""Open any field, series or folder of them."""

import os
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from napari_droptrack.io.fields import solvers, stacks
from napari_droptrack.io.fields.series import Series
from napari_droptrack.io.files import files_in, read_json, reading
from napari_droptrack.support.errors import InputError
from napari_droptrack.volumes.fields import Field
from napari_droptrack.volumes.settings import VolumeSettings

READERS: dict[str, Callable[[Path, VolumeSettings], Series]] = {
    ".npy": stacks.open_npy,
    **dict.fromkeys((".tif", ".tiff"), stacks.open_tiff),
    **dict.fromkeys(
        (".vti", ".vtr", ".vts", ".vtu", ".pvtu", ".vtk", ".vtm", ".pvd", ".foam"),
        solvers.open_solver_output,
    ),
}
LISTING = ".series"  # ParaView's, of files and their times
_WHAT = "a 3-D field"


def open_series(source: Any, settings: VolumeSettings) -> Series:
    """A path, an array, or a series that is open. It holds no file open between reads."""
    if isinstance(source, Series):
        return source.as_set(settings)
    if not isinstance(source, str | os.PathLike):
        array = source if hasattr(source, "dtype") else np.asarray(source)
        return Series.of("array", array).as_set(settings)
    path = Path(source).absolute()
    with reading(source, _WHAT):
        series = _open(path, settings).as_set(settings)

    def read(step: int) -> Field:
        with reading(source, _WHAT):
            return series.read(step)

    return replace(series, read=read)


def is_case(path: Path) -> bool:
    return (path / "system" / "controlDict").exists() or any(path.glob("*.foam"))


def _open(path: Path, settings: VolumeSettings) -> Series:
    if path.is_dir():
        return (
            solvers.open_solver_output(path, settings)
            if is_case(path)
            else _of_folder(path, settings)
        )
    if path.suffix == LISTING:
        entries = read_json(path)["files"]
        paths = [path.parent / entry["name"] for entry in entries]
        return _of_files(
            path.name.split(".")[0],
            paths,
            np.array([own["time"] for own in entries], float),
            settings,
        )
    if (reader := READERS.get(path.suffix.lower())) is None:
        raise InputError(f"is not of a known type; these are: {' '.join(READERS)}")
    return reader(path, settings)


def _of_folder(folder: Path, settings: VolumeSettings) -> Series:
    """A file for each time. The number in which their names differ is that time."""
    paths = (
        files_in(folder, [".pvd", LISTING])
        or files_in(folder, [".pvtu"])
        or files_in(folder, READERS)
    )
    if not paths:
        raise InputError(f"holds no fields; their types are: {' '.join(READERS)}")
    if len(paths) == 1:
        return replace(_open(paths[0], settings), name=folder.resolve().name)
    parts = [re.split(r"(\d+(?:\.\d+)?(?:e[-+]\d+)?)", path.stem) + [path.suffix] for path in paths]  # noqa: RUF005
    varying = [own for own in zip(*parts, strict=False) if len(set(own)) > 1]
    if len({tuple(own[:-1:2] + own[-1:]) for own in parts}) > 1 or len(varying) != 1:
        raise InputError("its files are no one series, whose names differ only in the time")
    series = _of_files(folder.resolve().name, paths, np.array(varying[0], float), settings)
    notes = ["times are the numbers in the files' names"] * (not settings.time_step)
    return replace(series, notes=(*series.notes, *notes))


def _of_files(name: str, paths: list[Path], times: np.ndarray, settings: VolumeSettings) -> Series:
    paths = [paths[row] for row in times.argsort()]

    def opened(step: int) -> Series:
        with reading(paths[step], _WHAT):
            if len((own := _open(paths[step], settings)).times) > 1:
                raise InputError("holds several times, so give the folder's files one by one")
            return own

    def read(step: int) -> Field:
        with reading(paths[step], _WHAT):
            return opened(step).read(0)

    first = opened(0)
    return Series(name, read, np.sort(times), first.length_unit, None, first.notes)


def files_of(path: Path) -> list[Path]:
    """All that a series may be read from."""
    if path.suffix.lower() in (".pvd", LISTING):
        listed = (
            re.findall(r'(?:file=|"name" *: *)"([^"]*)"', path.read_text(errors="replace"))
            if path.is_file()
            else []
        )
        return [path, *(path.parent / name for name in listed)]
    case = path.parent if path.suffix.lower() == ".foam" else path
    if case.is_dir() and is_case(case):
        folders = (
            own for pattern in ("[0-9]*", "constant", "processor*") for own in case.glob(pattern)
        )
        return sorted(file for own in folders for file in own.rglob("*"))
    return files_in(path, [*READERS, LISTING]) if path.is_dir() else [path]
