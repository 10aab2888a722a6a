"""Filters, the region of interest, the counting line and the baseline."""

import numpy as np
from qtpy.QtWidgets import QWidget

from napari_droptrack.gui.common.parts import button, column, row
from napari_droptrack.gui.common.runner import guarded
from napari_droptrack.gui.shapes.drawing.overlays import Overlays
from napari_droptrack.gui.shapes.drawing.sketch import sketch
from napari_droptrack.gui.shapes.workspace import PictureWorkspace


class Filters(QWidget):
    def __init__(self, space: PictureWorkspace, overlays: Overlays) -> None:
        super().__init__()
        self._space = space
        self._overlays = overlays
        self.runner = space.runner
        form = space.form
        form.field("min_diameter").setPlaceholderText("e.g. 20um or 12px")
        column(
            "<b>Filters</b>, which apply at once",
            form.section(["min_diameter", "max_diameter", "count_satellites"]),
            row(
                button("Draw region", "Keep only droplets centred in a polygon.", self.draw_region),
                button("Whole picture", "Remove the region.", lambda: form.set(region=None)),
            ),
            "<b>Flow</b>",
            row(
                button("Draw counting line", "Count the droplets that cross it.", self.draw_line),
                button(
                    "Automatic line",
                    "Across each stream, mid-picture.",
                    lambda: form.set(counting_line=None),
                ),
            ),
            form.section(["flow_direction", "turned_streams", "channel_depth", "channel_width"]),
            "<b>Drops on a surface</b>",
            row(
                button("Set baseline", "Drag the surface's line, or draw one.", self.set_baseline),
                button(
                    "Automatic baseline",
                    "Find the surface again.",
                    lambda: space.set_baseline(None),
                ),
            ),
            parent=self,
        )

    @guarded
    def _draw_setting(self, name: str, mode: str, prompt: str) -> None:
        """Let the user draw a shape, whose points become the value of this setting."""

        def done(points: np.ndarray) -> None:
            corners = tuple((y, x) for y, x in points.round(1).tolist())
            self._space.form.set(**{name: corners})

        sketch(self._space, self._space.inputs.require(), mode, prompt, done)

    def draw_region(self) -> None:
        self._draw_setting(
            "region", "add_polygon", "Click the region's corners; double-click to end."
        )

    def draw_line(self) -> None:
        self._draw_setting("counting_line", "add_line", "Drag a line across the flow.")

    @guarded
    def set_baseline(self) -> None:
        space = self._space
        if self._overlays.take_baseline():
            self.runner.say("Drag the baseline, or either of its ends.")
        else:
            prompt = "Drag a line along the surface."
            sketch(space, space.inputs.require(), "add_line", prompt, space.set_baseline)
