"""Opening and saving for Droplet Shapes. What needs torch is imported when it is first used."""

from collections.abc import Sequence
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
from napari_droptrack.io.pictures.readers import reader_for
from napari_droptrack.io.writing import PathLike
from napari_droptrack.results.pictures.settings import AnalysisSettings
from napari_droptrack.support.errors import InputError, UnclearAxes

if TYPE_CHECKING:
    from napari_droptrack.results.pictures.result import PictureResult


class Files:
    def __init__(self, space: Workspace, parent: QWidget) -> None:
        self._space = space
        self.runner = space.runner
        self._parent = parent

    @guarded
    def open(
        self, path: PathLike | list[Path], wait: bool = False, then: Sequence[Path] = ()
    ) -> None:
        """A list is some pictures of one folder, as one sample."""
        is_project = not isinstance(path, list) and Path(path).suffix == ".droptrack"
        read = (
            partial(_load, path) if is_project else partial(_open, path, self._space.form.settings)
        )

        def done(opened: Any) -> None:
            (self._restore if is_project else self._add_layer)(opened)
            if then:
                self.open(then[0], wait, then[1:])

        self.runner.start(in_one_step("Opening", read), done, wait)

    def choose_several(self, names: Sequence[str]) -> None:
        paths = [Path(name) for name in names]
        readers = [reader_for(path) for path in paths]
        question = f"Are these {len(paths)} pictures of one sample?"
        if len(paths) > 1 and all(own and own.holds != "movie" for own in readers):
            answer = dialogs.ask(self._parent, question, "One sample", "One each", "Cancel")
            if answer == "One sample":
                self.open(paths)
            if answer != "One each":
                return
        self.open(paths[0], then=paths[1:])

    def _add_layer(self, frames: Frames) -> Any:
        viewer = self._space.viewer
        data, keywords, _ = layers.layer_data(frames)
        layer = viewer.add_image(data, **keywords)
        if len(frames) > 1:
            Clock(viewer, layer, "TYX").go_to(0)
        self.runner.say("; ".join([f"Opened {frames.name}", *frames.notes]) + ".")
        return layer

    def _restore(self, result: "PictureResult") -> None:
        source = result.source
        if (frames := self._pictures_of(result)) is None:
            layer = self._add_layer(Frames.blank(source.name, source.frames, source.extent))
            layer.metadata[layers.LOST] = True
            self._space.restore(result, layer)
        else:
            self._space.restore(result.moved_to(frames.path), self._add_layer(frames))

    def _pictures_of(self, result: "PictureResult") -> Frames | None:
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
    def save_project(
        self, path: PathLike, in_background: bool = False, result: "PictureResult | None" = None
    ) -> None:
        saved = result or self._space.require()
        from napari_droptrack.io.projects import save_project

        def done(_: None) -> None:
            self._space.mark_saved(saved)
            self.runner.say(f"Saved {path}")

        if in_background:
            self.runner.start(in_one_step("Saving", lambda: save_project(saved, path)), done)
        else:
            save_project(saved, path)
            done(None)

    @guarded
    def choose_project(
        self, in_background: bool = False, result: "PictureResult | None" = None
    ) -> None:
        name = safe_name(Path((result or self._space.require()).source.name).stem)
        save = partial(self.save_project, in_background=in_background, result=result)
        dialogs.choose_destination(self._parent, save, name, "droptrack")

    def settle_corrections(self, layer: Any, can_cancel: bool = True) -> bool:
        """Ask before a layer's corrections would be lost. False means that the user cancelled."""
        answers = ["Discard", "Save project…", *["Cancel"] * can_cancel]
        question = f"Your corrections of {layer.name} are not saved."
        while (own := self._space.state.experiments.get(layer.unique_id)) and own.unsaved:
            if (answer := dialogs.ask(self._parent, question, *answers)) != "Save project…":
                return answer == "Discard"
            self.choose_project(result=own.result)
        return True

    @guarded
    def save_settings(self, path: PathLike) -> None:
        self._space.form.save(path)
        self.runner.say(f"Saved {path}")

    @guarded
    def load_settings(self, path: PathLike) -> None:
        self._space.form.load(path)


def _open(path: PathLike | list[Path], settings: AnalysisSettings) -> Frames:
    try:
        return layers.open_for_viewing(path, settings)
    except UnclearAxes as question:
        raise InputError(
            f"{question}. These are on the Settings tab; then open it again."
        ) from None


def _load(path: Any) -> "PictureResult":
    from napari_droptrack.io.projects import load_project

    return worked_out(load_project(path))
