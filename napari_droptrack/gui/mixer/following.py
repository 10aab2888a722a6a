"""Read simulation runs (cases) again while their solvers are still writing the files."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import partial

from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QCheckBox

from napari_droptrack.gui.common.latest import Latest
from napari_droptrack.gui.common.runner import Runner
from napari_droptrack.gui.mixer.state import Entry, RereadCases

POLL_INTERVAL_MS = 500


def reread_changed(entries: Sequence[Entry]) -> RereadCases:
    """Read again the cases whose files have changed."""
    return {
        entry.case: entry.file.read_again(entry.case)
        for entry in entries
        if entry.file and entry.file.has_changed
    }


class FollowBox(QCheckBox):
    """A check box that, while ticked, polls some files and passes changed cases to `on_change`."""

    def __init__(
        self,
        runner: Runner,
        get_entries: Callable[[], Sequence[Entry]],
        on_change: Callable[[RereadCases], None],
    ) -> None:
        super().__init__("Follow")
        self.setToolTip(
            "Forecast the selected case again whenever its file or its solver's folder grows."
        )
        self._runner = runner
        self._get_entries = get_entries
        self._on_change = on_change
        self._reading = Latest(self._finish_reading, self)
        self._timer = QTimer(self, interval=POLL_INTERVAL_MS, timeout=self._poll)
        self.toggled.connect(lambda on: self._timer.start() if on else self._timer.stop())

    def _poll(self) -> None:
        if not (self._runner.busy or self._reading.busy):
            self._reading.submit(partial(reread_changed, self._get_entries()))

    def _finish_reading(self, work: Future) -> None:
        with self._runner.guard():
            if cases := work.result():
                self._on_change(cases)
