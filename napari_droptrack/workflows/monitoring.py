"""Outline the droplets in a live camera's pictures, and keep a record of their figures.

A camera may offer pictures faster than they can be outlined, so only the newest one ever waits, and
the others are skipped. The figures of the moment are those of the last few seconds.
"""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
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
from napari_droptrack.workflows.trends import NO_NEW_FRAME, Range, Row, Trend, alarms, figures_of

MAX_RECENT_PICTURES = 400
MAX_RECENT_OUTLINES = 5000
MAX_RECORDED_PICTURES = 20_000  # Memory is bounded, so the recording too has only the last ones.
MAX_RECORDED_OUTLINES = 30_000
MIN_RECENT_PICTURES = 3  # this many are kept, however many outlines they have
MIN_RECENT_S = 5  # The figures of the moment are of no longer than this,
MIN_RECENT_DROPLETS = 30  # unless it takes longer for so many droplets to pass.
MIN_PAUSE_S = 0.5  # between one update of the result and the next
PAUSE_RATIO = 3  # a slow update is followed by a pause this many times as long
MIN_STALL_S = 2  # A camera has stalled after so long without a new picture,
MIN_STALL_INTERVALS = 10  # and so many of its usual intervals.


class OutlinedPicture(NamedTuple):
    number: int  # its place among all the pictures that were offered
    arrival_s: float
    shape: tuple[int, ...]
    outlines: np.ndarray
    columns: dict[str, np.ndarray]  # what was measured of each outline


class LastPictures:
    """The newest outlined pictures of one shape, up to a number of pictures and of outlines."""

    def __init__(self, max_pictures: int, max_outlines: int) -> None:
        self.pictures: deque[OutlinedPicture] = deque()
        self._max_pictures, self._max_outlines = max_pictures, max_outlines
        self._outlines = 0

    def add(self, new: OutlinedPicture) -> None:
        pictures = self.pictures
        pictures.append(new)
        self._outlines += len(new.outlines)
        while (
            pictures[0].shape != new.shape
            or len(pictures) > self._max_pictures
            or (len(pictures) > MIN_RECENT_PICTURES and self._outlines > self._max_outlines)
        ):
            self._outlines -= len(pictures.popleft().outlines)


def _stall_s(pictures: Sequence[OutlinedPicture]) -> float:
    """Return the wait for a picture after which the camera counts as stalled."""
    intervals = np.diff([picture.arrival_s for picture in pictures])
    return (
        max(MIN_STALL_S, MIN_STALL_INTERVALS * np.median(intervals)) if len(intervals) else np.inf
    )


def _ticks_and_rate(pictures: Sequence[OutlinedPicture]) -> tuple[np.ndarray | None, float | None]:
    """Return each frame's time in frames if the camera stalled, and its rate while it ran."""
    numbers = np.array([picture.number for picture in pictures]) - pictures[0].number
    waits = np.diff([picture.arrival_s for picture in pictures])
    is_stall = waits > _stall_s(pictures)
    if len(pictures) < 2:
        return None, None
    rate = np.diff(numbers)[~is_stall].sum() / waits[~is_stall].sum()
    delays = np.zeros(numbers[-1] + 1)
    delays[numbers[1:][is_stall]] = (waits * rate - np.diff(numbers))[is_stall].clip(0)
    return np.arange(len(delays)) + delays.cumsum() if is_stall.any() else None, float(rate)


