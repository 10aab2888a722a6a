"""Files of the segmentation networks."""

from collections.abc import Mapping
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
from napari_droptrack.segmentation.networks import Segmenter
from napari_droptrack.support.devices import SeededWeights, best_device, on_device


def save_segmenter(
    segmenter: Segmenter, path: PathLike, record: Mapping[str, Any] | None = None
) -> None:
    """Write a file for the `segmenter` setting, with a `record` of how it was trained."""
    weights = on_device(next(segmenter.parameters()).device, lambda: weights_of(segmenter))
    write_model(path, packed("segmenter", {"record": record or {}}, weights))


def load_segmenter(path: PathLike) -> Segmenter:
    with reading(path, "a segmenter"), SeededWeights(0):
        restore(segmenter := Segmenter(), read_model(path, "segmenter")[1])
    return segmenter


def ready_segmenter(name: PathLike = "default") -> Segmenter:
    """ "default" or a file, made ready to run on the best device."""
    return _shipped() if name == "default" else placed(load_segmenter(name).for_inference())


def placed(segmenter: Segmenter) -> Segmenter:
    """On the best device."""
    return on_device(device := best_device(), lambda: segmenter.to(device))


@cache
def _shipped() -> Segmenter:
    return ready_segmenter(SHIPPED / "segmenter.safetensors")
