"""The What if tab: runs that were never started, with the most instructive first."""

from functools import partial
from typing import TYPE_CHECKING, Any

from qtpy.QtWidgets import QWidget

from napari_droptrack.gui.common import parts
from napari_droptrack.gui.common.canvas import Canvas
from napari_droptrack.gui.common.runner import Runner
from napari_droptrack.plots import evaluations

if TYPE_CHECKING:
    from napari_droptrack.forecast.what_if import WhatIf


class WhatIfView(QWidget):
    def __init__(self, viewer: Any, runner: Runner, opener: QWidget) -> None:
        super().__init__()
        hint = "Train with operating conditions. Then open a table of others to try."
        self.canvas = Canvas(viewer, runner, hint)
        self.heading = parts.headline()
        self.table = parts.TextTable()
        controls = parts.row(opener, self.canvas.save_button())
        parts.column(self.heading, self.table, self.canvas, controls, parent=self)
        self.display(None)

    def display(self, tried: "WhatIf | None") -> None:
        self.heading.setText("" if tried is None else tried.heading)
        self.table.setVisible(tried is not None)
        if tried is None:
            self.canvas.display(None)
            return
        self.table.display(tried.readable)
        self.table.fit(evaluations.MOST_RUNS)
        self.canvas.display(partial(evaluations.alternatives, forecasts=tried.forecasts))
