"""Where the synthetic samples lie. scripts/make_samples.py makes them."""

from collections.abc import Iterable, Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

from napari_droptrack.support.errors import InputError

FOLDER = Path(str(files("napari_droptrack.sample_data")))
PICTURES = {
    "channel": FOLDER / "synthetic_channel.tif",
    "emulsion": FOLDER / "synthetic_emulsion.tif",
}
FIELD = FOLDER / "synthetic_breakup.tif"
MIXERS = {"stirred": FOLDER / "synthetic_stirred", "static": FOLDER / "synthetic_static"}
FORECASTER = "demo-forecaster.safetensors"


def check_served(record: Mapping[str, Any], names: Iterable[str]) -> None:
    """Refuse a user's cases if this is the record of a demo forecaster."""
    if not record.get("samples_only"):
        return
    for name in names:
        if not name.startswith("synthetic"):
            raise InputError(f"{name}: the demo forecaster is for the synthetic samples only")
