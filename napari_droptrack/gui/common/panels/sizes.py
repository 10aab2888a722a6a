"""The Answer tab: the answer in bold, its main figures, and the distribution of sizes."""

from typing import Any

from qtpy.QtWidgets import QSizePolicy, QWidget

from napari_droptrack.gui.common.labels import with_labels
from napari_droptrack.gui.common.parts import (
    Choice,
    TextTable,
    column,
    headline,
    message_label,
    row,
)
from napari_droptrack.gui.common.runner import guarded
from napari_droptrack.gui.common.workspace.workspace import Workspace
from napari_droptrack.plots.leading import leading_plot
from napari_droptrack.results import wording
from napari_droptrack.results.result import Result

MAIN, EVERY, PER_FILE = "Main figures", "All figures", "Per file"
MAX_ROWS = 9  # With more, the table scrolls.


class Sizes(QWidget):
    def __init__(self, space: Workspace[Any]) -> None:
        super().__init__()
        self._space = space
        self.runner = space.runner
        self.figures = TextTable()
        self.answer = headline()
        self.answer.setStyleSheet("font-weight: bold; font-size: 15px")
        self.canvas = space.new_plot(f"Press {space.run_label}, and the sizes will show here.")
        tip = "The figures that this kind of experiment is done for, all, or a row per picture."
        self.scope = Choice(tip, [MAIN, EVERY])
        style = space.figure_style
        style.field("bins").setPlaceholderText("automatic")
        style.field("log_axis").setText("Log axis")
        self._binning = row("Bins", style.field("bins"), style.field("log_axis"))
        self._footer = row(self._binning, self.canvas.save_button())
        self._footnote = message_label()
        self._footnote.setText("* Point at it for what it assumes.")
        self._footnote.setStyleSheet("font-size: 11px")
        self._footnote.setWordWrap(False)
        self._footnote.hide()
        self._table = column(self.figures, row(self.scope, self._footnote))
        self._table.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Maximum)
        self._table.hide()
        self._binning.hide()
        column(self.answer, self._table, self.canvas, self._footer, parent=self)
        self.layout().addStretch(0)  # which takes the plot's room while that is hidden
        self.layout().setStretchFactor(self.canvas, 1)
        for signal in (space.changed, style.changed, self.scope.currentTextChanged):
            signal.connect(self._refresh)

    def show_plot(self, shown: bool) -> None:
        self.canvas.setVisible(shown)
        self._footer.setVisible(shown)

    def add_below_figures(self, part: QWidget) -> None:
        layout = self.layout()
        layout.insertWidget(layout.indexOf(self.canvas), part)

    @guarded
    def _refresh(self, *_: object) -> None:
        result = self._space.state.result
        has_stills = result is not None and "stills" in result.summary
        self.scope.offer([MAIN, EVERY, PER_FILE] if has_stills else [MAIN, EVERY], MAIN)
        self._table.setVisible(result is not None)
        self._footnote.hide()
        if result is None:
            self._binning.hide()
            self.answer.clear()
            self.figures.clear()
            self.canvas.display(None)
            return
        self._binning.setVisible(not wording.are_all_attached(result))
        self.answer.setText(wording.answer(result))
        if self.scope.currentText() == PER_FILE:
            self.figures.display(wording.per_still(result.stills))
        else:
            self._show_figures(result)
        self.figures.fit(MAX_ROWS, may_shrink=True)
        style = self._space.figure_style.settings
        self.canvas.display(leading_plot(result, style))

    def _show_figures(self, result: Result) -> None:
        shows_all = self.scope.currentText() == EVERY
        table = wording.readable(result) if shows_all else wording.key_figures(result)
        self.figures.display(table)
        basis_of = {figure.label: figure.basis for figure in result.figures_by_name.values()}
        bases = [basis_of[label] for label in table.Figure]
        self.figures.add_tooltips(
            with_labels(f"Basis: {basis}.") if basis else "" for basis in bases
        )
        self._footnote.setVisible(any(bases))
