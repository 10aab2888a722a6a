"""Models as safetensors files, with a JSON header under the metadata key "droptrack".

The header has two checksums. `sha256` is that of the numbers alone, and is the model's identity.
`header_sha256` covers the rest of the header, and the arrays' names, types and shapes.
"""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any, Protocol

import numpy as np
import torch
from safetensors.numpy import load, save

from napari_droptrack.io.files import check_version, jsonable
from napari_droptrack.io.writing import PathLike, replacing
from napari_droptrack.support.errors import InputError

FORMATS = {"forecaster": 3, "segmenter": 3, "shape model": 2, "contents model": 2}  # the newest
# Older formats lack `header_sha256`.
_FIRST_WITH_HEADER_CHECKSUM = {
    "forecaster": 3,
    "segmenter": 3,
    "shape model": 2,
    "contents model": 2,
}
MAX_HEADER_BYTES = 100_000_000  # the limit of the safetensors format
SHIPPED = Path(__file__).parents[2] / "weights"

Arrays = dict[str, np.ndarray]


class Weighted(Protocol):
    """A network, or anything else that keeps its weights as torch's modules do."""

    def state_dict(self) -> dict[str, Any]: ...

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> Any: ...


def _array_checksum(arrays: Arrays) -> str:
    return hashlib.sha256(b"".join(arrays[name].tobytes() for name in sorted(arrays))).hexdigest()


def _header_checksum(header: Mapping[str, Any], arrays: Arrays) -> str:
    layout = {name: [array.dtype.name, array.shape] for name, array in arrays.items()}
    return hashlib.sha256(json.dumps([header, layout], sort_keys=True).encode()).hexdigest()


def to_bytes(kind: str, header: Mapping[str, Any], arrays: Arrays) -> bytes:
    """The contents of a model's file, in the newest format of its kind."""
    arrays = {name: np.array(array, order="C") for name, array in arrays.items()}
    stored = jsonable(
        {"kind": kind, "format": FORMATS[kind], "sha256": _array_checksum(arrays), **header}
    )
    stored["header_sha256"] = _header_checksum(stored, arrays)
    return save(arrays, {"droptrack": json.dumps(stored)})


def write_model(path: PathLike, content: bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def read_model(path: PathLike, kind: str) -> tuple[dict[str, Any], Arrays]:
    """The header and arrays of a model's file, after checking its kind, format and checksums."""
    # safetensors would report every failure to open a file as a missing file.
    with Path(path).open("rb") as file:
        return read_open_model(file, kind)


def read_open_model(file: IO[bytes], kind: str) -> tuple[dict[str, Any], Arrays]:
    """As `read_model`, for a file that is already open."""
    header = _read_header(file)
    check_version(header, kind, FORMATS[kind])
    file.seek(0)
    arrays = load(file.read())
    checksum = header.pop("header_sha256", None)
    has_checksum = checksum is not None or header["format"] >= _FIRST_WITH_HEADER_CHECKSUM[kind]
    if has_checksum and checksum != _header_checksum(header, arrays):
        raise InputError("is damaged: its header does not match its checksum")
    if header["sha256"] != _array_checksum(arrays):
        raise InputError("is damaged: its numbers do not match their checksum")
    return header, arrays


def _read_header(file: IO[bytes]) -> dict[str, Any]:
    """Return our JSON header, or {} for any other file, without reading what may be a movie."""
    length = int.from_bytes(file.read(8), "little")
    if not 0 < length <= MAX_HEADER_BYTES or file.read(1) != b"{":
        return {}
    try:
        metadata = json.loads(b"{" + file.read(length - 1)).get("__metadata__", {})
        return json.loads(metadata.get("droptrack", "{}"))
    except ValueError:
        raise InputError("is damaged: its header cannot be read") from None


def weights_of(module: Weighted) -> Arrays:
    return {name: tensor.cpu().numpy() for name, tensor in module.state_dict().items()}


def restore(module: Weighted, arrays: Arrays) -> None:
    """Load arrays into a network as its weights."""
    module.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})
