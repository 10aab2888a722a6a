"""The figures (reported numbers) of a 3-D run. Its counts and sizes are those of the last time.

A `Section`, such as `FORM` or `TOTALS`, says where a figure goes in summary.json.
"""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from napari_droptrack.kinds.decision import DROPLET
from napari_droptrack.measures.population import DIAMETERS
from napari_droptrack.results.fields.findings import FieldSource
from napari_droptrack.results.figures import (
    FORM,
    Figure,
    Section,
    counted,
    mean_figure,
    size_figures,
)

TOTALS = Section(prefix="total_", has_intervals=False)
_POWERS_OF_LENGTH = dict.fromkeys(DIAMETERS, 1) | {"total_area": 2, "total_volume": 3, "volume": 3}


def field_figures(last: pd.DataFrame, source: FieldSource) -> Iterator[Figure]:
    """Yield the figures of the `last` drops. A size comes in the input's unit, and again in µm."""
    for figure in _as_measured(last, source):
        if source.frames > 1:
            figure = replace(figure, basis="at the last time")
        power = _POWERS_OF_LENGTH.get(figure.name)
        if power is None:
            yield figure
            continue
        yield replace(figure, unit=_unit(source.length_unit, power))
        if conversion := source.in_micrometres(figure.name, power):  # None if the unit is unknown
            name, factor = conversion
            yield figure.converted(name, factor)


def _as_measured(last: pd.DataFrame, source: FieldSource) -> Iterator[Figure]:
    # In order of size, so that the bootstrap intervals do not depend on how the field was stored.
    drops = last[last.counted].sort_values("volume").assign(weight=1.0)
    yield Figure("count", len(drops), "Drops at the end" if source.frames > 1 else "Drops")
    yield from size_figures(drops.diameter.to_numpy(), drops.weight.to_numpy(), suffix="")
    yield from mean_figure(drops, "volume", "Mean volume", FORM)
    yield from mean_figure(drops, "sphericity", "Sphericity", FORM)
    yield Figure("total_volume", float(drops.volume.sum()), "Total volume", TOTALS)
    yield Figure("total_area", float(drops.area.sum()), "Interfacial area", TOTALS)
    yield counted("at_walls", (last.wall & (last.kind == DROPLET)).sum(), "At walls")
    yield counted("left_out", len(last) - len(drops), "Left out")
    yield counted("unfamiliar", drops.unfamiliar.sum())  # shapes that the model cannot represent


def _unit(length_unit: str | None, power: int) -> str:
    length = {None: "input unit", "um": "µm"}.get(length_unit, length_unit)
    exponent = {1: "", 2: "²", 3: "³"}[power]
    return f"{length}{exponent}"
