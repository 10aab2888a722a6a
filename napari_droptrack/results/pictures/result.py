"""The droplets of a picture, a folder of stills or a movie."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from numbers import Integral
from pathlib import PurePath
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from napari_droptrack.measures.brightness import channels_in
from napari_droptrack.outlines import geometry
from napari_droptrack.outlines.calibration import Calibration
from napari_droptrack.results.edits import deleted
from napari_droptrack.results.figures import Figure
from napari_droptrack.results.pictures import correcting, tables
from napari_droptrack.results.pictures.census import PictureCensus, take_census, with_edge_weights
from napari_droptrack.results.pictures.figures import drift, summary
from napari_droptrack.results.pictures.figures.main import picture_figures
from napari_droptrack.results.pictures.findings import Findings, update_findings
from napari_droptrack.results.pictures.measuring import attached
from napari_droptrack.results.pictures.measuring.assays import chosen_channels
from napari_droptrack.results.pictures.measuring.tabulate import rebuild_outlines
from napari_droptrack.results.pictures.movies.directions import Direction, find_directions
from napari_droptrack.results.pictures.notes import list_remarks, remarks_on_shape_model
from napari_droptrack.results.pictures.review import checks, judging
from napari_droptrack.results.pictures.review.belief import Belief
from napari_droptrack.results.pictures.review.doubt import Doubt, assess
from napari_droptrack.results.pictures.review.questions import MIN_EFFECT_OF_ANSWER, best_questions
from napari_droptrack.results.pictures.settings import AnalysisSettings
from napari_droptrack.results.pictures.source import Source
from napari_droptrack.results.result import Result, Rows, derived
from napari_droptrack.results.verdict import Verdict
from napari_droptrack.shape import fourier
from napari_droptrack.shape.model import ShapeModel
from napari_droptrack.support.errors import InputError
from napari_droptrack.support.units import several

if TYPE_CHECKING:
    from napari_droptrack.forecast.data.cases import Case


@dataclass(frozen=True, eq=False, repr=False)
class PictureResult(Result):
    """What `analyze` returns. Its `table` is droplets.csv.

    Tracks are numbered anew only if `flow_direction`, `turned_streams`, the pixels' aspect or the
    channel's size changes.
    """

    findings: Findings
    settings: AnalysisSettings
    shape_model_for: Callable[[str], ShapeModel]  # loads the model that the setting names
    # Takes (result, frame, outline, picture), and gives the columns that need a model or a file.
    examine: Callable[..., dict[str, Any]] = lambda *_: {}

    @property
    def source(self) -> Source:
        return self.findings.source

    @property
    def model(self) -> ShapeModel:
        return self.findings.model

    @property
    def calibration(self) -> Calibration:
        return self.source.calibrated(self.settings)

    @property
    def are_slugs(self) -> bool:
        return self.summary.get("slugs", False)

    @property
    def noun(self) -> str:
        return "slug" if self.are_slugs else "droplet"

    @property
    @derived
    def census(self) -> PictureCensus:
        return take_census(self.findings, self.settings, self.edits, self._belief.confidence())

    @property
    @derived
    def _belief(self) -> Belief:
        return Belief(self.findings, self.edits)

    @property
    @derived
    def _doubt(self) -> Doubt:
        return assess(self.census, self._belief, self.settings, self.edits)

    @property
    @derived
    def _next_question(self) -> pd.DataFrame:
        return self._best_questions(1)

    @property
    @derived
    def verdict(self) -> Verdict:
        return judging.judge(
            self.census,
            self._doubt,
            self.directions,
            self.settings,
            self.edits,
            self.answers_would_help,
        )

    @property
    def answers_would_help(self) -> bool:
        """Whether one more answer can be expected to change the figures noticeably."""
        return bool((self._next_question.effect >= MIN_EFFECT_OF_ANSWER).any())

    @property
    @derived
    def table(self) -> pd.DataFrame:
        """droplets.csv: a row per outline and frame. The figures use the `counted` rows."""
        return self._published(tables.droplet_table(self.sightings, self.source, self.settings))

    @property
    @derived
    def stills(self) -> pd.DataFrame:
        """stills.csv: a row of figures per picture. Only a folder of stills has it."""
        if not self.source.stills:
            raise InputError(f"{self.name} is not a folder of stills")
        stills = summary.per_still(self.sightings, self.source, self.calibration.pixel_um)
        return self._published(stills.assign(verdict=judging.per_still(self.census, self._doubt)))

    @property
    @derived
    def population(self) -> pd.DataFrame:
        """Each counted droplet once, with the `weight` that corrects for the picture's edge."""
        objects = self.census.objects
        drops = with_edge_weights(objects[objects.counted])
        if self.census.tracking is not None:
            drops = tables.at_mid_passage(drops, self.sightings)
        return self._published(drops)

    @property
    @derived
    def drift(self) -> pd.DataFrame:
        """A tracked movie's frequency, size and CV over time, whatever frames are chosen."""
        self._tracking()
        whole_movie = self.with_settings(first_frame=0, last_frame=None)
        return self._published(drift.over_time(whole_movie.census, self.source))

    @property
    @derived
    def directions(self) -> dict[int, Direction]:
        """Which way each stream of a movie runs, by its number, and whether that is ambiguous."""
        return find_directions(self.census, self.source, self.settings)

    @property
    @derived
    def doubts(self) -> pd.DataFrame:
        """The outlines and links to check, the gravest first: `droplet`, `frame` and `reason`."""
        return checks.doubts(self.census, self.edits)

    @property
    @derived
    def remarks(self) -> tuple[str, ...]:
        remarks = list_remarks(self.census, self.directions, self.findings, self.settings)
        return (*remarks, *remarks_on_shape_model(self.census, self.settings, self.shape_model_for))

    @property
    def case(self) -> "Case":
        """The whole droplets and satellites of a movie, with a step per distinct picture."""
        if not self.source.is_movie:
            raise InputError(f"{self.name} is not a movie, so it has no time steps")
        name = PurePath(self.name).stem
        return tables.case_of_movie(name, self.sightings, self.source, self.settings)

    @property
    def counted_in_words(self) -> str:
        droplets = several(self.figures_by_name.count("count"), "droplet")
        if self.source.frames == 1:
            return droplets
        frames = len(self.source.span(self.settings))
        return f"{droplets} in {several(frames, 'picture' if self.source.stills else 'frame')}"

    @property
    def contours(self) -> np.ndarray:
        """(N, 200, 2) float32, y and x in pixels, in the order of `table`."""
        return self.outlines()

    def outlines(self, rows: Rows = slice(None)) -> np.ndarray:
        """The contours of some rows of `table`. A long movie's may not all fit in memory."""
        return self.findings.store[self.sightings.droplet.to_numpy()[rows]]

    def descriptors(self, rows: Rows = slice(None)) -> np.ndarray:
        """(N, 2n + 1) complex: c₋ₙ … cₙ of x + iy in pixels, where n is `harmonics`."""
        outlines = self.outlines(rows).astype(float)
        return geometry.fourier_coefficients(outlines, self.settings.harmonics)

    def descriptor_table(self, rows: Rows) -> pd.DataFrame:
        orders = fourier.orders(self.settings.harmonics)
        names = [f"c{n}_{part}_px" for n in orders for part in ("re", "im")]
        values = np.ascontiguousarray(self.descriptors(rows)).view(float).round(4)
        return pd.DataFrame(values, self.sightings.droplet.iloc[rows], names)

    def fourier(self, rows: Rows = slice(None)) -> np.ndarray:
        """(N, 200, 2): the outlines rebuilt from their descriptors."""
        return geometry.fourier_series(self.descriptors(rows)).astype(np.float32)

    def reconstruct(self, rows: Rows = slice(None)) -> np.ndarray:
        """(N, 200, 2): the outlines rebuilt from z1, z2 and each droplet's pose."""
        return rebuild_outlines(self.sightings, rows, self.calibration, self.model)

    def profiles(self, rows: Rows = slice(None)) -> list[attached.FittedProfile]:
        """The Young-Laplace fits of the attached drops among these rows, with their residuals."""
        chosen = self.sightings.iloc[rows]
        return attached.profiles(chosen, self.findings.store, self.calibration.to_square)

    def baselines(self, rows: Rows = slice(None)) -> np.ndarray:
        """(n, 2, 2): the y, x ends of the baseline under each sessile drop among these rows."""
        return attached.baselines(self.sightings.iloc[rows])

    def adding(self, frame: int, outline: np.ndarray, picture: np.ndarray) -> Self:
        """With a missed droplet: a (k, 2) outline of y, x on this frame, which `picture` shows.

        It counts, whatever the filters. In a movie it joins a track that lacks it, or starts one.
        """
        edit = correcting.addition(self.findings, self.sightings, frame, outline, picture)
        stored = self.findings.store[np.array([edit.row["droplet"]])][0]
        return self._after(replace(edit, row=edit.row | self.examine(self, frame, stored, picture)))

    def questions(self, count: int = 20) -> pd.DataFrame:
        """The doubtful outlines to ask about, with those first that would change the figures most.

        Each has its `droplet`, `frame`, `y_px`, `x_px` and `diameter_px`. Some are below the
        confidence filter, and so not in `table`. There are fewer if fewer are in doubt.
        """
        if not (isinstance(count, Integral) and count >= 0):
            raise InputError(f"ask for a whole number of questions, not {count!r}")
        best = self._next_question if count == 1 else self._best_questions(count)
        outlines = self.findings.table[["droplet", "frame", "y_px", "x_px", "diameter_px"]]
        rows = pd.Index(outlines.droplet).get_indexer(best.droplet)
        return outlines.iloc[rows].reset_index(drop=True)

    def with_answers(self, answers: Mapping[int, bool]) -> Self:
        """With `{droplet: whether it is one}`. The outlines that look like those follow.

        In a movie an answer holds for the whole track.
        """
        edit = correcting.answers(self.census.findings, self.edits, answers)
        return self._after(edit) if edit.asked else self

    def with_counts(self, counts: Mapping[int, int]) -> Self:
        """With `{droplet: count}` as what they hold. `teach_contents` learns from such marks."""
        return self._after(correcting.mark(self.sightings, counts))

    def reviewed(self, frame: int = 0, region: ArrayLike | None = None) -> Self:
        """With this frame, or a (k, 2) polygon of it, declared right for `teach_segmenter`."""
        return self._after(correcting.review(self.findings, frame, region))

    def like(self, droplet: int) -> np.ndarray:
        """The ids of the other outlines that resemble this one, which may have been deleted.

        Those that resemble the main droplets more are never among them. Pass them to `without`.
        """
        outlines = self.census.findings.table
        example = outlines[outlines.droplet == droplet]
        if example.empty:
            raise InputError(f"there is no droplet {droplet}")
        alike = checks.find_resembling(self.sightings, example.iloc[0]).droplet
        return alike[alike != droplet].to_numpy()

    def _best_questions(self, count: int) -> pd.DataFrame:
        objects = self.census.objects
        return best_questions(self._doubt, self._belief, objects[objects.counted], count)

    def _published(self, table: pd.DataFrame) -> pd.DataFrame:
        return tables.publish(table, self.source, self.settings)

    def _measured_figures(self) -> Iterator[Figure]:
        return picture_figures(self.census, self._doubt, self.directions, self.settings)

    def _described(self, figures: dict[str, Any]) -> dict[str, Any]:
        described = summary.build_summary(
            figures, self.census, self.directions, self.findings, self.settings
        )
        if self.source.stills:
            described["stills"] = self.stills.to_dict("records")
        return described

    def _findings_for(self, settings: AnalysisSettings) -> Findings:
        self.source.check(settings)
        self.source.check_frame(settings.first_frame)
        chosen_channels(self.source.channels or channels_in(self.findings.table), settings)
        model = self.model
        if settings.shape_model != self.settings.shape_model:
            model = self.shape_model_for(settings.shape_model)
        return update_findings(self.findings, self.settings, settings, model)

    def _unfiltered(self) -> pd.DataFrame:
        edited = self.census.findings
        assert edited.links is not None
        outlines = edited.table
        is_likely = outlines.confidence >= AnalysisSettings.min_confidence
        is_likely &= ~outlines.droplet.isin(deleted(self.edits))
        outlines = outlines[is_likely | outlines.droplet.isin(self.sightings.droplet)]
        return outlines.assign(track=edited.links.track[outlines.droplet].to_numpy())


def of_pictures(result: Result) -> PictureResult:
    """The result itself, for work that needs outlines. Raises InputError for a 3-D run."""
    if not isinstance(result, PictureResult):
        raise InputError(f"{result.name} is a 3-D run, and this needs the outlines of pictures")
    return result
