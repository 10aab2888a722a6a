"""Segment consecutive frames, and run the networks only on what is new or doubtful.

Known droplets are followed by template matching. The finder network searches the changed pixels
that they do not explain: first at the busy pyramid levels, where most droplets have lately been
found, and then at the others. A key frame is searched in full, as if it were a still. A frame is
examined unless it repeats the last picture. A trace is the networks' outline of a droplet.
A batch is a run of consecutive frames. Change is measured on cells of 4 × 4 px (see `change`).
"""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice, pairwise

import numpy as np

from napari_droptrack.outlines import ellipses
from napari_droptrack.segmentation.confidence import LIKELY_CONFIDENCE
from napari_droptrack.segmentation.movies.change import (
    CELL_PX,
    Background,
    Change,
    count_changed_cells,
    differs,
)
from napari_droptrack.segmentation.movies.following import Detections, KnownDroplets, Origins
from napari_droptrack.segmentation.movies.windows import PendingChange
from napari_droptrack.segmentation.networks import finder_grid
from napari_droptrack.segmentation.networks.architecture import Segmenter
from napari_droptrack.segmentation.networks.finding import Proposals, Window, full_windows
from napari_droptrack.segmentation.networks.model_choice import model_for
from napari_droptrack.segmentation.networks.searching import search
from napari_droptrack.segmentation.networks.tracing import Traces
from napari_droptrack.segmentation.outcome import Segmentation
from napari_droptrack.segmentation.pyramid import Pyramid
from napari_droptrack.segmentation.stills import pipeline
from napari_droptrack.segmentation.stills.refinement import Refined, refine

KEY_FRAME_INTERVAL = 1000  # there is a key frame at least once in this many examined frames
KEY_FRAME_CHANGE = 0.4  # a frame with a larger share of unexplained cells is a key frame

# In strong noise, a droplet can move unnoticed: it hardly shows as a change. A sample is checked.
MAX_UNNOTICED_SHARE = 0.1  # above this share of the moving droplets, every frame is a key frame
CHECK_INTERVAL_FRAMES = 5  # a batch's frames are checked at this interval, back from its last
MAX_DROPS_CHECKED = 32  # at most this many droplets of a frame are checked
MIN_CONFIDENCE_OF_CHECKED_DROP = 0.8  # a less confident one may be part of the apparatus

MAX_SKIPPED_REPEATS = 8  # after this many in a row, a frame is examined even if it seems a repeat

# The frames of a batch share their calls to the networks, but what those find cannot be followed
# until the next batch. So a batch grows until it reaches either of these two targets.
EXAMINED_FRAMES_PER_BATCH = 16
NEW_TRACES_PER_BATCH = 128
MAX_FRAMES_PER_BATCH = 64
MAX_PIXELS_PER_BATCH = 20_000_000

MIN_SCORE_WITHOUT_CHANGE = 0.8  # a better proposal is traced even where nothing has changed
MIN_CONFIDENCE_OF_NEW_DROP = 0.7  # a less confident one does not explain the change around it
MIN_SHARE_OF_BUSY_LEVEL = 0.25  # a level is busy above this share of the new droplets' area
RECENT_AREA_DECAY = 0.8  # each batch with new droplets scales the earlier ones' area by this


