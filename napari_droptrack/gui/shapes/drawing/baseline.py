"""The layer that shows a sessile drop's baseline. Moving it measures the drops again."""

from collections.abc import Callable
from typing import Any

import numpy as np
from qtpy.QtCore import QTimer

from napari_droptrack.gui.common.viewer.inputs import OVERLAY
from napari_droptrack.gui.common.viewer.placement import placement
from napari_droptrack.plots.figures import GREEN

NAME = "Baseline"


def add_layer(viewer: Any, image: Any, moved: Callable[[np.ndarray], None]) -> Any:
    """Add an empty layer. `moved` gets the two (y, x) ends of a line that the user has changed."""
    layer = viewer.add_shapes(
        name=NAME, ndim=2, opacity=1, metadata={OVERLAY: True}, **placement(image)
    )

    def report(event: Any) -> None:
        if event.action == "changed" and len(event.data_indices):
            ends = np.array(layer.data[event.data_indices[0]])[[0, -1]]
            QTimer.singleShot(0, lambda: moved(ends))  # napari is still inside its mouse handler

    layer.events.data.connect(report)
    return layer


def fill(layer: Any, lines: np.ndarray, width: float) -> None:
    with layer.block_thumbnail_update(), layer.events.blocker_all():
        layer.data = []
        if len(lines):
            layer.add(list(lines), shape_type="line", edge_color=GREEN, edge_width=width)
    layer.events.set_data()


def take_hold(viewer: Any, layer: Any) -> None:
    """Make the layer ready for the user to drag the line, or either of its ends."""
    viewer.layers.selection.active = layer
    layer.mode = "select"
    layer.selected_data = set(range(min(layer.nshapes, 1)))
