"""Quick work off the GUI thread, of which only the latest request matters."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from qtpy.QtCore import QObject, Qt, Signal


class Latest(QObject):
    """Calls `done` on the GUI thread with the newest finished future, and drops older ones."""

    _finished = Signal()

    def __init__(self, done: Callable[[Future], None], parent: QObject) -> None:
        super().__init__(parent)
        self._done = done
        self._thread = ThreadPoolExecutor(1)
        self._pending: list[Future] = []
        self._finished.connect(self._deliver, Qt.ConnectionType.QueuedConnection)

    @property
    def busy(self) -> bool:
        return bool(self._pending)

    def submit(self, work: Callable[[], Any]) -> None:
        """Queue this work, in place of any that has not started."""
        self._pending = [future for future in self._pending if not future.cancel()]
        future = self._thread.submit(work)
        self._pending.append(future)
        future.add_done_callback(self._announce)

    def forget(self) -> None:
        for future in self._pending:
            future.cancel()
        self._pending = []

    def wait(self) -> None:
        if self._pending:
            self._pending[-1].exception()  # blocks until it has finished, and does not raise
            self._deliver()

    def _announce(self, _: Future) -> None:
        with suppress(RuntimeError):  # the widget has been closed meanwhile
            self._finished.emit()

    def _deliver(self) -> None:
        if finished := [future for future in self._pending if future.done()]:
            newest = finished[-1]
            self._pending = self._pending[self._pending.index(newest) + 1 :]
            self._done(newest)
