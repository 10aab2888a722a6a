"""Outline the droplets in a live camera's pictures, and analyse the last few hundred pictures.

A camera may offer pictures faster than they can be outlined, so only the newest one ever waits, and
the others are skipped.
"""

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
from napari_droptrack.results.pictures.findings import findings_steps
from napari_droptrack.results.pictures.measuring.field_stops import FieldStops
from napari_droptrack.results.pictures.measuring.tabulate import Collector, measure_on_picture
from napari_droptrack.results.pictures.result import PictureResult
from napari_droptrack.results.pictures.settings import AnalysisSettings
from napari_droptrack.results.pictures.source import Source
from napari_droptrack.segmentation.movies.streams import Stream
from napari_droptrack.segmentation.outcome import Segmentation
from napari_droptrack.support.errors import InputError
from napari_droptrack.support.progress import finish

MAX_RECENT_PICTURES = 400
MAX_RECENT_OUTLINES = 5000
MIN_RECENT_PICTURES = 3  # this many are kept, however many outlines they have
MIN_PAUSE_S = 0.5  # between one update of the result and the next
PAUSE_RATIO = 3  # a slow update is followed by a pause this many times as long


class OutlinedPicture(NamedTuple):
    number: int  # its place among all the pictures that were offered
    arrival_s: float
    shape: tuple[int, ...]
    outlines: np.ndarray
    columns: dict[str, np.ndarray]  # what was measured of each outline


class Monitor:
    """One thread outlines the newest picture, and another analyses the recent ones.

    They keep `latest` and `result` up to date, which may be read at any time. An error in either
    thread stops both, and is left in `failure`.
    """

    def __init__(self, name: str, calibration: Calibration, settings: AnalysisSettings) -> None:
        if settings.method != "network":
            raise InputError(f"Live needs the network method, not {settings.method}")
        self.settings = settings  # these may be replaced, and then apply to the next result
        self.offered = 0  # how many pictures were offered
        self.skipped = 0  # how many of those were never outlined
        self.latest: OutlinedPicture | None = None
        self.result: PictureResult | None = None
        self.failure: Exception | None = None
        self._source = Source(name, calibration=calibration)
        self._stream = Stream(ready_segmenter(settings.segmenter))
        self._load_shape_model = cache(load_shape_model)
        self._recent: deque[OutlinedPicture] = deque(maxlen=MAX_RECENT_PICTURES)
        self._waiting: tuple[int, float, np.ndarray] | None = None  # number, arrival_s, picture
        self._last_analysed: tuple[int, AnalysisSettings] | None = None  # last picture, settings
        self._latest_picture = np.empty((0, 0))
        self._condition = threading.Condition()
        self._closed = threading.Event()
        for work in (self._outline_next_picture, self._update_result):
            threading.Thread(target=self._run_until_closed, args=(work,), daemon=True).start()

    def offer(self, picture: np.ndarray) -> None:
        """Hand over a picture, in place of any that is still waiting. Do not write to it again."""
        with self._condition:
            if self._waiting is not None:
                self.skipped += 1
            self._waiting = self.offered, time.perf_counter(), picture
            self.offered += 1
            self._condition.notify()

    def close(self) -> None:
        with self._condition:
            self._closed.set()
            self._condition.notify()

    def _run_until_closed(self, work: Callable[[], None]) -> None:
        try:
            while not self._closed.is_set():
                work()
        except Exception as error:
            self.failure = error
            self.close()

    def _outline_next_picture(self) -> None:
        with self._condition:
            self._condition.wait_for(lambda: self._waiting is not None or self._closed.is_set())
            waiting, self._waiting = self._waiting, None
        if waiting is None:
            return
        number, arrival_s, picture = waiting
        found = self._stream.segment(picture)
        outlined = OutlinedPicture(
            number, arrival_s, picture.shape[:2], found.outlines, measure_on_picture(found, picture)
        )
        with self._condition:
            if self.latest is not None and self.latest.shape != outlined.shape:
                self._recent.clear()
            self._recent.append(outlined)
            outline_count = sum(len(recent.outlines) for recent in self._recent)
            while len(self._recent) > MIN_RECENT_PICTURES and outline_count > MAX_RECENT_OUTLINES:
                outline_count -= len(self._recent.popleft().outlines)
            self.latest = outlined
            self._latest_picture = picture

    def _update_result(self) -> None:
        start = time.perf_counter()
        with self._condition:
            recent = list(self._recent)
            picture = self._latest_picture
        settings = self.settings
        if recent and (recent[-1].number, settings) != self._last_analysed:
            self.result = self._analyse(recent, picture, settings)
            self._last_analysed = recent[-1].number, settings
        elapsed = time.perf_counter() - start
        self._closed.wait(max(MIN_PAUSE_S, PAUSE_RATIO * elapsed))

    def _analyse(
        self, recent: list[OutlinedPicture], last_picture: np.ndarray, settings: AnalysisSettings
    ) -> PictureResult:
        """Return the result for these pictures, as a movie in which the skipped frames are blank.

        Unless the user set a frame rate, it comes from the times at which the pictures arrived.
        """
        first, last = recent[0], recent[-1]
        collector = Collector(ContourStore())
        for outlined in recent:
            found = Segmentation(outlined.outlines, outlined.columns["confidence"])
            collector.add_measured(outlined.number - first.number, found, outlined.columns)
        frames = last.number - first.number + 1
        stops = FieldStops(frames, is_movie=True)
        stops.inspect(frames // 2, last_picture)  # the stop is the same in every frame
        stops.apply_to(collector)
        rate = (frames - 1) / (last.arrival_s - first.arrival_s) if frames > 1 else None
        calibration = replace(self._source.calibration, fps=self._source.calibration.fps or rate)
        source = replace(
            self._source, shape=last.shape, exposures=np.arange(frames), calibration=calibration
        )
        source.check(settings)
        model = self._load_shape_model(settings.shape_model)
        findings = finish(findings_steps(collector, source, settings, model))
        result = PictureResult(findings, settings, self._load_shape_model)
        _ = result.table, result.summary  # cache these now, so that the GUI's thread need not
        return result
