"""Mixer Forecast's list of simulation runs (cases), each with a role: train, validation or test."""

import html
from collections.abc import Mapping, Sequence

from qtpy.QtCore import Qt, Signal
from qtpy.QtWidgets import QHeaderView, QTreeWidget, QTreeWidgetItem
from superqt.utils import signals_blocked

from napari_droptrack.forecast.data.cases import ROLES, Case
from napari_droptrack.gui.common.parts import Choice
from napari_droptrack.gui.mixer.state import Entry

NAME, STEPS, ROLE = range(3)  # the numbers of the list's columns


class CaseList(QTreeWidget):
    chosen = Signal(int)  # a row
    role_chosen = Signal(object, str)  # a case, and its role

    def __init__(self) -> None:
        super().__init__()
        self._cases: list[Case] = []
        self.setHeaderLabels(["Case", "Steps", "Role"])
        self.setRootIsDecorated(False)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.setMinimumHeight(112)
        self.setToolTip("Select a case to see its forecast. Test cases stay out of training.")
        self.header().setStretchLastSection(False)
        self.header().setSectionResizeMode(NAME, QHeaderView.ResizeMode.Stretch)
        self.setColumnWidth(STEPS, 45)
        self.setColumnWidth(ROLE, 100)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.currentItemChanged.connect(
            lambda item: self.chosen.emit(self.indexOfTopLevelItem(item))
        )

    def display(self, entries: Sequence[Entry], row: int, set_aside: Mapping[str, str]) -> None:
        """List the cases, and select `row`.

        `set_aside` says, by name, why training left a case out. Those cases are struck out.
        """
        with signals_blocked(self):
            cases = [entry.case for entry in entries]
            if cases != self._cases:
                self._fill(cases)
            for index, entry in enumerate(entries):
                item = self.topLevelItem(index)
                self.itemWidget(item, ROLE).setCurrentText(entry.role)
                reason = set_aside.get(entry.case.name) if entry.role != "test" else None
                font = item.font(NAME)
                font.setStrikeOut(bool(reason))
                item.setFont(NAME, font)
                item.setToolTip(NAME, f"Set aside: {html.escape(reason)}<br>" if reason else "")
            if entries and self.currentIndex().row() != row:
                item = self.topLevelItem(row)
                self.setCurrentItem(item)
                self.scrollToItem(item)

    def _fill(self, cases: list[Case]) -> None:
        self.clear()
        self._cases = cases
        for case in cases:
            choice = Choice("How training uses this case.", ROLES)
            choice.setStyleSheet("padding: 0 4px; margin: 0; min-height: 18px")
            choice.currentTextChanged.connect(
                lambda role, case=case: self.role_chosen.emit(case, role)
            )
            self.setItemWidget(QTreeWidgetItem(self, [case.name, str(len(case))]), ROLE, choice)
