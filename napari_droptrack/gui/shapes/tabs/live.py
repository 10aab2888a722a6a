"""Follow an Image layer that a camera keeps replacing."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from napari.layers import Image
from qtpy.QtCore import QTimer, Signal
from qtpy.QtWidgets import QWidget

from napari_droptrack.gui.common.canvas import Canvas
from napari_droptrack.gui.common.parts import TextTable, column
from napari_droptrack.gui.common.runner import guarded, in_one_step
from napari_droptrack.gui.shapes.drawing import paths
from napari_droptrack.gui.shapes.reading import layers
from napari_droptrack.gui.shapes.workspace import PictureWorkspace
from napari_droptrack.plots import shapes
from napari_droptrack.plots.figures import OVERLAYS
from napari_droptrack.results.wording import live_table
from napari_droptrack.support.errors import InputError

if TYPE_CHECKING:
    from napari_droptrack.workflows.monitoring import Monitor


class Live(QWidget):
    toggled = Signal(bool)

    def __init__(self, space: PictureWorkspace) -> None:
        super().__init__()
        self.runner = space.runner
        self.monitor: Monitor | None = None
        self._space = space
        self.figures = TextTable()
        self.canvas = Canvas(space.viewer, space.runner, "The shape codes will show here.")
        column(self.figures, self.canvas, parent=self)
        self._timer = QTimer(self, interval=100, timeout=self._refresh)

    @guarded
    def start(self, layer: Any, wait: bool = False) -> None:
        if not isinstance(layer, Image):
            raise InputError("Live follows an Image layer: choose the camera's.")
        settings = self._space.form.settings
        calibration = layers.frames_of(layer, settings.axis_choice).calibration

        def load() -> "Monitor":
            from napari_droptrack.workflows.monitoring import Monitor

            return Monitor(layer.name, calibration, settings)

        self.stop()
        self.runner.start(
            in_one_step("Loading the networks", load), partial(self._watch, layer), wait
        )

    def _watch(self, layer: Any, monitor: "Monitor") -> None:
        self.monitor = monitor
        self._layer = layer
        self._clock = self._space.clock(layer)
        self._picture = np.empty(0)
        self._seen: object = None
        self._result: object = None
        self._outlines = paths.add_layer(self._space.viewer, "Live outlines", layer)
        self._space.viewer.layers.selection.active = layer
        self.figures.clear()
        self.canvas.display(None)
        # A camera may assign the data, or write into it and refresh.
        for event in (layer.events.data, layer.events.set_data):
            event.connect(self._grab)
        self._grab()
        self._timer.start()
        self.toggled.emit(True)

    def stop(self) -> None:
        if (monitor := self.monitor) is None:
            return
        self.monitor = None
        monitor.close()
        self._timer.stop()
        for event in (self._layer.events.data, self._layer.events.set_data):
            event.disconnect(self._grab)
        if self._outlines in self._space.viewer.layers:
            self._space.viewer.layers.remove(self._outlines)
        self.toggled.emit(False)

    def _grab(self) -> None:
        """Offer the layer's picture to the monitor, if it is new.

        This runs on whichever thread changed the layer, so it must touch no widget.
        """
        if (monitor := self.monitor) is None:
            return
        try:
            picture = layers.picture_of(
                self._layer, monitor.settings.axis_choice, self._clock.frame
            )
        except InputError as error:
            monitor.failure = error
            return
        if picture.shape != self._picture.shape or picture.tobytes() != self._picture.tobytes():
            self._picture = picture.copy()
            monitor.offer(self._picture)

    @guarded
    def _refresh(self) -> None:
        if (monitor := self.monitor) is None:
            return
        if monitor.failure is not None or self._layer not in self._space.viewer.layers:
            self.stop()
            raise monitor.failure or InputError("Live has stopped: its layer was removed.")
        monitor.settings = self._space.state.settings
        self._space.viewer.dims.ndisplay = 2  # napari cannot draw flat shapes in 3-D
        seen = monitor.latest
        if seen is not None and seen is not self._seen:
            self._seen = seen
            outlines = seen.outlines[seen.columns["confidence"] >= monitor.settings.min_confidence]
            width = 1.5 * paths.screen_pixel(self._space.viewer, self._layer)
            paths.fill(self._outlines, paths.closed(outlines), OVERLAYS["outline"], width)
        result = monitor.result
        if result is not None and result is not self._result:
            self._result = result
            self.figures.display(live_table(result))
            model = result.model
            codes = partial(shapes.shape_map, decode=model.decode, landmarks=model.landmarks)
            self.canvas.display(partial(codes, table=result.table))
        if not self.runner.failed:
            self.runner.say(f"Live: {monitor.offered} frames, {monitor.skipped} skipped.")
