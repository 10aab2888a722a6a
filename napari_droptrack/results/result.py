"""The droplets of one input: what was found, the settings, and the user's edits.

A sighting is one droplet in one frame. A figure is a reported number, such as d32, and not a plot.
"""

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
from napari_droptrack.results.verdict import RELIABLE, Verdict
from napari_droptrack.support.errors import InputError
from napari_droptrack.support.options import SEGMENTING, VIEWING

if TYPE_CHECKING:
    from napari_droptrack.forecast.data.cases import Case

T = TypeVar("T")
R = TypeVar("R", bound="Result")
Rows = slice | np.ndarray


def derived(compute: Callable[[R], T]) -> Callable[[R], T]:
    """Cache a property in the result's `known` dictionary, which copies of it may share."""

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

    findings: Any  # it has the `source`, a `table` of all that was found, `links` and a `model`
    settings: Any
    _: KW_ONLY
    edits: Edits = ()
    known: dict[Any, Any] = field(default_factory=dict)  # the cache of `derived` properties

    def __repr__(self) -> str:
        return f"<Result of {self.name}: {len(self.sightings)} rows in {self.source.frames} frames>"

    # Results of pictures and of 3-D fields each implement these.

    @property
    @abstractmethod
    def census(self) -> Census:
        """The sightings and tracks after filters and edits, with their internal columns."""

    @property
    @abstractmethod
    def population(self) -> pd.DataFrame:
        """Each counted droplet once, with the `weight` that it has in the figures."""

    @property
    @abstractmethod
    def verdict(self) -> Verdict:
        """Whether the figures are reliable, need a check or are unreliable, and why."""

    @property
    @abstractmethod
    def remarks(self) -> tuple[str, ...]:
        """How the input was read, and what else bears on the figures."""

    @property
    @abstractmethod
    def case(self) -> "Case":
        """The drop count, interfacial area and drop volumes over time, for Mixer Forecast."""

    @property
    @abstractmethod
    def counted_in_words(self) -> str:
        """A phrase for what was counted, such as "8 droplets in 24 frames"."""

    @abstractmethod
    def descriptor_table(self, rows: Rows) -> pd.DataFrame:
        """Return the shape descriptors of these rows of `table`, as in descriptors.csv."""

    @abstractmethod
    def _published(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return a table of the census as users get it, with times and calibrated columns."""

    @abstractmethod
    def _measured_figures(self) -> Iterable[Figure]:
        """Return the figures that are particular to this kind of input."""

    @abstractmethod
    def _described(self, figures: dict[str, Any]) -> dict[str, Any]:
        """Add to the summary's figures its entries on the input, the units and the models."""

    @abstractmethod
    def _findings_for(self, settings: Any) -> Any:
        """The findings under other settings. Raises InputError if those do not suit the input."""

    # These are the same for every input.

    @property
    def source(self) -> Any:
        """What is known of the input. It has a `name`, a `path` and a number of `frames`."""
        return self.findings.source

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def model(self) -> Any:
        """The shape model, which encodes each droplet's shape as two numbers, z1 and z2."""
        return self.findings.model

    @property
    def noun(self) -> str:
        """The word for one droplet in messages."""
        return "droplet"

    @property
    def qualifier(self) -> str:
        """What the answer adds on how the input was read, such as "planar"."""
        return ""

    def unit_of(self, column: str) -> str:
        """The unit of a column whose name does not end in it, or ""."""
        return ""

    @property
    def are_slugs(self) -> bool:
        """Whether the droplets are slugs, whose size is given as a length and not a diameter."""
        return False

    @property
    def notes(self) -> tuple[str, ...]:
        """The reason and the advice of any verdict but "reliable", and then the `other_notes`."""
        level, reason, advice = self.verdict
        leading = [] if level == RELIABLE else [reason, advice]
        return (*filter(None, leading), *self.other_notes)

    @property
    def other_notes(self) -> tuple[str, ...]:
        """The `remarks` that the verdict does not already give as its reason."""
        return tuple(remark for remark in self.remarks if remark != self.verdict.reason)

    @property
    def sightings(self) -> pd.DataFrame:
        """The rows of `table`, uncalibrated and with the internal columns."""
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
        figures.append(counted("deleted_by_hand", len(deleted(self.edits))))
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
        """summary.json: the figures in groups, with the `verdict` and the `notes` on them."""
        described = self._described(self.figures_by_name.nested())
        closing = {"notes": list(self.notes), "version": version("napari-droptrack")}
        return {"input": self.name, "verdict": self.verdict.level} | described | closing

    def rows(self, frame: int) -> slice:
        """The rows of `table` that belong to a frame."""
        start, stop = np.searchsorted(self.sightings.frame.to_numpy(), [frame, frame + 1]).tolist()
        return slice(start, stop)

    def with_settings(self, **changes: Any) -> Self:
        """Return a copy with other settings, such as filters or a calibration.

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
        """Return a copy that looks for its input file at this path."""
        source = replace(self.source, path=str(path) if path else None)
        return replace(self, findings=replace(self.findings, source=source))

    def with_edits(self, edits: Edits) -> Self:
        """Return a copy with these edits instead. `result.edits[:-1]` undoes the last edit."""
        return replace(self, edits=tuple(edits), known={})

    def without(self, droplets: Iterable[int]) -> Self:
        """Return a copy without the false detections that have these `droplet` ids."""
        return self._after(correcting.deletion(all_ids(self.findings.table, self.edits), droplets))

    def with_kind(self, droplets: Iterable[int], kind: str) -> Self:
        """Return a copy in which these droplets, and the rest of their tracks, have this `kind`."""
        return self._after(correcting.kind_change(self.table, droplets, kind))

    def cut_track(self, track: int, frame: int) -> Self:
        """Return a copy in which the track, from that frame on, takes the next free track id."""
        self._tracking()
        return self._after(correcting.cut(self.sightings, track, frame))

    def join_tracks(self, first: int, second: int) -> Self:
        """Return a copy with the second track as part of the first. They must share no frame."""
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
