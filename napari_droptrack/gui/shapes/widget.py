"""Droplet Shapes: choose pictures, calibrate, find the droplets, look, and export."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from napari.layers import Image, Labels
from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QInputDialog, QWidget

from napari_droptrack.forecast.data.cases import Case
from napari_droptrack.gui.common import dialogs, parts
from napari_droptrack.gui.common.docks import Dock, mixer_widget
from napari_droptrack.gui.common.fields import series_of
from napari_droptrack.gui.common.opengl import SafeRemoval
from napari_droptrack.gui.common.parts import button, column, menu_button, row
from napari_droptrack.gui.common.runner import guarded, in_one_step
from napari_droptrack.gui.shapes import carrying, layers, panels
from napari_droptrack.gui.shapes.batch import Batch
from napari_droptrack.gui.shapes.closing import FileCloser
from napari_droptrack.gui.shapes.comparing import Comparing
from napari_droptrack.gui.shapes.contents import Contents
from napari_droptrack.gui.shapes.editing import Editing
from napari_droptrack.gui.shapes.exporting import Exporting
from napari_droptrack.gui.shapes.files import Files
from napari_droptrack.gui.shapes.filters import Filters
from napari_droptrack.gui.shapes.inputs import LayerChoice, analysis_of, bring_forward
from napari_droptrack.gui.shapes.live import Live
from napari_droptrack.gui.shapes.overlays import Overlays
from napari_droptrack.gui.shapes.plotting import Measures
from napari_droptrack.gui.shapes.pointer import Pointer
from napari_droptrack.gui.shapes.shape_map import ShapeMap
from napari_droptrack.gui.shapes.sketch import sketch
from napari_droptrack.gui.shapes.table import DropletTable
from napari_droptrack.gui.shapes.teaching import Teaching
from napari_droptrack.gui.shapes.training import Training
from napari_droptrack.gui.shapes.workspace import Workspace
from napari_droptrack.io.writing import PathLike
from napari_droptrack.outlines.calibration import micrometres
from napari_droptrack.support.errors import InputError
from napari_droptrack.volumes.settings import VolumeSettings

if TYPE_CHECKING:
    from napari_droptrack.results.pictures.result import PictureResult


class DropletShapes(QWidget):
    def __init__(self, napari_viewer: Any) -> None:
        super().__init__()
        self.space = Workspace(napari_viewer, self)
        self.runner = self.space.runner
        self.form = self.space.form
        self.input = LayerChoice(
            napari_viewer, "An Image layer, or your own Labels or Shapes.", layers.is_input
        )
        self.files = Files(self.space, self)
        self.overlays = Overlays(self.space)
        self.live = Live(self.space)
        self._closer = FileCloser(napari_viewer, self.runner)
        self.exporting = Exporting(self.space, self)
        self.comparing = Comparing(self.space, self)
        steps = self._choosing(), self._calibrating(), self._finding(), self.runner
        column(*steps, self._looking(), self.live, self._keeping(), parent=self)
        self.pointer = Pointer(self.space, self.overlays, self.editing)
        self.live.toggled.connect(self._show_live)
        self._show_live(False)
        self._stranded = QTimer(self, singleShot=True)
        self._stranded.timeout.connect(self._settle_stranded)
        self.input.currentTextChanged.connect(self._input_changed)
        self.space.input_wanted.connect(self.input.choose)
        self.space.changed.connect(self._refresh)
        napari_viewer.layers.events.removed.connect(self._layers_changed)
        napari_viewer.layers.events.inserted.connect(self._layers_changed)
        self.space.turn_to(self.input.layer if self.input.count() else None)
        self._refresh()
        Dock(self, self._close)
        SafeRemoval(napari_viewer, self)

    def _choosing(self) -> QWidget:
        opening: dict[str, Any] = {
            "Pictures, movies or projects…": partial(
                dialogs.choose_files, self, self.files.choose_several
            ),
            "Folder of pictures…": lambda: dialogs.choose_folder(self, self.open),
            "Settings…": lambda: dialogs.choose_file(self, self.files.load_settings, "*.json"),
        }
        return row(self.input, menu_button("Open", "Movies are read as they are needed.", opening))

    def _calibrating(self) -> QWidget:
        pixel_size = self.form.field("pixel_size")
        pixel_size.setPlaceholderText("e.g. 0.65um")
        ruler = button("Ruler", "Set the pixel size from a known length.", self.draw_ruler)
        self._to_all = button(
            "To all", "Give every result this calibration.", self.space.calibrate_all
        )
        self._repeats = row("Pictures repeat. The rate counts", self.form.field("fps_counts"))
        calibration = row(
            "Pixel", pixel_size, ruler, "Frames/s", self.form.field("fps"), self._to_all
        )
        return column(calibration, self._repeats)

    def _finding(self) -> QWidget:
        self._live_button = button("Live", "Follow a layer that a camera updates.", self.go_live)
        buttons = row(
            button("Find droplets", "Outline, describe and track them all.", self.run, main=True),
            button("Run all", "Analyse every picture and movie that has no result.", self.run_all),
            button("Preview", "Try the settings on this frame only.", self.preview),
            self._live_button,
        )
        self.runner.busy_changed.connect(buttons.setDisabled)
        return buttons

    def _looking(self) -> QWidget:
        self.map = ShapeMap(self.space)
        self.sizes = panels.Sizes(self.space)
        self.fourier = panels.Fourier(self.space)
        self.measures = Measures(self.space)
        self.contents = Contents(self.space)
        self.table = DropletTable(self.space)
        self.editing = Editing(self.space)
        self.filters = Filters(self.space, lambda: self.input.layer)
        self.teaching = Teaching(self.space)
        self.training = Training(self.space)
        self.tabs = parts.tabs(
            {
                "Sizes": self.sizes,
                "Map": self.map,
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
            button("Export…", "Tables, figures, a movie, a report and more.", self.exporting.ask),
            button("Compare…", "Put the results side by side.", self.comparing.present),
            menu_button("Save", "A project reopens without recomputing.", saving),
            button(
                "To Forecast", "Make this movie a case in Mixer Forecast.", self.send_to_forecast
            ),
        )

    def _show_live(self, live: bool) -> None:
        self._live_button.setText("Stop" if live else "Live")
        self.tabs.setVisible(not live)
        self.live.setVisible(live)

    def _input_changed(self) -> None:
        layer = self.input.layer if self.input.count() else None
        bring_forward(self.space.viewer, layer, self.space.state.experiments)
        self.space.turn_to(layer)

    def _layers_changed(self) -> None:
        self.space.forget_removed()
        self._refresh()

    def _refresh(self) -> None:
        self.input.mark([own.layer.name for own in self.space.state.experiments.values()])
        self._repeats.setVisible(bool(self.result and self.result.source.repeats))
        self._to_all.setVisible(len(self.space.state.experiments) > 1)
        self._stranded.start()

    def _settle_stranded(self) -> None:
        """Corrections whose layer has gone cannot be chosen again, so now is the time to save."""
        state = self.space.state
        for key, own in state.experiments.items():
            if key != state.showing and own.layer not in self.space.viewer.layers:
                self.files.settle_corrections(own.layer, can_cancel=False)
                self.space.forget(own.layer)
                return

    @property
    def result(self) -> "PictureResult | None":
        return self.space.state.result

    @property
    def results(self) -> dict[str, "PictureResult"]:
        """Of every input that has one, by its layer's name."""
        return {own.layer.name: own.result for own in self.space.state.experiments.values()}

    def open(self, path: PathLike | Sequence[PathLike], wait: bool = False) -> None:
        """Open a picture, a movie, a folder or a project, or some pictures as one sample."""
        self.files.open([*map(Path, path)] if isinstance(path, list | tuple) else path, wait)  # type: ignore[arg-type]

    @guarded
    def run(self, wait: bool = False) -> None:
        """Analyse the chosen layer. What happened is in `runner.message`."""
        layer = self.input.layer
        work = analysis_of(layer, self.form.settings)
        if self.files.settle_corrections(layer):
            self.live.stop()
            self.runner.start(work, partial(self.space.adopt, layer=layer), wait)

    @guarded
    def run_all(self, wait: bool = False) -> None:
        """One after another. A failure stops no other, and cancelling keeps those that are done."""
        state = self.space.state
        waiting = [
            (layer, carrying.in_a_batch(layer, state))
            for layer in self.space.viewer.layers
            if isinstance(layer, Image) and layers.is_input(layer)
            if layer.unique_id not in state.experiments
        ]
        if not waiting:
            raise InputError("Every picture and movie has a result. Open some more.")
        self.live.stop()
        Batch(self.space, waiting, wait).go_on()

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

    def export(
        self,
        folder: PathLike,
        overwrite: bool = False,
        wait: bool = False,
        also: Iterable[str] = (),
    ) -> None:
        self.exporting.export(folder, overwrite, wait, also)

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
            from napari_droptrack.workflows.volumes import converting

            work = converting(series_of(layer), VolumeSettings(holds="labels"))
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
        self._stranded.blockSignals(True)
        self.comparing.close()
        for experiment in self.space.state.experiments.values():
            self.files.settle_corrections(experiment.layer, can_cancel=False)
        self._closer.close_all()
        if not window_too:
            self.space.viewer.layers.events.removed.disconnect(self._layers_changed)
            self.space.viewer.layers.events.inserted.disconnect(self._layers_changed)
            self.pointer.detach()
            self.overlays.detach()
