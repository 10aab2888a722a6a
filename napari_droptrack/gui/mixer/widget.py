"""Mixer Forecast: open cases, train, look at forecasts and scores, and export."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qtpy.QtWidgets import QCheckBox, QLineEdit, QWidget

from napari_droptrack import samples
from napari_droptrack.errors import InputError
from napari_droptrack.forecast.cases import FEWEST_CASES, Case, Split, split_cases
from napari_droptrack.forecast.results import Forecast
from napari_droptrack.forecast.settings import PRESETS, ForecastSettings, preset
from napari_droptrack.gui import dialogs, parts
from napari_droptrack.gui.canvas import Canvas
from napari_droptrack.gui.forms import Form
from napari_droptrack.gui.mixer import jobs
from napari_droptrack.gui.mixer.cases import CaseList
from napari_droptrack.gui.mixer.held_model import HeldModel
from napari_droptrack.gui.mixer.views import EvaluationView, ForecastView
from napari_droptrack.gui.parts import button, column, menu_button, row
from napari_droptrack.gui.runner import Runner, guarded, in_one_step
from napari_droptrack.io import case_sets
from napari_droptrack.io.writing import PathLike
from napari_droptrack.plots import training
from napari_droptrack.workflows import reports

if TYPE_CHECKING:
    from napari_droptrack.forecast.evaluation import Evaluation
    from napari_droptrack.forecast.model import Forecaster


class MixerForecast(QWidget):
    def __init__(self, napari_viewer: Any) -> None:
        super().__init__()
        self._viewer, self._held = napari_viewer, HeldModel()
        self.runner, self.form, self.cases = Runner(), Form(ForecastSettings), CaseList()
        steps = self._choosing(), self.cases, self._forecasting(), self.runner
        column(*steps, self._looking(), self._keeping(), parent=self)
        self.cases.chosen.connect(self._forecast)
        self.cases.roles_changed.connect(self._name_main_button)
        self.form.changed.connect(self._name_main_button)
        parts.Dock(self, lambda _: self.runner.cancel())

    def _choosing(self) -> QWidget:
        load = partial(self.load, wait=False)
        opening: dict[str, Callable[[], Any]] = {
            "Case files…": partial(dialogs.choose_files, self, load),
            "Folder of cases…": partial(dialogs.choose_folder, self, load),
            "Operating conditions…": partial(dialogs.choose_file, self, self.load_conditions),
            "Model…": partial(dialogs.choose_file, self, self.load_model),
            "Settings…": partial(dialogs.choose_file, self, self.load_settings, "*.json"),
        }
        for name in samples.MIXERS:
            opening[f"Sample: {name} mixer (synthetic)"] = partial(self.load_sample, name)
        presets = {name.capitalize(): partial(self.use_preset, name) for name in PRESETS}
        return row(
            menu_button("Open", "Feature tables, or lists of drop volumes.", opening),
            "Model",
            self.form.field("model"),
            menu_button("Preset", "The paper's windows, bins and Table 2 for this model.", presets),
        )

    def _forecasting(self) -> QWidget:
        tip = "Train if needed, then forecast the selected case."
        self._main = button("Train and forecast", tip, self.run, main=True)
        buttons = row(self._main, button("Train anew", "Replace the current model.", self.train))
        self.runner.busy_changed.connect(buttons.setDisabled)
        return buttons

    def _looking(self) -> QWidget:
        self.view = ForecastView(self._viewer, self.runner)
        self.paper_protocol = QCheckBox("the paper's protocol")
        self.paper_protocol.setToolTip("Retrain with each case scaled by its own whole run.")
        evaluate = button("Evaluate", "Score the test cases, beside baselines.", self.evaluate)
        self.scores = EvaluationView(self._viewer, self.runner, row(evaluate, self.paper_protocol))
        pages = {"Forecast": self.view, "Evaluation": self.scores}
        self.tabs = parts.tabs(pages | {"Training": self._losses(), "Settings": self._settings()})
        return self.tabs

    def _losses(self) -> QWidget:
        self.losses = Canvas(self._viewer, self.runner, "The loss curve will show here.")
        self.runner.losses_changed.connect(
            lambda history: self.losses.display(partial(training.losses, history=history))
        )
        self.minutes = parts.number_box("Time budget. 0 walks the whole grid.", 0, 9999, 10)
        tip = "Search Table 2's space. Choose its folder again to resume."
        search = button("Search…", tip, partial(dialogs.choose_folder, self, self.search))
        return column(self.losses, row(search, self.minutes, "min", self.losses.save_button()))

    def _settings(self) -> QWidget:
        self.columns = QLineEdit()
        self.columns.setPlaceholderText("time=2,volume=4")
        self.columns.setToolTip("Which holds time, volume, count or area. Set it before opening.")
        split = button("Split at random", "60% train, 15% validation, 25% test.", self.split)
        return parts.scrolling(row("Columns", self.columns), split, self.form.section())

    def _keeping(self) -> QWidget:
        choose = partial(dialogs.choose_destination, self)
        saving = {
            "Model…": partial(choose, self.save_model, "forecaster", "safetensors"),
            "Settings…": partial(choose, self.save_settings, "settings", "json"),
        }
        export = partial(dialogs.choose_results_folder, self, self.export, reports.FILES)
        return row(
            button("Export…", "Write the forecast, or on its tab the evaluation.", export),
            menu_button("Save", "The model file holds its training cases' features.", saving),
        )

    @property
    def model(self) -> "Forecaster | None":
        return self._held.model

    @property
    def forecast(self) -> Forecast | None:
        return self.view.forecast

    def load(self, paths: case_sets.Paths, wait: bool = True) -> None:
        """Replace the cases. Folders named train, validation or test give their cases that role."""
        read = partial(case_sets.read_roles, paths, self.columns.text())
        self.runner.start(in_one_step("Reading", read), self._set_cases, wait)

    def add(self, case: Case, origin: Hashable) -> None:
        """Add a case, such as a movie. The samples make way."""
        if self._held.demo:
            self.cases.display([])
        self._set_cases(self.cases.with_added(case, origin))
        self.cases.select(self.cases.cases[-1].name)

    @guarded
    def load_sample(self, name: str) -> None:
        self._set_cases(case_sets.read_roles(samples.MIXERS[name]))
        demo = samples.MIXERS[name] / samples.FORECASTER
        self._hold(HeldModel(settings=ForecastSettings(), demo=demo))
        self.runner.say("Synthetic sample cases, with a demo model. Press Forecast.")

    def _set_cases(self, entries: list[tuple[Case, str | None]]) -> None:
        if not entries:
            raise InputError("No cases were given.")
        self.cases.display(entries)
        self._hold(HeldModel() if self._held.demo else replace(self._held, trained_on=None))
        self.runner.say(f"Cases: {len(entries)}.")

    def _hold(self, held: HeldModel) -> None:
        self._held = held
        self.view.clear()
        self.scores.display(None)
        self._name_main_button()

    @guarded
    def load_conditions(self, path: PathLike) -> None:
        _ = self.cases.current  # there must be cases first
        self.cases.cases = case_sets.with_conditions(self.cases.cases, path)
        self._name_main_button()
        self.runner.say(f"Conditions: {', '.join(self.cases.current.conditions)}.")

    @guarded
    def split(self) -> None:
        drawn = split_cases(self.cases.cases, seed=self.form.settings.seed)
        for role, cases in drawn._asdict().items():
            for case in cases:
                self.cases.set_role(case.name, role)

    @guarded
    def use_preset(self, mixer: str) -> None:
        self.form.set(**vars(preset(mixer, self.form.settings.model)))

    @property
    def _needs_training(self) -> bool:
        return self._held.needs_training(self.form.settings, self.cases.split)

    @guarded
    def _name_main_button(self) -> None:
        self._main.setText("Train and forecast" if self._needs_training else "Forecast")

    @guarded
    def run(self, wait: bool = False) -> None:
        """Train if there is no model, then forecast and plot the selected case."""
        if self._needs_training or not self.cases.cases:
            self.train(wait)
        elif self.model is None and self._held.demo:
            self.load_model(self._held.demo, wait)
        else:
            self.tabs.setCurrentWidget(self.view)
            self._forecast()

    @guarded
    def train(self, wait: bool = False) -> None:
        chosen = self.cases.current
        if not self.cases.split.test and len(self.cases.cases) > FEWEST_CASES:
            self.cases.set_role(chosen.name, "test")  # or its forecast would only be a memory
        settings, split = self.form.settings, self.cases.split
        self.tabs.setCurrentWidget(self.losses.parent())
        self.runner.start(jobs.training(split, settings), partial(self._use, settings, split), wait)

    @guarded
    def load_model(self, path: PathLike, wait: bool = False) -> None:
        self.runner.start(jobs.loading(path), partial(self._use, self.form.settings, None), wait)

    def _use(self, settings: ForecastSettings, split: Split | None, model: "Forecaster") -> None:
        demo = self._held.demo if model.record.get("samples_only") else None
        self._hold(HeldModel(model, settings, split, demo))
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

    @guarded
    def evaluate(self, wait: bool = False) -> None:
        def done(evaluation: "Evaluation") -> None:
            self.scores.display(evaluation)
            cost = "Training took {training_seconds:.0f} s, with {peak_memory_mb} MB in use."
            cautions = [f"{f.case}: {text}." for f in evaluation.forecasts for text in f.cautions]
            cost = cost.format(**evaluation.model.record)
            self.runner.say(" ".join([evaluation.verdict, cost, *cautions[:2]]))

        options = self.view.level.value() / 100, self.paper_protocol.isChecked()
        work = jobs.evaluating(self._require_model(), self.cases.split.test, *options)
        self.runner.start(work, done, wait)

    @guarded
    def search(self, folder: PathLike, wait: bool = False) -> None:
        def done(best: ForecastSettings) -> None:
            self.form.set(**vars(best))
            self.runner.say("The best settings are filled in. Train to use them.")

        budget = self.minutes.value()
        work = jobs.searching(self.cases.split, self.form.settings, Path(folder), budget)
        self.runner.start(work, done, wait)

    @guarded
    def save_model(self, path: PathLike) -> None:
        model = self._require_model()
        from napari_droptrack.io.models import save_forecaster

        save_forecaster(model, path)
        self.runner.say(f"Saved {path}")

    @guarded
    def load_settings(self, path: PathLike) -> None:
        self.form.load(path)

    @guarded
    def save_settings(self, path: PathLike) -> None:
        self.form.save(path)
        self.runner.say(f"Saved {path}")

    @guarded
    def export(self, folder: PathLike, overwrite: bool = False, wait: bool = False) -> None:
        if self.tabs.currentWidget() is self.scores and self.scores.evaluation:
            write = partial(reports.write_evaluation, self.scores.evaluation, folder, overwrite)
        elif self.forecast is not None:
            write = partial(reports.write_forecasts, [self.forecast], folder, overwrite)
        else:
            raise InputError("There is no forecast to export.")
        work = in_one_step("Writing", write)
        self.runner.start(work, lambda _: self.runner.say(f"Results are in {folder}"), wait)
