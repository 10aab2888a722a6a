"""`droptrack volumes` and `droptrack case`."""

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
from napari_droptrack.volumes.settings import VolumeSettings

_FIELDS = "A .npy, TIFF or VTK file, a folder with a file per time, or an OpenFOAM case."


@with_options(VolumeSettings)
def volumes(
    changes: dict[str, Any],
    inputs: Annotated[list[Path], typer.Argument(help=_FIELDS)],
    out: Annotated[Path, typer.Option(help="Folder for the results.")],
    settings_file: SettingsFile = None,
    overwrite: Overwrite = False,
    workers: Workers = 1,
    scheduler: Scheduler = None,
) -> None:
    """Find, describe and track the drops of 3-D fields. With several runs, run again to resume."""
    with importing():
        settings = VolumeSettings(**saved_settings(VolumeSettings, settings_file) | changes)
        from napari_droptrack.support import cluster
        from napari_droptrack.workflows import campaign
        from napari_droptrack.workflows.dispersions import FieldJob

    job = FieldJob(settings)
    if len(inputs) == 1 and scheduler is None:
        summary = follow(campaign.doing(job, inputs[0], out, overwrite))
        print(job.headline(summary), f"Results are in {out}", sep="\n")
        return
    plan = campaign.planned(job, inputs, out, overwrite)
    with cluster.mapper(workers, scheduler) as mapper:
        outcomes = follow(campaign.running(job, plan, overwrite, mapper))
    conclude([outcome.error for outcome in outcomes], out)


@with_options(VolumeSettings)
def case(
    changes: dict[str, Any],
    fields: Annotated[Path, typer.Argument(help=_FIELDS)],
    out: Annotated[Path, typer.Option(help="The case file to write (.csv).")],
    voxel_size: Annotated[
        tuple[float, float, float] | None, typer.Option(help="The spacing, as three numbers.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Turn a simulation's 3-D fields into a case for forecasting, and nothing more."""
    settings = VolumeSettings(spacing=voxel_size).changed(**changes)
    from napari_droptrack.io.cases.series import write_case
    from napari_droptrack.io.writing import check_destination

    check_destination(out.parent, [out.name], overwrite, [fields])
    from napari_droptrack.workflows.volumes import converting

    write_case(made := follow(converting(fields, settings)), out)
    unit = made.length_unit or "the input's own unit"
    print(*made.notes, f"{len(made)} steps, with lengths in {unit}, are in {out}", sep="\n")
