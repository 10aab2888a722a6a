"""The name of a column or a figure ends in its unit. This reads such names, and writes values."""

import math
from collections.abc import Container
from typing import NamedTuple


class Unit(NamedTuple):
    """A unit in pixels and frames, with its calibrated counterpart in µm and s."""

    suffix: str
    label: str
    calibrated_suffix: str
    calibrated_label: str
    length: int  # its power of length
    time: int  # its power of time


# Longer suffixes come first, since a name takes the first that fits.
UNITS = (
    Unit("_px3_per_frame", "px³/frame", "_um3_per_s", "µm³/s", 3, -1),
    Unit("_px2_per_frame", "px²/frame", "_um2_per_s", "µm²/s", 2, -1),
    Unit("_signal_per_frame", "per frame", "_signal_per_s", "per s", 0, -1),
    Unit("_px_per_frame", "px/frame", "_um_per_s", "µm/s", 1, -1),
    Unit("_per_frame", "per frame", "_hz", "Hz", 0, -1),
    Unit("_frames", "frames", "_s", "s", 0, 1),
    Unit("_px3", "px³", "_um3", "µm³", 3, 0),
    Unit("_px2", "px²", "_um2", "µm²", 2, 0),
    Unit("_px", "px", "_um", "µm", 1, 0),
)
_UNCALIBRATED = {unit.suffix: unit.label for unit in UNITS}
_CALIBRATED = {unit.calibrated_suffix: unit.calibrated_label for unit in UNITS}
_LABELS = (
    _CALIBRATED
    | _UNCALIBRATED
    | {"_rad": "rad", "_deg": "°", "_per_ul": "per µL", "_mn_per_m": "mN/m"}
)
# The units that people quote, largest first, each with its size in the unit of the column.
_QUOTED_UNITS = {
    "µm": {"mm": 1e3, "µm": 1.0},
    "µm/s": {"m/s": 1e6, "mm/s": 1e3, "µm/s": 1.0},
    "µm²": {"m²": 1e12, "mm²": 1e6, "µm²": 1.0},
    "µm³": {"mL": 1e12, "µL": 1e9, "nL": 1e6, "pL": 1e3, "fL": 1.0},
    "µm³/s": {"mL/min": 1e12 / 60, "µL/min": 1e9 / 60, "nL/min": 1e6 / 60, "µm³/s": 1.0},
    "µm²/s": {"mm²/s": 1e6, "µm²/s": 1.0, "µm²/min": 1 / 60},
    "per s": {"per s": 1.0, "per min": 1 / 60, "per h": 1 / 3600},
    "Hz": {"kHz": 1e3, "Hz": 1.0},
    "s": {"h": 3600.0, "min": 60.0, "s": 1.0, "ms": 1e-3, "µs": 1e-6},
}
_SIGNS = ("%", "°")  # these follow their number with no space
MIN_WITHOUT_EXPONENT = 1e-6
MAX_DIGITS = 5


def unit_of(column: str) -> Unit | None:
    """The unit of a column in pixels and frames, or None for any other."""
    return next((unit for unit in UNITS if column.endswith(unit.suffix)), None)


def split_unit(column: str) -> tuple[str, str]:
    """Split `diameter_um` into "diameter" and "µm". With no unit suffix, the unit is ""."""
    suffix = next((suffix for suffix in _LABELS if column.endswith(suffix)), "")
    return column.removesuffix(suffix), _LABELS.get(suffix, "")


def is_calibrated(column: str) -> bool:
    return column.endswith(tuple(_CALIBRATED))


def best_known(name: str, known: Container[str]) -> str:
    """Return a quantity's name in `known`: calibrated, or else in pixels, or else with no suffix.

    `name` may be any of the three. It is returned as it is if none is known.
    """
    quantity, _ = split_unit(name)
    names = (quantity + suffix for suffix in (*_LABELS, ""))
    return next((candidate for candidate in names if candidate in known), name)


class Shown(NamedTuple):
    """The unit that people would quote a figure in, and the factor that converts it."""

    factor: float
    unit: str

    def digits(self, value: float, significant: int = 3) -> str:
        """Convert and round a value, without its unit. Digits before the point are all kept."""
        value *= self.factor
        if not math.isfinite(value):
            return "∞" if value > 0 else ""
        if self.unit != "%" and 0 < abs(value) < MIN_WITHOUT_EXPONENT:
            return f"{value:.{significant - 1}e}"
        rounded = float(f"{value:.{significant}g}")
        decimals = significant - 1 - math.floor(math.log10(abs(rounded))) if value else 0
        max_decimals = 2 if self.unit == "%" else 9
        decimals = min(max(decimals, 0), max_decimals)
        return f"{value:,.{decimals}f}"

    def text(self, value: float, significant: int | None = None) -> str:
        """The number with its unit."""
        number = self._number(value, significant or self._usual_digits(value))
        return number if self.unit in ("", *_SIGNS) else f"{number} {self.unit}"

    def with_interval(self, value: float, low: float, high: float) -> tuple[str, str]:
        """A value and its interval, which has digits enough to tell its two ends apart.

        The value gets as many, if rounding would otherwise put it outside the interval.
        """

        def rounded(number: float, significant: int) -> float:
            return float(f"{number * self.factor:.{significant}g}")

        usual = self._usual_digits(value)
        needed = usual
        while needed < MAX_DIGITS and self.digits(low, needed) == self.digits(high, needed):
            needed += 1
        is_within = rounded(low, needed) <= rounded(value, usual) <= rounded(high, needed)
        interval = f"{self._number(low, needed)} to {self._number(high, needed)}"
        return self.text(value, usual if is_within else needed), interval

    def _usual_digits(self, value: float) -> int:
        if self.unit == "°" and value >= 100:
            return 4
        return 2 if self.unit == "%" and value < 0.1 else 3

    def _number(self, value: float, significant: int) -> str:
        return self.digits(value, significant) + (self.unit if self.unit in _SIGNS else "")

    def label(self, name: str) -> str:
        return f"{name} ({self.unit})" if self.unit else name


def shown(column: str, typical: float) -> Shown:
    """Return the largest usual unit in which `typical` is at least 1. CVs and shares are in %."""
    name, unit = split_unit(column)
    if name == "cv" or name.endswith("_cv") or name.startswith("share_"):
        return Shown(100, "%")
    if not abs(typical) > 0:
        return Shown(1, unit)
    sizes = _QUOTED_UNITS.get(unit, {unit: 1})
    fitting = (label for label, size in sizes.items() if abs(typical) >= size)
    unit = next(fitting, list(sizes)[-1])
    return Shown(1 / sizes[unit], unit)


def several(count: int, noun: str) -> str:
    """Return a count with its noun, such as "1 droplet" or "8 droplets"."""
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"
