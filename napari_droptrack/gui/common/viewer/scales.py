"""What a layer's scale, units and affine say of its pixels and frames."""

from dataclasses import replace
from typing import Any

import numpy as np

from napari_droptrack.io.pictures.frames import Frames
from napari_droptrack.outlines.calibration import NO_UNIT, Calibration, unit_size
from napari_droptrack.support.errors import InputError

MAX_SHEAR_COSINE = 1e-3  # A pixel whose sides have a smaller cosine is taken as right-angled.
ASPECT_TOLERANCE = 1e-3  # A pixel whose sides differ by a smaller share is taken as square.


def _step_vector(layer: Any, axis: int, unit: str | None = None) -> np.ndarray:
    """Return the vector in the world for one step along an axis of the data.

    With a `unit`, it is converted to that, and is NaN along axes whose units are of another kind.
    """
    origin = layer.data_to_world(np.zeros(layer.ndim))
    end = layer.data_to_world(np.eye(layer.ndim)[axis])
    move = np.subtract(end, origin)
    factors = [unit_size(str(stated), unit) or np.nan for stated in layer.units] if unit else 1
    is_rounding_error = np.abs(move) <= 1e-6 * np.abs(move).max()
    return np.where(is_rounding_error, 0, move * factors)


def step(layer: Any, axis: int, unit: str | None = None) -> float | None:
    """Return the length of one step along an axis, or None if it cannot be given in `unit`."""
    length = float(np.linalg.norm(_step_vector(layer, axis, unit)))
    return length if length > 0 else None


def calibrated(frames: Frames, layer: Any, axes: str) -> Frames:
    """Give the frames the pixel size and the rate that the layer states, if it states any."""
    calibration = frames.calibration
    notes = list(frames.notes)
    in_um = step(layer, -2, "um") and step(layer, -1, "um")
    down, across = (_step_vector(layer, axis, "um" if in_um else None) for axis in (-2, -1))
    height, width = (float(np.linalg.norm(side)) for side in (down, across))
    if abs(down @ across) > MAX_SHEAR_COSINE * height * width:
        raise InputError(f"{layer.name} is sheared, so its lengths are unclear; undo the shear")
    units = [str(unit) for unit in layer.units[-2:]]
    if in_um:
        calibration = Calibration.of_pixel(height, width, calibration.fps)
    elif set(units) - set(NO_UNIT):
        notes.append(f"the layer's units, {' and '.join(units)}, are not two lengths and not used")
    elif abs(height / width - 1) > ASPECT_TOLERANCE:
        calibration = replace(calibration, aspect=height / width)
    interval = step(layer, axes.index("T"), "s") if "T" in axes else None
    if interval:
        calibration = replace(calibration, fps=1 / interval)
    return replace(frames, calibration=calibration, notes=notes)
