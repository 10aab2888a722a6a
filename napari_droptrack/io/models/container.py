"""Models as safetensors files, with a JSON header under the metadata key "droptrack"."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch
from safetensors import safe_open
from safetensors.numpy import save

from napari_droptrack.io.files import check_version, plain
from napari_droptrack.io.writing import PathLike, replacing
from napari_droptrack.support.errors import InputError

FORMATS = {"forecaster": 2, "segmenter": 2, "shape model": 1, "contents model": 1}
SHIPPED = Path(__file__).parents[2] / "weights"

Arrays = dict[str, np.ndarray]


class Weighted(Protocol):
    def state_dict(self) -> dict[str, Any]: ...

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> Any: ...


def _checksum(arrays: Arrays) -> str:
    return hashlib.sha256(b"".join(arrays[name].tobytes() for name in sorted(arrays))).hexdigest()


def packed(kind: str, header: Mapping[str, Any], arrays: Arrays) -> bytes:
    arrays = {name: np.array(array, order="C") for name, array in arrays.items()}
    header = {"kind": kind, "format": FORMATS[kind], "sha256": _checksum(arrays), **header}
    return save(arrays, {"droptrack": json.dumps(plain(header))})


def write_model(path: PathLike, content: bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def read_model(path: PathLike, kind: str) -> tuple[dict[str, Any], Arrays]:
    with safe_open(Path(path), "numpy") as file:
        header = json.loads((file.metadata() or {}).get("droptrack", "{}"))
        check_version(header, kind, FORMATS[kind])
        arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 - not a dict
    if _checksum(arrays) != header["sha256"]:
        raise InputError("is damaged: its numbers do not match their checksum")
    return header, arrays


def weights_of(module: Weighted) -> Arrays:
    return {name: tensor.cpu().numpy() for name, tensor in module.state_dict().items()}


def restore(module: Weighted, arrays: Arrays) -> None:
    module.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})
