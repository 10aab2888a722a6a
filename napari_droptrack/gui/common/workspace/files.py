"""Open and save projects and settings. What needs torch is imported when it is first used."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic

from qtpy.QtWidgets import QWidget

from napari_droptrack.gui.common import dialogs, docks
from napari_droptrack.gui.common.runner import guarded, in_one_step
from napari_droptrack.gui.common.workspace.state import Experiment, ResultType
from napari_droptrack.gui.common.workspace.workspace import Workspace, with_tables
from napari_droptrack.io.files import safe_name
from napari_droptrack.io.writing import PathLike
from napari_droptrack.support.units import several

if TYPE_CHECKING:
    from napari_droptrack.results.result import Result

_SAVE = "Save project…"


def is_project(path: Any) -> bool:
    return not isinstance(path, list) and Path(path).suffix == ".droptrack"


def read_project(path: PathLike) -> "Result":
    from napari_droptrack.io.projects import load_project

    return with_tables(load_project(path))


def widget_for(result: "Result", viewer: Any) -> Any:
    """Return the widget that shows this kind of result, and bring it to the front."""
    from napari_droptrack.results.fields.result import Dispersion

    if isinstance(result, Dispersion):
        return docks.volumes_widget(viewer)
    return docks.shapes_widget(viewer)


class Files(Generic[ResultType]):
    """A subclass opens its kind of input, and finds the input of a project again."""

    def __init__(self, space: Workspace[ResultType], parent: QWidget) -> None:
        self._space = space
        self._parent = parent
        self.runner = space.runner

    def open_input(self, path: Any, wait: bool, then: Callable[[], None]) -> None:
        """Add a file or folder to the inputs, and afterwards call `then`."""
        raise NotImplementedError

    def restore(self, result: ResultType) -> None:
        """Show the result of a project as a new input."""
        raise NotImplementedError

    @guarded
    def open(self, path: Any, wait: bool = False, more: Sequence[Path] = ()) -> None:
        """Open an input or a project, and after it each of `more`."""

        def open_the_rest() -> None:
            if more:
                self.open(more[0], wait, more[1:])

        def show_project(result: Any) -> None:
            if type(result.settings) is type(self._space.state.settings):
                self.restore(result)
            else:
                widget_for(result, self._space.viewer).files.restore(result)
            open_the_rest()

        if is_project(path):
            work = in_one_step("Opening", partial(read_project, path))
            self.runner.start(work, show_project, wait)
        else:
            self.open_input(path, wait, open_the_rest)

    @guarded
    def save_project(
        self,
        path: PathLike,
        in_background: bool = False,
        experiment: Experiment[ResultType] | None = None,
    ) -> None:
        """Save an experiment, or else the one on show."""
        saved = experiment or self._space.require_experiment()
        from napari_droptrack.io.projects import save_project

        def done(_: None) -> None:
            self._space.mark_saved(saved.result, saved.input)
            self.runner.say(f"Saved {path}")

        save = partial(save_project, saved.result, path)
        if in_background:
            self.runner.start(in_one_step("Saving", save), done)
        else:
            done(save())

    @guarded
    def choose_project(
        self, in_background: bool = False, experiment: Experiment[ResultType] | None = None
    ) -> None:
        """Ask where to save an experiment, or else the one on show."""
        saved = experiment or self._space.require_experiment()

        def save(path: Path) -> None:
            if self._may_replace(path, saved.result):
                self.save_project(path, in_background, saved)

        name = safe_name(Path(saved.result.name).stem)
        dialogs.choose_destination(self._parent, save, name, "droptrack")

    def _may_replace(self, path: Path, result: ResultType) -> bool:
        """Ask before a project's corrections are lost, which the file dialog does not know of."""
        from napari_droptrack.io.projects import corrections_only_in

        count = corrections_only_in(path, result)
        if count == 0:
            return True
        question = (
            f"{path.name} has {several(count, 'correction')} that this result lacks. "
            "They are lost if you replace it."
        )
        return dialogs.ask(self._parent, question, "Replace", "Cancel") == "Replace"

    def may_discard(self, source: Any, can_cancel: bool = True) -> bool:
        """Offer to save an input's unsaved corrections. Returns False if the user cancels."""
        answers = ["Discard", _SAVE, "Cancel"] if can_cancel else ["Discard", _SAVE]
        question = f"Your corrections of {source.name} are not saved."
        while True:
            experiment = self._space.state.experiments.get(source.unique_id)
            if experiment is None or not experiment.unsaved:
                return True
            answer = dialogs.ask(self._parent, question, *answers)
            if answer != _SAVE:
                return answer == "Discard"
            self.choose_project(experiment=experiment)

    @guarded
    def save_settings(self, path: PathLike) -> None:
        self._space.form.save(path)
        self.runner.say(f"Saved {path}")

    @guarded
    def load_settings(self, path: PathLike) -> None:
        self._space.load_settings(path)
