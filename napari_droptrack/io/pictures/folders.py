"""A folder of pictures, as one movie or as separate stills."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from napari_droptrack.io.files import files_in
from napari_droptrack.io.pictures import recordings, timing
from napari_droptrack.io.pictures.frames import STORED_VALUES, Frames
from napari_droptrack.io.pictures.readers import SUFFIXES, reader_for
from napari_droptrack.outlines.calibration import Calibration
from napari_droptrack.support.errors import InputError

Open = Callable[[Path], Frames]


class Picture(NamedTuple):
    size: tuple[int, ...]
    calibration: Calibration
    notes: list[str]
    versions: tuple[str, ...]


def recordings_in(folder: Path) -> list[Path]:
    return recordings.distinct(files_in(folder, SUFFIXES))


def single_picture(path: Path, open_file: Open) -> Picture | None:
    """None for a file that holds a movie of its own."""
    if (reader := reader_for(path)) is None or reader.holds == "movie":
        return None
    with open_file(path) as frames:
        # Format 1 has an animated PNG among the stills.
        if len(frames) > 1 and not (frames.as_stored and reader.holds == "still"):
            return None
        size = frames.sizes[0] if frames.sizes else frames.read(0).shape[:2]
        return Picture(size, frames.calibration, frames.notes, tuple(frames.versions))


def open_folder(folder: Path, open_file: Open, folder_as: str, only: Sequence[str] = ()) -> Frames:
    """With `only`, those of its files, as stills."""
    candidates = [path for path in recordings_in(folder) if not recordings.is_bare_header(path)]
    if only:
        candidates, folder_as = [folder / name for name in only], "stills"
    pictures = {path: own for path in candidates if (own := single_picture(path, open_file))}
    if not pictures:
        if len(candidates) == 1:
            return replace(open_file(candidates[0]), name=folder.resolve().name)
        raise InputError("holds no single pictures")
    paths = list(pictures)
    sizes = [own.size for own in pictures.values()]
    one_size = len(set(sizes)) == 1
    if folder_as == "movie" and not one_size:
        raise InputError("cannot be one movie, because its pictures differ in size")
    numbers = _numbers(paths)
    consecutive = len(numbers) > 1 and (np.diff(numbers) == 1).all()
    is_movie = folder_as == "movie" or (folder_as == "auto" and one_size and consecutive)

    def read(index: int, version: str | None = None) -> np.ndarray:
        with open_file(paths[index]) as frames:
            return frames.version(version, 0)

    notes = [f"read as {'one movie' if is_movie else 'separate stills'}"]
    if others := [path.name for path in candidates if path not in pictures]:
        notes.append(f"movies in the folder were left out: {', '.join(others)}")
    notes += dict.fromkeys(note for own in pictures.values() for note in own.notes)
    calibration = pictures[paths[0]].calibration
    if len({replace(own.calibration, fps=None) for own in pictures.values()}) > 1:
        notes.append("the pictures differ in pixel size, so none is used; give them one by one")
        calibration = Calibration()
    frames = Frames(folder.resolve().name, len(paths), read, calibration, sizes=sizes, notes=notes)
    each = [own.versions for own in pictures.values()]
    shared = [name for name in each[0] if all(name in own for own in each)]
    names = dict.fromkeys(shared + [STORED_VALUES] * any(STORED_VALUES in own for own in each))
    frames.versions = {name: partial(read, version=name) for name in names}
    if not is_movie:
        return replace(frames, stills=[path.name for path in paths])
    if len(numbers) > 1 and not _are_clock_times(numbers):  # a skipped one is a missing frame
        return replace(frames, ticks=timing.from_stamps(numbers - numbers[0], 1).ticks)
    return frames


def _are_clock_times(numbers: np.ndarray) -> bool:
    """They leap only where seconds, minutes or days start over, as from 120059 to 120100."""
    steps = np.diff(numbers)
    leaps = steps > 10 + np.median(steps)
    return bool(leaps.any() and (numbers[1:][leaps] % 100 <= np.median(steps)).all())


def _numbers(paths: list[Path]) -> np.ndarray:
    """The one number in which the names differ, if that is all."""
    parts = [re.split(r"(\d+)", path.name) for path in paths]
    if len({tuple(own[::2]) for own in parts}) > 1:
        return np.empty(0)
    varying = [column for column in zip(*parts, strict=True) if len(set(column)) > 1]
    if len(varying) != 1:
        return np.empty(0)
    return np.array([int(number[-15:]) for number in varying[0]], float)
