"""The list of cases, each with its role."""

from collections.abc import Sequence

from qtpy.QtCore import Qt, Signal
from qtpy.QtWidgets import QHeaderView, QTreeWidget, QTreeWidgetItem
from superqt.utils import signals_blocked

from napari_droptrack.forecast.data.cases import Case, Split
from napari_droptrack.gui.common.parts import Choice
from napari_droptrack.gui.mixer.state import Entry

NAME, STEPS, ROLE = range(3)  # columns


class CaseList(QTreeWidget):
    chosen = Signal(int)  # a row
    role_chosen = Signal(object, str)  # a case, and its role

    def __init__(self) -> None:
        super().__init__()
        self._listed: list[Case] = []
        self.setHeaderLabels(["Case", "Steps", "Role"])
        self.setRootIsDecorated(False)
        self.setFixedHeight(112)
        self.setToolTip("Select a case to see its forecast. Test cases stay out of training.")
        self.header().setStretchLastSection(False)
        self.header().setSectionResizeMode(NAME, QHeaderView.ResizeMode.Stretch)
        self.setColumnWidth(STEPS, 50)
        self.setColumnWidth(ROLE, 115)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.currentItemChanged.connect(
            lambda item: self.chosen.emit(self.indexOfTopLevelItem(item))
        )

    def display(self, entries: Sequence[Entry], row: int) -> None:
        with signals_blocked(self):
            if (cases := [entry.case for entry in entries]) != self._listed:
                self._list(cases)
            for index, entry in enumerate(entries):
                self.itemWidget(self.topLevelItem(index), ROLE).setCurrentText(entry.role)
            if entries and self.currentIndex().row() != row:
                self.setCurrentItem(item := self.topLevelItem(row))
                self.scrollToItem(item)

    def _list(self, cases: list[Case]) -> None:
        self.clear()
        self._listed = cases
        for case in cases:
            choice = Choice("How training uses this case.", Split._fields)
            choice.currentTextChanged.connect(lambda role, c=case: self.role_chosen.emit(c, role))
            self.setItemWidget(QTreeWidgetItem(self, [case.name, str(len(case))]), ROLE, choice)
