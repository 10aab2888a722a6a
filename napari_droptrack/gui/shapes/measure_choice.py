"""A choice among a table's measures that outlasts a calibration."""

from collections.abc import Sequence

import pandas as pd

from napari_droptrack.gui.common.parts import Choice
from napari_droptrack.support.units import best_known, split_unit

_NO_MEASURES = ("droplet", "inside", "phase_rad", "weight")


class MeasureChoice(Choice):
    """It lists "diameter", which stands for `diameter_um` once there is one."""

    def __init__(self, tip: str, first: Sequence[str] = ()) -> None:
        super().__init__(tip, first)
        self._first = first
        self._columns: dict[str, str] = {}

    def offer_from(self, table: pd.DataFrame, preferred: str | None = None) -> None:
        names = (name for name in table.select_dtypes("number") if name not in _NO_MEASURES)
        self._columns = {"time": "frame"} | {
            split_unit(name)[0].replace("_", " "): best_known(name, table) for name in names
        }
        self.offer([*self._first, *self._columns], preferred)

    @property
    def column(self) -> str:
        """Empty for one of the `first` entries."""
        return self._columns.get(self.currentText(), "")
