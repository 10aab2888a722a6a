"""`droptrack forecast predict`, `watch` and `what-if`: forecast simulation runs (cases).

An outlook is a forecast with a verdict on whether its run may stop. Heavy modules are imported
inside the commands, so that `--help` is quick.
"""

from pathlib import Path
from typing import Annotated, Any

import typer

from napari_droptrack.cli.console import warn
from napari_droptrack.cli.forecast import shared
from napari_droptrack.cli.options import Overwrite, with_options
from napari_droptrack.support.errors import InputError
from napari_droptrack.volumes.settings import VolumeSettings

WholeTrajectory = Annotated[
    bool, typer.Option("--whole-trajectory", help="A band that holds at all steps at once.")
]
MAX_PRINTED_RUNS = 20


def predict(
    model: shared.ModelFile,
    cases: shared.Cases,
    out: shared.OutFolder,
    observed: Annotated[int | None, typer.Option(help="Steps to start from. Default: all.")] = None,
    until: shared.Until = None,
    level: shared.Level = 0.95,
    tolerance: shared.Tolerance = shared.DEFAULT_TOLERANCE,
    average: shared.Average = None,
    whole_trajectory: WholeTrajectory = False,
    columns: shared.Columns = None,
    conditions: shared.Conditions = None,
    plot_format: shared.Format = "png",
    overwrite: Overwrite = False,
) -> None:
    """Forecast cases from their observed steps, and say whether each may be stopped."""
    from napari_droptrack.workflows import reports

    shared.check_folder(out, overwrite, cases)
    forecaster, loaded_cases = shared.load_model_and_cases(model, cases, columns, conditions)
    forecasts = [
        forecaster.forecast(case, observed, until, level, whole_trajectory, spread=True)
        for case in loaded_cases
    ]
    outlooks = [forecaster.outlook(forecast, tolerance, average) for forecast in forecasts]
    print(*outlooks, sep="\n\n", flush=True)
    reports.build_outlook_report(outlooks, forecaster.notes).write(out, overwrite, plot_format)
    shared.print_notes(forecaster.notes)
    shared.print_closing_lines(forecasts, out)


@with_options(VolumeSettings)
def watch(
    changes: dict[str, Any],
    model: shared.ModelFile,
    case: Annotated[Path, typer.Argument(help="The solver's folder, or the table that it writes.")],
    out: shared.OutFolder,
    until: shared.Until = None,
    level: shared.Level = 0.95,
    tolerance: shared.Tolerance = shared.DEFAULT_TOLERANCE,
    average: shared.Average = None,
    stop: Annotated[
        bool, typer.Option("--stop", help="End as soon as the run may be stopped.")
    ] = False,
    whole_trajectory: WholeTrajectory = False,
    columns: shared.Columns = None,
    conditions: shared.Conditions = None,
    plot_format: shared.Format = "png",
    overwrite: Overwrite = False,
) -> None:
    """Forecast a run again whenever it has a new time, until it reaches the last step."""
    from napari_droptrack import samples
    from napari_droptrack.forecast import wording
    from napari_droptrack.workflows import reports, watching

    shared.check_folder(out, overwrite, [case])
    forecaster = shared.load_model(model)
    samples.check_demo_model_use(forecaster.record, [case.stem])
    shared.print_notes(forecaster.notes)
    last_step = forecaster.training_set.resolve_last_step(until)
    shared.print_notes([str(forecaster.stopping(tolerance, average, level))])  # and checks them
    already_printed: list[str] = []
    for latest in watching.read_on_every_change(
        case, columns, conditions, VolumeSettings(**changes)
    ):
        if isinstance(latest, InputError):  # the file is missing or unreadable for now
            warn(f"waiting: {latest}")
            continue
        if forecaster.features.clock.count_steps(latest.times) < 2:
            warn(f"waiting: {latest.name} is within its first step, at time {latest.times[-1]:g}")
            continue
        has_ended = len(forecaster.features.values(latest)) > last_step
        observed = last_step if has_ended else None  # at least one step must be left to forecast
        forecast = forecaster.forecast(
            latest, observed, until, level, whole_trajectory, spread=True
        )
        outlook = forecaster.outlook(forecast, tolerance, average)
        reports.build_outlook_report([outlook], forecaster.notes).write(out, overwrite, plot_format)
        overwrite = True  # later forecasts replace this one's results
        if has_ended:
            end = wording.describe_step(forecaster.features, last_step)
            print(f"{latest.name} has reached {end}.")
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
    model: shared.ModelFile,
    conditions: Annotated[Path, typer.Option(help="The conditions to try, with a row per run.")],
    out: shared.OutFolder,
    until: shared.Until = None,
    level: shared.Level = 0.95,
    tolerance: shared.Tolerance = shared.DEFAULT_TOLERANCE,
    average: shared.Average = None,
    plot_format: shared.Format = "png",
    overwrite: Overwrite = False,
) -> None:
    """Forecast conditions that were never run, and rank them by how much a run would teach."""
    from napari_droptrack.forecast import wording
    from napari_droptrack.io.cases.conditions import read_conditions
    from napari_droptrack.workflows import reports

    shared.check_folder(out, overwrite, [conditions])
    forecaster = shared.load_model(model)
    runs = read_conditions(conditions, forecaster.features.conditions)
    ranked = forecaster.what_if(runs, until, level, average)
    report = reports.build_what_if_report(forecaster, ranked, tolerance)
    report.write(out, overwrite, plot_format)
    print(ranked.heading)
    print(wording.aligned_table(ranked.readable.head(MAX_PRINTED_RUNS)))
    shared.print_notes([*forecaster.notes, *ranked.notes])
    shared.print_closing_lines(ranked.forecasts, out)
