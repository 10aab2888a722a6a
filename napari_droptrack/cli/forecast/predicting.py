"""`droptrack forecast predict`, `watch` and `what-if`."""

from pathlib import Path
from typing import Annotated

import typer

from napari_droptrack.cli.console import Overwrite, warn
from napari_droptrack.cli.forecast import shared
from napari_droptrack.cli.forecast.shared import (
    Cases,
    ColumnsOption,
    Conditions,
    Folder,
    Format,
    Level,
    Model,
    Tolerance,
    Until,
)
from napari_droptrack.forecast.settings import DEFAULT_TOLERANCE
from napari_droptrack.support.errors import InputError

WholeTrajectory = Annotated[
    bool, typer.Option("--whole-trajectory", help="A band that holds at all steps at once.")
]
MAX_PRINTED_RUNS = 20


def predict(
    model: Model,
    cases: Cases,
    out: Folder,
    observed: Annotated[int | None, typer.Option(help="Steps to start from. Default: all.")] = None,
    until: Until = None,
    level: Level = 0.95,
    tolerance: Tolerance = DEFAULT_TOLERANCE,
    whole_trajectory: WholeTrajectory = False,
    columns: ColumnsOption = None,
    conditions: Conditions = None,
    plot_format: Format = "png",
    overwrite: Overwrite = False,
) -> None:
    """Forecast cases from their observed steps, and say whether each may be stopped."""
    from napari_droptrack.workflows import reports

    shared.check_folder(out, overwrite, cases)
    forecaster, loaded = shared.model_and_cases(model, cases, columns, conditions)
    forecasts = [
        forecaster.forecast(case, observed, until, level, whole_trajectory, spread=True)
        for case in loaded
    ]
    outlooks = [forecaster.outlook(forecast, tolerance) for forecast in forecasts]
    print(*outlooks, sep="\n\n", flush=True)
    reports.on_outlooks(outlooks, forecaster.notes).write(out, overwrite, plot_format)
    shared.print_notes(forecaster.notes)
    shared.print_closing_lines(forecasts, out)


def watch(
    model: Model,
    case: Annotated[Path, typer.Argument(help="The file that the solver is writing.")],
    out: Folder,
    until: Until = None,
    level: Level = 0.95,
    tolerance: Tolerance = DEFAULT_TOLERANCE,
    stop: Annotated[
        bool, typer.Option("--stop", help="End as soon as the run may be stopped.")
    ] = False,
    whole_trajectory: WholeTrajectory = False,
    columns: ColumnsOption = None,
    conditions: Conditions = None,
    plot_format: Format = "png",
    overwrite: Overwrite = False,
) -> None:
    """Forecast a run again whenever its file grows, until it reaches the last step."""
    from napari_droptrack import samples
    from napari_droptrack.forecast import wording
    from napari_droptrack.workflows import reports, watching

    shared.check_folder(out, overwrite, [case])
    forecaster = shared.load_model(model)
    samples.check_served(forecaster.record, [case.stem])
    shared.print_notes(forecaster.notes)
    last = forecaster.training_set.checked_last_step(until)
    already_printed: list[str] = []
    for version in watching.versions(case, columns, conditions):
        if isinstance(version, InputError):
            warn(f"waiting: {version}")
            continue
        if forecaster.features.clock.steps_in(version.times) < 2:
            warn(f"waiting: {version.name} is within its first step, at time {version.times[-1]:g}")
            continue
        has_ended = len(forecaster.features.values(version)) > last
        observed = last if has_ended else None
        forecast = forecaster.forecast(
            version, observed, until, level, whole_trajectory, spread=True
        )
        outlook = forecaster.outlook(forecast, tolerance)
        reports.on_outlooks([outlook], forecaster.notes).write(out, overwrite, plot_format)
        overwrite = True  # later versions replace this one's results
        if has_ended:
            print(f"{version.name} has reached {wording.moment(forecaster.features, last)}.")
            return
        print(outlook, end="\n\n", flush=True)
        remarks = shared.notes_and_cautions([forecast])
        for remark in remarks:
            if remark not in already_printed:
                warn(remark)
        already_printed = remarks
        if stop and outlook.may_stop:
            return


def what_if(
    model: Model,
    conditions: Annotated[Path, typer.Option(help="The conditions to try, with a row per run.")],
    out: Folder,
    until: Until = None,
    level: Level = 0.95,
    tolerance: Tolerance = DEFAULT_TOLERANCE,
    plot_format: Format = "png",
    overwrite: Overwrite = False,
) -> None:
    """Forecast conditions that were never run, and rank them by how much a run would teach."""
    from napari_droptrack.forecast import wording
    from napari_droptrack.io.cases.conditions import read_conditions
    from napari_droptrack.workflows import reports

    shared.check_folder(out, overwrite, [conditions])
    forecaster = shared.load_model(model)
    runs = read_conditions(conditions, forecaster.features.conditions)
    result = forecaster.what_if(runs, until, level)
    reports.on_what_if(forecaster, result, tolerance).write(out, overwrite, plot_format)
    print(result.heading, wording.aligned_table(result.readable.head(MAX_PRINTED_RUNS)), sep="\n")
    shared.print_notes([*forecaster.notes, *result.notes])
    shared.print_closing_lines(result.forecasts, out)
