"""The properties of the two liquids, as users type them."""

import re
from typing import NamedTuple

from napari_droptrack.support.errors import InputError

_FACTOR = r"[^\W\d]+(?:(?:\^|\*\*)?-?\d)?"  # such as "kg", "m^3" or "m-3"
_QUANTITY = re.compile(
    rf"\s*(\d+\.?\d*(?:[eE][-+]?\d+)?|\.\d+)\s*({_FACTOR}(?:[\s/*·.]{{1,3}}{_FACTOR}){{0,2}})\s*"
)
# Each kind of quantity, with its SI unit and an example.
_KINDS = {
    "density": ("kg/m^3", "998kg/m^3"),
    "viscosity": ("Pa s", "1mPa s"),
    "tension": ("N/m", "72mN/m"),
}


class Liquids(NamedTuple):
    """In SI units, or None where unknown. The outer liquid may be a gas."""

    density_difference: float | None = None
    drop_density: float | None = None
    outer_density: float | None = None
    drop_viscosity: float | None = None
    outer_viscosity: float | None = None
    tension: float | None = None

    @classmethod
    def parse(cls, **texts: str | None) -> "Liquids":
        """Read those that are given. Two densities stand for their difference too."""
        liquids = cls(**{name: _in_si_units(name, text) for name, text in texts.items() if text})
        if liquids.density_difference or not (liquids.drop_density and liquids.outer_density):
            return liquids
        return liquids._replace(
            density_difference=abs(liquids.drop_density - liquids.outer_density)
        )


def _in_si_units(name: str, text: str) -> float:
    import pint

    kind = next(kind for kind in _KINDS if kind in name)
    unit, example = _KINDS[kind]
    match = _QUANTITY.fullmatch(text.replace("³", "3").replace("⁻", "-"))
    number, typed = match.groups() if match else ("0", "")
    typed = re.sub(r"(?<=[a-zA-Z])(-?\d)", r"^\1", typed).replace(".", " ").replace("Pas", "Pa s")
    try:
        value = pint.get_application_registry().Quantity(float(number), typed).m_as(unit)
    except (pint.PintError, ValueError, TypeError, AssertionError):
        value = 0
    if not 0 < value < float("inf"):
        raise InputError(
            f"{name}: cannot read {text!r} as a {kind}: give a positive number with a decimal "
            f"point and a unit, such as {example}"
        )
    return float(value)
