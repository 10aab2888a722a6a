"""OME's XML, which describes a recording in one TIFF or several, or in a companion file."""

from pathlib import Path
from xml.etree import ElementTree

import tifffile

from napari_droptrack.support.errors import InputError

COMPANION = ".ome"  # the end of ".companion.ome"


def open_with_companion(path: Path) -> tifffile.TiffFile:
    """Open a TIFF with its XML, wherever that is. A companion file stands for its first TIFF."""
    xml = None
    if is_companion(path):
        xml = path.read_text("utf-8-sig")
        names = file_names(ElementTree.fromstring(xml))
        if not (names and (path.parent / names[0]).is_file()):
            raise InputError("is a companion file, and its TIFFs are not beside it")
        path = path.parent / names[0]
    # Micro-Manager's own index joins all stage positions; OME's keeps them apart.
    tiff = tifffile.TiffFile(path, is_mmstack=False, omexml=xml)
    if xml is None and (companion := _companion_of(tiff, path)):
        tiff.close()
        return tifffile.TiffFile(path, is_mmstack=False, omexml=_xml_in(companion))
    return tiff


def is_companion(path: Path) -> bool:
    return path.suffix.lower() == COMPANION


def _companion_of(tiff: tifffile.TiffFile, path: Path) -> Path | None:
    """The file that has the XML of a TIFF with pixels only. It may be another of its TIFFs."""
    if "BinaryOnly" not in (tiff.ome_metadata or ""):
        return None
    pointer = ElementTree.fromstring(tiff.ome_metadata or "").find("{*}BinaryOnly")
    companion = path.parent / Path("" if pointer is None else pointer.get("MetadataFile", "")).name
    return companion if companion.is_file() else None


def _xml_in(path: Path) -> str:
    if is_companion(path):
        return path.read_text("utf-8-sig")
    return str(tifffile.tiffcomment(path))


def file_names(element: ElementTree.Element) -> list[str]:
    files = element.iterfind(".//{*}TiffData/{*}UUID[@FileName]")
    return list(dict.fromkeys(file.attrib["FileName"] for file in files))


def pixels_elements(tiff: tifffile.TiffFile, all_files: bool) -> list[ElementTree.Element]:
    """The <Pixels> of each image in this file. Its XML may list all images of an acquisition."""
    root = ElementTree.fromstring(tiff.ome_metadata or "<OME/>")
    elements = root.findall(".//{*}Pixels")

    def names_this_file(pixels: ElementTree.Element) -> bool:
        return any(
            tiff.filename == file.get("FileName") or root.get("UUID", "") == file.text
            for file in pixels.iterfind("{*}TiffData/{*}UUID")
        )

    return elements if all_files else list(filter(names_this_file, elements)) or elements


def files_of(path: Path) -> list[Path]:
    """All the files of an OME recording."""
    if COMPANION not in (suffix.lower() for suffix in path.suffixes):
        return [path]
    with open_with_companion(path) as tiff:
        elements = pixels_elements(tiff, is_companion(path))
    names = dict.fromkeys(name for pixels in elements for name in file_names(pixels))
    files = [path.parent / name for name in names]
    return [path, *files] if is_companion(path) else files if path in files else [path]
