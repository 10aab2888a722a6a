"""Count the cells and beads in droplets, while their pictures are in memory.

A reading is one count of one droplet in one picture. The counter is the network that makes it.
Specks are contents too small for that network, and `specks` counts them in movies.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from napari_droptrack.contents import crops, specks
from napari_droptrack.contents.network import Counter
from napari_droptrack.outlines import geometry
from napari_droptrack.segmentation.pyramid import Pyramid
from napari_droptrack.support.devices import CPU, in_parallel
from napari_droptrack.tracking.streams import StreamLinker

BATCH_SIZE = 64
MAX_WAITING_CROPS = 512
YOUNG_TRACK_FRAMES = 18  # a track is young until it has lasted this long
YOUNG_TRACK_INTERVAL_FRAMES = 3  # the interval between two readings of one droplet
OLD_TRACK_INTERVAL_FRAMES = 32
MAX_DROPS_OF_SPARSE_PICTURE = 8
MIN_SPEED_OF_FAST_DROP = 0.4  # radii per picture
FRAMES_READ_AT_FIRST = 9  # a fast droplet is read in each sparse picture up to this track age
FRAMES_READ_FOR_SPECKS = 96  # this replaces that age once the movie has shown a speck
MAX_SHIFT_OF_REPEAT_PX = 0.5  # if no outline has moved further, a frame repeats the last picture
REFERENCE_INTERVAL_FRAMES = 16  # a frame is kept this often, to tell specks from fixed dirt


@dataclass(frozen=True)
class ContentsModel:
    counter: Counter
    identity: str = ""  # identifies the model's file
    report: Any = None  # how its fine-tuning went
    heeds_specks: bool = True  # whether specks are counted as contents too

    def predict(self, cropped: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each crop, the log odds that it holds anything, and the median count if it does."""

        @torch.inference_mode()
        def logits_of(batch: torch.Tensor) -> torch.Tensor:
            logits, _density = self.counter(batch)
            return logits

        logits = torch.cat(in_parallel(CPU, logits_of, torch.from_numpy(cropped).split(BATCH_SIZE)))
        empty, occupied = logits[:, 0], logits[:, 1:]  # column k is for a count of k
        log_odds = occupied.logsumexp(dim=1) - empty
        cumulative = occupied.softmax(dim=1).cumsum(dim=1)
        median = 1 + (cumulative < 0.5).sum(dim=1)
        return log_odds.numpy(), median.numpy()


class Reader:
    """Reads the droplets of each picture in turn.

    In a movie a droplet needs only a few readings, so it is read less often the longer its track
    has lasted. The final tracks are not known until the whole movie is segmented, so the linker
    for live cameras runs here to give each track's age.
    """

    def __init__(self, model: ContentsModel, is_movie: bool) -> None:
        self._model = model
        self._is_movie = is_movie
        self._linker = StreamLinker()
        self._last_outlines = np.empty(0)
        self._frame = 0
        self._has_seen_specks = False
        self._references: deque[Pyramid] = deque(maxlen=2)
        self._waiting_ids: list[int] = []
        self._waiting_crops: list[np.ndarray] = []
        self._counts = [np.empty((0, 3))]  # rows of id, log odds and count
        self._specks = [np.empty((0, 2))]  # rows of id and count

    def read(self, ids: np.ndarray, outlines: np.ndarray, pyramid: Pyramid) -> None:
        """Take in the next picture, with the outlines that were found in it and their ids."""
        coarse = outlines[:, ::2]
        inner_shape = [side - 1 for side in pyramid.shape]  # less a border of half a pixel
        whole = geometry.in_view(coarse - 0.5, inner_shape).all(axis=1)
        rows = np.flatnonzero(whole & (geometry.radius(coarse) > crops.MIN_RADIUS_PX))
        if self._is_movie:
            rows = rows[self._due_for_reading(coarse[rows], pyramid.shape)]
            self._count_specks(ids[rows], coarse[rows], pyramid)
        if len(rows):
            rows = rows[crops.can_be_read(coarse[rows])]
        for start in range(0, len(rows), MAX_WAITING_CROPS):
            batch = rows[start : start + MAX_WAITING_CROPS]
            self._waiting_ids += ids[batch].tolist()
            self._waiting_crops.append(crops.cut(pyramid, coarse[batch]))
            if len(self._waiting_ids) >= MAX_WAITING_CROPS:
                self._count_waiting()

    def readings(self) -> Iterator[tuple[np.ndarray, dict[str, np.ndarray]]]:
        """Yield outline ids with their table columns: the counter's, then a movie's specks."""
        self._count_waiting()
        ids, log_odds, count = np.concatenate(self._counts).T
        yield ids.astype(int), {"holding_odds": log_odds, "holding_count": count}
        if self._is_movie:
            ids, count = np.concatenate(self._specks).T
            yield ids.astype(int), {"holding_specks": count}

    def _due_for_reading(self, outlines: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        """Whether to read each outline. One whose link is in doubt is read as if it were new."""
        is_repeat = outlines.shape == self._last_outlines.shape and (
            np.abs(outlines - self._last_outlines).max(initial=0) < MAX_SHIFT_OF_REPEAT_PX
        )
        self._last_outlines = outlines
        cut = np.zeros(len(outlines), bool)
        self._linker.link(outlines, cut, shape, elapsed=0 if is_repeat else 1)
        ages = self._linker.streaks
        is_young = ages < YOUNG_TRACK_FRAMES
        interval = np.where(is_young, YOUNG_TRACK_INTERVAL_FRAMES, OLD_TRACK_INTERVAL_FRAMES)
        due = ages % interval == 0
        if len(outlines) <= MAX_DROPS_OF_SPARSE_PICTURE and not is_repeat:
            # A fast droplet soon leaves, and a few cost little to read. Specks need the most
            # readings, as they often hide. In a slow one, dirt would pass for them more often.
            is_fast = self._linker.speeds > MIN_SPEED_OF_FAST_DROP * geometry.radius(outlines)
            span = FRAMES_READ_FOR_SPECKS if self._has_seen_specks else FRAMES_READ_AT_FIRST
            due |= is_fast & (ages < span)
        return due

    def _count_specks(self, ids: np.ndarray, outlines: np.ndarray, pyramid: Pyramid) -> None:
        if self._frame % REFERENCE_INTERVAL_FRAMES == 0:
            self._references.append(pyramid)
        self._frame += 1
        if len(ids) and self._model.heeds_specks:
            counts = specks.count(pyramid, self._references[0], outlines)
            self._specks.append(np.column_stack([ids, counts]))
            self._has_seen_specks |= bool((counts > 0).any())

    def _count_waiting(self) -> None:
        if self._waiting_ids:
            log_odds, counts = self._model.predict(np.concatenate(self._waiting_crops))
            self._counts.append(np.column_stack([self._waiting_ids, log_odds, counts]))
        self._waiting_ids = []
        self._waiting_crops = []
