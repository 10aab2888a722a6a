"""From a TIFF's stored values to the grey or RGB that a viewer shows."""

import mmap
from collections.abc import Callable
from functools import partial
from typing import Any

import imagecodecs
import numpy as np
from tifffile import COMPRESSION, PHOTOMETRIC

from napari_droptrack.io.pictures import sensors
from napari_droptrack.io.pictures.views import View

_JPEG = (COMPRESSION.JPEG, COMPRESSION.OJPEG)


def needs_libtiff(page: Any) -> bool:
    """Whether a page is in Lab, or in YCbCr outside a JPEG, which tifffile does not convert."""
    if page.photometric == PHOTOMETRIC.YCBCR:
        return page.compression not in _JPEG
    return page.photometric == PHOTOMETRIC.CIELAB


def read_with_libtiff(page: Any) -> np.ndarray:
    """Decode a page to RGB, and return it flat, in the orientation and order of the file."""
    keyframe = page.keyframe
    with (
        open(page.parent.filehandle.path, "rb") as file,  # noqa: PTH123
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
    ):
        picture = imagecodecs.tiff_decode(data, index=page.index, asrgb=True)[..., :3]
    # Undo libtiff's mirroring. It never transposes, and takes orientations 5 to 8 for 1 to 4.
    orientation = keyframe.tags.valueof("Orientation", 1)
    mirror = View.of_exif((orientation - 1) % 4 + 1)
    picture = mirror(picture)
    return (np.moveaxis(picture, 2, 0) if keyframe.axes[0] == "S" else picture).ravel()


def converter(page: Any) -> Callable[[np.ndarray], np.ndarray] | None:
    """A function from a page's stored values to grey or RGB, or None if they are that already."""
    kind = page.photometric
    if kind == PHOTOMETRIC.MINISWHITE:
        return partial(_invert, bits=page.bitspersample)
    if kind == PHOTOMETRIC.SEPARATED and page.samplesperpixel >= 4:
        return _cmyk_to_rgb
    if kind == PHOTOMETRIC.CFA:
        return lambda mosaic: sensors.demosaic(mosaic, sensors.guess_pattern(mosaic))
    if kind != PHOTOMETRIC.PALETTE or page.colormap is None:
        return None
    # The specification has 16 bits, but some writers fill only the lower eight.
    shift = 8 if page.colormap.max() > 255 else 0
    palette = (page.colormap.T >> shift).astype(np.uint8)
    is_grey = (palette == palette[:, :1]).all()
    if is_grey:
        palette = palette[:, 0]
    elif page.parent.is_imagej and _brightens_steadily(palette):
        return None  # false colours such as Green or Fire, over the values that were measured
    return partial(palette.take, axis=0, mode="clip")


def _brightens_steadily(palette: np.ndarray) -> bool:
    """Whether no colour of a palette is much darker than an earlier one."""
    brightness = palette.mean(axis=1)
    return bool((np.maximum.accumulate(brightness) - brightness).max() < 16)


def _invert(picture: np.ndarray, bits: int) -> np.ndarray:
    if picture.dtype.kind == "u":
        return (2**bits - 1) - picture
    return -picture if picture.dtype.kind == "f" else ~picture


def _cmyk_to_rgb(picture: np.ndarray) -> np.ndarray:
    full = np.iinfo(picture.dtype).max if picture.dtype.kind == "u" else 1
    transmitted = (full - picture[..., :4]).astype(np.float32)
    light = transmitted[..., :3] * transmitted[..., 3:] / full
    return (light.round() if full > 1 else light).astype(picture.dtype)
