"""A matplotlib plot in napari's theme, drawn only while it can be seen."""

from pathlib import Path
from typing import Any

from matplotlib.backends.backend_qtagg import FigureCanvasQTAgg
from matplotlib.figure import Figure
from napari.utils.theme import get_theme
from qtpy.QtCore import QTimer, Signal
from qtpy.QtWidgets import QPushButton, QSizePolicy, QWidget

from napari_droptrack.gui.common.dialogs import choose_destination
from napari_droptrack.gui.common.parts import button, column
from napari_droptrack.gui.common.runner import Runner, guarded
from napari_droptrack.plots import figures
from napari_droptrack.support.errors import InputError

RESIZED = 100  # ms after which a new size is taken to stay


class Canvas(QWidget):
    drawn = Signal()

    def __init__(self, viewer: Any, runner: Runner, hint: str, style: Any = None) -> None:
        """With a form of the `FigureStyle`, it is saved for print."""
        super().__init__()
        self._style = style
        self._viewer = viewer
        self.runner = runner
        self._hint = hint
        self.plot: figures.Plot | None = None
        self.figure = Figure(dpi=80, layout="constrained")
        self._stale = True
        self.surface = FigureCanvasQTAgg(self.figure)
        self.surface.setMinimumHeight(110)
        self.surface.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)
        self.axes = self.figure.add_subplot()
        column(self.surface, parent=self)
        self._resized = QTimer(self)
        self._resized.setSingleShot(True)
        self._resized.timeout.connect(self._redraw)
        viewer.events.theme.connect(self._redraw)

    def display(self, plot: figures.Plot | None) -> None:
        self.plot = plot
        self._redraw()

    def showEvent(self, event: Any) -> None:  # noqa: N802 - Qt's name
        super().showEvent(event)
        if self._stale:
            self.draw()

    def resizeEvent(self, event: Any) -> None:  # noqa: N802 - Qt's name
        super().resizeEvent(event)
        if self.figure.legends:  # whose columns, like the panels', suit one size
            self._stale = True
            self._resized.start(RESIZED)

    def _redraw(self) -> None:
        self._stale = True
        if self.isVisible():
            self.draw()

    def draw(self) -> None:
        self._stale = False
        theme = get_theme(self._viewer.theme)
        ink, ground = theme.text.as_hex(), theme.background.as_hex()
        inked = ("text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color")
        style: Any = dict.fromkeys(inked, ink) | {"axes.facecolor": ground, "font.size": 9}
        with figures.styled(style | {"axes.spines.top": False, "axes.spines.right": False}):
            self.figure.clear()
            self.figure.set_facecolor(ground)
            self.axes = self.figure.add_subplot()
            try:
                if self.plot is None:
                    raise InputError(self._hint)
                self.plot(self.axes)
                self.axes = self.figure.axes[0]  # which a plot with panels has replaced
            except InputError as reason:
                self.axes.set_axis_off()
                self.figure.text(0.5, 0.5, figures.text(str(reason)), ha="center", wrap=True)
        for axes in self.figure.axes:
            axes.tick_params(which="both", colors=ink, labelsize=9)
        self.drawn.emit()
        self.surface.draw_idle()

    @guarded
    def save(self, path: Path) -> None:
        if self.plot is None:
            raise InputError(self._hint)
        if self._style is None:
            figures.save(self.plot, path)
        else:
            aspect = 1 if len(self.figure.axes) > 2 else 0.75
            figures.save_for_print(self.plot, path, self._style.settings, aspect)
        self.runner.say(f"Saved {path}")

    def save_button(self) -> QPushButton:
        tip = "Save this plot as PNG, SVG or PDF, or its numbers as CSV."
        return button(
            "Save…",
            tip,
            lambda: choose_destination(self, self.save, "plot", *figures.FORMATS, "csv"),
        )
