"""The controls that say how well a run's end must be known, and what counts as its end."""

from qtpy.QtCore import Signal
from qtpy.QtWidgets import QCheckBox, QFormLayout, QScrollArea, QSpinBox, QWidget

from napari_droptrack.forecast import wording
from napari_droptrack.forecast.data.features import Features
from napari_droptrack.forecast.settings import DEFAULT_TOLERANCE
from napari_droptrack.forecast.stopping import Average
from napari_droptrack.gui.common.parts import Choice, column, number_box, popup_button, row

LAST_VALUE, SETTLED_MEAN, LAST_STEPS = "its last value", "its settled mean", "the mean of its last"
DEFAULT_AVERAGED_STEPS = 10


class StopRule(QWidget):
    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        tip = "The share of a final value within which it counts as known (%)."
        self.tolerance = number_box(tip, 1, 99, round(100 * DEFAULT_TOLERANCE))
        self.by_quantity: dict[str, tuple[QCheckBox, QSpinBox]] = {}
        self._quantities = QScrollArea(widgetResizable=True, minimumWidth=280)
        tip = "Give a quantity its own tolerance, or no say in the stop."
        by_quantity = popup_button("By quantity", tip, self._quantities)
        tip = "A tank that fluctuates for ever has a mean, though no last value can be known."
        self.end = Choice(tip, [LAST_VALUE, SETTLED_MEAN, LAST_STEPS])
        self.steps = number_box("How many steps are averaged.", 1, 99_999, DEFAULT_AVERAGED_STEPS)
        self.steps.setSuffix(" steps")
        self.steps.hide()
        self.tolerance.setSuffix(" %")
        controls = "Stop once within", self.tolerance, "of", self.end, self.steps, by_quantity
        column(row(*controls), parent=self)
        self.end.currentTextChanged.connect(lambda end: self.steps.setVisible(end == LAST_STEPS))
        for signal in (self.tolerance.valueChanged, self.steps.valueChanged):
            signal.connect(self.changed)
        self.end.currentTextChanged.connect(self.changed)

    def offer(self, features: Features) -> None:
        """List a model's quantities. What was chosen stays, if they are the same."""
        if list(self.by_quantity) == features.quantities:
            return
        self.by_quantity = {}
        form = QFormLayout(content := QWidget())
        for name in features.quantities:
            has_say = QCheckBox(wording.feature_name(features, name).replace("&", "&&"))
            has_say.setChecked(True)
            own = number_box("Its own tolerance (%), or 0 for that of the rest.", 0, 99, 0)
            own.setSuffix(" %")
            own.setSpecialValueText("as the rest")
            has_say.toggled.connect(own.setEnabled)
            has_say.toggled.connect(self.changed)
            own.valueChanged.connect(self.changed)
            form.addRow(has_say, own)
            self.by_quantity[name] = has_say, own
        self._quantities.setWidget(content)

    @property
    def tolerances(self) -> dict[str, float | None]:
        return {
            name: (own.value() or self.tolerance.value()) / 100 if has_say.isChecked() else None
            for name, (has_say, own) in self.by_quantity.items()
        }

    @property
    def average(self) -> Average:
        averages: dict[str, Average] = {SETTLED_MEAN: "settled", LAST_STEPS: self.steps.value()}
        return averages.get(self.end.currentText())
