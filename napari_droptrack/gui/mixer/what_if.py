"""The What if tab: forecasts for operating conditions, such as stirring speeds, never yet run.

The runs are ranked by information gain: how much running each would tell the model.
"""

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
    def __init__(self, viewer: Any, runner: Runner, open_button: QWidget) -> None:
        super().__init__()
        hint = "Train with operating conditions. Then open a table of untried ones."
        self.canvas = Canvas(viewer, runner, hint)
        self.heading = parts.headline()
        self.table = parts.TextTable()
        controls = parts.row(open_button, self.canvas.save_button())
        parts.column(self.heading, self.table, self.canvas, controls, parent=self)
        self.display(None)

    def display(self, what_if: "WhatIf | None") -> None:
        self.heading.setText("" if what_if is None else what_if.heading)
        self.table.setVisible(what_if is not None)
        if what_if is None:
            self.canvas.display(None)
            return
        self.table.display(what_if.readable)
        self.table.fit(evaluations.MAX_PLOTTED_RUNS)
        self.canvas.display(partial(evaluations.alternatives, forecasts=what_if.forecasts))
