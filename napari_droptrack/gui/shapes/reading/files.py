"""Open pictures, movies and projects as layers, and close their files again."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from qtpy.QtCore import QObject

from napari_droptrack.gui.common import dialogs
from napari_droptrack.gui.common.runner import Runner, in_one_step
from napari_droptrack.gui.common.viewer.inputs import FRAMES
from napari_droptrack.gui.common.viewer.placement import Clock
from napari_droptrack.gui.common.workspace.files import Files, is_project
from napari_droptrack.gui.shapes.reading import layers
from napari_droptrack.io.pictures.frames import Frames
from napari_droptrack.io.pictures.readers import reader_for
from napari_droptrack.io.pictures.sources import list_inputs, series_in
from napari_droptrack.io.writing import PathLike
from napari_droptrack.results.pictures.settings import AnalysisSettings
from napari_droptrack.support.errors import InputError, UnclearAxes

if TYPE_CHECKING:
    from napari_droptrack.results.pictures.result import PictureResult

MAX_SERIES = 24  # napari slows down with the layers of more


class PictureFiles(Files["PictureResult"]):
    def open_input(self, path: PathLike | list[Path], wait: bool, then: Callable[[], None]) -> None:
        """A list of paths stands for some pictures of one folder, which are one sample."""

        def done(opened: Opened) -> None:
            first, *others = map(self._add_layers, opened.frames)
            if others:
                self._space.inputs.choose(first)
                self.runner.say(f"Opened {len(opened.frames)} series. Run all analyses each.")
            if opened.remarks:
                self.runner.say(" ".join([self.runner.message, *opened.remarks]))
            then()

        settings = self._space.form.settings
        result = self._space.state.result
        if result is not None and result.settings.series == settings.series:  # that input's own
            settings = settings.changed(series=None)
        self.runner.start(in_one_step("Opening", partial(_open, path, settings)), done, wait)

    def choose_several(self, names: Sequence[str]) -> None:
        """Open the files from a dialog. If all are still pictures, ask if they are one sample."""
        paths = [Path(name) for name in names]
        answer = "One each"
        if len(paths) > 1 and not any(map(is_project, paths)):  # some may be one's channels
            paths = list_inputs(paths, self._space.form.settings.axis_choice)
        readers = [reader_for(path) for path in paths]
        if len(paths) > 1 and all(reader and reader.holds != "movie" for reader in readers):
            question = f"Are these {len(paths)} pictures of one sample?"
            answer = dialogs.ask(self._parent, question, "One sample", "One each", "Cancel")
        if answer == "One sample":
            self.open(paths)
        elif answer == "One each":
            self.open(paths[0], more=paths[1:])

    def restore(self, result: "PictureResult") -> None:
        frames = self._pictures_of(result)
        if frames is None:
            self.show_without_pictures(result)
        else:
            self._space.restore(result.moved_to(frames.path), self._add_layers(frames))

    def show_without_pictures(self, result: "PictureResult") -> Any:
        """Show a result over a black layer, and return that."""
        source = result.source
        blank = Frames.blank(source.name, source.frames, source.extent)
        layer = self._add_layers(replace(blank, calibration=source.calibration))
        layer.metadata[layers.PICTURES_LOST] = True
        self._space.restore(result, layer)
        return layer

    def _add_layers(self, frames: Frames) -> Any:
        """Add a layer for each channel, and return the first."""
        viewer = self._space.viewer
        viewer.dims.ndisplay = 2  # in 3-D, napari would load a whole movie as one volume
        layer, *_ = (viewer.add_image(data, **more) for data, more, _ in layers.layer_data(frames))
        if len(frames) > 1:
            Clock(viewer, layer, "TYX").go_to(0)
        opened = "; ".join([f"Opened {frames.name}", *frames.notes])
        # The workspace has turned to the new layer, and may have remarked on its calibration.
        self.runner.say(f"{opened}. {self.runner.message}".strip())
        return layer

    def _pictures_of(self, result: "PictureResult") -> Frames | None:
        """Open a project's pictures, asking where they are until the user gives up."""
        source = result.source
        path = source.path
        while True:
            try:
                if path is None:
                    raise InputError("the project does not record a file for them")
                return layers.reopen_for_viewing(result, path)
            except InputError as reason:
                question = f"Where are the pictures of {source.name}? ({reason})"
            choosers = {"Find file…": dialogs.choose_file, "Find folder…": dialogs.choose_folder}
            answer = dialogs.ask(self._parent, question, *choosers, "Go on without")
            if answer not in choosers:
                return None
            chosen: list[Path] = []
            choosers[answer](self._parent, chosen.append)
            path = str(chosen[0]) if chosen else path


class Opened(NamedTuple):
    frames: list[Frames]  # of each series
    remarks: list[str]  # on those that are not among them


def _open(path: PathLike | list[Path], settings: AnalysisSettings) -> Opened:
    names = [] if isinstance(path, list) or settings.series is not None else series_in(path)
    if not names:
        return Opened([_open_one(path, settings)], [])
    frames, remarks = [], []
    for number, name in enumerate(names[:MAX_SERIES]):
        try:
            frames.append(_open_one(path, settings.changed(series=number)))
        except InputError as error:
            remarks.append(f"{name} was left out: {str(error).rstrip('.')}.")
    if not frames:
        raise InputError(remarks[0])
    if len(names) > MAX_SERIES:
        remarks.append(
            f"These are the first of {len(names)}. For another, set series and open it again. "
            "The command droptrack analyze takes them all."
        )
    return Opened(frames, remarks)


def _open_one(path: PathLike | list[Path], settings: AnalysisSettings) -> Frames:
    try:
        return layers.open_for_viewing(path, settings)
    except UnclearAxes as question:
        raise InputError(
            f"{question}. These are on the Settings tab; then open it again."
        ) from None


class FileCloser(QObject):
    """Closes the file behind each layer that leaves the viewer, once no work can be reading it."""

    def __init__(self, viewer: Any, runner: Runner) -> None:
        super().__init__(runner)
        self._layers = viewer.layers
        self._runner = runner
        self._to_close: list[Frames] = []
        viewer.layers.events.removed.connect(self._removed)
        runner.busy_changed.connect(self._close_unless)

    def close_all(self) -> None:
        """Close every file. A layer that outlives the widget opens its file again when drawn."""
        self._layers.events.removed.disconnect(self._removed)
        for layer in self._layers:
            self._close_file_of(layer)

    def _removed(self, event: Any) -> None:
        self._close_file_of(event.value)

    def _close_file_of(self, layer: Any) -> None:
        if FRAMES in layer.metadata:
            _, frames = layer.metadata[FRAMES]
            self._to_close.append(frames)
            self._close_unless(self._runner.busy)

    def _close_unless(self, busy: bool) -> None:
        while self._to_close and not busy:
            self._to_close.pop().close()
