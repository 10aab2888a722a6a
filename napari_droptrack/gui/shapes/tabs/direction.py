"""Below the figures of a train of equal droplets: its assumed direction, and a way to turn it."""

from qtpy.QtWidgets import QSizePolicy, QWidget

from napari_droptrack.gui.common.parts import Choice, button, column, message_label, row
from napari_droptrack.gui.shapes.workspace import PictureWorkspace
from napari_droptrack.results.pictures.movies.directions import ambiguous, turning

ALL = "All"


class DirectionQuestion(QWidget):
    def __init__(self, space: PictureWorkspace) -> None:
        super().__init__()
        self._space = space
        self.question = message_label()
        self.question.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Minimum)
        self.stream = Choice("Which stream to turn round. The canvas shows their numbers.")
        self.stream.setMinimumContentsLength(1)
        self.stream.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        tip = "Follow the droplets the other way. This changes their frequency, speed and count."
        self.turn_button = button("Turn round", tip, self.turn)
        column(row(self.question, self.stream, self.turn_button), parent=self)
        space.changed.connect(self._refresh)
        self.hide()

    def turn(self) -> None:
        result, chosen = self._space.require(), self.stream.currentText()
        numbers = ambiguous(result.directions) if chosen == ALL else [int(chosen)]
        self._space.form.set(**turning(numbers, result.directions, result.settings))

    def _refresh(self) -> None:
        result = self._space.state.result
        directions = result.directions if result else {}
        in_doubt = ambiguous(directions)
        self.setVisible(bool(in_doubt))
        self.stream.offer([ALL, *map(str, in_doubt)], ALL)
        self.stream.setVisible(len(directions) > 1)
        guesses = [way.words for way in in_doubt.values() if way.is_guess]
        ways = _each_once([way.words for way in in_doubt.values()])
        if guesses:
            text = f"All look alike: {_each_once(guesses)} is a guess."
        elif any(way.setting for way in in_doubt.values()):
            text = f"The flow runs from {ways}, as you set."
        else:
            text = f"They form in view, and run from {ways}."
        self.question.setText(text)


def _each_once(ways: list[str]) -> str:
    return " or ".join(dict.fromkeys(ways))
