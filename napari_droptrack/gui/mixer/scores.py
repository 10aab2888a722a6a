"""The Evaluation tab: the forecast models' scores side by side, and plots of the chosen model.

A `Comparison` holds one evaluation per model, by name, with the latest model last.
"""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from qtpy.QtWidgets import QWidget
from superqt.utils import signals_blocked

from napari_droptrack.forecast import wording
from napari_droptrack.gui.common import parts
from napari_droptrack.gui.common.canvas import Canvas
from napari_droptrack.gui.common.parts import Choice, column, row
from napari_droptrack.gui.common.runner import Runner
from napari_droptrack.gui.mixer.forecast import FeatureChoice
from napari_droptrack.plots import evaluations
from napari_droptrack.plots.figures import Plot

if TYPE_CHECKING:
    from napari_droptrack.forecast.comparison import Comparison

_ERRORS = "Errors"
_SCORES_BY_FEATURE = "Scores by feature"
_TRAINING_PARITY = "Parity in training and validation"
_HISTOGRAMS = "Size distributions"
_BINS = "Size bins"
_PLOTS_OF_ALL_FEATURES: dict[str, Callable] = {
    "Wasserstein distance": evaluations.wasserstein,
    "Parity": evaluations.parity,
}
_PLOTS_OF_ONE_FEATURE: dict[str, Callable] = {
    "Rollouts": evaluations.rollouts,
    "Spread against residual": evaluations.spread,
}
_COLUMN_TITLES = {
    "rmse": "RMSE",
    "relative_rmse": "Relative",
    "r2": "R²",
    "paper_r2": "Paper's R²",
    "coverage": "Covered",
    "interval_score": "Interval score",
}


class EvaluationView(QWidget):
    def __init__(self, viewer: Any, runner: Runner, controls: QWidget) -> None:
        super().__init__()
        self._comparison: Comparison | None = None
        self.canvas = Canvas(viewer, runner, "Score the models on the test cases.")
        self.scores = parts.TextTable()
        views = [
            _ERRORS,
            _SCORES_BY_FEATURE,
            *_PLOTS_OF_ONE_FEATURE,
            _HISTOGRAMS,
            _BINS,
            *_PLOTS_OF_ALL_FEATURES,
            _TRAINING_PARITY,
        ]
        self.view = Choice("What to show.", views)
        self.model = Choice("The model to show.")
        self.feature = FeatureChoice()
        self.step = parts.slider("The step whose size distributions are shown.")
        self.cases = parts.CheckList("Cases", "The test cases to plot.")
        self.bins = parts.CheckList("Bins", "The size bins to plot.")
        choices = row(
            *(self.view, self.model, self.feature, self.step),
            *(self.cases.button, self.bins.button, self.canvas.save_button()),
        )
        for check_list in (self.cases, self.bins):
            check_list.itemChanged.connect(self._plot)
        column(controls, self.scores, self.canvas, choices, parent=self)
        for choice in (self.view, self.model, self.feature):
            choice.currentTextChanged.connect(self._plot)
        self.step.valueChanged.connect(self._plot)
        self._plot()

    def display(self, comparison: "Comparison | None") -> None:
        self._comparison = comparison
        if comparison is not None:
            *_, latest = comparison.evaluations.values()
            steps = latest.forecasts[0].steps
            features = latest.model.features
            self.feature.offer_features(features)
            names = [forecast.case for forecast in latest.forecasts]
            self.cases.offer(dict(zip(names, names, strict=True)), names)
            labels = {
                name: f"{name}, {wording.feature_name(features, name)}" for name in features.shares
            }
            self.bins.offer(labels, evaluations.fullest_bins(latest.forecasts))
            self.model.offer(comparison.evaluations)
            with signals_blocked(self.model), signals_blocked(self.step):
                self.model.setCurrentIndex(self.model.count() - 1)
                self.step.setRange(int(steps[0]), int(steps[-1]))
                self.step.setValue(int(steps[-1]))
        self._plot()

    def _plot(self) -> None:
        comparison = self._comparison
        view = self.view.currentText()
        self.feature.setVisible(view in _PLOTS_OF_ONE_FEATURE)
        self.step.setVisible(view == _HISTOGRAMS)
        self.bins.button.setVisible(view == _BINS)
        self.cases.button.setVisible(view not in (_ERRORS, _SCORES_BY_FEATURE, _TRAINING_PARITY))
        self.model.setVisible(view != _ERRORS and self.model.count() > 1)
        self.scores.setVisible(comparison is not None and view in (_ERRORS, _SCORES_BY_FEATURE))
        if comparison is None:
            self.canvas.display(None)
            return
        self._fill_table(comparison, view)
        self.canvas.display(self._chosen_plot(comparison, view))

    def _fill_table(self, comparison: "Comparison", view: str) -> None:
        """Show a row per model or per feature. The column of names has an empty title."""
        table = comparison.overall.reset_index().rename(columns={"method": ""})
        if view == _SCORES_BY_FEATURE:
            evaluation = comparison.evaluations[self.model.currentText()]
            table = evaluation.metrics[evaluation.metrics.method == "model"]
            table[""] = table.feature.map(partial(wording.feature_name, evaluation.model.features))
        self.scores.display(table[["", *_COLUMN_TITLES]].rename(columns=_COLUMN_TITLES))
        self.scores.fit(max_rows=8)

    def _chosen_plot(self, comparison: "Comparison", view: str) -> Plot:
        evaluation = comparison.evaluations[self.model.currentText()]
        forecasts = evaluation.select(self.cases.ticked)
        if view in _PLOTS_OF_ONE_FEATURE:
            return partial(
                _PLOTS_OF_ONE_FEATURE[view], forecasts=forecasts, feature=self.feature.chosen
            )
        if view in _PLOTS_OF_ALL_FEATURES:
            return partial(_PLOTS_OF_ALL_FEATURES[view], forecasts=forecasts)
        if view == _BINS:
            return partial(evaluations.bins, forecasts=forecasts, shown=self.bins.ticked)
        if view == _HISTOGRAMS:
            return partial(evaluations.histograms, forecasts=forecasts, step=self.step.value())
        if view == _TRAINING_PARITY:
            return partial(evaluations.parity, forecasts=forecasts, fits=evaluation.fits)
        return partial(
            evaluations.errors, metrics=comparison.metrics, features=evaluation.model.features
        )
