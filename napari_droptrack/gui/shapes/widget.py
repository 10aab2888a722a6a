"""Droplet Shapes: choose pictures, calibrate, find the droplets, look, and export."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from napari.layers import Labels
from qtpy.QtWidgets import QInputDialog, QWidget

from napari_droptrack.forecast.data.cases import Case
from napari_droptrack.gui.common import dialogs, parts
from napari_droptrack.gui.common.docks import Dock, mixer_widget
from napari_droptrack.gui.common.opengl import SafeRemoval
from napari_droptrack.gui.common.parts import button, column, menu_button, row
from napari_droptrack.gui.common.runner import guarded, in_one_step
from napari_droptrack.gui.shapes import layers, panels
from napari_droptrack.gui.shapes.closing import FileCloser
from napari_droptrack.gui.shapes.contents import Contents
from napari_droptrack.gui.shapes.editing import Editing
from napari_droptrack.gui.shapes.files import Files
from napari_droptrack.gui.shapes.filters import Filters
from napari_droptrack.gui.shapes.inputs import LayerChoice, analysis_of
from napari_droptrack.gui.shapes.live import Live
from napari_droptrack.gui.shapes.overlays import Overlays
from napari_droptrack.gui.shapes.pointer import Pointer
from napari_droptrack.gui.shapes.shape_map import ShapeMap
from napari_droptrack.gui.shapes.sketch import sketch
from napari_droptrack.gui.shapes.table import DropletTable
from napari_droptrack.gui.shapes.teaching import Teaching
from napari_droptrack.gui.shapes.training import Training
from napari_droptrack.gui.shapes.workspace import Workspace
from napari_droptrack.io.writing import PathLike
from napari_droptrack.outlines.calibration import micrometres
from napari_droptrack.workflows.volumes import converting_labels

if TYPE_CHECKING:
    from napari_droptrack.results.result import Result


class DropletShapes(QWidget):
    def __init__(self, napari_viewer: Any) -> None:
        super().__init__()
        self.space = Workspace(napari_viewer)
        self.runner = self.space.runner
        self.form = self.space.form
        self.input = LayerChoice(napari_viewer)
        self.files = Files(self.space, self)
        self.overlays = Overlays(self.space)
        self.live = Live(self.space)
        self._closer = FileCloser(napari_viewer, self.runner)
        self.input.currentTextChanged.connect(self._input_changed)
        steps = self._choosing(), self._calibrating(), self._finding(), self.runner
        column(*steps, self._looking(), self.live, self._keeping(), parent=self)
        self.pointer = Pointer(self.space, self.overlays, self.editing)
        self.live.toggled.connect(self._show_live)
        self._show_live(False)
        Dock(self, self._close)
        SafeRemoval(napari_viewer, self)

    def _choosing(self) -> QWidget:
        opening = {
            "Picture, movie or project…": lambda: dialogs.choose_file(self, self.open),
            "Folder of pictures…": lambda: dialogs.choose_folder(self, self.open),
            "Settings…": lambda: dialogs.choose_file(self, self.files.load_settings, "*.json"),
        }
        return row(self.input, menu_button("Open", "Movies are read as they are needed.", opening))

    def _calibrating(self) -> QWidget:
        pixel_size = self.form.field("pixel_size")
        pixel_size.setPlaceholderText("e.g. 0.65um")
        ruler = button("Ruler", "Set the pixel size from a known length.", self.draw_ruler)
        return row("Pixel", pixel_size, ruler, "Frames/s", self.form.field("fps"))

    def _finding(self) -> QWidget:
        self._live_button = button("Live", "Follow a layer that a camera updates.", self.go_live)
        buttons = row(
            button("Find droplets", "Outline, describe and track them all.", self.run, main=True),
            button("Preview", "Try the settings on this frame only.", self.preview),
            self._live_button,
        )
        self.runner.busy_changed.connect(buttons.setDisabled)
        return buttons

    def _looking(self) -> QWidget:
        self.map = ShapeMap(self.space)
        self.sizes = panels.Sizes(self.space)
        self.fourier = panels.Fourier(self.space)
        self.measures = panels.Measures(self.space)
        self.contents = Contents(self.space)
        self.table = DropletTable(self.space)
        self.editing = Editing(self.space)
        self.filters = Filters(self.space, lambda: self.input.layer)
        self.teaching = Teaching(self.space)
        self.training = Training(self.space)
        self.tabs = parts.tabs(
            {
                "Map": self.map,
                "Sizes": self.sizes,
                "Contents": self.contents,
                "Table": self.table,
                "Fourier": self.fourier,
                "Plots": self.measures,
                "Edit": parts.scrolling(self.editing, self.filters),
                "Train": column(self.teaching, self.training),
                "Settings": parts.scrolling(self.form.section()),
            }
        )
        self.tabs.setStyleSheet("QTabBar::tab {padding: 3px 3px; min-width: 0}")
        return self.tabs

    def _keeping(self) -> QWidget:
        files = self.files
        saving: dict[str, Callable[[], Any]] = {
            "Project…": partial(files.choose_project, in_background=True),
            "Settings…": partial(
                dialogs.choose_destination, self, files.save_settings, "settings", "json"
            ),
        }
        return row(
            button("Export…", "Write tables, summary, overlay and project.", files.choose_export),
            menu_button("Save", "A project reopens without recomputing.", saving),
            button("To Mixer Forecast", "Make this movie a case.", self.send_to_forecast),
        )

    def _show_live(self, live: bool) -> None:
        self._live_button.setText("Stop" if live else "Live")
        self.tabs.setVisible(not live)
        self.live.setVisible(live)

    def _input_changed(self) -> None:
        self.space.turn_to(self.input.layer if self.input.count() else None)

    @property
    def result(self) -> "Result | None":
        return self.space.state.result

    def open(self, path: PathLike, wait: bool = False) -> None:
        """Open a picture, a movie, a folder or a project."""
        self.files.open(path, wait)

    @guarded
    def run(self, wait: bool = False) -> None:
        """Analyse the chosen layer. What happened is in `runner.message`."""
        layer = self.input.layer
        work = analysis_of(layer, self.form.settings)
        if self.files.settle_corrections():
            self.live.stop()
            self.runner.start(work, partial(self.space.adopt, layer=layer), wait)

    @guarded
    def preview(self, wait: bool = False) -> None:
        layer = self.input.layer
        frame = self.space.clock(layer).frame
        work = analysis_of(layer, self.form.settings, frame)
        self.runner.start(work, partial(self.space.show_preview, layer, frame), wait)

    @guarded
    def go_live(self, wait: bool = False) -> None:
        """Start following the chosen layer as it changes, or stop."""
        if self.live.monitor is None:
            self.live.start(self.input.layer, wait)
        else:
            self.live.stop()

    def export(self, folder: PathLike, overwrite: bool = False, wait: bool = False) -> None:
        self.files.export(folder, overwrite, wait)

    @guarded
    def draw_ruler(self) -> None:
        layer = self.input.layer
        to_square = layers.frames_of(layer, self.form.settings.axis_choice).calibration.to_square

        def done(ends: np.ndarray) -> None:
            length, given = QInputDialog.getText(self, "Ruler", "Its true length, such as 100um:")
            if given:
                size = micrometres(length) / np.hypot(*(ends[1] - ends[0]) * to_square)
                sides = dict.fromkeys(f"{side:.5g}um" for side in size * to_square)
                self.form.set(pixel_size=" x ".join(sides))

        sketch(self.space, layer, "add_line", "Drag a line over a known length.", done)

    @guarded
    def send_to_forecast(self, wait: bool = False) -> None:
        """Add the result, or a chosen series of 3-D labels, to Mixer Forecast's cases."""
        layer = self.input.layer if self.input.count() else None
        if isinstance(layer, Labels) and layer.ndim == 4:
            work = converting_labels(layers.volumes_of(layer))
        else:
            result = self.space.require()
            from napari_droptrack.results.cases import to_case

            layer = self.space.state.layer
            work = in_one_step("Converting", partial(to_case, result))

        def done(case: Case) -> None:
            mixer_widget(self.space.viewer).add(case, origin=layer.unique_id)

        self.runner.start(work, done, wait)

    def _close(self, window_too: bool) -> None:
        self.runner.cancel()
        self.live.stop()
        self.files.settle_corrections(can_cancel=False)
        self._closer.close_all()
        if not window_too:
            self.pointer.detach()
            self.overlays.detach()
