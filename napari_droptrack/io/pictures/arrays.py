"""Pictures and movies in .npy files."""

from pathlib import Path

import numpy as np

from napari_droptrack.io.pictures.frames import Frames, sliced_frames
from napari_droptrack.results.pictures.settings import AxisChoice
from napari_droptrack.support.errors import InputError


def map_npy(path: Path) -> np.ndarray:
    """The array in a .npy file, as a read-only memory map."""
    try:
        return np.load(path, "r")
    except ValueError as error:
        if "greater than file size" in str(error):
            raise InputError("is cut short: it is smaller than its array") from None
        raise


def open_npy(path: Path, choice: AxisChoice) -> Frames:
    """Open a .npy file. It is mapped anew for each frame, so that earlier frames leave memory."""
    shape = map_npy(path).shape
    return sliced_frames(path.name, shape, choice, lambda index: map_npy(path)[index].copy())
