"""The one owner of Droplet Shapes' state. Actions come in here, and each new state goes out."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from qtpy.QtCore import QObject, QTimer, Signal

from napari_droptrack.gui.common.forms import Form
from napari_droptrack.gui.common.runner import Runner, guarded, in_one_step
from napari_droptrack.gui.shapes import layers
from napari_droptrack.gui.shapes.placement import Clock, bring_into_view
from napari_droptrack.gui.shapes.state import Preview, State
from napari_droptrack.results import wording
from napari_droptrack.results.edits import Edits
from napari_droptrack.results.settings import PER_INPUT, SEGMENTING, AnalysisSettings
from napari_droptrack.support.errors import InputError

if TYPE_CHECKING:
    from napari_droptrack.results.result import Result

INSTANT = 20_000  # outlines; larger results are reworked off the GUI thread


def worked_out(result: "Result") -> "Result":
    """Derive all that the panels read."""
    _ = result.table, result.summary, result.population
    return result


class Workspace(QObject):
    changed = Signal()  # the result or the preview
    selection_changed = Signal()
    highlight_changed = Signal()

    def __init__(self, viewer: Any) -> None:
        super().__init__()
        self.viewer = viewer
        self.runner = Runner()
        self.form = Form(AnalysisSettings)
        self.state = State(AnalysisSettings())
        self._behind = False  # whether the settings changed while work was running
        self.form.changed.connect(self._take_settings)
        self.runner.busy_changed.connect(self._catch_up)

    def _update(self, **changes: Any) -> None:
        before = self.state
        self.state = state = replace(before, **changes)
        if "settings" in changes:
            self.form.show(state.settings)
        if state.result is not before.result or state.preview is not before.preview:
            self.changed.emit()
        elif state.selected is not before.selected:
            self.selection_changed.emit()

    def require(self) -> "Result":
        if self.state.result is None:
            raise InputError("There is no result yet: press Find droplets.")
        return self.state.result

    @property
    def selected_rows(self) -> np.ndarray:
        return np.flatnonzero(self.require().sightings.droplet.isin(self.state.selected))

    def clock(self, layer: Any) -> Clock:
        state = self.state
        settings = (
            state.result.settings if state.result and layer == state.layer else state.settings
        )
        return Clock(self.viewer, layer, layers.axes_of(layer, settings.axis_choice))

    def adopt(self, result: "Result", layer: Any) -> None:
        self._show(
            result,
            layer=layer,
            preview=None,
            saved=result.edits,
            undone=(),
            selected=np.empty(0, int),
        )

    def restore(self, result: "Result", layer: Any) -> None:
        """A saved result brings its own settings."""
        self._update(settings=result.settings)
        self.adopt(result, layer)

    def mark_saved(self, result: "Result") -> None:
        if self.require().findings.store is result.findings.store:
            self._update(saved=result.edits)

    def show_preview(self, layer: Any, frame: int, result: "Result") -> None:
        self._update(preview=Preview(layer, frame, result))
        self.runner.say(f"Preview of frame {frame}: {len(result.sightings)} outlines.")

    def select(self, droplets: Iterable[int], reveal: bool = False) -> None:
        """With `reveal`, the first is brought into view. One alone has its numbers shown."""
        self._update(selected=np.array(list(droplets), int))
        if len(self.state.selected) == 0 or len(self.selected_rows) == 0:
            return
        first = self.require().table.iloc[self.selected_rows[0]]
        if reveal and self.state.layer in self.viewer.layers:
            self.clock(self.state.layer).go_to(int(first.frame))
            bring_into_view(self.viewer, self.state.layer, np.array([first.y_px, first.x_px]))
        if len(self.state.selected) == 1 and not self.runner.busy:
            self.runner.say(wording.droplet(first))

    def highlight(self, column: str | None) -> None:
        if column != self.state.highlight:
            self._update(highlight=column)
            self.highlight_changed.emit()

    @property
    def frame(self) -> int:
        """Of the result's pictures, in view."""
        return self.clock(self.state.layer).frame

    def with_pictures(self) -> "Result":
        """The result, with its layer to read its pictures from."""
        result = self.require()
        if not layers.has_pixels(self.state.layer):
            raise InputError("These outlines were not found in a picture.")
        frames = layers.frames_of(self.state.layer, result.settings.axis_choice)
        return replace(result, findings=replace(result.findings, pictures=frames.read))

    def _show(self, result: "Result", **changes: Any) -> None:
        selected = self.state.selected
        still_there = selected[np.isin(selected, result.sightings.droplet)]
        self._update(**{"result": result, "selected": still_there} | changes)
        self.runner.say(wording.headline(result.summary))

    def _rework(self, change: Callable[["Result"], "Result"], **changes: Any) -> None:
        result = self.require()
        if len(result.findings.table) < INSTANT:
            self._show(worked_out(change(result)), **changes)
        else:
            work = in_one_step("Updating", lambda: worked_out(change(result)))
            self.runner.start(work, lambda new: self._show(new, **changes))

    def correct(self, change: Callable[["Result"], "Result"], undone: Edits = ()) -> None:
        if self.runner.busy:  # its outcome would replace the correction
            raise InputError("Still working: wait, or cancel first.")
        self._rework(change, preview=None, undone=undone)

    @guarded
    def undo(self) -> None:
        if self.state.result is not None and (edits := self.state.result.edits):
            self.correct(lambda own: own.with_edits(edits[:-1]), (*self.state.undone, edits[-1]))

    @guarded
    def redo(self) -> None:
        if undone := self.state.undone:
            self.correct(lambda own: own.with_edits((*own.edits, undone[-1])), undone[:-1])

    @guarded
    def turn_to(self, layer: Any) -> None:
        """The settings follow the chosen input: what belongs to one picture stays with it."""
        self._update(chosen=layer)
        if (result := self.state.result) is None:
            return
        if layer == self.state.layer:
            self._update(settings=result.settings)
            return
        settings = self.state.settings
        own = settings.tagged(PER_INPUT) | self._stated_by(layer)
        left = own - settings.differences(result.settings)
        self._update(settings=settings.changed(**{n: getattr(AnalysisSettings, n) for n in left}))

    def _stated_by(self, layer: Any) -> set[str]:
        """The calibration of an input's own, which a value typed for another would hide."""
        with suppress(InputError):
            if layers.has_pixels(layer):
                own = layers.frames_of(layer, self.state.settings.axis_choice).calibration
                stated = {"pixel_size": own.pixel_um, "fps": own.fps}
                return {name for name, value in stated.items() if value}
        return set()

    @guarded
    def _take_settings(self) -> None:
        self._update(settings=self.form.settings)
        self._apply_settings()

    @guarded
    def _apply_settings(self) -> None:
        """Everything but the segmentation follows the settings at once."""
        self._behind = self.runner.busy
        if self._behind:
            return
        state = self.state
        fixed = state.settings.tagged(SEGMENTING)
        live = {name: value for name, value in vars(state.settings).items() if name not in fixed}
        if self.runner.failed:
            self.runner.say("")
        if state.preview is not None:
            layer, frame, preview = state.preview
            self.show_preview(layer, frame, preview.with_settings(**live))
        if state.result is None or state.chosen not in (None, state.layer):
            return
        if state.settings.differences(state.result.settings) - fixed:
            self._rework(lambda result: result.with_settings(**live))

    def _catch_up(self, busy: bool) -> None:
        if self._behind and not busy:
            QTimer.singleShot(0, self._apply_settings)  # once the finished work has been shown
