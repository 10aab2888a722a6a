"""Run work off the GUI thread, with a progress bar, a cancel button and a line for messages."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import wraps
from typing import Any, ParamSpec

from qtpy.QtCore import QEventLoop, Qt, Signal
from qtpy.QtWidgets import QProgressBar, QWidget
from superqt.utils import create_worker

from napari_droptrack.gui.common.labels import with_labels
from napari_droptrack.gui.common.parts import button, column, message_label, row
from napari_droptrack.support.errors import user_message
from napari_droptrack.support.progress import Progress, Running, T, Work

P = ParamSpec("P")
REPORT_INTERVAL_S = 0.25
BUSY_MESSAGE = "Still working: wait, or cancel first."


def explain(error: Exception) -> str:
    """Return the message for a failure, and log it if it is a bug."""
    if message := user_message(error):
        return message
    logging.getLogger("napari_droptrack").error("unexpected failure", exc_info=error)
    return f"unexpected {type(error).__name__}: {error}"


def in_one_step(stage: str, function: Callable[[], T]) -> Work[T]:
    """Make a plain function into work that a `Runner` can start."""
    yield Progress(stage, 0, 0)
    return function()


def guarded(method: Callable[P, None]) -> Callable[P, None]:
    """Decorate a method of anything with a `runner`, which then shows a failure as a message."""

    @wraps(method)
    def run(*arguments: P.args, **keywords: P.kwargs) -> None:
        owner: Any = arguments[0]
        with owner.runner.guard():
            method(*arguments, **keywords)

    return run


class Runner(QWidget):
    """Runs one piece of work at a time. Its line of text also shows the widget's messages."""

    busy_changed = Signal(bool)
    losses_changed = Signal(list)

    def __init__(self) -> None:
        super().__init__()
        self.busy = False
        self.failed = False
        self._cancelled = threading.Event()
        self._bar = QProgressBar()
        self._label = message_label()
        self._label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self._progress = row(
            self._bar, button("Cancel", "Stop, and keep what was there before.", self.cancel)
        )
        self._progress.hide()
        column(self._progress, self._label, parent=self)

    @property
    def message(self) -> str:
        return self._label.text()

    def say(self, text: str, failed: bool = False) -> None:
        self.failed = failed
        self._label.setStyleSheet("color: #e8705f" if failed else "")
        self._label.setText(with_labels(text))

    @contextmanager
    def guard(self) -> Iterator[None]:
        """Show a failure as a message."""
        try:
            yield
        except Exception as error:
            self.say(explain(error), failed=True)

    def cancel(self) -> None:
        self._cancelled.set()

    def start(self, work: Work[T], done: Callable[[T], Any], wait: bool = False) -> None:
        """Start the work, and give its result to `done` on the GUI thread if it succeeds.

        With `wait`, this returns only once the work has ended.
        """
        if self.busy:
            self.say(BUSY_MESSAGE, failed=True)
            return
        self._cancelled.clear()
        self._losses: list[Progress] = []
        self.work = work
        self._done = done
        self._waiting = QEventLoop()
        self._set_busy(True)
        self.say("Starting…")
        connections = {
            "yielded": self._report,
            "returned": self._finish,
            "errored": self._finish,
            "aborted": self._abort,
        }
        self._worker = create_worker(self._paced, work, _connect=connections)
        if wait:
            self._waiting.exec()

    def _paced(self, work: Work[T]) -> Work[T | None]:
        """Pass on the work's progress, no more often than the GUI can show it."""
        reported = 0.0
        running = Running(work)
        with closing(work):  # closes the work's files, which a worker's own quit() would not
            for progress in running:
                if self._cancelled.is_set():
                    return None
                if progress.loss is not None:
                    self._losses.append(progress)
                if time.monotonic() > reported + REPORT_INTERVAL_S or not progress.total:
                    reported = time.monotonic()
                    yield progress
        return running.result

    def _report(self, progress: Progress) -> None:
        self._bar.setRange(0, progress.total)
        self._bar.setValue(progress.done)
        self.say(f"{progress.stage}…")
        if progress.loss is not None:
            self.losses_changed.emit(list(self._losses))

    def _abort(self) -> None:
        self.cancel()
        self._finish(None)

    def _finish(self, outcome: Any) -> None:
        waiting = self._waiting
        self._set_busy(False)
        with self.guard():
            if isinstance(outcome, Exception):
                raise outcome
            if self._cancelled.is_set():
                self.say("Cancelled.")
            else:
                self.say("")
                if self._losses:
                    self.losses_changed.emit(list(self._losses))
                self._done(outcome)
        waiting.quit()

    def _set_busy(self, busy: bool) -> None:
        self.busy = busy
        self._progress.setVisible(busy)
        self._bar.setRange(0, 0)
        self.busy_changed.emit(busy)
