"""Read cases again as their files grow."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import partial

from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QCheckBox

from napari_droptrack.gui.common.latest import Latest
from napari_droptrack.gui.common.runner import Runner
from napari_droptrack.gui.mixer.state import Entry, Grown

INTERVAL = 500  # ms


def grown(entries: Sequence[Entry]) -> Grown:
    """Those whose files have changed, read again."""
    return {e.case: e.file.read_again(e.case) for e in entries if e.file and e.file.has_changed}


class Follow(QCheckBox):
    """While it is ticked, `changed` hears whenever the file of a `watched` entry has grown."""

    def __init__(
        self,
        runner: Runner,
        watched: Callable[[], Sequence[Entry]],
        changed: Callable[[Grown], None],
    ) -> None:
        super().__init__("Follow")
        self.setToolTip("Forecast the selected case again whenever its file grows.")
        self._runner = runner
        self._watched = watched
        self._changed = changed
        self._reading = Latest(self._deliver, self)
        self._timer = QTimer(self)
        self._timer.timeout.connect(self._look)
        self.toggled.connect(lambda on: self._timer.start(INTERVAL) if on else self._timer.stop())

    def _look(self) -> None:
        if not (self._runner.busy or self._reading.busy):
            self._reading.submit(partial(grown, self._watched()))

    def _deliver(self, work: Future) -> None:
        with self._runner.guard():
            if cases := work.result():
                self._changed(cases)
