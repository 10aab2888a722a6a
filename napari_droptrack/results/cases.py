"""Turn drops over time into a case: the time series of one run that Mixer Forecast reads."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from napari_droptrack.forecast.data.cases import Case


def build_case(
    name: str,
    drops: pd.DataFrame,
    times: np.ndarray,
    length_unit: str | None,
    time_unit: str | None,
) -> "Case":
    """Return the drop count (ND), the interfacial area (IA) and the drop volumes at each time.

    `drops` has each drop's `volume`, `area` and `step` (its index into `times`), in order of step.
    """
    from napari_droptrack.forecast.data.cases import Case  # forecasting is loaded only here

    steps = len(times)
    first_rows = np.searchsorted(drops.step, range(1, steps))
    volumes = np.split(drops.volume.to_numpy(), first_rows)  # an array for each step
    counts = np.bincount(drops.step, minlength=steps)
    areas = np.bincount(drops.step, weights=drops.area, minlength=steps)
    table = pd.DataFrame({"ND": counts, "IA": areas}, index=times)
    units = {"time": time_unit} if time_unit else {}
    return Case(name, table, volumes, length_unit=length_unit, units=units)
