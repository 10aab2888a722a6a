"""Segment a movie or a live stream, and spend the networks only on what is new or doubtful.

Known droplets are followed. The finder searches the change that they leave unexplained: first at
the scales where most droplets have lately turned up, and then what is left at the others.
"""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice

import numpy as np

from napari_droptrack.segmentation.movies.change import Background, Change, differs, touch
from napari_droptrack.segmentation.movies.following import Followed, Memory, Sighted
from napari_droptrack.segmentation.movies.windows import Ledger
from napari_droptrack.segmentation.networks import finder_grid
from napari_droptrack.segmentation.networks.architecture import Segmenter
from napari_droptrack.segmentation.networks.finding import Proposals, Window, everywhere
from napari_droptrack.segmentation.networks.searching import search
from napari_droptrack.segmentation.networks.tracing import Traces
from napari_droptrack.segmentation.outcome import Segmentation
from napari_droptrack.segmentation.pyramid import Pyramid
from napari_droptrack.segmentation.stills import pipeline
from napari_droptrack.segmentation.stills.model_choice import expert_for
from napari_droptrack.segmentation.stills.refinement import Refined, refine

KEY_INTERVAL = 1000  # examined frames, after which one is searched in full whatever it shows
MOST_REPEATS = 8  # in a row, that go unexamined
ALL_NEW = 0.4  # the share of the cells that is unexplained in a frame unlike the last
BATCH_PIXELS = 20_000_000
# Frames share their calls to the networks, but cannot follow what those find until the next batch.
FRAMES_PER_BATCH = 16  # that differ
TRACES_PER_BATCH = 128
LIKELY = 0.8  # the score at which a proposal is traced even where nothing has changed
SURE = 0.7  # the confidence at which a new droplet explains a change
IN_USE = 0.25  # the share of the new droplets' area that puts a scale in use


