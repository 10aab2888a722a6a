"""`droptrack analyze` and `droptrack case`."""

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
from napari_droptrack.results.settings import AnalysisSettings


@with_options(AnalysisSettings)
def analyze(
    changes: dict[str, Any],
    inputs: Annotated[list[Path], typer.Argument(help="Pictures, movies or folders.")],
    out: Annotated[Path, typer.Option(help="Folder for the results.")],
    settings_file: SettingsFile = None,
    overwrite: Overwrite = False,
    workers: Workers = 1,
    scheduler: Scheduler = None,
) -> None:
    """Find, describe and track droplets. With several inputs, run again to resume."""
    with importing():
        settings = AnalysisSettings(**saved_settings(AnalysisSettings, settings_file) | changes)
        from napari_droptrack.io.pictures.sources import expand
        from napari_droptrack.results import wording
        from napari_droptrack.support import cluster
        from napari_droptrack.workflows import campaign

    paths = [path for given in inputs for path in expand(given, settings.axis_choice)]
    if len(paths) == 1 and scheduler is None:
        figures = follow(campaign.analysing_into(paths[0], out, settings, overwrite))
        print(*figures["notes"], wording.as_text(figures), f"Results are in {out}", sep="\n")
        return
    with cluster.mapper(workers, scheduler) as mapper:
        outcomes = follow(campaign.running(paths, out, settings, overwrite, mapper))
    failures = [outcome.error for outcome in outcomes if outcome.error]
    print(
        f"{len(outcomes) - len(failures)} of {len(outcomes)} inputs are done. Results are in {out}"
    )
    for failure in failures:
        warn(f"error: {failure}")
    if failures:
        raise typer.Exit(1)


def case(
    labels: Annotated[Path, typer.Argument(help="A TIFF or .npy file with axes TZYX.")],
    out: Annotated[Path, typer.Option(help="The case file to write (.csv).")],
    voxel_size: Annotated[
        tuple[float, float, float], typer.Option(min=1e-30, help="Along Z, Y and X.")
    ] = (1, 1, 1),
    time_step: Annotated[float, typer.Option(min=1e-30, help="Time between volumes.")] = 1,
    overwrite: Overwrite = False,
) -> None:
    """Turn 3-D labels from a simulation into a case for forecasting."""
    from napari_droptrack.io.cases.series import write_case
    from napari_droptrack.io.pictures.arrays import open_volumes
    from napari_droptrack.io.writing import check_destination
    from napari_droptrack.workflows.volumes import converting_labels

    check_destination(out.parent, [out.name], overwrite, [labels])
    made = follow(converting_labels(open_volumes(labels), voxel_size, time_step, labels.stem))
    write_case(made, out)
    print(f"{len(made)} steps are in {out}")
