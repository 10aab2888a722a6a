"""The droplets of one input: what was found, the settings, and the user's edits."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from napari_droptrack.measures.brightness import channels_in
from napari_droptrack.outlines import geometry
from napari_droptrack.outlines.calibration import Calibration
from napari_droptrack.results import summary
from napari_droptrack.results.edits import Edit, Edits
from napari_droptrack.results.pictures import assays, correcting, drift, reviewing, tables
from napari_droptrack.results.pictures.census import Census, Tracking, take_census
from napari_droptrack.results.pictures.findings import Findings, updated, with_additions
from napari_droptrack.results.pictures.settings import SEGMENTING, VIEWING, AnalysisSettings
from napari_droptrack.results.pictures.source import Source
from napari_droptrack.results.pictures.tabulate import rebuilt
from napari_droptrack.results.result import Result
from napari_droptrack.shape.model import ShapeModel
from napari_droptrack.support.errors import InputError

T = TypeVar("T")
Rows = slice | np.ndarray


class _Derived(Generic[T]):
    """A property that is worked out once, for all the results that share their `known`."""

    def __init__(self, compute: Callable[["PictureResult"], T]) -> None:
        self._compute = compute
        self.__doc__ = compute.__doc__

    def __get__(self, result: "PictureResult", _owner: type) -> T:
        if result is None:
            return self
        if self not in result.known:
            result.known[self] = self._compute(result)
        return result.known[self]


@dataclass(frozen=True, eq=False, repr=False)
class PictureResult(Result):
    """A result never changes: filters and corrections give a new one, and segment nothing again.

    Droplet ids and track ids stay the same through every filter and correction. Tracks are
    numbered anew only if `flow_direction`, the pixels' aspect or the channel's size changes.
    """

    findings: Findings
    settings: AnalysisSettings
    shape_model_for: Callable[[str], ShapeModel]  # from the setting's value
    edits: Edits = ()
    known: dict[_Derived[Any], Any] = field(default_factory=dict)
    # From (result, frame, outline, picture), the columns that need a model or a file.
    examine: Callable[..., dict[str, Any]] = lambda *_: {}

    def __repr__(self) -> str:
        return f"<Result of {self.source.name}: {len(self.sightings)} outlines>"

    @property
    def source(self) -> Source:
        return self.findings.source

    @property
    def model(self) -> ShapeModel:
        return self.findings.model

    @property
    def calibration(self) -> Calibration:
        return self.source.calibrated(self.settings)

    @_Derived
    def census(self) -> Census:
        return take_census(self.findings, self.settings, self.edits)

    @property
    def sightings(self) -> pd.DataFrame:
        """The rows of `table`, in pixels and with the working columns."""
        return self.census.sightings

    @_Derived
    def table(self) -> pd.DataFrame:
        """droplets.csv: a row per outline per frame. The figures use the `counted` rows."""
        return tables.droplet_table(self.sightings, self.source, self.settings)

    @_Derived
    def tracks(self) -> pd.DataFrame:
        """tracks.csv: a row per track. Only a tracked movie has it."""
        return tables.published(self._tracking().tracks, self.calibration)

    @_Derived
    def events(self) -> pd.DataFrame:
        """events.csv: a row per breakup or coalescence. Only a tracked movie has it."""
        events = tables.published(self._tracking().events, self.calibration)
        return tables.timed(events, self.source, self.settings)

    @_Derived
    def stills(self) -> pd.DataFrame:
        """stills.csv: a row of figures per picture. Only a folder of stills has it."""
        if not self.source.stills:
            raise InputError(f"{self.source.name} is not a folder of stills")
        return summary.per_still(self.sightings, self.source, self.calibration)

    @_Derived
    def population(self) -> pd.DataFrame:
        """Each counted droplet once, with the `weight` that corrects for the picture's edge."""
        population = summary.population(self.census)
        if self.census.tracking is not None:
            population = tables.at_mid_passage(
                population, self.sightings, self.source, self.settings
            )
        return tables.published(population, self.calibration)

    @_Derived
    def drift(self) -> pd.DataFrame:
        """A tracked movie's frequency, size and CV over time, whatever frames are chosen."""
        whole = self.settings.changed(first_frame=0, last_frame=None)
        census = (
            self.census
            if whole == self.settings
            else replace(self, settings=whole, known={}).census
        )
        self._tracking()
        return tables.published(drift.over_time(census, self.source, whole), self.calibration)

    @_Derived
    def summary(self) -> dict[str, Any]:
        """summary.json: counts, sizes and flow. Its `notes` say when not to trust them."""
        return summary.summarise(self.census, self.findings, self.settings, self.edits)

    def _tracking(self) -> Tracking:
        if self.census.tracking is None:
            raise InputError(f"{self.source.name} has no tracks: it is not a tracked movie")
        return self.census.tracking

    def rows(self, frame: int) -> slice:
        """The rows of `table` that belong to a frame."""
        return slice(*np.searchsorted(self.sightings.frame.to_numpy(), [frame, frame + 1]).tolist())

    @property
    def contours(self) -> np.ndarray:
        """(N, 200, 2) float32, y and x in pixels, in the order of `table`."""
        return self.outlines()

    def outlines(self, rows: Rows = slice(None)) -> np.ndarray:
        """The contours of some rows of `table`. A long movie's may not all fit in memory."""
        return self.findings.store[self.sightings.droplet.to_numpy()[rows]]

    def descriptors(self, rows: Rows = slice(None)) -> np.ndarray:
        """(N, 2n + 1) complex: c₋ₙ … cₙ of x + iy in pixels, where n is `harmonics`."""
        return geometry.fourier_coefficients(
            self.outlines(rows).astype(float), self.settings.harmonics
        )

    def fourier(self, rows: Rows = slice(None)) -> np.ndarray:
        """(N, 200, 2): the outlines rebuilt from their descriptors."""
        return geometry.fourier_series(self.descriptors(rows)).astype(np.float32)

    def reconstruct(self, rows: Rows = slice(None)) -> np.ndarray:
        """(N, 200, 2): the outlines rebuilt from z1, z2 and each droplet's pose."""
        return rebuilt(self.sightings, rows, self.calibration, self.model)

    def with_settings(self, **changes: Any) -> "PictureResult":
        """With other filters, calibration, tracking or shape model, named as in `analyze`.

        Raises InputError for a setting that needs the pictures, such as `method`.
        """
        settings = self.settings.changed(**changes)
        changed = settings.differences(self.settings)
        if fixed := changed & settings.tagged(SEGMENTING):
            raise InputError(f"to change {', '.join(sorted(fixed))}, analyse the pictures again")
        if changed <= settings.tagged(VIEWING):
            return replace(self, settings=settings)
        self.source.check(settings)
        self.source.check_frame(settings.first_frame)
        assays.chosen_channels(channels_in(self.findings.table), settings)
        model = (
            self.shape_model_for(settings.shape_model) if "shape_model" in changed else self.model
        )
        findings = updated(self.findings, self.settings, settings, model)
        return replace(self, findings=findings, settings=settings, known={})

    def moved_to(self, path: Path | None) -> "PictureResult":
        """The same droplets, with their pictures in another place."""
        source = replace(self.source, path=str(path) if path else None)
        return replace(self, findings=replace(self.findings, source=source))

    def with_edits(self, edits: Edits) -> "PictureResult":
        """With these edits instead. `with_edits(result.edits[:-1])` takes back the last."""
        return replace(self, edits=edits, known={})

    def _after(self, edit: Edit) -> "PictureResult":
        return self.with_edits((*self.edits, edit))

    def without(self, droplets: Iterable[int]) -> "PictureResult":
        """Without the false outlines that have these ids in the `droplet` column."""
        return self._after(correcting.deletion(self.findings, self.edits, droplets))

    def adding(self, frame: int, outline: np.ndarray, picture: np.ndarray) -> "PictureResult":
        """With a missed droplet: a (k, 2) outline of y, x on this frame, which `picture` shows.

        It counts, whatever the filters. In a movie it joins a track that lacks it, or starts one.
        """
        edit = correcting.addition(self.findings, self.sightings, frame, outline, picture)
        stored = self.findings.store[np.array([edit.row["droplet"]])][0]
        return self._after(replace(edit, row=edit.row | self.examine(self, frame, stored, picture)))

    def with_kind(self, droplets: Iterable[int], kind: str) -> "PictureResult":
        """With these outlines, and in a movie their whole tracks, taken to be of this `kind`."""
        return self._after(correcting.kind_change(self.table, droplets, kind))

    def with_counts(self, counts: Mapping[int, int]) -> "PictureResult":
        """With `{droplet: count}` as what they hold. `teach_contents` learns from such marks."""
        return self._after(correcting.mark(self.sightings, counts))

    def reviewed(self, frame: int = 0, region: ArrayLike | None = None) -> "PictureResult":
        """With this frame, or a (k, 2) polygon of it, declared right for `teach_segmenter`."""
        return self._after(correcting.review(self.findings, frame, region))

    def like(self, droplet: int) -> np.ndarray:
        """The ids of the other outlines that resemble this one, which may have been deleted.

        Those that resemble the main droplets more are never among them. Pass them to `without`.
        """
        every = with_additions(self.findings, self.settings, self.edits).table
        if (example := every[every.droplet == droplet]).empty:
            raise InputError(f"there is no droplet {droplet}")
        alike = reviewing.resembling(self.sightings, example.iloc[0]).droplet
        return alike[alike != droplet].to_numpy()

    @_Derived
    def doubts(self) -> pd.DataFrame:
        """The outlines and links to check, the gravest first: `droplet`, `frame` and `reason`."""
        return reviewing.doubts(self.census, self.edits, self.source)

    def cut_track(self, track: int, frame: int) -> "PictureResult":
        """With the track's sightings from that frame on as a new track, under the next free id."""
        self._tracking()
        return self._after(correcting.cut(self.sightings, track, frame))

    def join_tracks(self, first: int, second: int) -> "PictureResult":
        """With the second track as part of the first. They must share no frame."""
        self._tracking()
        edited = with_additions(self.findings, self.settings, self.edits)
        return self._after(correcting.join(edited, self.edits, self.sightings, first, second))
