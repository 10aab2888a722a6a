"""Droplet Shapes: choose pictures, calibrate, find the droplets, look, and export."""

from typing import TYPE_CHECKING, Any

import numpy as np
from napari.layers import Labels
from qtpy.QtWidgets import QInputDialog, QTabWidget, QWidget

from napari_droptrack.gui import parts
from napari_droptrack.gui.contributions import mixer_widget
from napari_droptrack.gui.parts import button, column, menu_button, row
from napari_droptrack.gui.shapes import layers, panels
from napari_droptrack.gui.shapes.editing import Editing
from napari_droptrack.gui.shapes.files import Files
from napari_droptrack.gui.shapes.inputs import LayerChoice, analysis_of
from napari_droptrack.gui.shapes.overlays import Overlays
from napari_droptrack.gui.shapes.shape_map import ShapeMap
from napari_droptrack.gui.shapes.sketch import sketch
from napari_droptrack.gui.shapes.training import Training
from napari_droptrack.gui.shapes.workspace import Workspace
from napari_droptrack.io.files import PathLike
from napari_droptrack.outlines.calibration import micrometres
from napari_droptrack.workflows import bridge

if TYPE_CHECKING:
    from napari_droptrack.workflows.result import Result


class DropletShapes(QWidget):
    def __init__(self, napari_viewer: Any) -> None:
        super().__init__()
        self.space = space = Workspace(napari_viewer)
        self.runner, self.form = space.runner, space.form
        self.input, self.files, self.overlays = (
            LayerChoice(napari_viewer),
            Files(space, self),
            Overlays(space),
        )

        opening = {
            "Picture, movie or project…": lambda: parts.choose_file(self, self.open),
            "Folder of pictures…": lambda: parts.choose_folder(self, self.open),
            "Settings…": lambda: parts.choose_file(self, self.files.load_settings, "*.json"),
        }
        choose = row(
            self.input, menu_button("Open", "Movies are read as they are needed.", opening)
        )

        pixel_size, fps = self.form.field("pixel_size"), self.form.field("fps")
        pixel_size.setPlaceholderText("e.g. 0.65um")
        ruler = button(
            "Ruler", "Set the pixel size from a line over a known length.", self.draw_ruler
        )
        calibrate = row("Pixel", pixel_size, ruler, "Frames/s", fps)

        find = row(
            button(
                "Find droplets", "Outline, describe and track every droplet.", self.run, main=True
            ),
            button("Preview", "Try the settings on this frame only.", self.preview),
        )
        self.runner.busy_changed.connect(find.setDisabled)

        self.map, self.sizes, self.fourier = (
            ShapeMap(space),
            panels.Sizes(space),
            panels.Fourier(space),
        )
        self.measures, self.training = panels.Measures(space), Training(space)
        self.editing, self.tabs = Editing(space, lambda: self.input.layer), QTabWidget()
        pages = (
            self.map,
            self.sizes,
            self.fourier,
            self.measures,
            self.editing,
            self.training,
            parts.scrolling(self.form.section()),
        )
        for name, page in zip(
            ("Map", "Sizes", "Fourier", "Plots", "Edit", "Train", "Settings"), pages, strict=True
        ):
            self.tabs.addTab(page, name)

        saving = {
            "Project…": self.files.choose_project,
            "Settings…": lambda: parts.choose_destination(
                self, self.files.save_settings, "settings", "json"
            ),
        }
        keep = row(
            button(
                "Export…",
                "Write tables, summary, overlay and project to a folder.",
                self.files.choose_export,
            ),
            menu_button("Save", "A project reopens without recomputing.", saving),
            button(
                "To Mixer Forecast",
                "Make this movie a case for forecasting.",
                self.send_to_forecast,
            ),
        )
        column(choose, calibrate, find, self.runner, self.tabs, keep, parent=self)
        parts.Dock(self, self._close)

    @property
    def result(self) -> "Result | None":
        return self.space.result

    def open(self, path: PathLike, wait: bool = False) -> None:
        """Open a picture, a movie, a folder or a project."""
        self.files.open(path, wait)

    def run(self, wait: bool = False) -> None:
        """Analyse the chosen layer. What happened is in `runner.message`."""
        with self.runner.guard():
            layer = self.input.layer
            work = analysis_of(layer, self.form.settings)

            def done(result: "Result") -> None:
                self.space.adopt(result, layer)
                self.space.apply_settings()  # they may have changed meanwhile

            if self.files.settle_corrections():
                self.runner.start(work, done, wait)

    def preview(self, wait: bool = False) -> None:
        with self.runner.guard():
            layer = self.input.layer
            frame = self.space.clock(layer).frame
            work = analysis_of(layer, self.form.settings, frame)
            self.runner.start(
                work, lambda result: self.space.show_preview(frame, result, layer), wait
            )

    def export(self, folder: PathLike, overwrite: bool = False, wait: bool = False) -> None:
        self.files.export(folder, overwrite, wait)

    def draw_ruler(self) -> None:
        def done(ends: np.ndarray) -> None:
            length, given = QInputDialog.getText(self, "Ruler", "Its true length, such as 100um:")
            if given:
                squaring = layers.frames_of(
                    layer, self.form.settings.axis_choice
                ).calibration.squaring
                size = micrometres(length) / np.hypot(*(ends[1] - ends[0]) * squaring)
                sides = dict.fromkeys(f"{side:.5g}um" for side in size * squaring)
                self.form.set(pixel_size=" x ".join(sides))

        with self.runner.guard():
            layer = self.input.layer
            sketch(self.space, layer, "add_line", "Drag a line over a known length.", done)

    def send_to_forecast(self, wait: bool = False) -> None:
        """Add the result, or a chosen series of 3-D labels, to Mixer Forecast's cases."""
        with self.runner.guard():
            layer = self.input.layer if self.input.count() else None
            add = lambda case: mixer_widget(self.space.viewer).add(case)  # noqa: E731
            if isinstance(layer, Labels) and layer.ndim == 4:
                self.runner.start(bridge.converting_labels(*layers.volumes_of(layer)), add, wait)
            else:
                add(bridge.to_case(self.space.require()))

    def _close(self, window_too: bool) -> None:
        self.runner.cancel()
        self.files.settle_corrections(can_cancel=False)
        if not window_too:
            self.overlays.detach()
