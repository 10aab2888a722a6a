"""The Table tab. A row leads to its droplet, and a selected droplet to its row."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from qtpy.QtCore import QAbstractTableModel, QItemSelection, QItemSelectionModel, Qt
from qtpy.QtWidgets import QAbstractItemView, QTableView

from napari_droptrack.gui.common.workspace.workspace import Workspace
from napari_droptrack.plots.figures import axis_label
from napari_droptrack.support.units import Shown

MAX_MARKED_ROWS = 2000
COLUMN_WIDTH_PX = 92  # unless its heading needs more
_FIRST_COLUMNS = (
    "droplet",
    "kind",
    "diameter_um",
    "diameter_px",
    "diameter",
    "inner_count",
    "confidence",
    "time",
    "frame",
    "track",
    "counted",
)


class _Rows(QAbstractTableModel):
    """Only the cells in view are ever read, so a million rows cost no more than ten."""

    def __init__(self) -> None:
        super().__init__()
        self.table = pd.DataFrame({"droplet": []})
        self.order = np.empty(0, int)
        self._sorting = "droplet", True
        self.unit_of: Callable[[str], str] = lambda _column: ""  # where a name does not end in it

    def display(self, table: pd.DataFrame) -> None:
        self.beginResetModel()
        first = [name for name in _FIRST_COLUMNS if name in table]
        if "diameter_um" in table and "diameter" in table:  # the same, in a field's own unit
            first.remove("diameter")
        others = [name for name in table if name not in first]
        self.table = table[first + others]
        name, ascending = self._sorting
        values = self.table.get(name, table.droplet).reset_index(drop=True)
        self.order = values.sort_values(ascending=ascending, kind="stable").index.to_numpy()
        self.endResetModel()

    def sort(self, column: int, order: Any) -> None:
        self._sorting = self.table.columns[column], order == Qt.SortOrder.AscendingOrder
        self.display(self.table)

    @property
    def droplets(self) -> np.ndarray:
        return self.table.droplet.to_numpy()[self.order]

    def rowCount(self, _parent: Any = None) -> int:  # noqa: N802 - Qt's name
        return len(self.order)

    def columnCount(self, _parent: Any = None) -> int:  # noqa: N802 - Qt's name
        return self.table.shape[1]

    def headerData(self, section: int, side: Any, role: int) -> str | None:  # noqa: N802 - Qt's name
        is_name = role == Qt.ItemDataRole.DisplayRole and side == Qt.Orientation.Horizontal
        if not is_name:
            return None
        column = self.table.columns[section]
        return Shown(1, self.unit_of(column)).label(axis_label(column))

    def data(self, index: Any, role: int = Qt.ItemDataRole.DisplayRole) -> str | None:
        if role != Qt.ItemDataRole.DisplayRole:
            return None
        value = self.table.iat[self.order[index.row()], index.column()]
        if pd.isna(value):
            return ""
        return f"{value:.4g}" if isinstance(value, float | np.floating) else str(value)


class DropletTable(QTableView):
    def __init__(self, space: Workspace[Any]) -> None:
        super().__init__()
        self._space = space
        self._syncing = False  # keeps the two selections from setting each other in a loop
        self.rows = _Rows()
        self.setModel(self.rows)
        self.setToolTip("Click a heading to sort, and a row to go to its droplet.")
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.horizontalHeader().setSortIndicator(0, Qt.SortOrder.AscendingOrder)
        self.setSortingEnabled(True)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(20)
        self.horizontalHeader().setDefaultSectionSize(COLUMN_WIDTH_PX)
        self.selectionModel().selectionChanged.connect(self._chosen)
        self.rows.modelReset.connect(self._mark_selection)
        space.changed.connect(self._refresh)
        space.selection_changed.connect(self._mark_selection)

    def showEvent(self, event: Any) -> None:  # noqa: N802 - Qt's name
        super().showEvent(event)
        self._refresh()

    def _refresh(self) -> None:
        if self.isVisible():
            result = self._space.state.result
            if result is not None:
                self.rows.unit_of = result.unit_of
            self.rows.display(result.table if result else pd.DataFrame({"droplet": []}))
            header = self.horizontalHeader()
            for section in range(header.count()):
                header.resizeSection(section, max(header.sectionSizeHint(section), COLUMN_WIDTH_PX))

    def _mark_selection(self) -> None:
        if self._syncing or not self.isVisible():
            return
        is_selected = np.isin(self.rows.droplets, self._space.state.selected)
        rows = np.flatnonzero(is_selected)[:MAX_MARKED_ROWS]
        last_column = self.rows.columnCount() - 1
        marked = QItemSelection()
        for row in rows.tolist():
            marked.select(self.rows.index(row, 0), self.rows.index(row, last_column))
        self._syncing = True
        self.selectionModel().select(marked, QItemSelectionModel.SelectionFlag.ClearAndSelect)
        self._syncing = False
        if len(rows):
            self.scrollTo(self.rows.index(rows[0], max(self.columnAt(0), 0)))

    def _chosen(self) -> None:
        if self._syncing:
            return
        blocks = self.selectionModel().selection()
        rows = [row for block in blocks for row in range(block.top(), block.bottom() + 1)]
        self._syncing = True
        self._space.select(self.rows.droplets[rows], reveal=True)
        self._syncing = False
