"""Segment consecutive frames, and run the networks only on what they have not seen before."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from napari_droptrack.outlines import ellipses
from napari_droptrack.segmentation.batch import Batch
from napari_droptrack.segmentation.confidence import LIKELY_CONFIDENCE, MIN_CANDIDATE_CONFIDENCE
from napari_droptrack.segmentation.movies import windows
from napari_droptrack.segmentation.movies.change import Background, Change
from napari_droptrack.segmentation.movies.checks import Checks
from napari_droptrack.segmentation.movies.explaining import covered, explain, explain_by_doubtful
from napari_droptrack.segmentation.movies.fitting import fit
from napari_droptrack.segmentation.movies.library import Library
from napari_droptrack.segmentation.movies.repeats import Repeats
from napari_droptrack.segmentation.movies.reporting import judge_new, report, with_repeats
from napari_droptrack.segmentation.movies.searched import SearchedViews
from napari_droptrack.segmentation.movies.sightings import SURE_SCORE, Sightings
from napari_droptrack.segmentation.networks.architecture import Segmenter
from napari_droptrack.segmentation.networks.finding import Proposals
from napari_droptrack.segmentation.networks.model_choice import model_for
from napari_droptrack.segmentation.networks.searching import search
from napari_droptrack.segmentation.networks.tracing import Traces, trace
from napari_droptrack.segmentation.outcome import Run
from napari_droptrack.segmentation.pyramid import level_shapes
from napari_droptrack.segmentation.stills import pipeline

KEY_FRAME_CHANGE = 0.4  # a frame with a larger share of new cells is searched in full
MIN_SCORE_WITHOUT_CHANGE = 0.8  # a better proposal is traced even where nothing has changed
MAX_RETRACE_MISMATCH = 0.2
# A trace inherits the finder's score less this, so that the finder is asked again before long.
RETRACE_PENALTY = 0.01
# The frames of a run share their calls to the networks, but what those find cannot be reused until
# the next run. So a run grows until it reaches any of these.
MAX_PICTURES_PER_RUN = 128
NEW_TRACES_PER_RUN = 96
KEY_FRAMES_PER_RUN = 8
SIGHTINGS_PER_RUN = 8000  # this bounds its memory


class Shortcut:
    """Segments the frames of one movie in order. They must all be of one size."""

    def __init__(self, segmenter: Segmenter, shape: tuple[int, ...]) -> None:
        self.shape = shape
        self._segmenter = segmenter
        self._model = segmenter  # the shipped or the fine-tuned networks, chosen at key frames
        self._background = Background(shape)
        self._repeats = Repeats(self._background.cells.shape)
        self._searched = SearchedViews(self._background.cells.shape)
        self._library = Library()
        self._checks = Checks()
        self._run_length = 1  # in pictures, which are the frames that repeat none
        self._last: Sightings | None = None  # those of the last picture
        self.was_repeat = False  # whether the last frame was one

    def segment(self, batch: Batch) -> Iterator[Run]:
        """Yield the outlines of the next frames, in runs of a few."""
        is_new = self._repeats.are_new(batch)
        self.was_repeat = not is_new[-1]
        start = 0
        while start < len(batch):
            length = min(self._run_length, self._checks.pictures_to_next)
            stop = start + int(np.searchsorted(is_new[start:].cumsum(), length, "right"))
            yield self._run(batch[start:stop], is_new[start:stop])
            start = stop

    def _run(self, batch: Batch, is_new: np.ndarray) -> Run:
        """Examine the new pictures. A repeat starts from the sightings of the picture before it."""
        pictures = np.flatnonzero(is_new)
        before = self._last or Sightings.none()
        drops = Sightings.none()
        if len(pictures):
            drops = self._examine(batch if is_new.all() else batch[pictures])
            self._last = drops[drops.batch_index == len(pictures) - 1]
        if not is_new.all():
            drops = with_repeats(drops, before, batch, is_new)
        return report(drops, batch, self._model)

    def _examine(self, batch: Batch) -> Sightings:
        """The sightings of some distinct pictures, in order of frame."""
        change = self._background.compare(batch)
        last = len(batch) - 1
        reused, stands = fit(self._library, batch, change)
        reused_to_explain = reused[stands | reused.is_sure]
        holds_something_new = explain(change, reused_to_explain, self._library)
        to_renew = reused_to_explain[holds_something_new & (reused_to_explain.batch_index == last)]

        changed = change.clear_cells()
        is_new = ~self._searched.recall(change, changed)
        is_key = self._key_frames(np.bincount(changed[is_new, 0], minlength=len(batch)))
        is_checked = self._checks.is_due_after(len(batch))
        is_key[last] &= not is_checked  # the check needs the shortcut's own answer
        if is_key.any() or is_checked:
            self._model = model_for(self._segmenter, batch[last])

        is_wanted = ~is_key[reused.batch_index]
        retraced, refuted = self._retrace(batch, reused[is_wanted & ~stands])
        # Any other droplet shows as a change, but one at rest may be part of the background.
        doubtful = refuted[refuted.is_sure | (np.abs(refuted.shift) < 1)]
        known = Sightings.join([reused[is_wanted & stands], Sightings.of(retraced, batch, change)])
        rows = ~is_key[changed[:, 0]]
        drops = self._search(batch, change, changed[rows], is_new[rows], known, doubtful)
        is_likely_new = (drops.row == Sightings.NEW) & (drops.confidence >= LIKELY_CONFIDENCE)

        is_key[last] |= is_checked
        quick = drops[drops.batch_index == last]
        drops = self._with_key_frames(drops, is_key, batch, change)
        drops = drops[pipeline.best_per_drop(drops, self.shape)]
        judge_new(drops, batch)
        if is_checked:
            is_false = self._checks.compare(quick, drops[drops.batch_index == last], self.shape)
            refuted = Sightings.join([refuted, quick[is_false & (quick.row != Sightings.NEW)]])

        left = change.unexplained[*changed.T]
        explain_by_doubtful(change, drops, self._library)
        self._searched.add(change, changed[is_new & change.unexplained[*changed.T]])
        self._library.renew_patches(to_renew, change)
        to_keep = self._worth_keeping(drops, changed[left])
        self._update_background(drops, change, is_key)
        self._library.update(to_keep, refuted.row, change)
        self._adapt_run_length(len(batch), is_likely_new.sum(), is_key.sum(), len(drops))
        return drops

    def _adapt_run_length(self, pictures: int, traces: int, key_frames: int, drops: int) -> None:
        """Choose the next run's length from what the last one held. It at most doubles."""
        load = max(
            traces / NEW_TRACES_PER_RUN,
            key_frames / KEY_FRAMES_PER_RUN,
            drops / SIGHTINGS_PER_RUN,
            pictures / min(2 * self._run_length, MAX_PICTURES_PER_RUN),
        )
        self._run_length = math.ceil(pictures / load)

    def _retrace(self, batch: Batch, unfit: Sightings) -> tuple[Traces, Sightings]:
        """Run the tracer alone on sure droplets that have changed. The others are refuted.

        The tracer can find a drop in anything, so its trace must be the one that was expected.
        """
        is_sure = unfit.is_sure
        if not is_sure.any():
            return Traces.none(), unfit
        traces = trace(self._model.tracer, batch, unfit[is_sure].proposals)
        holds = ellipses.mismatch(unfit.ellipses[is_sure], traces.ellipses) < MAX_RETRACE_MISMATCH
        holds &= traces.tracer_score > SURE_SCORE
        traces.finder_score -= RETRACE_PENALTY
        is_sure[is_sure] = holds
        return traces[holds], unfit[~is_sure]

    def _with_key_frames(
        self, drops: Sightings, is_key: np.ndarray, batch: Batch, change: Change
    ) -> Sightings:
        """Replace the sightings of the key frames by those of a full search."""
        if not is_key.any():
            return drops
        traces = pipeline.search_in_full(self._model, batch, np.flatnonzero(is_key).tolist())
        found = Sightings.of(traces[pipeline.best_per_drop(traces, self.shape)], batch, change)
        self._checks.test_rims(found, change)
        explain(change, found, self._library)
        return Sightings.join([drops[~is_key[drops.batch_index]], found])

    def _key_frames(self, new_cells: np.ndarray) -> np.ndarray:
        """Whether to search each frame in full, given how many of its cells show something new."""
        if self._last is None or not self._checks.is_trusted:
            return np.ones(len(new_cells), bool)
        return new_cells > KEY_FRAME_CHANGE * self._background.cells.size

    def _search(
        self,
        batch: Batch,
        change: Change,
        changed: np.ndarray,
        is_new: np.ndarray,
        known: Sightings,
        doubtful: Sightings,
    ) -> Sightings:
        """Add to the known sightings what the networks find in new change and at doubtful ones.

        The coarse levels go first. They are cheap, and what they find leaves less to search.
        """

        def worth_tracing(outlined: Traces, proposals: Proposals) -> Proposals:
            """Leave out the proposals that are already outlined, or where nothing has changed."""
            proposals = proposals[~proposals.duplicates(outlined.proposals)]
            wanted = proposals.score > MIN_SCORE_WITHOUT_CHANGE
            wanted |= windows.hold_any(proposals.batch_index, proposals.ellipses, changed)
            return proposals[wanted | proposals.duplicates(doubtful.proposals)]

        if not is_new.any() and len(doubtful) == 0:
            return known
        levels = range(len(level_shapes(self.shape)))
        for some_levels in (levels[1:], levels[:1]):
            left = change.unexplained[*changed.T]
            over = windows.over(
                changed[left], is_new[left], doubtful.proposals, self.shape, some_levels
            )
            if over:
                # A droplet that a coarse level only half saw may be clear at the fine one.
                settled = known[(known.row != Sightings.NEW) | (known.finder_score > SURE_SCORE)]
                traces = search(self._model, batch, over, partial(worth_tracing, settled))
                traces = traces[traces.confidence >= MIN_CANDIDATE_CONFIDENCE]
                found = Sightings.of(traces, batch, change)
                explain(change, found, self._library)
                known = Sightings.join([known, found])
        return known

    def _worth_keeping(self, drops: Sightings, changed: np.ndarray) -> Sightings:
        """Leave out the unlikely new sightings that are specks, or part of the background."""
        is_kept = (drops.row != Sightings.NEW) | (drops.checked_confidence >= LIKELY_CONFIDENCE)
        rows = ~is_kept & ~drops.is_speck
        if rows.any():
            moved = changed[~np.isnan(self._background.cells[changed[:, 1], changed[:, 2]])]
            is_kept[rows] = windows.hold_any(drops.batch_index[rows], drops.ellipses[rows], moved)
        return drops[is_kept]

    def _update_background(self, drops: Sightings, change: Change, is_key: np.ndarray) -> None:
        """Take what the droplets leave free: all of the last key frame, or else what is unseen."""
        frame = np.flatnonzero(is_key)[-1] if is_key.any() else len(is_key) - 1
        is_wanted = np.isnan(self._background.cells) | is_key.any()
        if is_wanted.any():
            drops = drops[(drops.batch_index == frame) & (drops.confidence >= LIKELY_CONFIDENCE)]
            is_wanted &= ~covered(self._background.cells.shape, drops.snapped)
            np.copyto(self._background.cells, change.cells[frame], where=is_wanted)
