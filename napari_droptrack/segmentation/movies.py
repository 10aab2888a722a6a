"""Segment a movie while running the networks only where something happens.

Key frames are searched in full. In the frames between, the finder looks only where the frame
differs from the known scene, and at the scales that explained most of the change so far. Change
that this leaves unexplained is searched at the other scales. Droplets at rest keep their key
frame's trace, but every outline is refined on its own frame's pixels.
"""

from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice, repeat

import numpy as np

from napari_droptrack.segmentation import finder_grid, pictures
from napari_droptrack.segmentation.change import Change, Reference, boxes, clear_of, windows_over
from napari_droptrack.segmentation.finding import Proposals, find
from napari_droptrack.segmentation.networks import Segmenter
from napari_droptrack.segmentation.outcome import Segmentation
from napari_droptrack.segmentation.pyramid import Pyramid
from napari_droptrack.segmentation.tracing import Traces, trace
from napari_droptrack.support.devices import sharing_cores

KEY_INTERVAL = 288  # frames
BATCH_PIXELS = 10_000_000
MOST_IN_BATCH = 24
WORKERS = 2  # fixed, so that results do not depend on the machine
LEARN_EVERY = 5  # frames; in a dense train no single frame shows all the background
SURE = 0.7  # the score at which a droplet explains a change
IN_USE = 0.25  # the share of the change that puts a scale in use


def segment(
    segmenter: Segmenter, pyramids: Iterator[Pyramid]
) -> Generator[Segmentation, None, None]:
    first = next(pyramids)
    scene = _Scene(segmenter, first)
    most = int(np.clip(BATCH_PIXELS // np.prod(first.shape), 1, MOST_IN_BATCH))
    # Batches start small, since the scene behind the first droplets is learned after each.
    sizes = chain((min(size, most) for size in (3, 6, 12)), repeat(most))

    def next_round(frames: Iterator[Pyramid]) -> list[list[Pyramid]]:
        size = next(sizes)
        return [batch for _ in range(WORKERS) if (batch := list(islice(frames, size)))]

    with sharing_cores(WORKERS) as pool:
        for key in chain([first], pyramids):
            searched = pool.submit(scene.search, key)
            following = islice(pyramids, KEY_INTERVAL)
            batches = next_round(following)
            ready = [searched.result()]
            while batches:
                examined = pool.map(scene.examine, batches)
                yield from ready  # the caller's work and the next reading overlap the networks'
                batches = next_round(following)
                ready = []
                for found, traces, changes in list(examined):
                    scene.learn(traces, changes)
                    ready += found
            yield from ready


class _Scene:
    def __init__(self, segmenter: Segmenter, first: Pyramid) -> None:
        self._segmenter = segmenter
        self._reference = Reference(first)
        self._levels = set(range(len(first.levels)))
        self._in_use: set[int] = set()
        self._resting = Traces.none()

    def search(self, key: Pyramid) -> Segmentation:
        traces = pictures.search(self._segmenter, key)
        change = self._reference.compare(key)
        self._resting = traces[~_disturbed(traces, change.cells[None])[0]]
        self._absorb([(traces, change)])
        return pictures.finished(traces, [key])[0]

    def examine(self, batch: Sequence[Pyramid]) -> tuple[list[Segmentation], Traces, list[Change]]:
        """Leaves the scene as it is, so that several batches can be examined at once."""
        changes = [self._reference.compare(pyramid) for pyramid in batch]
        changed = np.stack([change.cells for change in changes])
        disturbed = _disturbed(self._resting, changed).ravel()
        slot, drop = np.indices((len(batch), len(self._resting))).reshape(2, -1)
        known = replace(self._resting[drop], slot=slot)
        in_use = self._in_use or self._main_scales(known[disturbed], changed)

        proposals = self._find(batch, changed, in_use)
        sure = proposals[proposals.score > SURE]
        rest = [c.unexplained(sure.ellipses[sure.slot == i]) for i, c in enumerate(changes)]
        others = self._find(batch, rest, self._levels - in_use)
        # A resting drop that was disturbed may still be there, at a scale that was not searched.
        fresh = Proposals.join([proposals, others]).distinct().completed(known[disturbed].proposals)
        traces = Traces.join([trace(self._segmenter.tracer, batch, fresh), known[~disturbed]])
        traces = pictures.winners(traces, batch[0].shape)
        return pictures.finished(traces, batch), traces, changes

    def learn(self, traces: Traces, changes: Sequence[Change]) -> None:
        changed = np.stack([change.cells for change in changes])
        self._in_use = self._main_scales(traces, changed) or self._in_use
        slots = range((len(changes) - 1) % LEARN_EVERY, len(changes), LEARN_EVERY)
        self._absorb((traces[traces.slot == slot], changes[slot]) for slot in slots)

    def _main_scales(self, traces: Traces, changed: np.ndarray) -> set[int]:
        sure = traces[traces.confidence > SURE]
        moved = [
            changed[i][box].sum() for i, box in zip(sure.slot, boxes(sure.ellipses), strict=True)
        ]
        levels = finder_grid.level_for(np.exp(sure.ellipses[:, 2]))
        explained = np.bincount(levels.clip(0, max(self._levels)), moved)
        return set(np.flatnonzero(explained > IN_USE * explained.sum()).tolist())

    def _find(
        self, batch: Sequence[Pyramid], changed: Iterable[np.ndarray], levels: set[int]
    ) -> Proposals:
        windows = (
            window
            for slot, own in enumerate(changed)
            for window in windows_over(own, slot, batch[slot], sorted(levels))
        )
        return find(self._segmenter.finder, batch, windows)

    def _absorb(self, searched: Iterable[tuple[Traces, Change]]) -> None:
        """What has been searched and holds no droplet becomes the known scene."""
        lessons = [(change, clear_of(own.ellipses, change.cells.shape)) for own, change in searched]
        self._reference.learn(lessons)
        vacated = np.stack([change.cells & empty for change, empty in lessons]).max(0)[None]
        self._resting = self._resting[~_disturbed(self._resting, vacated)[0]]


def _disturbed(drops: Traces, changed: np.ndarray) -> np.ndarray:
    """(frames, drops): whether anything changed on each drop."""
    touched = [changed[:, *box].any(axis=(1, 2)) for box in boxes(drops.ellipses)]
    return np.array(touched, bool).reshape(-1, len(changed)).T
