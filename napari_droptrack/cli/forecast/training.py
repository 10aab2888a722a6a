"""`droptrack forecast train` and `search`: fit a forecaster to finished simulation runs (cases).

`with_options` adds an option for each field of the settings, and passes those that the user gave as
`changes`. Heavy modules are imported inside the commands, so that `--help` is quick.
"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from napari_droptrack.cli.console import faster_imports, run_with_progress
from napari_droptrack.cli.forecast import shared
from napari_droptrack.cli.options import Overwrite, Scheduler, SettingsFile, Workers, with_options
from napari_droptrack.forecast.settings import ForecastSettings

if TYPE_CHECKING:
    from napari_droptrack.forecast.data.cases import Case


def _read_cases(
    paths: list[Path], validation: list[Path] | None, columns: str | None, conditions: Path | None
) -> tuple[list["Case"], list["Case"]]:
    """Return the training and the validation cases.

    A folder may be split into train/ and other subfolders. Cases outside such a split are trained
    on, and those given with --validation are added to the split's validation cases.
    """
    from napari_droptrack.io.cases.case_sets import read_cases, read_split

    split = read_split(paths, "train", columns, conditions)
    return split.train, split.validation + read_cases(validation or [], columns, conditions)


@with_options(ForecastSettings)
def train(
    changes: dict[str, Any],
    cases: shared.Cases,
    out: Annotated[Path, typer.Option(help="The model file to write.")],
    validation: shared.Validation = None,
    tolerance: shared.Tolerance = shared.DEFAULT_TOLERANCE,
    average: shared.Average = None,
    mixer: shared.Preset = None,
    settings_file: SettingsFile = None,
    columns: shared.Columns = None,
    conditions: shared.Conditions = None,
    overwrite: Overwrite = False,
) -> None:
    """Train a forecaster, and say from left-out cases what stopping runs early would save."""
    settings = shared.merge_settings(mixer, settings_file, changes)
    from napari_droptrack.io.writing import check_model_destination

    check_model_destination(out, overwrite)
    training, held_out = _read_cases(cases, validation, columns, conditions)
    with faster_imports():
        from napari_droptrack.forecast import wording
        from napari_droptrack.forecast.fitting import forecaster_training_steps
        from napari_droptrack.io.models.forecaster import save_forecaster

    model = run_with_progress(forecaster_training_steps(training, held_out, settings))
    save_forecaster(model, out)
    shared.print_notes(model.notes)
    end = wording.describe_step(model.features, model.last_step)
    seconds = model.record["training_seconds"]
    print(f"Trained on {len(model.training_set.cases)} cases in {seconds:.0f} s.")
    if model.features.conditions:
        print(f"Its operating conditions are {', '.join(model.features.conditions)}.")
    if model.features.from_volumes and not model.features.length_unit:
        print("The files state no unit of length. To see sizes in one, train with --length-unit.")
    print(f"It forecasts {', '.join(model.features.names)} until {end}. The model is in {out}")
    print(model.stopping(tolerance, average))


@with_options(ForecastSettings)
def search(
    changes: dict[str, Any],
    cases: shared.Cases,
    out: Annotated[Path, typer.Option(help="Folder of the search. Run again to resume.")],
    validation: shared.Validation = None,
    minutes: Annotated[
        float | None, typer.Option(min=0, help="Time budget. Default: the grid.")
    ] = None,
    trials: Annotated[
        int | None, typer.Option(min=1, help="Stop at this many trials in all.")
    ] = None,
    round_size: Annotated[int, typer.Option(min=1, help="Trials that can run at once.")] = 4,
    mixer: shared.Preset = None,
    settings_file: SettingsFile = None,
    columns: shared.Columns = None,
    conditions: shared.Conditions = None,
    workers: Workers = 1,
    scheduler: Scheduler = None,
) -> None:
    """Search the paper's hyperparameters for one of its networks (lstm-fc unless told)."""
    settings = shared.merge_settings(mixer, settings_file, changes)
    from napari_droptrack.workflows.forecasting import search_steps

    training, held_out = _read_cases(cases, validation, columns, conditions)
    seconds = None if minutes is None else 60 * minutes
    work = search_steps(
        training, held_out, settings, out, seconds, trials, workers, scheduler, round_size
    )
    run_with_progress(work)
    print(f"Train with the best: --settings {out / 'best-settings.json'}")
