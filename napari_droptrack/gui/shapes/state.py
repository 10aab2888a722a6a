"""All that Droplet Shapes knows. The form and every view show this, and keep nothing themselves."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from napari_droptrack.results.edits import Edits
from napari_droptrack.results.settings import AnalysisSettings

if TYPE_CHECKING:
    from napari_droptrack.results.result import Result


class Preview(NamedTuple):
    layer: Any
    frame: int
    result: "Result"  # of that frame alone


@dataclass(frozen=True, eq=False)
class State:
    settings: AnalysisSettings
    chosen: Any = None  # the layer that the settings are about
    result: "Result | None" = None
    layer: Any = None  # the one that the result is of
    preview: Preview | None = None
    selected: np.ndarray = field(default_factory=lambda: np.empty(0, int))  # droplet ids
    highlight: str | None = None  # a column: the droplets for which it holds stand out
    saved: Edits = ()  # those of the result that are safe in a file
    undone: Edits = ()  # that can be made again, the next one last

    @property
    def unsaved(self) -> bool:
        return self.result is not None and self.result.edits != self.saved
