"""Filters, the region of interest and the counting line."""

from collections.abc import Callable
from typing import Any

import numpy as np
from qtpy.QtWidgets import QWidget

from napari_droptrack.gui.common.parts import button, column, row
from napari_droptrack.gui.common.runner import guarded
from napari_droptrack.gui.shapes.sketch import sketch
from napari_droptrack.gui.shapes.workspace import Workspace


class Filters(QWidget):
    def __init__(self, space: Workspace, chosen_layer: Callable[[], Any]) -> None:
        super().__init__()
        self._space = space
        self._chosen_layer = chosen_layer
        self.runner = space.runner
        form = space.form
        form.field("min_diameter").setPlaceholderText("e.g. 20um or 12px")
        column(
            "<b>Filters</b>, which apply at once",
            form.section(["min_diameter", "max_diameter", "min_confidence", "count_satellites"]),
            row(
                button("Draw region", "Keep only droplets centred in a polygon.", self.draw_region),
                button("Whole picture", "Remove the region.", lambda: form.set(region=None)),
            ),
            "<b>Flow</b>",
            row(
                button("Draw counting line", "Count the droplets that cross it.", self.draw_line),
                button(
                    "Automatic line",
                    "Across the flow, mid-picture.",
                    lambda: form.set(counting_line=None),
                ),
            ),
            form.section(["flow_direction", "channel_depth", "channel_width"]),
            parent=self,
        )

    @guarded
    def _draw_setting(self, name: str, mode: str, prompt: str) -> None:
        def done(points: np.ndarray) -> None:
            self._space.form.set(**{name: tuple(map(tuple, points.round(1).tolist()))})

        sketch(self._space, self._chosen_layer(), mode, prompt, done)

    def draw_region(self) -> None:
        self._draw_setting(
            "region", "add_polygon", "Click the region's corners; double-click to end."
        )

    def draw_line(self) -> None:
        self._draw_setting("counting_line", "add_line", "Drag a line across the flow.")
