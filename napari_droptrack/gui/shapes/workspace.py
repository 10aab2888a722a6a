"""What the panels of Droplet Shapes share: the result, the selection and unsaved corrections."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np
from qtpy.QtCore import QObject, QTimer, Signal

from napari_droptrack.errors import InputError
from napari_droptrack.gui.forms import Form
from napari_droptrack.gui.runner import Runner, in_one_step
from napari_droptrack.gui.shapes import layers
from napari_droptrack.gui.shapes.placement import Clock
from napari_droptrack.workflows.settings import SEGMENTING, AnalysisSettings
from napari_droptrack.workflows.wording import headline

if TYPE_CHECKING:
    from napari_droptrack.workflows.result import Result

_ONE_INPUT = ("method", "threshold", "region", "counting_line", "fps_counts")
INSTANT = 20_000  # outlines; larger results are reworked off the GUI thread


def worked_out(result: "Result") -> "Result":
    """Fill the caches that the panels read."""
    _ = result.table, result.summary, result.population
    return result


class Workspace(QObject):
    changed = Signal()
    selection_changed = Signal()

    def __init__(self, viewer: Any) -> None:
        super().__init__()
        self.viewer, self.runner, self.form = viewer, Runner(), Form(AnalysisSettings)
        self.result: Result | None = None
        self.layer: Any = None
        self.preview: tuple[int, Result] | None = None  # a frame, and its droplets alone
        self.preview_layer: Any = None
        self.selected = np.empty(0, int)  # droplet ids
        self._undo: list[Result] = []
        self.unsaved = False
        self._chosen: Any = None  # the input that the form is about
        self._pending = False  # whether the form changed while work was running
        self.form.changed.connect(self.apply_settings)
        self.runner.busy_changed.connect(self._catch_up)

    def require(self) -> "Result":
        if self.result is None:
            raise InputError("There is no result yet: press Find droplets.")
        return self.result

    def clock(self, layer: Any) -> Clock:
        settings = (
            self.result.settings if self.result and layer == self.layer else self.form.settings
        )
        return Clock(self.viewer, layer, layers.axes_of(layer, settings.axis_choice))

    def adopt(self, result: "Result", layer: Any) -> None:
        self.layer, self.preview, self._undo, self.unsaved = layer, None, [], False
        self.selected = np.empty(0, int)
        self._show(result)

    def show_preview(self, frame: int, result: "Result", layer: Any) -> None:
        self.preview, self.preview_layer = (frame, result), layer
        self.changed.emit()
        self.runner.say(f"Preview of frame {frame}: {len(result.kept)} outlines.")

    def _show(self, result: "Result") -> None:
        self.result = result
        self.selected = self.selected[np.isin(self.selected, result.kept.droplet)]
        self.changed.emit()
        self.runner.say(headline(result.summary))

    def _rework(
        self, change: Callable[["Result"], "Result"], done: Callable[["Result"], None]
    ) -> None:
        result = self.require()
        if len(result.found) < INSTANT:
            done(worked_out(change(result)))
        else:
            self.runner.start(in_one_step("Updating", lambda: worked_out(change(result))), done)

    def turn_to(self, layer: Any) -> None:
        """The form follows the chosen input: what belongs to one picture stays with it."""
        self._chosen = layer
        if self.result is None:
            return
        with self.runner.guard():
            own, form = self.result.settings, self.form.settings
            if layer == self.layer:
                self.form.show(own)
            else:
                names = [*_ONE_INPUT, *self._stated_by(layer)]
                left = [name for name in names if getattr(form, name) == getattr(own, name)]
                self.form.show(form.changed(**{n: getattr(AnalysisSettings, n) for n in left}))

    def _stated_by(self, layer: Any) -> list[str]:
        """The calibration of an input's own, which a value typed for another would hide."""
        with suppress(InputError):
            if layers.has_pixels(layer):
                own = layers.frames_of(layer, self.form.settings.axis_choice).calibration
                return [
                    name
                    for name, value in (("pixel_size", own.pixel_um), ("fps", own.fps))
                    if value
                ]
        return []

    def apply_settings(self) -> None:
        """Everything but the segmentation follows the form at once."""
        self._pending = self.runner.busy
        if self._pending:
            return
        with self.runner.guard():
            live = {k: v for k, v in vars(self.form.settings).items() if k not in SEGMENTING}
            if self.runner.failed:
                self.runner.say("")
            if self.preview is not None:
                frame, preview = self.preview
                self.show_preview(frame, preview.with_settings(**live), self.preview_layer)
            if self.result is None or self._chosen not in (None, self.layer):
                return
            if self.result.settings.changed(**live) != self.result.settings:
                self._rework(lambda result: result.with_settings(**live), self._show)

    def _catch_up(self, busy: bool) -> None:
        if self._pending and not busy:
            QTimer.singleShot(0, self.apply_settings)  # once the finished work has been shown

    def correct(self, change: Callable[["Result"], "Result"]) -> None:
        before = self.require()
        if self.runner.busy:  # its outcome would replace the correction
            raise InputError("Still working: wait, or cancel first.")

        def done(result: "Result") -> None:
            self._undo.append(before)
            self.unsaved, self.preview = True, None
            self._show(result)

        self._rework(change, done)

    def undo(self) -> None:
        if self._undo:
            self.unsaved = True
            self._show(self._undo.pop())
            self.apply_settings()

    def select(self, droplets: Iterable[int]) -> None:
        self.selected = np.array(list(droplets), int)
        self.selection_changed.emit()

    @property
    def selected_rows(self) -> np.ndarray:
        return np.flatnonzero(self.require().kept.droplet.isin(self.selected))
