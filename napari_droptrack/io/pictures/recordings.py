"""The files of one recording: the parts of an OME movie, or a Photron header and its frames.

Photron's software (PFV) saves raw frames as a .mraw, or exports them as a video or as pictures. It
writes a header either way, which is called bare if there is no .mraw. `beside(path, suffixes)`
finds a file of the same name with one of those suffixes.
"""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from napari_droptrack.io.files import beside, files_in, reading
from napari_droptrack.io.pictures.cameras import photron
from napari_droptrack.io.pictures.readers import SUFFIXES, VIDEOS, reader_for
from napari_droptrack.io.pictures.tiff import ome
from napari_droptrack.support.errors import InputError

_EXPORT_SUFFIXES = (*VIDEOS, ".tif", ".tiff")


def is_bare_header(path: Path) -> bool:
    """Whether this is a Photron header with no .mraw beside it."""
    return path.suffix.lower() in photron.HEADERS and not beside(path, [photron.PIXELS])


def export_of(header: Path) -> Path | None:
    """What a bare header describes: the movie of its name, or its folder of numbered pictures."""
    if movie := beside(header, _EXPORT_SUFFIXES):
        return movie
    pictures = (file for file in files_in(header.parent, SUFFIXES) if not is_bare_header(file))
    is_numbered = any(file.stem.startswith(header.stem) for file in pictures)
    return header.parent if is_numbered and header_of(header.parent) else None


def header_of(export: Path) -> Path | None:
    """The Photron header beside an exported movie, or the only one in a folder of pictures."""
    if not export.is_dir():
        is_export = export.suffix.lower() in _EXPORT_SUFFIXES
        return beside(export, photron.HEADERS) if is_export else None
    headers = list(filter(is_bare_header, files_in(export, photron.HEADERS)))
    return headers[0] if len({header.stem for header in headers}) == 1 else None


def files_of(path: Path) -> list[Path]:
    """All the files that the frames of a file or folder are read from."""
    if path.is_dir():
        return files_in(path, SUFFIXES)
    if is_bare_header(path) and (export := export_of(path)):
        return [path, *files_of(export)]
    files = [path]
    if reader := reader_for(path):
        with suppress(InputError), reading(path, "a recording"):  # opening it reports any damage
            files = reader.files(path)
    header = header_of(path)
    return [*files, header] if header else files


def one_per_recording(paths: Iterable[Path]) -> list[Path]:
    """Keep one file per recording: a header or companion over its pixels, but an export over it."""
    paths = list(paths)
    chosen = set()
    covered: set[Path] = set()
    for path in sorted(paths, key=_precedence):
        if path not in covered:
            chosen.add(path)
            if path.is_file():
                covered.update(files_of(path))
    return [path for path in dict.fromkeys(paths) if path in chosen]


def _precedence(path: Path) -> tuple[bool, ...]:
    """A sort key for companions first, .mraw files after all others, and bare headers last."""
    return is_bare_header(path), path.suffix.lower() == photron.PIXELS, not ome.is_companion(path)
