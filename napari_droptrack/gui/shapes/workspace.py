"""What the panels of Droplet Shapes share: the result, the selection and unsaved corrections."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from qtpy.QtCore import QObject, Signal

from napari_droptrack.errors import InputError
from napari_droptrack.gui.forms import Form
from napari_droptrack.gui.runner import Runner, in_one_step
from napari_droptrack.gui.shapes import layers
from napari_droptrack.workflows.settings import SEGMENTING, AnalysisSettings

if TYPE_CHECKING:
    from napari_droptrack.workflows.result import Result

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
        self.form.changed.connect(self.apply_settings)

    def require(self) -> "Result":
        if self.result is None:
            raise InputError("There is no result yet: press Find droplets.")
        return self.result

    def clock(self, layer: Any) -> layers.Clock:
        settings = (
            self.result.settings if self.result and layer == self.layer else self.form.settings
        )
        return layers.Clock(self.viewer, layer, layers.axes_of(layer, settings.axis_choice))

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
        summary = result.summary
        count = f"{summary['count']} droplets" + f" in {summary['frames']} frames" * (
            summary["frames"] > 1
        )
        left_out = {
            "cut by the edge": summary["cut_by_edge"],
            "inside others": summary["inside_others"],
        }
        others = " and ".join(f"{number} {why}" for why, number in left_out.items() if number)
        notes = [note[0].upper() + note[1:] + "." for note in summary["notes"]]
        self.runner.say(" ".join([count + f", besides {others}" * bool(others) + ".", *notes]))

    def _rework(
        self, change: Callable[["Result"], "Result"], done: Callable[["Result"], None]
    ) -> None:
        result = self.require()
        if len(result.found) < INSTANT:
            done(worked_out(change(result)))
        else:
            self.runner.start(in_one_step("Updating", lambda: worked_out(change(result))), done)

    def apply_settings(self) -> None:
        """Everything but the segmentation follows the form at once."""
        with self.runner.guard():
            live = {
                name: value
                for name, value in vars(self.form.settings).items()
                if name not in SEGMENTING
            }
            if self.runner.failed:
                self.runner.say("")
            if self.preview is not None:
                frame, preview = self.preview
                self.show_preview(frame, preview.with_settings(**live), self.preview_layer)
            if (
                self.result is not None
                and self.result.settings.changed(**live) != self.result.settings
            ):
                self._rework(lambda result: result.with_settings(**live), self._show)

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
