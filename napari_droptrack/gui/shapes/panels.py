"""The panels that only show a result: its sizes, and the Fourier view."""

from functools import partial

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QWidget
from superqt import QLabeledSlider
from superqt.utils import signals_blocked

from napari_droptrack.gui.common.canvas import Canvas
from napari_droptrack.gui.common.parts import Choice, TextTable, column, headline, row
from napari_droptrack.gui.common.runner import guarded
from napari_droptrack.gui.shapes.workspace import Workspace
from napari_droptrack.plots import droplets, shapes
from napari_droptrack.results.wording import answer, per_still, readable

_SCOPES = {"Pooled": readable, "Per file": per_still}


class Sizes(QWidget):
    def __init__(self, space: Workspace) -> None:
        super().__init__()
        self._space = space
        self.runner = space.runner
        self.figures = TextTable()
        self.answer = headline()
        self.answer.setStyleSheet("font-weight: bold; font-size: 15px")
        hint = "Press Find droplets, and the sizes will show here."
        self.canvas = Canvas(space.viewer, space.runner, hint, space.figure_style)
        self.scope = Choice("The figures of all pictures together, or a row for each.", _SCOPES)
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
        if (result := self._space.state.result) is None:
            self.answer.clear()
            self.figures.clear()
            self.canvas.display(None)
            return
        self.answer.setText(answer(result.summary))
        self.scope.setVisible(bool(result.source.stills))
        words = _SCOPES[self.scope.currentText()] if result.source.stills else readable
        self.figures.display(words(result.summary))
        style = self._space.figure_style.settings
        self.canvas.display(partial(droplets.sizes, result=result, style=style))


class Fourier(QWidget):
    def __init__(self, space: Workspace) -> None:
        super().__init__()
        self._space = space
        self.slider = QLabeledSlider(Qt.Orientation.Horizontal)
        self.slider.setRange(1, 40)
        self.slider.setValue(space.form.settings.harmonics)
        self.slider.setToolTip("Harmonics in the Fourier overlay and the export. The paper uses 2.")
        hint = "Click a droplet to see its spectrum."
        self.spectrum, self.error = (
            Canvas(space.viewer, space.runner, hint, space.figure_style) for _ in range(2)
        )
        saves = row("Spectrum", self.spectrum.save_button(), "Error", self.error.save_button())
        column(row("Harmonics", self.slider), self.spectrum, self.error, saves, parent=self)
        self.slider.valueChanged.connect(lambda value: space.form.set(harmonics=value))
        space.changed.connect(self._refresh)
        space.selection_changed.connect(self._refresh)

    def _refresh(self) -> None:
        if (result := self._space.state.result) is None:
            self.spectrum.display(None)
            self.error.display(None)
            return
        harmonics = result.settings.harmonics
        chosen = result.outlines(self._space.selected_rows[:1])
        with signals_blocked(self.slider):
            self.slider.setValue(harmonics)
        for canvas, plot in ((self.spectrum, shapes.spectrum), (self.error, shapes.truncation)):
            canvas.display(
                partial(plot, contour=chosen[0], harmonics=harmonics) if len(chosen) else None
            )
