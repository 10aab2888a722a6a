"""The kinds of file that hold pictures. To add one, write its reader and list it here."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal, NamedTuple, Protocol

from napari_droptrack.io.files import beside
from napari_droptrack.io.pictures import arrays, stills, video
from napari_droptrack.io.pictures.cameras import norpix, phantom, photron
from napari_droptrack.io.pictures.frames import Frames
from napari_droptrack.io.pictures.tiff import metadata
from napari_droptrack.io.pictures.tiff.reader import open_tiff
from napari_droptrack.results.pictures.settings import AxisChoice


class Opening(Protocol):
    def __call__(self, path: Path, choice: AxisChoice, /) -> Frames:
        """Reads no more than it must: frames are read when asked for, from any thread."""


class Reader(NamedTuple):
    open: Opening
    suffixes: tuple[str, ...]
    holds: Literal["still", "stack", "movie"]  # a stack may be either, by its axes
    files: Callable[[Path], list[Path]] = lambda path: [path]  # all those of one recording


VIDEOS = (".mp4", ".avi", ".mov", ".mkv", ".m4v", ".webm", ".gif", ".apng")
_PHOTRON = (*photron.HEADERS, photron.PIXELS)


def _photron_files(path: Path) -> list[Path]:
    return [file for suffix in _PHOTRON if (file := beside(path, [suffix]))]


READERS = (
    Reader(stills.open_still, (".png", ".jpg", ".jpeg", ".bmp"), "still"),
    Reader(open_tiff, (".tif", ".tiff"), "stack", metadata.files_of),
    Reader(arrays.open_npy, (".npy",), "stack"),
    Reader(video.open_video, VIDEOS, "movie"),
    Reader(phantom.open_cine, (".cine",), "movie"),
    Reader(norpix.open_seq, (".seq",), "movie"),
    Reader(photron.open_photron, _PHOTRON, "movie", _photron_files),
)
SUFFIXES = tuple(suffix for reader in READERS for suffix in reader.suffixes)


def reader_for(path: Path) -> Reader | None:
    return next((own for own in READERS if path.suffix.lower() in own.suffixes), None)
