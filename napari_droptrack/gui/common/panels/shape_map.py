"""The map of codes: click a point, drag to decode, or lasso."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.path import Path as Polygon
from matplotlib.transforms import Affine2D, ScaledTranslation
from qtpy.QtWidgets import QWidget

from napari_droptrack.gui.common.dialogs import choose_destination
from napari_droptrack.gui.common.panels.measure_choice import MeasureChoice
from napari_droptrack.gui.common.parts import button, column, row
from napari_droptrack.gui.common.runner import guarded
from napari_droptrack.gui.common.viewer.pointer import MAX_CLICK_MOVE_PX
from napari_droptrack.gui.common.workspace.workspace import Workspace
from napari_droptrack.io.files import write_csv
from napari_droptrack.io.writing import replacing
from napari_droptrack.plots import shapes
from napari_droptrack.plots.figures import ORANGE, PINK
from napari_droptrack.support.errors import InputError

ONE_COLOUR = "one colour"
MAX_PICK_DISTANCE_PX = 8  # A click selects the nearest point, if that is this close on the screen.
MAX_MARKED_POINTS = 2000  # Of a larger selection, only an even sample is marked.


class ShapeMap(QWidget):
    def __init__(self, space: Workspace[Any]) -> None:
        super().__init__()
        self.runner = space.runner
        self._space = space
        self._trail: list[tuple[float, float]] = []  # the codes that the current drag has passed
        self.canvas = space.new_plot("Each droplet's shape code will show here.")
        self.canvas.setToolTip(
            "Click a point to see its droplet. Drag to see the shape of any code."
        )
        self.colour = MeasureChoice(
            "Colour the points by a measure, by time or by track.", [ONE_COLOUR]
        )
        self.lasso = button("Lasso", "Drag around points to select their droplets.", lambda: None)
        self.lasso.setCheckable(True)
        export = button(
            "Save the selection…",
            "Save the selected droplets' rows as CSV.",
            lambda: choose_destination(self, self.export_selection, "selection", "csv"),
        )
        self.header = row(self.colour, self.canvas.save_button())
        column(self.canvas, row(self.lasso, export), parent=self)

        space.changed.connect(self._refresh)
        space.selection_changed.connect(self._mark_selection)
        self.colour.currentTextChanged.connect(self._refresh)
        self.canvas.drawn.connect(self._add_marks)
        connect = self.canvas.surface.mpl_connect
        connect("button_press_event", self._press)
        connect("motion_notify_event", self._drag)
        connect("button_release_event", self._release)

    def _refresh(self) -> None:
        if (result := self._space.state.result) is None:
            self.canvas.display(None)
            return
        self.colour.offer_from(result.table)
        plot = partial(
            shapes.shape_map, decode=result.model.decode, landmarks=result.model.landmarks
        )
        self.canvas.display(partial(plot, table=result.table, colour_by=self.colour.column or None))

    def _add_marks(self) -> None:
        mark = self.canvas.add_mark
        self.marked = mark(
            "o", color=PINK, markerfacecolor="none", markersize=8, markeredgewidth=1.5
        )
        self.decoded = mark(color=ORANGE, linewidth=2, clip_on=False)
        self._lasso_line = mark(color=PINK)
        self._mark_selection()

    def _mark_selection(self) -> None:
        result = self._space.state.result
        if result is not None and hasattr(self, "marked"):
            rows = self._space.selected_rows
            stride = len(rows) // MAX_MARKED_POINTS + 1
            chosen = result.table.iloc[rows[::stride]]
            self.marked.set_data(chosen.z1, chosen.z2)
            self.canvas.show_marks()

    def _press(self, event: Any) -> None:
        usable = event.inaxes is self.canvas.axes and self._space.state.result is not None
        self._trail = [(event.xdata, event.ydata)] if usable else []

    def _drag(self, event: Any) -> None:
        if not self._trail or event.inaxes is not self.canvas.axes:
            return
        code = (event.xdata, event.ydata)
        self._trail.append(code)
        if self.lasso.isChecked():
            self._lasso_line.set_data(*np.transpose(self._trail))
        else:
            outline = self._space.require().model.decode(np.array([code]))[0]
            y, x = np.vstack([outline, outline[:1]]).T
            self.decoded.set_data(x, y)
            at_cursor = ScaledTranslation(*code, self.canvas.axes.transData)
            self.decoded.set_transform(Affine2D().scale(0.35 * self.canvas.figure.dpi) + at_cursor)
        self.canvas.show_marks()

    def _release(self, _event: Any) -> None:
        trail = self._trail
        self._trail = []
        if not trail:
            return
        table = self._space.require().table
        counted = table.loc[table.counted, ["droplet", "z1", "z2"]]
        codes = counted[["z1", "z2"]].to_numpy()
        to_screen = self.canvas.axes.transData.transform
        self._lasso_line.set_data([], [])
        if np.ptp(to_screen(trail), axis=0).max() < MAX_CLICK_MOVE_PX:
            self.decoded.set_data([], [])
            distances = np.linalg.norm(to_screen(codes) - to_screen(trail[0]), axis=1)
            if (distances < MAX_PICK_DISTANCE_PX).any():
                self._space.select([counted.droplet.iloc[np.nanargmin(distances)]], reveal=True)
            else:
                self._space.deselect()
        elif self.lasso.isChecked():
            self._space.select(counted.droplet[Polygon(trail).contains_points(codes)])

    @guarded
    def export_selection(self, path: Path) -> None:
        rows = self._space.selected_rows
        if len(rows) == 0:
            raise InputError("Select droplets first, with a click or the lasso.")
        with replacing(path) as scratch:
            write_csv(self._space.require().table.iloc[rows], scratch)
        self.runner.say(f"Saved {path}")
