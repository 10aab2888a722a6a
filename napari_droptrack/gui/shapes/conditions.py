"""The list of results: a tick for those to compare, and a column for each condition."""

import math
from collections.abc import Mapping, Sequence

from qtpy.QtCore import Qt, Signal
from qtpy.QtWidgets import QTableWidget, QTableWidgetItem
from superqt.utils import signals_blocked

from napari_droptrack.support.errors import InputError


class ConditionsTable(QTableWidget):
    edited = Signal()

    def __init__(self) -> None:
        super().__init__(0, 1)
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

    def offer(self, names: Sequence[str]) -> None:
        """Those that were there keep their ticks and their conditions."""
        with signals_blocked(self):
            for row, name in reversed(list(enumerate(self._names))):
                if name not in names:
                    self.removeRow(row)
            for name in (own for own in names if own not in self._names):
                item = QTableWidgetItem(name)
                item.setFlags(Qt.ItemFlag.ItemIsEnabled | Qt.ItemFlag.ItemIsUserCheckable)
                item.setCheckState(Qt.CheckState.Checked)
                self.insertRow(row := self.rowCount())
                self.setItem(row, 0, item)
        self.setColumnWidth(0, min(self.sizeHintForColumn(0) + 12, 220))

    def add_condition(self, name: str) -> int:
        """Returns its column."""
        if name not in self._conditions:
            labels = ["Result", *self._conditions, name]
            self.setColumnCount(len(labels))
            self.setHorizontalHeaderLabels(labels)
        return 1 + self._conditions.index(name)

    def fill(self, rows: Mapping[str, Mapping[str, float]]) -> None:
        with signals_blocked(self):
            for name, row in rows.items():
                for condition, value in row.items():
                    cell = QTableWidgetItem("" if math.isnan(value) else f"{value:.12g}")
                    self.setItem(self._names.index(name), self.add_condition(condition), cell)
        self.edited.emit()

    def ticked(self) -> dict[str, dict[str, float]]:
        """Each ticked result's conditions, as far as they are filled in."""
        rows: dict[str, dict[str, float]] = {}
        for row, name in enumerate(self._names):
            if self.item(row, 0).checkState() == Qt.CheckState.Checked:
                cells = {own: self.item(row, 1 + n) for n, own in enumerate(self._conditions)}
                texts = {own: cell.text().strip() for own, cell in cells.items() if cell}
                rows[name] = {own: _number(text, name) for own, text in texts.items() if text}
        return rows


def _number(text: str, name: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(f"{name}: {text!r} is no number; type one such as 0.5") from None
