"""Files of shape models."""

from functools import cache
from typing import Any

from napari_droptrack.io.files import reading
from napari_droptrack.io.models.container import (
    SHIPPED,
    packed,
    read_model,
    restore,
    weights_of,
    write_model,
)
from napari_droptrack.io.writing import PathLike
from napari_droptrack.shape.model import Model, ShapeModel
from napari_droptrack.shape.networks import KINDS, Solid
from napari_droptrack.shape.solids import SolidModel
from napari_droptrack.support.devices import SeededWeights
from napari_droptrack.support.errors import InputError

SHIPPED_SHAPE_MODELS = ("default", "paper")


def shape_model_bytes(model: Model) -> bytes:
    network = next(name for name, kind in KINDS.items() if type(model.network) is kind)
    return packed(
        "shape model", {"network": network, "record": model.record}, weights_of(model.network)
    )


def save_shape_model(model: Model, path: PathLike) -> None:
    """Write a file for the `shape_model` setting, such as of `train_shape_model(...).model`."""
    write_model(path, shape_model_bytes(model))


def load_shape_model(model: PathLike = "default") -> ShapeModel:
    """The shipped "default" or "paper" model, or the one in a file.

    Raises:
        InputError: If the file is damaged, of another kind, or from a newer version.
    """
    return (
        _shipped_shape_model(str(model)) if model in SHIPPED_SHAPE_MODELS else _shape_model(model)
    )


@cache
def _shipped_shape_model(name: str) -> ShapeModel:
    return _shape_model(SHIPPED / f"shapes-{name}.safetensors")


def _shape_model(path: PathLike) -> ShapeModel:
    model = ShapeModel(*_network_in(path))
    if isinstance(model.network, Solid):
        raise InputError(f"{path} is a model of drops in 3-D, not of outlines")
    return model


@cache
def load_solid_model() -> SolidModel:
    return SolidModel(*_network_in(SHIPPED / "shapes-solid.safetensors"))


def _network_in(path: PathLike) -> tuple[Any, dict[str, Any]]:
    with reading(path, "a shape model"), SeededWeights(0):
        header, arrays = read_model(path, "shape model")
        restore(network := KINDS[header["network"]](), arrays)
        return network, header["record"]
