"""A column's name ends in its unit."""

import math
from collections.abc import Container
from typing import NamedTuple


class Unit(NamedTuple):
    suffix: str
    label: str
    calibrated_suffix: str
    calibrated_label: str
    length: int  # its powers of length and time
    time: int


# Longer suffixes come first, since a name takes the first that fits.
UNITS = (
    Unit("_px3_per_frame", "px³/frame", "_um3_per_s", "µm³/s", 3, -1),
    Unit("_px_per_frame", "px/frame", "_um_per_s", "µm/s", 1, -1),
    Unit("_per_frame", "per frame", "_hz", "Hz", 0, -1),
    Unit("_px3", "px³", "_um3", "µm³", 3, 0),
    Unit("_px", "px", "_um", "µm", 1, 0),
)
_LABELS = {
    **{unit.suffix: unit.label for unit in UNITS},
    **{unit.calibrated_suffix: unit.calibrated_label for unit in UNITS},
    "_s": "s",
    "_rad": "rad",
}
# The units that people quote, largest first, each in that of the column.
_LADDERS = {
    "µm": {"mm": 1e3, "µm": 1.0},
    "µm/s": {"m/s": 1e6, "mm/s": 1e3, "µm/s": 1.0},
    "µm³": {"mL": 1e12, "µL": 1e9, "nL": 1e6, "pL": 1e3, "fL": 1.0},
    "µm³/s": {"mL/min": 1e12 / 60, "µL/min": 1e9 / 60, "nL/min": 1e6 / 60},
    "Hz": {"kHz": 1e3, "Hz": 1.0},
    "s": {"s": 1.0, "ms": 1e-3, "µs": 1e-6},
}


def unit_of(column: str) -> Unit | None:
    """For a column in pixels and frames."""
    return next((unit for unit in UNITS if column.endswith(unit.suffix)), None)


def split_unit(column: str) -> tuple[str, str]:
    """ "diameter_um" gives "diameter" and "µm". A pure number's label is empty."""
    suffix = next((suffix for suffix in _LABELS if column.endswith(suffix)), "")
    return column.removesuffix(suffix), _LABELS.get(suffix, "")


def best_known(name: str, known: Container[str]) -> str:
    """The calibrated twin of a figure in pixels and frames, if there is one."""
    unit = unit_of(name)
    twin = name.removesuffix(unit.suffix) + unit.calibrated_suffix if unit else name
    return twin if twin in known else name


class Shown(NamedTuple):
    """A figure in the unit that people would quote it in."""

    factor: float
    unit: str

    def digits(self, value: float, significant: int = 3) -> str:
        """With no exponent, and no digit of a whole number rounded away."""
        if not math.isfinite(value := value * self.factor):
            return "∞" if value > 0 else ""
        rounded = float(f"{value:.{significant}g}")
        places = significant - 1 - math.floor(math.log10(abs(rounded))) if value else 0
        return f"{value:,.{min(max(places, 0), 2 if self.unit == '%' else 9)}f}"

    def text(self, value: float) -> str:
        digits = self.digits(value, 2 if self.unit == "%" and value < 0.1 else 3)
        return f"{digits}{' ' * (self.unit not in ('', '%'))}{self.unit}"

    def between(self, low: float, high: float) -> str:
        """With digits enough to tell the two apart."""
        tried = range(2 if self.unit == "%" else 3, 5)
        significant = next((n for n in tried if self.digits(low, n) != self.digits(high, n)), 5)
        ends = (self.digits(end, significant) + "%" * (self.unit == "%") for end in (low, high))
        return " to ".join(ends)

    def label(self, name: str) -> str:
        return f"{name} ({self.unit})" if self.unit else name


def shown(column: str, typical: float) -> Shown:
    """The largest usual unit in which a value of this size is still 1 or more."""
    name, unit = split_unit(column)
    if name == "cv" or name.endswith("_cv"):
        return Shown(100, "%")
    if not (typical := abs(typical)) > 0:
        return Shown(1, unit)
    ladder = _LADDERS.get(unit, {unit: 1})
    unit = next((own for own, size in ladder.items() if typical >= size), list(ladder)[-1])
    return Shown(1 / ladder[unit], unit)
