"""Open any picture, movie or folder as `Frames`."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from napari_droptrack.io.files import files_in, reading
from napari_droptrack.io.pictures import channel_files, folders, recordings
from napari_droptrack.io.pictures.cameras import photron
from napari_droptrack.io.pictures.channel_files import Group, OpenFile
from napari_droptrack.io.pictures.frames import Frames, OpenedWith, array_frames
from napari_droptrack.io.pictures.readers import SUFFIXES, reader_for
from napari_droptrack.io.writing import PathLike
from napari_droptrack.results.pictures.settings import AnalysisSettings, AxisChoice
from napari_droptrack.results.pictures.source import Source
from napari_droptrack.support.errors import InputError

if TYPE_CHECKING:
    from napari_droptrack.results.pictures.result import PictureResult

ALL_SERIES = "all"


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
        choice: Its axes, series, channel and plane, where it has several.
        folder_as: Whether a folder is a "movie" or "stills", or "auto".
        as_stored: Whether to ignore the orientation in which a viewer would show the pictures.
        only: The names of a folder's files to open as stills, if not all are wanted.
    """
    path = Path(path)
    open_file = partial(_open_file, choice=choice, as_stored=as_stored)
    with reading(path, "a picture or movie"):
        if path.is_dir():
            frames = folders.open_folder(path, open_file, folder_as, only, choice.joins_files)
            frames = _with_camera_header(frames, path)
        elif choice.joins_files and (group := _channel_files_beside(path, open_file)):
            # The first stands for the recording. Whoever gives another wants that one outlined.
            given = [name for name in list(group)[1:] if group[name] == path]
            frames = channel_files.open_group(group, open_file)
            frames = frames.choosing(given[0] if given and given[0] in frames.channels else None)
        else:
            frames = _open_file(path, choice, as_stored, folder_as)
        try:
            frames = frames.choosing(choice.channel)
        except InputError:
            frames.close()
            raise
    frames.path = path.resolve()
    reader = reader_for(path)
    depends_on_choices = reader is None or reader.holds == "stack" or path.is_dir()
    if depends_on_choices and not only:
        frames.opened_with = OpenedWith.of(choice, folder_as)
    return frames


def _open_file(path: Path, choice: AxisChoice, as_stored: bool, folder_as: str = "auto") -> Frames:
    with reading(path, "a picture or movie"):
        if recordings.is_bare_header(path):  # a Photron header stands for the export beside it
            path = recordings.export_of(path) or path
        reader = reader_for(path)
        if path.is_dir():
            return open_frames(path, choice, folder_as, as_stored)
        if reader is None:
            raise InputError(f"is not of a known type; these are: {' '.join(SUFFIXES)}")
        if choice.series == ALL_SERIES and len(names := reader.series(path)) > 1:
            return _pooled_series(path, names, choice, as_stored)
        frames = _with_camera_header(reader.open(path, choice), path)
    return frames.ignoring_view() if as_stored else frames.applying_view()


def _with_camera_header(frames: Frames, path: Path) -> Frames:
    lacks_rate = frames.is_movie and not frames.calibration.fps
    header = recordings.header_of(path) if lacks_rate else None
    return photron.with_header(frames, header) if header else frames


def _pooled_series(path: Path, names: list[str], choice: AxisChoice, as_stored: bool) -> Frames:
    """All of a file's series, as the stills of one sample."""

    def open_series(number: int) -> Frames:
        return _open_file(path, replace(choice, series=number), as_stored)

    pictures = []
    for number, name in enumerate(names):
        with open_series(number) as frames:
            if len(frames) > 1:
                raise InputError(f"only single pictures can be pooled, and {name} is a movie")
            pictures.append(folders.describe_picture(frames))
    return replace(folders.pooled(path.name, pictures, open_series), stills=names)


def _channel_files_beside(path: Path, open_file: OpenFile) -> Group | None:
    """The files of this one's recording, if it is one of its channels."""
    groups = channel_files.find_groups(_named_as_channels(path), open_file)
    return next(iter(groups.values()), None)


def _named_as_channels(path: Path) -> list[Path]:
    """This file and those beside it, if their names differ as those of channels do."""
    if not (channel_files.has_channel_word(path.stem) and path.is_file()):
        return []
    names = {file: file.name for file in files_in(path.parent, [path.suffix.lower()])}
    groups = (list(group.values()) for group in channel_files.group_by_name(names))
    return next((files for files in groups if path in files), [])


def series_in(path: PathLike) -> list[str]:
    """Name the series of a file that has several, such as the positions of a microscope's stage.

    Each is an input, as in `analyze(path, series=name)`. Any other file gives an empty list.
    """
    reader = reader_for(Path(path))
    with reading(path, "a picture or movie"):
        names = reader.series(Path(path)) if reader and Path(path).is_file() else []
    return names if len(names) > 1 else []


def files_of(path: Path) -> list[Path]:
    """All the files that an input may be read from."""
    return list(dict.fromkeys([*recordings.files_of(path), *_named_as_channels(path)]))


def reopen_pictures(source: Source, settings: AnalysisSettings, path: PathLike) -> Frames:
    """Open a result's pictures from `path`, and check their number, size and file names."""
    # A folder that was analysed as a movie stays one, whatever "auto" would make of it now.
    folder_as = "movie" if source.is_movie else settings.folder_as
    choice = source.axis_choice(settings)
    frames = open_frames(path, choice, folder_as, source.as_stored, source.stills)
    if frames.opened_with:
        frames.opened_with = OpenedWith.of(choice, settings.folder_as)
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


def list_inputs(given: Iterable[PathLike], choice: AxisChoice) -> list[Path]:
    """A path for each recording among these. A folder with no stills stands for its movies."""
    open_file = partial(_open_file, choice=choice, as_stored=False)

    def is_picture(file: Path) -> bool:
        try:
            return not series_in(file) and bool(folders.single_picture(file, open_file))
        except InputError:  # the damage is reported when the file is analysed
            reader = reader_for(file)
            return reader is not None and reader.holds == "still"

    paths = []
    for path in map(Path, given):
        files = folders.recordings_in(path) if path.is_dir() else []
        paths += files if files and not any(map(is_picture, files)) else [path]
    paths = recordings.one_per_recording(paths)
    files = [path for path in paths if path.is_file() and choice.joins_files]
    return channel_files.one_per_group(paths, channel_files.find_groups(files, open_file))
