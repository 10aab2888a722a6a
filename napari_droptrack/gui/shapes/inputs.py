"""The choice of a layer, and the work that analyses it."""

from typing import TYPE_CHECKING, Any

from napari.layers import Labels, Shapes

from napari_droptrack.gui.common.parts import Choice
from napari_droptrack.gui.shapes import layers
from napari_droptrack.gui.shapes.workspace import worked_out
from napari_droptrack.io.pictures.frames import Frames
from napari_droptrack.results.settings import AnalysisSettings
from napari_droptrack.segmentation.outcome import Segmentation
from napari_droptrack.support.errors import InputError
from napari_droptrack.support.progress import Progress, Work

if TYPE_CHECKING:
    from napari_droptrack.results.result import Result


class LayerChoice(Choice):
    """Lists the user's layers, and moves to each new one."""

    def __init__(self, viewer: Any) -> None:
        super().__init__("An Image layer, or your own Labels or Shapes.")
        self._viewer = viewer
        self.setPlaceholderText("Open a picture or movie")
        for event in (viewer.layers.events.removed, viewer.layers.events.renamed):
            event.connect(self._list)
        viewer.layers.events.inserted.connect(self._inserted)
        self._list()
        self.choose(viewer.layers.selection.active)

    def _list(self) -> None:
        names = [layer.name for layer in self._viewer.layers if layers.is_input(layer)]
        before = self.currentText()
        self.offer(names, names[-1] if names else None)
        if self.currentText() != before:
            self.currentTextChanged.emit(self.currentText())

    def _inserted(self, event: Any) -> None:
        self._list()
        if layers.has_pixels(event.value):
            self.choose(event.value)

    def choose(self, layer: Any) -> None:
        if layers.is_input(layer):
            self.setCurrentText(layer.name)

    @property
    def layer(self) -> Any:
        if self.currentText() not in self._viewer.layers:
            raise InputError("Open a picture or a movie first.")
        return self._viewer.layers[self.currentText()]


def analysis_of(layer: Any, settings: AnalysisSettings, frame: int | None = None) -> Work["Result"]:
    """Reads the layer now, on the GUI thread. With `frame`, analyses that frame alone."""
    frames = layers.frames_of(layer, settings.axis_choice)
    if frames.opened_with not in ((), (settings.axis_choice, settings.folder_as)):
        raise InputError(
            f"{layer.name} was opened with other axes or folder settings: open it again."
        )
    drawn = layers.drawn_outlines(layer, len(frames)) if isinstance(layer, Shapes) else None
    settings = settings.changed(method="labels") if isinstance(layer, Labels) else settings
    if frame is not None:
        index = min(max(frame, 0), len(frames) - 1)
        read = (frames.as_labels() if settings.method == "labels" else frames).read
        frames = Frames(frames.name, 1, lambda _: read(index), frames.calibration)
        drawn = drawn and drawn[index : index + 1]
    return _analysing(frames, settings, drawn)


def _analysing(
    frames: Frames, settings: AnalysisSettings, drawn: list[Segmentation] | None
) -> Work["Result"]:
    yield Progress("Loading the networks", 0, 0)
    from napari_droptrack.workflows import analysis

    work = (
        analysis.analysing(frames, settings)
        if drawn is None
        else analysis.describing_drawn(drawn, frames, settings)
    )
    result = yield from work
    yield Progress("Measuring", 0, 0)
    return worked_out(result)
