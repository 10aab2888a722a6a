"""`droptrack forecast`: train, search, predict and evaluate."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from napari_droptrack.cli.console import (
    Overwrite,
    Scheduler,
    SettingsFile,
    Workers,
    application,
    follow,
    saved_settings,
    warn,
    with_options,
)
from napari_droptrack.forecast.settings import ForecastSettings, preset

if TYPE_CHECKING:
    from napari_droptrack.forecast.data.cases import Case
    from napari_droptrack.forecast.model import Forecaster
    from napari_droptrack.forecast.results import Forecast

app = application("Train and use forecasters of mixer simulations.")

Cases = Annotated[list[Path], typer.Argument(help="Case files, or folders of them.")]
Model = Annotated[Path, typer.Argument(help="A file from 'forecast train'.")]
Folder = Annotated[Path, typer.Option(help="Folder for the results.")]
Validation = Annotated[list[Path] | None, typer.Option(help="Validation cases. May be repeated.")]
Preset = Annotated[
    Literal["static", "stirred"] | None,
    typer.Option("--preset", help="The paper's set-up for a mixer."),
]
ColumnsOption = Annotated[
    str | None, typer.Option(help="Which column is which, as in time=2,volume=4.")
]
Conditions = Annotated[Path | None, typer.Option(help="Operating conditions, with a row per case.")]
Level = Annotated[float, typer.Option(help="The share of outcomes that the band should hold.")]
Format = Annotated[Literal["png", "svg", "pdf"], typer.Option(help="File type of the plots.")]


def _settings(mixer: str | None, file: Path | None, changes: dict[str, Any]) -> ForecastSettings:
    given = saved_settings(ForecastSettings, file) | changes
    base = (
        preset(mixer, given.get("model", ForecastSettings.model)) if mixer else ForecastSettings()
    )
    return base.changed(**given)


def _training_cases(
    paths: list[Path], validation: list[Path] | None, columns: str | None, conditions: Path | None
) -> tuple[list["Case"], list["Case"]]:
    from napari_droptrack.io.cases.case_sets import read_cases, read_split

    split = read_split(paths, "train", columns, conditions)
    return split.train, split.validation + read_cases(validation or [], columns, conditions)


def _load(
    model: Path,
    paths: list[Path],
    out: Path,
    overwrite: bool,
    columns: str | None,
    conditions: Path | None,
) -> tuple["Forecaster", list["Case"]]:
    from napari_droptrack import samples
    from napari_droptrack.io.cases.case_sets import read_split
    from napari_droptrack.io.models.forecaster import load_forecaster
    from napari_droptrack.io.writing import check_destination
    from napari_droptrack.workflows.reports import FILES

    check_destination(out, FILES, overwrite, paths)
    forecaster = load_forecaster(model)
    cases = read_split(paths, "test", columns, conditions).test
    samples.check_served(forecaster.record, [case.name for case in cases])
    return forecaster, cases


def _report(forecasts: list["Forecast"], out: Path) -> None:
    for forecast in forecasts:
        for caution in forecast.cautions:
            warn(f"caution: {forecast.case}: {caution}")
    print(f"Results are in {out}")


@app.command()
@with_options(ForecastSettings)
def train(
    changes: dict[str, Any],
    cases: Cases,
    out: Annotated[Path, typer.Option(help="The model file to write.")],
    validation: Validation = None,
    mixer: Preset = None,
    settings_file: SettingsFile = None,
    columns: ColumnsOption = None,
    conditions: Conditions = None,
    overwrite: Overwrite = False,
) -> None:
    """Train a forecaster, and calibrate its band on left-out cases."""
    settings = _settings(mixer, settings_file, changes)
    from napari_droptrack.io.writing import check_model_destination

    check_model_destination(out, overwrite)
    known, held_out = _training_cases(cases, validation, columns, conditions)
    from napari_droptrack.forecast.model import training_forecaster
    from napari_droptrack.io.models.forecaster import save_forecaster

    save_forecaster(model := follow(training_forecaster(known, held_out, settings)), out)
    print(f"Trained on {len(known + held_out)} cases in {model.record['training_seconds']:.0f} s.")
    print(f"It forecasts {', '.join(model.features.names)}. The model is in {out}")


@app.command()
@with_options(ForecastSettings)
def search(
    changes: dict[str, Any],
    cases: Cases,
    out: Annotated[Path, typer.Option(help="Folder of the search. Run again to resume.")],
    validation: Validation = None,
    minutes: Annotated[
        float | None, typer.Option(min=0, help="Time budget. Default: the grid.")
    ] = None,
    trials: Annotated[
        int | None, typer.Option(min=1, help="Stop at this many trials in all.")
    ] = None,
    round_size: Annotated[int, typer.Option(min=1, help="Trials that can run at once.")] = 4,
    mixer: Preset = None,
    settings_file: SettingsFile = None,
    columns: ColumnsOption = None,
    conditions: Conditions = None,
    workers: Workers = 1,
    scheduler: Scheduler = None,
) -> None:
    """Search the paper's hyperparameters for one of its networks (lstm-fc unless told)."""
    settings = _settings(mixer, settings_file, changes)
    from napari_droptrack.workflows.forecasting import searching

    known, held_out = _training_cases(cases, validation, columns, conditions)
    seconds = None if minutes is None else 60 * minutes
    follow(
        searching(known, held_out, settings, out, seconds, trials, workers, scheduler, round_size)
    )
    print(f"Train with the best: --settings {out / 'best-settings.json'}")


@app.command()
def predict(
    model: Model,
    cases: Cases,
    out: Folder,
    observed: Annotated[int | None, typer.Option(help="Steps to start from. Default: all.")] = None,
    until: Annotated[
        int | None, typer.Option(help="Last step. Default: that of the shortest training case.")
    ] = None,
    level: Level = 0.95,
    whole_trajectory: Annotated[
        bool, typer.Option("--whole-trajectory", help="A band that holds at all steps at once.")
    ] = False,
    columns: ColumnsOption = None,
    conditions: Conditions = None,
    plot_format: Format = "png",
    overwrite: Overwrite = False,
) -> None:
    """Forecast cases from their observed steps."""
    from napari_droptrack.workflows.reports import write_forecasts

    forecaster, loaded = _load(model, cases, out, overwrite, columns, conditions)
    made = [
        forecaster.forecast(case, observed, until, level, whole_trajectory, spread=True)
        for case in loaded
    ]
    write_forecasts(made, out, overwrite, plot_format)
    _report(made, out)


@app.command()
def evaluate(
    model: Model,
    cases: Cases,
    out: Folder,
    observed: Annotated[
        int | None, typer.Option(help="Steps to start from. Default: as trained.")
    ] = None,
    level: Level = 0.95,
    paper_protocol: Annotated[
        bool,
        typer.Option("--paper-protocol", help="Retrain with each case scaled by its whole run."),
    ] = False,
    columns: ColumnsOption = None,
    conditions: Conditions = None,
    plot_format: Format = "png",
    overwrite: Overwrite = False,
) -> None:
    """Score a model on finished cases, beside simple baselines."""
    from napari_droptrack.forecast.evaluation import evaluating
    from napari_droptrack.workflows.reports import write_evaluation

    forecaster, loaded = _load(model, cases, out, overwrite, columns, conditions)
    done = follow(evaluating(forecaster, loaded, observed, level, paper_protocol))
    write_evaluation(done, out, overwrite, plot_format)
    print(done.overall.to_string(float_format="{:.4g}".format, na_rep=""), done.verdict, sep="\n")
    _report(done.forecasts, out)
