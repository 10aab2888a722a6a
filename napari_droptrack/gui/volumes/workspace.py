"""The workspace of Drop Volumes, whose inputs are layers and files, and how it opens them."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
from napari.layers import Labels
from qtpy.QtCore import QObject, Signal

from napari_droptrack.gui.common.runner import BUSY_MESSAGE, guarded
from napari_droptrack.gui.common.viewer import scales
from napari_droptrack.gui.common.viewer.fields import series_of
from napari_droptrack.gui.common.viewer.inputs import FRAMES, InputChoice, InputFile, has_pixels
from napari_droptrack.gui.common.workspace.files import Files, is_project
from napari_droptrack.gui.common.workspace.state import State
from napari_droptrack.gui.common.workspace.workspace import Workspace, with_tables
from napari_droptrack.io.writing import PathLike
from napari_droptrack.support.errors import InputError
from napari_droptrack.support.progress import Progress, Work
from napari_droptrack.volumes.settings import VolumeSettings

if TYPE_CHECKING:
    from napari_droptrack.results.fields.result import Dispersion


class _FieldChoice(InputChoice):
    def moves_to(self, layer: Any) -> bool:
        return super().moves_to(layer) and layer.ndim > 2  # A 2-D layer is more often a picture.


class FieldWorkspace(Workspace["Dispersion"]):
    reveal_wanted = Signal(object)  # a row of the table

    run_label = "Find drops"

    def __init__(self, viewer: Any, owner: QObject) -> None:
        tip = "An Image or Labels layer of YX, ZYX or TZYX, or a file that you have opened."
        inputs = _FieldChoice(viewer, _is_field, tip, "Open a field, or add a 3-D layer")
        super().__init__(viewer, owner, inputs, State(VolumeSettings()))

    def analysis_of(self, source: Any, settings: VolumeSettings) -> Work["Dispersion"]:
        if isinstance(source, Labels):
            settings = settings.changed(holds="labels")
        if not isinstance(source, InputFile):
            # A project can name the layer's file, unless the layer gives it another scale.
            path = None if self.calibration_stated_by(source) else source.source.path
            return _analysis_steps(series_of(source, settings.geometry), settings, path)
        if source.path is None:
            raise InputError(f"The field of {source.name} was in no file, so it cannot be read.")
        return _analysis_steps(source.path, settings)

    def calibration_stated_by(self, source: Any) -> set[str]:
        if isinstance(source, InputFile):  # reading it here could take long
            return set()
        stated = set()
        if any(scales.step(source, axis) != 1 for axis in range(-min(source.ndim, 3), 0)):
            stated.add("spacing")
        if source.ndim == 4 and scales.step(source, 0) != 1:
            stated.add("time_step")
        return stated

    def reveal(self, droplet: pd.Series) -> None:
        self.reveal_wanted.emit(droplet)


def _is_field(layer: Any) -> bool:
    is_movie = FRAMES in layer.metadata or getattr(layer, "rgb", False)
    return has_pixels(layer) and layer.ndim in (2, 3, 4) and not is_movie


def _analysis_steps(
    source: Any, settings: VolumeSettings, path: str | None = None
) -> Work["Dispersion"]:
    yield Progress("Loading the network", 0, 0)
    from napari_droptrack.workflows.volumes import volume_analysis_steps

    run = yield from volume_analysis_steps(source, settings)
    return with_tables(run.moved_to(path) if path else run)


class FieldFiles(Files["Dispersion"]):
    def open_input(self, path: PathLike, wait: bool, then: Callable[[], None]) -> None:
        """List a file or a folder, and choose it. Nothing is read until it is analysed."""
        if self.runner.busy:
            raise InputError(BUSY_MESSAGE)
        path = Path(path).absolute()
        inputs = self._space.inputs
        listed = [file for file in inputs.files if file.path == path]
        # Solvers give every run's file the same name, so its folder is named too.
        name = path.name if path.is_dir() else f"{path.parent.name}/{path.name}"
        inputs.choose(listed[0] if listed else inputs.add_file(name, path))
        then()

    def choose_several(self, names: Sequence[str]) -> None:
        """Open the files from a dialog, each as an input of its own."""
        paths = [Path(name) for name in names]
        self.open(paths[0], more=paths[1:])
        if not self.runner.failed and not any(map(is_project, paths)):
            self.runner.say(
                f"Opened {len(paths)} runs: press Run all. If they are the times of one run, "
                "open their folder instead."
            )

    def restore(self, result: "Dispersion") -> None:
        from napari_droptrack.workflows.volumes import with_its_field

        layers = self._space.viewer.layers
        path = Path(result.source.path) if result.source.path else None
        if path is None and result.name in layers and _is_field(layers[result.name]):
            with suppress(InputError):  # the layer that it was found in may still be open
                result = with_its_field(
                    result, series_of(layers[result.name], result.settings.geometry)
                )
        self._space.restore(result, self._space.inputs.add_file(result.name, path))

    @guarded
    def close_chosen(self) -> None:
        """Take the chosen file out of the list, with its result."""
        file = self._space.inputs.require()
        if not isinstance(file, InputFile):
            raise InputError(f"{file.name} is a layer: remove it in napari's list of layers.")
        if self.runner.busy:
            raise InputError(BUSY_MESSAGE)
        if self.may_discard(file):
            self.runner.say("")
            self._space.forget(file)
            self._space.inputs.remove_file(file)