def segment(segmenter: Segmenter, pyramids: Iterator[Pyramid]) -> Iterator[Segmentation]:
    batch = [next(pyramids)]
    follower = Follower(segmenter, batch[0])
    most = max(BATCH_PIXELS // math.prod(batch[0].shape), 1)
    while batch:
        yield from follower.see(batch)
        filled = max(follower.examined / FRAMES_PER_BATCH, follower.traced / TRACES_PER_BATCH, 0.5)
        size = min(math.ceil(len(batch) / filled), most, 4 * FRAMES_PER_BATCH)
        batch = list(islice(pyramids, size))


class Follower:
    """Takes frames of the size of the `first`, in order."""

    def __init__(self, segmenter: Segmenter, first: Pyramid) -> None:
        self._segmenter = self._expert = segmenter
        self._background = Background(first)
        self._memory = Memory(first)
        self._ledger = Ledger(first)
        self._usage = np.zeros(len(first.levels))  # the area lately found at each level
        self._since_key = KEY_INTERVAL
        self._shown: tuple[Pyramid, Traces] | None = None  # the last frame that was examined
        self._repeats = 0
        self.examined = self.traced = 0  # frames and droplets, in the last batch

    def see(self, batch: Sequence[Pyramid]) -> list[Segmentation]:
        """A frame that repeats a picture keeps the traces before it, and refines them anew."""
        shown, traces = self._shown or (None, Traces.none())
        differing = []
        for pyramid in batch:
            self._repeats += 1
            if shown is None or self._repeats > MOST_REPEATS or differs(pyramid, shown):
                differing.append(shown := pyramid)
                self._repeats = 0
        self.examined, self.traced = len(differing), 0
        sighted = dict(zip(differing, self._examine(differing) if differing else [], strict=True))
        found = []
        for pyramid in batch:
            if pyramid in sighted:
                traces, refined, _ = sighted[pyramid]
                traces.slot = np.zeros(len(traces), int)
                self._shown = pyramid, traces
            else:
                refined = refine(traces, [pyramid])
            found.append(pipeline.finished(refined.outlines, traces, pyramid, self._expert))
        return found

    def _examine(self, batch: Sequence[Pyramid]) -> list[Sighted]:
        changes = [self._background.compare(pyramid) for pyramid in batch]
        known, suspects = self._memory.follow(batch, changes)
        renewed = known.followed.origin[self._account(changes, known.traces, known.followed)]
        keys = self._keys(changes)
        if keys:
            self._expert = expert_for(self._segmenter, batch[keys[-1]])
            known = known.take(~np.isin(known.traces.slot, keys))
        found = self._search(batch, changes, keys, known.traces, suspects)
        sighted = self._settled(batch, known, found)

        bounds = np.searchsorted(sighted.traces.slot, range(len(batch) + 1)).tolist()
        frames = [sighted.take(slice(*bounds[slot : slot + 2])) for slot in range(len(batch))]
        for own, change in zip(frames, changes, strict=True):
            self._background.learn(change, own.traces.outlines, change is not changes[-1])
        self._memory.keep(frames[-1], renewed, batch[-1], changes[-1])
        return frames

    def _account(self, changes: Sequence[Change], traces: Traces, followed: Followed) -> np.ndarray:
        """Clear what the traces explain. Returns which in the last frame hold something new."""
        holding = np.zeros(len(traces), bool)
        for slot, change in enumerate(changes):
            if change.unexplained.any() and (own := traces.slot == slot).any():
                holding[own] = self._memory.account(change, traces[own], followed[own])
        return holding & (traces.slot == len(changes) - 1)

    def _keys(self, changes: Sequence[Change]) -> list[int]:
        """The frames to search in full, as if they were alone."""
        keys = [
            slot
            for slot, change in enumerate(changes)
            if np.count_nonzero(change.unexplained) > ALL_NEW * change.unexplained.size
        ]
        self._since_key += len(changes)
        if self._since_key >= KEY_INTERVAL or len(changes) - 1 in keys:
            self._since_key = 0
            return sorted({*keys, len(changes) - 1})
        return keys

    def _search(
        self,
        batch: Sequence[Pyramid],
        changes: Sequence[Change],
        keys: list[int],
        known: Traces,
        suspects: Traces,
    ) -> Traces:
        def windows(levels: np.ndarray, around: Traces) -> Iterator[Window]:
            chosen = np.flatnonzero(levels).tolist()
            for slot, change in enumerate(changes):
                if slot not in keys:
                    own = around.ellipses[around.slot == slot]
                    yield from self._ledger.windows(slot, change.unexplained, chosen, own)

        def sift(settled: Traces, proposals: Proposals) -> Proposals:
            """A window also shows much that is as it was."""
            proposals = proposals[~proposals.repeating(settled.proposals)]
            wanted = np.isin(proposals.slot, keys) | (proposals.score > LIKELY)
            for slot in set(proposals.slot.tolist()) - set(keys):
                own = (proposals.slot == slot) & ~wanted
                wanted[own] = touch(changes[slot], proposals.ellipses[own])
            return proposals[wanted | proposals.repeating(suspects.proposals)]

        in_use = self._usage > IN_USE * self._usage.sum()
        wanted = [window for slot in keys for window in everywhere(batch[slot], slot)]
        wanted += windows(in_use, suspects)
        first = search(self._expert, batch, wanted, partial(sift, known))
        sure = first[first.confidence > SURE]
        self._account(changes, sure, Followed.just_found(len(sure)))
        wanted = list(windows(~in_use, Traces.none()))
        if not wanted:
            return first
        sift_further = partial(sift, Traces.join([known, sure]))
        return Traces.join([first, search(self._expert, batch, wanted, sift_further)])

    def _settled(self, batch: Sequence[Pyramid], known: Sighted, found: Traces) -> Sighted:
        """One refined outline for each droplet, in order of frame."""
        traces = Traces.join([known.traces, found])
        rows = pipeline.winners(traces, batch[0].shape)
        new = rows >= len(known.traces)
        self.traced = int(new.sum())
        if not self.traced:
            return known.take(rows)
        fresh = traces[rows[new]]
        levels = finder_grid.level_for(np.exp(fresh.ellipses[:, 2])).clip(max=len(self._usage) - 1)
        area = np.bincount(levels, np.exp(2 * fresh.ellipses[:, 2]), len(self._usage))
        self._usage = 0.8 * self._usage + area
        rows[new] = len(known.traces) + np.arange(len(fresh))
        return Sighted(
            Traces.join([known.traces, fresh]),
            Refined.join([known.refined, refine(fresh, batch)]),
            Followed.join([known.followed, Followed.just_found(len(fresh))]),
        ).take(rows)
