"""The kinds of file that hold pictures. To add one, write its reader and list it here."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal, NamedTuple

from napari_droptrack.io.files import beside
from napari_droptrack.io.microscopes import opening
from napari_droptrack.io.pictures import arrays, microscopes, stills, video
from napari_droptrack.io.pictures.cameras import norpix, phantom, photron
from napari_droptrack.io.pictures.frames import Frames
from napari_droptrack.io.pictures.tiff import ome, stack
from napari_droptrack.io.pictures.tiff.reader import open_tiff
from napari_droptrack.results.pictures.settings import AxisChoice


class Reader(NamedTuple):
    # `open` reads no frame yet. Any thread may read them later.
    open: Callable[[Path, AxisChoice], Frames]
    suffixes: tuple[str, ...]
    holds: Literal["still", "stack", "movie"]  # a stack is a still or a movie, by its axes
    files: Callable[[Path], list[Path]] = lambda path: [path]  # all files of its recording
    series: Callable[[Path], list[str]] = lambda _: []  # the names of those that a file holds


VIDEOS = (
    *(".mp4", ".avi", ".mov", ".mkv", ".m4v", ".webm", ".gif", ".apng", ".wmv", ".asf", ".3gp"),
    *(".mpg", ".mpeg", ".vob", ".m2v", ".ts", ".mts", ".m2ts", ".flv", ".ogv", ".mxf", ".nut"),
    *(".dv", ".mjpg", ".mjpeg", ".mj2", ".h264", ".264", ".h265", ".hevc", ".y4m"),
)
TIFFS = (".tif", ".tiff", ".btf", ".tf8", ".tf2", ".lsm", ".stk", ome.COMPANION)
_PHOTRON_SUFFIXES = (*photron.HEADERS, photron.PIXELS)


def _photron_files(path: Path) -> list[Path]:
    files = (beside(path, [suffix]) for suffix in _PHOTRON_SUFFIXES)
    return [file for file in files if file]


READERS = (
    Reader(stills.open_still, (".png", ".jpg", ".jpeg", ".bmp"), "still"),
    Reader(open_tiff, TIFFS, "stack", ome.files_of, stack.series_names),
    Reader(microscopes.open_microscope, (*opening.OPENERS,), "stack", series=opening.series_names),
    Reader(arrays.open_npy, (".npy",), "stack"),
    Reader(video.open_video, VIDEOS, "movie"),
    Reader(phantom.open_cine, (".cine",), "movie"),
    Reader(norpix.open_seq, (".seq",), "movie"),
    Reader(photron.open_photron, _PHOTRON_SUFFIXES, "movie", _photron_files),
)
SUFFIXES = tuple(suffix for reader in READERS for suffix in reader.suffixes)


def reader_for(path: Path) -> Reader | None:
    """The reader for a file's suffix, if there is one."""
    return next((reader for reader in READERS if path.suffix.lower() in reader.suffixes), None)
