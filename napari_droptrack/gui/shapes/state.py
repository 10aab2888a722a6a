"""All that Droplet Shapes knows. The form and every view show this, and keep nothing themselves."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from napari_droptrack.results.edits import Edits
from napari_droptrack.results.pictures.settings import AnalysisSettings

if TYPE_CHECKING:
    from napari_droptrack.results.pictures.result import PictureResult


class Preview(NamedTuple):
    layer: Any
    frame: int
    result: "PictureResult"  # of that frame alone


class Experiment(NamedTuple):
    layer: Any
    result: "PictureResult"
    saved: Edits = ()  # those of the result that are safe in a file
    undone: Edits = ()  # that can be made again, the next one last

    @property
    def unsaved(self) -> bool:
        return self.result.edits != self.saved


@dataclass(frozen=True, eq=False)
class State:
    """Layers go by their `unique_id`."""

    settings: AnalysisSettings
    chosen: Any = None  # the layer that the settings are about
    typed: Mapping[Any, AnalysisSettings] = field(default_factory=dict)  # for each layer
    experiments: Mapping[Any, Experiment] = field(default_factory=dict)
    showing: Any = None  # the chosen layer, or with none the last that was
    preview: Preview | None = None
    selected: np.ndarray = field(default_factory=lambda: np.empty(0, int))  # droplet ids
    highlight: str | None = None  # a column: the droplets for which it holds stand out

    @property
    def shown(self) -> Experiment | None:
        return self.experiments.get(self.showing)

    @property
    def result(self) -> "PictureResult | None":
        return self.shown and self.shown.result

    @property
    def layer(self) -> Any:
        """The one that the result is of."""
        return self.shown and self.shown.layer

    @property
    def unsaved(self) -> bool:
        return any(own.unsaved for own in self.experiments.values())
