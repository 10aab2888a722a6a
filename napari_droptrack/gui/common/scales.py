"""What a layer's scale, units and affine say of its pixels and frames."""

from dataclasses import replace
from typing import Any

import numpy as np

from napari_droptrack.io.pictures.frames import Frames
from napari_droptrack.outlines.calibration import NO_UNIT, Calibration, unit_size
from napari_droptrack.support.errors import InputError

SQUARE = 1e-3  # the cosine between a pixel's sides, and the share by which they may differ


def _stride(layer: Any, axis: int, unit: str | None = None) -> np.ndarray:
    """The move in the world for one step along an axis of the data. NaN where units do not fit."""
    origin, end = (layer.data_to_world(count * np.eye(layer.ndim)[axis]) for count in (0, 1))
    move = np.subtract(end, origin)
    sizes = [unit_size(str(own), unit) or np.nan for own in layer.units] if unit else 1
    return np.where(np.abs(move) > 1e-6 * np.abs(move).max(), move * sizes, 0)


def step(layer: Any, axis: int, unit: str | None = None) -> float | None:
    """The length of that move, if the layer's units are of this unit's kind."""
    length = float(np.linalg.norm(_stride(layer, axis, unit)))
    return length if length > 0 else None


def calibrated(frames: Frames, layer: Any, axes: str) -> Frames:
    """What the layer does not state stays as the frames have it."""
    calibration = frames.calibration
    notes = list(frames.notes)
    in_um = step(layer, -2, "um") and step(layer, -1, "um")
    down, across = (_stride(layer, axis, "um" if in_um else None) for axis in (-2, -1))
    height, width = (float(np.linalg.norm(side)) for side in (down, across))
    if abs(down @ across) > SQUARE * height * width:
        raise InputError(f"{layer.name} is sheared, so its lengths are unclear; undo the shear")
    units = [str(unit) for unit in layer.units[-2:]]
    if in_um:
        calibration = Calibration.of_pixel(height, width, calibration.fps)
    elif set(units) - set(NO_UNIT):
        notes.append(f"the layer's units, {' and '.join(units)}, are not two lengths and not used")
    elif abs(height / width - 1) > SQUARE:
        calibration = replace(calibration, aspect=height / width)
    if "T" in axes and (interval := step(layer, axes.index("T"), "s")):
        calibration = replace(calibration, fps=1 / interval)
    return replace(frames, calibration=calibration, notes=notes)