class Monitor:
    """One thread outlines the newest picture, and another analyses the recent ones.

    They keep `latest`, `result`, `alarm` and any `trend` up to date, which may be read at any time.
    An error in either thread stops both, and is left in `failure`.
    """

    def __init__(
        self,
        name: str,
        calibration: Calibration,
        settings: AnalysisSettings,
        log_folder: Path | None = None,
    ) -> None:
        if settings.method != "network":
            raise InputError(f"Live needs the network method, not {settings.method}")
        self.settings = settings  # these may be replaced, and then apply to the next result
        self.offered = 0  # how many pictures were offered
        self.skipped = 0  # how many of those were never outlined
        self.latest: OutlinedPicture | None = None
        self.result: PictureResult | None = None
        self.ranges: dict[str, Range] = {}  # by watched figure; these may be replaced too
        self.figures: Row = {}  # of `result`
        self.alarm = ""  # what is outside its range now
        self.failure: Exception | None = None
        self._source = Source(name, calibration=calibration)
        self._stream = Stream(ready_segmenter(settings.segmenter))
        self._load_shape_model = cache(load_shape_model)
        self.trend = Trend(name, log_folder) if log_folder else None
        self._start_s = time.perf_counter()
        self._span_s = math.inf  # of the figures of the moment
        self._recent = LastPictures(MAX_RECENT_PICTURES, MAX_RECENT_OUTLINES)
        self._recorded = LastPictures(MAX_RECORDED_PICTURES, MAX_RECORDED_OUTLINES)
        self._waiting: tuple[int, float, np.ndarray] | None = None  # number, arrival_s, picture
        self._last_analysed: tuple[int, AnalysisSettings] | None = None  # last picture, settings
        self._latest_picture = np.empty((0, 0))
        self._first_outlined = 0  # the number of that picture
        self._condition = threading.Condition()
        self._closed = threading.Event()
        self._threads = [
            threading.Thread(target=self._run_until_closed, args=(work,), daemon=True)
            for work in (self._outline_next_picture, self._update_result)
        ]
        for thread in self._threads:
            thread.start()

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

    def recording(self, name: str) -> PictureResult | None:
        """Close the monitor, and return the result of all the pictures that it still holds."""
        self.close()
        for thread in self._threads:
            thread.join()
        pictures = list(self._recorded.pictures)
        if not pictures:
            return None
        notes = ["it was recorded live, without its pictures"]
        if pictures[0].number > self._first_outlined:
            frames = pictures[-1].number - pictures[0].number + 1
            notes.append(f"these are the last {frames:,} of its {self.offered:,} frames")
        if self.trend:
            notes.append(f"its figures against time are in {self.trend.path.name}")
        source = replace(self._source, name=name, notes=tuple(notes))
        return self._analyse(pictures, source, self._latest_picture, self.settings)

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
            if self.latest is None:
                self._first_outlined = number
            self._recent.add(outlined)
            self._recorded.add(outlined)
            self.latest = outlined
            self._latest_picture = picture

    def _update_result(self) -> None:
        start = time.perf_counter()
        with self._condition:
            recent = list(self._recent.pictures)
            picture = self._latest_picture
        settings = self.settings
        is_new = bool(recent) and (recent[-1].number, settings) != self._last_analysed
        if is_new:
            last_s = recent[-1].arrival_s
            window = [one for one in recent if one.arrival_s >= last_s - self._span_s]
            window = max(window, recent[-MIN_RECENT_PICTURES:], key=len)
            result = self._analyse(window, self._source, picture, settings)
            self.figures, self.result = figures_of(result), result
            s_per_droplet = (last_s - window[0].arrival_s) / max(self.figures["count"], 1)
            self._span_s = max(MIN_RECENT_S, MIN_RECENT_DROPLETS * s_per_droplet)
            self._last_analysed = recent[-1].number, settings
        if recent:
            self._check_and_log(recent, start, is_new)
        elapsed = time.perf_counter() - start
        self._closed.wait(max(MIN_PAUSE_S, PAUSE_RATIO * elapsed))

    def _check_and_log(self, recent: list[OutlinedPicture], now_s: float, is_new: bool) -> None:
        figures, ranges = self.figures, self.ranges
        if now_s - recent[-1].arrival_s > _stall_s(recent) and not is_new:
            # An empty channel may give the same picture for ever, so the last figures do not hold.
            figures = dict.fromkeys(figures, np.nan)
            alarm = NO_NEW_FRAME if ranges else ""
        else:
            alarm = "; ".join(alarms(figures, ranges))
        if self.trend and (is_new or alarm != self.alarm):
            frames = {"frames": self.offered, "skipped": self.skipped}
            self.trend.add(now_s - self._start_s, frames | figures, alarm)
        self.alarm = alarm

    def _analyse(
        self,
        recent: list[OutlinedPicture],
        source: Source,
        last_picture: np.ndarray,
        settings: AnalysisSettings,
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
        ticks, rate = _ticks_and_rate(recent)
        source = replace(
            source,
            shape=last.shape,
            exposures=np.arange(frames),
            ticks=ticks,
            calibration=replace(source.calibration, fps=source.calibration.fps or rate),
        )
        source.check(settings)
        model = self._load_shape_model(settings.shape_model)
        findings = finish(findings_steps(collector, source, settings, model))
        result = PictureResult(findings, settings, self._load_shape_model)
        _ = result.table, result.summary  # cache these now, so that the GUI's thread need not
        return result
