"""Open any picture, movie or folder as `Frames`."""

import os
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from napari_droptrack.io.files import reading
from napari_droptrack.io.pictures import folders, recordings
from napari_droptrack.io.pictures.cameras import photron
from napari_droptrack.io.pictures.frames import Frames, array_frames
from napari_droptrack.io.pictures.readers import SUFFIXES, reader_for
from napari_droptrack.io.writing import PathLike
from napari_droptrack.results.pictures.settings import AnalysisSettings, AxisChoice
from napari_droptrack.results.pictures.source import Source
from napari_droptrack.support.errors import InputError

if TYPE_CHECKING:
    from napari_droptrack.results.pictures.result import PictureResult


def is_on_disk(source: Any) -> bool:
    """Whether an input is a path or a list of paths."""
    parts = source if isinstance(source, list | tuple) and source else [source]
    return all(isinstance(part, str | os.PathLike) for part in parts)


def open_stills(paths: Sequence[Path], choice: AxisChoice) -> Frames:
    """Open the given pictures, which must share a folder, as one set of stills."""
    if len({path.absolute().parent for path in paths}) > 1:
        raise InputError("pictures that are pooled must be in one folder")
    names = list(dict.fromkeys(path.name for path in paths))
    return open_frames(paths[0].absolute().parent, choice, only=names)


def opened(source: Any, settings: AnalysisSettings) -> AbstractContextManager[Frames]:
    """Open a path, a list of paths or an array. Frames that are already open are left open."""
    choice = settings.axis_choice
    if isinstance(source, Frames):
        return nullcontext(source)
    if isinstance(source, str | os.PathLike):
        return open_frames(source, choice, settings.folder_as)
    if is_on_disk(source):
        return open_stills([Path(path) for path in source], choice)
    try:
        array = source if hasattr(source, "dtype") else np.asarray(source)
    except ValueError:
        raise InputError("the pictures of a stack must all have one size") from None
    return array_frames(array, choice)


def open_frames(
    path: PathLike,
    choice: AxisChoice = AxisChoice(),
    folder_as: str = "auto",
    as_stored: bool = False,
    only: Sequence[str] = (),
) -> Frames:
    """Open a picture, a movie or a folder.

    Args:
        path: The file or folder.
        choice: Its axes, channel and plane, where it has several.
        folder_as: Whether a folder is a "movie" or "stills", or "auto".
        as_stored: Whether to ignore the orientation in which a viewer would show the pictures.
        only: The names of a folder's files to open as stills, if not all are wanted.
    """
    given = path = Path(path)
    with reading(path, "a picture or movie"):
        if recordings.is_bare_header(path):  # a Photron header stands for the export beside it
            path = recordings.export_of(path) or path
        reader = reader_for(path)
        if path.is_dir():
            open_file = partial(open_frames, choice=choice, as_stored=as_stored)
            frames = folders.open_folder(path, open_file, folder_as, only)
        elif reader is None:
            raise InputError(f"is not of a known type; these are: {' '.join(SUFFIXES)}")
        else:
            frames = reader.open(path, choice)
        lacks_rate = frames.is_movie and not frames.calibration.fps
        if lacks_rate and (header := recordings.header_of(path)):
            frames = photron.with_header(frames, header)
    frames = frames.ignoring_view() if as_stored else frames.applying_view()
    frames.path = given.resolve()
    depends_on_choices = reader is None or reader.holds == "stack" or path.is_dir()
    if depends_on_choices and not only:  # so that a viewer can tell when to open it again
        frames.opened_with = (choice, folder_as)
    return frames


def reopen_pictures(source: Source, settings: AnalysisSettings, path: PathLike) -> Frames:
    """Open a result's pictures from `path`, and check their number, size and file names."""
    # A folder that was analysed as a movie stays one, whatever "auto" would make of it now.
    folder_as = "movie" if source.is_movie else settings.folder_as
    frames = open_frames(path, settings.axis_choice, folder_as, source.as_stored, source.stills)
    if frames.opened_with:
        frames.opened_with = (settings.axis_choice, settings.folder_as)
    last = len(frames) - 1
    read = frames.read
    # Projects of format 1 counted frames differently. They took an animated PNG or a truncated TIFF
    # for one picture, and kept the broken last frame of a truncated video.
    if source.as_stored and (source.frames == 1 or source.frames == len(frames) + 1):
        frames = replace(frames, count=source.frames, read=lambda index: read(min(index, last)))
        frames.ticks = None
    found = len(frames), frames.read(0).shape[:2], tuple(frames.stills)
    if found != (source.frames, source.shape, source.stills):
        frames.close()
        raise InputError(f"{path} holds other pictures")
    return frames


@contextmanager
def reading_pictures(result: "PictureResult") -> Iterator[Frames]:
    """Yield the pictures that a result was found in, from memory or from their file."""
    source = result.source
    if result.findings.pictures is not None:
        yield result.findings.pictures
    elif source.path is None:
        raise InputError(f"{source.name}: its pictures were in no file, so they are not at hand")
    else:
        with reopen_pictures(source, result.settings, source.path) as frames:
            yield frames


def list_inputs(path: PathLike, choice: AxisChoice) -> list[Path]:
    """The inputs that a path stands for: itself, or each movie of a folder that holds no stills."""
    path = Path(path)
    files = folders.recordings_in(path) if path.is_dir() else []

    def is_picture(file: Path) -> bool:
        try:
            return bool(folders.single_picture(file, partial(open_frames, choice=choice)))
        except InputError:  # the damage is reported when the file is analysed
            reader = reader_for(file)
            return reader is not None and reader.holds == "still"

    return files if files and not any(map(is_picture, files)) else [path]
