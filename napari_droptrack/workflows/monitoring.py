"""Keep up with a camera, and with the figures of its last few hundred pictures."""

import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from napari_droptrack.io.models.segmenter import ready_segmenter
from napari_droptrack.io.models.shape import load_shape_model
from napari_droptrack.outlines.calibration import Calibration
from napari_droptrack.outlines.store import ContourStore
from napari_droptrack.results.pictures.findings import gathering
from napari_droptrack.results.pictures.result import PictureResult
from napari_droptrack.results.pictures.settings import AnalysisSettings
from napari_droptrack.results.pictures.source import Source
from napari_droptrack.results.pictures.tabulate import Collector, readings
from napari_droptrack.segmentation.movies.streams import Stream
from napari_droptrack.support.errors import InputError
from napari_droptrack.support.progress import finish

MOST_PICTURES = 400
MOST_OUTLINES = 5000
LEAST_PAUSE = 0.5  # s between summaries
RESTING = 3  # times as long as a summary took, before the next


class Seen(NamedTuple):
    number: int  # among all the pictures offered
    arrival: float  # s
    shape: tuple[int, ...]
    outlines: np.ndarray
    columns: dict[str, np.ndarray]


class Monitor:
    """One thread outlines the newest picture, and another sums up. Read their work at any time."""

    def __init__(self, name: str, calibration: Calibration, settings: AnalysisSettings) -> None:
        if settings.method != "network":
            raise InputError(f"Live needs the network method, not {settings.method}")
        self.settings = settings  # may be replaced; the next summary follows it
        self.offered = 0
        self.skipped = 0
        self.latest: Seen | None = None
        self.result: PictureResult | None = None  # of the recent pictures
        self.failure: Exception | None = None
        self._source = Source(name, calibration=calibration)
        self._stream = Stream(ready_segmenter(settings.segmenter))
        self._shape_model = cache(load_shape_model)
        self._recent: deque[Seen] = deque(maxlen=MOST_PICTURES)
        self._waiting: tuple[int, float, np.ndarray] | None = None
        self._summed_up: object = None
        self._news = threading.Condition()
        self._closed = threading.Event()
        for work in (self._outline, self._sum_up):
            threading.Thread(target=self._repeat, args=(work,), daemon=True).start()

    def offer(self, picture: np.ndarray) -> None:
        """It takes the place of any picture that is still waiting. Do not write to it again."""
        with self._news:
            self.skipped += self._waiting is not None
            self._waiting = self.offered, time.perf_counter(), picture
            self.offered += 1
            self._news.notify()

    def close(self) -> None:
        with self._news:
            self._closed.set()
            self._news.notify()

    def _repeat(self, work: Callable[[], None]) -> None:
        try:
            while not self._closed.is_set():
                work()
        except Exception as error:
            self.failure = error
            self.close()

    def _outline(self) -> None:
        with self._news:
            self._news.wait_for(lambda: self._waiting is not None or self._closed.is_set())
            waiting, self._waiting = self._waiting, None
        if waiting is None:
            return
        number, arrival, picture = waiting
        found = self._stream.see(picture)
        seen = Seen(number, arrival, picture.shape[:2], found.outlines, readings(found, picture))
        with self._news:
            if self.latest is not None and self.latest.shape != seen.shape:
                self._recent.clear()
            self._recent.append(seen)
            while (
                len(self._recent) > 3
                and sum(len(own.outlines) for own in self._recent) > MOST_OUTLINES
            ):
                self._recent.popleft()
            self.latest = seen

    def _sum_up(self) -> None:
        start = time.perf_counter()
        with self._news:
            recent = list(self._recent)
        basis = recent and (recent[-1].number, self.settings)
        if basis and basis != self._summed_up:
            self.result = self._result_of(recent, self.settings)
            self._summed_up = basis
        self._closed.wait(max(LEAST_PAUSE, RESTING * (time.perf_counter() - start)))

    def _result_of(self, recent: list[Seen], settings: AnalysisSettings) -> PictureResult:
        """A movie in which the skipped frames are blank. Unless set, its rate is by the clock."""
        first, last = recent[0], recent[-1]
        collector = Collector(ContourStore())
        for seen in recent:
            collector.put(seen.number - first.number, seen.outlines, seen.columns)
        frames = last.number - first.number + 1
        rate = (frames - 1) / (last.arrival - first.arrival) if frames > 1 else None
        calibration = replace(self._source.calibration, fps=self._source.calibration.fps or rate)
        source = replace(
            self._source, shape=last.shape, exposures=np.arange(frames), calibration=calibration
        )
        source.check(settings)
        model = self._shape_model(settings.shape_model)
        result = PictureResult(
            finish(gathering(collector, source, settings, model)), settings, self._shape_model
        )
        _ = result.table, result.summary  # worked out here, and not by whoever shows them
        return result
