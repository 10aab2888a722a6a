"""Drop Volumes: choose a 3-D field, find its drops, look at them, and forecast."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from napari.layers import Labels
from qtpy.QtCore import Signal
from qtpy.QtWidgets import QWidget

from napari_droptrack.gui.common import dialogs, parts
from napari_droptrack.gui.common.canvas import Canvas
from napari_droptrack.gui.common.clicks import is_click
from napari_droptrack.gui.common.docks import Dock, mixer_widget
from napari_droptrack.gui.common.fields import series_of
from napari_droptrack.gui.common.forms import Form
from napari_droptrack.gui.common.opengl import SafeRemoval
from napari_droptrack.gui.common.parts import Choice, button, column, menu_button, row
from napari_droptrack.gui.common.runner import Runner, guarded, in_one_step
from napari_droptrack.gui.shapes import layers
from napari_droptrack.gui.shapes.inputs import LayerChoice
from napari_droptrack.gui.shapes.shape_map import ShapeMap
from napari_droptrack.gui.shapes.table import DropletTable
from napari_droptrack.gui.volumes.surfaces import NAMES, Surfaces
from napari_droptrack.io.writing import PathLike
from napari_droptrack.plots import dispersions
from napari_droptrack.plots.style import FigureStyle
from napari_droptrack.support.errors import InputError
from napari_droptrack.support.progress import Progress, Work
from napari_droptrack.volumes.settings import VolumeSettings

if TYPE_CHECKING:
    from napari_droptrack.results.fields.result import Dispersion


class State(NamedTuple):
    result: "Dispersion | None" = None
    selected: np.ndarray = np.empty(0, int)  # droplet ids, which are rows too


class DropVolumes(QWidget):
    """To the map and the table it is what Droplet Shapes' workspace is."""

    changed = Signal()
    selection_changed = Signal()

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__()
        self.viewer = napari_viewer
        self.runner = Runner()
        self.form = Form(VolumeSettings)
        self.figure_style = Form(FigureStyle)
        self.state = State()
        self.input = LayerChoice(
            napari_viewer, "An Image or Labels layer of ZYX or TZYX.", _is_field
        )
        self.input.setPlaceholderText("Open a field, or choose a layer")
        self.surfaces = Surfaces(napari_viewer, self.runner)
        column(
            self._choosing(),
            self._finding(),
            self.runner,
            self._looking(),
            self._keeping(),
            parent=self,
        )
        napari_viewer.mouse_drag_callbacks.append(self._click)
        Dock(self, self._close)
        SafeRemoval(napari_viewer, self)

    def _choosing(self) -> QWidget:
        opening = {
            "A .npy, TIFF or VTK file…": partial(dialogs.choose_file, self, self.open),
            "A folder or an OpenFOAM case…": partial(dialogs.choose_folder, self, self.open),
        }
        return row(self.input, menu_button("Open", "One time is read at once.", opening))

    def _finding(self) -> QWidget:
        shown = Choice("Which of the three Surface layers to show.", NAMES)
        shown.currentTextChanged.connect(self.surfaces.show_only)
        self.changed.connect(lambda: shown.setCurrentIndex(0))
        find = button("Find drops", "Measure, describe and track them all.", self.run, main=True)
        self.runner.busy_changed.connect(find.setDisabled)
        return row(find, "Show", shown)

    def _looking(self) -> QWidget:
        hint = "Drop count, area and size over time will show here."
        self.course = Canvas(self.viewer, self.runner, hint, self.figure_style)
        self.map = ShapeMap(self)
        self.table = DropletTable(self)
        self.tabs = parts.tabs(
            {
                "Course": column(self.course, self.course.save_button()),
                "Map": self.map,
                "Table": self.table,
                "Settings": parts.scrolling(self.form.section()),
            }
        )
        return self.tabs

    def _keeping(self) -> QWidget:
        return row(
            button(
                "Export…", "Write the drops, their descriptors and the case.", self._choose_folder
            ),
            button("To Forecast", "Make this run a case in Mixer Forecast.", self.send_to_forecast),
        )

    @property
    def result(self) -> "Dispersion | None":
        return self.state.result

    def require(self) -> "Dispersion":
        if self.result is None:
            raise InputError("There is no result yet: press Find drops.")
        return self.result

    def open(self, path: PathLike, wait: bool = False) -> None:
        """Analyse a file, a folder or a case."""
        self.input.choose_file(Path(path).absolute())
        self.run(wait)

    @guarded
    def run(self, wait: bool = False) -> None:
        if self.input.count() == 0:
            raise InputError("Open a field first, or choose a layer of three or four dimensions.")
        layer = None if (path := self.input.file) else self.input.layer
        settings = self.form.settings
        settings = settings.changed(holds="labels") if isinstance(layer, Labels) else settings
        work = _analysing(path or series_of(layer), settings)
        self.runner.start(work, partial(self._adopt, layer=layer, path=path), wait)
        if wait:
            self.surfaces.reading.wait()

    def _adopt(self, drops: "Dispersion", layer: Any, path: Path | None) -> None:
        from napari_droptrack.results.fields.result import headline

        self.state = State(drops)
        self._origin = path or layer.unique_id
        self.surfaces.light_up(self.state.selected)
        self.surfaces.show(
            drops, layer if layer is not None and layer in self.viewer.layers else None
        )
        if layer is not None:
            layer.visible = False  # it would hide the surfaces
        self.course.display(partial(dispersions.course, drops=drops))
        self.changed.emit()
        self.runner.say(headline(drops.summary))

    @property
    def selected_rows(self) -> np.ndarray:
        return self.state.selected

    def select(self, droplets: Iterable[int], reveal: bool = False) -> None:
        from napari_droptrack.results.fields.result import described

        self.state = self.state._replace(selected=(rows := np.array(list(droplets), int)))
        self.surfaces.light_up(rows)
        self.selection_changed.emit()
        if len(rows):
            first = self.require().table.iloc[rows[0]]
            self.runner.say(described(first, self.require().length_unit))
            if reveal:
                self.surfaces.clock.go_to(int(first.frame))

    def _click(self, _viewer: Any, event: Any) -> Iterator[None]:
        if (yield from is_click(event)) and self.result is not None and self.isVisible():
            hit = self.surfaces.row_at(event.position, event.view_direction)
            self.select([] if hit is None else [hit])

    @guarded
    def _choose_folder(self) -> None:
        self.require()
        from napari_droptrack.workflows.dispersions import FILES

        dialogs.choose_results_folder(self, self.export, FILES)

    @guarded
    def export(self, folder: PathLike, overwrite: bool = False, wait: bool = False) -> None:
        drops = self.require()
        from napari_droptrack.workflows.dispersions import export_drops

        work = in_one_step("Writing", partial(export_drops, drops, folder, overwrite))
        self.runner.start(work, lambda _: self.runner.say(f"The drops are in {folder}"), wait)

    @guarded
    def send_to_forecast(self) -> None:
        if len(case := self.require().case) < 2:
            raise InputError("A case needs several times, and this field has one.")
        mixer_widget(self.viewer).add(case, origin=self._origin)

    def _close(self, window_too: bool) -> None:
        self.runner.cancel()
        self.surfaces.reading.forget()
        if not window_too:
            self.viewer.mouse_drag_callbacks.remove(self._click)
            self.surfaces.detach()


def _is_field(layer: Any) -> bool:
    return layers.has_pixels(layer) and layer.ndim in (3, 4) and not getattr(layer, "rgb", False)


def _analysing(source: Any, settings: VolumeSettings) -> Work["Dispersion"]:
    yield Progress("Loading the network", 0, 0)
    from napari_droptrack.workflows.volumes import analysing_volume

    return (yield from analysing_volume(source, settings))
