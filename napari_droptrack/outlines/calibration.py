"""From pixels and frames to micrometres and seconds."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from napari_droptrack.outlines import geometry
from napari_droptrack.support.errors import InputError
from napari_droptrack.support.units import unit_of

_QUANTITY = re.compile(
    r"\s*(\d+\.?\d*(?:e[-+]?\d+)?|\.\d+)\s*([^\W\d]+)\s*(?:/\s*(?:px|pixel))?\s*"
)


NO_UNIT = ("", "px", "pixel", "pixels", "css_pixel", "frame", "frames", "dimensionless")
# To pint, a px is 1/96 inch and an au the distance to the sun.
_MEANT = re.compile(r"\w*meter|micron|angstrom|inch|thou|foot|\w*second|minute|hour|day")


def unit_size(unit: str, wanted: str) -> float | None:
    """How many of `wanted` make one `unit` of length or time, or None if it is no such unit."""
    import pint

    # Typed by hand, Mm is no megametre. The Â is what Latin-1 makes of UTF-8.
    unit = unit.strip().removeprefix("Â").lower().replace("å", "angstrom")
    if unit in NO_UNIT or not unit.isalpha():
        return None
    try:
        one = pint.get_application_registry().Quantity(1, unit)
        return float(one.m_as(wanted)) if _MEANT.fullmatch(str(one.units)) else None
    except (pint.PintError, ValueError, TypeError):
        return None


def micrometres(text: str) -> float:
    """Read a length such as "0.65um" or "2 mm"."""
    match = _QUANTITY.fullmatch(text)
    size = unit_size(match[2], "um") if match else None
    if not (match and size and 0 < float(match[1]) < np.inf):
        raise InputError(
            f"cannot read {text!r} as a length: give a positive number with a decimal point "
            "and a unit, such as 0.65um"
        )
    return float(match[1]) * size


@dataclass(frozen=True)
class Calibration:
    """Lengths in px refer to square pixels of the true pixels' area."""

    pixel_um: float | None = None
    aspect: float = 1.0  # a pixel's height over its width
    fps: float | None = None

    @classmethod
    def of_pixel(cls, height_um: float, width_um: float, fps: float | None = None) -> "Calibration":
        return cls(float(np.sqrt(height_um * width_um)), float(height_um / width_um), fps)

    @classmethod
    def parse(cls, pixel_size: str) -> "Calibration":
        """ "0.65um", or height by width as in "0.5um x 0.25um"."""
        sides = [micrometres(side) for side in re.split(r"\s+x\s+|×", pixel_size, maxsplit=1)]
        return cls.of_pixel(sides[0], sides[-1])

    @property
    def to_square(self) -> np.ndarray:
        """Multiplies (y, x) so that a physical disc is round."""
        return self.aspect ** np.array([0.5, -0.5])

    def physical(self, contours: np.ndarray) -> np.ndarray:
        """Contours in square pixels, with their points equidistant there."""
        return contours if self.aspect == 1 else geometry.resample(contours * self.to_square)

    def conversions(self, name: str) -> Iterator[tuple[str, float]]:
        """The calibrated name and factor for a measure such as `diameter_px`, if known."""
        unit = unit_of(name)
        if unit and (self.pixel_um or not unit.length) and (self.fps or not unit.time):
            factor = (self.pixel_um or 1) ** unit.length * (self.fps or 1) ** -unit.time
            axis = {"y_px": self.to_square[0], "x_px": self.to_square[1]}.get(name, 1)
            yield name.removesuffix(unit.suffix) + unit.calibrated_suffix, float(factor * axis)

    def calibrated(self, measures: Any) -> dict[str, Any]:
        """The calibrated twins of a table's columns, or of a dictionary's entries."""
        return {
            new: np.multiply(measures[name], factor)
            for name in measures
            for new, factor in self.conversions(name)
        }
