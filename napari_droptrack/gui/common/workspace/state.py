"""All that a widget knows. Its form and its views show this, and keep nothing themselves."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

import numpy as np

from napari_droptrack.results.edits import Edits

if TYPE_CHECKING:
    from napari_droptrack.results.result import Result

ResultType = TypeVar("ResultType", bound="Result")


def no_selection() -> np.ndarray:
    return np.empty(0, int)


class Experiment(NamedTuple, Generic[ResultType]):
    """An input that has been analysed."""

    input: Any  # a layer or an `InputFile`
    result: ResultType
    saved: Edits = ()  # the result's edits when it was last written to a file
    undone: Edits = ()  # the edits that Redo would make again, the next one last
    discarded: Edits = ()  # the edits that were discarded at once, which Undo brings back

    @property
    def unsaved(self) -> bool:
        return self.result.edits != self.saved


class Preset(NamedTuple):
    """A calibration that was meant for inputs yet to be opened, and not for one in particular."""

    values: Mapping[str, Any] = {}
    file: str | None = None  # the settings file that it came from; None if it was typed


@dataclass(frozen=True, eq=False)
class State(Generic[ResultType]):
    """An input's key in these mappings is its `unique_id`."""

    settings: Any  # those in the form
    chosen: Any = None  # the input that the settings are about; None while the list is empty
    showing: Any = None  # the key of the chosen input, or else of the last one that was chosen
    typed: Mapping[Any, Any] = field(default_factory=dict)  # settings entered for, or run on, each
    preset: Preset = field(default_factory=Preset)
    # The calibration that a preset or "To all" gave to each input that has no `typed` settings.
    given: Mapping[Any, Mapping[str, Any]] = field(default_factory=dict)
    experiments: Mapping[Any, Experiment[ResultType]] = field(default_factory=dict)
    selected: np.ndarray = field(default_factory=no_selection)  # droplet ids

    @property
    def shown(self) -> Experiment[ResultType] | None:
        return self.experiments.get(self.showing)

    @property
    def result(self) -> ResultType | None:
        return None if self.shown is None else self.shown.result

    @property
    def input(self) -> Any:
        """The input of the result on show."""
        return None if self.shown is None else self.shown.input

    @property
    def unsaved(self) -> bool:
        return any(experiment.unsaved for experiment in self.experiments.values())
