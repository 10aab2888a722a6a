"""What the map and the table need of the widget that they are in."""

from collections.abc import Iterable
from typing import Any, Protocol

import numpy as np

from napari_droptrack.gui.common.forms import Form
from napari_droptrack.gui.common.runner import Runner


class Selecting(Protocol):
    """Its `state` has the `selected` ids, and a `result` with a `table` and a `model`."""

    viewer: Any
    runner: Runner
    figure_style: Form
    state: Any
    changed: Any  # signals
    selection_changed: Any

    @property
    def selected_rows(self) -> np.ndarray: ...

    def require(self) -> Any: ...

    def select(self, droplets: Iterable[int], reveal: bool = False) -> None: ...
