"""Open a field from an array, a file, a folder of files or a solver's case."""

import os
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from napari_droptrack.io.fields import openfoam, stacks, vtk_files
from napari_droptrack.io.fields.openfoam import is_case
from napari_droptrack.io.fields.series import Series
from napari_droptrack.io.files import files_in, read_json, reading
from napari_droptrack.io.microscopes.opening import OPENERS
from napari_droptrack.io.pictures.readers import TIFFS
from napari_droptrack.support.errors import InputError
from napari_droptrack.volumes.fields import Field
from napari_droptrack.volumes.settings import VolumeSettings

READERS: dict[str, Callable[[Path, VolumeSettings], Series]] = {
    ".npy": stacks.open_npy,
    **dict.fromkeys(TIFFS, stacks.open_tiff),
    **dict.fromkeys(OPENERS, stacks.open_microscope),
    **dict.fromkeys(vtk_files.SUFFIXES, vtk_files.open_vtk),
    ".foam": openfoam.open_case,
}
SERIES_SUFFIX = ".series"  # ParaView's JSON list of files and their times.
_EXPECTED_CONTENT = "a field"
_NUMBER = re.compile(r"\d+(?:\.\d+)?(?:e[-+]\d+)?")
_LISTED_FILE = re.compile(r'(?:file=|"name" *: *)"([^"]*)"')  # In a .pvd or a .series.


def open_series(source: Any, settings: VolumeSettings) -> Series:
    """Open a path or an array, or apply the settings to a series that is already open.

    No file is held open between reads.
    """
    if isinstance(source, Series):
        return source.with_settings(settings)
    if not isinstance(source, str | os.PathLike):
        array = source if hasattr(source, "dtype") else np.asarray(source)
        return Series.of("array", array, settings.geometry).with_settings(settings)
    path = Path(source).absolute()
    with reading(source, _EXPECTED_CONTENT):
        series = _open(path, settings).with_settings(settings)

    def read(step: int) -> Field:
        with reading(source, _EXPECTED_CONTENT):
            return series.read(step)

    return replace(series, read=read)


def field_names(path: Path, settings: VolumeSettings) -> list[str]:
    """Name the fields or channels that `settings.field` may choose from."""
    with reading(path, _EXPECTED_CONTENT):
        if path.suffix.lower() == ".foam" or is_case(path):
            return openfoam.field_names(path)
        if path.is_dir():
            return field_names(_fields_in(path)[0], settings)
        if path.suffix == SERIES_SUFFIX:
            return field_names(path.parent / read_json(path)["files"][0]["name"], settings)
        if path.suffix.lower() in vtk_files.SUFFIXES:
            return vtk_files.field_names(path)
        return [] if path.suffix.lower() == ".npy" else stacks.channel_names(path, settings)


def holds_a_run(path: Path) -> bool:
    """Tell whether a path is a solver's fields: a case, a collection or a folder of VTK files."""
    if not path.is_dir():
        return path.suffix.lower() in (".foam", ".pvd", SERIES_SUFFIX)
    return is_case(path) or bool(files_in(path, [*vtk_files.SUFFIXES, SERIES_SUFFIX]))


def _open(path: Path, settings: VolumeSettings) -> Series:
    if is_case(path):
        return openfoam.open_case(path, settings)
    if path.is_dir():
        return _open_folder(path, settings)
    if path.suffix == SERIES_SUFFIX:
        entries = read_json(path)["files"]
        paths = [path.parent / entry["name"] for entry in entries]
        if paths and not paths[0].exists():
            raise InputError(f"{path} lists the file {paths[0].name}, which is missing")
        times = np.array([entry["time"] for entry in entries], float)
        return _open_files(path.name.split(".")[0], paths, times, settings)
    reader = READERS.get(path.suffix.lower())
    if reader is None:
        raise InputError(f"is not of a known type; these are: {' '.join(READERS)}")
    return reader(path, settings)


def _fields_in(folder: Path) -> list[Path]:
    """Return a folder's fields, without the files that others of them list as their parts."""
    for suffixes in ([".pvd", SERIES_SUFFIX], vtk_files.COMPOSITE_SUFFIXES, READERS):
        if paths := files_in(folder, suffixes):
            return paths
    raise InputError(f"holds no fields; their types are: {' '.join(READERS)}")


def _open_folder(folder: Path, settings: VolumeSettings) -> Series:
    """Open a folder that holds a collection file, or a file for each time."""
    paths = _fields_in(folder)
    if len(paths) == 1:
        return replace(_open(paths[0], settings), name=folder.resolve().name)
    series = _open_files(folder.resolve().name, paths, _times_in_names(paths), settings)
    if settings.time_step:
        return series
    return replace(series, notes=(*series.notes, "times are the numbers in the files' names"))


def _times_in_names(paths: list[Path]) -> np.ndarray:
    """Return the one number in which the files' names differ."""
    patterns = {(*_NUMBER.split(path.stem), path.suffix) for path in paths}
    numbers = zip(*(_NUMBER.findall(path.stem) for path in paths), strict=False)
    varying = [column for column in numbers if len(set(column)) > 1]
    if len(patterns) > 1 or len(varying) != 1:
        raise InputError("its files are no one series, whose names differ only in the time")
    return np.array(varying[0], float)


def _open_files(
    name: str, paths: list[Path], times: np.ndarray, settings: VolumeSettings
) -> Series:
    """Open files that hold one time each as a series, in order of time."""
    paths = [paths[row] for row in times.argsort()]

    def open_step(step: int) -> Series:
        with reading(paths[step], _EXPECTED_CONTENT):
            series = _open(paths[step], settings)
            if len(series.times) > 1:
                raise InputError("holds several times, so give the folder's files one by one")
            return series

    def read(step: int) -> Field:
        with reading(paths[step], _EXPECTED_CONTENT):
            return open_step(step).read(0)

    first = open_step(0)
    written = [path.stat().st_mtime_ns if path.exists() else 0 for path in paths]
    return Series(
        name, read, np.sort(times), first.length_unit, None, first.notes, written, paths[-1:]
    )


def files_of(path: Path) -> list[Path]:
    """Return every file that the series at this path may be read from."""
    if path.suffix.lower() in (".pvd", SERIES_SUFFIX):
        listed = _LISTED_FILE.findall(path.read_text(errors="replace")) if path.is_file() else []
        return [path, *(path.parent / name for name in listed)]
    case = path.parent if path.suffix.lower() == ".foam" else path
    if is_case(case):
        patterns = ("[0-9]*", "constant", "processor*")
        folders = [folder for pattern in patterns for folder in case.glob(pattern)]
        return sorted(file for folder in folders for file in folder.rglob("*"))
    return files_in(path, [*READERS, SERIES_SUFFIX]) if path.is_dir() else [path]
