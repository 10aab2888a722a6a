"""The mouse and the keys on the canvas."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from napari.utils.key_bindings import coerce_keybinding

SELECTED_COLOUR = "#ff0040"
MAX_CLICK_MOVE_PX = 4  # A press and a release that lie further apart on the screen are a drag.


class _Shortcut:
    """What a key does. Its type tells our keys from those of the user or of another plugin."""

    def __init__(self, action: Callable[[], None], pointer: "Pointer") -> None:
        self._action = action
        self.pointer = pointer

    def __call__(self, _viewer: Any) -> None:
        self._action()


class Pointer:
    """Passes clicks and keys on the canvas to one widget. A drag still pans or turns the view.

    Our widgets use the same keys, which go to the one that last called `take_keys`.
    """

    def __init__(
        self, viewer: Any, clicked: Callable[[Any], None], keys: Mapping[str, Callable[[], None]]
    ) -> None:
        self._viewer = viewer
        self._clicked = clicked
        self._keys = keys
        viewer.mouse_drag_callbacks.append(self._pressed)
        self.take_keys()

    def take_keys(self) -> None:
        """Bind the keys, apart from those that the user or another plugin has a use for."""
        for key, action in self._keys.items():
            bound = self._bound_to(key)
            if bound is None or isinstance(bound, _Shortcut):
                self._viewer.bind_key(key, _Shortcut(action, self), overwrite=True)

    def detach(self) -> None:
        self._viewer.mouse_drag_callbacks.remove(self._pressed)
        for key in self._keys:
            bound = self._bound_to(key)
            if isinstance(bound, _Shortcut) and bound.pointer is self:
                self._viewer.bind_key(key, None, overwrite=True)
        self._keys = {}

    def _bound_to(self, key: str) -> Any:
        return self._viewer.keymap.get(coerce_keybinding(key))

    def _pressed(self, _viewer: Any, event: Any) -> Iterator[None]:
        """napari resumes this generator at each move of the mouse, and at the release."""
        start = np.array(event.pos)
        yield
        while event.type == "mouse_move":
            yield
        if np.linalg.norm(event.pos - start) < MAX_CLICK_MOVE_PX:
            self._clicked(event)
