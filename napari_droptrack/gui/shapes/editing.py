"""Filters, the region of interest, the counting line, and corrections by hand."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from qtpy.QtWidgets import QWidget

from napari_droptrack.gui.common.parts import button, column, menu_button, row, scrolling
from napari_droptrack.gui.common.runner import guarded
from napari_droptrack.gui.shapes.layers import frames_of
from napari_droptrack.gui.shapes.sketch import sketch
from napari_droptrack.gui.shapes.workspace import Workspace
from napari_droptrack.kinds.decision import KINDS
from napari_droptrack.support.errors import InputError


class Editing(QWidget):
    def __init__(self, space: Workspace, chosen_layer: Callable[[], Any]) -> None:
        super().__init__()
        self._space = space
        self._chosen_layer = chosen_layer
        form = space.form
        self.runner = space.runner
        kinds = {kind.capitalize(): partial(self.set_kind, kind) for kind in KINDS}
        content = scrolling(
            "<b>Filters</b>, which apply at once",
            form.section(
                ["min_diameter_px", "max_diameter_px", "min_confidence", "count_satellites"]
            ),
            row(
                button("Draw region", "Keep only droplets centred in a polygon.", self.draw_region),
                button("Whole picture", "Remove the region.", lambda: form.set(region=None)),
            ),
            "<b>Corrections</b>",
            row(
                button(
                    "Delete",
                    "Remove the selected droplets from every frame.",
                    partial(self.delete, True),
                ),
                button("Delete outline", "Remove only the selected outlines.", self.delete),
                button("Undo", "Take back the last correction.", space.undo),
            ),
            row(
                button(
                    "Add round",
                    "Drag an ellipse over a missed droplet.",
                    partial(self.add, "add_ellipse"),
                ),
                button(
                    "Add any shape",
                    "Trace a missed droplet.",
                    partial(self.add, "add_polygon_lasso"),
                ),
            ),
            row(
                menu_button("Kind", "Say what the selected outlines are.", kinds),
                button("Cut track", "Start a new track at the selected droplet.", self.cut),
                button(
                    "Join tracks", "Shift-click a droplet of each of two tracks first.", self.join
                ),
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
            form.section(["fps_counts", "flow_direction", "channel_depth", "channel_width"]),
        )
        column(content, parent=self)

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

    def _selected(self) -> pd.DataFrame:
        if len(rows := self._space.selected_rows) == 0:
            raise InputError("Click a droplet first, to select it.")
        return self._space.require().table.iloc[rows]

    @guarded
    def delete(self, whole_tracks: bool = False) -> None:
        chosen = self._selected()
        if whole_tracks and "track" in (table := self._space.require().table):
            chosen = table[table.track.isin(chosen.track)]
        self._space.correct(lambda result: result.without(chosen.droplet))

    @guarded
    def set_kind(self, kind: str) -> None:
        chosen = self._selected()
        self._space.correct(lambda result: result.with_kind(chosen.droplet, kind))

    @guarded
    def cut(self) -> None:
        chosen = self._selected()
        if "track" not in chosen or len(chosen) > 1:
            raise InputError("Select one droplet of a tracked movie.")
        self._space.correct(
            lambda result: result.cut_track(chosen.track.item(), chosen.frame.item())
        )

    @guarded
    def join(self) -> None:
        chosen = self._selected()
        if "track" not in chosen or chosen.track.nunique() != 2:
            raise InputError("Shift-click a droplet of each of two tracks.")
        self._space.correct(lambda result: result.join_tracks(*chosen.track.unique()))

    @guarded
    def add(self, mode: str) -> None:
        space = self._space
        choice = space.require().settings.axis_choice
        layer = space.state.layer

        def done(outline: np.ndarray) -> None:
            frame = space.clock(layer).frame
            picture = frames_of(layer, choice).read(frame)
            space.correct(lambda result: result.adding(frame, outline, picture))

        sketch(space, layer, mode, "Draw around the missed droplet.", done)
