"""Files of shape models."""

from functools import cache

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
from napari_droptrack.shape.model import ShapeModel
from napari_droptrack.shape.networks import KINDS
from napari_droptrack.support.devices import SeededWeights

SHIPPED_SHAPE_MODELS = ("default", "paper")


def shape_model_bytes(model: ShapeModel) -> bytes:
    network = next(name for name, kind in KINDS.items() if type(model.network) is kind)
    return packed(
        "shape model", {"network": network, "record": model.record}, weights_of(model.network)
    )


def save_shape_model(model: ShapeModel, path: PathLike) -> None:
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
    with reading(path, "a shape model"), SeededWeights(0):
        header, arrays = read_model(path, "shape model")
        restore(network := KINDS[header["network"]](), arrays)
        return ShapeModel(network, header["record"])
