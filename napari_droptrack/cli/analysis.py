"""`droptrack analyze` and `compare`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from napari_droptrack.cli.console import (
    Overwrite,
    Scheduler,
    SettingsFile,
    Workers,
    conclude,
    follow,
    importing,
    saved_settings,
    with_options,
)
from napari_droptrack.plots.style import FigureStyle
from napari_droptrack.results.pictures.settings import AnalysisSettings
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
        from napari_droptrack.io.cases.conditions import read_runs
        from napari_droptrack.io.pictures.recordings import distinct
        from napari_droptrack.io.pictures.sources import expand
        from napari_droptrack.results import wording
        from napari_droptrack.support import cluster
        from napari_droptrack.workflows import campaign, experiments
        from napari_droptrack.workflows.export import Extras

    job = experiments.PictureJob(settings, Extras.of(",".join(also or []), style))
    paths = distinct(path for given in inputs for path in expand(given, settings.axis_choice))
    if len(paths) == 1 and scheduler is None and conditions is None:
        figures = follow(campaign.doing(job, paths[0], out, overwrite))
        print(*figures["notes"], wording.as_text(figures), f"Results are in {out}", sep="\n")
        return
    rows = read_runs(conditions) if conditions else None
    with cluster.mapper(workers, scheduler) as mapper:
        outcomes, study = follow(experiments.running(job, paths, out, overwrite, mapper, rows))
    for line in (*study.laws(study.size), *study.notes):
        print(line)
    conclude([outcome.error for outcome in outcomes], out)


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
