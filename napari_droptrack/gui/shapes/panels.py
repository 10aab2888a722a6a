"""The panels that only show a result: sizes, the Fourier view, and measures over time."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QWidget
from superqt import QLabeledSlider
from superqt.utils import signals_blocked

from napari_droptrack.gui.common.canvas import Canvas
from napari_droptrack.gui.common.parts import Choice, TextTable, column, row
from napari_droptrack.gui.shapes.shape_map import measures
from napari_droptrack.gui.shapes.workspace import Workspace
from napari_droptrack.plots import droplets, shapes
from napari_droptrack.results.wording import per_still, readable
from napari_droptrack.support.errors import InputError

_ANY_TWO = "Any two measures"
_SCOPES = {"Pooled": readable, "Per file": per_still}


class Sizes(QWidget):
    def __init__(self, space: Workspace) -> None:
        super().__init__()
        self._space = space
        self.figures = TextTable()
        self.canvas = Canvas(space.viewer, space.runner, "The size distribution will show here.")
        self.scope = Choice("The figures of all pictures together, or a row for each.", _SCOPES)
        self.scope.hide()
        footer = row("Each whole droplet counts once.", self.scope, self.canvas.save_button())
        column(self.canvas, self.figures, footer, parent=self)
        space.changed.connect(self._refresh)
        self.scope.currentTextChanged.connect(self._refresh)

    def _refresh(self) -> None:
        if (result := self._space.state.result) is not None:
            self.canvas.display(partial(droplets.sizes, population=result.population))
            self.scope.setVisible(bool(result.source.stills))
            words = _SCOPES[self.scope.currentText()] if result.source.stills else readable
            self.figures.display(words(result.summary))


class Fourier(QWidget):
    def __init__(self, space: Workspace) -> None:
        super().__init__()
        self._space = space
        self.slider = QLabeledSlider(Qt.Orientation.Horizontal)
        self.slider.setRange(1, 40)
        self.slider.setValue(space.form.settings.harmonics)
        self.slider.setToolTip("Harmonics in the Fourier overlay and the export. The paper uses 2.")
        hint = "Click a droplet to see its spectrum."
        self.spectrum, self.error = (Canvas(space.viewer, space.runner, hint) for _ in range(2))
        saves = row("Spectrum", self.spectrum.save_button(), "Error", self.error.save_button())
        column(row("Harmonics", self.slider), self.spectrum, self.error, saves, parent=self)
        self.slider.valueChanged.connect(lambda value: space.form.set(harmonics=value))
        space.changed.connect(self._refresh)
        space.selection_changed.connect(self._refresh)

    def _refresh(self) -> None:
        if (result := self._space.state.result) is None:
            return
        harmonics = result.settings.harmonics
        chosen = result.outlines(self._space.selected_rows[:1])
        with signals_blocked(self.slider):
            self.slider.setValue(harmonics)
        for canvas, plot in ((self.spectrum, shapes.spectrum), (self.error, shapes.truncation)):
            canvas.display(
                partial(plot, contour=chosen[0], harmonics=harmonics) if len(chosen) else None
            )


class Measures(QWidget):
    def __init__(self, space: Workspace) -> None:
        super().__init__()
        self._space = space
        self._views: dict[str, Callable[[Axes], pd.DataFrame]] = {
            _ANY_TWO: self._two_measures,
            "Track's path on the map": self._path,
            "Track's mode amplitudes": self._modes,
        }
        self.view = Choice("What to plot. For a track, click one of its droplets.", self._views)
        self.y, self.x = (
            Choice("The measure to plot."),
            Choice("Time, position or another measure."),
        )
        self._pair = row(self.y, "against", self.x)
        self.canvas = Canvas(space.viewer, space.runner, "Any measure can be plotted here.")
        column(row(self.view, self.canvas.save_button()), self._pair, self.canvas, parent=self)
        for signal in (
            space.changed,
            *(choice.currentTextChanged for choice in (self.view, self.y, self.x)),
        ):
            signal.connect(self._refresh)
        space.selection_changed.connect(self._follow_selection)

    def _follow_selection(self) -> None:
        if self.view.currentText() != _ANY_TWO:
            self._refresh()

    def _refresh(self) -> None:
        if (result := self._space.state.result) is not None:
            self.y.offer(
                measures(result.table),
                "diameter_um" if "diameter_um" in result.table else "diameter_px",
            )
            self.x.offer(measures(result.table), self._time if result.source.is_movie else "x_px")
            self._pair.setVisible(self.view.currentText() == _ANY_TWO)
            self.canvas.display(self._views[self.view.currentText()])

    @property
    def _time(self) -> str:
        return "time_s" if "time_s" in self._space.require().table else "frame"

    def _two_measures(self, axes: Axes) -> pd.DataFrame:
        return droplets.measure(
            axes, self._space.require().table, self.y.currentText(), self.x.currentText()
        )

    def _track_rows(self) -> np.ndarray:
        table = self._space.require().table
        chosen = self._space.selected_rows
        if "track" not in table or len(chosen) == 0:
            raise InputError("Click a droplet of a tracked movie.")
        return np.flatnonzero((table.track == table.track.iloc[chosen[0]]) & ~table.border)

    def _path(self, axes: Axes) -> pd.DataFrame:
        result = self._space.require()
        return shapes.track_path(
            axes, result.table.iloc[self._track_rows()], result.model.decode, result.model.landmarks
        )

    def _modes(self, axes: Axes) -> pd.DataFrame:
        result = self._space.require()
        rows = self._track_rows()
        contours = result.calibration.physical(result.outlines(rows))
        return shapes.mode_amplitudes(axes, result.table[self._time].iloc[rows], contours)
