"""Files of shape models."""

from functools import cache
from pathlib import Path
from typing import IO, Any

from napari_droptrack.io.files import reading
from napari_droptrack.io.models import container
from napari_droptrack.io.writing import PathLike
from napari_droptrack.shape.model import Model, ShapeModel
from napari_droptrack.shape.networks import KINDS, Solid
from napari_droptrack.shape.solids import SolidModel
from napari_droptrack.support.devices import SeededWeights
from napari_droptrack.support.errors import InputError


def shape_model_bytes(model: Model) -> bytes:
    """The contents of a shape model's file, which a project holds too."""
    network = next(name for name, kind in KINDS.items() if type(model.network) is kind)
    header = {"network": network, "record": model.record}
    return container.to_bytes("shape model", header, container.weights_of(model.network))


def save_shape_model(model: Model, path: PathLike) -> None:
    """Write a model, such as `train_shape_model(...).model`, for the `shape_model` setting."""
    container.write_model(path, shape_model_bytes(model))


def load_shape_model(model: PathLike = "default") -> ShapeModel:
    """The shipped "default", "straining" or "paper" model, or the one in a file.

    Raises:
        InputError: If the file is damaged, of another kind, or from a newer version.
    """
    if model in ("default", "straining", "paper"):
        return _load_once(container.SHIPPED / f"shapes-{model}.safetensors")
    return _load_file(model)


def _load_file(path: PathLike) -> ShapeModel:
    with reading(path, "a shape model"), Path(path).open("rb") as file:
        return read_shape_model(file)


_load_once = cache(_load_file)


def read_shape_model(file: IO[bytes]) -> ShapeModel:
    """The model of outlines in an open file, such as a member of a project."""
    header, weights = container.read_open_model(file, "shape model")
    network = _build_network(header["network"], weights)
    if isinstance(network, Solid):
        raise InputError("is a model of drops in 3-D, not of outlines")
    return ShapeModel(network, header["record"])


@cache
def load_solid_model() -> SolidModel:
    """The shipped model of drops in 3-D."""
    path = container.SHIPPED / "shapes-solid.safetensors"
    with reading(path, "a shape model"), path.open("rb") as file:
        return read_solid_model(file)


def read_solid_model(file: IO[bytes]) -> SolidModel:
    """The model of drops in 3-D in an open file, such as a member of a project."""
    header, weights = container.read_open_model(file, "shape model")
    return SolidModel(_build_network(header["network"], weights), header["record"])


def _build_network(kind: str, weights: container.Arrays) -> Any:
    with SeededWeights(0):  # so that building it draws nothing from torch's global generator
        network = KINDS[kind]()
    container.restore(network, weights)
    return network
