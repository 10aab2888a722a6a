"""The Sizes tab: the answer in bold, the distribution of sizes, and every figure."""

from functools import partial
from typing import Any

from qtpy.QtWidgets import QWidget

from napari_droptrack.gui.common.parts import Choice, TextTable, column, headline, row
from napari_droptrack.gui.common.runner import guarded
from napari_droptrack.gui.common.workspace.workspace import Workspace
from napari_droptrack.plots import droplets
from napari_droptrack.results import wording

POOLED = "Pooled"
PER_FILE = "Per file"


class Sizes(QWidget):
    def __init__(self, space: Workspace[Any]) -> None:
        super().__init__()
        self._space = space
        self.runner = space.runner
        self.figures = TextTable()
        self.answer = headline()
        self.answer.setStyleSheet("font-weight: bold; font-size: 15px")
        self.canvas = space.new_plot(f"Press {space.run_label}, and the sizes will show here.")
        self.scope = Choice(
            "The figures of all pictures together, or a row for each.", [POOLED, PER_FILE]
        )
        self.scope.hide()
        style = space.figure_style
        style.field("bins").setPlaceholderText("automatic")
        style.field("log_axis").setText("Log axis")
        footer = row(
            "Bins",
            style.field("bins"),
            style.field("log_axis"),
            self.scope,
            self.canvas.save_button(),
        )
        column(self.answer, self.canvas, self.figures, footer, parent=self)
        for signal in (space.changed, style.changed, self.scope.currentTextChanged):
            signal.connect(self._refresh)

    @guarded
    def _refresh(self, *_: object) -> None:
        result = self._space.state.result
        has_stills = result is not None and "stills" in result.summary
        self.scope.setVisible(has_stills)
        if result is None:
            self.answer.clear()
            self.figures.clear()
            self.canvas.display(None)
            return
        self.answer.setText(wording.answer(result))
        if has_stills and self.scope.currentText() == PER_FILE:
            self.figures.display(wording.per_still(result.stills))
        else:
            self.figures.display(wording.readable(result))
        style = self._space.figure_style.settings
        self.canvas.display(partial(droplets.sizes, result=result, style=style))
