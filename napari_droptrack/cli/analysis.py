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
        from napari_droptrack.io.pictures.recordings import distinct
        from napari_droptrack.io.pictures.sources import expand
        from napari_droptrack.results import wording
        from napari_droptrack.support import cluster
        from napari_droptrack.workflows import campaign

    paths = distinct(path for given in inputs for path in expand(given, settings.axis_choice))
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
