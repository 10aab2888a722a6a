"""The files of one recording: the parts of an OME movie, or a Photron header and its frames."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from napari_droptrack.io.files import beside, files_in, reading
from napari_droptrack.io.pictures.cameras import photron
from napari_droptrack.io.pictures.readers import SUFFIXES, VIDEOS, reader_for
from napari_droptrack.support.errors import InputError

_EXPORTS = (*VIDEOS, ".tif", ".tiff")


def is_bare_header(path: Path) -> bool:
    """PFV saves a header with every export, and not only with its own .mraw."""
    return path.suffix.lower() in photron.HEADERS and not beside(path, [photron.PIXELS])


def export_of(header: Path) -> Path | None:
    """The movie of the header's name, or the folder in which it is the only header."""
    if movie := beside(header, _EXPORTS):
        return movie
    pictures = (file for file in files_in(header.parent, SUFFIXES) if not is_bare_header(file))
    is_numbered = any(file.stem.startswith(header.stem) for file in pictures)
    return header.parent if is_numbered and header_of(header.parent) else None


def header_of(export: Path) -> Path | None:
    if not export.is_dir():
        return beside(export, photron.HEADERS) if export.suffix.lower() in _EXPORTS else None
    headers = list(filter(is_bare_header, files_in(export, photron.HEADERS)))
    return headers[0] if len({header.stem for header in headers}) == 1 else None


def files_of(path: Path) -> list[Path]:
    """All that the frames of a file or folder are read from."""
    if path.is_dir():
        return files_in(path, SUFFIXES)
    if is_bare_header(path) and (export := export_of(path)):
        return [path, *files_of(export)]
    files = [path]
    with suppress(InputError), reading(path, "a recording"):  # reported when it is opened
        files = reader.files(path) if (reader := reader_for(path)) else files
    return files + [header for header in [header_of(path)] if header]


def distinct(paths: Iterable[Path]) -> list[Path]:
    """One file for each recording. A header stands for its .mraw, and an export for its header."""
    paths = list(paths)
    chosen = set()
    covered: set[Path] = set()
    for path in sorted(paths, key=lambda own: (is_bare_header(own), own.suffix.lower() == ".mraw")):
        if path not in covered:
            chosen.add(path)
            covered.update(files_of(path) if path.is_file() else ())
    return [path for path in dict.fromkeys(paths) if path in chosen]
