"""Read what the droplets of pictures hold, as they pass."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from scipy.spatial import KDTree

from napari_droptrack.contents import crops, specks
from napari_droptrack.contents.network import Counter
from napari_droptrack.outlines import geometry
from napari_droptrack.segmentation.pyramid import Pyramid
from napari_droptrack.support.devices import CPU, in_parallel

BATCH = 64
WAITING = 512  # crops
EARLY = 18  # frames of a steady course, of which every third is read
SELDOM = 32  # frames, of which one is read after that
ON_COURSE = 0.25  # radii
BY_CHANCE = 0.3  # the share of a picture's droplets that may seem to be so
LATELY = 16  # frames between the pictures that are kept to tell dirt by


@dataclass(frozen=True)
class ContentsModel:
    counter: Counter
    identity: str = ""  # of its file
    report: Any = None  # on its lesson
    heeds_specks: bool = True  # which the counter cannot see, and so cannot learn

    def judge(self, cut: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each crop, the log odds that it holds anything, and how many things if it does."""

        @torch.inference_mode()
        def logits(batch: torch.Tensor) -> torch.Tensor:
            return self.counter(batch)[0]

        each = torch.cat(in_parallel(CPU, logits, torch.from_numpy(cut).split(BATCH)))
        odds = each[:, 1:].logsumexp(dim=1) - each[:, 0]
        median = (each[:, 1:].softmax(dim=1).cumsum(dim=1) < 0.5).sum(dim=1) + 1
        return odds.numpy(), median.numpy()


class Reader:
    """In a movie a droplet needs only a few readings, so one that is known is read ever less."""

    def __init__(self, model: ContentsModel, is_movie: bool) -> None:
        self._model = model
        self._is_movie = is_movie
        self._places = self._steps = np.empty((0, 2))
        self._ages = np.empty(0, int)
        self._waiting: list[tuple[np.ndarray, np.ndarray]] = []
        self._read = [np.empty((0, 3))]
        self._count = 0
        self._frames = 0
        self._earlier: deque[Pyramid] = deque(maxlen=2)
        self._specks = [np.empty((0, 2))]

    def look(self, ids: np.ndarray, outlines: np.ndarray, pyramid: Pyramid) -> None:
        coarse = outlines[:, ::2]
        whole = geometry.in_view(coarse - 0.5, [side - 1 for side in pyramid.shape]).all(axis=1)
        rows = np.flatnonzero(whole & (geometry.radius(coarse) > crops.SMALLEST))
        if self._is_movie:
            rows = rows[self._are_due(coarse[rows])]
            self._look_for_specks(ids[rows], coarse[rows], pyramid)
        rows = rows[crops.can_be_read(coarse[rows])] if len(rows) else rows
        for start in range(0, len(rows), WAITING):
            own = rows[start : start + WAITING]
            self._waiting.append((ids[own], crops.cut(pyramid, coarse[own])))
            self._count += len(own)
            if self._count >= WAITING:
                self._judge()

    def _look_for_specks(self, ids: np.ndarray, outlines: np.ndarray, pyramid: Pyramid) -> None:
        if self._frames % LATELY == 0:
            self._earlier.append(pyramid)
        self._frames += 1
        if len(ids) and self._model.heeds_specks:
            counts = specks.count(pyramid, self._earlier[0], outlines)
            self._specks.append(np.column_stack([ids, counts]))

    def _are_due(self, outlines: np.ndarray) -> np.ndarray:
        places = outlines.mean(axis=1)
        ages = np.zeros(len(places), int)
        steps = np.zeros(places.shape)
        if len(places) and len(self._places):
            expected = np.concatenate([self._places, self._places + self._steps])
            distance, nearest = KDTree(expected).query(places)
            before = nearest % len(self._places)
            miss = distance / geometry.radius(outlines)
            steps = (places - self._places[before]) * (miss < 1)[:, None]
            if (is_known := miss < ON_COURSE).mean() > BY_CHANCE:
                ages = (self._ages[before] + 1) * is_known
        self._places, self._steps, self._ages = places, steps, ages
        return ages % np.where(ages < EARLY, 3, SELDOM) == 0

    def _judge(self) -> None:
        if self._waiting:
            ids, cut = map(np.concatenate, zip(*self._waiting, strict=True))
            self._read.append(np.column_stack([ids, *self._model.judge(cut)]))
        self._waiting = []
        self._count = 0

    def readings(self) -> Iterator[tuple[np.ndarray, dict[str, np.ndarray]]]:
        """The ids of the outlines that were read in each way, and their columns."""
        self._judge()
        ids, odds, count = np.concatenate(self._read).T
        yield ids.astype(int), {"holding_odds": odds, "holding_count": count}
        if self._is_movie:
            ids, count = np.concatenate(self._specks).T
            yield ids.astype(int), {"holding_specks": count}
