"""What can be analysed, and the list from which the user chooses it.

An input is a layer or an `InputFile`. Either has a `name` and a `unique_id`.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from uuid import UUID, uuid4

import numpy as np
from napari.layers import Image, Labels, Shapes
from qtpy.QtCore import Signal
from superqt.utils import signals_blocked

from napari_droptrack.gui.common.parts import Choice
from napari_droptrack.support.errors import InputError
from napari_droptrack.support.names import unused_name

# Keys of a layer's metadata.
OVERLAY = "droptrack overlay"  # The plugin drew this layer, so it is no input.
FRAMES = "droptrack frames"  # The (data, frames) of pictures that Droplet Shapes opened.


@dataclass(frozen=True, eq=False)
class InputFile:
    """An input that has no layer, such as a solver's case, which napari cannot show."""

    name: str
    path: Path | None  # None for a project whose field was never in a file
    unique_id: UUID = field(default_factory=uuid4)


def is_input(layer: Any) -> bool:
    return isinstance(layer, Image | Labels | Shapes) and OVERLAY not in layer.metadata


def has_pixels(layer: Any) -> bool:
    return is_input(layer) and not isinstance(layer, Shapes)


def pixels_of(layer: Any) -> Any:
    """Return the layer's data at full resolution."""
    return layer.data[0] if layer.multiscale else layer.data


def _is_blank_labels(layer: Any) -> bool:
    """Tell whether this is a new Labels layer that the user is about to paint on."""
    return isinstance(layer, Labels) and isinstance(layer.data, np.ndarray) and not layer.data.any()


class InputChoice(Choice):
    """Lists the layers that `suits` accepts and the opened files, and moves to each new one."""

    chosen = Signal()  # another input is the current one now
    listed = Signal()  # inputs have come or gone

    def __init__(self, viewer: Any, suits: Callable[[Any], bool], tip: str, prompt: str) -> None:
        """`prompt` says what to do while the list is empty."""
        super().__init__(tip)
        self._viewer = viewer
        self._suits = suits
        self._prompt = prompt
        self.files: list[InputFile] = []
        self.inputs: list[Any] = []
        self.setPlaceholderText(prompt)
        viewer.layers.events.removed.connect(self.rebuild)
        viewer.layers.events.renamed.connect(self._renamed)
        viewer.layers.events.inserted.connect(self._inserted)
        self.currentIndexChanged.connect(lambda _: self.chosen.emit())
        self.rebuild()
        self.choose(viewer.layers.selection.active)

    def detach(self) -> None:
        events = self._viewer.layers.events
        events.removed.disconnect(self.rebuild)
        events.renamed.disconnect(self._renamed)
        events.inserted.disconnect(self._inserted)

    @property
    def current(self) -> Any:
        """The chosen input, or None if the list is empty."""
        index = self.currentIndex()
        return self.inputs[index] if index >= 0 else None

    def require(self) -> Any:
        if self.current is None:
            raise InputError(f"{self._prompt} first.")
        return self.current

    def index_of(self, source: Any) -> int | None:
        ids = [listed.unique_id for listed in self.inputs]
        return ids.index(source.unique_id) if source.unique_id in ids else None

    def lists(self, source: Any) -> bool:
        return self.index_of(source) is not None

    def choose(self, source: Any) -> None:
        if source is not None and self.lists(source):
            self.setCurrentIndex(self.index_of(source))

    def add_file(self, name: str, path: Path | None) -> InputFile:
        """List a file, under a name that no other input has."""
        taken = {source.name for source in self.inputs}
        file = InputFile(unused_name(name, taken), path)
        self.files.append(file)
        self.rebuild()
        return file

    def remove_file(self, file: InputFile) -> None:
        self.files.remove(file)
        self.rebuild()

    def rebuild(self) -> None:
        before = self.current
        layers = [layer for layer in self._viewer.layers if self._suits(layer)]
        self.inputs = [*layers, *self.files]
        index = None if before is None else self.index_of(before)
        with signals_blocked(self):
            self.clear()
            self.addItems([source.name for source in self.inputs])
            self.setCurrentIndex(len(self.inputs) - 1 if index is None else index)
        if index is None and (before is not None or self.inputs):
            self.chosen.emit()
        self.listed.emit()

    def _renamed(self) -> None:
        for index, source in enumerate(self.inputs):
            self.setItemText(index, source.name)

    def _inserted(self, event: Any) -> None:
        self.rebuild()
        if self.moves_to(event.value):
            self.choose(event.value)

    def moves_to(self, layer: Any) -> bool:
        """Tell whether a new layer becomes the chosen input, if it is one."""
        return has_pixels(layer) and not _is_blank_labels(layer)
