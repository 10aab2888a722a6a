"""`droptrack analyze`, `volumes`, `case` and `compare`.

`with_options` adds an option for each field of the settings, and passes those that the user gave as
`changes`. Heavy modules are imported inside the commands, so that `--help` is quick.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from napari_droptrack.cli.console import faster_imports, run_with_progress, warn
from napari_droptrack.cli.options import (
    Overwrite,
    Scheduler,
    SettingsFile,
    Workers,
    saved_settings,
    with_options,
)
from napari_droptrack.plots.style import FigureStyle
from napari_droptrack.results.pictures.settings import AnalysisSettings
from napari_droptrack.support.errors import InputError
from napari_droptrack.volumes.settings import VolumeSettings

if TYPE_CHECKING:
    from napari_droptrack.workflows.jobs import Job

_FIELDS_HELP = "A .npy, TIFF or VTK file, a folder with a file per time, or an OpenFOAM case."
Out = Annotated[Path, typer.Option(help="Folder for the results.")]
ConditionsFile = Annotated[
    Path | None, typer.Option("--conditions", help="A table with a row of conditions per input.")
]


@with_options(AnalysisSettings, FigureStyle)
def analyze(
    changes: dict[str, Any],
    inputs: Annotated[list[Path], typer.Argument(help="Pictures, movies or folders.")],
    out: Out,
    also: Annotated[
        list[str] | None, typer.Option(help="Any of labels,rois,movie,figures,report.")
    ] = None,
    conditions: ConditionsFile = None,
    settings_file: SettingsFile = None,
    keep: Annotated[
        Path | None, typer.Option(help="A project of this input, whose corrections are kept.")
    ] = None,
    overwrite: Overwrite = False,
    workers: Workers = 1,
    scheduler: Scheduler = None,
) -> None:
    """Find, describe and track droplets. With several inputs, run again to resume."""
    job = _build_job(AnalysisSettings, settings_file, changes, also)
    from napari_droptrack.io.pictures.sources import list_inputs

    paths = list_inputs(inputs, job.settings.axis_choice)
    if keep and not _is_one_input(job, paths):
        raise InputError("--keep takes the corrections of one input, so give only that input")
    _run(job._replace(keep=keep), paths, out, overwrite, conditions, workers, scheduler)


@with_options(VolumeSettings, FigureStyle)
def volumes(
    changes: dict[str, Any],
    inputs: Annotated[list[Path], typer.Argument(help=_FIELDS_HELP)],
    out: Out,
    also: Annotated[list[str] | None, typer.Option(help="Any of figures,report.")] = None,
    conditions: ConditionsFile = None,
    settings_file: SettingsFile = None,
    overwrite: Overwrite = False,
    workers: Workers = 1,
    scheduler: Scheduler = None,
) -> None:
    """Find, describe and track the drops of fields. With several runs, run again to resume."""
    job = _build_job(VolumeSettings, settings_file, changes, also)
    _run(job, inputs, out, overwrite, conditions, workers, scheduler)


def _build_job(
    settings_class: type[AnalysisSettings | VolumeSettings],
    settings_file: Path | None,
    changes: dict[str, Any],
    also: list[str] | None,
) -> "Job":
    """Sort the `changes` into the figures' style and the settings, and make a job of both."""
    style_names = vars(FigureStyle())
    style = FigureStyle(**{name: changes[name] for name in changes if name in style_names})
    given = {name: changes[name] for name in changes if name not in style_names}
    with faster_imports():
        settings = settings_class(**saved_settings(settings_class, settings_file) | given)
        # These slow imports come last, so that a mistyped option is refused at once.
        from napari_droptrack.workflows.export import Extras
        from napari_droptrack.workflows.jobs import Job

    return Job(settings, Extras.of(",".join(also or []), style))


def _is_one_input(job: "Job", paths: Sequence[Path]) -> bool:
    return len(paths) == 1 and len(job.per_series(paths[0])) == 1


def _run(
    job: "Job",
    paths: Sequence[Path],
    out: Path,
    overwrite: bool,
    conditions: Path | None,
    workers: int,
    scheduler: str | None,
) -> None:
    """Analyse one input into `out` itself, or several as a batch that ends with a comparison.

    A single input is run as a batch too if it has conditions or a scheduler.
    """
    from napari_droptrack.io.cases.conditions import read_runs
    from napari_droptrack.results import wording
    from napari_droptrack.support import cluster
    from napari_droptrack.workflows import campaign

    if _is_one_input(job, paths) and scheduler is None and conditions is None:
        result = run_with_progress(job.steps(paths[0], out, overwrite))
        print(wording.as_text(result), f"Results are in {out}", sep="\n")
        return
    rows = read_runs(conditions) if conditions else None
    with cluster.mapper(workers, scheduler) as mapper:
        study = run_with_progress(campaign.campaign_steps(job, paths, out, overwrite, mapper, rows))
    errors = [entry.error for entry in study.entries if entry.error]
    done = f"{len(study.entries) - len(errors)} of {len(study.entries)} inputs are done"
    print(*study.laws(study.size), *study.notes, f"{done}. Results are in {out}", sep="\n")
    for error in errors:
        warn(f"error: {error}")
    if errors:
        raise typer.Exit(1)


@with_options(VolumeSettings)
def case(
    changes: dict[str, Any],
    fields: Annotated[Path, typer.Argument(help=_FIELDS_HELP)],
    out: Annotated[Path, typer.Option(help="The case file to write (.csv).")],
    voxel_size: Annotated[
        tuple[float, float, float] | None, typer.Option(help="The spacing, as three numbers.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Turn a simulation's fields into a case for forecasting, and nothing more."""
    settings = VolumeSettings(spacing=voxel_size).changed(**changes)
    from napari_droptrack.io.cases.series import write_case
    from napari_droptrack.io.writing import check_destination

    check_destination(out.parent, [out.name], overwrite, [fields])
    from napari_droptrack.workflows.volumes import conversion_steps

    series = run_with_progress(conversion_steps(fields, settings))
    write_case(series, out)
    unit = series.length_unit or "the input's own unit"
    print(*series.notes, f"{len(series)} steps, with lengths in {unit}, are in {out}", sep="\n")


@with_options(FigureStyle)
def compare(
    changes: dict[str, Any],
    results: Annotated[list[Path], typer.Argument(help="Folders of results, or projects.")],
    out: Annotated[Path, typer.Option(help="Folder for the comparison.")],
    conditions: ConditionsFile = None,
    figure: Annotated[
        str | None, typer.Option(help="To plot against the conditions. Default: the size.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Put results side by side, and fit their figures to the conditions of each."""
    if figure and not conditions:
        raise InputError("--figure needs --conditions")
    with faster_imports():
        style = FigureStyle(**changes)
        from napari_droptrack.forecast.wording import aligned_table
        from napari_droptrack.io.writing import check_destination
        from napari_droptrack.workflows import comparing

    check_destination(out, comparing.FILES, overwrite)
    study = run_with_progress(comparing.comparison_steps(results, conditions))
    comparing.export_comparison(study, out, overwrite, figure, style)
    table = aligned_table(study.readable())
    laws = study.laws(figure or study.size)
    print(table, *laws, *study.notes, f"The comparison is in {out}", sep="\n")
