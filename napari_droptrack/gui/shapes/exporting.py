"""What to export beside the tables, and the result as a Labels layer."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from qtpy.QtWidgets import QCheckBox, QDialog, QWidget

from napari_droptrack.gui.common import dialogs
from napari_droptrack.gui.common.parts import button, column, row
from napari_droptrack.gui.common.runner import guarded
from napari_droptrack.gui.shapes import layers
from napari_droptrack.gui.shapes.placement import placement
from napari_droptrack.gui.shapes.workspace import Workspace
from napari_droptrack.io.writing import PathLike

_EXTRAS = {
    "figures": "Figures for a journal, as PDF, SVG and PNG",
    "report": "A report, as one web page",
    "movie": "A movie with outlines, ids, a scale bar and the time",
    "labels": "Labels, as a TIFF",
    "rois": "ImageJ ROIs",
}


class Exporting(QDialog):
    def __init__(self, space: Workspace, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Export")
        self._space = space
        self.runner = space.runner
        self.boxes = {name: QCheckBox(words) for name, words in _EXTRAS.items()}
        for name in ("figures", "report"):
            self.boxes[name].setChecked(True)
        column(
            "The tables, the summary and the project are always written. Also:",
            *self.boxes.values(),
            row("Figure width, in columns", space.figure_style.field("figure_width")),
            row(
                button("Add a Labels layer", "Here in napari, and in no file.", self.add_labels),
                button("Export to folder…", "Write all that is ticked.", self.choose, main=True),
            ),
            parent=self,
        )
        self.layout().setContentsMargins(12, 12, 12, 12)
        self.layout().setSpacing(8)

    @guarded
    def ask(self) -> None:
        self.boxes["movie"].setEnabled(self._space.require().source.frames > 1)
        self.open()

    @guarded
    def choose(self) -> None:
        from napari_droptrack.workflows.export import Extras

        self.close()
        also = [name for name, box in self.boxes.items() if box.isChecked() and box.isEnabled()]
        dialogs.choose_results_folder(
            self.parent(),
            lambda folder, overwrite: self.export(folder, overwrite, also=also),
            Extras.of(also).files(),
        )

    @guarded
    def export(
        self, folder: PathLike, overwrite: bool, wait: bool = False, also: Iterable[str] = ()
    ) -> None:
        space = self._space
        result = space.require()
        result.source.check(space.form.settings)  # a mistyped field must not pass unseen
        from napari_droptrack.workflows.export import Extras, exporting

        def done(_: None) -> None:
            space.mark_saved(result)  # the export holds a project
            self.runner.say(f"The results of {result.source.name} are in {folder}")

        shown = space.with_pictures() if layers.has_pictures(space.state.layer) else result
        work = exporting(shown, folder, overwrite, Extras.of(also, space.figure_style.settings))
        self.runner.start(work, done, wait)

    @guarded
    def add_labels(self) -> None:
        """It shows the result as it is now, and is not updated."""
        self.close()
        result = self._space.require()
        image = self._space.state.layer
        from napari_droptrack.results.pictures.labels import labels

        data = labels(result)
        where: dict[str, Any] = placement(image, np.s_[:])
        if layers.has_pixels(image):
            axes = layers.axes_of(image, result.settings.axis_choice)
            data = data[
                tuple(slice(None) if axis in "TYX"[-data.ndim :] else None for axis in axes)
            ]
            data = np.broadcast_to(data, image.level_shapes[0][: image.ndim].tolist())
        name = f"{image.name} labels"
        layer = self._space.viewer.add_labels(
            data, name=name, metadata={layers.OURS: image.unique_id}, **where
        )
        layer.editable = False
        ids = "track" if result.census.tracking else "droplet"
        self.runner.say(f"Each label is its {ids}'s id plus 1.")
