"""Bare arrays on disk."""

from pathlib import Path

import numpy as np

from napari_droptrack.io.pictures.frames import Frames, array_frames
from napari_droptrack.results.pictures.settings import AxisChoice
from napari_droptrack.support.errors import InputError


def mapped(path: Path) -> np.ndarray:
    try:
        return np.load(path, "r")
    except ValueError as error:
        if "greater than file size" in str(error):
            raise InputError("is cut short: it is smaller than its array") from None
        raise


def open_npy(path: Path, choice: AxisChoice) -> Frames:
    """Mapped anew for each frame, so that the frames already read leave memory."""
    outline = np.broadcast_to(0, mapped(path).shape)
    return array_frames(outline, choice, path.name, lambda at: mapped(path)[at].copy())
