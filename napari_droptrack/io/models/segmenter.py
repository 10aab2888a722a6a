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
from napari_droptrack.segmentation.networks.architecture import Segmenter
from napari_droptrack.support.devices import SeededWeights, best_device, on_device


def save_segmenter(
    segmenter: Segmenter, path: PathLike, record: Mapping[str, Any] | None = None
) -> None:
    """Write a file for the `segmenter` setting, such as of `teach_segmenter`.

    Args:
        segmenter: What to save.
        path: The file. One that exists is replaced, but only once the new one is whole.
        record: How it was trained. Default: the report on its lesson.
    """
    weights = on_device(next(segmenter.parameters()).device, lambda: weights_of(segmenter))
    header: dict[str, Any] = {
        "record": record or (vars(segmenter.report) if segmenter.report else {})
    }
    if segmenter.taught is not None:
        header["taught"] = {"snaps": segmenter.taught.tracer.snaps}
        weights["looks"] = segmenter.looks
    write_model(path, packed("segmenter", header, weights))


def load_segmenter(name: PathLike = "default") -> Segmenter:
    path = SHIPPED / "segmenter.safetensors" if name == "default" else name
    with reading(path, "a segmenter"), SeededWeights(0):
        header, weights = read_model(path, "segmenter")
        segmenter = Segmenter()
        if "taught" in header:
            segmenter.looks = weights.pop("looks")
            segmenter.taught = Segmenter()
            segmenter.taught.tracer.snaps = header["taught"]["snaps"]
        restore(segmenter, weights)
    segmenter.identity = header["sha256"][:12]
    return segmenter.eval()


def ready_segmenter(name: PathLike = "default") -> Segmenter:
    """ "default" or a file, made ready to run on the best device."""
    return _shipped() if name == "default" else placed(load_segmenter(name).for_inference())


def placed(segmenter: Segmenter) -> Segmenter:
    """On the best device."""
    return on_device(device := best_device(), lambda: segmenter.to(device))


@cache
def _shipped() -> Segmenter:
    return placed(load_segmenter().for_inference())
