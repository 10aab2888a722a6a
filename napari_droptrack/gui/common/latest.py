"""Quick work off the GUI thread, of which only the latest request matters."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from qtpy.QtCore import QObject, Qt, Signal


class Latest(QObject):
    """`done` gets each finished future on the GUI thread, unless a later one was there first."""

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
        self._pending = [future for future in self._pending if not future.cancel()]
        self._pending.append(future := self._thread.submit(work))
        future.add_done_callback(self._announce)

    def forget(self) -> None:
        for future in self._pending:
            future.cancel()
        self._pending = []

    def wait(self) -> None:
        if self._pending:
            self._pending[-1].exception()
            self._deliver()

    def _announce(self, _: Future) -> None:
        with suppress(RuntimeError):  # the widget has been closed meanwhile
            self._finished.emit()

    def _deliver(self) -> None:
        if finished := [future for future in self._pending if future.done()]:
            self._pending = self._pending[self._pending.index(finished[-1]) + 1 :]
            self._done(finished[-1])
