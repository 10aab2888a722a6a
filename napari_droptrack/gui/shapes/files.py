"""Opening and saving for Droplet Shapes. What needs torch is imported when it is first used."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qtpy.QtWidgets import QWidget

from napari_droptrack.gui.common import dialogs
from napari_droptrack.gui.common.runner import guarded, in_one_step
from napari_droptrack.gui.shapes import layers
from napari_droptrack.gui.shapes.placement import Clock
from napari_droptrack.gui.shapes.workspace import Workspace, worked_out
from napari_droptrack.io.files import safe_name
from napari_droptrack.io.pictures.frames import Frames
from napari_droptrack.io.writing import PathLike
from napari_droptrack.results.settings import AnalysisSettings
from napari_droptrack.support.errors import InputError, UnclearAxes

if TYPE_CHECKING:
    from napari_droptrack.results.result import Result


class Files:
    def __init__(self, space: Workspace, parent: QWidget) -> None:
        self._space = space
        self.runner = space.runner
        self._parent = parent

    @guarded
    def open(self, path: PathLike, wait: bool = False) -> None:
        if Path(path).suffix != ".droptrack":
            work = in_one_step("Opening", partial(_open, path, self._space.form.settings))
            self.runner.start(work, self._add_layer, wait)
        elif self.settle_corrections():
            self.runner.start(in_one_step("Opening", partial(_load, path)), self._restore, wait)

    def _add_layer(self, frames: Frames) -> Any:
        viewer = self._space.viewer
        data, keywords, _ = layers.layer_data(frames)
        layer = viewer.add_image(data, **keywords)
        if len(frames) > 1:
            Clock(viewer, layer, "TYX").go_to(0)
        self.runner.say("; ".join([f"Opened {frames.name}", *frames.notes]) + ".")
        return layer

    def _restore(self, result: "Result") -> None:
        source = result.source
        if (frames := self._pictures_of(result)) is None:
            frames = Frames.blank(source.name, source.frames, source.shape)
        else:
            result = result.moved_to(frames.path)
        self._space.restore(result, self._add_layer(frames))

    def _pictures_of(self, result: "Result") -> Frames | None:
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

    @guarded
    def save_project(self, path: PathLike, in_background: bool = False) -> None:
        result = self._space.require()
        from napari_droptrack.io.projects import save_project

        def done(_: None) -> None:
            self._space.mark_saved(result)
            self.runner.say(f"Saved {path}")

        if in_background:
            self.runner.start(in_one_step("Saving", lambda: save_project(result, path)), done)
        else:
            save_project(result, path)
            done(None)

    @guarded
    def choose_project(self, in_background: bool = False) -> None:
        name = safe_name(Path(self._space.require().source.name).stem)
        save = partial(self.save_project, in_background=in_background)
        dialogs.choose_destination(self._parent, save, name, "droptrack")

    def settle_corrections(self, can_cancel: bool = True) -> bool:
        """Ask before corrections by hand would be lost. False means that the user cancelled."""
        answers = ["Discard", "Save project…", *["Cancel"] * can_cancel]
        while self._space.state.unsaved:
            answer = dialogs.ask(self._parent, "Your corrections by hand are not saved.", *answers)
            if answer != "Save project…":
                return answer == "Discard"
            self.choose_project()
        return True

    @guarded
    def export(self, folder: PathLike, overwrite: bool = False, wait: bool = False) -> None:
        result = self._space.require()
        result.source.check(self._space.form.settings)  # a mistyped field must not pass unseen
        layer = self._space.state.layer
        choice = result.settings.axis_choice
        frames = layers.frames_of(layer, choice) if layers.has_pixels(layer) else None
        from napari_droptrack.workflows.export import export

        def done(_: None) -> None:
            self._space.mark_saved(result)  # the export holds a project
            self.runner.say(f"The results of {result.source.name} are in {folder}")

        work = in_one_step("Writing", lambda: export(result, folder, overwrite, frames))
        self.runner.start(work, done, wait)

    @guarded
    def choose_export(self) -> None:
        self._space.require()
        from napari_droptrack.workflows.export import FILES

        dialogs.choose_results_folder(self._parent, self.export, FILES)

    @guarded
    def save_settings(self, path: PathLike) -> None:
        self._space.form.save(path)
        self.runner.say(f"Saved {path}")

    @guarded
    def load_settings(self, path: PathLike) -> None:
        self._space.form.load(path)


def _open(path: PathLike, settings: AnalysisSettings) -> Frames:
    try:
        return layers.open_for_viewing(path, settings)
    except UnclearAxes as question:
        raise InputError(
            f"{question}. These are on the Settings tab; then open it again."
        ) from None


def _load(path: PathLike) -> "Result":
    from napari_droptrack.io.projects import load_project

    return worked_out(load_project(path))
