"""The Export dialog of pictures, which also offers a movie, labels and ROIs."""

import numpy as np
from qtpy.QtWidgets import QWidget

from napari_droptrack.gui.common.panels.exporting import Exporting
from napari_droptrack.gui.common.parts import button
from napari_droptrack.gui.common.runner import guarded
from napari_droptrack.gui.common.viewer.inputs import OVERLAY, has_pixels
from napari_droptrack.gui.common.viewer.placement import placement
from napari_droptrack.gui.shapes.reading import layers
from napari_droptrack.gui.shapes.workspace import PictureWorkspace

_EXTRAS = {
    "movie": "A movie with outlines, ids, a scale bar and the time",
    "labels": "Labels, as a TIFF",
    "rois": "ImageJ ROIs",
}


class PictureExporting(Exporting):
    def __init__(self, space: PictureWorkspace, parent: QWidget) -> None:
        labels = button("Add a Labels layer", "Here in napari, and in no file.", self.add_labels)
        super().__init__(space, parent, _EXTRAS, [labels])

    @guarded
    def ask(self) -> None:
        self.boxes["movie"].setEnabled(self._space.require().source.frames > 1)
        super().ask()

    @guarded
    def add_labels(self) -> None:
        """Add a Labels layer of the result as it is now. Later corrections do not change it."""
        self.close()
        result = self._space.require()
        image = self._space.state.input
        from napari_droptrack.results.pictures.labels import labels

        data = labels(result)
        if has_pixels(image):  # repeat the labels along the image's channels and planes
            label_axes = "TYX"[-data.ndim :]
            image_axes = layers.axes_of(image, result.settings.axis_choice)
            index = tuple(slice(None) if axis in label_axes else np.newaxis for axis in image_axes)
            data = np.broadcast_to(data[index], image.level_shapes[0][: image.ndim].tolist())
        layer = self._space.viewer.add_labels(
            data,
            name=f"{image.name} labels",
            metadata={OVERLAY: image.unique_id},
            **placement(image, np.s_[:]),
        )
        layer.editable = False
        numbered_by = "track" if result.census.tracking else "droplet"
        self.runner.say(f"Each label is its {numbered_by}'s id plus 1.")
