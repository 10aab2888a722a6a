"""A folder of pictures, as one movie or as separate stills."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from napari_droptrack.io.files import files_in
from napari_droptrack.io.pictures import channel_files, recordings, scenes, timing
from napari_droptrack.io.pictures.channel_files import Group, OpenFile
from napari_droptrack.io.pictures.frames import STORED_VALUES, Frames
from napari_droptrack.io.pictures.readers import SUFFIXES, reader_for
from napari_droptrack.outlines.calibration import Calibration
from napari_droptrack.support.errors import InputError


class PictureInfo(NamedTuple):
    """What is known of a file that holds one picture, without keeping it open."""

    size: tuple[int, ...]
    calibration: Calibration
    notes: list[str]
    versions: tuple[str, ...]  # the keys of `Frames.versions`, such as its channels
    colours: Mapping[str, str]


def recordings_in(folder: Path) -> list[Path]:
    """One file for each picture or movie in a folder."""
    return recordings.one_per_recording(files_in(folder, SUFFIXES))


def single_picture(path: Path, open_file: OpenFile) -> PictureInfo | None:
    """Describe the one picture in a file, or return None if the file holds a movie."""
    reader = reader_for(path)
    if reader is None or reader.holds == "movie":
        return None
    with open_file(path) as frames:
        # Projects of format 1, which are read `as_stored`, took an animated PNG for a still.
        if len(frames) > 1 and not (frames.as_stored and reader.holds == "still"):
            return None
        return describe_picture(frames)


def describe_picture(frames: Frames) -> PictureInfo:
    size = frames.sizes[0] if frames.sizes else frames.read(0).shape[:2]
    versions = tuple(frames.versions)
    return PictureInfo(size, frames.calibration, frames.notes, versions, frames.colours)


def open_folder(
    folder: Path, open_file: OpenFile, folder_as: str, only: Sequence[str], joins_files: bool
) -> Frames:
    """Open a folder's single pictures as one movie or as stills.

    Args:
        folder: The folder. If it holds just one movie and no picture, that movie is opened.
        open_file: Opens each of its files.
        folder_as: "movie", "stills", or "auto" for a movie if they are numbered consecutively
            and show one scene.
        only: The names of the files to open as stills, if not all are wanted.
        joins_files: Whether several files may be the channels of one picture.
    """
    name = folder.resolve().name
    candidates = [path for path in recordings_in(folder) if not recordings.is_bare_header(path)]
    groups = channel_files.find_groups(candidates, open_file) if joins_files else {}
    if only:
        candidates = [folder / file for file in only]
        folder_as = "stills"
    candidates = channel_files.one_per_group(candidates, groups)
    _check_same_channels(candidates, groups)

    def open_recording(path: Path) -> Frames:
        return (
            channel_files.open_group(groups[path], open_file) if path in groups else open_file(path)
        )

    described = {path: single_picture(path, open_recording) for path in candidates}
    paths = [path for path, info in described.items() if info]
    pictures = [info for info in described.values() if info]
    if not pictures:
        if len(candidates) == 1:
            return replace(open_recording(candidates[0]), name=name)
        raise InputError("holds no single pictures")
    frames = pooled(name, pictures, lambda index: open_recording(paths[index]))
    numbers = _frame_numbers(paths)
    is_movie, note = _decide_if_movie(folder, folder_as, frames, numbers)
    notes = [note]
    if movies := [path.name for path, info in described.items() if not info]:
        notes.append(f"movies in the folder were left out: {', '.join(movies)}")
    frames.notes[:0] = notes
    if not is_movie:
        return replace(frames, stills=[path.name for path in paths])
    if len(numbers) > 1 and not _are_clock_times(numbers):  # a skipped number is a missing frame
        times = timing.from_stamps(numbers - numbers[0], set_rate=1)
        return replace(frames, ticks=times.ticks)
    return frames


def _check_same_channels(paths: Sequence[Path], groups: Mapping[Path, Group]) -> None:
    """Pooling a picture that lacks a channel would lose that channel for all of them."""
    channels = {path: list(groups.get(path, ())) for path in paths}
    usual = max(channels.values(), key=len, default=[])
    for path, names in channels.items():
        if missing := [name for name in usual if name not in names]:
            raise InputError(
                f"its files are the channels {', '.join(usual)}, but {path.name} has no "
                f"{missing[-1]} beside it. Move it away, or set axes to pool all files as pictures"
            )


def pooled(name: str, pictures: Sequence[PictureInfo], open_one: Callable[[int], Frames]) -> Frames:
    """Frames of single pictures, with the channels and the pixel size that they share."""

    def read(index: int, version: str | None = None) -> np.ndarray:
        with open_one(index) as frames:
            return frames.version(version, 0)

    notes = list(dict.fromkeys(note for picture in pictures for note in picture.notes))
    calibration = pictures[0].calibration
    if len({replace(picture.calibration, fps=None) for picture in pictures}) > 1:
        notes.append("the pictures differ in pixel size, so none is used; give them one by one")
        calibration = Calibration()
    return Frames(
        name,
        len(pictures),
        read,
        calibration,
        sizes=[picture.size for picture in pictures],
        notes=notes,
        versions={
            version: partial(read, version=version) for version in _shared_versions(pictures)
        },
        colours=pictures[0].colours,
    )


def _decide_if_movie(
    folder: Path, folder_as: str, frames: Frames, numbers: np.ndarray
) -> tuple[bool, str]:
    """Whether the pictures are one movie, and a note that says so."""
    have_one_size = len(set(frames.sizes)) == 1
    if folder_as == "movie":
        if not have_one_size:
            raise InputError("cannot be one movie, because its pictures differ in size")
        return True, "read as one movie"
    are_consecutive = len(numbers) > 1 and bool((np.diff(numbers) == 1).all())
    if folder_as == "stills" or not (have_one_size and are_consecutive):
        return False, "read as separate stills"
    has_camera_header = recordings.header_of(folder) is not None
    if has_camera_header or scenes.show_one_scene(frames.read, len(frames)):
        return True, "read as one movie; if the pictures are separate, set folder_as to stills"
    return False, (
        "read as separate stills, since the numbered pictures show different scenes; "
        "if they are one movie, set folder_as to movie"
    )


def _shared_versions(pictures: Sequence[PictureInfo]) -> list[str]:
    """The channels that all pictures have, and `STORED_VALUES` if any of them has that."""
    per_picture = [picture.versions for picture in pictures]
    if len({frozenset(names) - {STORED_VALUES} for names in per_picture} - {frozenset()}) > 1:
        raise InputError("its pictures have different channels, so give them one by one")
    shared = [name for name in per_picture[0] if all(name in names for names in per_picture)]
    if STORED_VALUES not in shared and any(STORED_VALUES in names for names in per_picture):
        shared.append(STORED_VALUES)
    return shared


def _frame_numbers(paths: list[Path]) -> np.ndarray:
    """The number in each file's name, or none unless the names differ in one number alone."""
    # "run2_014.tif" is split into "run", "2", "_", "014" and ".tif": text and digits in turn.
    split_names = [re.split(r"(\d+)", path.name) for path in paths]
    texts = {tuple(parts[::2]) for parts in split_names}
    if len(texts) > 1:
        return np.empty(0)
    varying = [column for column in zip(*split_names, strict=True) if len(set(column)) > 1]
    if len(varying) != 1:
        return np.empty(0)
    return np.array([int(digits[-15:]) for digits in varying[0]], float)  # a float holds 15 digits


def _are_clock_times(numbers: np.ndarray) -> bool:
    """Whether the numbers are times as hhmmss, which jump at each minute, as 120059 to 120100."""
    steps = np.diff(numbers)
    usual_step = np.median(steps)
    after_leaps = numbers[1:][steps > usual_step + 10]
    return len(after_leaps) > 0 and bool((after_leaps % 100 <= usual_step).all())
