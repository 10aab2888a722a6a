"""The course of a 3-D run."""

from typing import TYPE_CHECKING

import pandas as pd
from matplotlib.axes import Axes

from napari_droptrack.forecast.wording import handy
from napari_droptrack.plots.figures import BLUE

if TYPE_CHECKING:
    from napari_droptrack.results.fields.result import Dispersion


def course(axes: Axes, drops: "Dispersion") -> pd.DataFrame:
    """Drop count, interfacial area and Sauter diameter."""
    counted = drops.table[drops.table.counted]
    cubes, squares = ((counted.diameter**power).groupby(counted.frame).sum() for power in (3, 2))
    table = drops.case.table.rename_axis("time").reset_index().assign(d32=cubes / squares)
    unit = (drops.length_unit or "").replace("um", "µm")
    factor, unit = handy(counted.diameter.median(), unit) if unit else (1, "")
    panels = {
        "drops": table.ND,
        "area" + f" ({unit}²)" * bool(unit): table.IA * factor**2,
        "d32" + f" ({unit})" * bool(unit): table.d32 * factor,
    }
    figure = axes.figure
    axes.remove()
    for own, (label, values) in zip(figure.subplots(3, sharex=True), panels.items(), strict=True):
        own.plot(table.time, values, ".-", color=BLUE)
        own.set(ylabel=label, ylim=(0, 1.1 * values.max() if values.max() > 0 else 1))
    figure.axes[0].locator_params("y", integer=True)
    figure.axes[-1].locator_params("x", nbins=5)
    figure.axes[-1].set_xlabel("time" + f" ({drops.time_unit})" * bool(drops.time_unit))
    figure.align_ylabels()
    return table
