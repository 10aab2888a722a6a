"""Ask the user to draw one shape on the image."""

from collections.abc import Callable
from typing import Any

import numpy as np
from qtpy.QtCore import QTimer

from napari_droptrack.gui.shapes.layers import OURS, outline_of
from napari_droptrack.gui.shapes.placement import placement
from napari_droptrack.gui.shapes.workspace import Workspace
from napari_droptrack.support.errors import InputError

NAME = "Draw here"


def abandon(viewer: Any) -> None:
    for unfinished in [layer for layer in viewer.layers if layer.metadata.get(OURS) == NAME]:
        viewer.layers.remove(unfinished)


def sketch(
    space: Workspace, image: Any, mode: str, prompt: str, done: Callable[[np.ndarray], Any]
) -> None:
    """Calls `done` with the (y, x) points in the image's pixels, then removes its layer."""
    viewer = space.viewer
    if image is None or image not in viewer.layers:
        raise InputError("Open an image first.")
    abandon(viewer)
    viewer.dims.ndisplay = 2
    style = {"edge_color": "red", "face_color": "transparent", "edge_width": 2}
    layer = viewer.add_shapes(name=NAME, ndim=2, metadata={OURS: NAME}, **style, **placement(image))

    def finish() -> None:
        if layer in viewer.layers and layer.nshapes:
            points = outline_of(layer.data[-1], layer.shape_type[-1]).astype(float)
            viewer.layers.remove(layer)
            with space.runner.guard():
                done(points)

    # napari is still inside its mouse handler when it reports the shape.
    layer.events.data.connect(
        lambda event: QTimer.singleShot(0, finish) if event.action == "added" else None
    )
    layer.bind_key("Escape", lambda _: QTimer.singleShot(0, lambda: abandon(viewer)))
    layer.mode = mode
    space.runner.say(prompt)
