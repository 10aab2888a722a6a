"""Files of the network that counts what droplets hold."""

from dataclasses import replace
from functools import cache

from napari_droptrack.contents.network import Counter
from napari_droptrack.contents.reading import ContentsModel
from napari_droptrack.io.files import reading
from napari_droptrack.io.models import container
from napari_droptrack.io.writing import PathLike
from napari_droptrack.support.devices import SeededWeights


def save_contents_model(model: ContentsModel, path: PathLike) -> None:
    """Write a model, such as one from `teach_contents`, for the `contents_model` setting."""
    record = (vars(model.report) if model.report else {}) | {"is_taught": model.is_taught}
    header = {"record": record, "heeds_specks": model.heeds_specks}
    header["blur_px"] = model.counter.blur_px
    weights = container.weights_of(model.counter)
    container.write_model(path, container.to_bytes("contents model", header, weights))


def load_contents_model(name: PathLike = "default") -> ContentsModel:
    """The shipped "default" model, or the one in a file."""
    return _load_shipped() if name == "default" else _load_file(name)


def _load_file(path: PathLike) -> ContentsModel:
    with reading(path, "a contents model"), SeededWeights(0):
        header, weights = container.read_model(path, "contents model")
        counter = Counter(header.get("blur_px", 0.0))  # format 1 had none
        container.restore(counter, weights)
    heeds_specks = bool(header.get("heeds_specks", True))
    is_taught = bool(header.get("record", {}).get("is_taught", True))
    identity = header["sha256"][:12]
    return ContentsModel(counter.eval(), identity, heeds_specks=heeds_specks, is_taught=is_taught)


@cache
def _load_shipped() -> ContentsModel:
    return replace(_load_file(container.SHIPPED / "contents.safetensors"), is_taught=False)
