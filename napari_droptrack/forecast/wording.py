"""Features, times and numbers as a person would write them."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from napari_droptrack.forecast.data.features import Features

_NAMES = {"ND": "drop count", "IA": "interfacial area", "d32": "Sauter diameter"}
_METRES = {"m": 1.0, "mm": 1e-3, "µm": 1e-6, "nm": 1e-9}
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def name(features: Features, feature: str) -> str:
    if feature not in features.shares:
        return _NAMES.get(feature, feature)
    index = list(features.shares).index(feature)
    if features.diameters is None:
        return f"share in size bin {index + 1} of {len(features.shares)}"
    factor, unit = handy(np.median(features.diameters), features.unit("d32"))
    low, high = (digits(edge) for edge in factor * features.diameters[index : index + 2])
    sizes = f"{low}\N{EN DASH}{high}"
    if features.open_ended and feature in (features.shares[0], features.shares[-1]):
        sizes = f"over {low}" if index else f"under {high}"
    return f"share {sizes} {unit}".strip()


def handy(size: float, unit: str) -> tuple[float, str]:
    """A factor that brings values of this size to between 1 and 1000 or so, and their unit then."""
    length, power = (unit[:-1], 2) if unit.endswith(("2", "²")) else (unit, 1)
    if not size > 0:
        return 1.0, unit
    if (length := length.removesuffix("^")) in _METRES:
        factors = {own: (_METRES[length] / metres) ** power for own, metres in _METRES.items()}
        best = next((own for own in factors if size * factors[own] >= 1), "nm")
        return factors[best], best + "²" * (power == 2)
    if 0.01 <= size < 100_000:
        return 1.0, unit
    exponent = 3 * math.floor(math.log10(size) / 3)
    return (
        10.0**-exponent,
        f"\N{MULTIPLICATION SIGN}10{str(exponent).translate(_RAISED)} {unit}".strip(),
    )


def digits(value: float, decimals: int | None = None) -> str:
    """Three significant ones, unless told otherwise."""
    if abs(value) >= 1e9:
        return f"{value:.1e}"
    return f"{value:,.{_decimals(abs(value)) if decimals is None else decimals}f}"


def _decimals(size: float, significant: int = 3) -> int:
    return int(np.clip(significant - 1 - math.floor(math.log10(size)), 0, 9)) if size else 0


def estimate(value: float, lower: float, upper: float, unit: str) -> tuple[list[str], str]:
    """The three as text, with digits enough to tell the band's ends apart, and their unit."""
    size = abs(value) or upper - lower
    factor, unit = handy(size, unit)
    decimals = max(_decimals(factor * size), _decimals(factor * max(upper - lower, size / 1e4), 1))
    return [digits(factor * own, decimals) for own in (value, lower, upper)], unit


def percent(share: float) -> str:
    return f"{100 * share:.4g}%"


def moment(features: Features, step: int) -> str:
    time, unit = features.clock.time(step), features.unit("time")
    if time == step and unit in ("", "step"):
        return f"step {step}"
    if unit == "step":
        return f"step {step} ({time:,.0f} in the file)"
    return f"step {step} ({f'time {time:.4g} {unit}'.strip()})"


def paragraph(notes: Sequence[str], most: int = 5) -> str:
    """The first as a heading, and the next few as a list."""
    rest = [f"and {len(notes) - most} more notes, in the exported summary"] * (len(notes) > most)
    return "\n• ".join([*notes[:most], *rest])


def aligned(table: pd.DataFrame) -> str:
    """Columns of text, indented and flush left."""
    rows = [list(table), *table.to_numpy().tolist()]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(("  " + "   ".join(map(str.ljust, row, widths))).rstrip() for row in rows)
