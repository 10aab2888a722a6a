"""The kinds of file that hold pictures. To add one, write its reader and list it here."""

from pathlib import Path
from typing import Literal, NamedTuple, Protocol

from napari_droptrack.io.pictures import arrays, cameras, stills, tiff, video
from napari_droptrack.io.pictures.frames import Frames
from napari_droptrack.results.settings import AxisChoice


class Opening(Protocol):
    def __call__(self, path: Path, choice: AxisChoice, /) -> Frames:
        """Reads no more than it must: frames are read when asked for, from any thread."""


class Reader(NamedTuple):
    open: Opening
    suffixes: tuple[str, ...]
    holds: Literal["still", "stack", "movie"]  # a stack may be either, by its axes
    companions: tuple[str, ...] = ()  # files that open the same thing, and so are not listed


READERS = (
    Reader(stills.open_still, (".png", ".jpg", ".jpeg", ".bmp"), "still"),
    Reader(tiff.open_tiff, (".tif", ".tiff"), "stack"),
    Reader(arrays.open_npy, (".npy",), "stack"),
    Reader(video.open_video, (".mp4", ".avi", ".mov", ".mkv", ".m4v", ".webm", ".gif"), "movie"),
    Reader(cameras.open_with_pims, (".cine", ".seq"), "movie"),
    Reader(cameras.open_photron, (".cihx",), "movie", companions=(".mraw",)),
)
SUFFIXES = tuple(suffix for reader in READERS for suffix in reader.suffixes)


def reader_for(path: Path) -> Reader | None:
    suffix = path.suffix.lower()
    return next((own for own in READERS if suffix in own.suffixes + own.companions), None)
