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
    """tifffile converts colours only within a JPEG, and cannot read subsampled ones."""
    if page.photometric == PHOTOMETRIC.YCBCR:
        return page.compression not in _JPEG
    return page.photometric == PHOTOMETRIC.CIELAB


def by_libtiff(page: Any) -> np.ndarray:
    """In RGB, but otherwise as the page stores it."""
    key = page.keyframe
    with (
        open(page.parent.filehandle.path, "rb") as file,  # noqa: PTH123
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
    ):
        picture = imagecodecs.tiff_decode(data, index=page.index, asrgb=True)[..., :3]
    # libtiff has mirrored it, as if it were not also transposed.
    picture = View.of_exif((key.tags.valueof("Orientation", 1) - 1) % 4 + 1)(picture)
    return (np.moveaxis(picture, 2, 0) if key.axes[0] == "S" else picture).ravel()


def conversion(page: Any) -> Callable[[np.ndarray], np.ndarray] | None:
    """None where the stored values are already the picture."""
    kind = page.photometric
    if kind == PHOTOMETRIC.MINISWHITE:
        return partial(_inverted, bits=page.bitspersample)
    if kind == PHOTOMETRIC.SEPARATED and page.samplesperpixel >= 4:
        return _from_inks
    if kind == PHOTOMETRIC.CFA:
        return lambda mosaic: sensors.demosaiced(mosaic, sensors.likely_pattern(mosaic))
    if kind != PHOTOMETRIC.PALETTE or page.colormap is None:
        return None
    # The specification has 16 bits, but some writers fill only the lower eight.
    palette = (page.colormap.T >> 8 * (page.colormap.max() > 255)).astype(np.uint8)
    brightness = palette.mean(axis=1)
    if (palette == palette[:, :1]).all():
        palette = palette[:, 0]
    elif page.parent.is_imagej and (np.maximum.accumulate(brightness) - brightness).max() < 16:
        return None  # false colours such as Green or Fire, over the values that were measured
    return partial(palette.take, axis=0, mode="clip")


def _inverted(picture: np.ndarray, bits: int) -> np.ndarray:
    if picture.dtype.kind == "u":
        return (2**bits - 1) - picture
    return -picture if picture.dtype.kind == "f" else ~picture


def _from_inks(picture: np.ndarray) -> np.ndarray:
    full = np.iinfo(picture.dtype).max if picture.dtype.kind == "u" else 1
    clear = (full - picture[..., :4]).astype(np.float32)
    light = clear[..., :3] * clear[..., 3:] / full
    return (light.round() if full > 1 else light).astype(picture.dtype)
