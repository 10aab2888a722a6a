"""Below the figures of a train of equal droplets: its assumed direction, and a way to turn it."""

from qtpy.QtWidgets import QSizePolicy, QWidget

from napari_droptrack.gui.common.parts import button, column, message_label, row
from napari_droptrack.gui.shapes.workspace import PictureWorkspace
from napari_droptrack.results.pictures.movies.directions import turnable


class DirectionQuestion(QWidget):
    def __init__(self, space: PictureWorkspace) -> None:
        super().__init__()
        self._space = space
        self.question = message_label()
        self.question.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        tip = "Follow the droplets the other way. This changes their frequency, speed and count."
        self.turn_button = button("Turn round", tip, self.turn)
        column(row(self.question, self.turn_button), parent=self)
        space.changed.connect(self._refresh)
        self.hide()

    def turn(self) -> None:
        if direction := turnable(self._space.require().directions):
            self._space.form.set(flow_direction=direction.opposite)

    def _refresh(self) -> None:
        result = self._space.state.result
        direction = turnable(result.directions) if result else None
        self.setVisible(direction is not None)
        if result is None or direction is None:
            return
        if result.settings.flow_direction == direction.name:
            text = f"The flow runs from {direction.words}, as you set."
        else:
            text = f"The droplets are all alike, so {direction.words} is a guess."
        self.question.setText(text)
