"""Link a plot of a curve per droplet with the selection, both ways."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from napari_droptrack.gui.common.canvas import Canvas
from napari_droptrack.gui.shapes.workspace import PictureWorkspace
from napari_droptrack.plots import lapses
from napari_droptrack.plots.figures import PINK

MAX_PICK_DISTANCE_PX = 10  # on the screen
MAX_MARKED_CURVES = 50


class Curves:
    """`plot` is for the canvas to draw. While it is on show, a click on it selects a droplet."""

    def __init__(self, space: PictureWorkspace, canvas: Canvas, column: Callable[[], str]) -> None:
        self._space = space
        self._canvas = canvas
        self._column = column
        self._points = pd.DataFrame()
        self._mark: Any = None
        canvas.drawn.connect(self._add_mark)
        canvas.surface.mpl_connect("button_press_event", self._clicked)
        space.selection_changed.connect(self._mark_selection)

    def plot(self, axes: Axes) -> pd.DataFrame:
        return lapses.curves(axes, self._space.require(), self._column())

    @property
    def points(self) -> np.ndarray:
        """The (x, y) of every point of every curve."""
        return self._points[["x", "y"]].to_numpy()

    def _add_mark(self) -> None:
        self._mark = None
        if self._canvas.plot == self.plot and self._canvas.axes.collections:
            self._points = lapses.curves_of(self._space.require(), self._column()).points
            self._mark = self._canvas.add_mark(color=PINK, linewidth=2)
            self._mark_selection()

    def _mark_selection(self) -> None:
        if self._mark is None or self._space.state.result is None:
            return
        points = self._points
        sightings = self._space.require().sightings
        tracks = sightings.track.iloc[self._space.selected_rows].unique()[:MAX_MARKED_CURVES]
        chosen = points[points.track.isin(tracks)]
        ends = np.flatnonzero(np.diff(chosen.track)) + 1
        self._mark.set_data(*np.insert(chosen[["x", "y"]].to_numpy(float), ends, np.nan, axis=0).T)
        self._canvas.show_marks()

    def _clicked(self, event: Any) -> None:
        if self._mark is not None and event.inaxes is self._canvas.axes:
            self.pick(event.xdata, event.ydata, at_that_time=event.dblclick)

    def pick(self, x: float, y: float, at_that_time: bool = False) -> None:
        """Select the droplet whose curve passes nearest to a point, and bring it into view.

        That is in the frame on show, or the nearest in which it is seen, unless `at_that_time`.
        """
        to_screen = self._canvas.axes.transData.transform
        on_screen = to_screen(self.points) - to_screen((x, y))
        points = on_screen[:, 0] + 1j * on_screen[:, 1]  # from the click
        steps = np.where(np.diff(self._points.track) == 0, np.diff(points), 0)
        steps = np.append(steps, 0)
        along = (-(points * steps.conj()).real / (np.abs(steps) ** 2 + 1e-9)).clip(0, 1)
        distances = np.abs(points + along * steps)
        nearest = int(distances.argmin())
        if distances[nearest] > MAX_PICK_DISTANCE_PX:
            self._space.deselect()
            return
        clicked = self._points.iloc[nearest + round(along[nearest])]
        curve = self._points[self._points.track == clicked.track]
        frame = clicked.frame if at_that_time else self._space.frame
        self._space.select([curve.droplet.iloc[(curve.frame - frame).abs().argmin()]], reveal=True)
