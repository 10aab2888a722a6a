"""`droptrack analyze`, `compare` and `case`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from napari_droptrack.cli.console import (
    Overwrite,
    Scheduler,
    SettingsFile,
    Workers,
    follow,
    importing,
    saved_settings,
    warn,
    with_options,
)
from napari_droptrack.plots.style import FigureStyle
from napari_droptrack.results.settings import AnalysisSettings
from napari_droptrack.support.errors import InputError

ConditionsFile = Annotated[
    Path | None, typer.Option("--conditions", help="A table with a row of conditions per input.")
]


@with_options(AnalysisSettings, FigureStyle)
def analyze(
    changes: dict[str, Any],
    inputs: Annotated[list[Path], typer.Argument(help="Pictures, movies or folders.")],
    out: Annotated[Path, typer.Option(help="Folder for the results.")],
    also: Annotated[
        list[str] | None, typer.Option(help="Any of labels,rois,movie,figures,report.")
    ] = None,
    conditions: ConditionsFile = None,
    settings_file: SettingsFile = None,
    overwrite: Overwrite = False,
    workers: Workers = 1,
    scheduler: Scheduler = None,
) -> None:
    """Find, describe and track droplets. With several inputs, run again to resume."""
    with importing():
        style = FigureStyle(**{n: changes.pop(n) for n in vars(FigureStyle()) if n in changes})
        settings = AnalysisSettings(**saved_settings(AnalysisSettings, settings_file) | changes)
        from napari_droptrack.io.cases.conditions import read_conditions
        from napari_droptrack.io.pictures.recordings import distinct
        from napari_droptrack.io.pictures.sources import expand
        from napari_droptrack.results import wording
        from napari_droptrack.support import cluster
        from napari_droptrack.workflows import campaign
        from napari_droptrack.workflows.export import Extras

    extras = Extras.of(",".join(also or []), style)
    paths = distinct(path for given in inputs for path in expand(given, settings.axis_choice))
    if len(paths) == 1 and scheduler is None and conditions is None:
        figures = follow(campaign.analysing_into(paths[0], out, settings, overwrite, extras))
        print(*figures["notes"], wording.as_text(figures), f"Results are in {out}", sep="\n")
        return
    rows = read_conditions(conditions) if conditions else None
    with cluster.mapper(workers, scheduler) as mapper:
        outcomes = follow(campaign.running(paths, out, settings, overwrite, mapper, extras, rows))
    failures = [outcome.error for outcome in outcomes if outcome.error]
    print(
        f"{len(outcomes) - len(failures)} of {len(outcomes)} inputs are done. Results are in {out}"
    )
    for failure in failures:
        warn(f"error: {failure}")
    if failures:
        raise typer.Exit(1)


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
    with importing():
        style = FigureStyle(**changes)
        from napari_droptrack.forecast.wording import aligned
        from napari_droptrack.io.writing import check_destination
        from napari_droptrack.workflows import comparing

    check_destination(out, comparing.FILES, overwrite)
    study = follow(comparing.comparing(results, conditions))
    comparing.export_comparison(study, out, overwrite, figure, style)
    laws = study.laws(figure or study.size)
    print(aligned(study.readable()), *laws, *study.notes, f"The comparison is in {out}", sep="\n")


def case(
    labels: Annotated[Path, typer.Argument(help="A TIFF or .npy file with axes TZYX.")],
    out: Annotated[Path, typer.Option(help="The case file to write (.csv).")],
    voxel_size: Annotated[
        tuple[float, float, float] | None,
        typer.Option(min=1e-30, help="Along Z, Y and X. Default: the TIFF's own in µm, or 1."),
    ] = None,
    time_step: Annotated[
        float | None,
        typer.Option(min=1e-30, help="Time between volumes. Default: the TIFF's own in s, or 1."),
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Turn 3-D labels from a simulation into a case for forecasting."""
    from napari_droptrack.io.cases.series import write_case
    from napari_droptrack.io.pictures.volumes import open_volumes
    from napari_droptrack.io.writing import check_destination
    from napari_droptrack.workflows.volumes import converting_labels

    check_destination(out.parent, [out.name], overwrite, [labels])
    with open_volumes(labels) as volumes:
        volumes = volumes.spaced(voxel_size) if voxel_size else volumes
        volumes = volumes.paced(time_step) if time_step else volumes
        made = follow(converting_labels(volumes))
    write_case(made, out)
    voxel = " × ".join(f"{side:g}" for side in volumes.spacing) + " µm" * bool(made.length_unit)
    print(*made.notes, f"{len(made)} steps, with voxels of {voxel}, are in {out}", sep="\n")
