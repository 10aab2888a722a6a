"""From drops over time to a case for Mixer Forecast."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from napari_droptrack.forecast.data.cases import Case


def case_of(
    name: str,
    drops: pd.DataFrame,
    times: np.ndarray,
    length_unit: str | None,
    time_unit: str | None,
) -> "Case":
    """The count, the interfacial area and the volumes at each time.

    `drops` has each drop's `volume`, `area` and `step` (its index into `times`), in order of step.
    """
    from napari_droptrack.forecast.data.cases import Case  # an analysis loads no forecasting

    steps = len(times)
    volumes = np.split(drops.volume.to_numpy(), np.searchsorted(drops.step, range(1, steps)))
    counts = np.bincount(drops.step, minlength=steps)
    areas = np.bincount(drops.step, drops.area, steps)
    table = pd.DataFrame({"ND": counts, "IA": areas}, times)
    units = {"time": time_unit} if time_unit else {}
    return Case(name, table, volumes, length_unit=length_unit, units=units)
