"""A list of a table's measures, in which the choice stays when a pixel size is entered."""

from collections.abc import Sequence

import pandas as pd

from napari_droptrack.gui.common.parts import Choice
from napari_droptrack.support.units import best_known, split_unit

_NO_MEASURES = ("droplet", "inside", "phase_rad", "weight")


def _label(column: str) -> str:
    return split_unit(column)[0].replace("_", " ")


class MeasureChoice(Choice):
    """Lists measures without their unit: "diameter" is `diameter_um`, or else `diameter_px`."""

    def __init__(self, tip: str, first: Sequence[str] = ()) -> None:
        super().__init__(tip, first)
        self._first = first
        self._columns: dict[str, str] = {}

    def offer_from(self, table: pd.DataFrame, preferred: str | None = None) -> None:
        names = (name for name in table.select_dtypes("number") if name not in _NO_MEASURES)
        self._columns = {"time": "frame"}
        for name in names:
            self._columns[_label(name)] = best_known(name, table)
        self.offer([*self._first, *self._columns], preferred)

    def choose(self, column: str) -> None:
        self.setCurrentText(_label(column))

    @property
    def column(self) -> str:
        """The chosen measure's column, or "" if one of the `first` entries is chosen."""
        return self._columns.get(self.currentText(), "")
