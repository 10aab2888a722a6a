"""Teach the segmenter from corrections, or from the user's own Labels or Shapes."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from napari.layers import Image, Labels, Shapes
from qtpy.QtWidgets import QWidget

from napari_droptrack.gui.common.dialogs import choose_destination, choose_file
from napari_droptrack.gui.common.parts import Choice, button, column, menu_button, row
from napari_droptrack.gui.common.runner import guarded
from napari_droptrack.gui.shapes import layers
from napari_droptrack.gui.shapes.sketch import sketch
from napari_droptrack.gui.shapes.workspace import Workspace
from napari_droptrack.support.errors import InputError

if TYPE_CHECKING:
    from napari_droptrack.segmentation.networks.architecture import Segmenter

CORRECTIONS = "My corrections"


class Teaching(QWidget):
    def __init__(self, space: Workspace) -> None:
        super().__init__()
        self._space = space
        self.runner = space.runner
        self.taught: Segmenter | None = None
        self._picture: Any = None  # the layer that was taught on
        self.source = Choice("What to learn from: corrections, or a layer drawn over the picture.")
        reviewing = {"This whole picture": self.review, "A region of it…": self.review_region}
        save = partial(choose_destination, self, self.save, "segmenter", "safetensors")
        self._save = button("Save and use…", "Save the taught segmenter, and choose it.", save)
        self._save.setEnabled(False)
        use = lambda path: space.form.set(segmenter=str(path))  # noqa: E731
        column(
            "<b>Segmenter</b>",
            row(
                self.source,
                menu_button(
                    "Mark as right", "Only what you have reviewed is background.", reviewing
                ),
                button(
                    "Teach", "It takes under a minute, and is kept only if it helps.", self.teach
                ),
            ),
            row(
                space.form.field("segmenter"),
                self._save,
                button(
                    "Load…",
                    "Use a saved segmenter.",
                    lambda: choose_file(self, use, "*.safetensors"),
                ),
            ),
            parent=self,
        )
        events = space.viewer.layers.events
        for event in (events.inserted, events.removed, events.renamed):
            event.connect(self._list)
        self._list()

    def _list(self) -> None:
        drawn = (own for own in self._space.viewer.layers if isinstance(own, Labels | Shapes))
        self.source.offer([CORRECTIONS, *(own.name for own in drawn if layers.is_input(own))])

    @guarded
    def review(self, region: np.ndarray | None = None) -> None:
        self._space.require()
        frame = self._space.frame
        self._space.correct(lambda result: result.reviewed(frame, region))
        self.runner.say(
            f"{'Frame' if region is None else 'A region of frame'} {frame} is marked as right."
        )

    @guarded
    def review_region(self) -> None:
        self._space.require()
        prompt = "Click the corners of the part that is right; double-click to end."
        sketch(self._space, self._space.state.layer, "add_polygon", prompt, self.review)

    @guarded
    def teach(self, wait: bool = False) -> None:
        if (name := self.source.currentText()) == CORRECTIONS:
            examples: list[Any] = [self._space.with_pictures()]
            self._picture = self._space.state.layer
        else:
            examples = self._pairs(self._space.viewer.layers[name])
            if not examples:
                raise InputError(f"Nothing is drawn on {name}.")
        from napari_droptrack.workflows.teaching import teaching_segmenter

        work = teaching_segmenter(examples, self._space.form.settings.segmenter)
        self.runner.start(work, self._done, wait)

    def _pairs(self, drawn: Any) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each frame that was drawn on, of the nearest picture below the layer."""
        every = list(self._space.viewer.layers)
        index = every.index(drawn)
        nearest_first = [*every[:index][::-1], *every[index:]]
        pictures = (own for own in nearest_first if isinstance(own, Image) and layers.is_input(own))
        if (image := next(pictures, None)) is None:
            raise InputError(f"Open the picture that {drawn.name} was drawn on.")
        self._picture = image
        choice = self._space.form.settings.axis_choice
        frames = layers.frames_of(image, choice)
        outlines = layers.outlines_in(drawn)
        if len(outlines) == 1:  # a flat layer lies on the frame in view
            outlines = [np.empty(0)] * max(self._space.clock(image).frame, 0) + outlines
        return [
            (frames.read(frame), layers.carried(own, drawn, image))
            for frame, own in enumerate(outlines[: len(frames)])
            if len(own)
        ]

    def _done(self, segmenter: "Segmenter") -> None:
        adopted = segmenter.report.adopted
        self.taught = segmenter if adopted else None
        self._save.setEnabled(adopted)
        self.runner.say(f"{segmenter.report}{' Save it to use it.' * adopted}")

    @guarded
    def save(self, path: Path) -> None:
        if self.taught is None:
            raise InputError("Teach the segmenter first.")
        from napari_droptrack.io.models.segmenter import save_segmenter

        save_segmenter(self.taught, path)
        if self._picture is not None:
            self._space.input_wanted.emit(self._picture)
        self._space.form.set(segmenter=str(path))
        self.runner.say(f"Saved {path}. Press Find droplets to use it.")
