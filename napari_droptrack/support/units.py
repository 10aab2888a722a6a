"""A column's name ends in its unit."""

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


def unit_of(column: str) -> Unit | None:
    """For a column in pixels and frames."""
    return next((unit for unit in UNITS if column.endswith(unit.suffix)), None)


def split_unit(column: str) -> tuple[str, str]:
    """ "diameter_um" gives "diameter" and "µm". A pure number's label is empty."""
    suffix = next((suffix for suffix in _LABELS if column.endswith(suffix)), "")
    return column.removesuffix(suffix), _LABELS.get(suffix, "")
