"""Open any picture, movie or folder as `Frames`."""

import os
import re
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from napari_droptrack.io.files import files_in, reading
from napari_droptrack.io.pictures.frames import Frames, array_frames
from napari_droptrack.io.pictures.readers import SUFFIXES, reader_for
from napari_droptrack.io.writing import PathLike
from napari_droptrack.results.settings import AnalysisSettings, AxisChoice
from napari_droptrack.support.errors import InputError


def opened(source: Any, settings: AnalysisSettings) -> AbstractContextManager[Frames]:
    """A path, an array, or frames that the caller opened, which stay open."""
    choice = settings.axis_choice
    if isinstance(source, Frames):
        return nullcontext(source)
    if isinstance(source, str | os.PathLike):
        return open_frames(source, choice, settings.folder_as)
    try:
        array = source if hasattr(source, "dtype") else np.asarray(source)
    except ValueError:
        raise InputError("the pictures of a stack must all have one size") from None
    return array_frames(array, choice)


def open_frames(
    path: PathLike, choice: AxisChoice = AxisChoice(), folder_as: str = "auto"
) -> Frames:
    path = Path(path)
    with reading(path, "a picture or movie"):
        if path.is_dir():
            frames = _open_folder(path, choice, folder_as)
        elif reader := reader_for(path):
            frames = reader.open(path, choice)
        else:
            raise InputError(f"is not of a known type; these are: {' '.join(SUFFIXES)}")
    frames.path = path.resolve()
    if path.is_dir() or _holds(path) == "stack":
        frames.opened_with = (choice, folder_as)
    return frames


def _holds(path: Path) -> str | None:
    return reader.holds if (reader := reader_for(path)) else None


def _picture_size(path: Path, choice: AxisChoice) -> tuple[int, ...] | None:
    """None for a file that holds a movie of its own."""
    if _holds(path) == "movie":
        return None
    with open_frames(path, choice) as frames:
        if len(frames) > 1:
            return None
        return frames.sizes[0] if frames.sizes else frames.read(0).shape[:2]


def _open_folder(folder: Path, choice: AxisChoice, folder_as: str) -> Frames:
    candidates = files_in(folder, SUFFIXES)
    sizes = {path: size for path in candidates if (size := _picture_size(path, choice))}
    if not sizes:
        raise InputError("holds no single pictures")
    paths = list(sizes)
    one_size = len(set(sizes.values())) == 1
    if folder_as == "movie" and not one_size:
        raise InputError("cannot be one movie, because its pictures differ in size")
    is_movie = folder_as == "movie" or (folder_as == "auto" and one_size and _consecutive(paths))

    def read(index: int) -> np.ndarray:
        with open_frames(paths[index], choice) as frames:
            return frames.read(0)

    def calibration_of(path: Path) -> object:
        with open_frames(path, choice) as frames:
            return replace(frames.calibration, fps=None)

    notes = [f"read as {'one movie' if is_movie else 'separate stills'}"]
    if others := [path.name for path in candidates if path not in sizes]:
        notes.append(f"movies in the folder were left out: {', '.join(others)}")
    stills = () if is_movie else [path.name for path in paths]
    result = Frames(
        folder.resolve().name, len(paths), read, stills=stills, sizes=[*sizes.values()], notes=notes
    )
    if all(_holds(path) == "stack" for path in paths):
        if (
            len({calibration_of(path) for path in ([paths[0], paths[-1]] if is_movie else paths)})
            > 1
        ):
            notes.append("the pictures differ in pixel size, so none is used; give them one by one")
        else:
            with open_frames(paths[0], choice) as first:
                result.calibration = first.calibration
    return result


def _consecutive(paths: list[Path]) -> bool:
    """Whether the names differ in one number only, which rises by one each time."""
    parts = [re.split(r"(\d+)", path.name) for path in paths]
    if len({tuple(own[::2]) for own in parts}) > 1:
        return False
    varying = [column for column in zip(*parts, strict=True) if len(set(column)) > 1]
    return len(varying) == 1 and bool((np.diff([int(number) for number in varying[0]]) == 1).all())


def expand(path: PathLike, choice: AxisChoice) -> list[Path]:
    """A folder that holds only movies stands for each of them."""
    path = Path(path)
    files = files_in(path, SUFFIXES) if path.is_dir() else []

    def is_picture(file: Path) -> bool:
        try:
            return bool(_picture_size(file, choice))
        except InputError:  # reported when its turn comes
            return _holds(file) == "still"

    return files if files and not any(map(is_picture, files)) else [path]
