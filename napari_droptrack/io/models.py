"""Models as safetensors files, with a JSON header under the metadata key "droptrack"."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import safe_open
from safetensors.numpy import save

from napari_droptrack.devices import best_device, seeded
from napari_droptrack.errors import InputError
from napari_droptrack.forecast.features import Features
from napari_droptrack.forecast.library import Library
from napari_droptrack.forecast.model import Forecaster
from napari_droptrack.forecast.settings import ForecastSettings
from napari_droptrack.io.files import check_version, plain, reading
from napari_droptrack.io.writing import PathLike, replacing
from napari_droptrack.segmentation.networks import Segmenter
from napari_droptrack.shape.model import ShapeModel
from napari_droptrack.shape.networks import KINDS

FORMAT = 1
WEIGHTS = Path(__file__).parent.parent / "weights"
SHIPPED_SHAPE_MODELS = ("default", "paper")

Arrays = dict[str, np.ndarray]


def _checksum(arrays: Arrays) -> str:
    return hashlib.sha256(b"".join(arrays[name].tobytes() for name in sorted(arrays))).hexdigest()


def _packed(kind: str, header: Mapping[str, Any], arrays: Arrays) -> bytes:
    arrays = {name: np.array(array, order="C") for name, array in arrays.items()}
    header = {"kind": kind, "format": FORMAT, "sha256": _checksum(arrays), **header}
    return save(arrays, {"droptrack": json.dumps(plain(header))})


def _write(path: PathLike, content: bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def _read(path: PathLike, kind: str) -> tuple[dict[str, Any], Arrays]:
    with safe_open(Path(path), "numpy") as file:
        header = json.loads((file.metadata() or {}).get("droptrack", "{}"))
        check_version(header, kind, FORMAT)
        arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 - not a dict
    if _checksum(arrays) != header["sha256"]:
        raise InputError("is damaged: its numbers do not match their checksum")
    return header, arrays


def _weights(module: torch.nn.Module) -> Arrays:
    return {name: tensor.cpu().numpy() for name, tensor in module.state_dict().items()}


def _restore(module: torch.nn.Module, arrays: Arrays) -> None:
    module.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})


def save_segmenter(segmenter: Segmenter, path: PathLike, record: Mapping[str, Any]) -> None:
    _write(path, _packed("segmenter", {"record": record}, _weights(segmenter)))


def load_segmenter(path: PathLike) -> Segmenter:
    with reading(path, "a segmenter"), seeded(0):
        _restore(segmenter := Segmenter(), _read(path, "segmenter")[1])
    return segmenter


@cache
def shipped_segmenter() -> Segmenter:
    return load_segmenter(WEIGHTS / "segmenter.safetensors").for_inference().to(best_device())


def shape_model_bytes(model: ShapeModel) -> bytes:
    network = next(name for name, kind in KINDS.items() if type(model.network) is kind)
    return _packed(
        "shape model", {"network": network, "record": model.record}, _weights(model.network)
    )


def save_shape_model(model: ShapeModel, path: PathLike) -> None:
    _write(path, shape_model_bytes(model))


def load_shape_model(model: PathLike = "default") -> ShapeModel:
    """ "default", "paper" or a file."""
    return (
        _shipped_shape_model(str(model)) if model in SHIPPED_SHAPE_MODELS else _shape_model(model)
    )


@cache
def _shipped_shape_model(name: str) -> ShapeModel:
    return _shape_model(WEIGHTS / f"shapes-{name}.safetensors")


def _shape_model(path: PathLike) -> ShapeModel:
    with reading(path, "a shape model"), seeded(0):
        header, arrays = _read(path, "shape model")
        _restore(network := KINDS[header["network"]](), arrays)
        return ShapeModel(network, header["record"])


def save_forecaster(model: Forecaster, path: PathLike) -> None:
    """The file holds the training cases' features too: the model forecasts from them."""
    library = model.library
    header = {
        "settings": asdict(model.settings),
        "features": asdict(model.features),
        "cases": list(zip(library.names, library.lengths, strict=True)),
        "record": model.record,
    }
    cases = {"cases": np.concatenate(library.cases), "conditions": library.conditions}
    _write(path, _packed("forecaster", header, _weights(model.predictor) | cases))


def load_forecaster(path: PathLike) -> Forecaster:
    with reading(path, "a forecaster"):
        header, arrays = _read(path, "forecaster")
        names, lengths = zip(*header["cases"], strict=True)
        cases = np.split(arrays.pop("cases"), np.cumsum(lengths)[:-1])
        features, settings = Features(**header["features"]), ForecastSettings(**header["settings"])
        library = Library(names, cases, arrays.pop("conditions"), features, settings)
        model = Forecaster(library, header["record"])
        _restore(model.predictor, arrays)
        return model
