"""Read the text of OpenFOAM's files: a field's values, and a mesh's list of patches.

VTK reads fields too, but by the name in their header, so that the template alpha.water.orig takes
the place of alpha.water. It also reads a cut file as if it were not there.
"""

import gzip
import re
from pathlib import Path

import numpy as np

from napari_droptrack.support.errors import InputError

HEADER_BYTES = 8192
_COMMENT = re.compile(rb"/\*.*?\*/|//[^\n]*", re.DOTALL)
_UNIFORM = re.compile(rb"\binternalField\s+uniform\s+([-+.\deE]+)\s*;")
_LIST = re.compile(rb"internalField\s+nonuniform\s+(?:List<scalar>)?\s*(\d+)\s*([({;])")
_MACRO = re.compile(rb"\binternalField\s+(uniform\s+)?[$#]")


def find(folder: Path, name: str) -> Path | None:
    """Return a folder's file of this name, which may be compressed, or None if it has none."""
    return next(filter(Path.is_file, (folder / name, folder / f"{name}.gz")), None)


def _read(path: Path, count: int = -1) -> bytes:
    with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
        return file.read(count)


def is_scalar_field(path: Path) -> bool:
    try:
        return bool(re.search(rb"class\s+volScalarField\s*;", _read(path, HEADER_BYTES)))
    except (EOFError, OSError):  # It is being written, or is a folder.
        return False


def is_set_by_a_macro(path: Path) -> bool:
    """Tell whether a field is an initial condition whose value only the solver can work out."""
    return bool(_MACRO.search(_COMMENT.sub(b"", _read(path, HEADER_BYTES))))


def read_values(path: Path) -> np.ndarray:
    """Return a scalar field's value in each cell, or its one value if it is uniform."""
    content = _read(path)
    if uniform := _UNIFORM.search(_COMMENT.sub(b"", content[:HEADER_BYTES])):
        return np.array(float(uniform[1]))
    listed = _LIST.search(content)
    if listed is None or content.rfind(b"boundaryField") < listed.end():
        raise InputError("is cut short, or holds no list of numbers")
    count, start = int(listed[1]), listed.end()
    header = content[:start]
    if listed[2] != b"(":  # The list is empty, or repeats one value.
        return np.full(count, float(content[start : content.index(b"}", start)]) if count else 0)
    if re.search(rb"format\s+binary", header):
        dtype = (">" if b"MSB" in header else "<") + ("f4" if b"scalar=32" in header else "f8")
        return np.frombuffer(content, dtype, count, start).astype(float)
    return np.fromstring(content[start : content.index(b")", start)], sep=" ").reshape(count)


def count_cells(owner: Path) -> int:
    """Return the number of a mesh's cells, from the note in the header of its `owner` file."""
    noted = re.search(rb"nCells:\s*(\d+)", _read(owner, HEADER_BYTES))
    if noted is None:
        raise InputError(f"{owner} does not say how many cells it has; run reconstructPar first")
    return int(noted[1])


def read_patches(path: Path) -> dict[str, dict[str, str]]:
    """Return the entries of each patch in a `boundary` file, such as its type."""
    text = _COMMENT.sub(b"", _read(path)).decode("utf-8", "replace")
    patches = re.findall(r"([^\s(){};]+)\s*\{((?:[^{}]|\{[^{}]*\})*)\}", text)
    entries = {name: dict(re.findall(r"(\w+)\s+([^;{}]*);", body)) for name, body in patches}
    return {name: patch for name, patch in entries.items() if "nFaces" in patch}
