"""The mouse and the keys on the canvas."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from napari_droptrack.gui.common.clicks import is_click
from napari_droptrack.gui.shapes.editing import Editing
from napari_droptrack.gui.shapes.overlays import Overlays
from napari_droptrack.gui.shapes.workspace import Workspace


class Pointer:
    def __init__(self, space: Workspace, overlays: Overlays, editing: Editing) -> None:
        self._space = space
        self._overlays = overlays
        self._editing = editing
        self._keys: list[str] = []
        space.viewer.mouse_drag_callbacks.append(self._click)
        actions = {
            ("Delete", "Backspace"): editing.delete_selected,
            ("Control-Z",): space.undo,
            ("Control-Shift-Z", "Control-Y"): space.redo,
            ("Escape",): editing.put_down,
        }
        for keys, action in actions.items():
            for key in keys:
                self._bind(key, action)

    def _bind(self, key: str, action: Callable[[], None]) -> None:
        with suppress(ValueError):  # the user or another plugin has a use for it
            self._space.viewer.bind_key(key, lambda _viewer: action())
            self._keys.append(key)

    def detach(self) -> None:
        self._space.viewer.mouse_drag_callbacks.remove(self._click)
        for key in self._keys:
            self._space.viewer.bind_key(key, None, overwrite=True)

    def _click(self, viewer: Any, event: Any) -> Iterator[None]:
        """A click selects or adds a droplet, and with Shift selects more. A drag still pans."""
        if not (yield from is_click(event)):
            return
        active = viewer.layers.selection.active
        drawing = active is not None and str(active.mode) != "pan_zoom"
        image = self._space.state.layer
        if image is None or image not in viewer.layers or drawing:
            return
        point = np.array(image.world_to_data(event.position)[-2:])
        if self._editing.adding.isChecked() and "Shift" not in event.modifiers:
            self._editing.add_at(point)
        else:
            self._overlays.pick(point, "Shift" in event.modifiers)
