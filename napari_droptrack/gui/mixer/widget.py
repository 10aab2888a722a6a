"""Mixer Forecast: open cases, train, look at forecasts and scores, and export."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qtpy.QtWidgets import QCheckBox, QLineEdit, QTabWidget, QWidget

from napari_droptrack import samples
from napari_droptrack.errors import InputError
from napari_droptrack.forecast.cases import FEWEST_CASES, Case, split_cases
from napari_droptrack.forecast.settings import PRESETS, ForecastSettings, preset
from napari_droptrack.gui import parts
from napari_droptrack.gui.canvas import Canvas
from napari_droptrack.gui.forms import Form
from napari_droptrack.gui.mixer import jobs
from napari_droptrack.gui.mixer.cases import CaseList
from napari_droptrack.gui.mixer.views import EvaluationView, ForecastView
from napari_droptrack.gui.parts import button, column, menu_button, row
from napari_droptrack.gui.runner import Runner, in_one_step
from napari_droptrack.io import case_sets
from napari_droptrack.io.files import PathLike, read_settings, write_settings
from napari_droptrack.plots import training

if TYPE_CHECKING:
    from napari_droptrack.forecast.evaluation import Evaluation
    from napari_droptrack.forecast.model import Forecaster


class MixerForecast(QWidget):
    def __init__(self, napari_viewer: Any) -> None:
        super().__init__()
        self.model: Forecaster | None = None
        self._demo: Path | None = None  # the samples' forecaster, until it is needed
        self._trained_with: Any = None  # the settings and roles, for a model that was trained here
        self.runner, self.form, self.cases = Runner(), Form(ForecastSettings), CaseList()

        opening: dict[str, Callable[[], Any]] = {
            "Case files…": lambda: parts.choose_files(self, partial(self.load, wait=False)),
            "Folder of cases…": lambda: parts.choose_folder(self, partial(self.load, wait=False)),
            "Operating conditions…": lambda: parts.choose_file(self, self.load_conditions),
            "Model…": lambda: parts.choose_file(self, self.load_model),
            "Settings…": lambda: parts.choose_file(self, self.load_settings, "*.json"),
            **{
                f"Sample: {name} mixer (synthetic)": partial(self.load_sample, name)
                for name in samples.MIXERS
            },
        }
        presets = {name.capitalize(): partial(self.use_preset, name) for name in PRESETS}
        choose = row(
            menu_button("Open", "Feature tables, or lists of drop volumes.", opening),
            "Model",
            self.form.field("model"),
            menu_button("Preset", "The paper's windows, bins and Table 2 for this model.", presets),
        )

        self._main = button(
            "", "Train if needed, then forecast the selected case.", self.run, main=True
        )
        act = row(self._main, button("Train anew", "Replace the current model.", self.train))
        self.runner.busy_changed.connect(act.setDisabled)

        self.paper_protocol = QCheckBox("the paper's protocol")
        self.paper_protocol.setToolTip(
            "Retrain with each case scaled by its whole run, which sees the future."
        )
        scoring = row(
            button("Evaluate", "Score the test cases, beside baselines.", self.evaluate),
            self.paper_protocol,
        )
        self.view, self.scores = (
            ForecastView(napari_viewer, self.runner),
            EvaluationView(napari_viewer, self.runner, scoring),
        )
        self.losses = Canvas(napari_viewer, self.runner, "The loss curve will show here.")
        self.minutes = parts.number_box(
            "Time budget in minutes. 0 walks the whole grid.", 0, 9999, 10
        )
        searching = row(
            button(
                "Search…",
                "Search Table 2's space. Choose its folder again to resume.",
                lambda: parts.choose_folder(self, self.search),
            ),
            self.minutes,
            "min",
            self.losses.save_button(),
        )
        self.columns = QLineEdit()
        self.columns.setPlaceholderText("time=2,volume=4")
        self.columns.setToolTip(
            "Which column holds time, volume, count or area. Set it before opening."
        )
        split = button(
            "Split at random", "60% train, 15% validation, 25% test, by case.", self.split_at_random
        )
        self.tabs = QTabWidget()
        self.tabs.addTab(self.view, "Forecast")
        self.tabs.addTab(self.scores, "Evaluation")
        self.tabs.addTab(column(self.losses, searching), "Training")
        self.tabs.addTab(
            parts.scrolling(row("Columns", self.columns), split, self.form.section()), "Settings"
        )

        saving = {
            "Model…": lambda: parts.choose_destination(
                self, self.save_model, "forecaster", "safetensors"
            ),
            "Settings…": lambda: parts.choose_destination(
                self, self.save_settings, "settings", "json"
            ),
        }
        keep = row(
            button(
                "Export…", "Write the forecast, or on its tab the evaluation.", self._choose_export
            ),
            menu_button("Save", "The model file holds its training cases' features.", saving),
        )
        column(choose, self.cases, act, self.runner, self.tabs, keep, parent=self)

        self.runner.losses_changed.connect(
            lambda history: self.losses.display(partial(training.losses, history=history))
        )
        self.cases.chosen.connect(self._forecast)
        for signal in (self.form.changed, self.cases.roles_changed):
            signal.connect(self._name_main_button)
        self._name_main_button()
        parts.Dock(self, lambda _: self.runner.cancel())

    @property
    def forecast(self) -> Any:
        return self.view.forecast

    def load(self, paths: case_sets.Paths, wait: bool = True) -> None:
        """Replace the cases. Folders named train, validation or test give their cases that role."""
        read = partial(case_sets.read_roles, paths, self.columns.text())
        self.runner.start(in_one_step("Reading", read), self._set_cases, wait)

    def add(self, case: Case) -> None:
        """Add a case, such as a movie, or replace the one with its name. Samples make way."""
        own = (
            []
            if self._demo
            else [entry for entry in self.cases.entries if entry[0].name != case.name]
        )
        self._set_cases([*own, (case, None)])

    def load_sample(self, name: str) -> None:
        self._set_cases(case_sets.read_roles(samples.MIXERS[name]))
        self.model, self._demo, self._trained_with = (
            None,
            samples.MIXERS[name] / samples.FORECASTER,
            None,
        )
        self.view.clear()
        self._name_main_button()
        self.runner.say("Synthetic sample cases, with a demo model. Press Forecast.")

    def _set_cases(self, entries: list[tuple[Case, str | None]]) -> None:
        if not entries:
            raise InputError("No cases were given.")
        if self._demo:
            self.model, self._demo = None, None
        self._trained_with = None  # a model that is here now serves to forecast the new cases
        self.cases.display(entries)
        self.view.clear()
        self.scores.display(None)
        self._name_main_button()
        self.runner.say(f"{len(entries)} cases.")

    def load_conditions(self, path: PathLike) -> None:
        with self.runner.guard():
            _ = self.cases.current
            cases = case_sets.with_conditions(self.cases.cases, path)
            self.cases.cases = cases
            self._name_main_button()
            self.runner.say(
                f"Conditions: {', '.join(cases[0].conditions)}. Training will use them."
            )

    def split_at_random(self) -> None:
        with self.runner.guard():
            split = split_cases(self.cases.cases, seed=self.form.settings.seed)
            for role, cases in split._asdict().items():
                for case in cases:
                    self.cases.set_role(case.name, role)

    def use_preset(self, mixer: str) -> None:
        with self.runner.guard():
            self.form.set(**vars(preset(mixer, self.form.settings.model)))

    def _recipe(self) -> Any:
        return self.form.settings, self.cases.split[:2]

    def _needs_training(self) -> bool:
        if self._trained_with is not None:
            return self._trained_with != self._recipe()
        return self.model is None and (
            self._demo is None or self.form.settings != ForecastSettings()
        )

    def _name_main_button(self) -> None:
        with self.runner.guard():
            self._main.setText("Train and forecast" if self._needs_training() else "Forecast")

    def run(self, wait: bool = False) -> None:
        """Train if there is no model, then forecast and plot the selected case."""
        with self.runner.guard():
            _ = self.cases.current
            if self._needs_training():
                self.train(wait)
            elif self.model is None and self._demo:
                self.runner.start(jobs.loading(self._demo), self._use, wait)
            else:
                self.tabs.setCurrentWidget(self.view)
                self._forecast()

    def train(self, wait: bool = False) -> None:
        with self.runner.guard():
            chosen = self.cases.current
            if not self.cases.split.test and len(self.cases.cases) > FEWEST_CASES:
                self.cases.set_role(chosen.name, "test")  # or its forecast would only be a memory
            recipe = self._recipe()
            self.tabs.setCurrentWidget(self.losses.parent())
            self.runner.start(
                jobs.training(self.cases.split, recipe[0]), partial(self._use, recipe=recipe), wait
            )

    def _use(self, model: "Forecaster", recipe: Any = None) -> None:
        self.model, self._trained_with = model, recipe
        self._demo = self._demo if model.record.get("samples_only") else None
        self.scores.display(None)
        self._name_main_button()
        self.tabs.setCurrentWidget(self.view)
        self.runner.say("The model is ready.")
        self._forecast()

    def _forecast(self) -> None:
        if self.model is not None and self.cases.cases:
            self.view.display(self.model, self.cases.current)

    def _require_model(self) -> "Forecaster":
        if self.model is None:
            raise InputError("There is no model yet: press the main button.")
        return self.model

    def evaluate(self, wait: bool = False) -> None:
        def done(evaluation: "Evaluation") -> None:
            self.scores.display(evaluation)
            record = evaluation.model.record
            cost = "Training took {training_seconds:.0f} s and {peak_memory_mb} MB.".format(
                **record
            )
            self.runner.say(f"{evaluation.verdict} {cost}")

        with self.runner.guard():
            options = self.view.level.value() / 100, self.paper_protocol.isChecked()
            self.runner.start(
                jobs.evaluating(self._require_model(), self.cases.split.test, *options), done, wait
            )

    def search(self, folder: PathLike, wait: bool = False) -> None:
        def done(best: ForecastSettings) -> None:
            self.form.set(**vars(best))
            self.runner.say("The best settings are filled in. Train to use them.")

        with self.runner.guard():
            work = jobs.searching(
                self.cases.split, self.form.settings, Path(folder), self.minutes.value()
            )
            self.runner.start(work, done, wait)

    def load_model(self, path: PathLike, wait: bool = False) -> None:
        self.runner.start(jobs.loading(path), self._use, wait)

    def save_model(self, path: PathLike) -> None:
        with self.runner.guard():
            model = self._require_model()
            from napari_droptrack.io.models import save_forecaster

            save_forecaster(model, path)
            self.runner.say(f"Saved {path}")

    def load_settings(self, path: PathLike) -> None:
        with self.runner.guard():
            self.form.set(**vars(read_settings(path, ForecastSettings())))

    def save_settings(self, path: PathLike) -> None:
        with self.runner.guard():
            write_settings(self.form.settings, path)
            self.runner.say(f"Saved {path}")

    def _choose_export(self) -> None:
        parts.choose_results_folder(self, self.export, ["forecast.csv", "summary.json"])

    def export(self, folder: PathLike, overwrite: bool = False, wait: bool = False) -> None:
        with self.runner.guard():
            self._require_model()
            from napari_droptrack.workflows import forecasting

            if self.tabs.currentWidget() is self.scores and self.scores.evaluation:
                write = partial(
                    forecasting.write_evaluation, self.scores.evaluation, folder, overwrite
                )
            elif self.forecast is not None:
                write = partial(forecasting.write_forecasts, [self.forecast], folder, overwrite)
            else:
                raise InputError("There is no forecast to export.")
            self.runner.start(
                in_one_step("Writing", write),
                lambda _: self.runner.say(f"Results are in {folder}"),
                wait,
            )
