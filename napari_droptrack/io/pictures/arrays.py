"""Bare arrays on disk."""

from pathlib import Path

import numpy as np
import tifffile

from napari_droptrack.io.files import reading
from napari_droptrack.io.pictures.frames import Frames, frame_reader, guess_axes
from napari_droptrack.results.settings import AxisChoice


def open_npy(path: Path, choice: AxisChoice) -> Frames:
    """Mapped anew for each frame, so that the frames already read leave memory."""
    shape = np.load(path, mmap_mode="r").shape
    reader = frame_reader(
        shape, guess_axes(shape), choice, lambda at: np.load(path, "r")[at].copy()
    )
    return Frames(path.name, *reader)


def open_volumes(path: Path) -> np.ndarray:
    """A whole array of any shape, mapped from disk."""
    with reading(path, "a TIFF or .npy array"):
        return np.load(path, "r") if path.suffix == ".npy" else tifffile.imread(path, out="memmap")
