"""The one owner of Droplet Shapes' state. Actions come in here, and each new state goes out."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from qtpy.QtCore import QObject, QTimer, Signal

from napari_droptrack.gui.common.forms import Form
from napari_droptrack.gui.common.runner import Runner, guarded, in_one_step
from napari_droptrack.gui.shapes import carrying, layers
from napari_droptrack.gui.shapes.placement import Clock, bring_into_view
from napari_droptrack.gui.shapes.state import Experiment, Preview, State
from napari_droptrack.plots.style import FigureStyle
from napari_droptrack.results import wording
from napari_droptrack.results.edits import Edits
from napari_droptrack.results.pictures.settings import SEGMENTING, AnalysisSettings
from napari_droptrack.support.errors import InputError

if TYPE_CHECKING:
    from napari_droptrack.results.pictures.result import PictureResult

_CALIBRATION = ("pixel_size", "fps", "fps_counts")
INSTANT = 20_000  # outlines; larger results are reworked off the GUI thread


def worked_out(result: "PictureResult") -> "PictureResult":
    """Derive all that the panels read."""
    _ = result.table, result.summary, result.population
    return result


def _to_show(state: State) -> list[Any]:
    return [state.result, id(state.preview), *(own.result for own in state.experiments.values())]


class Workspace(QObject):
    changed = Signal()  # any result, which is shown, or the preview
    selection_changed = Signal()
    highlight_changed = Signal()
    input_wanted = Signal(object)

    def __init__(self, viewer: Any, owner: QObject) -> None:
        super().__init__(owner)  # or Python's exit deletes it before the panels are hidden
        self.viewer = viewer
        self.runner = Runner()
        self.form = Form(AnalysisSettings)
        self.figure_style = Form(FigureStyle)
        self.state = State(AnalysisSettings())
        self._behind = False  # whether the settings changed while work was running
        self.form.changed.connect(self._take_settings)
        self.runner.busy_changed.connect(self._catch_up)

    def _update(self, **changes: Any) -> None:
        before = self.state
        self.state = state = replace(before, **changes)
        if "settings" in changes:
            self.form.show(state.settings)
        if _to_show(state) != _to_show(before):
            self.changed.emit()
        elif state.selected is not before.selected:
            self.selection_changed.emit()

    def require(self) -> "PictureResult":
        if self.state.result is None:
            raise InputError("There is no result yet: press Find droplets.")
        return self.state.result

    @property
    def selected_rows(self) -> np.ndarray:
        return np.flatnonzero(self.require().sightings.droplet.isin(self.state.selected))

    def clock(self, layer: Any) -> Clock:
        own = self.state.experiments.get(layer.unique_id)
        settings = own.result.settings if own else self.state.settings
        return Clock(self.viewer, layer, layers.axes_of(layer, settings.axis_choice))

    def adopt(self, result: "PictureResult", layer: Any) -> None:
        """It takes the place of that layer's last result, and brings its settings."""
        state = self.state
        if layer.unique_id not in state.typed or layer != state.chosen:
            self._update(typed={**state.typed, layer.unique_id: result.settings})
        if state.chosen is None:
            self._update(showing=layer.unique_id)
        self._keep(Experiment(layer, result, result.edits), preview=None, selected=np.empty(0, int))

    def restore(self, result: "PictureResult", layer: Any) -> None:
        self._update(settings=result.settings)
        self.adopt(result, layer)

    def mark_saved(self, result: "PictureResult") -> None:
        self._update(
            experiments={
                key: own._replace(saved=result.edits)
                if own.result.findings.store is result.findings.store
                else own
                for key, own in self.state.experiments.items()
            }
        )

    def show_preview(self, layer: Any, frame: int, result: "PictureResult") -> None:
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
        if not self.runner.busy:
            count = len(self.state.selected)
            self.runner.say(
                wording.droplet(first) if count == 1 else f"{count} outlines are selected."
            )

    def highlight(self, column: str | None) -> None:
        if column != self.state.highlight:
            self._update(highlight=column)
            self.highlight_changed.emit()

    @property
    def frame(self) -> int:
        """Of the result's pictures, in view."""
        return self.clock(self.state.layer).frame

    def with_pictures(self) -> "PictureResult":
        """The result, with its layer to read its pictures from."""
        result = self.require()
        if not layers.has_pictures(self.state.layer):
            raise InputError("The pictures of this result are not at hand.")
        frames = layers.frames_of(self.state.layer, result.settings.axis_choice)
        return replace(result, findings=replace(result.findings, pictures=frames))

    def _keep(self, experiment: Experiment, **changes: Any) -> None:
        state = self.state
        result = experiment.result
        key = experiment.layer.unique_id
        if key == state.showing:
            changes.setdefault(
                "selected", state.selected[np.isin(state.selected, result.sightings.droplet)]
            )
        self._update(experiments={**state.experiments, key: experiment}, **changes)
        span = result.source.span(result.settings)
        is_new_span = not state.result or span != state.result.source.span(state.result.settings)
        if key == state.showing and is_new_span and span.start and self.frame not in span:
            self.clock(experiment.layer).go_to(span.start)  # where there are outlines
        name = f"{experiment.layer.name}: " * (key != state.showing)
        self.runner.say(name + wording.headline(result.summary))

    def _rework(
        self, change: Callable[["PictureResult"], "PictureResult"], undone: Edits | None = None
    ) -> None:
        """`undone` is given for a correction."""
        result = self.require()
        shown = self.state.experiments[self.state.showing]
        shown = shown if undone is None else shown._replace(undone=undone)
        changes = {} if undone is None else {"preview": None}

        def done(new: "PictureResult") -> None:
            self._keep(shown._replace(result=new), **changes)

        if len(result.findings.table) < INSTANT:
            done(worked_out(change(result)))
        else:
            self.runner.start(in_one_step("Updating", lambda: worked_out(change(result))), done)

    def correct(
        self, change: Callable[["PictureResult"], "PictureResult"], undone: Edits = ()
    ) -> None:
        if self.runner.busy:  # its outcome would replace the correction
            raise InputError("Still working: wait, or cancel first.")
        self._rework(change, undone)

    @guarded
    def undo(self) -> None:
        if (shown := self.state.shown) and (edits := shown.result.edits):
            self.correct(lambda own: own.with_edits(edits[:-1]), (*shown.undone, edits[-1]))

    @guarded
    def redo(self) -> None:
        if (shown := self.state.shown) and (undone := shown.undone):
            self.correct(lambda own: own.with_edits((*own.edits, undone[-1])), undone[:-1])

    @guarded
    def turn_to(self, layer: Any) -> None:
        """Show an input's own settings and result."""
        state = self.state
        if layer is None or layer.unique_id == state.showing:
            self._update(chosen=layer)
            return
        self._update(
            chosen=layer,
            showing=layer.unique_id,
            settings=carrying.on_turning_to(layer, state),
            preview=None,
            selected=np.empty(0, int),
        )
        self.forget_removed()
        if not self.runner.busy:
            self.runner.say(wording.headline(own.summary) if (own := self.state.result) else "")

    @guarded
    def calibrate_all(self) -> None:
        """Give every other input the pixel size and the rate in the form."""
        state = self.state
        shared = {name: getattr(self.form.settings, name) for name in _CALIBRATION}

        def recalibrated() -> dict[Any, Experiment]:
            return {
                key: own._replace(result=worked_out(own.result.with_settings(**shared)))
                for key, own in state.experiments.items()
            }

        def done(experiments: dict[Any, Experiment]) -> None:
            typed = {key: own.changed(**shared) for key, own in self.state.typed.items()}
            self._update(typed=typed, experiments=experiments)
            self.runner.say(f"All {len(experiments)} results now have this calibration.")

        self.runner.start(in_one_step("Updating", recalibrated), done)

    def forget(self, layer: Any) -> None:
        kept = {key: own for key, own in self.state.experiments.items() if key != layer.unique_id}
        self._update(experiments=kept)

    def forget_removed(self) -> None:
        """A result goes with its layer, unless it is on show or has corrections to save."""
        state = self.state
        kept = {
            key: own
            for key, own in state.experiments.items()
            if own.layer in self.viewer.layers or own.unsaved or key == state.showing
        }
        self._update(experiments=kept)

    @guarded
    def _take_settings(self) -> None:
        settings = self.form.settings
        if settings != self.state.settings and self.state.chosen is not None:
            self._update(typed={**self.state.typed, self.state.showing: settings})
        self._update(settings=settings)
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
        if state.result is None:
            return
        if state.settings.differences(state.result.settings) - fixed:
            self._rework(lambda result: result.with_settings(**live))

    def _catch_up(self, busy: bool) -> None:
        if self._behind and not busy:
            QTimer.singleShot(0, self._apply_settings)  # once the finished work has been shown
