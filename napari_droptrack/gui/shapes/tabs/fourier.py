"""The Fourier series: the number of harmonics, and the selected droplet's spectrum."""

from functools import partial

from qtpy.QtWidgets import QWidget
from superqt.utils import signals_blocked

from napari_droptrack.gui.common.parts import column, row, slider
from napari_droptrack.gui.shapes.workspace import PictureWorkspace
from napari_droptrack.plots import shapes


class Fourier(QWidget):
    def __init__(self, space: PictureWorkspace) -> None:
        super().__init__()
        self._space = space
        self.slider = slider("Harmonics in the Fourier overlay and the export. The paper uses 2.")
        self.slider.setRange(1, 40)
        self.slider.setValue(space.form.settings.harmonics)
        hint = "Click a droplet to see its spectrum."
        self.spectrum = space.new_plot(hint)
        self.error = space.new_plot(hint)
        saves = row("Spectrum", self.spectrum.save_button(), "Error", self.error.save_button())
        self.header = row("Harmonics", self.slider)
        column(self.spectrum, self.error, saves, parent=self)
        self.slider.valueChanged.connect(lambda value: space.form.set(harmonics=value))
        space.changed.connect(self._refresh)
        space.selection_changed.connect(self._refresh)

    def _refresh(self) -> None:
        result = self._space.state.result
        if result is not None:
            with signals_blocked(self.slider):
                self.slider.setValue(result.settings.harmonics)
        if result is None or len(self._space.selected_rows) == 0:
            self.spectrum.display(None)
            self.error.display(None)
            return
        (contour,) = result.outlines(self._space.selected_rows[:1])
        harmonics = result.settings.harmonics
        self.spectrum.display(partial(shapes.spectrum, contour=contour, harmonics=harmonics))
        self.error.display(partial(shapes.truncation, contour=contour, harmonics=harmonics))
