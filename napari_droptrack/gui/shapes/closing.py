"""Close the files behind layers that have left the viewer."""

from typing import Any

from qtpy.QtCore import QObject

from napari_droptrack.gui.common.runner import Runner
from napari_droptrack.gui.shapes.layers import FRAMES
from napari_droptrack.io.pictures.frames import Frames


class FileCloser(QObject):
    """Work that is running may still read them, so it is waited for."""

    def __init__(self, viewer: Any, runner: Runner) -> None:
        super().__init__(runner)
        self._layers = viewer.layers
        self._runner = runner
        self._leaving: list[Frames] = []
        viewer.layers.events.removed.connect(self._removed)
        runner.busy_changed.connect(self._close)

    def close_all(self) -> None:
        """Layers that outlive the widget open their files again when they are next drawn."""
        self._layers.events.removed.disconnect(self._removed)
        self._leave(self._layers)

    def _removed(self, event: Any) -> None:
        self._leave([event.value])

    def _leave(self, layers: Any) -> None:
        self._leaving += [layer.metadata[FRAMES][1] for layer in layers if FRAMES in layer.metadata]
        self._close(self._runner.busy)

    def _close(self, busy: bool) -> None:
        while self._leaving and not busy:
            self._leaving.pop().close()
