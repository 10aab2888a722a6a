"""The choice of a layer, and the work that analyses it."""

from collections.abc import Callable, Container
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from napari.layers import Image, Labels, Shapes
from qtpy.QtGui import QIcon
from qtpy.QtWidgets import QStyle
from superqt.utils import signals_blocked

from napari_droptrack.gui.common.parts import Choice
from napari_droptrack.gui.shapes import layers
from napari_droptrack.gui.shapes.placement import fill_view
from napari_droptrack.gui.shapes.workspace import worked_out
from napari_droptrack.io.pictures.frames import Frames
from napari_droptrack.results.pictures.settings import AnalysisSettings
from napari_droptrack.segmentation.outcome import Segmentation
from napari_droptrack.support.errors import InputError
from napari_droptrack.support.progress import Progress, Work

if TYPE_CHECKING:
    from napari_droptrack.results.pictures.result import PictureResult


class LayerChoice(Choice):
    """Lists the user's layers, and moves to each new one."""

    def __init__(self, viewer: Any, tip: str, suits: Callable[[Any], bool]) -> None:
        super().__init__(tip)
        self._suits = suits
        self._files: dict[str, Path] = {}  # inputs that are no layers
        self._viewer = viewer
        self.setPlaceholderText("Open a picture or movie")
        viewer.layers.events.removed.connect(self._list)
        viewer.layers.events.renamed.connect(self._renamed)
        viewer.layers.events.inserted.connect(self._inserted)
        self._list()
        self.choose(viewer.layers.selection.active)

    def _list(self) -> None:
        self._inputs = [layer for layer in self._viewer.layers if self._suits(layer)]
        names = [*(layer.name for layer in self._inputs), *self._files]
        before = self.currentText()
        self.offer(names, names[-1] if names else None)
        if self.currentText() != before:
            self.currentTextChanged.emit(self.currentText())

    def _renamed(self) -> None:
        with signals_blocked(self):
            for index, layer in enumerate(self._inputs):
                self.setItemText(index, layer.name)

    def _inserted(self, event: Any) -> None:
        self._list()
        layer = event.value
        to_paint_on = (
            isinstance(layer, Labels)
            and isinstance(layer.data, np.ndarray)
            and not layer.data.any()
        )
        if layers.has_pixels(layer) and not to_paint_on:
            self.choose(layer)

    def mark(self, analysed: Container[str]) -> None:
        """With a tick for those that have a result."""
        tick = self.style().standardIcon(QStyle.StandardPixmap.SP_DialogApplyButton)
        for index in range(self.count()):
            self.setItemIcon(index, tick if self.itemText(index) in analysed else QIcon())

    def choose(self, layer: Any) -> None:
        if self._suits(layer):
            self.setCurrentText(layer.name)

    def choose_file(self, path: Path) -> None:
        self._files[name := str(Path(*path.parts[-2:]))] = path
        self._list()
        self.setCurrentText(name)

    @property
    def file(self) -> Path | None:
        return self._files.get(self.currentText())

    @property
    def layer(self) -> Any:
        if self.currentText() not in self._viewer.layers:
            raise InputError("Open a picture or a movie first.")
        return self._viewer.layers[self.currentText()]


def bring_forward(viewer: Any, layer: Any, analysed: Container[Any]) -> None:
    """Hide the other experiments' pictures, which would lie over or around this one."""
    if not isinstance(layer, Image):
        return
    others = [
        own
        for own in viewer.layers
        if own != layer and own.visible and isinstance(own, Image) and own.blending != "additive"
        if layers.FRAMES in own.metadata or own.unique_id in analysed
    ]
    layer.visible = True
    for own in viewer.layers:
        if (image := own.metadata.get(layers.OURS)) in analysed:  # its labels
            own.visible = image == layer.unique_id
    for own in others:
        own.visible = False
    if others:
        fill_view(viewer, layer)


def analysis_of(
    layer: Any, settings: AnalysisSettings, frame: int | None = None
) -> Work["PictureResult"]:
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
) -> Work["PictureResult"]:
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
