"""`droptrack forecast evaluate` and `compare`: score models on finished simulation runs (cases).

A baseline is a simple forecast, such as the last observed value. Heavy modules are imported inside
the commands, so that `--help` is quick.
"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from napari_droptrack.cli.console import run_with_progress
from napari_droptrack.cli.forecast import shared
from napari_droptrack.cli.options import Overwrite, SettingsFile, with_options
from napari_droptrack.forecast.settings import ForecastSettings
from napari_droptrack.support.errors import InputError

if TYPE_CHECKING:
    import pandas as pd


def _print_scores(scores: "pd.DataFrame", verdict: str) -> None:
    print(scores.to_string(float_format="{:.4g}".format, na_rep=""), verdict, sep="\n")


def evaluate(
    model: shared.ModelFile,
    cases: shared.Cases,
    out: shared.OutFolder,
    observed: Annotated[
        int | None, typer.Option(help="Steps to start from. Default: as trained.")
    ] = None,
    level: shared.Level = 0.95,
    paper_protocol: Annotated[
        bool,
        typer.Option("--paper-protocol", help="Retrain with each case scaled by its whole run."),
    ] = False,
    step: Annotated[
        int | None, typer.Option(help="The step of the size histograms. Default: the last.")
    ] = None,
    columns: shared.Columns = None,
    conditions: shared.Conditions = None,
    plot_format: shared.Format = "png",
    overwrite: Overwrite = False,
) -> None:
    """Score a model on finished cases, beside simple baselines."""
    shared.check_folder(out, overwrite, cases)
    forecaster, loaded_cases = shared.load_model_and_cases(model, cases, columns, conditions)
    from napari_droptrack.forecast.evaluation import evaluation_steps
    from napari_droptrack.workflows import reports

    work = evaluation_steps(forecaster, loaded_cases, observed, level, paper_protocol)
    evaluation = run_with_progress(work)
    reports.build_evaluation_report(evaluation, step).write(out, overwrite, plot_format)
    _print_scores(evaluation.overall, evaluation.verdict)
    shared.print_closing_lines(evaluation.forecasts, out)


@with_options(ForecastSettings)
def compare(
    changes: dict[str, Any],
    cases: shared.Cases,
    out: shared.OutFolder,
    models: Annotated[
        str, typer.Option(help="Between commas: kinds to train, or files from 'forecast train'.")
    ] = "default,lstm-fc",
    level: shared.Level = 0.95,
    mixer: shared.Preset = None,
    settings_file: SettingsFile = None,
    columns: shared.Columns = None,
    conditions: shared.Conditions = None,
    plot_format: shared.Format = "png",
    overwrite: Overwrite = False,
) -> None:
    """Score several models side by side, with the baselines.

    They are scored on the cases in test/. If there are none, a quarter of the cases are held out.
    """
    if "model" in changes:
        raise InputError("name the models with --models")
    names = [name.strip() for name in models.split(",") if name.strip()]
    # A name that is no file is a kind of model, which is trained here.
    settings_to_train = {
        name: shared.merge_settings(mixer, settings_file, changes | {"model": name})
        for name in names
        if not Path(name).is_file()
    }
    shared.check_folder(out, overwrite, cases)
    from napari_droptrack.forecast import comparison, fitting
    from napari_droptrack.io.cases.case_sets import read_split
    from napari_droptrack.workflows import reports

    split = read_split(cases, "train" if settings_to_train else "test", columns, conditions)
    if not split.test:
        settings = next(iter(settings_to_train.values()), ForecastSettings())
        split = fitting.hold_out_test_cases(split, settings)
        shared.print_notes([f"held out for testing: {', '.join(case.name for case in split.test)}"])
    forecasters = {}
    for name in names:
        if name in settings_to_train:
            work = fitting.forecaster_training_steps(
                split.train, split.validation, settings_to_train[name]
            )
            forecasters[name] = run_with_progress(work)
        else:
            forecasters[Path(name).name] = shared.load_model(Path(name))
    result = run_with_progress(
        comparison.model_comparison_steps(forecasters, split.test, changes.get("observed"), level)
    )
    reports.build_comparison_report(result).write(out, overwrite, plot_format)
    _print_scores(result.overall, result.verdict)
    notes = [note for model in forecasters.values() for note in model.notes]
    shared.print_notes(dict.fromkeys(notes))  # each once
    evaluations = result.evaluations.values()
    forecasts = [forecast for evaluation in evaluations for forecast in evaluation.forecasts]
    shared.print_closing_lines(forecasts, out)
