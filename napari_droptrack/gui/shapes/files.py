"""Opening and saving for Droplet Shapes."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qtpy.QtWidgets import QWidget

from napari_droptrack.errors import InputError, UnclearAxes
from napari_droptrack.gui import dialogs
from napari_droptrack.gui.runner import in_one_step
from napari_droptrack.gui.shapes import layers
from napari_droptrack.gui.shapes.placement import Clock
from napari_droptrack.gui.shapes.workspace import Workspace, worked_out
from napari_droptrack.io.files import safe_name
from napari_droptrack.io.frames import Frames
from napari_droptrack.io.sources import open_frames
from napari_droptrack.io.writing import PathLike
from napari_droptrack.workflows.settings import AnalysisSettings

if TYPE_CHECKING:
    from napari_droptrack.workflows.result import Result


class Files:
    def __init__(self, space: Workspace, parent: QWidget) -> None:
        self._space, self._runner, self._parent = space, space.runner, parent

    def open(self, path: PathLike, wait: bool = False) -> None:
        if Path(path).suffix == ".droptrack":
            self.open_project(path, wait)
            return
        with self._runner.guard():
            settings = self._space.form.settings
            self._runner.start(
                in_one_step("Opening", lambda: _open(path, settings)), self._add_layer, wait
            )

    def _add_layer(self, frames: Frames) -> Any:
        data, keywords, _ = layers.layer_data(frames)
        layer = self._space.viewer.add_image(data, **keywords)
        if len(frames) > 1:
            Clock(self._space.viewer, layer, "TYX").go_to(0)
        self._runner.say("; ".join([f"Opened {frames.name}", *frames.notes]) + ".")
        return layer

    def open_project(self, path: PathLike, wait: bool = False) -> None:
        def load() -> "Result":
            from napari_droptrack.workflows.projects import load_project

            return worked_out(load_project(path))

        if self.settle_corrections():
            self._runner.start(in_one_step("Opening", load), self._restore, wait)

    def _restore(self, result: "Result") -> None:
        frames = self._pictures_of(result)
        if frames is not None:
            result = result.moved_to(frames.path)
        layer = self._add_layer(
            frames or Frames.blank(result.source.name, result.source.frames, result.source.shape)
        )
        self._space.form.show(result.settings)
        self._space.adopt(result, layer)

    def _pictures_of(self, result: "Result") -> Frames | None:
        source, path = result.source, result.source.path
        while True:
            try:
                if path is None:
                    raise InputError("the project does not record a file for them")
                frames = open_frames(path, result.settings.axis_choice, result.settings.folder_as)
                found = len(frames), frames.read(0).shape[:2], tuple(frames.stills)
                if found == (source.frames, source.shape, source.stills):
                    return frames
                raise InputError(f"{path} holds other pictures")
            except InputError as reason:
                question = f"Where are the pictures of {source.name}? ({reason})"
            answer = dialogs.ask(
                self._parent, question, "Find file…", "Find folder…", "Go on without"
            )
            if answer == "Go on without":
                return None
            chosen: list[Path] = []
            (dialogs.choose_file if answer == "Find file…" else dialogs.choose_folder)(
                self._parent, chosen.append
            )
            path = str(chosen[0]) if chosen else path

    def save_project(self, path: PathLike, in_background: bool = False) -> None:
        with self._runner.guard():
            result = self._space.require()
            from napari_droptrack.workflows.projects import save_project

            def done(_: None) -> None:
                self._space.unsaved &= self._space.result is not result
                self._runner.say(f"Saved {path}")

            if in_background:
                self._runner.start(in_one_step("Saving", lambda: save_project(result, path)), done)
            else:
                save_project(result, path)
                done(None)

    def choose_project(self, in_background: bool = False) -> None:
        with self._runner.guard():
            name = safe_name(Path(self._space.require().source.name).stem)
            save = partial(self.save_project, in_background=in_background)
            dialogs.choose_destination(self._parent, save, name, "droptrack")

    def settle_corrections(self, can_cancel: bool = True) -> bool:
        """Ask before corrections by hand would be lost. False means that the user cancelled."""
        answers = ["Discard", "Save project…", *["Cancel"] * can_cancel]
        while self._space.unsaved:
            answer = dialogs.ask(self._parent, "Your corrections by hand are not saved.", *answers)
            if answer != "Save project…":
                return answer == "Discard"
            self.choose_project()
        return True

    def export(self, folder: PathLike, overwrite: bool = False, wait: bool = False) -> None:
        with self._runner.guard():
            result, layer = self._space.require(), self._space.layer
            result.source.channel(
                self._space.form.settings
            )  # a mistyped field must not pass unseen
            frames = (
                layers.frames_of(layer, result.settings.axis_choice)
                if layers.has_pixels(layer)
                else None
            )
            from napari_droptrack.workflows.export import export

            def done(_: None) -> None:
                self._space.unsaved &= (
                    self._space.result is not result
                )  # the export holds a project
                self._runner.say(f"The results of {result.source.name} are in {folder}")

            self._runner.start(
                in_one_step("Writing", lambda: export(result, folder, overwrite, frames)),
                done,
                wait,
            )

    def choose_export(self) -> None:
        with self._runner.guard():
            self._space.require()
            from napari_droptrack.workflows.export import FILES

            dialogs.choose_results_folder(self._parent, self.export, FILES)

    def save_settings(self, path: PathLike) -> None:
        with self._runner.guard():
            self._space.form.save(path)
            self._runner.say(f"Saved {path}")

    def load_settings(self, path: PathLike) -> None:
        with self._runner.guard():
            self._space.form.load(path)


def _open(path: PathLike, settings: AnalysisSettings) -> Frames:
    try:
        return open_frames(path, settings.axis_choice, settings.folder_as)
    except UnclearAxes as question:
        raise InputError(
            f"{question}. These are on the Settings tab; then open it again."
        ) from None