def segment(segmenter: Segmenter, pyramids: Iterator[Pyramid]) -> Iterator[Segmentation]:
    """Yield a segmentation for each frame of a movie, reading ahead by one batch."""
    batch = [next(pyramids)]
    scheduler = Scheduler(segmenter, batch[0])
    fit_in_memory = max(MAX_PIXELS_PER_BATCH // math.prod(batch[0].shape), 1)
    while batch:
        yield from scheduler.segment(batch)
        load = max(  # this is 1 for a batch that just meets a target
            scheduler.examined_frames / EXAMINED_FRAMES_PER_BATCH,
            scheduler.new_traces / NEW_TRACES_PER_BATCH,
            0.5,  # so that the size at most doubles
        )
        size = min(math.ceil(len(batch) / load), fit_in_memory, MAX_FRAMES_PER_BATCH)
        batch = list(islice(pyramids, size))


class Scheduler:
    """Segments batches of consecutive frames, which are all of the size of the `first`."""

    def __init__(self, segmenter: Segmenter, first: Pyramid) -> None:
        self.shape = first.shape
        self._segmenter = segmenter
        self._model = segmenter  # the shipped or the fine-tuned networks, chosen at key frames
        self._background = Background(first)
        self._known = KnownDroplets(first)
        self._pending = PendingChange(first)
        self._recent_area = np.zeros(len(first.levels))  # of the droplets found at each level
        self._frames_since_key = KEY_FRAME_INTERVAL  # so that the first frame is a key frame
        self._last_examined: Pyramid | None = None
        self._last_traces = Traces.none()
        self._skipped_repeats = 0
        self._unnoticed_share = 0.0
        self.examined_frames = 0  # in the last batch
        self.new_traces = 0  # in the last batch

    def segment(self, batch: Sequence[Pyramid]) -> list[Segmentation]:
        """Segment each frame. For a repeated picture, the last traces are only refined again."""
        distinct = self._without_repeats(batch)
        self.examined_frames = len(distinct)
        self.new_traces = 0
        examined = dict(zip(distinct, self._examine(distinct), strict=True)) if distinct else {}
        found = []
        for pyramid in batch:
            if pyramid in examined:
                traces, refined, _ = examined[pyramid]
                traces.batch_index = np.zeros(len(traces), int)  # a repeat is a batch of one
                self._last_examined, self._last_traces = pyramid, traces
            else:
                traces = self._last_traces
                refined = refine(traces, [pyramid])
            found.append(pipeline.finalise(refined.outlines, traces, pyramid, self._model))
        return found

    def _without_repeats(self, batch: Sequence[Pyramid]) -> list[Pyramid]:
        """The frames to examine. It keeps count of the repeats that are skipped in a row."""
        last = self._last_examined
        distinct = []
        for pyramid in batch:
            overdue = self._skipped_repeats >= MAX_SKIPPED_REPEATS
            if last is None or overdue or differs(pyramid, last):
                distinct.append(pyramid)
                last = pyramid
                self._skipped_repeats = 0
            else:
                self._skipped_repeats += 1
        return distinct

    def _examine(self, batch: Sequence[Pyramid]) -> list[Detections]:
        """Follow the known droplets and search for new ones. Returns those of each frame."""
        changes = [self._background.compare(pyramid) for pyramid in batch]
        # The later steps clear the cells that they explain, so the frames to check need copies.
        last = len(batch) - 1
        to_check = {
            index: changes[index]._replace(unexplained=changes[index].unexplained.copy())
            for index in range(last % CHECK_INTERVAL_FRAMES, len(batch), CHECK_INTERVAL_FRAMES)
        }

        followed, doubtful = self._known.follow(batch, changes)
        holds_something_new = self._explain(changes, followed.traces, followed.origins)
        in_last_frame = followed.traces.batch_index == last
        searched_inside = followed.origins.row[holds_something_new & in_last_frame]

        key_frames = self._choose_key_frames(changes)
        if key_frames:
            self._model = model_for(self._segmenter, batch[key_frames[-1]])
            followed = followed.take(~np.isin(followed.traces.batch_index, key_frames))
        found = self._search(batch, changes, key_frames, followed.traces, doubtful)
        frames = _split_by_frame(self._merge(batch, followed, found), len(batch))

        # An unlikely trace is only reported. If it were followed, it could hide a real droplet.
        likely = [frame.take(frame.traces.confidence >= LIKELY_CONFIDENCE) for frame in frames]
        for frame, change in zip(likely, changes, strict=True):
            is_last = change is changes[-1]
            self._background.update(change, frame.traces.outlines, only_unseen=not is_last)
        for index, change in to_check.items():
            self._update_unnoticed_share(likely[index].traces, change)
        self._known.update(likely[-1], searched_inside, batch[-1], changes[-1])
        return frames

    def _update_unnoticed_share(self, traces: Traces, change: Change) -> None:
        """Update the running mean of the share of moving droplets that hardly show as a change.

        Such a droplet changes fewer cells than would span its radius.
        """
        drops = traces.ellipses[traces.confidence > MIN_CONFIDENCE_OF_CHECKED_DROP]
        stride = len(drops) // MAX_DROPS_CHECKED + 1
        drops = drops[::stride]
        # A droplet has moved if no trace from before this batch is in its place.
        mismatches = ellipses.mismatch(self._last_traces.ellipses, drops[:, None])
        moved = drops[(mismatches > pipeline.SAME_DROP_MISMATCH).all(axis=1)]
        if len(moved):
            radius_cells = np.exp(moved[:, ellipses.LOG_RADIUS]) / CELL_PX
            unnoticed = np.mean(count_changed_cells(change, moved) < radius_cells)
            self._unnoticed_share = (self._unnoticed_share + unnoticed) / 2

    def _explain(self, changes: Sequence[Change], traces: Traces, origins: Origins) -> np.ndarray:
        """Clear from the `changes`, in place, the cells that the traces explain.

        Returns whether each trace holds something new, such as a particle.
        """
        holds_something_new = np.zeros(len(traces), bool)
        for index, change in enumerate(changes):
            rows = traces.batch_index == index
            if rows.any() and change.unexplained.any():
                holds_something_new[rows] = self._known.explain(change, traces[rows], origins[rows])
        return holds_something_new

    def _choose_key_frames(self, changes: Sequence[Change]) -> list[int]:
        """The batch indices of the frames to search in full. Call it once for each batch."""
        if self._unnoticed_share > MAX_UNNOTICED_SHARE:
            return list(range(len(changes)))
        keys = [
            index
            for index, change in enumerate(changes)
            if np.count_nonzero(change.unexplained) > KEY_FRAME_CHANGE * change.unexplained.size
        ]
        # Only the last frame is remembered, so only a key frame there restarts the interval.
        last = len(changes) - 1
        self._frames_since_key += len(changes)
        if self._frames_since_key >= KEY_FRAME_INTERVAL or last in keys:
            self._frames_since_key = 0
            return sorted({*keys, last})
        return keys

    def _search(
        self,
        batch: Sequence[Pyramid],
        changes: Sequence[Change],
        key_frames: list[int],
        followed: Traces,
        doubtful: Traces,
    ) -> Traces:
        """Run the networks on the key frames, the doubtful droplets and the unexplained change.

        The busy levels go first, since what they find leaves less change to search at the others.
        """

        def windows_over_change(use_level: np.ndarray, also_around: Traces) -> Iterator[Window]:
            levels = np.flatnonzero(use_level).tolist()
            for index, change in enumerate(changes):
                if index not in key_frames:
                    drops = also_around.ellipses[also_around.batch_index == index]
                    yield from self._pending.windows(index, change.unexplained, levels, drops)

        def worth_tracing(outlined: Traces, proposals: Proposals) -> Proposals:
            """Leave out the proposals that are already outlined, or where nothing has changed."""
            proposals = proposals[~proposals.duplicates(outlined.proposals)]
            wanted = np.isin(proposals.batch_index, key_frames)
            wanted |= proposals.score > MIN_SCORE_WITHOUT_CHANGE
            for index in set(proposals.batch_index.tolist()) - set(key_frames):
                rows = (proposals.batch_index == index) & ~wanted
                wanted[rows] = count_changed_cells(changes[index], proposals.ellipses[rows]) > 0
            wanted |= proposals.duplicates(doubtful.proposals)
            return proposals[wanted]

        is_busy = self._recent_area > MIN_SHARE_OF_BUSY_LEVEL * self._recent_area.sum()
        windows = [window for index in key_frames for window in full_windows(batch[index], index)]
        windows += windows_over_change(is_busy, doubtful)
        first = search(self._model, batch, windows, partial(worth_tracing, followed))
        confident = first[first.confidence > MIN_CONFIDENCE_OF_NEW_DROP]
        self._explain(changes, confident, Origins.just_found(len(confident)))

        windows = list(windows_over_change(~is_busy, Traces.none()))
        if not windows:
            return first
        outlined = Traces.join([followed, confident])
        second = search(self._model, batch, windows, partial(worth_tracing, outlined))
        return Traces.join([first, second])

    def _merge(self, batch: Sequence[Pyramid], followed: Detections, found: Traces) -> Detections:
        """Keep one detection for each droplet, in order of frame, and refine the new ones."""
        traces = Traces.join([followed.traces, found])
        rows = pipeline.best_per_drop(traces, self.shape)
        is_new = rows >= len(followed.traces)
        if not is_new.any():
            return followed.take(rows)
        new = traces[rows[is_new]]
        self._count_new(new.ellipses[new.confidence >= LIKELY_CONFIDENCE, ellipses.LOG_RADIUS])
        # Only the new traces that were kept are refined and joined, so their rows are renumbered.
        rows[is_new] = len(followed.traces) + np.arange(len(new))
        return Detections(
            Traces.join([followed.traces, new]),
            Refined.join([followed.refined, refine(new, batch)]),
            Origins.join([followed.origins, Origins.just_found(len(new))]),
        ).take(rows)

    def _count_new(self, log_radius: np.ndarray) -> None:
        """Count new droplets, and add them to each level's recent area, which decays."""
        self.new_traces = len(log_radius)
        if not self.new_traces:
            return
        level_count = len(self._recent_area)
        levels = finder_grid.level_for(np.exp(log_radius)).clip(max=level_count - 1)
        area = np.bincount(levels, weights=np.exp(2 * log_radius), minlength=level_count)
        self._recent_area = RECENT_AREA_DECAY * self._recent_area + area


def _split_by_frame(detections: Detections, frame_count: int) -> list[Detections]:
    """The detections of each frame of a batch. They must already be in order of frame."""
    bounds = np.searchsorted(detections.traces.batch_index, range(frame_count + 1)).tolist()
    return [detections.take(slice(start, stop)) for start, stop in pairwise(bounds)]
