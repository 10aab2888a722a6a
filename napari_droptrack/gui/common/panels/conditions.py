"""The list of results: a tick for those to compare, and a column for each condition."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
from qtpy.QtCore import Qt, Signal
from qtpy.QtGui import QIcon
from qtpy.QtWidgets import QTableWidget, QTableWidgetItem
from superqt.utils import signals_blocked

from napari_droptrack.io.cases.tables import as_numbers
from napari_droptrack.support.errors import InputError


class ConditionsTable(QTableWidget):
    edited = Signal()

    def __init__(self) -> None:
        super().__init__(0, 1)
        self._keys: list[Hashable] = []
        self.setHorizontalHeaderLabels(["Result"])
        self.verticalHeader().hide()
        self.setToolTip("Tick the results to compare, and type each one's conditions.")
        self.itemChanged.connect(lambda _: self.edited.emit())

    @property
    def _names(self) -> list[str]:
        return [self.item(row, 0).text() for row in range(self.rowCount())]

    @property
    def _conditions(self) -> list[str]:
        return [self.horizontalHeaderItem(index).text() for index in range(1, self.columnCount())]

    def offer(self, names: Mapping[Hashable, str]) -> None:
        """List these results. Those that were there keep their ticks and conditions.

        The keys identify the results, so that one may be renamed.
        """
        with signals_blocked(self):
            for row in reversed(range(len(self._keys))):
                if self._keys[row] not in names:
                    self.removeRow(row)
            for row, (key, name) in enumerate(names.items()):
                if key not in self._keys:
                    self.insertRow(row)
                    item = QTableWidgetItem()
                    self.setItem(row, 0, item)
                    item.setFlags(Qt.ItemFlag.ItemIsEnabled | Qt.ItemFlag.ItemIsUserCheckable)
                    item.setCheckState(Qt.CheckState.Checked)
                self.item(row, 0).setText(name)
        self._keys = list(names)
        self.setColumnWidth(0, min(self.sizeHintForColumn(0) + 36, 240))  # with room for an icon

    def set_icon(self, row: int, icon: QIcon, tip: str) -> None:
        with signals_blocked(self):
            self.item(row, 0).setIcon(icon)
            self.item(row, 0).setToolTip(tip)

    def add_condition(self, name: str) -> int:
        """Add a column for a condition, unless it has one, and return that column's index."""
        if name not in self._conditions:
            labels = ["Result", *self._conditions, name]
            self.setColumnCount(len(labels))
            self.setHorizontalHeaderLabels(labels)
        return 1 + self._conditions.index(name)

    def fill(self, rows: Mapping[str, Mapping[str, Any]]) -> None:
        with signals_blocked(self):
            for name, row in rows.items():
                for condition, value in row.items():
                    cell = QTableWidgetItem(value if isinstance(value, str) else f"{value:.12g}")
                    self.setItem(self._names.index(name), self.add_condition(condition), cell)
        self.edited.emit()

    def ticked(self) -> dict[str, dict[str, Any]]:
        """Return each ticked result's conditions, as far as they are filled in."""
        rows = {
            name: self._filled_in(row)
            for row, name in enumerate(self._names)
            if self.item(row, 0).checkState() == Qt.CheckState.Checked
        }
        for condition in self._conditions:
            _make_numbers([row for row in rows.values() if condition in row], condition)
        return rows

    def _filled_in(self, row: int) -> dict[str, Any]:
        texts = {}
        for index, condition in enumerate(self._conditions, 1):
            cell = self.item(row, index)
            if cell is not None and cell.text().strip():
                texts[condition] = cell.text().strip()
        return texts


def _make_numbers(rows: list[dict[str, Any]], condition: str) -> None:
    """Turn a condition's texts into numbers in place, unless all of them are words."""
    numbers = as_numbers([row[condition] for row in rows])
    if np.isfinite(numbers).any():
        for row, number in zip(rows, numbers.tolist(), strict=True):
            if not np.isfinite(number):
                raise InputError(f"{condition}: {row[condition]!r} is no number, as the others are")
            row[condition] = number
