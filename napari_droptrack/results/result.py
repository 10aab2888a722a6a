"""The droplets of one input: what was found, the settings, and the user's edits."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import wraps
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np
import pandas as pd

from napari_droptrack.results import correcting
from napari_droptrack.results.census import Census, Tracking
from napari_droptrack.results.edits import Edit, Edits, all_ids, deleted
from napari_droptrack.results.figures import Figure, Figures, counted, event_figures
from napari_droptrack.support.errors import InputError
from napari_droptrack.support.options import SEGMENTING, VIEWING

if TYPE_CHECKING:
    from napari_droptrack.forecast.data.cases import Case

T = TypeVar("T")
R = TypeVar("R", bound="Result")
Rows = slice | np.ndarray


def derived(compute: Callable[[R], T]) -> Callable[[R], T]:
    """Work a property out once, for all the results that share their `known`."""

    @wraps(compute)
    def get(result: R) -> T:
        if compute not in result.known:
            result.known[compute] = compute(result)
        return result.known[compute]

    return get


@dataclass(frozen=True, eq=False, repr=False)
class Result(ABC):
    """What `analyze` and `analyze_volume` return.

    A result never changes: filters and corrections give a new one, and find nothing again.
    Droplet ids and track ids stay the same through every filter and correction.
    """

    findings: Any  # which has the `source`, a `table` of all that was found, `links` and a `model`
    settings: Any
    _: KW_ONLY
    edits: Edits = ()
    known: dict[Any, Any] = field(default_factory=dict)  # what has been derived so far

    def __repr__(self) -> str:
        return f"<Result of {self.name}: {len(self.sightings)} rows in {self.source.frames} frames>"

    # What each kind of input works out in its own way.

    @property
    @abstractmethod
    def census(self) -> Census:
        """The sightings and tracks after filters and edits, with their working columns."""

    @property
    @abstractmethod
    def population(self) -> pd.DataFrame:
        """Each counted droplet once, with the `weight` that it has in the figures."""

    @property
    @abstractmethod
    def notes(self) -> tuple[str, ...]:
        """How the input was read, and what to know before trusting the figures."""

    @property
    @abstractmethod
    def case(self) -> "Case":
        """The drop count, interfacial area and drop volumes over time, for Mixer Forecast."""

    @property
    @abstractmethod
    def counted_in_words(self) -> str:
        """Such as "8 droplets in 24 frames"."""

    @abstractmethod
    def descriptor_table(self, rows: Rows) -> pd.DataFrame:
        """descriptors.csv, for some rows of `table`."""

    @abstractmethod
    def _published(self, table: pd.DataFrame) -> pd.DataFrame:
        """One of the census's tables as users get it, with times and calibrated columns."""

    @abstractmethod
    def _measured_figures(self) -> Iterable[Figure]:
        """All figures but those that every result has."""

    @abstractmethod
    def _described(self, figures: dict[str, Any]) -> dict[str, Any]:
        """The summary's figures, with what it says of the input, the units and the models."""

    @abstractmethod
    def _findings_for(self, settings: Any) -> Any:
        """The findings under other settings. Raises InputError if those do not suit the input."""

    # What is the same for all.

    @property
    def source(self) -> Any:
        """What is known of the input. It has a `name`, a `path` and a number of `frames`."""
        return self.findings.source

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def model(self) -> Any:
        """The shape model that gave the codes."""
        return self.findings.model

    @property
    def noun(self) -> str:
        """What one of its droplets is called."""
        return "droplet"

    @property
    def are_slugs(self) -> bool:
        """Whether the droplets are known by their length, and not by their diameter."""
        return False

    @property
    def sightings(self) -> pd.DataFrame:
        """The rows of `table`, uncalibrated and with the working columns."""
        return self.census.sightings

    @property
    @derived
    def table(self) -> pd.DataFrame:
        """A row per droplet and frame. The figures use the `counted` rows."""
        return self._published(self.sightings)

    @property
    @derived
    def tracks(self) -> pd.DataFrame:
        """tracks.csv: a row per track. Raises InputError for a result without tracks."""
        return self._published(self._tracking().tracks)

    @property
    @derived
    def events(self) -> pd.DataFrame:
        """events.csv: a row per breakup or coalescence. Raises InputError without tracks."""
        return self._published(self._tracking().events)

    @property
    @derived
    def figures_by_name(self) -> Figures:
        """The rows of `figures`, with their labels and their places in the summary."""
        figures = [counted("frames", self.source.frames), *self._measured_figures()]
        if self.census.tracking is not None:
            figures += event_figures(self.census.tracking.events)
        figures.append(counted("deleted_by_hand", len(set(deleted(self.edits)))))
        return Figures({figure.name: figure for figure in figures})

    @property
    @derived
    def figures(self) -> pd.DataFrame:
        """figures.csv: a row per figure, such as `count` or `d32_um`.

        Each has its `value`, the `lower` and `upper` ends of its 95% interval, its `unit`, and its
        `basis`: what was assumed, in words.
        """
        return self.figures_by_name.table()

    @property
    @derived
    def summary(self) -> dict[str, Any]:
        """summary.json: the figures in groups. Its `notes` say when not to trust them."""
        described = self._described(self.figures_by_name.nested())
        closing = {"notes": list(self.notes), "version": version("napari-droptrack")}
        return {"input": self.name} | described | closing

    def rows(self, frame: int) -> slice:
        """The rows of `table` that belong to a frame."""
        start, stop = np.searchsorted(self.sightings.frame.to_numpy(), [frame, frame + 1]).tolist()
        return slice(start, stop)

    def with_settings(self, **changes: Any) -> Self:
        """With other settings, such as filters or a calibration.

        Raises InputError for a setting that needs the input again, such as `method` or `phase`.
        """
        settings = self.settings.changed(**changes)
        changed = settings.differences(self.settings)
        if fixed := changed & settings.tagged(SEGMENTING):
            raise InputError(f"to change {', '.join(sorted(fixed))}, analyse the input again")
        if changed <= settings.tagged(VIEWING):
            return replace(self, settings=settings)
        return replace(self, findings=self._findings_for(settings), settings=settings, known={})

    def moved_to(self, path: Path | str | None) -> Self:
        """The same droplets, with their input in another place."""
        source = replace(self.source, path=str(path) if path else None)
        return replace(self, findings=replace(self.findings, source=source))

    def with_edits(self, edits: Edits) -> Self:
        """With these edits instead. `with_edits(result.edits[:-1])` takes back the last."""
        return replace(self, edits=tuple(edits), known={})

    def without(self, droplets: Iterable[int]) -> Self:
        """Without the false detections that have these ids in the `droplet` column."""
        return self._after(correcting.deletion(all_ids(self.findings.table, self.edits), droplets))

    def with_kind(self, droplets: Iterable[int], kind: str) -> Self:
        """With these droplets, and the rest of their tracks, taken to be of this `kind`."""
        return self._after(correcting.kind_change(self.table, droplets, kind))

    def cut_track(self, track: int, frame: int) -> Self:
        """With the track's sightings from that frame on as a new track, under the next free id."""
        self._tracking()
        return self._after(correcting.cut(self.sightings, track, frame))

    def join_tracks(self, first: int, second: int) -> Self:
        """With the second track as part of the first. They must share no frame."""
        self._tracking()
        return self._after(correcting.join(self.sightings, self._unfiltered(), first, second))

    def _after(self, edit: Edit) -> Self:
        return self.with_edits((*self.edits, edit))

    def _unfiltered(self) -> pd.DataFrame:
        """The `frame` and `track` of the sightings, and of any that a filter hides for now."""
        return self.sightings

    def _tracking(self) -> Tracking:
        if self.census.tracking is None:
            raise InputError(f"{self.name} has no tracks: it is not a tracked movie")
        return self.census.tracking


def to_case(result: Result, name: str | None = None) -> "Case":
    """A result's drop count, interfacial area and drop volumes over time.

    A movie has a step per distinct picture. It gives its whole droplets and satellites, in µm and
    s where those are known. `name` defaults to the file's.
    """
    return replace(result.case, name=name) if name else result.case
