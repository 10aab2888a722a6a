"""Questions and file choosers."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QFileDialog, QMessageBox, QWidget


def ask(parent: QWidget, question: str, *answers: str) -> str:
    """The answer that was chosen. Closing the box counts as the last one."""
    box = QMessageBox(QMessageBox.Icon.Question, "Droptrack", question, parent=parent)
    box.setTextFormat(Qt.TextFormat.PlainText)
    buttons = [box.addButton(answer, QMessageBox.ButtonRole.ActionRole) for answer in answers]
    box.setEscapeButton(buttons[-1])
    box.exec()
    return answers[buttons.index(box.clickedButton())] if box.clickedButton() else answers[-1]


def choose_file(parent: QWidget, action: Callable[[Path], Any], kinds: str = "") -> None:
    if name := QFileDialog.getOpenFileName(parent, "Open", "", kinds)[0]:
        action(Path(name))


def choose_files(parent: QWidget, action: Callable[[list[str]], Any]) -> None:
    if names := QFileDialog.getOpenFileNames(parent, "Open")[0]:
        action(names)


def choose_folder(parent: QWidget, action: Callable[[Path], Any]) -> None:
    if name := QFileDialog.getExistingDirectory(parent, "Choose a folder"):
        action(Path(name))


def choose_destination(
    parent: QWidget, action: Callable[[Path], Any], name: str, *suffixes: str
) -> None:
    """The dialog adds the suffix itself, so that its question about overwriting is the true one."""
    dialog = QFileDialog(parent, "Save", name)
    dialog.setNameFilters([f"{suffix.upper()} (*.{suffix})" for suffix in suffixes])
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setDefaultSuffix(suffixes[0])
    dialog.filterSelected.connect(lambda kind: dialog.setDefaultSuffix(kind.split()[0].lower()))
    if dialog.exec():
        action(Path(dialog.selectedFiles()[0]))


def choose_results_folder(
    parent: QWidget, action: Callable[[Path, bool], Any], names: Iterable[str]
) -> None:
    """Calls `action(folder, overwrite)`, after asking if results are already there."""

    def chosen(folder: Path) -> None:
        taken = any((folder / name).exists() for name in names)
        if (
            not taken
            or ask(parent, f"Replace the results in {folder}?", "Replace", "Cancel") == "Replace"
        ):
            action(folder, taken)

    choose_folder(parent, chosen)
