"""The list of cases, each with its role."""

from collections.abc import Hashable, Iterable
from dataclasses import replace
from itertools import count

from qtpy.QtCore import Qt, Signal
from qtpy.QtWidgets import QHeaderView, QTreeWidget, QTreeWidgetItem
from superqt.utils import signals_blocked

from napari_droptrack.errors import InputError
from napari_droptrack.forecast.cases import Case, Split
from napari_droptrack.gui.parts import Choice


class CaseList(QTreeWidget):
    chosen = Signal()
    roles_changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.cases: list[Case] = []
        self._roles: list[Choice] = []
        self._names: dict[Hashable, str] = {}  # of the cases that were added one by one
        self.setHeaderLabels(["Case", "Steps", "Role"])
        self.setRootIsDecorated(False)
        self.setFixedHeight(112)
        self.setToolTip("Select a case to see its forecast. Test cases stay out of training.")
        self.header().setStretchLastSection(False)
        self.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.setColumnWidth(1, 50)
        self.setColumnWidth(2, 115)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.currentItemChanged.connect(lambda: self.chosen.emit())

    def display(self, entries: Iterable[tuple[Case, str | None]]) -> None:
        """Selects the first test case, or else the last case."""
        with signals_blocked(self):
            self.clear()
            self.cases, self._roles = [], []
            for case, role in entries:
                choice = Choice("How training uses this case.", Split._fields)
                choice.setCurrentText(role or "train")
                choice.currentTextChanged.connect(lambda: self.roles_changed.emit())
                self.setItemWidget(QTreeWidgetItem(self, [case.name, str(len(case))]), 2, choice)
                self.cases.append(case)
                self._roles.append(choice)
            if self.cases:
                self.select((self.split.test or self.cases[::-1])[0].name)

    def with_added(self, case: Case, origin: Hashable) -> list[tuple[Case, str | None]]:
        """The entries, with this case in place of the last one from the same origin."""
        others = [entry for entry in self.entries if entry[0].name != self._names.get(origin)]
        taken = {other.name for other, _ in others}
        names = (f"{case.name} ({number})" if number > 1 else case.name for number in count(1))
        self._names[origin] = name = next(name for name in names if name not in taken)
        return [*others, (replace(case, name=name), None)]

    @property
    def entries(self) -> list[tuple[Case, str]]:
        return [
            (case, role.currentText()) for case, role in zip(self.cases, self._roles, strict=True)
        ]

    @property
    def split(self) -> Split:
        return Split(
            *([case for case, role in self.entries if role == own] for own in Split._fields)
        )

    @property
    def current(self) -> Case:
        if not self.cases:
            raise InputError("Open some cases first.")
        return self.cases[self.currentIndex().row()]

    def _row(self, name: str) -> int:
        return [case.name for case in self.cases].index(name)

    def select(self, name: str) -> None:
        self.setCurrentItem(item := self.topLevelItem(self._row(name)))
        self.scrollToItem(item)

    def set_role(self, name: str, role: str) -> None:
        self._roles[self._row(name)].setCurrentText(role)
