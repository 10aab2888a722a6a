"""Single pictures in PNG, JPEG and BMP files."""

import struct
from contextlib import suppress
from pathlib import Path

import imagecodecs
import numpy as np
from PIL import ExifTags, Image

from napari_droptrack.io.files import reading
from napari_droptrack.io.pictures import damage, video
from napari_droptrack.io.pictures.frames import Frames, as_picture, check_size
from napari_droptrack.io.pictures.views import View
from napari_droptrack.results.pictures.settings import AxisChoice
from napari_droptrack.support.errors import InputError


def open_still(path: Path, choice: AxisChoice) -> Frames:
    """Open a picture with its EXIF orientation. An animated PNG is opened as a video."""
    with Image.open(path, formats=["PNG", "JPEG", "BMP"]) as image:
        check_size(image.height, image.width)
        if image.format == "PNG" and getattr(image, "n_frames", 1) > 1:
            return video.open_video(path, choice)
        view = View()
        with suppress(SyntaxError, struct.error):  # viewers ignore broken EXIF too
            exif = Image.Exif()
            exif.load(image.info.get("exif", b""))  # `getexif` would decode a PNG
            view = View.of_exif(exif.get(ExifTags.Base.Orientation))
        sizes = [(image.height, image.width)]
    return Frames(path.name, 1, lambda _: _read(path), sizes=sizes, view=view)


def _read(path: Path) -> np.ndarray:
    with reading(path, "a picture"), Image.open(path) as image:
        try:
            if image.format == "PNG" and image.mode != "P":  # Pillow would cut 16-bit colour to 8
                return as_picture(imagecodecs.png_decode(path.read_bytes()))
            return np.asarray(image if image.mode == "L" else image.convert("RGB"))
        except (OSError, imagecodecs.PngError) as error:
            if "truncated" in str(error) or damage.ends_early(path):
                raise InputError("is cut short: part of its picture is missing") from None
            raise
