"""Where the synthetic samples lie. scripts/make_samples.py makes them."""

from importlib.resources import files
from pathlib import Path

FOLDER = Path(str(files("napari_droptrack.sample_data")))
PICTURES = {
    "channel": FOLDER / "synthetic_channel.tif",
    "emulsion": FOLDER / "synthetic_emulsion.tif",
}
MIXERS = {"stirred": FOLDER / "synthetic_stirred", "static": FOLDER / "synthetic_static"}
FORECASTER = "demo-forecaster.safetensors"
