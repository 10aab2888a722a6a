"""Save and load the segmentation networks."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from napari_droptrack.io.files import reading
from napari_droptrack.io.models import container
from napari_droptrack.io.writing import PathLike
from napari_droptrack.segmentation.networks.architecture import Segmenter
from napari_droptrack.support.devices import SeededWeights, best_device, on_device

SIGNATURES_KEY = "looks"  # the name under which files store `Segmenter.signatures`


def save_segmenter(
    segmenter: Segmenter, path: PathLike, record: Mapping[str, Any] | None = None
) -> None:
    """Write a segmenter, such as one from `teach_segmenter`, for the `segmenter` setting.

    Args:
        segmenter: What to save.
        path: The file. One that exists is replaced, but only once the new one is whole.
        record: How it was trained. Default: the report of its fine-tuning.
    """
    weights = on_device(
        next(segmenter.parameters()).device, lambda: container.weights_of(segmenter)
    )
    if not record and segmenter.report:
        record = vars(segmenter.report)
    header: dict[str, Any] = {"record": record or {}}
    if segmenter.taught is not None:
        header["taught"] = {"snaps": segmenter.taught.tracer.snaps_to_edge}
        weights[SIGNATURES_KEY] = segmenter.signatures
    container.write_model(path, container.to_bytes("segmenter", header, weights))


def load_segmenter(name: PathLike = "default") -> Segmenter:
    """The shipped segmenter or that of a file, on the CPU and in a form that can be trained."""
    path = container.SHIPPED / "segmenter.safetensors" if name == "default" else name
    with reading(path, "a segmenter"), SeededWeights(0):
        header, weights = container.read_model(path, "segmenter")
        segmenter = Segmenter()
        if "taught" in header:
            segmenter.signatures = weights.pop(SIGNATURES_KEY)
            segmenter.taught = Segmenter()
            segmenter.taught.tracer.snaps_to_edge = header["taught"]["snaps"]
        container.restore(segmenter, weights)
    segmenter.identity = header["sha256"][:12]
    return segmenter.eval()


def ready_segmenter(name: PathLike = "default") -> Segmenter:
    """The shipped segmenter or that of a file, optimised for inference on the best device."""
    if name == "default":
        return _shipped()
    return on_best_device(load_segmenter(name).for_inference())


def on_best_device(segmenter: Segmenter) -> Segmenter:
    """Move a segmenter to a GPU, if there is one."""
    device = best_device()
    return on_device(device, lambda: segmenter.to(device))


@cache
def _shipped() -> Segmenter:
    return on_best_device(load_segmenter().for_inference())
