"""Train a shape model on the current droplets, then save or load one."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from qtpy.QtWidgets import QWidget

from napari_droptrack.gui.common.canvas import Canvas
from napari_droptrack.gui.common.dialogs import choose_destination, choose_file
from napari_droptrack.gui.common.parts import button, column, row
from napari_droptrack.gui.common.runner import guarded
from napari_droptrack.gui.shapes.workspace import PictureWorkspace
from napari_droptrack.plots import shapes, training
from napari_droptrack.support.errors import InputError
from napari_droptrack.support.progress import Progress

if TYPE_CHECKING:
    from napari_droptrack.shape.training import TrainedShapes


class Training(QWidget):
    def __init__(self, space: PictureWorkspace) -> None:
        super().__init__()
        self.runner = space.runner
        self._space = space
        self.trained: TrainedShapes | None = None
        self.losses = Canvas(space.viewer, space.runner, "The loss will show here.")
        self.errors = Canvas(space.viewer, space.runner, "Its held-out errors will show here.")
        save = partial(choose_destination, self, self.save, "shapes", "safetensors")
        load = partial(choose_file, self, self._use, "*.safetensors")
        self._save = button(
            "Keep this shape model…", "Save it, and use its codes.", save, main=True
        )
        self._outcome = column(self.losses, self.errors, row(self._save, self.errors.save_button()))
        self._outcome.hide()
        column(
            button("Learn these droplets' shapes", "A fifth is held out, to test it.", self.train),
            row(
                "In use", space.form.field("shape_model"), button("Load…", "Use a saved one.", load)
            ),
            self._outcome,
            parent=self,
        )
        self._work: object = None
        space.runner.losses_changed.connect(self._plot)

    def _use(self, path: Path) -> None:
        self._space.form.set(shape_model=str(path))

    def _plot(self, history: list[Progress]) -> None:
        if self.runner.work is self._work:  # and not the fine-tuning of another network
            self.losses.display(partial(training.losses, history=history))

    @guarded
    def train(self, wait: bool = False) -> None:
        result = self._space.require()
        from napari_droptrack.workflows.shapes import outline_training_steps

        self._work = work = outline_training_steps([result])
        self._outcome.show()
        self.runner.start(work, self._done, wait)

    def _done(self, trained: "TrainedShapes") -> None:
        self.trained = trained
        self.errors.display(
            partial(shapes.held_out_errors, errors=trained.errors, pca_errors=trained.pca_errors)
        )
        self.runner.say(f"{trained.verdict} Save the model to use it.")

    @guarded
    def save(self, path: Path) -> None:
        if self.trained is None:
            raise InputError("Train a model first.")
        from napari_droptrack.io.models.shape import save_shape_model

        save_shape_model(self.trained.model, path)
        # If this path is in use already, only a change of the setting makes it load again.
        self._space.form.set(shape_model="default")
        self._use(path)
