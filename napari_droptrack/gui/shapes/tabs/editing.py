"""The corrections on the Edit tab."""

from functools import partial
from typing import Any

import numpy as np
from qtpy.QtWidgets import QWidget

from napari_droptrack.gui.common.parts import button, column, menu_button, row
from napari_droptrack.gui.common.runner import guarded
from napari_droptrack.gui.shapes.drawing.sketch import abandon, sketch
from napari_droptrack.gui.shapes.reading.layers import frames_of
from napari_droptrack.gui.shapes.workspace import PictureWorkspace
from napari_droptrack.kinds.decision import KINDS
from napari_droptrack.plots.figures import KIND_COLOURS
from napari_droptrack.results import wording
from napari_droptrack.results.edits import Deletion
from napari_droptrack.support.errors import InputError

_REMOVE_ALIKE = "Remove those like this"


class Editing(QWidget):
    def __init__(self, space: PictureWorkspace) -> None:
        super().__init__()
        self._space = space
        self.runner = space.runner
        self._visited: list[int] = []  # the doubtful droplets that have been shown
        self._visited_in: Any = None  # the store of outlines to which those ids belong
        self._confirming = False  # whether the selection shows what "Remove those like this" found
        self.adding = button(
            "Add by click", "Click a missed droplet. Esc ends it.", self._prompt_for_clicks
        )
        self.adding.setCheckable(True)
        self._remove_alike = button(
            _REMOVE_ALIKE,
            "Shows what resembles the selected or last deleted outline.",
            self.remove_alike,
        )
        drawing = {
            "An ellipse": partial(self.add, "add_ellipse"),
            "Any shape": partial(self.add, "add_polygon_lasso"),
        }
        kinds = {kind.capitalize(): partial(self.set_kind, kind) for kind in KINDS}
        key = " ".join(f"<font color={KIND_COLOURS[kind]}>●</font> {kind}" for kind in KINDS)
        column(
            f"{key}; dim: not counted",
            row(
                self.adding,
                menu_button("Draw", "Outline a missed droplet yourself.", drawing),
                button("Undo", "Take back the last correction (Ctrl+Z).", space.undo),
                button("Redo", "Make it again (Ctrl+Shift+Z).", space.redo),
            ),
            row(
                button(
                    "Delete",
                    "Remove the selected droplets from every frame (Delete).",
                    space.delete_tracks,
                ),
                button("Delete outline", "Remove only the selected outlines.", space.delete),
                self._remove_alike,
            ),
            row(
                menu_button("Kind", "Say what the selected outlines are.", kinds),
                button("Cut track", "Start a new track at the selected droplet.", self.cut),
                button(
                    "Join tracks", "Shift-click a droplet of each of two tracks first.", self.join
                ),
            ),
            row(
                button("Next doubt", "Go to the next doubtful droplet or link.", self.next_doubt),
                button("Previous doubt", "Go back to the one before.", self.previous_doubt),
            ),
            parent=self,
        )
        space.changed.connect(self._stop_confirming)
        space.selection_changed.connect(self._count_selection)

    def _prompt_for_clicks(self) -> None:
        is_adding = self.adding.isChecked()
        self.runner.say("Click each missed droplet. Esc ends it." if is_adding else "")

    def put_down(self) -> None:
        """End any adding or drawing, and clear the selection."""
        self.adding.setChecked(False)
        abandon(self._space.viewer)
        self._space.deselect()

    @guarded
    def remove_alike(self) -> None:
        """Select the outlines that resemble a false one. A second call deletes them."""
        result = self._space.require()
        if self._confirming:
            self._space.delete_tracks()
            return
        selected = self._space.state.selected.tolist()
        deleted = [edit.droplets[0] for edit in result.edits if isinstance(edit, Deletion)]
        examples = selected[:1] or deleted[-1:]
        if not examples:
            raise InputError("Click or delete a false outline first.")
        alike = result.like(examples[0])
        if len(alike) == 0:
            raise InputError("Nothing else is like it, and unlike the main droplets.")
        self._confirming = True
        self._space.select([*selected[:1], *alike])
        self.runner.say("These would go. Shift-click any to spare it, or press Esc.")

    def _count_selection(self) -> None:
        if self._confirming and len(self._space.selected_rows):
            chosen = self._space.require_selection()
            count = chosen.get("track", chosen.droplet).nunique()
            self._remove_alike.setText(f"Remove these {count}")
        else:
            self._stop_confirming()

    def _stop_confirming(self) -> None:
        self._confirming = False
        self._remove_alike.setText(_REMOVE_ALIKE)

    @guarded
    def next_doubt(self) -> None:
        result = self._space.require()
        if result.findings.store is not self._visited_in:
            self._visited, self._visited_in = [], result.findings.store
        left = result.doubts[~result.doubts.droplet.isin(self._visited)]
        if left.empty:
            self.runner.say("No doubt is left." if self._visited else "Nothing is in doubt.")
            self._visited = []
            return
        droplet = int(left.droplet.iloc[0])
        self._visited.append(droplet)
        self._space.select([droplet], reveal=True)
        self.runner.say(f"{left.reason.iloc[0]} ({len(left) - 1} more). {self.runner.message}")

    def previous_doubt(self) -> None:
        del self._visited[-2:]
        self.next_doubt()

    @guarded
    def add_at(self, point: np.ndarray) -> None:
        """Add the missed droplet that lies around a (y, x) point."""
        frame = self._space.frame
        self._space.require().source.check_frame(frame)
        picture = self._space.with_pictures().findings.pictures.read(frame)
        from napari_droptrack.workflows.pointing import add_at

        self._space.correct(lambda result: add_at(result, point, frame, picture))
        if not self.runner.busy:  # say what was added, so that a wrong outline is noticed
            table = self._space.require().table
            self.runner.say(f"Added: {wording.droplet(table.loc[table.droplet.idxmax()])}")

    @guarded
    def set_kind(self, kind: str) -> None:
        chosen = self._space.require_selection()
        self._space.correct(lambda result: result.with_kind(chosen.droplet, kind))

    @guarded
    def cut(self) -> None:
        chosen = self._space.require_selection()
        if "track" not in chosen or len(chosen) > 1:
            raise InputError("Select one droplet of a tracked movie.")
        self._space.correct(
            lambda result: result.cut_track(chosen.track.item(), chosen.frame.item())
        )

    @guarded
    def join(self) -> None:
        chosen = self._space.require_selection()
        if "track" not in chosen or chosen.track.nunique() != 2:
            raise InputError("Shift-click a droplet of each of two tracks.")
        self._space.correct(lambda result: result.join_tracks(*chosen.track.unique()))

    @guarded
    def add(self, mode: str) -> None:
        """Let the user draw a missed droplet, with this mode of a Shapes layer."""
        space = self._space
        space.require()

        def done(outline: np.ndarray) -> None:
            frame = space.frame
            shown = space.require()
            shown.source.check_frame(frame)
            picture = frames_of(space.state.input, shown.settings.axis_choice).read(frame)
            space.correct(lambda result: result.adding(frame, outline, picture))

        sketch(space, space.state.input, mode, "Draw around the missed droplet.", done)
