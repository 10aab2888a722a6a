"""The plots of Mixer Forecast: one case's forecast, and the evaluation of the test cases."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QCheckBox, QWidget
from superqt import QLabeledSlider
from superqt.utils import signals_blocked

from napari_droptrack import samples
from napari_droptrack.forecast.data.cases import Case
from napari_droptrack.forecast.results import Forecast
from napari_droptrack.gui.common.canvas import Canvas
from napari_droptrack.gui.common.parts import Choice, TextTable, column, number_box, row
from napari_droptrack.gui.common.runner import Runner
from napari_droptrack.plots import evaluations, forecasts
from napari_droptrack.plots.figures import Plot

if TYPE_CHECKING:
    from napari_droptrack.forecast.evaluation import Evaluation
    from napari_droptrack.forecast.model import Forecaster


_BY_FEATURE = {"Forecast": forecasts.rollout, "Perturbed ensemble": forecasts.ensemble}
_HISTOGRAM = "Size histogram"
_SCORES = "Scores"
_EVALUATIONS: dict[str, Callable[["Evaluation", str], Plot]] = {
    "Errors by feature": lambda done, _: partial(evaluations.errors, metrics=done.metrics),
    "Rollouts": lambda done, feature: partial(
        evaluations.rollouts, forecasts=done.forecasts, feature=feature
    ),
    "Parity": lambda done, _: partial(evaluations.parity, forecasts=done.forecasts),
    "Wasserstein distance": lambda done, _: partial(
        evaluations.wasserstein, forecasts=done.forecasts
    ),
    "Spread and residual": lambda done, feature: partial(
        evaluations.spread, forecasts=done.forecasts, feature=feature
    ),
}


def _slider(tip: str) -> QLabeledSlider:
    slider = QLabeledSlider(Qt.Orientation.Horizontal)
    slider.setToolTip(tip)
    return slider


class ForecastView(QWidget):
    def __init__(self, viewer: Any, runner: Runner) -> None:
        super().__init__()
        self._runner = runner
        self._subject: tuple[Forecaster, Case] | None = None
        self.forecast: Forecast | None = None
        self.canvas = Canvas(viewer, runner, "The selected case's forecast will show here.")
        self.view = Choice("What to plot.", [*_BY_FEATURE, _HISTOGRAM])
        self.feature = Choice("The feature to plot.")
        self.observed = _slider("How many steps of the case the forecast may see.")
        self.step = _slider("The step whose size distribution is shown.")
        self.until = number_box("The last step to forecast.", 1, 99_999, 1)
        self.level = number_box("The share of outcomes that the band should hold (%).", 1, 99, 95)
        self.whole = QCheckBox("all steps at once")
        self.whole.setToolTip(
            "A band that holds the whole trajectory. n cases allow n / (n + 1) at most."
        )
        self._step_row = row("At step", self.step)
        self._step_row.hide()
        column(
            row(self.view, self.feature, self.canvas.save_button()),
            self.canvas,
            self._step_row,
            row("Observed", self.observed),
            row("Until", self.until, "Band %", self.level, self.whole),
            parent=self,
        )
        for signal in (
            self.observed.valueChanged,
            self.until.valueChanged,
            self.level.valueChanged,
            self.whole.toggled,
        ):
            signal.connect(self._predict)
        for signal in (
            self.view.currentTextChanged,
            self.feature.currentTextChanged,
            self.step.valueChanged,
        ):
            signal.connect(self._plot)

    def clear(self) -> None:
        self._subject = self.forecast = None
        self.canvas.display(None)

    def display(self, model: "Forecaster", case: Case) -> None:
        """A finished case starts where training did; a running one, from all that it has."""
        end = int(model.library.lengths.min())
        before = self._subject
        same_model = before is not None and before[0] is model
        usual = (
            self.observed.value()
            if same_model and before and len(before[1]) >= end
            else model.settings.observed
        )
        self._subject = model, case
        with signals_blocked(self.observed), signals_blocked(self.until):
            self.until.setValue(self.until.value() if same_model else end - 1)
            self.observed.setRange(1, min(len(case), self.until.value()))
            self.observed.setValue(usual if len(case) >= end else len(case))
        self.feature.offer(model.features.names)
        self._predict()

    def _predict(self) -> None:
        if self._subject is None:
            return
        (model, case) = self._subject
        self.forecast = None
        with signals_blocked(self.observed):
            self.observed.setMaximum(min(len(case), self.until.value()))
        with self._runner.guard():
            samples.check_served(model.record, [case.name])
            options = self.until.value(), self.level.value() / 100, self.whole.isChecked()
            self.forecast = made = model.forecast(
                case, self.observed.value(), *options, spread=True
            )
            with signals_blocked(self.step):
                self.step.setRange(int(made.steps[0]), int(made.steps[-1]))
            demo = " This demo model knows only the synthetic samples." * bool(
                model.record.get("samples_only")
            )
            self._runner.say(f"{case.name}, after step {len(made.observed) - 1}.{demo}")
        self._plot()

    def _plot(self) -> None:
        view = self.view.currentText()
        self._step_row.setVisible(view == _HISTOGRAM)
        if self.forecast is None:
            self.canvas.display(None)
        elif view == _HISTOGRAM:
            self.canvas.display(
                partial(forecasts.size_histogram, forecast=self.forecast, step=self.step.value())
            )
        else:
            plot = _BY_FEATURE[view]
            self.canvas.display(
                partial(plot, forecast=self.forecast, feature=self.feature.currentText())
            )


class EvaluationView(QWidget):
    def __init__(self, viewer: Any, runner: Runner, controls: QWidget) -> None:
        super().__init__()
        self._evaluation: Evaluation | None = None
        self.canvas = Canvas(viewer, runner, "Score the model on the test cases.")
        self.scores = TextTable()
        self.view = Choice("What to show.", [_SCORES, *_EVALUATIONS])
        self.feature = Choice("The feature to plot.")
        column(
            controls,
            row(self.view, self.feature, self.canvas.save_button()),
            self.canvas,
            self.scores,
            parent=self,
        )
        for choice in (self.view, self.feature):
            choice.currentTextChanged.connect(self._plot)
        self._plot()

    def display(self, evaluation: "Evaluation | None") -> None:
        self._evaluation = evaluation
        if evaluation is not None:
            self.feature.offer(evaluation.model.features.names)
            metrics = evaluation.metrics
            shown = metrics[(metrics.method == "model") | (metrics.feature == "overall")]
            shown = shown.sort_values(
                "feature", key=lambda names: names != "overall", kind="stable"
            )
            columns = {
                "method": "Method",
                "feature": "Feature",
                "rmse": "RMSE",
                "r2": "R²",
                "coverage": "Covered",
            }
            self.scores.display(shown[list(columns)].rename(columns=columns))
        self._plot()

    def _plot(self) -> None:
        done = self._evaluation
        view = self.view.currentText()
        self.scores.setVisible(done is not None and view == _SCORES)
        self.canvas.setVisible(done is None or view != _SCORES)
        plot = _EVALUATIONS.get(view, _EVALUATIONS["Errors by feature"])  # the scores save as that
        self.canvas.display(None if done is None else plot(done, self.feature.currentText()))
