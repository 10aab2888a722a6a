"""The figures (reported numbers) of a run of fields. Counts and sizes are of the last time.

A `Section`, such as `FORM` or `TOTALS`, says where a figure goes in summary.json.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from napari_droptrack.kinds.decision import DROPLET
from napari_droptrack.results.fields.findings import FieldSource
from napari_droptrack.results.figures import (
    FORM,
    PER_DEPTH,
    Figure,
    Section,
    counted,
    mean_figure,
    size_figures,
)
from napari_droptrack.volumes.geometry import Geometry
from napari_droptrack.volumes.unfolding import domains_in_whole

TOTALS = Section(prefix="total_", has_intervals=False)
_RATIOS = {"sphericity": "Sphericity", "circularity": "Circularity", "taylor": "Deformation"}


def field_figures(
    last: pd.DataFrame, population: pd.DataFrame, source: FieldSource
) -> Iterator[Figure]:
    """Yield the figures of the `last` drops. A size comes in the input's unit, and again in µm."""
    for figure in _as_measured(last, population, source):
        if source.frames > 1:
            figure = replace(
                figure, basis=", ".join(filter(None, [figure.basis, "at the last time"]))
            )
        yield replace(figure, unit=source.unit_of(figure.name))
        if conversion := source.in_micrometres(figure.name):  # None if the unit is unknown
            yield figure.converted(*conversion)


def _as_measured(last: pd.DataFrame, drops: pd.DataFrame, source: FieldSource) -> Iterator[Figure]:
    # In order of size, so that the bootstrap intervals do not depend on how the field was stored.
    drops = drops.sort_values("volume")
    extent = _extent(source.geometry)
    label = "Drops at the end" if source.frames > 1 else "Drops"
    yield Figure("count", int(np.ceil(drops.copies).sum()), label, basis=extent)
    if domains_in_whole(source.geometry) > 1:
        yield Figure("count_in_domain", len(drops), "Drops in the domain")
    discs = "of the discs of equal area" if source.is_planar else ""
    yield from size_figures(drops.diameter.to_numpy(), drops.weight.to_numpy(), "", discs)

    depth = PER_DEPTH if source.is_planar else ""
    suffix = " / depth" if source.is_planar else ""
    yield from mean_figure(drops, "volume", f"Mean volume{suffix}", FORM, depth)
    for column, label in _RATIOS.items():
        for figure in mean_figure(drops, column, label, FORM):
            yield replace(
                figure, interval=None if figure.interval is None else figure.interval.clip(0, 1)
            )
    basis = ", ".join(filter(None, [depth, extent]))
    for name, label in (("volume", "Total volume"), ("area", "Interfacial area")):
        total = float(drops[name] @ drops.copies)
        yield Figure(f"total_{name}", total, label + suffix, TOTALS, basis=basis)
    yield counted("at_walls", (last.wall & (last.kind == DROPLET)).sum(), "At walls")
    if last.border.any():
        yield counted("cut_by_edge", last.border.sum(), "Cut by the edge")
    yield counted("left_out", len(last) - len(drops) - last.border.sum(), "Left out")
    yield counted("unfamiliar", drops.unfamiliar.sum())  # shapes that the model cannot represent


def _extent(geometry: Geometry) -> str:
    """Say whether the count and the totals are of the domain or of the whole, where they differ."""
    domains = domains_in_whole(geometry)
    if domains > 1:
        return f"of the whole, which is {domains} times the part that was solved"
    return "of the domain" if geometry.mirrors or geometry.cyclic else ""
