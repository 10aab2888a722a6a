"""`droptrack shapes train` and `droptrack segmenter train`."""

from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer

from napari_droptrack.cli.console import (
    Overwrite,
    SettingsFile,
    application,
    follow,
    saved_settings,
)
from napari_droptrack.results.settings import AnalysisSettings
from napari_droptrack.support.errors import InputError

shapes = application("Shape models.")
segmenter = application("The segmentation network.")
Out = Annotated[Path, typer.Option(help="The model file to write.")]
Seed = Annotated[int, typer.Option(min=0, max=2**31, help="Seed for every random choice.")]


@shapes.command("train")
def train_shapes(
    out: Out,
    inputs: Annotated[
        list[Path] | None, typer.Argument(help="Pictures, movies or .droptrack projects.")
    ] = None,
    simulated: Annotated[
        Literal["families", "paper"] | None, typer.Option(help="Train on simulated shapes instead.")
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
    from napari_droptrack.plots import figures, shapes
    from napari_droptrack.shape import paper
    from napari_droptrack.workflows import shapes as workflow

    histogram = out.with_name(f"{out.stem}-errors.png")
    check_model_destination(out, overwrite)
    check_free(histogram, overwrite)
    if simulated == "paper":
        save_shape_model(follow(paper.training_as_published(seed=seed)), out)
        return
    settings = AnalysisSettings(**saved_settings(AnalysisSettings, settings_file))
    work = (
        workflow.training_on_files(inputs, settings, seed)
        if inputs
        else workflow.training_on_families(seed)
    )
    trained = follow(work)
    save_shape_model(trained.model, out)
    figures.save(
        partial(shapes.held_out_errors, errors=trained.errors, pca_errors=trained.pca_errors),
        histogram,
    )
    print(f"{trained.verdict} The model is in {out}")


@segmenter.command("train")
def train_segmenter(
    out: Out,
    scenes: Annotated[int, typer.Option(min=1, help="Scenes to render.")] = 10_000,
    steps: Annotated[int, typer.Option(min=1, help="Training steps.")] = 26_000,
    rate: Annotated[
        float, typer.Option(min=1e-6, max=0.1, help="The peak learning rate.")
    ] = 2.2e-3,
    start: Annotated[Path | None, typer.Option(help="Weights to go on from.")] = None,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Train the segmenter on rendered scenes. The file is saved as it goes."""
    from napari_droptrack.io.writing import check_model_destination
    from napari_droptrack.workflows.segmenter import training_segmenter

    check_model_destination(out, overwrite)
    follow(training_segmenter(out, scenes, steps, seed, start, rate))
