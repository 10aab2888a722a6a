"""`droptrack shapes`, `segmenter` and `contents`: train or fine-tune ("teach") each network.

The shape model encodes outlines, the segmenter finds them, and the counter counts what droplets
hold. Heavy modules are imported inside the commands, so that `--help` is quick.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from napari_droptrack.cli.console import run_with_progress
from napari_droptrack.cli.options import Overwrite, SettingsFile, command_group, saved_settings
from napari_droptrack.results.pictures.settings import AnalysisSettings
from napari_droptrack.support.errors import InputError

shapes = command_group("Shape models.")
segmenter = command_group("The segmentation network.")
contents = command_group("The network that counts what droplets hold.")
Projects = Annotated[list[Path], typer.Argument(help=".droptrack projects, or folders of results.")]
Start = Annotated[str, typer.Option(help="default, or a taught file to go on from.")]
Out = Annotated[Path, typer.Option(help="The model file to write.")]
Seed = Annotated[int, typer.Option(min=0, max=2**31, help="Seed for every random choice.")]


@shapes.command("train")
def train_shapes(
    out: Out,
    inputs: Annotated[
        list[Path] | None, typer.Argument(help="Pictures, movies or .droptrack projects.")
    ] = None,
    simulated: Annotated[
        Literal["families", "straining", "paper", "solids"] | None,
        typer.Option(help="Train on simulated shapes instead. With paper, no errors are plotted."),
    ] = None,
    settings_file: SettingsFile = None,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Train a shape model on your droplets. Its held-out errors are plotted beside it."""
    if bool(inputs) == bool(simulated):
        raise InputError("give either inputs or --simulated")
    from napari_droptrack.io.models.shape import save_shape_model
    from napari_droptrack.io.writing import check_free, check_model_destination
    from napari_droptrack.plots import figures
    from napari_droptrack.plots.shapes import held_out_errors
    from napari_droptrack.shape import paper, solids
    from napari_droptrack.workflows import shapes as workflow

    check_model_destination(out, overwrite)
    if simulated == "paper":  # it holds no shapes out, so it has no errors to plot
        save_shape_model(run_with_progress(paper.paper_training_steps(seed=seed)), out)
        print(f"The model is in {out}")
        return
    histogram = out.with_name(f"{out.stem}-errors.png")
    check_free(histogram, overwrite)
    settings = AnalysisSettings(**saved_settings(AnalysisSettings, settings_file))
    if inputs:
        work = workflow.file_training_steps(inputs, settings, seed)
    elif simulated == "solids":
        work = solids.solid_training_steps(seed)
    elif simulated == "straining":
        work = workflow.straining_training_steps(seed)
    else:
        work = workflow.family_training_steps(seed)
    trained = run_with_progress(work)
    save_shape_model(trained.model, out)
    figures.save(
        partial(held_out_errors, errors=trained.errors, pca_errors=trained.pca_errors),
        histogram,
    )
    print(f"{trained.verdict} The model is in {out}")


@segmenter.command("train")
def train_segmenter(
    out: Out,
    scenes: Annotated[int, typer.Option(min=1, help="Scenes to render along the way.")] = 30_000,
    steps: Annotated[int, typer.Option(min=1, help="Training steps.")] = 22_000,
    rate: Annotated[
        float, typer.Option(min=1e-6, max=0.1, help="The peak learning rate.")
    ] = 2.2e-3,
    start: Annotated[Path | None, typer.Option(help="Weights to go on from.")] = None,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Train the segmenter on rendered scenes. The file is saved as it goes."""
    from napari_droptrack.io.writing import check_model_destination
    from napari_droptrack.workflows.pretraining import segmenter_training_steps

    check_model_destination(out, overwrite)
    run_with_progress(segmenter_training_steps(out, scenes, steps, seed, start, rate))


@segmenter.command("teach")
def teach_segmenter(
    projects: Projects,
    out: Out,
    start: Start = "default",
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Teach the segmenter from corrected projects, and say what that gains."""
    from napari_droptrack.io.models.segmenter import save_segmenter
    from napari_droptrack.io.writing import check_model_destination
    from napari_droptrack.workflows import teaching

    check_model_destination(out, overwrite)
    taught = run_with_progress(teaching.segmenter_teaching_steps(projects, start, seed))
    _keep(taught, save_segmenter, out, "--segmenter")


def _keep(taught: Any, save: Callable[[Any, Path], None], out: Path, option: str) -> None:
    if not taught.report.adopted and out.exists():  # teaching gained nothing, so keep that file
        raise InputError(f"{taught.report} {out} is left as it is.")
    save(taught, out)
    print(f"{taught.report} To use it: {option} {out}")


@contents.command("teach")
def teach_contents(
    projects: Projects,
    out: Out,
    start: Start = "default",
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Teach the counter from the droplets that are marked in projects."""
    from napari_droptrack.io.models.contents import save_contents_model
    from napari_droptrack.io.writing import check_model_destination
    from napari_droptrack.workflows import teaching

    check_model_destination(out, overwrite)
    taught = run_with_progress(teaching.contents_teaching_steps(projects, start, seed))
    _keep(taught, save_contents_model, out, "--contents-model")


@contents.command("train")
def train_contents(
    out: Out,
    droplets: Annotated[int, typer.Option(min=1, help="Droplets to render.")] = 120_000,
    steps: Annotated[int, typer.Option(min=1, help="Training steps.")] = 14_000,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Train the counter on rendered droplets. The file is saved as it goes."""
    from napari_droptrack.io.writing import check_model_destination
    from napari_droptrack.workflows.pretraining import counter_training_steps

    check_model_destination(out, overwrite)
    run_with_progress(counter_training_steps(out, droplets, steps, seed))
