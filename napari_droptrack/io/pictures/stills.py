"""PNG, JPEG and BMP."""

from pathlib import Path

import imagecodecs
import numpy as np
from PIL import Image

from napari_droptrack.io.files import reading
from napari_droptrack.io.pictures.frames import Frames, as_picture, check_size
from napari_droptrack.results.settings import AxisChoice


def open_still(path: Path, _: AxisChoice) -> Frames:
    with Image.open(path, formats=["PNG", "JPEG", "BMP"]) as image:
        check_size(image.height, image.width)
        return Frames(path.name, 1, lambda _: _read(path), sizes=[(image.height, image.width)])


def _read(path: Path) -> np.ndarray:
    with reading(path, "a picture"), Image.open(path) as image:
        if image.format == "PNG" and image.mode != "P":  # Pillow would cut 16-bit colour to 8
            return as_picture(imagecodecs.png_decode(path.read_bytes()))
        return np.asarray(image if image.mode == "L" else image.convert("RGB"))
