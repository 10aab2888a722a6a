"""Questions and file choosers."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QFileDialog, QMessageBox, QWidget


def ask(parent: QWidget, question: str, *answers: str) -> str:
    """Ask a question and return the chosen answer. Closing the box chooses the last one."""
    box = QMessageBox(QMessageBox.Icon.Question, "Droptrack", question, parent=parent)
    box.setTextFormat(Qt.TextFormat.PlainText)
    buttons = [box.addButton(answer, QMessageBox.ButtonRole.ActionRole) for answer in answers]
    box.setEscapeButton(buttons[-1])
    box.exec()
    clicked = box.clickedButton()
    return answers[buttons.index(clicked)] if clicked else answers[-1]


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
    """Ask where to save a file, and call `action` with its path."""
    dialog = QFileDialog(parent, "Save", name)
    dialog.setNameFilters([f"{suffix.upper()} (*.{suffix})" for suffix in suffixes])
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    # The dialog adds the suffix itself, so that it asks about overwriting the right file.
    dialog.setDefaultSuffix(suffixes[0])
    dialog.filterSelected.connect(lambda kind: dialog.setDefaultSuffix(kind.split()[0].lower()))
    if dialog.exec():
        action(Path(dialog.selectedFiles()[0]))


def choose_results_folder(
    parent: QWidget,
    action: Callable[[Path, bool], Any],
    names: Iterable[str],
    caution: Callable[[Path], str] = lambda _folder: "",
) -> None:
    """Ask for a folder, and call `action(folder, overwrite)`.

    If the folder has any of the files in `names`, the user is asked first. `caution(folder)` gives
    any further sentences for that question.
    """

    def chosen(folder: Path) -> None:
        has_results = any((folder / name).exists() for name in names)
        if has_results:
            question = f"Replace the results in {folder}? {caution(folder)}".strip()
            if ask(parent, question, "Replace", "Cancel") != "Replace":
                return
        action(folder, has_results)

    choose_folder(parent, chosen)
